-- Keeps commands from writing to the user's files. Every command starts under peak-time with the
-- options given here, and the kernel does the rest: by mounts, or else by Landlock.
local files = require("peak.files")
local outside = require("peak.project.outside")
local path = require("pl.path")
local process = require("peak.process")
local stop = require("peak.stop")
local tools = require("peak.tools")
local uv = require("luv")

local protection = {}

---@class peak.Protection
---@field kind "mount"|"landlock"|"none"
---@field root string
---@field work string
---@field rules string the file that tells peak-time all this
---@field places string[] the real paths that are protected, besides the root
local Protection = {}
Protection.__index = Protection

---@param copy string the folder that stands for the root
---@return string[] # options of peak-time
function Protection:options(copy)
  if self.kind == "mount" then
    return { "--copy", copy, "--view", self.rules }
  end
  return self.kind == "landlock" and { "--view", self.rules } or {}
end

---@param place string a real path
---@return boolean inside it is protected
---@return boolean above it is a folder that holds something protected
function Protection:covers(place)
  local inside, above = files.within(place, self.root), files.within(self.root, place)
  for _, item in ipairs(self.places) do
    inside, above = inside or files.within(place, item), above or files.within(item, place)
  end
  return inside ~= nil, above ~= nil or place == "/"
end

---The kernel can only exempt what exists, so a missing file is made, and removed if it stays empty.
---@param output string the real path of one of PEAK_OUTPUTS, outside the tree
---@return string? # what must be writable for it
function Protection:opening_for(output)
  local folder = files.parent(output)
  local inside, above = self:covers(folder)
  local names = files.list(folder)
  if not self:covers(output) and not (above and self.kind == "landlock") then
    return nil
  elseif inside and not above and #names == (files.kind(output) and 1 or 0) then
    return folder
  elseif not files.kind(output) and uv.fs_access(folder, "w") then
    files.write(output, "")
    process.at_exit(function()
      if (uv.fs_lstat(output) or {}).size == 0 then
        os.remove(output)
      end
    end)
  end
  return output
end

---@param protected string[]
---@param borrowed peak.Entry[]
---@param outputs string[] real paths of the PEAK_OUTPUTS that no copy holds
function Protection:describe(protected, borrowed, outputs)
  self.places = protected
  local rules = { self.root, self.work }
  for _, entry in ipairs(borrowed) do
    table.insert(rules, "b" .. entry.path)
  end
  for _, place in ipairs(protected) do
    table.insert(rules, "p" .. place)
  end
  for _, folder in ipairs({ "/tmp", "/var/tmp", os.getenv("TMPDIR") }) do
    local place = files.resolve(folder)
    local inside, above = self:covers(place)
    if inside and not above and not files.within(place, self.root) and not outside.is_data(place) then
      table.insert(rules, "w" .. place)
    end
  end
  for _, output in ipairs(self.kind ~= "none" and outputs or {}) do
    local opening = self:opening_for(output)
    if opening then
      table.insert(rules, "w" .. opening)
    end
  end
  files.write(self.rules, table.concat(rules, "\0") .. "\0")
end

---Git and Python write these in passing, and do as well without.
---@param place string
---@return boolean
local function is_optional(place)
  return place:find("/%.git/.*index%.lock$") ~= nil or place:find("/__pycache__") ~= nil
end

---A path counts as new only if it was absent, and what is there now was not moved there but born in the run.
---A log is meant to outlast the run, so it counts only inside a new folder.
---@param tree peak.Tree in which a watched command has just run
---@param started number the time of day before that
---@return table<string, boolean> # what it has written outside all copies, and whether each is new
function Protection:written_elsewhere(tree, started)
  local found = {}
  for letter, name in (files.read(tree.scratch .. "/refusals") or ""):gmatch("(.)([^\0]*)\0") do
    local place = path.normpath(files.resolve(files.parent(name)) .. "/" .. path.basename(name))
    -- /dev/stdout and /proc/self lead to this process's files, and not to the command's.
    local is_real = not place:match("^/dev/[^/]*$") and not place:match("^/proc/") and not place:match("^/sys/")
    local is_other = not files.within(place, self.root) and not files.within(place, self.work)
    local is_scratch = files.within(place, self.work .. "/tmp") and not files.within(place, tree.scratch)
    local stat = is_real and (is_other or is_scratch) and found[place] == nil and uv.fs_lstat(place)
    if stat then
      local is_absent = letter == "n" or (letter == "l" and found[files.parent(place)] == true)
      found[place] = is_absent and stat.birthtime.sec + stat.birthtime.nsec / 1e9 >= started
    end
  end
  return found
end

---Reads and removes the list that peak-time's --refusals made.
---@param log string
---@return string? harmful the first of the user's files that a command tried to change
---@return string? harmless the first that Landlock refused only for lying beside them
function Protection:refusals(log)
  local harmful, harmless
  for cause, name in (files.read(log) or ""):gmatch("(.)([^\0]*)\0") do
    local ours = cause == (self.kind == "mount" and "m" or "a") and self.kind ~= "none"
    local place = ours and files.resolve(name)
    if place and not files.within(place, self.work) and not is_optional(place) then
      local _, beside = self:covers(files.parent(place))
      if self:covers(place) or (files.kind(place) == "file" and uv.fs_stat(place).nlink > 1) then
        harmful = harmful or place
      elseif beside and self.kind == "landlock" and uv.fs_access(files.parent(place), "w") then
        harmless = harmless or place
      end
    end
  end
  os.remove(log)
  return harmful, harmless
end

---@param who string
---@param place string
function protection.refuse(who, place)
  stop.because(
    "%s writes to %s, but your own files are read-only while peak tunes. If that is a result of the workload, name "
      .. "it in PEAK_OUTPUTS. Otherwise write by a relative path to a folder of the project that is no link and "
      .. "holds no bulky data, or to $TMPDIR, or set PEAK_ROOT to a folder that holds both.",
    who,
    place
  )
end

---Finds the best kind that this machine allows. Describe what it protects before use.
---@param root string
---@param work string its trees/ and tmp/ exist
---@param may_mount boolean
---@return peak.Protection
function protection.new(root, work, may_mount)
  local self = setmetatable({ root = root, work = work, rules = work .. "/tmp/protection", places = {} }, Protection)
  files.write(self.rules, work .. "/trees\0" .. work .. "\0")
  for _, kind in ipairs(may_mount and { "mount", "landlock" } or { "landlock" }) do
    self.kind = kind
    local probe = { tools.bin .. "/peak-time", table.unpack(self:options(work .. "/tmp")) }
    table.insert(probe, "true")
    if process.run(probe).status == 0 then
      return self
    end
  end
  self.kind = "none"
  return self
end

return protection
