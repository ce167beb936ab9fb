-- make peak-compare: rates every PEAK_SET_* against the project's own flags.
local budgets = require("peak.tune.budget")
local calibrate = require("peak.tune.calibrate")
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local observe = require("peak.tune.observe")
local progress = require("peak.progress")
local stop = require("peak.stop")
local text = require("peak.text")

---@param gain peak.Estimate
---@return string
local function finding(gain)
  if gain.n == 0 then
    return "same code"
  end
  local word = gain.low > 0 and "better" or gain.high < 0 and "worse" or "no clear difference"
  return ("%.3f (%.3f to %.3f), %d pairs: %s"):format(
    math.exp(gain.mean),
    math.exp(gain.low),
    math.exp(gain.high),
    gain.n,
    word
  )
end

---@param settings peak.Settings
return function(settings)
  require("peak.tune.settings").need_workload(settings)
  local names, subjects = text.keys(settings.sets), {}
  if #names == 0 then
    stop.because("there is nothing to compare. Define a flag set, e.g. PEAK_SET_fast='-O3 -funroll-loops'.")
  end
  local budget = budgets.new(settings.budget)
  local rater = calibrate.all("compare", settings, observe(settings, budget), budget)
  rater.failures = {} -- the journal does not hold what a wrong program printed, so it is run again
  progress.phase("comparing")
  for i, name in ipairs(names) do
    subjects[i] = candidate.parse({ flags = settings.sets[name] })
  end
  rater:build(subjects)

  local request = { runs = budget:plan(0.9 * budget:left() / #names).pairs, series = "compare-" .. os.time() }
  local lines = {
    ("Speed-up over the project's own flags, with 95%% intervals (%s, timing %s):"):format(
      settings.objective,
      rater.timing.mode
    ),
  }
  for i, name in ipairs(names) do
    local result = compare.workloads(rater, subjects[i], candidate.NONE, request)
    local failure = result.status == "unrated" and "not rated: raise PEAK_BUDGET"
      or result.status .. ": " .. (result.detail or "")
    lines[#lines + 1] = ("  %-12s %s  [%s]"):format(
      name,
      result.gain and finding(result.gain) or failure,
      table.concat(settings.sets[name], " ")
    )
    for _, workload in ipairs(result.gain and #result.workloads > 1 and result.workloads or {}) do
      lines[#lines + 1] = ("    %-16s %s"):format(workload.name, finding(workload.gain))
    end
    for _, metric in ipairs(result.metrics or {}) do
      table.insert(lines, ("    %-16s %s"):format(metric.name, finding(metric.gain)))
    end
  end
  progress.finish()
  print(table.concat(lines, "\n"))
end
