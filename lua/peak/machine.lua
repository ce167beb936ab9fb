-- What this machine has, as far as tuning cares.
local files = require("peak.files")
local tablex = require("pl.tablex")
local uv = require("luv")

local machine = {}

---Cores of one kind differ by a few percent in their top speed, and kinds by much more than this.
local SAME_KIND = 0.9

---Where /proc and /sys are; tests describe other machines.
machine.root = ""

---@param path string
---@return string
local function read(path)
  return files.read(machine.root .. path) or ""
end

---@param list string such as 0-3,8
---@return integer[]
local function expand(list)
  local cpus = {}
  for first, last in list:gmatch("(%d+)%-?(%d*)") do
    for cpu = tonumber(first), tonumber(last) or tonumber(first) do
      table.insert(cpus, cpu)
    end
  end
  return cpus
end

---@param controller string
---@return string[] # the folders of this process's cgroup and of those above it, in version 1 or 2
local function cgroups(controller)
  local folders = {}
  for controllers, group in read("/proc/self/cgroup"):gmatch("%d+:([^:]*):([^\n]*)") do
    local top = controllers == "" and "/sys/fs/cgroup" or "/sys/fs/cgroup/" .. controller
    local more = controllers == "" or ("," .. controllers .. ","):find("," .. controller .. ",", 1, true) ~= nil
    while more do
      table.insert(folders, top .. group)
      more, group = group ~= "", group:match("^(.*)/") or ""
    end
  end
  return folders
end

---@return number # how many CPUs the tightest quota keeps busy
local function quota()
  local least = math.huge
  for _, folder in ipairs(cgroups("cpu")) do
    local version_1 = read(folder .. "/cpu.cfs_quota_us") .. read(folder .. "/cpu.cfs_period_us")
    local allowed_us, period_us = (read(folder .. "/cpu.max") .. version_1):match("^(%d+)%s+(%d+)")
    least = math.min(least, allowed_us and allowed_us / period_us or math.huge)
  end
  return least
end

---@param cpu integer
---@return integer[] # the threads of its core, itself among them
local function siblings(cpu)
  local threads = expand(read(("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list"):format(cpu)))
  return threads[1] and threads or { cpu }
end

---@return integer[] best one thread of each core of the fastest kind
---@return integer[] others
local function allowed()
  local cpus, speeds, fastest = expand(read("/proc/self/status"):match("Cpus_allowed_list:%s*(%S+)")), {}, 0
  local efficient = tablex.makeset(expand(read("/sys/devices/cpu_atom/cpus")))
  for _, cpu in ipairs(cpus) do
    local capacity = tonumber(read(("/sys/devices/system/cpu/cpu%d/cpu_capacity"):format(cpu))) or 1
    speeds[cpu] = efficient[cpu] and capacity / 2 or capacity
    fastest = math.max(fastest, speeds[cpu])
  end
  local best, others, taken = {}, {}, {}
  for _, cpu in ipairs(cpus) do
    local core = siblings(cpu)[1]
    table.insert(speeds[cpu] >= SAME_KIND * fastest and not taken[core] and best or others, cpu)
    taken[core] = true
  end
  return best, others
end

---@param cpus integer[]
---@return integer[] # the last of them, as many as the quota keeps busy
local function within_quota(cpus)
  local count = math.max(1, math.floor(math.min(#cpus, quota())))
  return tablex.sub(cpus, #cpus + 1 - count, #cpus)
end

---@return integer[] # the CPUs that this process may keep busy
function machine.cpus()
  local best, others = allowed()
  return within_quota(tablex.insertvalues(others, best))
end

---@return integer[] # those on which runs may be timed at once: alike, and on different cores
function machine.timing_cpus()
  return within_quota((allowed()))
end

---@param busy integer[]
---@return integer[] # the CPUs that share no core with those
function machine.cpus_apart(busy)
  local near = {}
  for _, cpu in ipairs(busy) do
    tablex.update(near, tablex.makeset(siblings(cpu)))
  end
  return tablex.filter(machine.cpus(), function(cpu)
    return not near[cpu]
  end)
end

---Virtual machines give many generations one name, so the family and model numbers are added.
---@return string
function machine.cpu_model()
  local info = files.read("/proc/cpuinfo") or ""
  local name = info:match("model name%s*: ([^\n]*)") or uv.os_uname().machine
  local family = info:match("cpu family%s*: (%w+)") or info:match("CPU implementer%s*: (%w+)")
  local model = info:match("\nmodel%s*: (%w+)") or info:match("CPU part%s*: (%w+)")
  return ("%s (family %s, model %s)"):format(name, family, model)
end

---@return number # the machine's memory, or the tightest limit of a container or a batch job
function machine.memory_mb()
  local least = uv.get_total_memory()
  for _, folder in ipairs(cgroups("memory")) do
    for _, name in ipairs({ "memory.max", "memory.high", "memory.limit_in_bytes" }) do
      least = math.min(least, tonumber(read(folder .. "/" .. name)) or math.huge)
    end
  end
  return least / 2 ^ 20
end

---@return integer # the most that this process has held
function machine.own_memory_kb()
  return uv.getrusage().maxrss
end

return machine
