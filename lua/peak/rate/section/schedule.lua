-- What an instrumented run is told to do: how each section is sampled, and when the run may end.
local tablex = require("pl.tablex")

local schedules = {}

---RBR's usual window, and limits on a section's windows in one run.
local WINDOW_NS, FEWEST_WINDOWS, MOST_WINDOWS = 1e6, 24, 640
---Each version is re-executed for this share of the run, within these limits: more windows cost less than another run.
local REPLAY_SHARE, LEAST_REPLAY_NS, MOST_REPLAY_NS = 0.05, 160e6, 640e6
---Where a number of windows is asked for, a section under this share gets fewer.
local MAJOR_SHARE = 0.2
---A run this long ends once it has its samples. A shorter one goes on, since its output then tests the versions.
schedules.LONG_RUN_S = 5
---The samples that a version wants where versions take turns.
local TURNS_EACH = 96
---Samples come from at least this part of a section's calls, to get past the start. Beyond MOST_PART, little is saved.
local LEAST_PART, MOST_PART = 0.2, 0.8
---Counting blocks makes a run several times slower, so in a long one it is done for this part only.
local PROBED_PART = 0.3
local MOST_TURNS = 8192
---From this length on, an invocation is timed by the thread's CPU clock. That leaves out other processes'
---time, but takes a system call of up to 1.5 us, which must be small beside the fastest version.
local CPU_CLOCK_NS = 200000

---@class peak.Schedule
---@field script peak.Script
---@field sections peak.Section[] those that it rates
---@field part number of the run, after which it is expected to end
---@field extra_s number that re-executing adds

---@param section peak.Section
---@param asked? integer
---@return integer # RBR's windows
local function windows_of(section, asked)
  local replay_ns = math.max(REPLAY_SHARE * section.calls * section.mean_ns, section.share * LEAST_REPLAY_NS)
  local usual = math.min(MOST_REPLAY_NS, replay_ns) / math.max(WINDOW_NS, section.mean_ns)
  local windows = asked and asked * math.min(1, section.share / MAJOR_SHARE)
    or math.min(MOST_WINDOWS, math.max(FEWEST_WINDOWS, usual))
  return math.ceil(windows)
end

---@param section peak.Section
---@param method "probe"|"turns"
---@return peak.Orders
local function orders_for(section, method)
  local spacing = math.ceil(section.calls / MOST_TURNS)
  return { method = method, spacing = spacing, cpu_clock = section.mean_ns >= CPU_CLOCK_NS }
end

---@param section peak.Section
---@return number # how many turns a whole run has
local function turns_of(section)
  return section.calls / orders_for(section, "turns").spacing
end

---@param section peak.Section
---@param versions integer
---@return number # the part of its calls that holds enough samples, or all that are of use
local function part_needed(section, versions)
  local method, findings = section.methods[1], section.findings
  if method == "rbr" then
    return windows_of(section) / section.calls
  end
  local known = method ~= "avg" and findings.part or 1
  local samples = method == "cbr" and findings.contexts[1].samples / known or turns_of(section)
  return math.min(known, versions * TURNS_EACH / samples)
end

---@param runner peak.Runner
---@param workload peak.Workload
---@return boolean
local function may_stop(runner, workload)
  -- A client would wait for a server that has been ended.
  local has_others = runner.settings.before or runner.settings.after
  return not has_others and runner.expected[workload.name].wall_s >= schedules.LONG_RUN_S
end

---@param runner peak.Runner
---@param workload peak.Workload
---@param sections peak.Section[]
---@param lineup peak.Lineup
---@return number # of the run; 1 if it goes on to its end
local function part_of_run(runner, workload, sections, lineup)
  if #sections == 0 or not may_stop(runner, workload) then
    return 1
  end
  local part = LEAST_PART
  for _, section in ipairs(sections) do
    part = math.max(part, part_needed(section, #lineup.timed[section.number]))
  end
  return part <= MOST_PART and part or 1
end

---@param sections peak.Section[]
---@param workload peak.Workload
---@return peak.Section[]
function schedules.those_of(sections, workload)
  return tablex.filter(sections, function(section)
    return section.workload == workload.name
  end)
end

---@param runner peak.Runner
---@param all peak.Section[] that are to be rated
---@param workload peak.Workload
---@param count integer sections on the control
---@return peak.Script # for the profile run of CBR and MBR
---@return number # the part of the run after which it ends
function schedules.for_probe(runner, all, workload, count)
  local sections = schedules.those_of(all, workload)
  local part = sections[1] and may_stop(runner, workload) and PROBED_PART or 1
  local script = { sections = count, versions = 1, orders = {}, may_stop = part < 1 }
  for _, section in ipairs(sections) do
    script.orders[section.number] = orders_for(section, "probe")
    script.orders[section.number].enough = script.may_stop and math.ceil(part * turns_of(section)) or nil
  end
  return script, part
end

---@param runner peak.Runner
---@param consultation peak.Consultation
---@param workload peak.Workload
---@param lineup peak.Lineup
---@param windows? integer for RBR; the run then goes on to its end
---@return peak.Schedule
function schedules.new(runner, consultation, workload, lineup, windows)
  local sections = tablex.filter(schedules.those_of(consultation.sections, workload), function(section)
    return lineup.timed[section.number]
  end)
  local part, extra_s = windows and 1 or part_of_run(runner, workload, sections, lineup), 0
  local script = { sections = consultation.count, versions = lineup.versions, placements = lineup.placements }
  script.may_stop, script.orders = part < 1, {}
  for _, section in ipairs(sections) do
    local orders, enough = orders_for(section, "turns"), math.ceil(part * turns_of(section))
    orders.lineup = lineup.timed[section.number]
    if section.methods[1] == "rbr" then
      enough = windows_of(section, windows)
      orders.method, orders.window_ns = "replay", WINDOW_NS // 1
      orders.spacing = math.ceil(part * section.calls * section.mean_ns / (enough + 1))
      local each_s = 1.3 * math.max(WINDOW_NS, section.mean_ns) / 1e9
      extra_s = extra_s + (#orders.lineup + 2) * math.min(enough, section.calls) * each_s
    end
    script.orders[section.number], orders.enough = orders, script.may_stop and enough or nil
  end
  return { script = script, sections = sections, part = part, extra_s = extra_s }
end

return schedules
