-- Copies of the user's tree, all in the annex. Each has a folder of its own, its top, and lies in that at
-- the project's own path. What commands write outside the project lands beside it there, or is refused.
-- Where the kernel allows it, a command sees its copy mounted in the project's place. Elsewhere the top is a
-- mirror of the project's parent folders, and what a build wrote there is relocated for other copies.
-- Every link that leaves a copy is absolute, and every other is relative.
local annex = require("peak.annex")
local duplicates = require("peak.project.duplicates")
local protection = require("peak.project.protection")
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local path = require("pl.path")
local shared_data = require("peak.project.shared_data")
local process = require("peak.process")
local relocate = require("peak.project.relocate")
local stop = require("peak.stop")
local survey = require("peak.project.survey")
local tablex = require("pl.tablex")
local text = require("peak.text")
local utils = require("pl.utils")
local uv = require("luv")

local trees = {}

---A file time before that of any source. Some tools take 0 for "no time".
local LONG_AGO = 86400
---Scripts seldom quote $TMPDIR.
local PLAIN_PATH = "^[%w_./-]+$"

---@class peak.Tree
---@field name string
---@field root string where its files are
---@field seen string that folder's path for a command running in it
---@field dir string where make and workloads start, likewise
---@field scratch string a folder for its scripts and logs
---@field fresh boolean? it holds sources only, and has not been configured

---@class peak.Trees
---@field root string the folder that is copied
---@field subdir string the project's folder, relative to `root`
---@field work string
---@field annex string
---@field tmpdir string for temporary files
---@field mounted boolean
---@field protection peak.Protection
---@field duplicates peak.Duplicates
---@field outputs string[] PEAK_OUTPUTS
---@field clone_s number the time that the last copy took
---@field survey peak.Survey
---@field snapshot peak.Tree the sources as they were at the start; never built
---@field located table<string, true> the built files that name their copy's path
---@field rewritten table<string, true> data that would be lent, but that the build writes
local Trees = {}
Trees.__index = Trees

---@param name string
---@return peak.Tree
function Trees:tree(name)
  local scratch = self.annex .. "/tmp/" .. name
  local tree = { name = name, root = self.annex .. "/trees/" .. name .. self.root, scratch = scratch }
  tree.seen = self.mounted and self.root or tree.root
  tree.dir = path.normpath(tree.seen .. "/" .. self.subdir)
  files.make_folder(scratch)
  return tree
end

---@param tree peak.Tree
---@return string # the folder that holds the copy, and its version of all else
function Trees:top(tree)
  return tree.root:sub(1, -#self.root - 1)
end

---@param tree peak.Tree
---@return string # a temporary folder for its workloads, at a path that scripts need not quote
function Trees:temporary(tree)
  local own = self:top(tree) .. protection.TEMPORARY
  return own:match(PLAIN_PATH) and own or self.tmpdir
end

---For reading: the path may lead through a link to the user's own file.
---@param tree peak.Tree
---@param name string relative to the project's folder, or absolute
---@return string # where that file of the copy really is
function Trees:file(tree, name)
  local whole = path.abspath(name, self.root .. "/" .. self.subdir)
  local inside = files.within(whole, self.root)
  if inside then
    return tree.root .. "/" .. inside
  end
  return (self.mounted or path.isabs(name)) and whole or self:top(tree) .. whole
end

---@param name string one of PEAK_OUTPUTS
---@return string? # its real path, if that is outside every copy
function Trees:outward(name)
  local whole = path.abspath(name, self.root .. "/" .. self.subdir)
  if not files.within(whole, self.root) and (self.mounted or path.isabs(name)) then
    return files.resolve(whole)
  end
end

---@param tree peak.Tree
---@param name string one of PEAK_OUTPUTS
---@return string # where a run in that copy leaves it
function Trees:output(tree, name)
  local place = self:outward(name)
  if not place then
    return self:file(tree, name)
  end
  return self.protection:is_in_place(place) and place or self:top(tree) .. place
end

---@param name string that a command writes to, relative to the project's folder or absolute
---@return boolean # whether that is one file for all copies
function Trees:is_common(name)
  local place = files.resolve(path.abspath(name, self.root .. "/" .. self.subdir))
  if self.protection:is_in_place(place) then
    return not files.within(place, self.root) or files.within(place, self.work) ~= nil
  end
  return not self.mounted
    and not files.within(place, self.root)
    and (path.isabs(name) or self.protection.kind == "none")
end

---Replaces a link to a folder by a folder of links to what that holds.
---@param link string
local function unfold(link)
  local folder = files.resolve(link)
  os.remove(link)
  files.make_folder(link)
  for _, name in ipairs(files.list(folder)) do
    uv.fs_symlink(folder .. "/" .. name, link .. "/" .. name)
  end
end

---For writing: the folders on the way are the copy's own, and no link is left at the end.
---@param tree peak.Tree
---@param name string relative to the project's folder, or absolute
---@return string? # where peak may create that file or folder; nil if the copy cannot hold it
function Trees:place(tree, name)
  local top = self:top(tree)
  local inside, place = files.within(self:file(tree, name), top), top
  if not inside then
    return nil
  end
  for part in inside:gmatch("([^/]+)/") do
    place = place .. "/" .. part
    if files.within(files.resolve(place), top) then
      place = files.resolve(place)
    else
      unfold(place)
    end
    files.make_folder(place)
  end
  place = place .. "/" .. inside:match("[^/]*$")
  local stat = uv.fs_lstat(place)
  if stat and (stat.type == "link" or (stat.type == "file" and stat.nlink > 1)) then
    os.remove(place)
  end
  return place
end

---@param tree peak.Tree
---@param watched? boolean list the writes that are refused, for `review`
---@param timed? boolean the command is a workload, or belongs to one
---@return string[] # options of peak-time that start a command there
function Trees:position(tree, watched, timed)
  local options = tablex.insertvalues(self.protection:options(self:top(tree), timed), { "--dir", tree.dir })
  if watched and self.protection.kind ~= "none" then
    tablex.insertvalues(options, { "--refusals", tree.scratch .. "/refusals" })
  end
  return options
end

---@param place string
---@return boolean # whether it is data of the project's that copies borrow or share
function Trees:is_lent(place)
  local name = files.within(place, self.root)
  if not name then
    return false
  end
  return self.survey.shared[name]
    or tablex.find_if(self.survey.borrowed, function(entry)
        return not entry.history and files.within(name, entry.path) ~= nil
      end)
      ~= nil
end

---What looks like bulky data may be a product of an earlier build, such as a parser generator's report.
---@param place string that the build was not allowed to write
---@param settings peak.Settings
---@return boolean # whether it was only lent to the copies, and new ones now have their own
function Trees:stop_lending(place, settings)
  local name = files.within(place, self.root)
  if not name or not self:is_lent(place) or self.rewritten[name] then
    return false
  end
  self.rewritten[name] = true
  local stand_in = files.read(self:file(self.snapshot, settings.fragment))
  self:take_snapshot(settings)
  local fragment = stand_in and self:place(self.snapshot, settings.fragment)
  if fragment then
    files.write(fragment, assert(stand_in))
  end
  return true
end

---Acts on the writes that a watched command was refused.
---@param tree peak.Tree
---@param who string names the command in an error
---@param lenient? boolean it has done its work, so it is no error that it also tried to write
---@param settings? peak.Settings given for the first build, which can start again from a new snapshot
---@return boolean # whether to run it again in a new copy, because it can now write without harm
function Trees:review(tree, who, lenient, settings)
  local places = self.protection:refusals(tree.scratch .. "/refusals")
  for _, place in ipairs(places) do
    if settings and self:stop_lending(place, settings) then
      return true
    end
  end
  local again = not lenient and self.protection:grant(places)
  if places[1] and not lenient and not again then
    self.protection:refuse(who, places[1], self:is_lent(places[1]))
  end
  return again
end

---Like `review`, for a command whose failure does not stop peak.
---@param tree peak.Tree
---@return boolean
function Trees:grant_refused(tree)
  return self.protection:grant(self.protection:refusals(tree.scratch .. "/refusals"))
end

---@param command string
---@param folder string
---@param at integer
---@return boolean # whether that path stands there, and is not the beginning of a longer name
local function stands_at(command, folder, at)
  local after = command:sub(at + #folder, at + #folder)
  return command:sub(at, at + #folder - 1) == folder and not after:match("[^/%s'\"`:;,|&<>)]")
end

---@param command string
---@param from string
---@param to string
---@param except? string a path that stays
---@return string
local function replace_path(command, from, to, except)
  return (
    command:gsub("()" .. utils.escape(from), function(at)
      return stands_at(command, from, at) and not (except and stands_at(command, except, at)) and to
    end)
  )
end

---Points mentions of the project's path at the copy, where no mount does that. The path may be
---spelled through a link, as $(PWD) is. The work folder stays where it is.
---@param tree peak.Tree
---@param command string
---@return string
function Trees:redirect(tree, command)
  if self.mounted then
    return command
  end
  local typed = os.getenv("PWD") or ""
  local real = uv.fs_realpath(typed)
  if real and real ~= typed and files.within(real, self.root) then
    command = replace_path(command, typed, real)
  end
  return replace_path(command, self.root, tree.root, self.work)
end

---Links the neighbours of each parent folder, so that ../data resolves.
---@param tree peak.Tree
function Trees:mirror_parents(tree)
  local real, mirrored = self.root, tree.root
  while real ~= "/" do
    real, mirrored = files.parent(real), files.parent(mirrored)
    for _, name in ipairs(files.list(real)) do
      uv.fs_symlink(path.join(real, name), mirrored .. "/" .. name) -- fails for the one on the way down
    end
  end
end

---@param from peak.Tree
---@param name string
---@return peak.Tree
function Trees:clone(from, name)
  local tree, started = self:tree(name), process.now()
  local shared = {}
  for file in pairs(self.survey.shared) do
    table.insert(shared, self.root:sub(2) .. "/" .. file)
  end
  files.copy_folder(self:top(from), self:top(tree), shared)
  tree.fresh = from == self.snapshot
  for file in pairs(tree.fresh and {} or self.located) do
    relocate.copy(from.root .. "/" .. file, tree.root .. "/" .. file, self:top(tree))
  end
  for _, output in ipairs(self.outputs) do
    self:place(tree, output)
  end
  self.clone_s = process.now() - started
  return tree
end

---Makes a copy usable by hand, outside any mount and after the run.
---@param tree peak.Tree
function Trees:link_borrowed(tree)
  for _, entry in ipairs(self.survey.borrowed) do
    os.remove(tree.root .. "/" .. entry.path)
    if not entry.history then
      uv.fs_symlink(self.root .. "/" .. entry.path, tree.root .. "/" .. entry.path)
    end
  end
  if self.protection.kind == "none" then
    self.duplicates:restore(self:top(tree))
  end
end

---Adds the user's compiled files that `tree` lacks, dated so that make rebuilds those it can.
---@param tree peak.Tree
---@param unless? table<string, any>
---@return table<string, table> # their status, by path
function Trees:add_compiled(tree, unless)
  local added = {}
  for _, entry in ipairs(self.survey.entries) do
    local to = tree.root .. "/" .. entry.path
    if entry.role == "compiled" and not files.kind(to) and not (unless or {})[entry.path] then
      if uv.fs_copyfile(self.root .. "/" .. entry.path, to, { ficlone = true }) then
        uv.fs_utime(to, LONG_AGO, LONG_AGO)
        added[entry.path] = uv.fs_lstat(to)
      end
    end
  end
  return added
end

---A link within the tree keeps its next step, since a build may replace the link that it names.
---@param link string absolute
---@return string # what its copy should hold
function Trees:link_target(link)
  local folder, target = files.parent(link), uv.fs_readlink(link)
  local whole = path.isabs(target) and target or folder .. "/" .. target
  local step = path.normpath(path.join(files.resolve(files.parent(whole)), whole:match("[^/]*$")))
  local place = files.within(step, self.root) and step or files.resolve(link)
  if not files.within(place, self.root) then
    return place
  end
  return place == folder and "." or path.relpath(place, folder)
end

---@param entry peak.Entry
function Trees:copy_entry(entry)
  local from, to = self.root .. "/" .. entry.path, self.snapshot.root .. "/" .. entry.path
  if entry.role == "folder" then
    files.make_folder(to)
    process.pulse()
  elseif entry.role == "link" then
    uv.fs_symlink(self:link_target(from), to)
  elseif entry.role ~= "compiled" and not self.survey.shared[entry.path] and uv.fs_access(from, "r") then
    files.copy(from, to)
    -- Sources keep the new date, so that even a build driven by stamp files compiles them.
    if not (languages.of(entry.path) or {}).compiled then
      uv.fs_utime(to, files.mtime(entry.stat), files.mtime(entry.stat))
    end
  end
end

---Copies what the survey found.
function Trees:fill_snapshot()
  self.snapshot = self:tree("orig")
  files.remove(self:top(self.snapshot))
  files.make_folder(self.snapshot.root)
  files.make_folder(self:top(self.snapshot) .. protection.TEMPORARY)
  for _, entry in ipairs(self.survey.entries) do
    self:copy_entry(entry)
  end
  shared_data.lend(self.annex .. "/pool", self.survey, self.root, self.snapshot.root)
  for _, entry in ipairs(self.survey.borrowed) do
    if not self.mounted then -- the history too: a build may read .git/HEAD for its version
      uv.fs_symlink(self.root .. "/" .. entry.path, self.snapshot.root .. "/" .. entry.path)
    elseif entry.role == "folder" then
      files.make_folder(self.snapshot.root .. "/" .. entry.path)
    else
      files.write(self.snapshot.root .. "/" .. entry.path, "")
    end
  end
  if not self.mounted then
    return self:mirror_parents(self.snapshot)
  end
  for _, folder in ipairs({ self.work, self.annex }) do
    if files.within(folder, self.root) then
      files.make_folder(self:top(self.snapshot) .. folder)
    end
  end
end

---@param pattern string
---@return string? # the first makefile that contains the pattern
function Trees:makefile_with(pattern)
  for _, entry in ipairs(self.survey.entries) do
    if entry.role == "makefile" and (files.read(self.root .. "/" .. entry.path) or ""):find(pattern) then
      return entry.path
    end
  end
end

---@param tree peak.Tree
---@return string? # a makefile of the copy that would lead a build back to the original
function Trees:leading_back(tree)
  for _, entry in ipairs(self.survey.entries) do
    local content = not self.mounted and entry.role == "makefile" and files.read(tree.root .. "/" .. entry.path) or ""
    if (content:gsub(utils.escape(tree.root), "") .. " "):find(utils.escape(self.root) .. "[/%s'\"]") then
      return entry.path
    end
  end
end

---@param settings peak.Settings
---@return string commands all that the user has peak run
---@return string[] # the absolute paths that their words would name
local function commands_of(settings)
  local commands, words = tablex.values(settings.metrics or {}), {}
  tablex.insertvalues(
    commands,
    { settings.check or "", settings.filter or "", settings.before or "", settings.after or "" }
  )
  for _, workload in ipairs(settings.workloads) do
    table.insert(commands, workload.command)
  end
  for _, command in ipairs(commands) do
    for _, word in ipairs(text.split((command:gsub("[<>|;&=`()]", " "))) or {}) do
      table.insert(words, path.abspath(word))
    end
  end
  return table.concat(commands, "\n"), words
end

---Decides what to copy, copies it, and settles what commands may write.
---@param settings peak.Settings
function Trees:take_snapshot(settings)
  local root, commands, words = self.root, commands_of(settings)
  local skipped, mentions, outputs = {}, { settings.check or "" }, {}
  for _, name in ipairs({ settings.fragment, "peak-profile", self.work, self.annex, table.unpack(settings.outputs) }) do
    local whole = path.abspath(name)
    skipped[files.within(whole, root) or ""] = true
    skipped[files.within(path.join(files.resolve(files.parent(whole)), path.basename(whole)), root) or ""] = true
  end
  for _, word in ipairs(words) do
    table.insert(mentions, files.within(files.resolve(word), root) or "")
  end
  self.survey = survey.take(root, skipped, table.concat(mentions, "\n"), self.rewritten, settings.configure ~= nil)

  self:fill_snapshot()

  if self.protection.kind == "none" then
    for _, entry in ipairs(self.survey.entries) do
      if entry.role == "makefile" or entry.path:match("%.sh$") then
        table.insert(words, root .. "/" .. entry.path)
      end
    end
    self.duplicates:make_surroundings(root, commands, words)
    self.duplicates:divert(self:top(self.snapshot), self.snapshot.root)
  end
  for _, name in ipairs(settings.outputs) do
    tablex.insertvalues(outputs, { self:outward(name) })
  end
  self.protection:describe(self.survey.borrowed, outputs)
end

---Removes every copy but those that peak-build-<name> made.
---@param work string
function trees.discard(work)
  local folder, copies = annex.of(work) .. "/trees", {}
  for _, name in ipairs(files.list(folder)) do
    if not name:match("^set%-") then
      table.insert(copies, folder .. "/" .. name)
    end
  end
  if process.interrupted then -- Ctrl-C must be prompt; the next run removes the rest
    process.run({ "timeout", "0.5", "rm", "-rf", "--", table.unpack(copies) })
    return
  end
  process.each(copies, 4, files.remove)
end

---@param settings peak.Settings
---@param work string
---@param root string
---@return peak.Trees
function trees.open(settings, work, root)
  local here = uv.cwd()
  local subdir = files.within(here, root)
  if not subdir or root == "/" then
    stop.because("PEAK_ROOT is %s. Set it to a folder, other than /, that contains %s.", root, here)
  end
  trees.discard(work)
  local self = setmetatable({ root = root, subdir = subdir, work = work, outputs = settings.outputs }, Trees)
  self.annex, self.located, self.rewritten = annex.of(work), {}, {}
  self.protection = protection.new(root, work, self.annex, settings.mount == "auto")
  self.protection:warn()
  self.duplicates = duplicates.new(work, self.annex, settings.max_disk / 2)
  self.mounted, self.tmpdir = self.protection.kind == "mount", self.annex .. "/tmp"
  if not self.tmpdir:match(PLAIN_PATH) then
    self.tmpdir = uv.fs_mkdtemp("/tmp/peak-XXXXXX") or self.tmpdir
    self.protection:allow(files.resolve(self.tmpdir))
    process.at_exit(function()
      files.remove(self.tmpdir)
    end)
  end
  for _, name in ipairs(settings.writable) do
    local place = files.resolve(path.abspath(name))
    if files.within(place, root) then
      self.rewritten[assert(files.within(place, root))] = true
    elseif files.kind(place) then
      self.protection:allow(place)
    else
      stop.because("PEAK_WRITABLE names %s, which does not exist. Make it, or name the folder that will hold it.", name)
    end
  end
  self:take_snapshot(settings)
  return self
end

return trees
