-- make peak-refresh: trains the committed profile again under the committed flags, and writes it once it is confirmed.
local budgets = require("peak.tune.budget")
local calibrate = require("peak.tune.calibrate")
local check = require("peak.tune.check")
local committed = require("peak.tune.committed")
local confirm = require("peak.tune.confirm")
local edits = require("peak.project.edits")
local guard = require("peak.rate.guard")
local levers = require("peak.tune.levers")
local observe = require("peak.tune.observe")
local progress = require("peak.progress")
local publish = require("peak.deliver.publish")
local rebuild = require("peak.tune.rebuild")
local result = require("peak.report.result")
local stop = require("peak.stop")
local summary = require("peak.report.summary")
local verdict = require("peak.tune.verdict")

---@param cause string
local function fail(cause)
  stop.with_status(1, "refresh failed, and changed nothing: %s. Run `make peak-tune` and commit the result.", cause)
end

---@param settings peak.Settings
return function(settings)
  require("peak.tune.settings").need_workload(settings)
  local budget, file = budgets.new(settings.budget), publish.destination(settings)
  if not file then
    stop.because("there is no %s to refresh. Run `make peak-tune PEAK_ALLOW=pgo` first.", settings.fragment)
  end
  local builder = observe(settings, budget)
  local fragment = assert(committed.open(file, settings, builder.compiler))
  local misfit = committed.misfit(fragment, builder)
  if misfit then
    fail(misfit)
  elseif not fragment.profile then
    stop.because("%s has no profile to refresh. `make peak-tune PEAK_ALLOW=pgo` tries one.", settings.fragment)
  end
  publish.restrict(settings, builder)
  settings.decisive = fragment.settings or {} -- the flags are still that search's
  result.withdraw(builder.store.work)
  local rater, runner, heat, journal = calibrate.all("refresh", settings, builder, budget)

  progress.phase("training")
  local prepare = levers.preparer(builder, runner, journal, heat)
  local subject, problem = prepare(committed.with_profile(fragment.candidate))
  subject = subject or assert(fail(assert(problem)))
  local tried = check.trial(settings.check, builder, rater, budget)(subject)
  if tried.status ~= "ok" then
    fail(guard.is_failure(tried.status) and "the flags now fail: " .. (tried.detail or tried.status) or "time ran out")
  end

  local winner, series = { candidate = subject }, "refresh-" .. #journal:recall("result")
  local evidence = confirm.gather(winner, nil, rater, budget, series, settings.min_gain)
  local decision = verdict.decide(evidence, settings.min_gain)
  if decision.verdict ~= "improved" then
    fail("with a new profile, " .. verdict.objection(evidence.confirmation, settings.min_gain))
  end

  budget:finish(0, math.huge)
  rebuild.announce(builder, decision.candidate)
  local delivery = publish.deliver(decision, fragment, settings, rater)
  edits.note(builder.project)
  local written = result.write(decision, {}, delivery, settings, rater, journal)
  progress.finish()
  io.stdout:write(summary.text(written, delivery))
end
