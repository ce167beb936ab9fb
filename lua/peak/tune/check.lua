-- What a winner must pass besides being fast: the right output on every workload, and PEAK_CHECK.
local candidate = require("peak.toolchain.candidate")
local stop = require("peak.stop")
local text = require("peak.text")

local check = {}

---@param builder peak.Builder
---@param subject peak.Candidate
---@param command string
---@param timeout_s number
---@return {status: peak.Status, detail: string?, seconds: number?}
local function run_check(builder, subject, command, timeout_s)
  local workspace, deadline = builder:settle(), builder.clock:ends_at()
  local outcome, failed_build = workspace:check(subject, command, timeout_s, deadline)
  if outcome and outcome.timed_out and not outcome.late then -- one stall may be the machine's
    outcome, failed_build = workspace:check(subject, command, timeout_s, deadline)
  end
  if not outcome then
    return assert(failed_build)
  end
  local status = outcome.late and "unrated" or outcome.ok and "ok" or "check_failed"
  return { status = status, detail = not outcome.ok and text.tail(outcome.log, 6) or nil, seconds = outcome.seconds }
end

---Runs PEAK_CHECK on the baseline, which must pass it.
---@param command string? PEAK_CHECK
---@param builder peak.Builder
---@param rater peak.Sampler
---@param budget peak.Budget
---@return peak.Trial
function check.trial(command, builder, rater, budget)
  local own = command and run_check(builder, candidate.NONE, command, math.huge)
  if own and own.status == "unrated" then
    stop.because("PEAK_CHECK outlasted the budget, which is too small to confirm anything. Raise PEAK_BUDGET.")
  elseif own and own.status ~= "ok" then
    stop.because("PEAK_CHECK fails with the project's own flags. Make it pass first.\n%s", own.detail)
  end
  budget:tell({ check = own and own.seconds + budget.costs.link or 0 })
  return function(subject)
    local samples = rater:sample({ subject }, candidate.NONE, { runs = 1, workloads = rater.workloads })[1]
    if samples.status ~= "ok" or not command then
      return samples
    end
    return run_check(builder, subject, command, 10 + 10 * budget.costs.check)
  end
end

return check
