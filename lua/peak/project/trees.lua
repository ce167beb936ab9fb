-- Copies of the user's tree, all under the work folder.
-- Where the kernel allows it, a command sees its copy mounted at the project's own path, so every
-- absolute or outward path works and none reaches the original. Elsewhere the copy sits at the end
-- of a mirror of the project's parent folders, and what a build wrote there is relocated for other copies.
-- Every link that leaves a copy is absolute, and every other is relative.
local duplicates = require("peak.project.duplicates")
local protection = require("peak.project.protection")
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local outside = require("peak.project.outside")
local path = require("pl.path")
local shared_data = require("peak.project.shared_data")
local process = require("peak.process")
local progress = require("peak.progress")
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
---@field tmpdir string for temporary files
---@field mounted boolean
---@field protection peak.Protection
---@field duplicates peak.Duplicates
---@field named string[] what commands and makefiles name outside the root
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
  local root = self.work .. "/trees/" .. name .. (self.mounted and "" or self.root)
  local seen = self.mounted and self.root or root
  local scratch = self.work .. "/tmp/" .. name
  files.make_folder(scratch)
  return { name = name, root = root, seen = seen, dir = path.normpath(seen .. "/" .. self.subdir), scratch = scratch }
end

---@param tree peak.Tree
---@return string # the folder that holds the copy, and any mirror of its parents
function Trees:top(tree)
  return self.work .. "/trees/" .. tree.name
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
---@return string[] # options of peak-time that start a command there
function Trees:position(tree, watched)
  local options = tablex.insertvalues(self.protection:options(tree.root), { "--dir", tree.dir })
  if watched and self.protection.kind ~= "none" then
    tablex.insertvalues(options, { "--refusals", tree.scratch .. "/refusals" })
  end
  return options
end

---Does without the kernel's protection, in the copies that exist and in all later ones.
---@param reason string
function Trees:use_duplicates(reason)
  progress.note(
    "%s, so linked and bulky data is copied. A command that names one of your files by its absolute path can "
      .. "still change it.",
    reason
  )
  self.protection.kind = "none"
  for _, place in ipairs(self.named) do
    self.duplicates:make(place)
  end
  for _, name in ipairs(files.list(self.work .. "/trees")) do
    local top = self.work .. "/trees/" .. name
    if top ~= self.duplicates.folder and not name:match("^set%-") then
      self.duplicates:divert(top, top .. self.root)
    end
  end
  for _, folder in ipairs(outside.siblings(self.root, self.work)) do
    self.duplicates:make_if_small(folder)
  end
  -- Git looks upwards for a history, and from the work folder it would find the user's. It passes a
  -- broken link, but stops at a file.
  local repository = outside.repository(self.root)
  if repository then
    self.duplicates:make(repository)
    files.write(self.work .. "/trees/.git", ("gitdir: %s\n"):format(self.duplicates:path(repository)))
  end
end

---What looks like bulky data may be a product of an earlier build, such as a parser generator's report.
---@param place string that the build was not allowed to write
---@param settings peak.Settings
---@return boolean # whether it was only lent to the copies, and new ones now have their own
function Trees:stop_lending(place, settings)
  local name = files.within(place, self.root)
  local is_lent = name
    and (
      self.survey.shared[name]
      or tablex.find_if(self.survey.borrowed, function(entry)
        return not entry.history and files.within(name, entry.path) ~= nil
      end)
    )
  if not (name and is_lent) or self.rewritten[name] then
    return false
  end
  self.rewritten[name] = true
  files.remove(self:top(self.snapshot))
  self:look_over(settings)
  self:take_snapshot()
  return true
end

---Acts on the writes that a watched command was refused.
---@param tree peak.Tree
---@param who string names the command in an error
---@param lenient? boolean it has done its work, so it is no error that it also tried to write
---@param settings? peak.Settings given for the first build, which can start again from a new snapshot
---@return boolean # whether to run it again, because a harmless write is now allowed
function Trees:review(tree, who, lenient, settings)
  local harmful, harmless = self.protection:refusals(tree.scratch .. "/refusals")
  if harmful and settings and self:stop_lending(harmful, settings) then
    return true
  elseif harmful and not lenient then
    protection.refuse(who, harmful)
  elseif harmless and not harmful then
    self:use_duplicates(
      ("%s writes to %s, which Landlock cannot allow and yet protect the project"):format(who, harmless)
    )
    return true
  end
  return false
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
  local ending, typed = "%f[/%s'\"`:;,|&<>)\0]", os.getenv("PWD") or ""
  local real = uv.fs_realpath(typed)
  if real and real ~= typed and files.within(real, self.root) then
    command = command:gsub(utils.escape(typed) .. ending, (real:gsub("%%", "%%%%")))
  end
  return (
    command:gsub("()" .. utils.escape(self.root) .. ending, function(at)
      return not command:find("^" .. utils.escape(self.work) .. ending, at) and tree.root
    end)
  )
end

---Links the neighbours of each parent folder, so that ../data resolves.
---@param tree peak.Tree
function Trees:mirror_parents(tree)
  local real, mirrored = self.root, tree.root
  while real ~= "/" do
    real, mirrored = files.parent(real), files.parent(mirrored)
    for _, name in ipairs(files.list(real)) do
      local place = path.join(real, name)
      if self.protection.kind == "none" then
        place = self.duplicates:path(files.resolve(place))
      end
      uv.fs_symlink(place, mirrored .. "/" .. name) -- fails for the one on the way down
    end
  end
end

---@param from peak.Tree
---@param name string
---@return peak.Tree
function Trees:clone(from, name)
  local tree, started = self:tree(name), process.now()
  files.remove(self:top(tree))
  files.make_folder(files.parent(tree.root))
  if next(self.survey.shared) then
    files.share_folder(from.root, tree.root, self.survey.shared)
  else
    files.copy_folder(from.root, tree.root)
  end
  if not self.mounted then
    self:mirror_parents(tree)
  end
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

function Trees:take_snapshot()
  self.snapshot = self:tree("orig")
  files.make_folder(self.snapshot.root)
  for _, entry in ipairs(self.survey.entries) do
    self:copy_entry(entry)
  end
  shared_data.lend(self.work .. "/pool", self.survey, self.root, self.snapshot.root)
  for _, entry in ipairs(self.survey.borrowed) do
    if not self.mounted then -- the history too: a build may read .git/HEAD for its version
      uv.fs_symlink(self.root .. "/" .. entry.path, self.snapshot.root .. "/" .. entry.path)
    elseif entry.role == "folder" then
      files.make_folder(self.snapshot.root .. "/" .. entry.path)
    else
      files.write(self.snapshot.root .. "/" .. entry.path, "")
    end
  end
  if self.mounted and files.within(self.work, self.root) then
    files.make_folder(self.snapshot.root .. "/" .. files.within(self.work, self.root))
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
    if content:gsub(utils.escape(tree.root), ""):find(utils.escape(self.root) .. "%f[/%s'\"\0]") then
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

---Decides what to copy, and what to protect besides the tree.
---@param settings peak.Settings
function Trees:look_over(settings)
  local root, commands, words = self.root, commands_of(settings)
  local skipped, mentions, outputs = {}, { settings.check or "" }, {}
  for _, name in ipairs({ settings.fragment, "peak-profile", self.work, table.unpack(settings.outputs) }) do
    local whole = path.abspath(name)
    skipped[files.within(whole, root) or ""] = true
    skipped[files.within(path.join(files.resolve(files.parent(whole)), path.basename(whole)), root) or ""] = true
  end
  for _, word in ipairs(words) do
    table.insert(mentions, files.within(files.resolve(word), root) or "")
  end
  self.survey = survey.take(root, skipped, table.concat(mentions, "\n"), self.rewritten, settings.configure ~= nil)

  for _, entry in ipairs(self.survey.entries) do
    if entry.role == "makefile" or entry.path:match("%.sh$") then
      table.insert(words, root .. "/" .. entry.path)
    end
  end
  self.named = outside.named(commands, words, root)
  local protected = tablex.insertvalues(outside.linked(self.survey.links, root), self.named)
  tablex.insertvalues(protected, outside.siblings(root, self.work))
  tablex.insertvalues(protected, { outside.repository(root) })
  protected = tablex.filter(protected, function(place)
    return not files.within(place, self.work) and not files.within(place, root)
  end)
  for _, name in ipairs(settings.outputs) do
    if not files.within(path.abspath(name), root) and (self.mounted or path.isabs(name)) then
      table.insert(outputs, files.resolve(path.abspath(name)))
    end
  end
  self.protection:describe(protected, self.survey.borrowed, outputs)
end

---Removes every copy but those that peak-build-<name> made. They would only waste space, and a
---Makefile that lists its sources with `find` would see them.
---@param work string
function trees.discard(work)
  local copies = {}
  for _, name in ipairs(files.list(work .. "/trees")) do
    copies[#copies + 1] = not name:match("^set%-") and work .. "/trees/" .. name or nil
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
  files.make_folder(work .. "/trees")
  local self = setmetatable({ root = root, subdir = subdir, work = work, outputs = settings.outputs }, Trees)
  self.protection, self.duplicates =
    protection.new(root, work, settings.mount == "auto"), duplicates.new(work, settings.max_disk / 2)
  self.tmpdir = work .. "/tmp"
  if not work:match("^[%w_./-]+$") then -- scripts seldom quote $TMPDIR
    self.tmpdir = uv.fs_mkdtemp("/tmp/peak-XXXXXX") or self.tmpdir
    process.at_exit(function()
      files.remove(self.tmpdir)
    end)
  end
  self.mounted, self.located, self.rewritten = self.protection.kind == "mount", {}, {}
  self:look_over(settings)
  self:take_snapshot()
  if self.protection.kind == "none" then
    self:use_duplicates("neither mounts nor Landlock can protect your files here")
  end
  return self
end

return trees
