-- The work folder: made and marked by peak, and used by one run at a time.
local annex = require("peak.annex")
local files = require("peak.files")
local lfs = require("lfs")
local path = require("pl.path")
local process = require("peak.process")
local stop = require("peak.stop")
local uv = require("luv")

local work = {}

---The first line of the folder's .gitignore. Fragments write it too.
work.MARK = "# made by peak"

---Its second line, if peak found the folder empty and did not make it.
work.LENT = "# in a folder of yours"

---Function attributes that the last run found to pay.
work.PATCH = "functions.patch"

---All that peak puts in the folder, and what fragments of format 1 do.
work.CONTENTS = { [work.PATCH] = true, [work.PATCH .. ".peak-draft"] = true }
for name in
  ([[lock holder annex tmp trees pool cache programs profiles tools journal.jsonl result.json space.json
  consistency.json verify.json summary.md report.html unproven-fragment applied warned shim]]):gmatch("%S+")
do
  work.CONTENTS[name], work.CONTENTS[name .. ".peak-draft"] = true, true
end

local SEAL = "seal"

local lock_file ---@type file*? held until the process ends
local opened ---@type string?

---@param folder string
---@return boolean
function work.is_marked(folder)
  return (files.read(folder .. "/.gitignore") or ""):sub(1, #work.MARK) == work.MARK
end

---@param folder string
---@return boolean # whether it is a work folder or holds a fragment's state, and so no part of the project
function work.is_peaks(folder)
  return path.basename(folder) == ".peak-state" or work.is_marked(folder)
end

---@param folder string
---@return string # the name, mode and checksum of each file in it
local function inventory(folder)
  local argv, modes = { "cksum", "--", "/dev/null" }, {}
  files.walk(folder, function(name, stat)
    if stat.type == "file" and name ~= SEAL then
      table.insert(argv, name)
      table.insert(modes, stat.mode)
    end
  end)
  return process.run(argv, { cwd = folder }).stdout .. table.concat(modes, " ")
end

---Records what a finished folder holds, so that a later run can tell if it was damaged.
---@param folder string
function work.seal(folder)
  files.write(folder .. "/" .. SEAL, inventory(folder))
end

---Removes a folder that is not as it was sealed. All that is sealed can be made again.
---@param folder string
---@return boolean # whether it is still there
function work.keep_if_sound(folder)
  local sound = files.kind(folder) == "directory" and files.read(folder .. "/" .. SEAL) == inventory(folder)
  if not sound then
    files.remove(folder)
  end
  return sound
end

---@param settings peak.Settings
---@return string
function work.path(settings)
  return uv.fs_realpath(settings.work_dir) or path.abspath(settings.work_dir)
end

---The kernel drops the lock however the holder dies. Targets of one `make -j` take turns, and a
---run that was just killed gets a moment to finish dying.
---@param folder string
function work.lock(folder)
  local problem
  lock_file, problem = io.open(folder .. "/lock", "a+")
  if not lock_file then
    return files.fail(problem, "open", folder .. "/lock")
  end
  local make, give_up_at = ("%d"):format(uv.os_getppid()), process.now() + 1
  while not lfs.lock(lock_file, "w") do
    local holder = files.read(folder .. "/holder")
    if holder ~= make and process.now() > give_up_at then
      stop.because(
        "another peak is running in %s (make, process %s). Wait for it, stop it, or set another PEAK_WORK_DIR.",
        folder,
        holder
      )
    end
    process.sleep(0.05)
  end
  files.write(folder .. "/holder", make)
end

---@param folder string unmarked
---@return boolean # whether it is unused, or a work folder whose mark was damaged
local function is_free(folder)
  local was_used = files.kind(folder .. "/lock") and files.kind(folder .. "/holder")
  for _, name in ipairs(files.list(folder)) do
    -- An empty .gitignore is what a full disk or a kill leaves of the mark.
    if not (was_used and work.CONTENTS[name]) and (name ~= ".gitignore" or files.read(folder .. "/" .. name) ~= "") then
      return false
    end
  end
  return files.kind(folder) ~= "file"
end

---Opening it again changes nothing.
---@param settings peak.Settings
---@return string # the folder's real path
function work.open(settings)
  local folder = work.path(settings)
  if opened and opened == uv.fs_realpath(folder) then
    return opened
  end
  if not work.is_marked(folder) then
    if not is_free(folder) then
      stop.because("%s holds files that peak did not make. Set PEAK_WORK_DIR to a new folder.", folder)
    end
    local lent = files.kind(folder) and work.LENT .. "\n" or ""
    files.make_folder(folder)
    files.write(folder .. "/.gitignore", work.MARK .. "\n" .. lent .. "*\n")
  end
  folder = uv.fs_realpath(folder)
  work.lock(folder)
  for _, name in ipairs({ "cache", "programs", "profiles" }) do -- they hold the project's code
    files.make_private_folder(folder .. "/" .. name)
  end
  annex.open(settings, folder)
  opened = folder
  return folder
end

return work
