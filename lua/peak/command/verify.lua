-- make peak-verify: fails unless the committed flags reach the compiler, keep the output and still pay.
local candidate = require("peak.flags.candidate")
local check = require("peak.result.check")
local committed = require("peak.result.committed")
local confirm = require("peak.result.confirm")
local guard = require("peak.rate.guard")
local process = require("peak.process")
local progress = require("peak.progress")
local publish = require("peak.result.publish")
local read_fragment = require("peak.deliver.read")
local schedule = require("peak.result.schedule")
local sessions = require("peak.session")
local stop = require("peak.stop")
local text = require("peak.text")

---CI runs this on every change, so an interval must be wrong far less often than one time in twenty.
local LEVEL = 0.999

---@param cause string
---@param remedy? string
local function fail(cause, remedy)
  stop.with_status(1, "verify failed: %s. %s", cause, remedy or "Run `make peak-tune` and commit the result.")
end

---@param session peak.Session
---@param subject peak.Candidate
---@param read peak.Fragment
local function check_delivery(session, subject, read)
  local name = session.settings.fragment
  -- With no edit to the Makefile, users build with a second -f, and verify the same way.
  if not session.project.reads_fragment and #session.project.make.call.makefiles == 0 then
    fail(
      "the flags do not reach the compiler: the Makefile does not include " .. name,
      ("End it with `-include %s`."):format(name)
    )
  end
  local proof = publish.prove(session, subject, read.content)
  if not proof.ok then
    fail("the flags do not reach the compiler: " .. proof.problem)
  end
end

---@param settings peak.Settings
return function(settings)
  require("peak.settings").need_workload(settings)
  local read = read_fragment(settings.fragment)
  if read and read.format == 1 then
    progress.say(
      "warning: %s has format 1, whose `rm -rf` can delete your files whenever make reads it. "
        .. "Run `make peak-tune`, which rewrites it with the same flags, and commit the result.",
      settings.fragment
    )
  end
  if not read then
    return fail(("there is no %s"):format(settings.fragment))
  elseif candidate.is_empty(read.candidate) and not read.profile then
    return print(("peak: verified: %s holds no flags, so there is nothing to check."):format(settings.fragment))
  end
  local session = sessions.open(settings, true)
  local subject, problem = committed.candidate(session, read)
  if not subject then
    return fail(assert(problem))
  end
  session:start_rating("verify")
  progress.phase("verifying")
  local tried = check.trial(session, check.baseline(session))(subject)
  if guard.is_failure(tried.status) then
    local causes =
      { build_failed = "break the build", wrong_output = "change the output", check_failed = "fail PEAK_CHECK" }
    fail(("the flags %s (%s: %s)"):format(causes[tried.status] or "break the program", tried.status, tried.detail))
  end
  check_delivery(session, subject, read)

  local count = 2 * schedule.confirmation(session, subject, 0.45 * (session.deadline - process.now())).pairs
  local result = confirm.compare(session, subject, candidate.new(), count, "verify-" .. require("luv").hrtime(), LEVEL)
  if guard.is_failure(result.status) then
    fail(("the flags change the output or break the program (%s: %s)"):format(result.status, result.detail))
  elseif not result.gain then
    stop.because("PEAK_BUDGET is too small to confirm anything. Raise it.")
  elseif committed.stopped_paying(result.gain, settings.min_gain, read.speedup) then
    fail("the flags no longer pay: " .. text.estimate(result.gain))
  end
  for _, workload in ipairs(result.workloads) do
    if workload.gain.high < -math.log(1 + settings.min_gain) then
      fail(("the flags no longer pay on %s: %s"):format(workload.name, text.estimate(workload.gain)))
    end
  end
  progress.finish()
  local doubt = result.gain.low <= 0 and " The machine is too noisy to show the gain, but does not rule it out." or ""
  print(
    ("peak: verified: the flags reach the compiler, keep the output and give %s, 99.9%% interval.%s"):format(
      text.estimate(result.gain),
      doubt
    )
  )
end
