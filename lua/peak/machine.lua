-- What this machine has, as far as tuning cares.
local files = require("peak.files")
local uv = require("luv")

local machine = {}

---@return integer[] # the CPUs that this process may use
function machine.cpus()
  local cpus = {}
  local list = assert(files.read("/proc/self/status")):match("Cpus_allowed_list:%s*(%S+)")
  for first, last in list:gmatch("(%d+)%-?(%d*)") do
    for cpu = tonumber(first), tonumber(last) or tonumber(first) do
      cpus[#cpus + 1] = cpu
    end
  end
  return cpus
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

---@return number
function machine.memory_mb()
  local limit = uv.get_constrained_memory()
  return math.min(uv.get_total_memory(), limit > 0 and limit or math.huge) / 2 ^ 20
end

---@return integer # the most that this process has held
function machine.own_memory_kb()
  return uv.getrusage().maxrss
end

return machine
