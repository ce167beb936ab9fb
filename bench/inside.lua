-- Lets a benchmark script run inside peak: it starts make with itself as PEAK_LUA, and so gets the project's settings.
local candidate = require("peak.toolchain.candidate")
local path = require("pl.path")
local process = require("peak.process")
local tablex = require("pl.tablex")
local text = require("peak.text")

local inside = {}

---Prints a row of the costs.
---@param label string
---@param work function
---@param ... any for `work`
---@return number seconds of CPU time, which other load on the machine changes less than the wall time
---@return any ... what `work` returns
function inside.timed(label, work, ...)
  local function cpu_s()
    local fields = assert(text.split((assert(io.open("/proc/self/stat")):read("a"):match("%) (.*)"))))
    return (fields[12] + fields[13] + fields[14] + fields[15]) / 100 -- its own ticks, and its children's
  end
  local started, before_s = process.now(), cpu_s()
  local results = table.pack(work(...))
  local seconds = cpu_s() - before_s
  print(("%-20s %6.1f s of CPU time in %.0f s"):format(label, seconds, process.now() - started))
  return seconds, table.unpack(results, 1, results.n)
end

---The stages of peak-tune up to the search, with no deadline.
---@param settings peak.Settings
---@return peak.Whole
---@return peak.Space
---@return peak.Heat
function inside.calibrate(settings)
  local budget = require("peak.tune.budget").new(settings.budget, { unlimited = true })
  local builder = require("peak.tune.observe")(settings, budget)
  local _, whole, _, heat =
    inside.timed("calibrating", require("peak.tune.calibrate").all, "bench", settings, builder, budget)
  return whole, require("peak.tune.levers").open(settings, builder, heat)(candidate.NONE), heat
end

---@param workloads peak.Workload[]
---@param on_reference boolean
---@return peak.Workload[] # those of PEAK_REF, or those of PEAK_RUN
function inside.inputs(workloads, on_reference)
  return tablex.filter(workloads, function(workload)
    return (workload.reference or false) == on_reference
  end)
end

---@param space peak.Space
---@param hot string[]?
---@return table # what a published search is given, but for the rater
function inside.brief(space, hot)
  local brief = { factors = space.factors, floor = space.floor, lowest = space.lowest, hot = hot }
  brief.lead, brief.note, brief.make_room = function() end, function() end, function() end
  function brief.decide(_, value)
    return value
  end
  return brief
end

---@param usage string
---@param modes table<string, any>? the words that may come before the folder
---@param measure fun(mode: string, settings: peak.Settings)
function inside.main(usage, modes, measure)
  local script, folder = path.abspath(arg[0]), arg[modes and 2 or 1]
  if arg[2] == "peak-tune" then -- called by make
    package.loaded["peak.command.tune"] = function(settings)
      measure(os.getenv("BENCH_MODE") or "", settings)
    end
    assert(loadfile(arg[1], "t", setmetatable({ arg = { [0] = arg[1], arg[2] } }, { __index = _G })))()
  elseif folder and path.isdir(folder) and (not modes or modes[arg[1]]) then
    local make = { "make", "-s", "-C", folder }
    local settings = path.exists(folder .. "/peak.long.mk") and "peak.long.mk" or "peak.settings.mk"
    if path.exists(folder .. "/" .. settings) then
      tablex.insertvalues(
        make,
        { "-f", "Makefile", "-f", settings, "-f", path.dirname(path.dirname(script)) .. "/peak.mk" }
      )
    end
    local given = { "PEAK_TIMING=shared", "PEAK_BUDGET=10m", table.unpack(arg, modes and 3 or 2) }
    local tune = tablex.insertvalues({ "peak-tune", "PEAK_LUA=" .. script }, given)
    os.exit(
      os.execute(("BENCH_MODE=%s %s %s"):format(modes and arg[1] or "", text.join(make), text.join(tune))) or false
    )
  else
    io.stdout:write(usage)
    os.exit(arg[1] == "--help" and 0 or 2)
  end
end

return inside
