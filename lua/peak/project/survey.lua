-- Looks over the user's tree and decides what a copy of it needs. Bulky data is borrowed, not
-- copied, and compiled files are left out so that the first build shows every command.
local files = require("peak.files")
local generated = require("peak.project.generated")
local languages = require("peak.toolchain.languages")
local tablex = require("pl.tablex")
local work = require("peak.work")

local survey = {}

---Up to this much data is simply copied.
local DATA_COPIED_BYTES = 16 << 20
---A file that a workload names is copied up to this size: the workload may write to it.
local NAMED_COPIED_BYTES = 128 << 20
---More data files of one suffix than this are a data set, too slow to copy for every tree.
local CROWD_FILES = 500

---@class peak.Entry
---@field path string
---@field stat table
---@field role "folder"|"link"|"source"|"makefile"|"compiled"|"data"
---@field history? boolean version control's folder

---@class peak.Survey
---@field entries peak.Entry[] to copy; parents first
---@field borrowed peak.Entry[] files and whole folders
---@field shared table<string, boolean> entries of which all trees share one copy

local history_folders = { [".git"] = true, [".hg"] = true, [".svn"] = true }
local dependency_suffixes = { d = true, dep = true, cmd = true, Po = true, Plo = true }

---@param path string
---@return "program"|"object"|"archive"? # by content, or by libtool's suffixes
function survey.compiled_kind(path)
  local file <close> = io.open(path, "rb")
  local head = file and file:read(18) or ""
  if head:match("^\127ELF") and #head == 18 then
    return head:byte(17) + head:byte(18) == 1 and "object" or "program"
  elseif head:match("^!<arch>") or head:match("^!<thin>") or path:match("%.la$") then
    return "archive"
  elseif head:match("^\31\139") and languages.is_module(path) then -- gfortran's are compressed
    return "object"
  end
  return (head:match("^BC\192\222") or path:match("%.lo$") or path:match("%.[gp]ch$")) and "object" or nil
end

---@param root string
---@param path string
---@param stat table
---@return string?
local function role_of(root, path, stat)
  local name = path:match("[^/]*$")
  if stat.type ~= "file" then
    return ({ directory = "folder", link = "link" })[stat.type]
  elseif languages.of(name) then
    return "source"
  elseif name:lower():match("makefile") or name:match("%.mk$") or name:match("%.make?$") or name:match("%.ninja$") then
    return "makefile"
  end
  local suspect = stat.mode & tonumber("100", 8) ~= 0 or name:match("%.l?[oa]$") or name:match("%.so[.%d]*$")
  suspect = suspect or name:match("%.obj$") or name:match("%.[gp]ch$") or languages.is_module(name)
  return suspect and survey.compiled_kind(root .. "/" .. path) and "compiled" or "data"
end

---@param path string
---@param folders table<string, boolean>
---@return boolean
local function is_beneath(path, folders)
  return path ~= "." and (folders[files.parent(path)] or is_beneath(files.parent(path), folders))
end

---Borrows the largest items first: a single file, or a folder with nothing but data in it.
---@param entries peak.Entry[]
---@param mentions string the workloads' text
---@param written table<string, boolean> paths at which a copy must be able to hold a file of its own
---@return table<string, boolean>
local function choose_borrowed(entries, mentions, written)
  local needed, total = {}, 0
  ---@param path string
  local function need(path)
    while path ~= "." and not needed[path] do
      needed[path], path = true, files.parent(path)
    end
  end
  for path in pairs(written) do
    need(path)
  end
  for _, entry in ipairs(entries) do
    local named = entry.stat.size <= NAMED_COPIED_BYTES and mentions:find(entry.path, 1, true)
    named = named or is_beneath(entry.path, written)
    if entry.role ~= "folder" and (entry.role ~= "data" or named) then
      need(entry.path)
    end
  end
  local bytes, items = {}, {}
  for _, entry in ipairs(entries) do
    if entry.role == "data" and not needed[entry.path] then
      local item = entry.path
      while files.parent(item) ~= "." and not needed[files.parent(item)] do
        item = files.parent(item)
      end
      local size = math.max(entry.stat.size, 4096)
      items[#items + 1] = not bytes[item] and item or nil
      bytes[item], total = (bytes[item] or 0) + size, total + size
    end
  end
  table.sort(items, function(a, b)
    return bytes[a] > bytes[b] or bytes[a] == bytes[b] and a < b
  end)
  local borrowed = {}
  for _, item in ipairs(items) do
    -- Small files may be the build's own, such as dependency lists, which it must be able to write.
    if total > DATA_COPIED_BYTES and bytes[item] >= 256 << 10 then
      borrowed[item], total = true, total - bytes[item]
    end
  end
  return borrowed
end

---Dependency lists are the one crowd that a build rewrites in place.
---@param entries peak.Entry[]
---@param mentions string
---@return table<string, boolean>
local function choose_shared(entries, mentions)
  local by_suffix, shared = {}, {}
  for _, entry in ipairs(entries) do
    local suffix = entry.path:match("%.(%a+)%d*$") or ""
    if entry.role == "data" and not dependency_suffixes[suffix] and not mentions:find(entry.path, 1, true) then
      by_suffix[suffix] = by_suffix[suffix] or {}
      table.insert(by_suffix[suffix], entry.path)
    end
  end
  for _, paths in pairs(by_suffix) do
    if #paths > CROWD_FILES then
      for _, path in ipairs(paths) do
        shared[path] = true
      end
    end
  end
  return shared
end

---@param root string
---@param skipped table<string, boolean> paths to leave out
---@param mentions string
---@param rewritten table<string, true> paths that a build writes
---@param unconfigured? boolean also leave out the build folders of CMake and the like
---@return peak.Survey
function survey.take(root, skipped, mentions, rewritten, unconfigured)
  local all, result = {}, { entries = {}, borrowed = {} }
  files.walk(root, function(path, stat)
    local role = not skipped[path] and role_of(root, path, stat)
    if not role or (role == "folder" and work.is_peaks(root .. "/" .. path)) then
      return false
    elseif unconfigured and generated.is_stale(root .. "/" .. path, role == "folder") then
      return false
    elseif role == "folder" and history_folders[path:match("[^/]*$")] then
      table.insert(result.borrowed, { path = path, stat = stat, role = role, history = true })
      return false
    end
    all[#all + 1] = { path = path, stat = stat, role = role }
  end)
  local borrowed, inside = choose_borrowed(all, mentions, tablex.union(skipped, rewritten)), nil
  for _, entry in ipairs(all) do
    if borrowed[entry.path] then
      table.insert(result.borrowed, entry)
      inside = entry.path
    elseif not (inside and files.within(entry.path, inside)) then
      table.insert(result.entries, entry)
    end
  end
  result.shared = tablex.difference(choose_shared(result.entries, mentions), rewritten)
  return result
end

return survey
