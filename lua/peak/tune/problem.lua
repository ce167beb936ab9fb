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

---@param problem table gets the functions by which a search reports
---@param rater peak.Whole
---@param budget peak.Budget
local function add_reporting(problem, rater, budget)
  local journal, settings, best_gain = rater.journal, rater.runner.settings, -math.huge
  function problem.note(kind, fields)
    journal:add(kind, fields)
  end
  function problem.decide(name, value)
    local key = ("%s %s %s %d %s"):format(settings.search, settings.budget, settings.seed, #problem.factors, name)
    return journal:once("decision", key, function()
      return { value = value }
    end).value
  end
  function problem.lead(best, log_ratio)
    if log_ratio and log_ratio > best_gain and #best > 0 then
      best_gain = log_ratio
      progress.best(log_ratio)
      journal:add("best", { candidate = candidate.spell(best), log_ratio = log_ratio })
    end
    local whole_s, relink_s = rater.builder:costs(best)
    local spreads = problem.must_spread and tablex.find_if(candidate.parts(best), candidate.files)
    budget:tell({ whole = whole_s, relink = relink_s, spread = spreads and whole_s or 0 })
    budget:tell({ parts = #candidate.parts(best), gain = math.max(0, best_gain) })
  end
  function problem.witness(better, worse)
    local added = candidate.parts(candidate.without(better, worse))
    local switch = candidate.having(candidate.without(better, worse), "switches_compiler")
    if switch and not candidate.having(worse, "switches_compiler") then
      problem.witnesses[switch[1].id] = { with = better, without = worse }
    elseif #added == 1 and #candidate.without(worse, better) == 0 then
      problem.witnesses[added[1][1].id] = { with = better, without = worse }
    end
  end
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
    witnesses = {},
    outcomes = outcomes.new(space, rater),
    affords = function(builds)
      return budget:affords(builds)
    end,
  })
  add_reporting(problem, rater, budget)
  problem.lead(candidate.NONE)
  budget:require_enough()

  problem.whole = guards.new(rater, function(rejection)
    report(rejection, journal)
  end)
  problem.sections = sections.new(rater, builder, runner, heat, journal)
  problem.rater = problem.sections and problem.whole:around(problem.sections) or problem.whole
  return problem
end
