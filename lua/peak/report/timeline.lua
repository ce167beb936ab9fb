-- What the journal says about the last `make peak-tune`. A run that resumed others is found together
-- with them, on one clock; runs of other targets in between are left out.
local candidate = require("peak.toolchain.candidate")
local text = require("peak.text")

local timeline = {}

---@class peak.Timeline
---@field start table the last run's `start` record
---@field result table? as in result.json; nil while the run is unfinished
---@field earlier table? the result of the last finished run before it
---@field runs integer
---@field seconds number
---@field variants integer builds recorded
---@field leads peak.Milestone[]
---@field levels table<string, table> `level` records by flag
---@field advice table<string, table> `advice` records by lever
---@field rejected table<string, table> `rejected` records by flags
---@field rank_tests table[] the last search's rounds
---@field heat table?
---@field timing table?
---@field sections table[]
---@field o_base table?
---@field errors number[] how far each pair's log ratio lies from the mean of its series

---@param records table[]
---@return table[][] # the records of the last run of peak-tune, and of the unfinished ones just before it
---@return table? earlier
local function last_runs(records)
  local runs, tuning, result, earlier = {}, false, nil, nil
  for _, record in ipairs(records) do
    if record.kind == "start" then
      tuning = record.goal == "tune"
      if tuning and result then
        runs, earlier, result = {}, result, nil
      end
      runs[#runs + 1] = tuning and {} or nil
    end
    if tuning then
      table.insert(runs[#runs], record)
      result = record.kind == "result" and record.result or result
    end
  end
  return runs, earlier
end

---Deviations from a mean of n values are too small by the factor sqrt((n - 1) / n), which is undone.
---@param records table[]
---@param mode string?
---@return number[]
local function pair_errors(records, mode)
  local series, errors = {}, {}
  for _, pair in ipairs(records) do
    if pair.kind == "pair" and pair.method == mode then
      local key = table.concat({ pair.program, pair.reference, pair.workload }, " ")
      series[key] = series[key] or { sum = 0 }
      local ratio = math.log(pair.costs[2]) - math.log(pair.costs[1])
      table.insert(series[key], ratio)
      series[key].sum = series[key].sum + ratio
    end
  end
  for _, key in ipairs(text.keys(series)) do
    local ratios = series[key]
    for _, ratio in ipairs(#ratios > 1 and ratios or {}) do
      errors[#errors + 1] = (ratio - ratios.sum / #ratios) * math.sqrt(#ratios / (#ratios - 1))
    end
  end
  return errors
end

---@param found peak.Timeline
---@param record table
local function add(found, record)
  local kind = record.kind
  if kind == "start" or kind == "o_base" then
    found[kind] = record
  elseif kind == "result" or kind == "sections" then
    found[kind] = record[kind]
  elseif kind == "build" then
    found.variants = found.variants + 1
  elseif kind == "level" then
    found.levels[record.flag] = record
  elseif kind == "advice" then
    found.advice[record.allow] = record
  elseif kind == "rejected" then
    found.rejected[table.concat(record.flags, " ")] = record
  elseif kind == "rank_test" then
    found.rank_tests = record.round == 1 and {} or found.rank_tests
    table.insert(found.rank_tests, record)
  elseif kind == "best" then
    -- A resumed search retraces its steps, which are not news.
    local speedup, last = math.exp(record.log_ratio), found.leads[#found.leads]
    if not last or speedup > last.speedup then
      local flags = candidate.describe(candidate.parse(record.candidate))
      table.insert(found.leads, { seconds = found.seconds + record.seconds, speedup = speedup, flags = flags })
    end
  end
end

---@param records table[] from `journal.latest`
---@return peak.Timeline? # nil if no run of peak-tune is among them
function timeline.of(records)
  local runs, earlier = last_runs(records)
  if #runs == 0 then
    return nil
  end
  local found = { earlier = earlier, runs = #runs, seconds = 0, variants = 0, leads = {}, sections = {} }
  found.levels, found.advice, found.rejected, found.rank_tests = {}, {}, {}, {}
  -- These are measured once in a context, by whichever target comes first.
  for _, record in ipairs(records) do
    if record.kind == "heat" or record.kind == "timing" then
      found[record.kind] = record
    end
  end
  for _, run in ipairs(runs) do
    for _, record in ipairs(run) do
      add(found, record)
    end
    found.seconds = found.seconds + run[#run].seconds
  end
  found.errors = pair_errors(records, found.timing and found.timing.mode)
  return found
end

return timeline
