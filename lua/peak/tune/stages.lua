-- A run of `make peak-tune`, from first to last. Each stage takes what it needs and returns one value.
local all_levers = require("peak.toolchain.levers")
local budgets = require("peak.tune.budget")
local calibrate = require("peak.tune.calibrate")
local candidate = require("peak.toolchain.candidate")
local check = require("peak.tune.check")
local committed = require("peak.tune.committed")
local coverage = require("peak.tune.coverage")
local edits = require("peak.project.edits")
local explain = require("peak.tune.explain")
local functions = require("peak.tune.functions")
local levers = require("peak.tune.levers")
local machines = require("peak.tune.machine")
local observe = require("peak.tune.observe")
local progress = require("peak.progress")
local publish = require("peak.deliver.publish")
local result = require("peak.report.result")
local run_course = require("peak.tune.course")
local space = require("peak.toolchain.space")
local tablex = require("pl.tablex")

---@param subject peak.Candidate a committed one
---@param settings peak.Settings
---@return peak.Candidate # without the choices that PEAK_EXCLUDE names, or that need a lever which is now closed
local function permitted(subject, settings)
  local kept = tablex.filter(subject, function(made)
    local is_allowed, is_users = true, tablex.find(settings.flags or {}, made.id)
    for _, name in ipairs(is_users and {} or all_levers.answers("needed", { made })) do
      is_allowed = is_allowed and (settings.allow[name] or not next(settings.allow))
    end
    return is_allowed and not space.is_excluded(settings.exclude, made)
  end)
  -- The others were chosen for that compiler.
  local loses_compiler = candidate.having(candidate.without(subject, kept), "switches_compiler")
  return loses_compiler and candidate.NONE or kept
end

---@param settings peak.Settings
---@return table # the result, as in result.json
---@return peak.Delivery
return function(settings)
  local budget, fragment = budgets.new(settings.budget), publish.destination(settings)

  -- Observe: build a copy with the project's own flags, to learn how it is compiled.
  local builder = observe(settings, budget)
  result.withdraw(builder.store.work)
  fragment = committed.open(fragment, settings, builder.compiler)
  publish.restrict(settings, builder)

  -- Calibrate and profile: learn the right output, where the time goes, and how to time it.
  local runner = calibrate.runner(settings, builder, budget)
  local journal = calibrate.journal("tune", runner, builder, budget)
  budget:tell({ tidy = budget.costs.tidy + journal.reading_s }) -- the result is drawn from it
  local heat = calibrate.profile(runner, builder, journal)
  local rater = calibrate.rater(runner, builder, heat, journal, budget)
  local trial = check.trial(settings.check, builder, rater, budget)
  local prepare = levers.preparer(builder, runner, journal, heat)
  local incumbent = committed.incumbent(fragment, settings, rater, prepare, trial, budget)
  local seed = incumbent and permitted(incumbent.candidate, settings)
  if incumbent and seed and #seed < #incumbent.candidate then
    local barred = candidate.describe(candidate.without(incumbent.candidate, seed))
    progress.note("the committed flags will be replaced: PEAK_EXCLUDE or PEAK_ALLOW now rules out %s", barred)
    budget:tell({ confirmations = 1 })
    incumbent = nil
  end

  -- Search, check, confirm and prove, all through one interface.
  local machine = machines.new(rater, heat, budget, { train = prepare, check = trial, fragment = fragment })
  -- An interrupted run takes up its fresh samples again; those of a finished one are never used twice.
  local series, wishes = "confirm-" .. #journal:recall("result"), {}
  local decision, contributions, delivery = run_course(machine, {
    series = series,
    committed = incumbent,
    seed = seed,
    claims = functions.claims(machine),
    refinement = functions.refinement(machine, wishes),
  })
  edits.note(builder.project)
  coverage.note(decision.candidate, rater)

  -- Report.
  functions.offer_patch(wishes, decision.candidate, rater, trial, series .. "-patch")
  explain.run(decision.candidate, rater, heat, budget)
  return result.write(decision, contributions, delivery, settings, rater, journal), delivery
end
