-- What a winner must pass besides being fast: the right output on every workload, the same build, and PEAK_CHECK.
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local metrics = require("peak.rate.metrics")
local levers = require("peak.toolchain.levers")
local rebuilds = require("peak.tune.rebuild")
local stop = require("peak.stop")
local text = require("peak.text")

local check = {}

---Enough to find the flag that plainly harms a metric, so that the search can go on without it. The level is
---high because the guard asks many times; confirming looks closer.
local METRIC_PAIRS, METRIC_LEVEL = 4, 0.99

---@param builder peak.Builder
---@param subject peak.Candidate
---@param command string
---@param timeout_s number
---@return peak.Tried|{seconds: number?}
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

---The timed runs in a large tree are watched only where the baseline writes.
---@param runner peak.Runner
---@param subject peak.Candidate
---@param builder peak.Builder
---@return peak.Tried
local function run_watched(runner, subject, builder)
  for _, workload in ipairs(runner.settings.workloads) do
    if runner.expected[workload.name].scope ~= runner.scope then
      local build = builder:build({ subject }, true)[1]
      local run = build.program and runner:run({ build.program.id }, workload, { everywhere = true, patience = 5 })[1]
      if not run or run.status ~= "ok" then
        return run or build
      end
    end
  end
  return { status = "ok" }
end

---@param rater peak.Sampler
---@param subject peak.Candidate
---@return peak.Tried
local function weigh_metrics(rater, subject)
  local result = compare.workloads(rater, subject, candidate.NONE, { runs = METRIC_PAIRS }, METRIC_LEVEL)
  local worse = compare.worse_metric(result)
  return worse and { status = "check_failed", detail = "it makes " .. worse } or result
end

---@param rater peak.Whole that has run both
---@param subject peak.Candidate
---@return peak.Tried
local function weigh_memory(rater, subject)
  local before, after = rater:footprint(candidate.NONE) or {}, rater:footprint(subject) or {}
  local excess = before.max_rss_kb
    and after.max_rss_kb
    and levers.answers("overspends", subject, before.max_rss_kb, after.max_rss_kb)[1]
  return { status = excess and "check_failed" or "ok", detail = excess }
end

---Runs PEAK_CHECK on the baseline, which must pass it.
---@param command string? PEAK_CHECK
---@param builder peak.Builder
---@param rater peak.Whole
---@param budget peak.Budget
---@return peak.Trial
function check.trial(command, builder, rater, budget)
  local own = command and run_check(builder, candidate.NONE, command, math.huge)
  if own and own.status == "unrated" then
    stop.because("PEAK_CHECK outlasted the budget, which is too small to confirm anything. Raise PEAK_BUDGET.")
  elseif own and own.status ~= "ok" then
    stop.because("PEAK_CHECK fails with the project's own flags. Make it pass first.\n%s", own.detail)
  end
  local rebuild, own_s = rebuilds.open(builder, budget.total_s), own and own.seconds or 0
  local several = #metrics.names(rater.runner) > 1
  local watched_s = budget.costs.full_round / 2
  local fixed_s = own_s + watched_s + (several and METRIC_PAIRS * budget.costs.full_round or 0)
  budget:tell({ check_builds = rebuild.whole_builds })
  local links = (own and 1 or 0) + (rebuild:is_needed(candidate.NONE) and 1 or 0)
  budget:tell({ check = fixed_s + rebuild.seconds, check_links = links })
  return function(subject)
    ---@type peak.Tried
    local result = rater:sample({ subject }, candidate.NONE, { runs = 1, workloads = rater.workloads })[1]
    result = result.status == "ok" and several and weigh_metrics(rater, subject) or result
    result = result.status == "ok" and weigh_memory(rater, subject) or result
    result = result.status == "ok" and run_watched(rater.runner, subject, builder) or result
    result = result.status == "ok" and rebuild:try(subject) or result
    return command
        and result.status == "ok"
        and run_check(builder, subject, command, 10 + 10 * (own_s + budget.costs.link))
      or result
  end
end

return check
