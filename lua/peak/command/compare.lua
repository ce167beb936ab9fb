-- make peak-compare: rates every PEAK_SET_* against the project's own flags.
local candidate = require("peak.flags.candidate")
local confirm = require("peak.result.confirm")
local process = require("peak.process")
local progress = require("peak.progress")
local schedule = require("peak.result.schedule")
local sessions = require("peak.session")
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
  require("peak.settings").need_workload(settings)
  local names, subjects = text.keys(settings.sets), {}
  if #names == 0 then
    stop.because("there is nothing to compare. Define a flag set, e.g. PEAK_SET_fast='-O3 -funroll-loops'.")
  end
  local session = sessions.open(settings, true)
  session:start_rating("compare")
  progress.phase("comparing")
  for i, name in ipairs(names) do
    subjects[i] = candidate.new(settings.sets[name])
  end
  session.rater:build(subjects)

  local share_s = 0.9 * (session.deadline - process.now()) / #names
  local count, series = schedule.confirmation(session, candidate.new(), share_s).pairs, "compare-" .. os.time()
  local lines = {
    ("Speed-up over the project's own flags, with 95%% intervals (%s, timing %s):"):format(
      settings.objective,
      session.timing.mode
    ),
  }
  for i, name in ipairs(names) do
    local result = confirm.compare(session, subjects[i], candidate.new(), count, series)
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
  end
  progress.finish()
  print(table.concat(lines, "\n"))
end
