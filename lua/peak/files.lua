-- File operations that stop the run, naming the file, when they fail.
local process = require("peak.process")
local stop = require("peak.stop")
local uv = require("luv")

local files = {}

---@param problem string?
---@param action string
---@param path string
function files.fail(problem, action, path)
  local full = (problem or ""):find("[Nn]o space left") or (problem or ""):find("[Qq]uota")
  local remedy = full and "Free some disk space or lower PEAK_MAX_DISK, then run the same command to resume."
    or "Check that path and its permissions."
  stop.because("cannot %s %s (%s). %s", action, path, problem, remedy)
end

---@param path string
---@return string?
function files.read(path)
  local file <close> = io.open(path, "rb")
  return file and file:read("a") or nil
end

---@param path string
---@param content string
---@param mode? "ab"
function files.write(path, content, mode)
  local file, problem = io.open(path, mode or "wb")
  if file then
    local _, not_written = file:write(content)
    local _, not_closed = file:close()
    problem = not_written or not_closed
  end
  if problem then
    files.fail(problem, "write", path)
  end
end

---@param from string
---@param to string
function files.rename(from, to)
  local ok, problem, code = uv.fs_rename(from, to)
  if code == "EXDEV" then -- by way of a draft, so that nothing half-made ever has the name
    files.copy_folder(from, to .. ".peak-draft")
    files.remove(from)
    ok, problem = uv.fs_rename(to .. ".peak-draft", to)
  end
  if not ok then
    files.fail(problem, "replace", to)
  end
end

---A reader sees the old content or the new, whatever happens.
---@param path string
---@param content string
function files.replace(path, content)
  local draft = path .. ".peak-draft"
  local ok, problem = pcall(files.write, draft, content)
  if not ok then
    os.remove(draft)
    error(problem, 0)
  end
  local descriptor = uv.fs_open(draft, "r", 0)
  uv.fs_fsync(descriptor)
  uv.fs_close(descriptor)
  files.rename(draft, path)
end

---@param path string
---@return string? # "file", "directory", "link" and so on; nil if there is nothing
function files.kind(path)
  return (uv.fs_lstat(path) or {}).type
end

---@param path string
---@return string
function files.parent(path)
  return path:match("^(.+)/[^/]*$") or (path:sub(1, 1) == "/" and "/" or ".")
end

---Follows every link, like realpath, but also where the file does not exist.
---@param path string absolute
---@param hops? integer links followed so far
---@return string
function files.resolve(path, hops)
  local real = uv.fs_realpath(path)
  if real or files.parent(path) == path then
    return real or path
  end
  hops = hops or 0
  local folder = files.resolve(files.parent(path), hops)
  local place = folder:gsub("/$", "") .. "/" .. path:match("[^/]*$")
  local target = hops < 8 and uv.fs_readlink(place)
  if target then
    return files.resolve(target:sub(1, 1) == "/" and target or folder .. "/" .. target, hops + 1)
  end
  return require("pl.path").normpath(place)
end

---@param path string made along with its parents
function files.make_folder(path)
  if not uv.fs_stat(path) then
    files.make_folder(files.parent(path))
    local ok, problem, code = uv.fs_mkdir(path, tonumber("777", 8))
    if not ok and code ~= "EEXIST" then
      files.fail(problem, "make", path)
    end
  end
end

---@param path string a folder that no other user can enter, even if it exists already
function files.make_private_folder(path)
  if files.kind(path) == "file" then
    os.remove(path)
  end
  files.make_folder(path)
  uv.fs_chmod(path, tonumber("700", 8))
end

---Copies to a new file, so that nothing is written through a link at `to`.
---@param from string
---@param to string
function files.copy(from, to)
  os.remove(to)
  local ok, problem = uv.fs_copyfile(from, to, { ficlone = true })
  if not ok then
    files.fail(problem, "copy " .. from .. " to", to)
  end
end

---@param from string
---@param to string replaced
---@param shared? string[] files, relative to `from`, that only get a second name, which is many times quicker
function files.copy_folder(from, to, shared)
  files.remove(to)
  local tool = require("peak.tools").bin .. "/peak-copy" -- not at the top, since that module needs this one
  local names = shared and shared[1] and table.concat(shared, "\0") .. "\0"
  local copy = process.run({ tool, "--share", from, to }, { stdin = names })
  if copy.status ~= 0 then
    files.fail(copy.stderr:match("[^\n]*"), "copy to", to)
  end
end

---@param path string a file or a whole folder
function files.remove(path)
  if files.kind(path) and not os.remove(path) and process.run({ "rm", "-rf", "--", path }).status ~= 0 then
    process.run({ "chmod", "-R", "u+rwX", "--", path })
    process.run({ "rm", "-rf", "--", path })
  end
end

---@param folder string
---@return string[] # sorted; empty if the folder cannot be read
function files.list(folder)
  local names, scan = {}, uv.fs_scandir(folder)
  while scan do
    local name = uv.fs_scandir_next(scan)
    if not name then
      break
    end
    names[#names + 1] = name
  end
  table.sort(names)
  return names
end

---Visits parents before their contents; `visit` returns false to keep out of a folder.
---@param root string
---@param visit fun(path: string, stat: table): boolean? path is relative to `root`
---@param prefix? string
function files.walk(root, visit, prefix)
  prefix = prefix or ""
  process.pulse()
  for _, name in ipairs(files.list(root .. "/" .. prefix)) do
    local stat = uv.fs_lstat(root .. "/" .. prefix .. name)
    if stat and visit(prefix .. name, stat) ~= false and stat.type == "directory" then
      files.walk(root, visit, prefix .. name .. "/")
    end
  end
end

---@param folder string
---@return integer bytes on disk
---@return integer shared further bytes, of files that have other names too
function files.size(folder)
  local bytes, shared = 0, 0
  files.walk(folder, function(_, stat)
    if stat.type == "file" and stat.nlink > 1 then
      shared = shared + stat.blocks * 512
    else
      bytes = bytes + stat.blocks * 512
    end
  end)
  return bytes, shared
end

---@param stat table
---@return number
function files.mtime(stat)
  return stat.mtime.sec + stat.mtime.nsec / 1e9
end

---@param path string absolute
---@param folder string absolute
---@return string? # `path` relative to `folder`, if it lies inside
function files.within(path, folder)
  if path == folder then
    return "."
  end
  return path:sub(1, #folder + 1) == folder .. "/" and path:sub(#folder + 2) or nil
end

return files
