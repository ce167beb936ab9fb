-- Poses the problem for the searches: the choices, the scopes, guarded raters, and ways to report and to ask for time.
local candidate = require("peak.toolchain.candidate")
local guards = require("peak.rate.guard")
local levers = require("peak.tune.levers")
local outcomes = require("peak.tune.outcomes")
local progress = require("peak.progress")
local scopes = require("peak.tune.scopes")
local sections = require("peak.rate.section.rater")
local tablex = require("pl.tablex")
local text = require("peak.text")
local witnesses = require("peak.tune.witnesses")

---Whole builds of the baseline that a level and a profile take, and so many that one more does not matter.
local BUILDS_FOR_A_LEVER, BUILDS_TO_SPARE = 5, 20

---@param rejection peak.Rejection
---@param journal peak.Journal
local function report(rejection, journal)
  local culprits, reason, detail = rejection.culprits, rejection.reason, rejection.detail
  progress.say("dropping %s: %s (%s)", candidate.describe(culprits), reason:gsub("_", " "), detail or "no details")
  local flags = tablex.imap(function(part)
    return part[1].id
  end, candidate.parts(culprits))
  journal:add("rejected", { flags = flags, reason = reason, detail = detail, candidate = candidate.spell(culprits) })
end

---@param problem peak.Problem
---@param builder peak.Builder
---@param best peak.Candidate
---@param proposed? boolean it is not built yet, and will be the witness of what it adds
---@return table # what it would take to defend and ship it, as in peak.Costs
local function costs_of(problem, builder, best, proposed)
  local whole_s, relink_s = builder:costs(best)
  local parts = tablex.filter(candidate.parts(best), function(part)
    return not problem.witnesses.defended[part[1].id]
  end)
  local defend_s = 0
  for _, part in ipairs(proposed and {} or parts) do
    if not problem.witnesses:find(part, best) then
      local rest = candidate.without(best, part)
      local is_local = part[1].scope and not candidate.having(rest, "relinks_whole")
      defend_s = defend_s + (is_local and builder.clock.costs.build or builder:costs(rest))
    end
  end
  local spread_s = problem.must_spread and tablex.find_if(candidate.parts(best), candidate.files) and whole_s or 0
  return { whole = whole_s, relink = relink_s, spread = spread_s, parts = #parts, defend = defend_s }
end

---@param problem table gets the functions by which a search reports
---@param rater peak.Whole
---@param budget peak.Budget
local function add_reporting(problem, rater, budget)
  local journal, settings, best_gain = rater.journal, rater.runner.settings, -math.huge
  function problem.note(kind, fields)
    journal:add(kind, fields)
  end
  local decided = {}
  function problem.decide(name, value)
    local key = ("%s %s %s %d %s"):format(settings.search, settings.budget, settings.seed, #problem.factors, name)
    decided[key] = decided[key] or journal:once("decision", key, function()
      return { value = value }
    end)
    return decided[key].value
  end
  function problem.lead(best, log_ratio)
    if log_ratio and log_ratio > best_gain and #best > 0 then
      best_gain = log_ratio
      progress.best(log_ratio)
      journal:add("best", { candidate = candidate.spell(best), log_ratio = log_ratio })
    end
    problem.witnesses:lead(best)
    budget:tell(costs_of(problem, rater.builder, best))
    budget:tell({ gain = math.max(0, best_gain) })
  end
  function problem.affords(builds, subject)
    return budget:affords(builds, subject and costs_of(problem, rater.builder, subject, true))
  end
end

---A plain level goes on the hot files alone where whole builds are dear, unless a lever is about to need those anyway.
---@param problem peak.Problem
---@return string[]?
local function level_files(problem)
  local needs_whole = tablex.find_if(problem.levers, function(made)
    return not made.on.traits.programs_only
  end)
  local builds = needs_whole and BUILDS_FOR_A_LEVER or BUILDS_TO_SPARE
  local dear = problem.hot and not problem.custom and not problem.decide("whole levels", problem.affords(builds))
  if dear then
    progress.note("-O2 and -O3 were rated on the hot files alone, to save time")
    for flag, subject in pairs(problem.yardsticks) do
      problem.yardsticks[flag] = candidate.with(candidate.NONE, subject, problem.hot)
    end
  end
  return dear and problem.hot or nil
end

---Stops the run if there is no time to search.
---@param rater peak.Whole
---@param heat peak.Heat
---@param seeds peak.Candidate[]
---@param budget peak.Budget
---@return peak.Problem
return function(rater, heat, seeds, budget)
  local builder, runner, journal, settings = rater.builder, rater.runner, rater.journal, rater.runner.settings
  local project, space_under = builder.project, levers.open(settings, builder, heat)
  local space, ranked = space_under(candidate.NONE), settings.objective ~= "size" and heat.files or {}
  local division = scopes.divide(project, builder.compiler, ranked, space.custom, 2 * budget.costs.round)
  for _, name in ipairs(text.keys(space.obstacles)) do
    progress.say("%s is not tried: %s", name, space.obstacles[name])
  end
  if division.obstacle and #project.sources > 1 then
    progress.note("per-file flags cannot apply: %s", division.obstacle)
  end
  local problem = tablex.update(tablex.merge(space, division, true), {
    search = settings.search,
    seed = settings.seed,
    seeds = seeds,
    links_files = #project.sources > 1,
    calls_across_files = scopes.calls_across_files(heat),
    space_under = space_under,
    prepare = levers.preparer(builder, runner, journal, heat),
    witnesses = witnesses.new(rater.built),
    outcomes = outcomes.new(space, rater),
  })
  add_reporting(problem, rater, budget)
  problem.lead(candidate.NONE)
  budget:require_enough()
  budget:enter("search")
  problem.level_files = level_files(problem)

  problem.whole = guards.new(rater, function(rejection)
    report(rejection, journal)
  end)
  problem.sections = sections.new(rater, builder, runner, heat, journal)
  problem.rater = problem.sections and problem.whole:around(problem.sections) or problem.whole
  return problem
end
