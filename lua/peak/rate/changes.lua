-- Finds what a run changed in its copy of the tree, and puts it back, so that every run starts from the
-- same files. Only the paths in a scope are looked at: a file by its status, a folder by its list of names.
local files = require("peak.files")
local lfs = require("lfs")
local tablex = require("pl.tablex")
local text = require("peak.text")
local uv = require("luv")

local changes = {}

---Dates pass through JSON and utime as floating-point seconds, which rounds them by less than this.
local SAME_DATE_S = 1e-3

---@class peak.WatchList plain data; paths are relative to a tree's root
---@field original string the root of the tree that the copies are made from
---@field files string[]
---@field folders table<string, number> with their dates in the original

---@alias peak.OutsideFiles table<string, boolean> what a workload writes outside the tree; true if it creates it

---@class peak.Watch
---@field root string
---@field scope peak.WatchList
---@field stamps table<string, string> of the files, before the run

---@param name string
---@return boolean
local function is_elsewhere(name)
  return name:sub(1, 1) == "/"
end

---@param root string
---@param name string relative to it, or absolute
---@return string
function changes.place(root, name)
  return is_elsewhere(name) and name or root .. "/" .. name
end

---Outside the tree, only what a run has created is ever removed, and nothing is put back.
---@param elsewhere peak.OutsideFiles
function changes.clear(elsewhere)
  local paths = text.keys(elsewhere)
  for i = #paths, 1, -1 do
    if elsewhere[paths[i]] then
      os.remove(paths[i]) -- a folder only if it is empty
    end
  end
end

---@param original string
---@return peak.WatchList # all of it
function changes.scope(original)
  local scope = { original = original, files = {}, folders = { ["."] = files.mtime(uv.fs_lstat(original)) } }
  files.walk(original, function(name, stat)
    if stat.type == "directory" then
      scope.folders[name] = files.mtime(stat)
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
    while path ~= "." and not is_elsewhere(path) do
      folders[path], path = scope.folders[path], files.parent(path)
    end
  end
  local kept = tablex.filter(scope.files, function(name)
    return paths[name]
  end)
  return { original = scope.original, files = kept, folders = folders }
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
---@param root string
---@param scope peak.WatchList
---@param elsewhere peak.OutsideFiles
---@return peak.Watch
function changes.watch(root, scope, elsewhere)
  local stamps = {}
  for _, name in ipairs(scope.files) do
    stamps[name] = stamp_of(root .. "/" .. name)
  end
  changes.clear(elsewhere)
  for path in pairs(elsewhere) do
    stamps[path] = stamp_of(path)
  end
  for name, date in pairs(scope.folders) do
    uv.fs_utime(root .. "/" .. name, date, date)
  end
  return { root = root, scope = scope, stamps = stamps }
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
  local root, changed = watch.root, {}
  for name, stamp in pairs(watch.stamps) do
    changed[name] = stamp_of(changes.place(root, name)) ~= stamp or nil
  end
  for folder, date in pairs(watch.scope.folders) do
    local stat = uv.fs_lstat(root .. "/" .. folder)
    if not stat or stat.type ~= "directory" then
      changed[folder] = true
    elseif math.abs(files.mtime(stat) - date) > SAME_DATE_S then
      local now, before = names_in(root .. "/" .. folder), names_in(watch.scope.original .. "/" .. folder)
      for name in pairs(tablex.difference(now, before, true)) do
        changed[folder == "." and name or folder .. "/" .. name] = true
      end
    end
  end
  return text.keys(changed)
end

---@param watch peak.Watch
---@return table<string, string> # what each changed path now is: "file", "link", "directory", "removed" and so on
function changes.list(watch)
  local kinds = {}
  for _, path in ipairs(changed_paths(watch)) do
    kinds[path] = files.kind(changes.place(watch.root, path)) or "removed"
    if kinds[path] == "directory" and not is_elsewhere(path) then
      files.walk(watch.root, function(name, stat)
        kinds[name] = stat.type
      end, path .. "/")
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
    if not is_elsewhere(path) then
      changes.restore(watch.scope.original .. "/" .. path, watch.root .. "/" .. path)
    end
  end
end

return changes
