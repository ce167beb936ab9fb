-- A run of `make peak-tune`, from first to last. Each stage takes what it needs and returns one value.
local advice = require("peak.tune.advice")
local budgets = require("peak.tune.budget")
local calibrate = require("peak.tune.calibrate")
local candidate = require("peak.toolchain.candidate")
local check = require("peak.tune.check")
local committed = require("peak.tune.committed")
local confirm = require("peak.tune.confirm")
local edits = require("peak.project.edits")
local explain = require("peak.tune.explain")
local find_winner = require("peak.tune.winner")
local levers = require("peak.tune.levers")
local functions = require("peak.tune.functions")
local observe = require("peak.tune.observe")
local pose = require("peak.tune.problem")
local publish = require("peak.deliver.publish")
local rebuild = require("peak.tune.rebuild")
local result = require("peak.report.result")
local verdict = require("peak.tune.verdict")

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
  local heat = calibrate.profile(runner, builder, journal)
  local rater = calibrate.rater(runner, builder, heat, journal, budget)
  local trial = check.trial(settings.check, builder, rater, budget)
  local prepare = levers.preparer(builder, runner, journal, heat)
  local incumbent = committed.incumbent(fragment, settings, rater, prepare, trial, budget)

  -- Levers, search and minimise. The levers that are not allowed will be rated last, as advice.
  local closed = advice.plan(settings, builder, heat, budget)
  local problem = pose(rater, heat, { fragment and fragment.candidate }, budget)
  -- An interrupted run takes up its fresh samples again; those of a finished one are never used twice.
  local series = "confirm-" .. #journal:recall("result")
  local winner = find_winner(problem, rater, incumbent, trial, budget, series .. "-parts")

  -- Confirm on runs that nothing was chosen by.
  budget:enter("confirm")
  local evidence = confirm.gather(winner, incumbent, rater, budget, series, settings.min_gain)
  local decision = verdict.decide(evidence, settings.min_gain)
  local contributions = candidate.key(decision.candidate) == candidate.key(winner.candidate) and winner.contributions
    or {}

  -- Deliver: prove that a plain make gives the confirmed code, and write the fragment.
  budget:enter("deliver")
  rebuild.announce(builder, decision.candidate)
  local delivery = publish.deliver(decision, fragment, settings, rater)
  edits.note(builder.project)

  -- Report.
  budget:enter("advice")
  functions.offer_patch(winner.wishes, decision.candidate, rater, trial, series .. "-patch")
  advice.rate(closed, decision.candidate, problem.prepare, rater, problem.outcomes)
  problem.outcomes:conclude(decision.candidate, contributions, journal)
  budget:enter("explain")
  explain.run(decision.candidate, rater, heat, budget)
  return result.write(decision, contributions, delivery, settings, rater, journal), delivery
end
