-- A run of `make peak-tune`, from first to last. Each stage takes what it needs and returns one value.
local advice = require("peak.tune.advice")
local budgets = require("peak.tune.budget")
local calibrate = require("peak.tune.calibrate")
local check = require("peak.tune.check")
local committed = require("peak.tune.committed")
local confirm = require("peak.tune.confirm")
local levers = require("peak.tune.levers")
local observe = require("peak.tune.observe")
local publish = require("peak.deliver.publish")
local result = require("peak.report.result")
local search = require("peak.tune.search")
local verdict = require("peak.tune.verdict")

---@param settings peak.Settings
---@return table # the result, as in result.json
---@return peak.Delivery
return function(settings)
  local budget, fragment = budgets.new(settings.budget), publish.destination(settings)

  -- Observe: build a copy with the project's own flags, to learn how it is compiled.
  local builder = observe(settings, budget)
  result.withdraw(builder.store.work)
  publish.restrict(settings, builder.project)

  -- Calibrate and profile: learn the right output, where the time goes, and how to time it.
  local runner = calibrate.runner(settings, builder, budget)
  local journal = calibrate.journal("tune", runner, builder, budget)
  local heat = calibrate.profile(runner, builder, journal)
  local rater = calibrate.rater(runner, builder, heat, journal, budget)
  local trial = check.trial(settings.check, builder, rater, budget)
  local incumbent = committed.incumbent(fragment, settings.fragment, builder, trial, budget)

  -- Levers: those that are allowed join the search; the others will be rated last, as advice.
  local space, prepare = levers.open(settings, builder), levers.preparer(builder, runner, journal)
  local closed = advice.plan(settings, builder, budget)

  -- Search and minimise, again without the culprit for as long as the winner fails a check.
  local problem = search.pose(settings, space, prepare, fragment, builder, heat, journal, budget)
  local winner = search.run(problem, search.raters(rater, builder, runner, heat, journal, budget), trial, budget)

  -- Confirm on fresh runs. An interrupted confirmation is taken up again; a finished one is never used twice.
  local series = "confirm-" .. #journal:recall("result")
  local contributions = confirm.contributions(winner, rater, budget, series .. "-parts")
  local evidence = confirm.gather(winner, incumbent, rater, budget, series, settings.min_gain)
  local decision = verdict.decide(evidence, settings.min_gain)

  -- Deliver: prove that a plain make gives the confirmed code, and write the fragment.
  budget:enter("deliver")
  local delivery = publish.deliver(decision, fragment, settings, builder)

  -- Report.
  advice.rate(closed, decision.candidate, prepare, rater, journal, budget)
  contributions = decision.candidate == winner.candidate and contributions or {}
  return result.write(decision, contributions, delivery.way, settings, rater, journal), delivery
end
