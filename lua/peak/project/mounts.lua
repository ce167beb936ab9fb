-- Plans the mounts under which a command runs. The copy stands at the project's own path and the rest of
-- the machine is read-only, until a folder is opened: what a command then writes there goes to its copy's top.
-- An overlay does that best. Without one, the copy's version of the folder is shown, with each real entry
-- mounted in it read-only, which allows new names only.
local files = require("peak.files")
local tablex = require("pl.tablex")
local text = require("peak.text")
local uv = require("luv")

local mounts = {}

---The letters of cbin/lib/view.h.
local FROM_COPY, LAYERED, READ_ONLY = "c", "l", "r"
mounts.FROM_COPY = FROM_COPY

---Without an overlay, each entry of an opened folder costs every run a mount.
local MOST_ENTRIES = 2000

---@class peak.Mounts
---@field root string
---@field tops string the folder that holds the top of every copy
---@field works fun(top: string): boolean asks the kernel about the rules as they are
---@field rules table<string, string> a letter for each real path
---@field outputs table<string, true> real paths that are never mounted read-only
---@field volumes string[] the machine's mount points
local Mounts = {}
Mounts.__index = Mounts

---@param root string
---@param tops string
---@param works fun(top: string): boolean
---@return peak.Mounts
function mounts.new(root, tops, works)
  local volumes = {}
  for point in (files.read("/proc/self/mountinfo") or ""):gmatch("%S+ %S+ %S+ %S+ (%S+)[^\n]*\n") do
    point = point:gsub("\\(%d%d%d)", function(octal)
      return string.char(tonumber(octal, 8))
    end)
    table.insert(volumes, point)
  end
  local self = { root = root, tops = tops, works = works, volumes = volumes, outputs = {} }
  self.rules = { [root] = FROM_COPY }
  return setmetatable(self, Mounts)
end

---@param borrowed peak.Entry[]
---@param outputs table<string, true>
function Mounts:reset(borrowed, outputs)
  self.rules, self.outputs = { [self.root] = FROM_COPY }, outputs
  for _, entry in ipairs(borrowed) do
    self.rules[self.root .. "/" .. entry.path] = READ_ONLY
  end
end

---@param folder string
---@return string[] # the volumes inside it, which an overlay would hide
function Mounts:below(folder)
  return tablex.filter(self.volumes, function(point)
    return point ~= folder and files.within(point, folder)
  end)
end

---@param place string
---@return string? # the path of the rule that decides about it
function Mounts:ruling(place)
  while not self.rules[place] and place ~= "/" do
    place = files.parent(place)
  end
  return self.rules[place] and place or nil
end

---@param place string
---@return boolean # whether a command's version of it is in its copy's top
function Mounts:is_open(place)
  local letter = self.rules[self:ruling(place) or ""]
  return letter == LAYERED or letter == FROM_COPY
end

---@param place string
---@return boolean # whether an overlay stands there
function Mounts:is_layered(place)
  return self.rules[self:ruling(place) or ""] == LAYERED
end

---Adopts new rules if the kernel accepts them.
---@param rules table<string, string>
---@param furnish fun(top: string) makes what they need in a copy
---@return boolean
function Mounts:try(rules, furnish)
  local before, trial = self.rules, self.tops .. "/orig"
  self.rules = rules
  furnish(trial)
  if not self.works(trial) then
    self.rules = before
    return false
  end
  for _, name in ipairs(files.list(self.tops)) do
    if not name:match("^set%-") and not name:find(".", 1, true) then
      furnish(self.tops .. "/" .. name)
    end
  end
  return true
end

---@param top string
---@param folder string
local function make_version(top, folder)
  files.make_folder(top .. folder)
  uv.fs_chmod(top .. folder, uv.fs_stat(folder).mode | tonumber("700", 8))
end

---A server's socket cannot be reached through an overlay, and so gets a mount of its own.
---@param folder string
---@return string[]
local function sockets_in(folder)
  local sockets = {}
  for name in (files.read("/proc/net/unix") or ""):gmatch(" (/[^\n]*)") do
    local place = uv.fs_realpath(name)
    if place and files.within(place, folder) then
      table.insert(sockets, place)
    end
  end
  return sockets
end

---Makes a folder copy-on-write.
---@param folder string
---@return boolean
function Mounts:layer(folder)
  if self:below(folder)[1] or self:is_open(folder) or files.kind(folder) ~= "directory" then
    return false
  end
  local rules = tablex.copy(self.rules)
  for place, letter in pairs(self.rules) do
    if letter == LAYERED and files.within(place, folder) and not files.within(place, self.root) then
      rules[place] = nil
    end
  end
  for _, socket in ipairs(sockets_in(folder)) do
    rules[socket] = not files.within(socket, self.root) and READ_ONLY or nil
  end
  rules[folder] = LAYERED
  return self:try(rules, function(top)
    make_version(top, folder)
  end)
end

---Lets a folder take new names, without an overlay.
---@param folder string
---@return boolean
function Mounts:unfold(folder)
  local rules, kinds = tablex.merge(self.rules, { [folder] = FROM_COPY }, true), {}
  for _, name in ipairs(files.list(folder)) do
    local place = folder .. "/" .. name
    if not self.outputs[place] then
      kinds[place] = files.kind(place)
      rules[place] = rules[place] or (kinds[place] ~= "link" and READ_ONLY or nil)
    end
  end
  if tablex.size(kinds) > MOST_ENTRIES then
    return false
  end
  return self:try(rules, function(top)
    make_version(top, folder)
    for _, place in ipairs(text.keys(kinds)) do
      if kinds[place] == "link" then
        uv.fs_symlink(uv.fs_readlink(place) or ".", top .. place)
      elseif kinds[place] == "directory" then
        files.make_folder(top .. place)
      elseif not files.kind(top .. place) then
        files.write(top .. place, "")
      end
    end
  end)
end

---An empty folder needs no overlay, which would cost every run a few milliseconds.
---@param folder string
---@return boolean
function Mounts:open_cheaply(folder)
  if files.kind(folder) ~= "directory" or self:is_open(folder) then
    return false
  end
  return (files.list(folder)[1] and self:layer(folder)) or self:unfold(folder)
end

---A command that writes to one folder of the user's often goes on to the next, so all are opened at once.
---An overlay can change a folder only if its owner and group are the user's.
---@param folder string outside the project
---@return string
function Mounts:widest(folder)
  local above = files.parent(folder)
  local stat = uv.fs_stat(folder)
  local is_own = stat.uid == uv.getuid() and stat.gid == uv.getgid()
  if not is_own or files.parent(above) == "/" or self:below(above)[1] or uv.fs_stat(above).dev ~= stat.dev then
    return folder
  end
  return self:widest(above)
end

---Lets commands write to a place without changing it.
---@param place string a real path
---@return boolean # false if that cannot be done, or was done and did not help
function Mounts:open(place)
  if self:is_open(place) then
    return false
  elseif files.within(place, self.root) then
    return self:layer(assert(self:ruling(place)))
  end
  local folder = files.parent(place)
  while files.kind(folder) ~= "directory" do
    folder = files.parent(folder)
  end
  if folder == "/" or files.within(folder, "/sys") then
    return false
  end
  local is_new = not files.kind(place) or self.outputs[place] ~= nil
  return self:layer(self:widest(folder)) or (is_new and not self:is_open(folder) and self:unfold(folder))
end

return mounts
