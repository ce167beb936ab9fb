-- The large steps, which come before any search of flags: the level, and then each lever on top of the best so far.
-- They are in order of gain for time, since most cost whole builds and the budget may end at any of them.
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local guard = require("peak.rate.guard")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

local levers = {}

---Link-time optimisation makes every later variant a whole build, so a smaller gain waits till the end.
levers.WORTH_SLOW_BUILDS = 0.03
---A lever that seldom pays is tried only if there is time for it this many times over.
local TIME_TO_SPARE = 4
local NO_TIME = "no time was left; raise PEAK_BUDGET"

---@class peak.Lead
---@field candidate peak.Candidate
---@field gain number over the baseline; optimistic

---@class peak.Move
---@field factor peak.Factor that is on trial
---@field subject peak.Candidate not yet prepared

---@param problem peak.Problem
---@param move peak.Move
---@return peak.Candidate?
local function prepared(problem, move)
  local builds = candidate.having(move.subject, "needs_training") and not move.factor.on.traits.keeps_profile and 2 or 1
  builds = move.factor.on.traits.programs_only and 0 or builds
  if not problem.affords(move.factor.weight < factor.STRONG and TIME_TO_SPARE * builds or builds) then
    return problem.outcomes:note(move.factor, "not_tried", NO_TIME)
  end
  local subject, why = problem.prepare(move.subject)
  return subject or problem.outcomes:note(move.factor, problem.affords(0) and "failed" or "not_tried", why)
end

---@param problem peak.Problem
---@param lead peak.Lead
---@param moves peak.Move[] rivals of each other
---@return peak.Lead # the best of them, if it beats the lead
---@return boolean # whether any could be built
local function attempt(problem, lead, moves)
  local batch, factors = {}, {}
  for _, move in ipairs(moves) do
    local subject = prepared(problem, move)
    if subject then
      batch[#batch + 1], factors[#batch + 1] = subject, move.factor
    end
  end
  local gains, ratings = race.best(problem.whole, batch, lead.candidate)
  for i, rating in ipairs(ratings) do
    if rating.status == "ok" then
      problem.outcomes:rate(factors[i], batch[i], lead.candidate)
    else
      problem.outcomes:note(
        factors[i],
        guard.is_failure(rating.status) and "failed" or "not_tried",
        rating.detail or NO_TIME
      )
    end
  end
  if gains[1] then
    problem.witness(batch[gains[1]], lead.candidate)
    lead = { candidate = batch[gains[1]], gain = lead.gain + ratings[gains[1]].log_ratio }
    problem.lead(lead.candidate, lead.gain)
  end
  return lead, #batch > 0
end

---@param problem peak.Problem
---@param lead peak.Lead
---@param factors peak.Factor[]
---@return peak.Lead # after one race for each group of them
local function add_each(problem, lead, factors)
  while factors[1] do
    local group, moves, others = factors[1].group, {}, {}
    for _, made in ipairs(factors) do
      if made.group == group then
        table.insert(moves, { factor = made, subject = candidate.with(lead.candidate, { made.on }) })
      else
        table.insert(others, made)
      end
    end
    lead, factors = attempt(problem, lead, moves), others
  end
  return lead
end

---@param space peak.Space
---@param trait string
---@return peak.Factor[]
local function offered(space, trait)
  return tablex.filter(space.levers, function(made)
    return made.on.traits[trait]
  end)
end

---What an expert would try: a profile with link-time optimisation, which gain more together than apart.
---Each is left out in turn if the whole cannot be built.
---@param problem peak.Problem
---@param lead peak.Lead
---@param on_trial peak.Factor the profile, or a compiler
---@param from peak.Candidate
---@return peak.Lead
local function try_recipe(problem, lead, on_trial, from)
  local bare = candidate.with(from, { on_trial.on })
  local space = problem.space_under(bare)
  local profile = offered(space, "needs_training")[1]
  local subject = candidate.with(bare, { profile and profile.on })
  local whole = problem.links_files and space.whole_program and candidate.with(subject, { space.whole_program })
  local after, was_built = attempt(problem, lead, { { factor = on_trial, subject = whole or subject } })
  if after == lead and was_built and whole and problem.affords(TIME_TO_SPARE - 1) then
    return (attempt(problem, lead, { { factor = on_trial, subject = subject } }))
  elseif not was_built and profile and on_trial ~= profile then
    return (attempt(problem, lead, { { factor = on_trial, subject = bare } }))
  end
  return after
end

---@param problem peak.Problem
---@return peak.Lead # the best plain level, however small its gain
function levers.level(problem)
  local batch, lead = {}, { candidate = candidate.NONE, gain = 0 }
  for i, level in ipairs(problem.levels) do
    batch[i] = candidate.with(candidate.NONE, { level.on }, problem.confined and problem.hot or nil)
  end
  for i, rating in ipairs(select(2, race.best(problem.whole, batch, candidate.NONE))) do
    if rating.log_ratio > math.max(lead.gain, race.MARGIN) then
      lead = { candidate = batch[i], gain = rating.log_ratio }
    end
  end
  problem.witness(lead.candidate, candidate.NONE)
  problem.lead(lead.candidate, lead.gain)
  return lead
end

---@param problem peak.Problem
---@param level peak.Lead
---@return peak.Lead best
---@return peak.Lead start for a search of flags: the same, or one that is nearly as good and quicker to vary
function levers.try(problem, level)
  local plain = add_each(problem, level, offered(problem, "programs_only"))
  local lead = plain
  for _, trait in ipairs({ "needs_training", "switches_compiler" }) do
    for _, made in ipairs(offered(problem, trait)) do
      lead = try_recipe(problem, lead, made, plain.candidate)
    end
  end
  local space = problem.space_under(lead.candidate)
  local flags = tablex.filter(space.levers, function(made)
    return made.on.stage == "compile"
  end)
  -- A profile or another compiler may change which level is best.
  local top = lead ~= plain and not problem.confined and space.levels[1]
  if top and top.default and not candidate.at(lead.candidate, nil, top.group) then
    table.insert(flags, top)
  end
  lead = add_each(problem, lead, flags)

  local slow = candidate.having(lead.candidate, "relinks_whole")
  local quick = slow and problem.affords(1) and candidate.without(lead.candidate, slow)
  local rating = quick and problem.whole:rate({ quick }, lead.candidate, { runs = 4 })[1]
  if not (quick and rating and rating.status == "ok") then
    return lead, lead
  end
  problem.witness(lead.candidate, quick)
  local start = { candidate = quick, gain = lead.gain + rating.log_ratio }
  return lead, rating.log_ratio > -levers.WORTH_SLOW_BUILDS and start or lead
end

return levers
