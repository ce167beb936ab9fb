-- Where the kernel protects nothing, no link in a copy may lead to the user's files. Each leads to
-- a duplicate instead: one copy, which all trees share, at the same path under a folder of peak's.
local files = require("peak.files")
local outside = require("peak.project.outside")
local stop = require("peak.stop")
local uv = require("luv")

local duplicates = {}

---A folder that is merely beside the project gets a duplicate only if it is this small.
local SMALL_BYTES = 4 << 20

---@class peak.Duplicates
---@field folder string
---@field work string
---@field room number bytes that they may still take
---@field made table<string, boolean> by real path
local Duplicates = {}
Duplicates.__index = Duplicates

---@param work string
---@param room number
---@return peak.Duplicates
function duplicates.new(work, room)
  return setmetatable({ folder = work .. "/trees/duplicates", work = work, room = room, made = {} }, Duplicates)
end

---@param place string a real path
---@return string # where a link to it should lead
function Duplicates:path(place)
  local kind = (uv.fs_stat(place) or {}).type
  local is_device = kind and kind ~= "file" and kind ~= "directory"
  return (is_device or files.within(place, self.work)) and place or self.folder .. place
end

---@param place string a real path
function Duplicates:make(place)
  if self.made[place] or files.within(place, self.work) then
    return
  end
  self.made[place] = true
  local stat, duplicate = uv.fs_lstat(place), self.folder .. place
  files.make_folder(files.parent(duplicate))
  if not stat or not uv.fs_access(place, "r") then
    return
  elseif stat.type == "link" then
    local destination = files.resolve(place)
    uv.fs_symlink(self:path(destination), duplicate)
    self:make(destination)
  elseif place:match("/%.git/objects$") then -- Git can borrow these, and then never writes to them
    files.make_folder(duplicate .. "/info")
    files.write(duplicate .. "/info/alternates", place .. "\n")
  elseif stat.type == "directory" then
    files.make_folder(duplicate)
    for _, name in ipairs(outside.is_data(place) and files.list(place) or {}) do
      self:make(place .. "/" .. name)
    end
  elseif stat.type == "file" then
    self.room = self.room - stat.blocks * 512
    if self.room < 0 then
      stop.because("%s must be copied to keep it safe, and does not fit. Raise PEAK_MAX_DISK.", place)
    elseif stat.blocks * 512 < stat.size then
      files.copy_folder(place, duplicate) -- cp keeps the holes
    else
      files.copy(place, duplicate)
      uv.fs_utime(duplicate, files.mtime(stat), files.mtime(stat))
    end
  end
end

---@param folder string a real path
function Duplicates:make_if_small(folder)
  local bytes, most = 0, math.min(SMALL_BYTES, self.room / 4)
  files.walk(folder, function(_, stat)
    bytes = bytes + math.max(stat.size, 4096)
    return bytes <= most
  end)
  if bytes <= most then
    self:make(folder)
  end
end

---@param folder string
---@param change fun(target: string, link: string): string
local function relink(folder, change)
  files.walk(folder, function(name, stat)
    local link = folder .. "/" .. name
    local target = stat.type == "link" and uv.fs_readlink(link)
    if target and target:sub(1, 1) == "/" then
      os.remove(link)
      uv.fs_symlink(change(target, link), link)
    end
  end)
end

---Turns every absolute link under `top` to a duplicate, and makes those that `root` links to.
---@param top string
---@param root string the copy itself, below the mirror of its parents
function Duplicates:divert(top, root)
  relink(top, function(target, link)
    local place = files.resolve(target)
    if files.within(link, root) then
      self:make(place)
    end
    return self:path(place)
  end)
end

---Turns the links under `top` back to the user's files, for a copy that outlives the duplicates.
---@param top string
function Duplicates:restore(top)
  relink(top, function(target)
    return files.within(target, self.folder) and target:sub(#self.folder + 1) or target
  end)
end

return duplicates
