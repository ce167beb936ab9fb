-- Reads what the Google Benchmark library prints, as a table, as JSON or as CSV. Each line is split into
-- its timings, which rate a program, and the rest, which is compared like any other output.
local stats = require("peak.stats")

local google_benchmark = {}

local NS_PER = { ns = 1, us = 1e3, ms = 1e6, s = 1e9 }
---The table has three decimals, so a smaller time prints as zero.
local LEAST_PRINTED = 0.0005

local HEADINGS = {
  "%f[^\n%z]Benchmark +Time +CPU +Iterations",
  '"benchmarks": %[%s*{%s*"name": .-"cpu_time": ',
  "%f[^\n%z]name,iterations,real_time,cpu_time,time_unit",
}

---Lines that describe the machine and the moment.
local CONTEXT = {
  "^%d%d%d%d%-%d%d%-%d%d[T ]%d%d:%d%d:%d%d%S*$",
  "^Running %S+$",
  "^Run on %(.*CPU ?s?%)$",
  "^Load Average: ",
  '^%s*"date": ',
  '^%s*"host_name": ',
  '^%s*"executable": ',
  '^%s*"num_cpus": ',
  '^%s*"mhz_per_cpu": ',
  '^%s*"load_avg": ',
}

---The keys of JSON whose values follow the program's speed.
local TIMED_KEYS = {
  iterations = true,
  real_time = true,
  cpu_time = true,
  bytes_per_second = true,
  items_per_second = true,
  cpu_coefficient = true,
  real_coefficient = true,
  big_o = true,
  rms = true,
}

---Rows that the library derives from other rows. The first two can stand for them.
local DERIVED = { mean = true, median = true, stddev = false, cv = false, BigO = false, RMS = false }

---@class peak.BenchmarkRow
---@field name string
---@field real number? per iteration, in `unit`
---@field cpu number?
---@field unit string?

---@class peak.BenchmarkTimes nanoseconds per iteration
---@field real number
---@field cpu number
---@field too_coarse boolean the table shows one significant digit, or none

---@param printed string
---@return string
local function without_colours(printed)
  return (printed:gsub("\27%[[%d;]*m", ""))
end

---@param printed string a workload's stdout, or its beginning
---@return boolean
function google_benchmark.recognises(printed)
  printed = without_colours(printed)
  for _, heading in ipairs(HEADINGS) do
    if ("\n" .. printed):find(heading) then
      return true
    end
  end
  return false
end

---@param line string of stdout or stderr
---@return boolean # whether it only describes the machine or the moment
function google_benchmark.is_context(line)
  for _, context in ipairs(CONTEXT) do
    if line:find(context) then
      return true
    end
  end
  return false
end

---@param name string
---@return string # the benchmark that a row belongs to
---@return string? # the statistic, if the row is derived
local function split_name(name)
  local stem, statistic = name:match("^(.*)_(%a+)$")
  if DERIVED[statistic] ~= nil then
    return stem, statistic
  end
  return name
end

---@param line string
---@return peak.BenchmarkRow? # nil unless the line is a row of the table or of CSV
---@return string? rest its counters and label
local function read_row(line)
  local name, real, unit, cpu, rest = line:match("^(%S.-) +([%d.e+]+) (%a+) +([%d.e+]+) %3 +%d+(.*)$")
  if not name then
    name, real, cpu, unit, rest = line:match('^"(.-)",%d*,([^,]+),([^,]+),([^,]*),[^,]*,[^,]*(,.*)$')
  end
  name = name or line:match("^(%S.-_BigO) ") or line:match("^(%S.-_RMS) ") or line:match("^(%S.-_cv) ")
  return name and { name = name, real = tonumber(real), cpu = tonumber(cpu), unit = unit }, rest
end

---@param printed string
---@return peak.BenchmarkRow[]
---@return string # the text without its timings, line for line
local function read(printed)
  local rows, lines = {}, {}
  for line in without_colours(printed):gmatch("([^\n]*)\n?") do
    local row, rest = read_row(line)
    local key, value = line:match('^      "([^"]+)": "?(.-)"?,?$')
    local last = rows[#rows] or { name = "" }
    if row then
      table.insert(rows, row)
      local is_derived = select(2, split_name(row.name))
      line = row.name .. (is_derived and "" or (rest or ""):gsub("%s+%S+/s%f[%s%z]", ""))
    elseif key == "name" then
      table.insert(rows, { name = value })
    elseif key then
      last.real = key == "real_time" and tonumber(value) or last.real
      last.cpu = key == "cpu_time" and tonumber(value) or last.cpu
      last.unit = key == "time_unit" and value or last.unit
      line = (TIMED_KEYS[key] or select(2, split_name(last.name))) and "" or line
    end
    table.insert(lines, google_benchmark.is_context(line) and "" or line)
  end
  return rows, table.concat(lines, "\n")
end

---@param printed string
---@return string # what every correct build prints alike: names, counters, labels, errors and the program's own lines
function google_benchmark.without_timings(printed)
  return (select(2, read(printed)))
end

---@param printed string
---@return table<string, peak.BenchmarkTimes> # by benchmark; the median, if it was repeated
function google_benchmark.times(printed)
  local measured, derived, times = {}, {}, {}
  for _, row in ipairs((read(printed))) do
    local name, statistic = split_name(row.name)
    local group = not statistic and measured or DERIVED[statistic] and derived
    -- A benchmark that was skipped has no time, or in JSON a time of zero.
    if group and row.real and row.cpu and NS_PER[row.unit] then
      group[name] = group[name] or { real = {}, cpu = {}, unit = row.unit }
      table.insert(group[name].real, row.real)
      table.insert(group[name].cpu, row.cpu)
    end
  end
  for _, group in ipairs({ derived, measured }) do
    for name, repeats in pairs(group) do
      local real, cpu = stats.median(repeats.real), stats.median(repeats.cpu)
      times[name] = {
        real = (real > 0 and real or LEAST_PRINTED) * NS_PER[repeats.unit],
        cpu = (cpu > 0 and cpu or LEAST_PRINTED) * NS_PER[repeats.unit],
        too_coarse = real < 0.01 and tonumber(("%.3f"):format(real)) == real,
      }
    end
  end
  return times
end

return google_benchmark
