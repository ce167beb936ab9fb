-- Summaries of paired log ratios. Anything that needs a distribution is computed by the C tools.
local tablex = require("pl.tablex")
local tools = require("peak.tools")

local stats = {}

---@class peak.Estimate log ratios; above 0 is better
---@field n integer
---@field mean number
---@field std_error number
---@field low number
---@field high number

---@param values number[]
---@return number mean
---@return number squares summed squared deviations
function stats.moments(values)
  local sum, squares = 0, 0
  for _, value in ipairs(values) do
    sum = sum + value
  end
  for _, value in ipairs(values) do
    squares = squares + (value - sum / #values) ^ 2
  end
  return sum / #values, squares
end

---@param values number[] two or more
---@return number
function stats.deviation(values)
  return math.sqrt(select(2, stats.moments(values)) / (#values - 1))
end

local quantiles = {}

---Asked once for each size and level, since a run wants hundreds of intervals.
---@param count integer
---@param level number
---@return number # how many an interval reaches to each side
function stats.standard_errors(count, level)
  local key = count .. " " .. level
  if not quantiles[key] then
    local any = tools.compute({ "peak-interval", "--level", tostring(level) }, tablex.range(1, count))
    quantiles[key] = (any.high - any.mean) / any.std_error
  end
  return quantiles[key]
end

---Student's interval for the mean.
---@param values number[]
---@param level? number
---@return peak.Estimate? # nil for fewer than two
function stats.interval(values, level)
  if #values < 2 then
    return nil
  end
  local mean, std_error = stats.moments(values), stats.deviation(values) / math.sqrt(#values)
  local reach = stats.standard_errors(#values, level or 0.95) * std_error
  return { n = #values, mean = mean, std_error = std_error, low = mean - reach, high = mean + reach }
end

---@param values number[] one or more
---@return number
function stats.median(values)
  local sorted = table.move(values, 1, #values, 1, {})
  table.sort(sorted)
  return (sorted[(#sorted + 1) // 2] + sorted[#sorted // 2 + 1]) / 2
end

---@param values number[] one or more
---@return number # the deviation of a normal distribution with their median distance from their median
function stats.robust_deviation(values)
  local median, distances = stats.median(values), {}
  for i, value in ipairs(values) do
    distances[i] = math.abs(value - median)
  end
  return 1.4826 * stats.median(distances)
end

---Pulls values in to within `reach` of their median. When the host takes the CPU away, one side of
---one pair is charged for it, and that pair alone would decide a short race.
---@param values number[]
---@param reach number
---@return number[]
function stats.tame(values, reach)
  local median, tamed = stats.median(values), {}
  for i, value in ipairs(values) do
    tamed[i] = math.max(median - reach, math.min(median + reach, value))
  end
  return tamed
end

---Haneda's trimming, applied to the ratios themselves.
---@param log_ratios number[]
---@return number[]
function stats.trim(log_ratios)
  local ratios, kept = {}, {}
  for i, value in ipairs(log_ratios) do
    ratios[i] = math.exp(-value)
  end
  for i, ratio in ipairs(tools.compute({ "peak-trim" }, ratios).kept) do
    kept[i] = -math.log(ratio)
  end
  return kept
end

---Several workloads count equally: each round's value is the mean over them.
---@param by_workload number[][]
---@return number[] # for the rounds that every workload has
function stats.pool(by_workload)
  local pooled = {}
  for round = 1, #(by_workload[1] or {}) do
    local sum = 0
    for _, values in ipairs(by_workload) do
      if not values[round] then
        return pooled
      end
      sum = sum + values[round]
    end
    pooled[round] = sum / #by_workload
  end
  return pooled
end

return stats
