-- Denies a command every write but those that are granted here. Every command starts under peak-time with
-- the options given here, and the kernel does the rest: by mounts, or else by Landlock.
-- A copy has a folder of its own, its top, and its version of the path P is at top .. P.
local files = require("peak.files")
local mounts = require("peak.project.mounts")
local process = require("peak.process")
local progress = require("peak.progress")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")

local protection = {}

---A copy's own temporary folder, relative to its top. cbin/lib/view.h names it too.
protection.TEMPORARY = "/.tmp"
protection.SHARED_MEMORY = "/dev/shm"

---@class peak.Protection
---@field kind "mount"|"landlock"|"none"
---@field root string
---@field annex string
---@field in_place table<string, true> what commands can really change, by real path
---@field outputs table<string, true> the real paths of PEAK_OUTPUTS
---@field mounts peak.Mounts
---@field guarded boolean under Landlock: see cbin/lib/guard.h
---@field scratch table<string, boolean> under Landlock, folders that take new files; true: in timed runs too
local Protection = {}
Protection.__index = Protection

---@param top string
---@param timed? boolean leave out what would slow a workload that does not need it
---@return string[] # options of peak-time
function Protection:options(top, timed)
  if self.kind == "none" then
    return {}
  end
  return { "--copy", top, "--view", self.annex .. (timed and "/tmp/timed-view" or "/tmp/view") }
end

---Writes the files that tell peak-time all this, in the letters of cbin/lib/view.h.
function Protection:save()
  for name, timed in pairs({ view = false, ["timed-view"] = true }) do
    local letters = self.kind == "mount" and tablex.copy(self.mounts.rules) or {}
    for folder, when_timed in pairs(self.guarded and self.scratch or {}) do
      if when_timed or not timed then
        letters[folder] = "s"
      end
    end
    for place in pairs(self.in_place) do
      letters[place] = letters[place] ~= mounts.FROM_COPY and "w" or mounts.FROM_COPY
    end
    local rules = { self.guarded and "g\0" or "" }
    for _, place in ipairs(text.keys(letters)) do -- a folder comes before what it holds
      table.insert(rules, letters[place] .. place .. "\0")
    end
    files.write(self.annex .. "/tmp/" .. name, table.concat(rules))
  end
end

---@param top string
---@return boolean # whether the kernel accepts the rules as they are now
function Protection:works(top)
  self:save()
  local probe = tablex.insertvalues({ tools.bin .. "/peak-time" }, self:options(top))
  return process.run(tablex.insertvalues(probe, { "true" })).status == 0
end

---@return string[] # real paths
local function temporary_folders()
  local chosen = uv.fs_realpath(os.getenv("TMPDIR") or "") or "/tmp"
  return tablex.imap(files.resolve, { "/tmp", protection.SHARED_MEMORY, "/var/tmp", chosen })
end

---@param place string a real path that commands may really change
function Protection:allow(place)
  self.in_place[place] = true
  for _, volume in ipairs(self.kind == "mount" and self.mounts:below(place) or {}) do
    self.in_place[volume] = not files.within(volume, self.root) and uv.fs_access(volume, "w") or nil
  end
end

---@param place string a real path
---@return boolean # whether commands change the place itself
function Protection:is_in_place(place)
  return self.in_place[place] or (place ~= "/" and self:is_in_place(files.parent(place)))
end

---Makes room for one of PEAK_OUTPUTS outside the project: in each copy's top if mounts allow it, or else in place.
---@param output string a real path
function Protection:allow_output(output)
  if self:is_in_place(output) then
    return
  elseif self.kind == "mount" and (self.mounts:is_open(output) or self.mounts:open(output)) then
    return
  end
  files.make_folder(files.parent(output))
  self.scratch[files.parent(output)] = true
  self.in_place[output] = true
  if not files.kind(output) and not self.guarded and self.kind ~= "none" then
    files.write(output, "") -- the kernel can only grant what exists
  end
end

---Starts afresh, for a snapshot that has just been taken.
---@param borrowed peak.Entry[]
---@param outputs string[] real paths of the PEAK_OUTPUTS that lie outside the copies
function Protection:describe(borrowed, outputs)
  self.outputs = tablex.makeset(outputs) --[[@as table<string, true>]]
  self.mounts:reset(borrowed, self.outputs)
  for _, folder in ipairs(temporary_folders()) do
    if not files.within(folder, self.root) then
      self.scratch[folder] = self.scratch[folder] or false
    end
  end
  -- Run-time libraries write to these two, so a variant may do so although the baseline does not.
  if self.kind == "mount" then
    self.mounts:layer(files.resolve("/tmp"))
    self.mounts:open_cheaply(files.resolve(protection.SHARED_MEMORY))
  end
  for _, output in ipairs(outputs) do
    self:allow_output(output)
  end
  self:save()
end

---Lets later commands write to places, where that can be done without changing them.
---@param places string[] real paths, at which writes were refused
---@return boolean # whether any more is allowed now
function Protection:grant(places)
  local granted = false
  for _, place in ipairs(places) do
    if self.kind == "mount" then
      granted = self.mounts:open(place) or granted
    elseif self.guarded and self.scratch[files.parent(place)] == false and not files.kind(place) then
      self.scratch[files.parent(place)], granted = true, true
    end
  end
  self:save()
  return granted
end

---Git and Python write the first two in passing, and do as well without. The others are no files.
---@param place string
---@return boolean
local function is_optional(place)
  return (place:find("/%.git/.*index%.lock$") or place:find("/__pycache__") or place:find("^/proc/")) ~= nil
    or (place:find("^/dev/") ~= nil and not place:find("^/dev/shm/"))
end

---@param place string
---@return boolean # whether the user could change it without peak
local function is_changeable(place)
  local stat = uv.fs_lstat(place)
  if stat and (stat.uid == uv.getuid() or uv.fs_access(place, "w")) then
    return true
  end
  local folder = files.parent(place)
  while not stat and not files.kind(folder) do
    folder = files.parent(folder)
  end
  local is_sticky = uv.fs_stat(folder).mode & tonumber("1000", 8) ~= 0
  return uv.fs_access(folder, "w") == true and not (stat and is_sticky)
end

---Reads and removes the list that peak-time's --refusals made.
---@param list string
---@return string[] # the real paths that a command could have changed, had peak let it
function Protection:refusals(list)
  local places, seen, cause_here = {}, {}, self.kind == "mount" and "m" or "a"
  for cause, place in (files.read(list) or ""):gmatch("(.)([^\0]*)\0") do
    if cause == cause_here and not seen[place] then
      seen[place] = true
      if not files.within(place, self.annex) and not is_optional(place) and is_changeable(place) then
        table.insert(places, place)
      end
    end
  end
  os.remove(list)
  return places
end

---@param who string
---@param place string
---@param is_lent boolean
---@return string[]
function Protection:remedies(who, place, is_lent)
  if is_lent then
    return {
      ("That is data which copies only borrow. With PEAK_WRITABLE=%s each gets its own."):format(text.quote(place)),
    }
  elseif files.within(place, self.root) then
    return { "That is the project itself, or its history. Use a relative path or $(CURDIR), and change no history." }
  end
  local entry = place
  while not files.kind(files.parent(entry)) do
    entry = files.parent(entry)
  end
  -- A folder that holds the project is too much to give up.
  local folder = files.parent(entry)
  local wanted = (folder == "/" or files.within(self.root, folder)) and entry or folder
  local remedies = { "Have it write to $TMPDIR or inside the project, with a copy there of any file that it changes." }
  if (who:match("^PEAK_RUN") or who:match("^PEAK_REF")) and not self.outputs[place] then
    local fate = self.kind == "mount" and "" or " If that is by an absolute path, every run overwrites it."
    table.insert(remedies, "If it is a result, name it in PEAK_OUTPUTS as the command does." .. fate)
  elseif who == "the build" then
    table.insert(remedies, "If the build installs the program, set PEAK_GOAL to goals that only build it.")
  end
  local grant = "Or %slet every run really change what is there: PEAK_WRITABLE=%s"
  table.insert(remedies, grant:format(files.kind(wanted) and "" or "make it first, and ", text.quote(wanted)))
  return remedies
end

---@param who string
---@param place string
---@param is_lent boolean
function Protection:refuse(who, place, is_lent)
  local remedies = table.concat(self:remedies(who, place, is_lent), "\n    ")
  stop.because("%s writes to %s, but your own files are read-only while peak tunes.\n    %s", who, place, remedies)
end

---Says what this machine cannot enforce. It is called before any command of the user's has run.
function Protection:warn()
  if self.kind == "none" then
    progress.note(
      "neither mounts nor Landlock can protect your files here, so linked and bulky data is copied. A command that "
        .. "names one of your files by its absolute path can still change it."
    )
  elseif self.kind == "landlock" and not self.guarded then
    progress.note("system calls cannot be filtered here, so a command can change the modes and dates of your files")
  end
end

---Finds the best kind that this machine allows. Describe what it protects before use.
---@param root string
---@param work string
---@param annex string its trees/ holds the tops
---@param may_mount boolean
---@return peak.Protection
function protection.new(root, work, annex, may_mount)
  local self = { root = root, annex = annex, in_place = { [work] = true, [annex] = true }, scratch = {}, outputs = {} }
  setmetatable(self, Protection)
  self.mounts = mounts.new(root, annex .. "/trees", function(top)
    return self:works(top)
  end)
  local top = annex .. "/tmp/probe"
  files.make_folder(top .. root)
  files.make_folder(top .. work)
  local means = { { "mount", false }, { "landlock", true }, { "landlock", false }, { "none", false } }
  for i = may_mount and 1 or 2, #means do
    self.kind, self.guarded = table.unpack(means[i])
    if self.kind == "none" or self:works(top) then
      break
    end
  end
  files.remove(top)
  return self
end

return protection
