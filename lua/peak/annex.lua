-- The annex holds the copies of the project, temporary files and peak's own objects. It lies outside the
-- project, where no `find` or glob of the project's meets them, and only its user can enter it.
-- A work folder that is outside the project is its own annex.
local files = require("peak.files")
local lfs = require("lfs")
local path = require("pl.path")
local process = require("peak.process")
local progress = require("peak.progress")
local text = require("peak.text")
local uv = require("luv")

local annex = {}

---All that an annex holds for a run.
annex.FOLDERS = { "tmp", "trees", "pool", "tools" }

---In the work folder, this file names the annex. In the annex, that one names the work folder.
local POINTER, OWNER = "annex", "work-folder"

local lock_file ---@type file*? held until the process ends
local opened = {} ---@type table<string, string> by work folder

---@param work string
---@return string # the same in every run, since programs may hold their copy's path
local function name_for(work)
  return ("peak-%d-%s"):format(uv.getuid(), text.digest(work))
end

---Others can make names in /var/tmp too.
---@param folder string
---@return boolean
local function is_private(folder)
  local stat = uv.fs_lstat(folder)
  return stat ~= nil and stat.type == "directory" and stat.uid == uv.getuid() and stat.mode & tonumber("77", 8) == 0
end

---@param folder string
---@return string? # the work folder for which this user's peak made it
local function owner_of(folder)
  local work = is_private(folder) and files.read(folder .. "/" .. OWNER)
  return work and path.basename(folder) == name_for(work) and work or nil
end

---The mark goes last, so that an interrupted removal can be finished.
---@param folder string
local function remove(folder)
  for _, name in ipairs(annex.FOLDERS) do
    files.remove(folder .. "/" .. name)
  end
  os.remove(folder .. "/" .. OWNER)
  os.remove(folder)
end

---Removes the annexes whose work folders have gone, as with a project that was deleted or moved.
---@param place string
local function remove_orphans(place)
  for _, name in ipairs(files.list(place)) do
    local folder = place .. "/" .. name
    local work = name:match("^peak%-%d+%-%x+$") and owner_of(folder)
    if work and files.read(work .. "/" .. POINTER) ~= folder then
      -- A run in another container may see a work folder that this one does not.
      local file <close> = io.open(folder .. "/" .. OWNER, "a")
      if file and lfs.lock(file, "w") then
        remove(folder)
      end
    end
  end
end

---@param settings peak.Settings
---@param root string
---@return string[] # real paths of folders that could hold the annex, best first
local function places_for(settings, root)
  local home = os.getenv("HOME")
  local cache = os.getenv("XDG_CACHE_HOME") or (home and home .. "/.cache") or ""
  local wanted = { os.getenv("TMPDIR") or "", "/var/tmp", cache, "/tmp" }
  if settings.launch then -- other machines have temporary folders of their own
    wanted = { files.parent(root), cache }
  end
  local roomy, tight = {}, {}
  for _, name in ipairs(wanted) do
    local place = path.isabs(name) and uv.fs_realpath(name)
    local space = place and place ~= "/" and uv.fs_access(place, "w") and uv.fs_statfs(place)
    if space and not files.within(place, root) then
      table.insert(space.bavail * space.bsize >= settings.max_disk and roomy or tight, place)
    end
  end
  return table.move(tight, 1, #tight, #roomy + 1, roomy)
end

---@param folder string
---@param work string
---@return boolean # whether it is now the annex
local function claim(folder, work)
  uv.fs_mkdir(folder, tonumber("700", 8))
  if not is_private(folder) then
    return false
  end
  local mark = folder .. "/" .. OWNER
  files.write(work .. "/" .. POINTER, folder)
  files.write(mark, work)
  uv.fs_chmod(mark, tonumber("700", 8))
  if not uv.fs_access(mark, "x") then -- a disk that is mounted with noexec
    remove(folder)
    return false
  end
  lock_file = assert(io.open(mark, "a"))
  lfs.lock(lock_file, "w")
  return true
end

---@param work string
---@param unless? string
function annex.remove(work, unless)
  local folder = files.read(work .. "/" .. POINTER)
  if folder and folder ~= unless and owner_of(folder) == work then
    remove(folder)
  end
end

---@param settings peak.Settings
---@param work string
---@return string
local function choose(settings, work)
  local root = settings.root and uv.fs_realpath(settings.root) or uv.cwd()
  if not files.within(work, root) then
    return work
  end
  for _, place in ipairs(places_for(settings, root)) do
    local folder = place .. "/" .. name_for(work)
    annex.remove(work, folder)
    remove_orphans(place)
    if claim(folder, work) then
      return folder
    end
  end
  progress.note(
    "no folder outside the project can hold its copies, so a `find` in your build may meet them in %s. "
      .. "Set PEAK_WORK_DIR to a folder outside the project.",
    work
  )
  return work
end

---Makes the annex, with an empty tmp/. It goes when the run ends, unless it holds something for later.
---@param settings peak.Settings
---@param work string locked
function annex.open(settings, work)
  local folder = choose(settings, work)
  annex.remove(work, folder)
  for _, name in ipairs(annex.FOLDERS) do
    if folder ~= work or name == "tmp" or files.kind(work .. "/" .. name) ~= "directory" then
      files.remove(work .. "/" .. name)
    end
  end
  files.remove(folder .. "/tmp")
  for _, name in ipairs(annex.FOLDERS) do
    files.make_private_folder(folder .. "/" .. name)
  end
  opened[work] = folder
  process.at_exit(function()
    files.remove(folder .. "/tmp")
    local is_empty = true
    for _, name in ipairs(annex.FOLDERS) do
      os.remove(folder .. "/" .. name)
      is_empty = is_empty and not files.kind(folder .. "/" .. name)
    end
    if is_empty and folder ~= work then
      remove(folder)
      os.remove(work .. "/" .. POINTER)
    end
  end)
end

---@param work string open
---@return string
function annex.of(work)
  return assert(opened[work], "the work folder is not open")
end

return annex
