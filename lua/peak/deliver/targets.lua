-- The lines of a fragment that make compiled files depend on its stamp, .peak-state.
-- Globs cover the objects that exist, later additions included. In a clean tree they match nothing,
-- so objects are also named, first built first: the stamp is then made before anything is compiled.
local files = require("peak.files")
local lines = require("peak.deliver.lines")
local path = require("pl.path")
local tablex = require("pl.tablex")
local text = require("peak.text")

local targets = {}

local DEPENDS = "%s: .EXTRA_PREREQS += .peak-state"
---More globs than this are merged by depth: a/*.o and b/*.o become */*.o.
local MOST_GLOBS = 3

---@param name string
---@return boolean # whether make can take it as a target
local function is_plain(name)
  return name:match("^[%w_./+@-]+$") ~= nil
end

---@param project peak.Project
---@param make_dir string
---@param name string as that make spells it
---@param glob? boolean all the files of its kind in its folder
---@return string? # the same in any checkout
local function spell(project, make_dir, name, glob)
  local inside = files.within(name, project.base.seen)
  local root = project.trees.root
  local relative = inside and path.relpath(root .. "/" .. inside, path.abspath(make_dir, root)) or name
  local spelt = glob and relative:gsub("[^/]*(%.[^./]*)$", "*%1") or relative
  return is_plain(spelt:gsub("%*", "")) and (inside and ("$(abspath %s)"):format(spelt) or spelt) or nil
end

---@param project peak.Project
---@param name string from the tree's root
---@return string # from the folder of the first make
local function from_build(project, name)
  return path.relpath(path.abspath(name, project.trees.root), path.abspath(project.build_dir, project.trees.root))
end

---@param globs table<string, true>
---@return string[]
local function merged(globs)
  local fewer = {}
  for glob in pairs(globs) do
    fewer[tablex.size(globs) > MOST_GLOBS and glob:gsub("%f[^/ \0][%w_+@-][%w_.+@-]*/", "*/") or glob] = true
  end
  return text.keys(fewer)
end

---@class peak.Dependents
---@field globs string[] of objects
---@field named string[] what no glob covers, and the first object of each make
---@field objects string[] the other objects
---@field sources string[] globs

---@param project peak.Project
---@return peak.Dependents
local function dependents(project)
  local globs, sources, named, objects, started, listed = {}, {}, {}, {}, {}, {}
  ---@param list string[]
  ---@param name string?
  local function add(list, name)
    if name and not listed[name] then
      list[#list + 1], listed[name] = name, true
    end
  end
  local steps = tablex.copy(project.steps)
  table.sort(steps, function(a, b)
    return a.start_ns < b.start_ns
  end)
  for _, step in ipairs(steps) do
    local name, glob = spell(project, step.make_dir, step.target), spell(project, step.make_dir, step.target, true)
    if step.target:match("%.l?o$") or step.target:match("%.obj$") then
      globs[glob or "*.o"] = true
      add(started[step.make_dir] and objects or named, name)
      started[step.make_dir] = started[step.make_dir] or name
    elseif #step.sources > 0 then
      add(named, name)
    end
    for _, source in ipairs(step.sources) do
      local root = project.trees.root
      local relative = path.relpath(path.abspath(source, root), path.abspath(step.make_dir, root))
      sources[spell(project, step.make_dir, relative, true) or "*.c"] = true
    end
  end
  -- A rule that only calls a sub-make often has no prerequisites of its own.
  -- No other library is named: where it has no rule, a newer stamp would stop make.
  for _, caller in ipairs(project.callers) do
    local seen = project.base.seen
    local kind = project.built[files.within(path.abspath(caller.target, path.abspath(caller.make_dir, seen)), seen)]
    if kind == "archive" or kind == "program" then
      add(named, spell(project, caller.make_dir, caller.target))
    end
  end
  table.sort(named)
  return { globs = merged(globs), named = named, objects = objects, sources = merged(sources) }
end

---@param project peak.Project
---@return string[] # the other folders in which make compiles, from the first make's
function targets.sub_makes(project)
  local folders = {}
  for _, step in ipairs(project.steps) do
    local folder = from_build(project, step.make_dir)
    folders[folder] = folder ~= "" and is_plain(folder) or nil
  end
  return text.keys(folders)
end

---@param project peak.Project
---@param barrier boolean nothing may be compiled before the stamp is made, even under -j
---@return string
function targets.lines(project, barrier)
  local found = dependents(project)
  local required = tablex.insertvalues(tablex.copy(found.globs), found.named)
  local words, most = tablex.insertvalues(tablex.copy(required), found.objects), #lines.pack(required, DEPENDS)
  local result = lines.pack(words, DEPENDS)
  if barrier or #result <= most then -- the order of a parallel build is chance, and need not show
    table.sort(words)
    result = lines.pack(words, DEPENDS)
  else
    result = tablex.sub(result, 1, most)
  end
  if found.globs[1] then
    table.insert(result, "# An object that has no rule stays as it is. The \\% keeps the default goal where it was.")
    tablex.insertvalues(result, lines.pack(found.globs, "\\% %s:"))
  end
  if barrier then
    table.insert(result, "# Sources added later wait for the shim too.")
    tablex.insertvalues(result, lines.pack(found.sources, "\\% $(wildcard %s): | .peak-state"))
  end
  return table.concat(result, "\n")
end

return targets
