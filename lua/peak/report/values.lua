-- What a training run costs before and after, in its own unit, from the journal's pairs.
-- The value after is the value before, moved by the confirmed ratio. A median of its own would hold the
-- machine's drift, which pairs cancel, and could disagree with the gain that stands beside it.
local stats = require("peak.stats")
local tablex = require("pl.tablex")

local values = {}

---@param records peak.Record[] pairs
---@param read fun(record: peak.Record): number?
---@return number? # the geometric mean of each workload's median, as gains are pooled
local function typical(records, read)
  local by_workload, sum = {}, 0
  for _, record in ipairs(records) do
    local value = read(record)
    if value then
      by_workload[record.workload] = by_workload[record.workload] or {}
      table.insert(by_workload[record.workload], value)
    end
  end
  for _, series in pairs(by_workload) do
    sum = sum + math.log(stats.median(series))
  end
  return next(by_workload) and math.exp(sum / tablex.size(by_workload))
end

---@param value number?
---@return number? # to six significant digits
local function rounded(value)
  return value and tonumber(("%.6g"):format(value))
end

---Each of several metrics has a ratio of its own.
---@param result table
---@param records peak.Record[] pairs against the baseline
---@param program string?
local function add_metrics(result, records, program)
  local names = {}
  for _, record in ipairs(records) do -- each workload may have benchmarks of its own
    tablex.update(names, record.metrics or {})
  end
  for name in pairs(names) do
    local before = typical(records, function(record)
      return record.metrics and record.metrics[name] and record.metrics[name][2]
    end)
    local ratio = typical(records, function(record)
      local pair = record.program == program and record.metrics and record.metrics[name]
      return pair and pair[1] / pair[2] or nil
    end)
    if ratio then
      result.metric_values = result.metric_values or {}
      result.metric_values[name] = { before = rounded(before), after = rounded(before * ratio) }
    end
  end
end

---@class peak.Sides
---@field before string the baseline program's id
---@field after string? the result's, if it was built
---@field training table<string, true> the workloads' names

---Adds `seconds` and `metric` to the result's `before` and `after`, and `seconds` to its functions.
---@param result table as in result.json
---@param records peak.Record[]
---@param sides peak.Sides
function values.add(result, records, sides)
  local before, after = result.before, result.after or {}
  local timed = tablex.filter(records, function(record)
    return record.kind == "pair"
      and record.reference == sides.before
      and record.method == result.timing
      and sides.training[record.workload]
  end)
  local cost = typical(timed, function(record)
    return record.costs[2]
  end)
  local known = cost and (result.pairs > 0 or sides.after == sides.before)
  local moved = known and (result.objective == "max-metric" and cost * result.speedup or cost / result.speedup) or nil
  if result.objective == "time" then
    before.seconds, after.seconds = rounded(cost and cost / 1e9), rounded(moved and moved / 1e9)
    add_metrics(result, timed, sides.after)
  else
    if result.objective ~= "size" then
      before.metric, after.metric = rounded(cost), rounded(moved)
      add_metrics(result, timed, sides.after)
    end
    before.seconds = rounded(typical(timed, function(record)
      return record.wall_s and record.wall_s[2]
    end))
    after.seconds = sides.after == sides.before and before.seconds
      or rounded(typical(timed, function(record)
        return record.program == sides.after and record.wall_s and record.wall_s[1] or nil
      end))
  end
  for _, row in ipairs(before.seconds and after.seconds and result.functions or {}) do
    row.before.seconds = rounded(row.before.share * before.seconds)
    row.after.seconds = rounded(row.after.share * after.seconds)
  end
end

return values
