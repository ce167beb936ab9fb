-- The words and numbers of a result that the terminal, the Markdown summary and the page have in common.
local text = require("peak.text")

local figures = {}

---An interval from fewer pairs says nothing, unless what is measured is exact.
figures.LEAST_PAIRS = 3
---With fewer, the interval itself is uncertain, and peak often stopped because the figure looked good.
local SOLID_PAIRS = 8
local BETTER = { time = "faster", size = "smaller", ["min-metric"] = "lower", ["max-metric"] = "higher" }
local CHANGES = {
  { "vectorises", "now vectorised at" },
  { "no_longer_vectorises", "no longer vectorised at" },
  { "inlined_into", "now inlined into" },
  { "no_longer_inlined_into", "no longer inlined into" },
  { "inlines", "now inlines" },
  { "no_longer_inlines", "no longer inlines" },
}
local MOST_NAMED = 4

---@param gain peak.Gain
---@return boolean
function figures.is_meaningful(gain)
  local interval = gain.speedup and gain.interval
  return interval ~= nil and (interval[1] == interval[2] or gain.pairs >= figures.LEAST_PAIRS)
end

---@param gain peak.Gain
---@return string # such as "+4.2% (+3.1% to +5.3%)"
function figures.gain(gain)
  if not figures.is_meaningful(gain) then
    return gain.speedup and "too few runs to tell" or "not measured"
  end
  local low, high = table.unpack(assert(gain.interval))
  return text.estimate({ mean = math.log(gain.speedup), low = math.log(low), high = math.log(high) })
end

---@param gain peak.Gain
---@return boolean # whether it has an interval that rests on few runs
function figures.is_rough(gain)
  return figures.is_meaningful(gain) and gain.interval[1] ~= gain.interval[2] and gain.pairs < SOLID_PAIRS
end

---For a figure that stands among others, which may rest on many more runs.
---@param gain peak.Gain
---@param result table
---@return string # as `figures.gain`, and marked if it is much rougher than the verdict's
function figures.weighed(gain, result)
  local verdict_pairs = (result.unconfirmed or result).pairs
  local is_rougher = figures.is_rough(gain) and (verdict_pairs == 0 or 2 * gain.pairs <= verdict_pairs)
  return figures.gain(gain) .. (is_rougher and (", rough: %d pairs"):format(gain.pairs) or "")
end

---@param fraction number
---@return string
function figures.percent(fraction)
  return fraction < 0.001 and "under 0.1%" or ("%.1f%%"):format(100 * fraction)
end

---@param value number
---@return string # to three significant digits or a whole number, never with an exponent in everyday ranges
local function number(value)
  if value >= 1e15 or value < 1e-4 then
    return ("%.3g"):format(value)
  end
  local digits = math.floor(math.log(tonumber(("%.3g"):format(value)) --[[@as number]], 10)) + 1
  return ("%." .. math.max(0, 3 - digits) .. "f"):format(value)
end

---@param seconds number
---@return string # such as "412 ms"
function figures.seconds(seconds)
  for _, unit in ipairs({ { "ns", 1e9 }, { "us", 1e6 }, { "ms", 1e3 } }) do
    if seconds > 0 and seconds * unit[2] < 999.5 then
      return ("%s %s"):format(number(seconds * unit[2]), unit[1])
    end
  end
  return number(seconds) .. " s"
end

---@param result table
---@param name string a metric's
---@return string before
---@return string after
function figures.metric_values(result, name)
  local own, spell = (result.metric_values or {})[name], number
  if result.objective == "time" then -- Google Benchmark's
    spell = function(ns)
      return figures.seconds(ns / 1e9)
    end
  end
  return own and spell(own.before) or "", own and spell(own.after) or ""
end

---With as many decimals as it takes to tell the ends apart, and the ratio from 1.
---@param gain {speedup: number, interval: number[]}
---@param objective string
---@return string ratio such as "3.0x faster"
---@return string interval such as " (2.9 to 3.1)"
function figures.ratio(gain, objective)
  local low, high = table.unpack(gain.interval)
  local ratio, word = gain.speedup, BETTER[objective] or BETTER.time
  if ratio < 1 then
    ratio, low, high, word = 1 / ratio, 1 / high, 1 / low, objective == "time" and "slower" or "worse"
  end
  local finest = math.min(high > low and high - low or 0.01, (ratio - 1) / 10)
  local format = finest >= 0.1 and "%.1f" or finest >= 0.01 and "%.2f" or "%.3f"
  local interval = high > low and (" (%s to %s)"):format(format, format):format(low, high) or ""
  return ("%sx %s"):format(format:format(ratio), word), interval
end

---@param result table as in result.json
---@return string? # such as "412 ms -> 137 ms"
function figures.values(result)
  local before, after = result.before or {}, result.after or {}
  if result.objective == "size" and before.code_bytes and after.code_bytes then
    return ("%s KiB -> %s KiB of code"):format(number(before.code_bytes / 1024), number(after.code_bytes / 1024))
  elseif before.metric and after.metric then
    local each = {}
    for i, name in ipairs(text.keys(result.metric_values or {})) do
      local own = result.metric_values[name]
      each[i] = ("%s %s -> %s"):format(name:gsub("^PEAK_METRIC_", ""), number(own.before), number(own.after))
    end
    return each[1] and table.concat(each, ", ")
      or ("the metric %s -> %s"):format(number(before.metric), number(after.metric))
  elseif result.objective == "time" and before.seconds and after.seconds then
    return figures.seconds(before.seconds) .. " -> " .. figures.seconds(after.seconds)
  end
end

---@param result table
---@return string
function figures.headline(result)
  if result.verdict == "no_gain" then
    return ("no gain: %s."):format(result.why)
  end
  local claim = "a gain that there was no time to measure"
  if result.pairs > 0 then
    local values = figures.values(result)
    claim = (values and values .. ", " or "") .. table.concat({ figures.ratio(result, result.objective) })
  end
  if result.reference and result.objective ~= "size" then
    claim = claim .. "; on the reference input, " .. table.concat({ figures.ratio(result.reference, result.objective) })
  end
  if result.verdict == "kept" then
    return ("kept: %s. The committed flags give %s."):format(result.why, claim)
  end
  return ("improved: %s."):format(claim)
end

---@param result table
---@return string?
function figures.caution(result)
  if result.verdict ~= "no_gain" and result.objective ~= "size" and not result.reference then
    return "The gain is known for the training input only. Set PEAK_REF to check it on another."
  end
end

---@param result table
---@return string # what the figures are
function figures.basis(result)
  local training = 0
  for _, workload in ipairs(result.workloads or {}) do
    training = training + (workload.reference and 0 or 1)
  end
  local clock = result.timing == "shared" and "CPU time on a shared core" or "wall time"
  local per_iteration = (result.metrics or {})[1] and " per iteration, geometric mean of the benchmarks" or ""
  local measure = result.objective == "time" and clock .. per_iteration
    or result.objective == "size" and "bytes of code and data"
    or result.metric_values and "the metrics' geometric mean"
    or "the metric"
  local mean = training > 1 and (", geometric mean of %d workloads"):format(training) or ""
  return ("%s%s, against the project's own flags, 95%% intervals"):format(measure, mean)
end

---An allocator may buy its speed with memory.
---@param lever table one of the result's levers
---@param result table
---@return string?
function figures.memory(lever, result)
  local before, after = (result.before or {}).max_rss_kb, (result.after or {}).max_rss_kb
  if lever.name == "malloc" and lever.outcome == "kept" and before and after then
    return ("peak memory %s MiB -> %s MiB"):format(number(before / 1024), number(after / 1024))
  end
end

---@param side {share: number, seconds: number?} of one of the result's functions
---@return string
function figures.spent(side)
  local share = side.share < 0.005 and "under 1%" or ("%.0f%%"):format(100 * side.share)
  return side.seconds and side.share >= 0.005 and ("%s (%s)"):format(figures.seconds(side.seconds), share) or share
end

---@param row peak.FunctionRow
---@return string # what the compiler now does differently there
function figures.changes(row)
  local clauses = {}
  for _, change in ipairs(CHANGES) do
    local names = (row.changes or {})[change[1]]
    if names then
      local more = #names > MOST_NAMED and (" and %d more"):format(#names - MOST_NAMED) or ""
      table.insert(clauses, change[2] .. " " .. table.concat(names, ", ", 1, math.min(#names, MOST_NAMED)) .. more)
    end
  end
  return table.concat(clauses, "; ")
end

---@param result table
---@return string[] # the flags on every file, then those of each file, then the profile
function figures.flag_lines(result)
  local lines = {}
  if #result.flags > 0 then
    table.insert(lines, text.join(result.flags))
  end
  for _, file in ipairs(text.keys(result.files)) do
    table.insert(lines, ("%s: %s"):format(file, text.join(result.files[file])))
  end
  if result.profile then
    table.insert(lines, ("with the profile in %s/"):format(result.profile))
  end
  if type(result.hot) == "table" then
    table.insert(lines, "only on the links and " .. table.concat(result.hot, ", "))
  end
  if result.compiler then
    table.insert(lines, ("compiled by %s"):format(result.compiler))
  end
  if result.malloc then
    table.insert(lines, ("linked with %s"):format(result.malloc))
  end
  return lines
end

---Build time is not among them: the two builds met different loads, and took different objects from the cache.
local COSTS = {
  { "Code size", "code_bytes", "%.1f KiB", 1024 },
  { "Peak memory", "max_rss_kb", "%.1f MiB", 1024 },
}

---@param result table
---@return string[][] # for each cost: its name, before, after and the change
function figures.costs(result)
  local rows = {}
  for _, cost in ipairs(COSTS) do
    local label, key, format, unit = table.unpack(cost)
    local before, after = (result.before or {})[key], (result.after or {})[key]
    if before or after then
      table.insert(rows, {
        label,
        before and format:format(before / unit) or "not measured",
        after and format:format(after / unit) or "not measured",
        before and after and before > 0 and ("%+.1f%%"):format(100 * (after / before - 1)) or "",
      })
    end
  end
  return rows
end

return figures
