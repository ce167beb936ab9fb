-- make peak-verify: fails unless the committed flags reach the compiler, keep the output and still pay.
local backends = require("peak.deliver.backends")
local blocks = require("peak.deliver.blocks")
local budgets = require("peak.tune.budget")
local calibrate = require("peak.tune.calibrate")
local check = require("peak.tune.check")
local committed = require("peak.tune.committed")
local compare = require("peak.rate.compare")
local edition = require("peak.deliver.edition")
local fragments = require("peak.deliver.fragment")
local guard = require("peak.rate.guard")
local levers = require("peak.tune.levers")
local observe = require("peak.tune.observe")
local progress = require("peak.progress")
local proof = require("peak.deliver.proof")
local publish = require("peak.deliver.publish")
local rehearsal = require("peak.deliver.rehearsal")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local verdict = require("peak.tune.verdict")
local verification = require("peak.report.verification")
local work = require("peak.work")

---CI runs this on every change, so an interval must be wrong far less often than one time in twenty.
local LEVEL = 0.999
local CAUSES = {
  build_failed = "break the build",
  build_differs = "change what the build makes",
  wrong_output = "change the output",
  check_failed = "fail PEAK_CHECK",
}

---@param cause string
---@param remedy? string
local function fail(cause, remedy)
  stop.with_status(
    1,
    "verify failed: %s%s%s",
    cause,
    cause:find("\n") and "\n" or ". ",
    remedy or "Run `make peak-tune` and commit the result."
  )
end

---@param settings peak.Settings
return function(settings)
  local outcome <close> = verification.begin(work.open(settings), settings.fragment)
  require("peak.tune.settings").need_workload(settings)
  local name, budget = settings.fragment, budgets.new(settings.budget)
  local fragment = publish.read(settings) or assert(fail("there is no " .. name))
  if fragment.format == 1 then
    local danger = "warning: %s has format 1, whose `rm -rf` can delete your files whenever make reads it. "
    progress.say(danger .. "Run `make peak-tune`, which rewrites it with the same flags, and commit the result.", name)
  end
  local builder = observe(settings, budget)
  fragment = blocks.in_force(fragment, builder.compiler)
  -- The safeguards that the result must hold depend on whether its maker gave up exact results.
  settings.allow["fast-math"] = tablex.find(fragment.allow or {}, "fast-math") and true
  local misfit = committed.has_flags(fragment) and committed.misfit(fragment, builder)
  if misfit then
    fail(misfit)
  end
  if committed.has_flags(fragment) then
    rehearsal.run(settings, builder)
  end
  local rater, runner, _, journal = calibrate.all("verify", settings, builder, budget)
  if not committed.has_flags(fragment) then
    local proven = proof.run(rater, {}, edition.committed(fragment, name))
    if not proven.ok then
      fail(name .. " holds no flags, yet it changes the build: " .. proven.problem)
    end
    return outcome:pass(("verified: %s holds no flags, and leaves the build as it is."):format(name))
  end
  progress.phase("verifying")
  local subject, outdated = committed.candidate(fragment, builder, levers.preparer(builder, runner, journal), true)
  subject = subject or assert(fail(assert(outdated), "Run `make peak-refresh` and commit the result."))
  local tried = check.trial(settings.check, builder, rater, budget)(subject)
  if guard.is_failure(tried.status) then
    fail(("the flags %s (%s: %s)"):format(CAUSES[tried.status] or "break the program", tried.status, tried.detail))
  -- With no edit to the Makefile, users build with a second -f, and verify the same way.
  elseif not builder.project.reads_fragment and (settings.configure or #builder.project.make.call.makefiles == 0) then
    local remedy = backends.of(name).instruction(builder.project, name):gsub("^%l", string.upper) .. "."
    local build = settings.configure and "build" or "Makefile"
    fail(("the flags do not reach the compiler: the %s does not include %s"):format(build, name), remedy)
  end
  local proven = proof.run(rater, subject, edition.committed(fragment, name))
  if not proven.ok then
    fail("the flags do not reach the compiler as they should: " .. proven.problem)
  elseif fragment.format < fragments.FORMAT then
    builder:stand_for(subject, assert(proven.program)) -- it delivers by other rules, so its own program is timed
  end

  local request = { runs = 2 * budget:plan(0.45 * budget:left()).pairs, series = "verify-" .. require("luv").hrtime() }
  local result = compare.workloads(rater, subject, {}, request, LEVEL)
  outcome:measured(result, LEVEL, fragment.speedup)
  local lapse = verdict.lapse(result, settings.min_gain, fragment.speedup)
  if lapse then
    fail("the flags " .. lapse)
  elseif not result.gain then
    stop.because("PEAK_BUDGET is too small to confirm anything. Raise it.")
  end
  for _, workload in ipairs(result.workloads) do
    if workload.gain.high < -math.log(1 + settings.min_gain) then
      fail(("the flags no longer pay on %s: %s"):format(workload.name, text.estimate(workload.gain)))
    end
  end
  progress.finish()
  local doubt = result.gain.low <= 0 and " The machine is too noisy to show the gain, but does not rule it out." or ""
  local format = "verified: the flags reach the compiler, keep the output and give %s, 99.9%% interval.%s"
  outcome:pass(format:format(text.estimate(result.gain), doubt))
end
