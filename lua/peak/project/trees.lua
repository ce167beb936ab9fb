-- Copies of the user's tree, all under the work folder.
-- Where the kernel allows it, a command sees its copy mounted at the project's own path, so every
-- absolute or outward path works and none reaches the original. Elsewhere the copy sits at the end
-- of a mirror of the project's parent folders, and a Makefile with absolute paths is refused.
local files = require("peak.files")
local path = require("pl.path")
local process = require("peak.process")
local stop = require("peak.stop")
local survey = require("peak.project.survey")
local text = require("peak.text")
local tools = require("peak.tools")
local utils = require("pl.utils")
local uv = require("luv")

local trees = {}

---@class peak.Tree
---@field name string
---@field root string where its files are
---@field seen string that folder's path for a command running in it
---@field dir string where make and workloads start, likewise
---@field scratch string a folder for its scripts and logs

---@class peak.Trees
---@field root string the folder that is copied
---@field subdir string the project's folder, relative to `root`
---@field work string
---@field mounted boolean
---@field survey peak.Survey
---@field snapshot peak.Tree the sources as they were at the start; never built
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
---@param name string relative to the project's folder, or absolute
---@return string # where that file of the copy really is
function Trees:file(tree, name)
  local whole = path.abspath(name, self.root .. "/" .. self.subdir)
  local inside = files.within(whole, self.root)
  return inside and tree.root .. "/" .. inside or whole
end

---@param tree peak.Tree
---@return string[] # options of peak-time that start a command there
function Trees:position(tree)
  if self.mounted then
    return { "--copy", tree.root, "--view", self.work .. "/tmp/view", "--dir", tree.dir }
  end
  return { "--dir", tree.dir }
end

---Points mentions of the project's path at the copy, where no mount does that.
---@param tree peak.Tree
---@param command string
---@return string
function Trees:redirect(tree, command)
  if self.mounted then
    return command
  end
  return (command:gsub(utils.escape(self.root) .. "%f[/%s'\":;\0]", (tree.root:gsub("%%", "%%%%"))))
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
  local tree = self:tree(name)
  files.make_folder(files.parent(tree.root))
  files.copy_folder(from.root, tree.root)
  if not self.mounted then
    self:mirror_parents(tree)
  end
  return tree
end

---Makes a copy usable by hand, outside any mount.
---@param tree peak.Tree
function Trees:link_borrowed(tree)
  for _, entry in ipairs(self.survey.borrowed) do
    os.remove(tree.root .. "/" .. entry.path)
    if not entry.history then
      uv.fs_symlink(self.root .. "/" .. entry.path, tree.root .. "/" .. entry.path)
    end
  end
end

---Adds the user's compiled files that `tree` lacks, dated so that make rebuilds those it can.
---@param tree peak.Tree
---@param unless? table<string, any>
function Trees:add_compiled(tree, unless)
  for _, entry in ipairs(self.survey.entries) do
    local to = tree.root .. "/" .. entry.path
    if entry.role == "compiled" and not files.kind(to) and not (unless or {})[entry.path] then
      if uv.fs_copyfile(self.root .. "/" .. entry.path, to, { ficlone = true }) then
        uv.fs_utime(to, 86400, 86400)
      end
    end
  end
end

---@param entry peak.Entry
function Trees:copy_entry(entry)
  local from, to = self.root .. "/" .. entry.path, self.snapshot.root .. "/" .. entry.path
  if entry.role == "folder" then
    files.make_folder(to)
    process.pulse()
  elseif entry.role == "link" then
    local target = uv.fs_readlink(from)
    local inside = files.within(target, self.root)
    uv.fs_symlink(inside and path.relpath(target, files.parent(from)) or target, to)
  elseif entry.role ~= "compiled" and uv.fs_access(from, "r") then
    files.copy(from, to)
    -- Sources keep the new date, so that even a build driven by stamp files compiles them.
    if entry.role ~= "source" or entry.path:match("%.[^cC][^.]*$") then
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
  if not self.mounted then
    return self:link_borrowed(self.snapshot)
  end
  local view = { self.root, self.work }
  for _, entry in ipairs(self.survey.borrowed) do
    view[#view + 1] = entry.path
    if entry.role == "folder" then
      files.make_folder(self.snapshot.root .. "/" .. entry.path)
    else
      files.write(self.snapshot.root .. "/" .. entry.path, "")
    end
  end
  if files.within(self.work, self.root) then
    files.make_folder(self.snapshot.root .. "/" .. files.within(self.work, self.root))
  end
  files.write(self.work .. "/tmp/view", table.concat(view, "\0") .. "\0")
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

---@param work string
---@return boolean
local function can_mount(work)
  local view = work .. "/tmp/view"
  files.write(view, work .. "/trees\0/\0")
  local probe = { tools.bin .. "/peak-time", "--copy", work .. "/tmp", "--view", view, "--dir", "/", "true" }
  return process.run(probe).status == 0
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
  for _, copy in ipairs(copies) do
    files.remove(copy)
  end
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
  local self = setmetatable({ root = root, subdir = subdir, work = work }, Trees)
  self.mounted = settings.mount == "auto" and can_mount(work)

  local skipped, mentions = {}, { settings.check or "" }
  for _, name in ipairs({ settings.fragment, "peak-profile", work, table.unpack(settings.outputs) }) do
    skipped[files.within(path.abspath(name), root) or ""] = true
  end
  for _, workload in ipairs(settings.workloads) do
    for _, word in ipairs(text.split((workload.command:gsub("[<>|;&=]", " "))) or {}) do
      mentions[#mentions + 1] = files.within(path.abspath(word), root)
    end
  end
  self.survey = survey.take(root, skipped, table.concat(mentions, "\n"))

  local absolute = not self.mounted and self:makefile_with(utils.escape(root) .. "%f[/%s'\"\0]")
  if absolute then
    stop.because(
      "%s names %s by its absolute path, so a copy would write into the original tree. Use relative paths or "
        .. "$(CURDIR) there, or let peak mount the copy: that needs PEAK_MOUNT=auto and user namespaces.",
      absolute,
      root
    )
  end
  self:take_snapshot()
  return self
end

return trees
