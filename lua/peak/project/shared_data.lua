-- Holds the one copy of each data file that all trees share. It outlives the run, because making
-- or freeing many thousand files can take seconds, and giving them another name cannot.
local files = require("peak.files")
local uv = require("luv")

local shared_data = {}

local SMALL_BYTES = 64 << 10

---@param from string
---@param to string
---@param stat table of `from`
local function fill(from, to, stat)
  os.remove(to)
  if stat.size < SMALL_BYTES and not uv.fs_access(from, "x") then
    -- libuv's copy makes ext4 write each file out at once, which is many times slower.
    files.write(to, files.read(from) or "")
  else
    files.copy(from, to)
  end
  uv.fs_utime(to, files.mtime(stat), files.mtime(stat))
end

---Gives `copy` the shared files of `root`, and drops from the pool those that are no longer wanted.
---@param folder string the pool
---@param survey peak.Survey
---@param root string
---@param copy string its folders exist
function shared_data.lend(folder, survey, root, copy)
  local wanted = {}
  files.make_folder(folder)
  for _, entry in ipairs(survey.entries) do
    local stat, from = entry.stat, root .. "/" .. entry.path
    if survey.shared[entry.path] and uv.fs_access(from, "r") then
      -- A change to the original changes this name, and one to the copy changes its date.
      local name = ("%d-%d.%d"):format(stat.ino, stat.ctime.sec, stat.ctime.nsec)
      local kept = uv.fs_lstat(folder .. "/" .. name)
      if not kept or kept.size ~= stat.size or math.abs(files.mtime(kept) - files.mtime(stat)) > 1e-3 then
        fill(from, folder .. "/" .. name, stat)
      end
      wanted[name] = true
      local ok, problem = uv.fs_link(folder .. "/" .. name, copy .. "/" .. entry.path)
      if not ok then
        files.fail(problem, "make", copy .. "/" .. entry.path)
      end
    end
  end
  for _, name in ipairs(files.list(folder)) do
    if not wanted[name] then
      files.remove(folder .. "/" .. name)
    end
  end
end

return shared_data
