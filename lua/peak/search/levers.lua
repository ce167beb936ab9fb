-- The large steps, which come before any search of flags: the level, and then each lever on top of the best so far.
-- They are in order of gain for time, since most cost whole builds and the budget may end at any of them.
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local factor = require("peak.toolchain.factor")
local guard = require("peak.rate.guard")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

local levers = {}

---A lever that seldom pays is tried only if there is time for it this many times over.
local TIME_TO_SPARE = 4
---What training a profile takes, in builds with it.
local INSTRUMENTED_BUILD = 0.7
---With time for so many builds, flags that a profile depends on are settled first, and none is trained twice.
local BUILDS_FOR_ALL = 7
---Without time for so many, a race is short: what it leaves open is worth less than the next lever.
local BUILDS_FOR_LONG_RACES, SHORT_RACE = 20, 8
local NO_TIME = "no time was left; raise PEAK_BUDGET"

---@class peak.Lead
---@field candidate peak.Candidate
---@field gain number over the baseline; optimistic
---@field doubtful boolean? the gain may be noise, or placement that there is no time to rule out

---@class peak.Move
---@field factor peak.Factor that is on trial
---@field subject peak.Candidate not yet prepared
---@field trained boolean? its profile exists already

---@param problem peak.Problem
---@return integer? # the most pairs of a race
local function patience(problem)
  local is_ample = #problem.levers == 0 or problem.decide("long races", problem.affords(BUILDS_FOR_LONG_RACES))
  return not is_ample and SHORT_RACE or nil
end

---@param problem peak.Problem
---@param move peak.Move
---@return boolean # if not, the lever's outcome says so
local function has_time(problem, move)
  local traits = move.factor.on.traits
  local trains = candidate.having(move.subject, "needs_training") and not traits.keeps_profile and not move.trained
  local builds = traits.programs_only and 0 or 1 + (trains and INSTRUMENTED_BUILD or 0)
  builds = move.factor.weight < factor.STRONG and TIME_TO_SPARE * builds or builds
  local affordable = problem.affords(builds, move.subject)
  if not affordable then
    problem.outcomes:note(move.factor, "not_tried", NO_TIME)
  end
  return affordable
end

---@param problem peak.Problem
---@param move peak.Move
---@return peak.Candidate?
local function prepared(problem, move)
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
    local subject = has_time(problem, move) and prepared(problem, move)
    if subject then
      batch[#batch + 1], factors[#batch + 1] = subject, move.factor
    end
  end
  local gains, ratings = race.best(problem.whole, batch, lead.candidate, patience(problem))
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

---@param problem peak.Problem
---@param subject peak.Candidate
---@return peak.Choice? # link-time optimisation, under its compiler
local function whole_program(problem, subject)
  return problem.links_files and problem.space_under(subject).whole_program or nil
end

---Link-time optimisation is tried on top of the profile even if that has lost: they gain more together than apart.
---@param problem peak.Problem
---@param lead peak.Lead
---@param profile peak.Factor
---@return peak.Lead best
---@return peak.Lead # the best without link-time optimisation
local function try_profile(problem, lead, profile)
  local subject, joining = candidate.with(lead.candidate, { profile.on }), whole_program(problem, lead.candidate)
  local quick, was_built = attempt(problem, lead, { { factor = profile, subject = subject } })
  local joined = was_built
    and joining
    and { factor = profile, subject = candidate.with(subject, { joining }), trained = true }
  return joined and attempt(problem, quick, { joined }) or quick, quick
end

---Another compiler gets what an expert would give it at once: a profile, and link-time optimisation. Those are
---left out if there is no time for them, if they cannot be built, or if they lose and there is time to spare; an
---older compiler gets only the one try. A lack of time is no reason to face a profile without one.
---@param problem peak.Problem
---@param lead peak.Lead
---@param compiler peak.Factor
---@param from peak.Candidate
---@return peak.Lead
local function try_compiler(problem, lead, compiler, from)
  local bare = candidate.with(from, { compiler.on })
  if not has_time(problem, { factor = compiler, subject = bare }) then
    return lead
  end
  local profile, joining = offered(problem.space_under(bare), "needs_training")[1], whole_program(problem, bare)
  local recipes = { candidate.with(bare, { profile and profile.on }), profile and bare }
  if joining then
    table.insert(recipes, 1, candidate.with(recipes[1], { joining }))
  end
  for _, subject in ipairs(compiler.weight < factor.STRONG and { recipes[1] } or recipes) do
    local is_outgunned = profile and subject == bare and candidate.having(lead.candidate, "needs_training")
    if is_outgunned and not problem.affords(1 + INSTRUMENTED_BUILD, recipes[#recipes - 1]) then
      break
    end
    local after, was_built = attempt(problem, lead, { { factor = compiler, subject = subject } })
    local is_last = not candidate.having(subject, "relinks_whole") or not problem.affords(TIME_TO_SPARE)
    if after ~= lead or (was_built and is_last) then
      return after
    end
  end
  return lead
end

---@param problem peak.Problem
---@return peak.Lead # the best plain level, however small its gain
function levers.level(problem)
  local batch, lead = {}, { candidate = candidate.NONE, gain = 0 }
  for i, level in ipairs(problem.levels) do
    batch[i] = candidate.with(candidate.NONE, { level.on }, problem.level_files)
  end
  for i, rating in ipairs(select(2, race.best(problem.whole, batch, candidate.NONE, patience(problem)))) do
    if rating.log_ratio > math.max(lead.gain, race.MARGIN) then
      local may_be_luck = problem.level_files ~= nil and rating.log_ratio < compare.PLACEMENT_MOST
      lead = { candidate = batch[i], gain = rating.log_ratio, doubtful = may_be_luck or not race.is_gain(rating) }
    end
  end
  problem.lead(lead.candidate, lead.gain)
  return lead
end

---@param problem peak.Problem
---@param level peak.Lead
---@return peak.Lead best
---@return peak.Lead start for a search of flags: the same, without link-time optimisation if that could be rated
function levers.try(problem, level)
  ---@param space peak.Space
  ---@return peak.Factor[]
  local function flags_of(space)
    return tablex.filter(space.levers, function(made)
      return made.on.stage ~= "toolchain" and not made.on.traits.programs_only
    end)
  end
  local profile = offered(problem, "needs_training")[1]
  -- A profile turns on most of what a higher level would, so a doubtful one is not worth the runs that defend it.
  local plain = profile and level.doubtful and { candidate = candidate.NONE, gain = 0 } or level
  plain = add_each(problem, plain, offered(problem, "programs_only"))
  local flags_first = problem.decide("levers' flags first", problem.affords(BUILDS_FOR_ALL))
  plain = add_each(problem, plain, flags_first and flags_of(problem) or {})
  local lead, quick = plain, plain
  if profile then
    -- What a profile is trained under cannot be taken out later without training it again.
    plain = { candidate = problem.defend(plain.candidate), gain = plain.gain }
    problem.lead(plain.candidate)
    lead, quick = try_profile(problem, plain, profile)
  end
  for _, compiler in ipairs(offered(problem, "switches_compiler")) do
    lead = try_compiler(problem, lead, compiler, plain.candidate)
  end
  local space = problem.space_under(lead.candidate)
  local flags = flags_first and {} or flags_of(space)
  -- A profile or another compiler may change which level is best.
  local top = lead ~= plain and not problem.level_files and space.levels[1]
  if top and top.default and not candidate.at(lead.candidate, nil, top.group) then
    table.insert(flags, top)
  end
  lead = add_each(problem, lead, flags)

  local slow = candidate.having(lead.candidate, "relinks_whole")
  local rest = slow and candidate.without(lead.candidate, slow)
  local may_build = rest and (candidate.key(rest) == candidate.key(quick.candidate) or problem.affords(1, rest))
  local rating = rest and may_build and problem.whole:rate({ rest }, lead.candidate, { runs = 4 })[1]
  if not (rest and rating and rating.status == "ok") then
    return lead, lead
  end
  problem.lead(lead.candidate) -- link-time optimisation now has its witness
  return lead, { candidate = rest, gain = lead.gain + rating.log_ratio }
end

return levers
