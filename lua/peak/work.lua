-- The work folder: made and marked by peak, and used by one run at a time.
local files = require("peak.files")
local lfs = require("lfs")
local path = require("pl.path")
local process = require("peak.process")
local stop = require("peak.stop")
local uv = require("luv")

local work = {}

---The first line of the folder's .gitignore. Fragments write it too.
work.MARK = "# made by peak"

local lock_file ---@type file*? held until the process ends

---@param folder string
---@return boolean
function work.is_marked(folder)
  return (files.read(folder .. "/.gitignore") or ""):sub(1, #work.MARK) == work.MARK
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

---@param settings peak.Settings
---@return string # the folder's real path
function work.open(settings)
  local folder = work.path(settings)
  if not work.is_marked(folder) then
    local names = files.list(folder)
    -- An empty .gitignore is what a full disk or a kill leaves of the next lines.
    local unused = #names == 0 or (#names == 1 and files.read(folder .. "/.gitignore") == "")
    if not unused or files.kind(folder) == "file" then
      stop.because("%s holds files that peak did not make. Set PEAK_WORK_DIR to a new folder.", folder)
    end
    files.make_folder(folder)
    files.write(folder .. "/.gitignore", work.MARK .. "\n*\n")
  end
  folder = uv.fs_realpath(folder)
  work.lock(folder)
  files.remove(folder .. "/tmp")
  files.make_folder(folder .. "/tmp")
  process.at_exit(function()
    files.remove(folder .. "/tmp")
  end)
  return folder
end

return work
