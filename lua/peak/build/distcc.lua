-- Chooses the hosts in DISTCC_HOSTS that may compile: those that turn a probe into the very object
-- that the local compiler makes. peak-cc checks every later object against the local one's version
-- stamp, and asks for new probes when a compile elsewhere goes wrong.
local files = require("peak.files")
local process = require("peak.process")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")
local uv = require("luv")

local distcc = {}

local PROBE_TIMEOUT_S, PROBES_AT_ONCE = 10, 16

---Its code shows a compiler's built-in choices too: target, position independence, hardening.
local PROBE = [[
extern int table[64];
void fill(char *buffer);
int probe(int count)
{
    char buffer[64];
    int sum = 0, i;
    fill(buffer);
    for (i = 0; i < count; i++)
        sum += table[i] * buffer[i];
    return sum;
}
]]

---@class peak.Distcc
---@field program string
---@field folder string
---@field drivers peak.Driver[]
---@field env table<string, string> of every wrapped build
---@field hosts string[] still trusted
---@field options string[] the words of DISTCC_HOSTS that are no hosts
---@field slots integer compiles that the hosts take at once
local Distcc = {}
Distcc.__index = Distcc

---@param argv string[]
---@param hosts string
---@param state? string distcc's folder, in place of the user's
---@return peak.Finished
function Distcc:run(argv, hosts, state)
  local settings = { DISTCC_HOSTS = hosts, DISTCC_FALLBACK = "0", DISTCC_DIR = state, TMPDIR = self.folder }
  local line = tablex.insertvalues({ "timeout", tostring(PROBE_TIMEOUT_S) }, argv)
  return process.run(line, { cwd = self.folder, env = tablex.merge(uv.os_environ(), settings, true) })
end

---@param driver peak.Driver
---@param object string
---@return string[]
local function probe_command(driver, object)
  return { driver.path, "-O2", "-c", driver.language == "c" and "probe.c" or "probe.cc", "-o", object }
end

---@param driver peak.Driver
---@return string # the object that it makes on this machine, where cbin/lib/distribute.c looks for it
function Distcc:local_probe(driver)
  return ("%s/%s%s.o"):format(self.folder, driver.language, driver.path)
end

---@param object string its bytes
---@return string
local function stamp_in(object)
  return object:match("GCC: [^\0]*") or object:match("[^\0]*clang version[^\0]*") or "unknown"
end

---@param host string
---@param state string a folder that remembers no earlier failure, for which distcc would skip the host
---@return string? # why it cannot be used
function Distcc:objection(host, state)
  local object = state .. "/probe.o"
  files.remove(state)
  files.make_folder(state)
  for _, driver in ipairs(self.drivers) do
    local compiled = self:run(tablex.insertvalues({ self.program }, probe_command(driver, object)), host, state)
    local theirs, ours = compiled.status == 0 and files.read(object), files.read(self:local_probe(driver)) or ""
    if compiled.status == 124 then
      return ("it did not answer in %d s"):format(PROBE_TIMEOUT_S)
    elseif not theirs then
      return ("it is down, or does not run %s for this machine:\n%s"):format(driver.path, text.tail(compiled.stderr, 3))
    elseif stamp_in(theirs) ~= stamp_in(ours) then
      return ("its compiler is %s, not %s"):format(stamp_in(theirs), stamp_in(ours))
    elseif theirs ~= ours then
      return ("its %s makes other code than the one here"):format(driver.path)
    end
  end
end

function Distcc:probe_hosts()
  local objections = {}
  process.each(self.hosts, PROBES_AT_ONCE, function(host, lane)
    objections[host] = self:objection(host, ("%s/state-%d"):format(self.folder, lane))
  end)
  for _, host in ipairs(text.keys(objections)) do
    progress.note("distcc host %s is left out: %s", host, objections[host])
  end
  self.hosts = tablex.filter(self.hosts, function(host)
    return not objections[host]
  end)
  local list = table.concat(self.options, " ") .. " " .. table.concat(self.hosts, " ")
  self.slots = self.hosts[1] and math.tointeger(tonumber(self:run({ self.program, "-j" }, list).stdout)) or 0
  self.env._PEAK_LAUNCHER = self.hosts[1] and self.program
  self.env._PEAK_HOSTS, self.env._PEAK_PROBES = list, self.folder
  if not self.hosts[1] then
    progress.note("no distcc host can be used; compiling on this machine. Correct the hosts or DISTCC_HOSTS.")
  end
end

---Probes the hosts again if a compile has cast doubt on one. Call it between builds.
function Distcc:review()
  local halted, doubted = os.remove(self.folder .. "/halt"), os.remove(self.folder .. "/doubt")
  if halted or doubted then
    self:probe_hosts()
  end
end

---@param project peak.Project
---@param compiler peak.Compiler
---@return peak.Distcc? # nil unless DISTCC_HOSTS asks for it and distcc is there
function distcc.open(project, compiler)
  local wanted = os.getenv("DISTCC_HOSTS") or ""
  if not wanted:find("%S") then
    return nil
  end
  local program = process.run({ "sh", "-c", "command -v distcc" }).stdout:match("[^\n]+")
  if not program then
    progress.note("DISTCC_HOSTS is set, but distcc is missing; compiling on this machine. Install the package distcc.")
    return nil
  end
  local folder = project.trees.annex .. "/tmp/distcc"
  local drivers = tablex.filter(compiler.drivers, function(driver)
    return not driver.fortran
  end)
  if compiler.fortran then
    progress.note("distcc cannot compile Fortran, so that is compiled on this machine")
  end
  local self = { program = program, folder = folder, drivers = drivers, env = project.make.env, options = {} }
  setmetatable(self, Distcc)
  files.make_folder(folder)
  self.env.DISTCC_DIR = folder -- its locks, since a build cannot write to the home folder
  files.write(folder .. "/probe.c", PROBE)
  files.write(folder .. "/probe.cc", PROBE)
  for _, driver in ipairs(self.drivers) do
    files.make_folder(files.parent(self:local_probe(driver)))
    self:run(probe_command(driver, self:local_probe(driver)), "localhost")
  end
  for word in wanted:gmatch("%S+") do
    self.options[#self.options + 1] = word:match("^%-%-.*")
  end
  self.hosts = text.split(self:run({ program, "--show-hosts" }, wanted).stdout) or {}
  self:probe_hosts()
  if self.hosts[1] then
    local jobs = project.make.call.jobs
    local hint = jobs < self.slots and ("; `make -j%d` would fill the hosts"):format(self.slots) or ""
    progress.say("compiling through distcc, %d at once%s", math.min(jobs, self.slots), hint)
  end
  return self
end

return distcc
