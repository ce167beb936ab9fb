-- Times one program, or two, in trees that are ready, and judges what they print.
-- It is given plain data, so that a job on another machine runs the same code as a local lane.
local changes = require("peak.rate.changes")
local files = require("peak.files")
local machine = require("peak.machine")
local metrics = require("peak.rate.metrics")
local output = require("peak.rate.output")
local process = require("peak.process")
local tablex = require("pl.tablex")
local tools = require("peak.tools")
local uv = require("luv")

local pair = {}

---Past these, watching a run would show in its time: a fast writer waits for its output to be read, and
---a traced process for its tracer. A short pipeline stops about ten times.
local BULKY_BYTES, MANY_STOPS = 16 << 20, 40

---@class peak.Rules what all runs have in common
---@field settings peak.Settings
---@field env table<string, string>
---@field expected table<string, peak.Expected> by workload
---@field scope peak.WatchList? the whole tree; needed while a workload has no scope of its own
---@field max_output integer bytes of stdout kept from one run

---@class peak.Side
---@field tree peak.Tree
---@field area peak.Area
---@field command string[] arguments of peak-time
---@field pipes table<string, string[]> likewise, for PEAK_FILTER and the metrics
---@field outputs table<string, string> where each of PEAK_OUTPUTS is

---@class peak.Pair a pair to be timed
---@field program peak.Program
---@field reference peak.Program
---@field workload peak.Workload
---@field mode "shared"|"alone"
---@field flipped boolean the reference starts first
---@field swap boolean the two trees change places
---@field record table what names its series of samples

---@class peak.Sample the candidate's figure, then the reference's
---@field costs number[]
---@field max_rss_kb integer[]
---@field wall_s number[]? if the costs are not times
---@field metrics table<string, number[]>? by name, if there are several or they are Google Benchmark's
---@field host string? the machine, if not this one

---@param path string
---@return number?
local function changed_at(path)
  local stat = uv.fs_stat(path)
  return stat and stat.type == "file" and files.mtime(stat) or nil
end

---Clears the way for PEAK_OUTPUTS, so that an old file never passes for a new one. Those outside
---the copy are the user's, and are only dated.
---@param side peak.Side
---@return fun(): table<string, string> # the outputs written since
local function watch_outputs(side)
  local before = {}
  for name, path in pairs(side.outputs) do
    if files.within(uv.fs_realpath(path) or "", side.area.top) then
      os.remove(path)
    end
    before[name] = changed_at(path)
  end
  return function()
    local written = {}
    for name, path in pairs(side.outputs) do
      written[name] = changed_at(path) and changed_at(path) ~= before[name] and path or nil
    end
    return written
  end
end

---@param expected peak.Expected?
---@param options peak.RunOptions
---@return number timeout_s
---@return number memory_mb
local function limits(expected, options)
  local memory_mb = machine.memory_mb() * 0.75
  if not expected then
    return math.huge, memory_mb
  end
  -- Unoptimised code can be ten times slower, and is not a hang.
  local work_s = options.shared and 12 * math.max(expected.wall_s, expected.cpu_s) or 10 * expected.wall_s
  local timeout_s = (1 + work_s + 10 * expected.untimed_s) * (options.patience or 1)
  return timeout_s, math.min(memory_mb, 512 + 4 * expected.max_rss_kb / 1024)
end

---What the timed runs of a workload leave to a thorough one.
---@param rules peak.Rules
---@param workload string its name
---@return boolean? discard stdout is only counted
---@return boolean? unfollowed crashes inside the command go unseen
function pair.shortcuts(rules, workload)
  local settings, expected = rules.settings, rules.expected[workload]
  local may_differ = settings.tolerance or settings.abs_tolerance or (expected and expected.lessons > 0)
  local needs_text = settings.filter or settings.metrics or may_differ
  return expected and expected.bytes > BULKY_BYTES and not needs_text,
    expected and expected.endings and expected.endings.stops > MANY_STOPS
end

---@param rules peak.Rules
---@param sides peak.Side[] in the order in which they start
---@param workload string its name
---@param cpus integer[] the lanes take them from the last
---@param options peak.RunOptions
---@return peak.Run[] # their trees are left as they ended; see `changes.undo`
function pair.run(rules, sides, workload, cpus, options)
  local expected = rules.expected[workload]
  local usual_s, memory_mb = limits(expected, options)
  local timeout_s = math.max(0.01, math.min(usual_s, options.deadline - process.now()))
  local argv = { "peak-time", "--timeout", ("%.3f"):format(timeout_s), "--max-output", tostring(rules.max_output) }
  tablex.insertvalues(argv, { "--max-memory", ("%d"):format(memory_mb // 1) })
  if options.shared then
    tablex.insertvalues(argv, { "--shared", "--cpu", tostring(cpus[#cpus - ((options.lane or 1) - 1) % #cpus]) })
  end
  local discard, unfollowed
  if options.quick then
    discard, unfollowed = pair.shortcuts(rules, workload)
  end
  if discard then
    table.insert(argv, "--discard")
  end
  ---@param at_once peak.Side[]
  ---@return peak.Measurement[]
  local function time(at_once)
    local line = tablex.copy(argv)
    for _, side in ipairs(at_once) do
      if not (unfollowed or options.watched or options.instrumented) then -- a process has only one tracer
        tablex.insertvalues(line, { "--follow", side.tree.seen })
      end
      tablex.insertvalues(line, side.command)
    end
    return tools.call(line, { env = rules.env, account = "run_s" })
  end

  local scope, written, watches = expected and not options.everywhere and expected.scope or assert(rules.scope), {}, {}
  ---Just before it runs, since the other side may have written one of PEAK_OUTPUTS in place.
  ---@param i integer
  ---@return peak.Side
  local function watched(i)
    written[i] = watch_outputs(sides[i])
    watches[i] = changes.watch(sides[i].area, scope)
    return sides[i]
  end

  local together, runs = options.shared and time(tablex.imap(watched, tablex.range(1, #sides))), {}
  for i, side in ipairs(sides) do
    local measured, tree = together and together[i] or time({ watched(i) })[1], side.tree
    measured.stdout, measured.stderr = tree.scratch .. "/stdout", tree.scratch .. "/stderr"
    measured.written, measured.pipes, measured.env = written[i](), side.pipes, rules.env
    measured.area, measured.changed, measured.discarded = side.area, changes.list(watches[i]), discard
    for _, path in pairs(side.outputs) do
      measured.changed[files.within(path, side.area.top) and changes.name(side.area, path) or ""] = nil
    end
    local run = { status = "ok", tree = tree, measured = measured, watch = watches[i] }
    if measured.outcome == "timed_out" and timeout_s < usual_s then
      run.status = "unrated"
    elseif expected and not options.unchecked then
      run.status, run.detail, run.in_text, run.effects = output.judge(rules.settings, expected, measured)
    end
    if options.training and run.effects then -- a server that exits in order may leave other files
      run.status, run.detail, run.effects = "ok", nil, nil
    end
    runs[i] = run
  end
  return runs
end

---@param turn peak.Pair
---@return peak.Program[] # in the order in which they start
function pair.programs(turn)
  return turn.flipped and { turn.reference, turn.program } or { turn.program, turn.reference }
end

---A run that yields no cost is marked as wrong.
---@param rules peak.Rules
---@param turn peak.Pair
---@param runs peak.Run[] in the order in which they started
---@return peak.Sample? # nil unless both went well
function pair.sample(rules, turn, runs)
  local settings, expected = rules.settings, rules.expected[turn.workload.name]
  local programs, sample, readings, wall_s = pair.programs(turn), { costs = {}, max_rss_kb = {} }, {}, {}
  for i, run in ipairs(runs) do
    local side = turn.flipped and 3 - i or i
    if run.status == "ok" then
      readings[side], run.detail = metrics.read(settings, expected, run.measured, turn.mode)
      run.status, sample.max_rss_kb[side] = readings[side] and "ok" or "wrong_output", run.measured.max_rss_kb
      sample.costs[side] = settings.objective == "size" and programs[i].bytes or (readings[side] or {}).cost
      wall_s[side] = run.measured.wall_ns / 1e9
    end
  end
  if not (readings[1] and readings[2]) then
    return nil
  elseif readings[1].metrics then
    sample.metrics = {}
    for name, value in pairs(readings[1].metrics) do
      sample.metrics[name] = { value, readings[2].metrics[name] }
    end
  end
  sample.wall_s = settings.objective ~= "time" and wall_s or nil
  return sample
end

---@param rules peak.Rules
---@param workload peak.Workload
---@return number # the wall time to expect of one pair
function pair.seconds(rules, workload)
  local expected = rules.expected[workload.name]
  -- A shared core runs all the threads of both sides.
  local run_s = rules.settings.timing == "shared" and math.max(expected.wall_s, expected.cpu_s) or expected.wall_s
  return 2.2 * (run_s + expected.untimed_s) + 0.012
end

return pair
