-- Iterative Elimination (Pan and Eigenmann): rate every remaining factor off, remove the one that
-- does most harm, and repeat until none does any. Where several functions are rated by sections, each
-- is eliminated on its own, and they all take their turns in the same runs.
local candidate = require("peak.toolchain.candidate")
local common = require("peak.search.common")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

---A function's harm must be this large, since two copies of the same code can differ by about as much. It must also
---matter to the whole run.
local LEAST_HARM = 0.01

---@param brief peak.Brief
---@param states peak.States
---@param factors peak.Factor[] that were on at the start
---@return peak.Candidate
local function eliminate(brief, states, factors)
  while true do
    local remaining = tablex.filter(factors, function(factor)
      return states[factor] ~= false
    end)
    local best, worst = common.lead(brief, states), common.harmful(brief, states, remaining)[1]
    if not worst then
      return best
    end
    states = common.without(states, { worst })
  end
end

---@param evals table<peak.Tuned, peak.Eval>[] of each factor off
---@param tuned peak.Tuned
---@return integer? # the factor that harms it most, if one does significantly
local function worst_for(evals, tuned)
  local worst, most = nil, math.max(LEAST_HARM, race.MARGIN / tuned.share)
  for i, by_function in ipairs(evals) do
    local eval = by_function[tuned]
    if eval and eval.log_ratio > math.max(most, race.SIGNIFICANT * eval.std_error) then
      worst, most = i, eval.log_ratio
    end
  end
  return worst
end

---A round rates each factor once, in a version under which every function that is still open lacks it.
---@param brief peak.Brief
---@param states table<peak.Tuned, peak.States> changed
---@param factors peak.Factor[]
---@return boolean # false if sections could not rate them
local function eliminate_apart(brief, states, factors)
  local rater = assert(brief.functions)
  local open = rater.functions
  while open[1] do
    local references, batch, still_open = {}, {}, {}
    for _, tuned in ipairs(rater.functions) do
      references[tuned] = common.candidate(brief, states[tuned])
    end
    for i, factor in ipairs(factors) do
      batch[i] = tablex.copy(references)
      for _, tuned in ipairs(open) do
        batch[i][tuned] = common.candidate(brief, common.without(states[tuned], { factor }))
      end
    end
    local evals = rater.rate_apart(batch, references)
    if not evals then
      return false
    end
    for _, tuned in ipairs(open) do
      local worst = worst_for(evals, tuned)
      if worst then
        states[tuned] = common.without(states[tuned], { factors[worst] })
        table.insert(still_open, tuned)
      end
    end
    open = still_open
  end
  return true
end

---@param brief peak.Brief
---@param states table<peak.Tuned, peak.States>
---@return peak.Candidate # in which each hot file has the flags of the hottest function that runs its code, or of all
---@return peak.Candidate[] # the flags of each function that did not get its way in a file, on all of them
local function by_file(brief, states)
  local subject, overruled, hottest_first = candidate.NONE, {}, tablex.copy(assert(brief.functions).functions)
  table.sort(hottest_first, function(a, b)
    return a.share > b.share
  end)
  for _, file in ipairs(brief.hot or { false }) do
    local users = tablex.filter(hottest_first, function(tuned)
      return not file or tablex.find(tuned.reach, file)
    end)
    local confined = tablex.merge(brief, { hot = file and { file } or nil }, true)
    local ruling = common.candidate(confined, states[users[1] or hottest_first[1]])
    subject = candidate.with(subject, ruling)
    for _, tuned in ipairs(users) do
      overruled[tuned] = overruled[tuned]
        or candidate.key(common.candidate(confined, states[tuned])) ~= candidate.key(ruling)
    end
  end
  local others = {}
  for _, tuned in ipairs(hottest_first) do
    others[#others + 1] = overruled[tuned] and common.candidate(brief, states[tuned]) or nil
  end
  return subject, others
end

---@type peak.Algorithm
return function(brief)
  local start, factors = common.everything(brief)
  if not brief.functions then
    return { eliminate(brief, start, factors) }
  end
  local functions, states = brief.functions.functions, {}
  for _, tuned in ipairs(functions) do
    states[tuned] = start
  end
  common.lead(brief, start)
  if not eliminate_apart(brief, states, factors) then
    return { eliminate(brief, states[functions[1]], factors) }
  end
  local first, others = by_file(brief, states)
  return { others[1] and others[race.best(brief.rater, others, first)[1]] or first }
end
