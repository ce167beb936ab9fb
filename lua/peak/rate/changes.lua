-- Finds what a run changed in its copy, and puts it back, so that every run starts from the same files.
-- Only the paths in a scope are looked at: a file by its status, a folder by its list of names.
-- A name is relative to the tree's root, or absolute for the copy's version of what lies outside the project.
local files = require("peak.files")
local lfs = require("lfs")
local tablex = require("pl.tablex")
local text = require("peak.text")
local uv = require("luv")

local changes = {}

---Dates pass through JSON and utime as floating-point seconds, which rounds them by less than this.
local SAME_DATE_S = 1e-3

---@class peak.Area where a copy keeps what names stand for
---@field root string for relative names
---@field top string for absolute ones

---@class peak.WatchList plain data
---@field original peak.Area of the tree that the copies are made from
---@field files string[]
---@field folders table<string, number> with their dates in the original
---@field undated table<string, true> folders whose dates tell nothing, since an overlay puts them back

---@class peak.Watch
---@field area peak.Area
---@field scope peak.WatchList
---@field stamps table<string, string> of the files, before the run

---@param area peak.Area
---@param name string
---@return string
function changes.place(area, name)
  return name:sub(1, 1) == "/" and area.top .. name or area.root .. "/" .. name
end

---@param area peak.Area
---@param place string in its top
---@return string
function changes.name(area, place)
  return files.within(place, area.root) or place:sub(#area.top + 1)
end

---@param folder string
---@param entry string
---@return string
local function name_in(folder, entry)
  return folder == "." and entry or folder:gsub("/$", "") .. "/" .. entry
end

---@param original peak.Area
---@param is_layered fun(folder: string): boolean
---@return peak.WatchList # all of it
function changes.scope(original, is_layered)
  local scope = { original = original, files = {}, folders = { ["/"] = files.mtime(uv.fs_lstat(original.top)) } }
  scope.undated = {}
  files.walk(original.top, function(inside, stat)
    local name = changes.name(original, original.top .. "/" .. inside)
    if stat.type == "directory" then
      scope.folders[name] = files.mtime(stat)
      scope.undated[name] = is_layered(name) or nil
    else
      table.insert(scope.files, name)
    end
  end)
  return scope
end

---@param scope peak.WatchList
---@param paths table<string, any>
---@return peak.WatchList # those paths, and the folders that lead to them
function changes.narrow(scope, paths)
  local folders = { ["."] = scope.folders["."] }
  for path in pairs(paths) do
    repeat
      folders[path], path = scope.folders[path], files.parent(path)
    until path == "." or path == "/"
    folders[path] = scope.folders[path]
  end
  local kept = tablex.filter(scope.files, function(name)
    return paths[name]
  end)
  return { original = scope.original, files = kept, folders = folders, undated = scope.undated }
end

---@param path string
---@return string
local function stamp_of(path)
  local stat = uv.fs_lstat(path)
  if not stat then
    return ""
  end
  -- A file that all trees share has its status changed whenever one of them is made.
  local changed = stat.nlink == 1 and stat.ctime.nsec or 0
  return string.pack("jjjjj", stat.ino, stat.size, stat.mtime.sec, stat.mtime.nsec, changed)
end

---Folders are dated back, because the clock of a file system is too coarse to tell a run's writes
---from those just before it.
---@param area peak.Area
---@param scope peak.WatchList
---@return peak.Watch
function changes.watch(area, scope)
  local stamps = {}
  for _, name in ipairs(scope.files) do
    stamps[name] = stamp_of(changes.place(area, name))
  end
  for name, date in pairs(scope.folders) do
    uv.fs_lutime(changes.place(area, name), date, date)
  end
  return { area = area, scope = scope, stamps = stamps }
end

---@param folder string
---@return table<string, true>
local function names_in(folder)
  local names, readable, next_name, listing = {}, pcall(lfs.dir, folder)
  if readable then
    for name in next_name, listing do
      names[name] = true
    end
  end
  return names
end

---@param watch peak.Watch
---@return string[] # the paths that were made, changed or removed; a folder stands for all in it, and comes first
local function changed_paths(watch)
  local area, changed = watch.area, {}
  for name, stamp in pairs(watch.stamps) do
    changed[name] = stamp_of(changes.place(area, name)) ~= stamp or nil
  end
  for folder, date in pairs(watch.scope.folders) do
    local place = changes.place(area, folder)
    local stat = uv.fs_lstat(place)
    if not stat or stat.type ~= "directory" then
      changed[folder] = true
    elseif watch.scope.undated[folder] or math.abs(files.mtime(stat) - date) > SAME_DATE_S then
      local now, before = names_in(place), names_in(changes.place(watch.scope.original, folder))
      for name in pairs(tablex.difference(now, before, true)) do
        changed[name_in(folder, name)] = true
      end
    end
  end
  return text.keys(changed)
end

---An overlay marks what was removed with a device of number 0.
---@param stat table?
---@return string
local function kind_of(stat)
  if not stat or (stat.type == "char" and stat.rdev == 0) then
    return "removed"
  end
  return stat.type
end

---@param watch peak.Watch
---@return table<string, string> # what each changed path now is: "file", "link", "directory", "removed" and so on
function changes.list(watch)
  local kinds = {}
  for _, path in ipairs(changed_paths(watch)) do
    local place = changes.place(watch.area, path)
    kinds[path] = kind_of(uv.fs_lstat(place))
    if kinds[path] == "directory" then
      files.walk(place, function(name, stat)
        kinds[name_in(path, name)] = kind_of(stat)
      end)
    end
  end
  return kinds
end

---@param from string
---@param to string replaced by what is at `from`, or removed
function changes.restore(from, to)
  local stat = uv.fs_lstat(from)
  files.remove(to)
  if stat and stat.type == "file" then
    files.copy(from, to)
    uv.fs_utime(to, files.mtime(stat), files.mtime(stat))
  elseif stat then
    files.copy_folder(from, to)
  end
end

---@param watch peak.Watch
function changes.undo(watch)
  for _, path in ipairs(changed_paths(watch)) do
    changes.restore(changes.place(watch.scope.original, path), changes.place(watch.area, path))
  end
end

return changes
