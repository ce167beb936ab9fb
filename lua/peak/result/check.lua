-- What a winner must pass besides being fast: the right output on every workload, and PEAK_CHECK.
local candidate = require("peak.flags.candidate")
local stop = require("peak.stop")
local text = require("peak.text")

local check = {}

---@class peak.Checked
---@field status "ok"|"unrated"|peak.Failure
---@field detail string?
---@field wall_s number?

---Runs PEAK_CHECK in a tree where `subject` has just been built. What the check compiles gets the
---same flags.
---@param session peak.Session
---@param subject peak.Candidate
---@param timeout_s number
---@return peak.Checked
local function run_check(session, subject, timeout_s)
  local builder, command = session.builder, assert(session.settings.check)
  local build = builder:wave({ subject }, session.deadline)[1]
  if build.status ~= "ok" then
    return { status = build.status, detail = build.detail }
  end
  local slot = builder.slots[1]
  slot.spoiled = true
  session.project.trees:add_compiled(slot.tree)
  local job = { tree = slot.tree, plan = builder.plan(subject, slot.tree), command = command, serial = true }
  job.timeout_s, job.env = timeout_s, { _PEAK_COMPILE_S = "1e9", _PEAK_LINK_S = "1e9" }
  -- Like a recipe, the check sees what the Makefile exports.
  local call = session.project.make.call
  for name, value in pairs(call.run_env) do
    if value ~= call.build_env[name] and name:match("^[%a_][%w_]*$") and name ~= "PATH" and name ~= "PWD" then
      job.env[name] = session.project.trees:redirect(slot.tree, value)
    end
  end
  job.watched = candidate.is_empty(subject)
  local outcome = session.project.make:run({ job }, session.deadline)[1]
  if session.project.trees:review(slot.tree, "PEAK_CHECK", outcome.ok) then
    return run_check(session, subject, timeout_s)
  end
  local status = outcome.late and "unrated" or outcome.ok and "ok" or "check_failed"
  return { status = status, detail = not outcome.ok and text.tail(outcome.log, 6) or nil, wall_s = outcome.seconds }
end

---@param checked peak.Checked of the baseline
local function refuse_failing(checked)
  if checked.status == "unrated" then
    stop.because("PEAK_CHECK outlasted the budget, which is too small to confirm anything. Raise PEAK_BUDGET.")
  elseif checked.status ~= "ok" then
    stop.because("PEAK_CHECK fails with the project's own flags. Make it pass first.\n%s", checked.detail)
  end
end

---@param session peak.Session
---@return number # how long PEAK_CHECK takes on the baseline, which must pass it
function check.baseline(session)
  if not session.settings.check then
    return 0
  end
  local checked = run_check(session, candidate.new(), math.huge)
  refuse_failing(checked)
  return checked.wall_s + session.builder.relink_s
end

---@param session peak.Session
---@param check_s number
---@return peak.Trial
function check.trial(session, check_s)
  return function(subject)
    local request = { runs = 1, workloads = session.settings.workloads }
    local samples = session.rater:sample({ subject }, candidate.new(), request)[1]
    if samples.status ~= "ok" or not session.settings.check then
      return { status = samples.status, detail = samples.detail }
    end
    return run_check(session, subject, 10 + 10 * check_s)
  end
end

return check
