-- What a run costs. That is its time or its program's size, unless numbers in its output say better: those
-- that PEAK_METRIC picks, Google Benchmark's timings, or the rates of a benchmark that runs for a fixed time.
local files = require("peak.files")
local google_benchmark = require("peak.rate.google_benchmark")
local output = require("peak.rate.output")
local private = require("peak.private")
local progress = require("peak.progress")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local metrics = {}

---@class peak.Gauge a number in a workload's output that follows the program's speed
---@field key string of a peak.Number
---@field rises boolean whether a faster program prints a larger one

---@class peak.Reading
---@field cost number
---@field metrics table<string, number>? the parts of the cost that have names

---@param values table<any, number>
---@return number
local function geometric_mean(values)
  local names, mean = text.keys(values), 1
  for _, name in ipairs(names) do
    mean = mean * values[name] ^ (1 / #names)
  end
  return mean
end

---@param commands table<string, string> by setting
---@param run peak.Measurement
---@return peak.Reading?
---@return string? problem
local function read_commands(commands, run)
  local values = {}
  for _, name in ipairs(text.keys(commands)) do
    local to = run.stdout .. ".metric"
    local status = output.pipe(name, run, to)
    local printed = files.read(to) or ""
    values[name] = status == 0 and tonumber(printed)
    if not (values[name] and values[name] > 0 and values[name] < math.huge) then
      local said = (printed .. files.read(to .. ".err")):sub(1, 200):match("^%s*(.-)%s*$")
      return nil, ("%s printed%s not one positive number"):format(name, private.withhold((" '%s',"):format(said)))
    end
  end
  return { cost = geometric_mean(values), metrics = tablex.size(values) > 1 and values or nil }
end

---@param name string a benchmark's
---@return boolean # whether it keeps its own time, by a clock that peak does not know
local function is_manual(name)
  return name:find("/manual_time") ~= nil
end

---@param names string[]
---@param run peak.Measurement
---@param mode "shared"|"alone"
---@return peak.Reading?
---@return string? problem
local function read_benchmarks(names, run, mode)
  local times, values = google_benchmark.times(files.read(run.stdout) or ""), {}
  for _, name in ipairs(names) do
    if not times[name] then
      return nil, ("it printed no time for %s"):format(name)
    end
    values[name] = mode == "shared" and not is_manual(name) and times[name].cpu or times[name].real
  end
  return { cost = geometric_mean(values), metrics = values }
end

---The cost is the time that this program would take for the work that the baseline did in its first run.
---@param expected peak.Expected
---@param run peak.Measurement
---@return peak.Reading?
---@return string? problem
local function read_gauges(expected, run)
  local slowdowns = {}
  for i, gauge in ipairs(expected.gauges) do
    local number = (run.numbers or {})[gauge.key] or { expected = 1, actual = 1 } -- all of its output was the same
    if not (number.actual and number.actual > 0) then
      return nil, ("the rate on line %d of %s is not a positive number"):format(number.line, number.text)
    end
    slowdowns[i] = gauge.rises and number.expected / number.actual or number.actual / number.expected
  end
  return { cost = 1e9 * expected.wall_s * geometric_mean(slowdowns) }
end

---@param settings peak.Settings
---@param expected peak.Expected
---@return boolean # whether the cost of this workload comes from what it prints
function metrics.are_printed(settings, expected)
  return (settings.metrics or expected.benchmarks or expected.gauges) ~= nil
end

---Several metrics count equally.
---@param settings peak.Settings
---@param expected peak.Expected
---@param run peak.Measurement that was judged right
---@param mode "shared"|"alone"
---@return peak.Reading? # a time is in nanoseconds
---@return string? problem
function metrics.read(settings, expected, run, mode)
  if settings.metrics then
    return read_commands(settings.metrics, run)
  elseif expected.benchmarks then
    return read_benchmarks(expected.benchmarks, run, mode)
  elseif expected.gauges then
    return read_gauges(expected, run)
  end
  return { cost = math.max(1, mode == "shared" and run.cpu_ns or run.wall_ns) }
end

---@param expected peak.Expected
---@param run peak.Measurement
---@param workload string its name
local function choose_benchmarks(expected, run, workload)
  local times, usable, coarse = google_benchmark.times(files.read(run.stdout) or ""), {}, {}
  for _, name in ipairs(text.keys(times)) do
    table.insert(times[name].too_coarse and coarse or usable, name)
  end
  local remedy = "Add --benchmark_format=json to the command, which prints every digit."
  if not usable[1] then
    stop.because("%s runs Google Benchmark, but none of its benchmarks prints a usable time. %s", workload, remedy)
  elseif coarse[1] then
    progress.note("not rated, since %s prints their time as about zero: %s. %s", workload, text.some(coarse), remedy)
  end
  expected.benchmarks = usable
  progress.say("%s runs Google Benchmark, so each benchmark is a metric: %s", workload, text.some(usable))
end

---Finds the metrics of a workload in the baseline's first run, and checks that they can be read.
---@param settings peak.Settings
---@param expected peak.Expected
---@param run peak.Measurement
---@param workload string its name
function metrics.expect(settings, expected, run, workload)
  if expected.is_google_benchmark and settings.objective == "time" then
    choose_benchmarks(expected, run, workload)
  end
  local reading, problem = metrics.read(settings, expected, run, "shared")
  if not reading then
    stop.because("%s. Correct the command; it reads the stdout of %s.", problem, workload)
  end
  expected.reading = reading
end

---@param rules peak.Rules
---@return string[] # the metrics that are rated singly as well as together
function metrics.names(rules)
  local names = {}
  for _, expected in pairs(rules.expected) do
    tablex.update(names, (expected.reading or {}).metrics or {})
  end
  return text.keys(names)
end

---@param expected peak.Expected
---@return string? # a benchmark whose time cannot be told on a shared core
function metrics.needing_own_core(expected)
  return tablex.filter(expected.benchmarks or {}, is_manual)[1]
end

return metrics
