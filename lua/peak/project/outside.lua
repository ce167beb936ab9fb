-- Finds the user's files beyond the tree that a command in a copy could reach by accident: what the
-- tree's links lead to, and its neighbours. Folders for scratch and devices are nobody's.
local files = require("peak.files")
local path = require("pl.path")
local tablex = require("pl.tablex")
local text = require("peak.text")
local uv = require("luv")
local work = require("peak.work")

local outside = {}

---A link may lead to a whole disk, so the search for further links ends after this many entries.
local MOST_ENTRIES = 100000
---Each place costs every run a mount, so a folder stands for its entries if this many are linked.
local MANY_LINKED = 64
local LARGEST_SCRIPT_BYTES = 1 << 20

---@param place string a real path
---@return boolean # whether it is a file or folder of the user's
function outside.is_data(place)
  local stat, top = uv.fs_stat(place), place:match("^/([^/]*)")
  if not stat or top == "" or top == "proc" or top == "sys" or place == "/dev" then
    return false
  elseif stat.type == "directory" then
    local sticky = stat.mode & tonumber("1000", 8) ~= 0
    return not sticky and place ~= uv.fs_realpath(os.getenv("TMPDIR") or "/tmp")
  end
  return stat.type == "file"
end

---@param places table<string, boolean>
---@return string[] # few places that hold them all
local function fewest(places)
  local counts, kept = {}, {}
  for _, place in ipairs(text.keys(places)) do
    local folder = files.parent(place)
    counts[folder] = (counts[folder] or 0) + 1
    if counts[folder] == MANY_LINKED and outside.is_data(folder) then
      places[folder] = true
    end
  end
  for _, place in ipairs(text.keys(places)) do
    local above = files.parent(place)
    while above ~= "/" and not places[above] do
      above = files.parent(above)
    end
    if above == "/" then
      table.insert(kept, place)
    end
  end
  return kept
end

---@param links string[] absolute
---@param root string
---@return string[] # where they end, and where the links in those folders do
function outside.linked(links, root)
  local found, queue, entries = {}, table.move(links, 1, #links, 1, {}), 0
  for _, link in ipairs(queue) do
    local place = files.resolve(link)
    -- Writing to a link that dangles would make the file.
    place = uv.fs_stat(place) and place or files.parent(place)
    if not found[place] and not files.within(place, root) and outside.is_data(place) then
      found[place] = true
      files.walk(place, function(name, stat)
        local entry = place .. "/" .. name
        entries = entries + 1
        if stat.type == "link" then
          table.insert(queue, entry)
        end
        return stat.type == "directory" and entries < MOST_ENTRIES and entry ~= root and not work.is_peaks(entry)
      end)
    end
  end
  return fewest(found)
end

---@param root string
---@param work_folder string
---@return string[] # the folders beside it, but for scratch: hidden ones, and the work folder's
function outside.siblings(root, work_folder)
  local parent, found = files.parent(root), {}
  for _, name in ipairs(outside.is_data(parent) and files.list(parent) or {}) do
    local place = files.resolve(parent .. "/" .. name)
    local is_scratch = name:match("^%.") or files.within(work_folder, place)
    local is_folder = files.kind(place) == "directory"
    if is_folder and not is_scratch and not files.within(root, place) and outside.is_data(place) then
      table.insert(found, place)
    end
  end
  return found
end

---@param root string
---@return string? # the history of the Git checkout that `root` is or lies in, wherever it is kept
function outside.repository(root)
  local place = root .. "/.git"
  if not uv.fs_stat(place) then
    return files.parent(root) ~= "/" and outside.repository(files.parent(root)) or nil
  end
  local named = (files.read(place) or ""):match("^gitdir: ([^\r\n]+)")
  return files.resolve(named and path.abspath(named:gsub("/worktrees/[^/]+$", ""), root) or place)
end

---@param commands string run from the current folder
---@param scripts string[] paths of makefiles and of what the commands name
---@param root string
---@return string[] # what they reach by ../ and exists, but for logs that they append to
function outside.named(commands, scripts, root)
  local found, logs = {}, {}
  ---@param content string
  ---@param folder string
  local function scan(content, folder)
    for before, name in content:gmatch("(>?>?) ?(%.%./[^%s'\"`;|&<>()$*?:,\0]+)") do
      local place = files.resolve(path.abspath(name, folder))
      if before == ">>" then
        logs[place] = true
      elseif not files.within(place, root) and not files.within(root, place) and outside.is_data(place) then
        found[place] = true
      end
    end
  end
  scan(commands, uv.cwd())
  for _, script in ipairs(scripts) do
    local stat = uv.fs_stat(script)
    if stat and stat.type == "file" and stat.size <= LARGEST_SCRIPT_BYTES then
      scan(files.read(script) or "", uv.cwd())
      scan(files.read(script) or "", files.parent(script))
    end
  end
  return text.keys(tablex.difference(found, logs))
end

return outside
