-- Names the targets that new choices must make again, for a tree that was built before it had the result.
-- From then on the wrapper lists what it makes.
local files = require("peak.files")
local path = require("pl.path")
local tablex = require("pl.tablex")
local text = require("peak.text")

---More globs than this are merged by depth: a/*.o and b/*.o become */*.o.
local MOST_GLOBS = 3

---@param globs table<string, true>
---@return string[]
local function merged(globs)
  local fewer = {}
  for glob in pairs(globs) do
    fewer[tablex.size(globs) > MOST_GLOBS and glob:gsub("%f[^/ \0][%w_+@-][%w_.+@-]*/", "*/") or glob] = true
  end
  return text.keys(fewer)
end

---@param project peak.Project
---@return string[] # globs for objects, and other targets by name, each as its own make spells it. A first /
---stands for the absolute path of the build's folder.
return function(project)
  local globs, named, seen = {}, {}, project.base.seen
  ---@param name string
  local function add(name)
    local below = files.within(name, path.normpath(seen .. "/" .. project.build_dir))
    name = below and "/" .. below or name
    if not name:match("^[%w_./+@-]+$") or (path.isabs(name) and not below) then
      return
    elseif name:match("%.l?o$") or name:match("%.obj$") then
      globs[name:gsub("[^/]*(%.[^./]*)$", "*%1")] = true
    else
      named[name] = true
    end
  end
  for _, step in ipairs(project.steps) do
    if step.sources[1] or step.header then
      add(step.target)
    end
  end
  -- A rule that only calls a sub-make often has no prerequisites of its own.
  -- No other library is named: where it has no rule, a newer prerequisite would stop make.
  for _, caller in ipairs(project.callers) do
    local kind = project.built[files.within(path.abspath(caller.target, path.abspath(caller.make_dir, seen)), seen)]
    if kind == "archive" or kind == "program" then
      add(caller.target)
    end
  end
  return tablex.insertvalues(merged(globs), text.keys(named))
end
