-- Finds what in a workload depends on the clock, by running the baseline as if on a slower machine.
-- Every time or rate that it prints then changes, even one that is too coarse to differ between ordinary
-- runs, and which would otherwise make each faster variant look wrong. A benchmark that runs for a fixed
-- time then does less work, and the numbers that changed in proportion are what can rate it.
local files = require("peak.files")
local output = require("peak.rate.output")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")
local varying = require("peak.rate.varying")

local pace = {}

---How many times too fast the clocks of a hastened run go; see cbin/hasten.c.
local HASTE = 8
---A workload runs for a fixed time if a slower machine leaves it less than this share of its CPU time.
---With no rate to go by there is only a warning to give, which needs stronger evidence.
local FIXED_SHARE, SURELY_FIXED_SHARE = 0.75, 0.5
---Shorter runs vary too much for that test.
local LEAST_CPU_S = 0.02

---@class peak.SlowRun
---@field slowness number how many times slower the machine seemed
---@field cpu_s number
---@field numbers table<string, peak.Number>

---@param runner peak.Runner
---@param name string
---@return string # a copy of that tool, since peak itself may lie inside the tree that a mount hides
local function within_reach(runner, name)
  local copy = runner.trees.annex .. "/tmp/" .. name
  files.copy(tools.bin .. "/" .. name, copy)
  return copy
end

---Runs the baseline, and learns which of its numbers vary.
---@param runner peak.Runner
---@param workload peak.Workload
---@param command string in place of the workload's
---@return peak.Measurement? # nil if it behaves otherwise, as a workload with a time limit may
local function try(runner, workload, command)
  local expected = runner.expected[workload.name]
  local changed = tablex.merge(workload, { command = command }, true) --[[@as peak.Workload]]
  local run = runner:run({ false }, changed, { unchecked = true, once = true, patience = 0.5 })[1].measured
  if run.outcome == "exited" and run.status == expected.status and not run.failed_in then
    output.learn(runner.settings, expected, run)
    return run
  end
end

---@param runner peak.Runner
---@param workload peak.Workload
---@return peak.SlowRun?
function pace.hastened(runner, workload)
  local library = within_reach(runner, "hasten.so")
  local seconds, microseconds = uv.gettimeofday()
  -- LD_PRELOAD cannot hold a space or a colon, so it then names an open file.
  local prefix = ('exec 9<%s; export LD_PRELOAD=%s"${LD_PRELOAD:+ $LD_PRELOAD}" _PEAK_HASTEN="%d %d%06d"; '):format(
    text.quote(library),
    library:find("[%s:]") and "/dev/fd/9" or text.quote(library),
    HASTE,
    seconds,
    microseconds
  )
  local run = try(runner, workload, prefix .. workload.command)
  return run and { slowness = HASTE, cpu_s = run.cpu_ns / 1e9, numbers = run.numbers }
end

---A static program, or one that reads the processor's own counter, is not reached by `pace.hastened`. Pausing
---it makes the machine slower too, by the clock on the wall. The pauses end once a fixed time would be up.
---@param runner peak.Runner
---@param workload peak.Workload
---@return peak.SlowRun?
local function paused(runner, workload)
  local expected = runner.expected[workload.name]
  local seconds = ("%.3f"):format(0.1 + 1.5 * expected.wall_s)
  local run = try(runner, workload, text.join({ within_reach(runner, "peak-pause"), seconds, workload.command }))
  local cpu_s = run and math.max(1, run.cpu_ns) / 1e9
  return run and { slowness = math.max(2, expected.cpu_s / cpu_s), cpu_s = cpu_s, numbers = run.numbers }
end

---@param slow peak.SlowRun
---@return peak.Number[] # those that changed about in proportion to the machine's speed, in order
local function in_proportion(slow)
  return tablex.filter(varying.in_order(slow.numbers), function(number)
    local positive = number.expected and number.expected > 0 and number.actual > 0
    local power = positive and math.abs(math.log(number.actual / number.expected, slow.slowness))
    return power and power > 0.5 and power < 1.5 + 1 / slow.slowness
  end)
end

---One number of each line stands for it, so that each benchmark of several counts once. A time for each
---operation is better than a rate, and a rate usually follows its count.
---@param slow peak.SlowRun
---@param ordinary table<string, peak.Number> the same numbers in an ordinary run
---@return peak.Number[]
local function choose_gauges(slow, ordinary)
  local candidates = in_proportion(slow)
  -- A count that doubles until the time is up repeats exactly, and would miss most gains.
  local fine = tablex.filter(candidates, function(number)
    return ordinary[number.key] and ordinary[number.key].actual ~= number.expected
  end)
  local chosen = {}
  for _, number in ipairs(fine[1] and fine or candidates) do
    local last = chosen[#chosen]
    if not last or last.line ~= number.line or last.text ~= number.text then
      table.insert(chosen, number)
    elseif last.actual < last.expected then
      chosen[#chosen] = number
    end
  end
  return chosen
end

---If a workload runs for a fixed time, its time says nothing, so it is rated by the rates that it prints.
---@param runner peak.Runner
---@param workload peak.Workload
---@param slow peak.SlowRun? from `pace.hastened`
function pace.check_fixed_time(runner, workload, slow)
  local expected, slow_down = runner.expected[workload.name], pace.hastened
  if runner.settings.objective ~= "time" or expected.benchmarks or expected.cpu_s < LEAST_CPU_S then
    return
  end
  local reached = slow and (slow.cpu_s < FIXED_SHARE * expected.cpu_s or in_proportion(slow)[1])
  if not reached and next(expected.varying) then
    slow, slow_down = paused(runner, workload), paused
  end
  if not slow or slow.cpu_s >= FIXED_SHARE * expected.cpu_s then
    return
  end
  -- The machine's speed drifts, so a suspicion is settled by two more runs in turn.
  local ordinary = runner:run({ false }, workload, { patience = 5 })[1].measured
  local again = slow_down(runner, workload)
  local share = again and again.cpu_s / (ordinary.cpu_ns / 1e9) or 1
  local gauges = share < FIXED_SHARE and choose_gauges(assert(again), ordinary.numbers or {}) or {}
  if gauges[1] then
    expected.gauges = tablex.imap(function(number)
      return { key = number.key, rises = number.actual < number.expected }
    end, gauges)
    progress.note(
      "%s runs for a fixed time, so it is rated by the speed that it prints: %s. The times shown are for equal work. "
        .. "Set PEAK_METRIC to choose another number.",
      workload.name,
      varying.describe(gauges)
    )
  elseif share < SURELY_FIXED_SHARE then
    progress.note(
      "%s runs for a fixed time and prints no rate that peak can find, so faster code will not show as a gain. "
        .. "Give it a fixed amount of work, let its rate pass PEAK_FILTER, or have PEAK_METRIC print its score.",
      workload.name
    )
  end
end

return pace
