-- Where the kernel protects nothing, no link in a copy may lead to the user's files. Each leads to
-- a duplicate instead: one copy, which all trees share, at the same path under a folder of peak's.
local files = require("peak.files")
local path = require("pl.path")
local stop = require("peak.stop")
local uv = require("luv")

local duplicates = {}

---A folder that is merely beside the project gets a duplicate only if it is this small.
local SMALL_BYTES = 4 << 20
local LARGEST_SCRIPT_BYTES = 1 << 20

---@class peak.Duplicates
---@field folder string
---@field work string
---@field annex string
---@field room number bytes that they may still take
---@field made table<string, boolean> by real path
local Duplicates = {}
Duplicates.__index = Duplicates

---@param work string
---@param annex string
---@param room number
---@return peak.Duplicates
function duplicates.new(work, annex, room)
  local self = { folder = annex .. "/trees/duplicates", work = work, annex = annex, room = room, made = {} }
  return setmetatable(self, Duplicates)
end

---@param place string a real path
---@return boolean # whether it is a file or folder of the user's; folders for scratch and devices are nobody's
local function is_data(place)
  local stat, top = uv.fs_stat(place), place:match("^/([^/]*)")
  if not stat or top == "" or top == "proc" or top == "sys" or place == "/dev" then
    return false
  elseif stat.type == "directory" then
    local sticky = stat.mode & tonumber("1000", 8) ~= 0
    return not sticky and place ~= uv.fs_realpath(os.getenv("TMPDIR") or "/tmp")
  end
  return stat.type == "file"
end

---@param place string a real path
---@return boolean
function Duplicates:is_peaks(place)
  return (files.within(place, self.work) or files.within(place, self.annex)) ~= nil
end

---@param place string a real path
---@return string # where a link to it should lead
function Duplicates:path(place)
  local kind = (uv.fs_stat(place) or {}).type
  local is_device = kind and kind ~= "file" and kind ~= "directory"
  return (is_device or self:is_peaks(place)) and place or self.folder .. place
end

---@param place string a real path
function Duplicates:make(place)
  if self.made[place] or self:is_peaks(place) then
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
    for _, name in ipairs(is_data(place) and files.list(place) or {}) do
      self:make(place .. "/" .. name)
    end
  elseif stat.type == "file" then
    self.room = self.room - stat.blocks * 512
    if self.room < 0 then
      stop.because("%s must be copied to keep it safe, and does not fit. Raise PEAK_MAX_DISK.", place)
    elseif stat.blocks * 512 < stat.size then
      files.copy_folder(place, duplicate) -- that keeps the holes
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

---@param root string
---@return string? # the history of the Git checkout that `root` is or lies in, wherever it is kept
local function repository_of(root)
  local place = root .. "/.git"
  if not uv.fs_stat(place) then
    return files.parent(root) ~= "/" and repository_of(files.parent(root)) or nil
  end
  local named = (files.read(place) or ""):match("^gitdir: ([^\r\n]+)")
  return files.resolve(named and path.abspath(named:gsub("/worktrees/[^/]+$", ""), root) or place)
end

---Makes those that commands are likely to read, though no link leads there: what they name by ../, the small
---folders beside the project, and its history.
---@param root string
---@param commands string run from the current folder
---@param scripts string[] paths of makefiles and of what the commands name
function Duplicates:make_surroundings(root, commands, scripts)
  ---@param content string
  ---@param folder string
  local function make_named(content, folder)
    for name in content:gmatch("%.%./[^%s'\"`;|&<>()$*?:,\0]+") do
      local place = files.resolve(path.abspath(name, folder))
      if not files.within(place, root) and not files.within(root, place) and is_data(place) then
        self:make(place)
      end
    end
  end
  make_named(commands, uv.cwd())
  for _, script in ipairs(scripts) do
    local stat = uv.fs_stat(script)
    if stat and stat.type == "file" and stat.size <= LARGEST_SCRIPT_BYTES then
      make_named(files.read(script) or "", uv.cwd())
      make_named(files.read(script) or "", files.parent(script))
    end
  end
  local parent = files.parent(root)
  for _, name in ipairs(is_data(parent) and files.list(parent) or {}) do
    local place = files.resolve(parent .. "/" .. name)
    if files.kind(place) == "directory" and not files.within(root, place) and is_data(place) then
      self:make_if_small(place)
    end
  end
  local repository = repository_of(root)
  if repository then
    self:make(repository)
    -- Git looks upwards for a history. It passes a broken link, but stops at a file.
    files.write(self.annex .. "/trees/.git", ("gitdir: %s\n"):format(self:path(repository)))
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
