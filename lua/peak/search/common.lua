-- What the searches over on/off states share.
local candidate = require("peak.toolchain.candidate")
local race = require("peak.search.race")
local tools = require("peak.tools")

local common = {}

---@alias peak.States table<peak.Factor, boolean> a factor that is absent stays as the project has it

---@param brief peak.Brief
---@param states peak.States
---@return peak.Candidate
function common.candidate(brief, states)
  local subject, taken = candidate.with(candidate.NONE, brief.floor, brief.hot), {}
  for _, factor in ipairs(brief.factors) do
    local made = states[factor] and factor.on or states[factor] == false and factor.off
    if made and not taken[factor.group] then
      subject = candidate.with(subject, { made }, made.stage == "compile" and brief.hot or nil)
      taken[factor.group] = true
    end
  end
  return subject
end

---Where the eliminations start: -O3, or every word of PEAK_FLAGS that works.
---@param brief peak.Brief
---@return peak.States states
---@return peak.Factor[] removable the factors that are on
function common.everything(brief)
  local states, removable = {}, {}
  for _, factor in ipairs(brief.factors) do
    states[factor] = factor.default and not factor.off or nil
  end
  local rater = brief.rater
  repeat
    local start = common.candidate(brief, states)
    rater:rate({ start }, candidate.NONE, { runs = 1 })
    local culprit = candidate.without(start, rater:repair(start))[1]
    local dropped = culprit and states[culprit.factor]
    if dropped then
      states[culprit.factor] = false
    end
  until not dropped
  for _, factor in ipairs(brief.factors) do
    removable[#removable + 1] = factor.default and states[factor] ~= false and factor or nil
  end
  -- Likelier factors go first, in case the budget ends before the list does.
  return states, common.by_weight(removable)
end

---@param factors peak.Factor[]
---@return peak.Factor[] # heaviest first, otherwise in order
function common.by_weight(factors)
  local sorted = {}
  for weight = 5, 1, -1 do
    for _, factor in ipairs(factors) do
      sorted[#sorted + 1] = factor.weight == weight and factor or nil
    end
  end
  return sorted
end

---@param states peak.States
---@param factors peak.Factor[]
---@return peak.States # a copy with those factors off
function common.without(states, factors)
  local result = require("pl.tablex").copy(states)
  for _, factor in ipairs(factors) do
    result[factor] = false
  end
  return result
end

---Rates each factor off in turn, against `states`.
---@param brief peak.Brief
---@param states peak.States
---@param factors peak.Factor[]
---@return peak.Factor[] # those whose harm is significant, worst first
function common.harmful(brief, states, factors)
  local candidates, harmful = {}, {}
  for i, factor in ipairs(factors) do
    candidates[i] = common.candidate(brief, common.without(states, { factor }))
  end
  for i, index in ipairs(race.significant(brief.rater, candidates, common.candidate(brief, states))) do
    harmful[i] = factors[index]
  end
  return harmful
end

---Reports `states` as the best so far.
---@param brief peak.Brief
---@param states peak.States
---@return peak.Candidate
function common.lead(brief, states)
  local best = common.candidate(brief, states)
  local rating = brief.rater:rate({ best }, candidate.NONE, { runs = 2 })[1]
  if rating.status == "ok" then
    brief.lead(best, rating.log_ratio)
  end
  return best
end

---@class peak.RankTest
---@field name string
---@field rank_sum number
---@field z number below 0: faster when on
---@field p number

---Mann-Whitney's test of every column.
---@param names string[]
---@param rows number[][] 0 or 1 for each name, then the cost
---@return peak.RankTest[]
function common.rank_test(names, rows)
  local tests = tools.compute({ "peak-mwu" }, rows)
  for i, test in ipairs(tests) do
    test.name = names[i]
  end
  return tests
end

return common
