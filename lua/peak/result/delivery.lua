-- The lines of a fragment that get its flags to the compiler. Plain make appends them to variables
-- that were seen to reach every command; a shim on PATH is for builds where none does.
-- The make text is in delivery/; this file fills in what was observed.
local candidate = require("peak.flags.candidate")
local compilers = require("peak.flags.compiler")
local files = require("peak.files")
local observe = require("peak.project.observe")
local path = require("pl.path")
local pgo = require("peak.project.pgo")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")

local delivery = {}

local PLAIN_NAME = "^[%w_./+-]+$"

---@param name string
---@param values table<string, string>
---@return string
local function fill(name, values)
  local template = assert(files.read(("%s/lua/peak/result/delivery/%s.mk"):format(tools.home, name))):gsub("\r", "")
  return (template:gsub("{{([%l_]+)}}", values):gsub("\n\n+", "\n"))
end

---@param step peak.Step
---@return string? # the make variable that names its compiler
local function compiler_variable(step)
  for _, name in ipairs({ "cc", "cxx" }) do
    if (" " .. (step[name] or "") .. " "):find(" " .. step.called .. " ", 1, true) then
      return name:upper()
    end
  end
end

---The fewest variables that reach every compile, and every link that any reaches.
---@param project peak.Project
---@return table<string, peak.Step>? # each variable, with a command that it reaches
local function carriers_of(project)
  local chosen = {}
  for _, linking in ipairs({ false, true }) do
    for _, step in ipairs(project.steps) do
      local via, best, covered = tablex.makeset(step.via), nil, false
      for _, name in ipairs((#step.sources == 0) == linking and observe.CARRIERS or {}) do
        best, covered = best or (via[name] and name), covered or (via[name] and chosen[name] ~= nil)
      end
      if best and not covered then
        chosen[best] = step
      elseif not best and not linking and #step.sources > 0 then
        return nil
      end
    end
  end
  return chosen
end

---@param project peak.Project
---@return ("plain"|"shim")[] # the ways that may work, best first
function delivery.ways(project)
  local ways = { carriers_of(project) and "plain" or nil }
  for _, step in ipairs(project.steps) do
    if step.called:find("/") and #step.sources > 0 and not compiler_variable(step) then
      if #ways == 0 then
        stop.because(
          "the recipe for %s names %s itself and has no CFLAGS, so flags cannot be delivered. Use $(CC) there.",
          step.target,
          step.called
        )
      end
      return ways
    end
  end
  return tablex.insertvalues(ways, { "shim" })
end

---One line for each folder in which make runs, naming what is compiled there. Objects are named by
---pattern, so that sources added later are covered.
---@param project peak.Project
---@return string
local function target_lines(project)
  local by_dir, lines = { ["."] = {} }, {}
  ---@param dir string
  ---@param target string
  local function add(dir, target)
    local inside = files.within(target, project.base.seen)
    local pattern = (inside or target):gsub("[^/]*(%.l?o)$", "*%1"):gsub("[^/]*%.obj$", "*.obj")
    if dir:match(PLAIN_NAME) and pattern:gsub("%*", ""):match(PLAIN_NAME) then
      local up = path.relpath(project.trees.root, path.abspath(dir))
      by_dir[dir] = by_dir[dir] or {}
      by_dir[dir][inside and ("$(abspath %s)"):format(path.join(up, pattern)) or pattern] = true
    end
  end
  local recursive = false
  for _, step in ipairs(project.steps) do
    local dir = path.relpath(path.abspath(step.make_dir, project.trees.root), uv.cwd())
    add(dir == "" and "." or dir, step.target)
    recursive = recursive or step.make_dir ~= project.trees.subdir
  end
  -- A rule that only calls a sub-make often has no prerequisites of its own.
  for name, kind in pairs(recursive and project.built or {}) do
    if (kind == "archive" or kind == "program") and not name:find("%.libs/") then
      add(".", path.relpath(project.trees.root .. "/" .. name, uv.cwd()))
    end
  end
  for i, dir in ipairs(text.keys(by_dir)) do
    local targets = table.concat(text.keys(by_dir[dir]), " ")
    lines[i] = ("$(call _peak_built,%s,%s): .EXTRA_PREREQS += $(_peak_stamp)"):format(dir, targets)
  end
  return table.concat(lines, "\n")
end

---@param session peak.Session
---@param subject peak.Candidate
---@param top string how the mechanism spells the project's folder
---@param real_root string and the copied folder's real path, quoted for the shell
---@return string
local function profile_lines(session, subject, top, real_root)
  if not subject.profile then
    return ""
  end
  local folder = path.normpath(files.parent(session.settings.fragment) .. "/" .. pgo.FOLDER)
  local options = pgo.use_options(session.project, session.compiler, top .. "/" .. folder, real_root)
  return table.concat({
    ("_peak_use := $(if $(realpath $(_peak_top)/%s/sources.txt),%s,$(warning peak: %s is missing; commit it))"):format(
      folder,
      table.concat(options, " "),
      folder
    ),
    -- GCC names profiles after $PWD, which may lead through a link.
    'export PWD := $(shell cd "$$PWD" && pwd -P)',
  }, "\n")
end

---Options that mark a debug build, less those that the project's usual build has.
---@param compiler peak.Compiler
---@return string[] levels
---@return string[] others
local function debug_marks(compiler)
  local levels, others = {}, {}
  for _, mark in ipairs({ "-O0", "-Og", "-fsanitize=%", "--coverage", "-fprofile-arcs", "-pg" }) do
    local own = compiler:has_own("^" .. mark:gsub("%-", "%%-"):gsub("=%%", "=.*") .. "$") or compiler.level == mark
    local list = mark:match("^%-O") and levels or others
    list[#list + 1] = not own and mark or nil
  end
  return levels, others
end

---@param session peak.Session
---@param subject peak.Candidate
---@param root string the copied folder, relative to the project's
---@return string
local function plain(session, subject, root)
  local carriers, appends, has_level = assert(carriers_of(session.project)), {}, true
  local compiling = tablex.filter(text.keys(carriers), function(name)
    return name ~= "LDFLAGS" and name ~= "CPPFLAGS"
  end)
  for _, name in ipairs(text.keys(carriers)) do
    local read = tablex.find(compiling, name) and { name }
      or tablex.insertvalues({ name }, compiling[1] and compiling or { "CFLAGS" })
    for _, step in ipairs(session.project.steps) do
      local seen = tablex.makeset(assert(text.split(step.seen or "")))
      has_level = has_level
        and (not tablex.find(step.via, name) or next(tablex.intersection(seen, tablex.makeset(read))) ~= nil)
    end
    local variable = compiler_variable(carriers[name])
    if not variable then
      variable = "_peak_compiler_of_" .. name
      appends[#appends + 1] = ("%s := %s"):format(variable, text.quote(carriers[name].called))
    end
    appends[#appends + 1] = ("%%: private override %s += $(call _peak_add,%s,%s)"):format(
      name,
      table.concat(read, " "),
      variable
    )
  end
  local levels, others = debug_marks(session.compiler)
  return fill("plain", {
    profile = profile_lines(
      session,
      subject,
      "$(_peak_top)",
      ("$(call _peak_quote,$(realpath $(_peak_top)/%s))"):format(root)
    ),
    debug = table.concat(tablex.insertvalues(levels, others), " "),
    unoptimised = has_level and "-O0" or "",
    appends = table.concat(appends, "\n"),
  })
end

---@param session peak.Session
---@param subject peak.Candidate
---@param root string
---@return string
local function shim(session, subject, root)
  local names, has_level = {}, true
  for _, step in ipairs(session.project.steps) do
    names[step.called:match("[^/]*$")] = true
    has_level = has_level and (#step.sources == 0 or compilers.level_of(step) ~= "-O0")
  end
  local levels, others = debug_marks(session.compiler)
  return fill("shim", {
    profile = profile_lines(session, subject, '"$$_peak_top"', ('"$$(cd "$$_peak_top/%s" && pwd -P)"'):format(root)),
    unoptimised = has_level and "none" or "",
    debug_case = table.concat(others, "|"):gsub("%%", "*"),
    debug_levels = table.concat(
      tablex.insertvalues(
        { "1none" },
        tablex.imap(function(level)
          return "*" .. level
        end, levels)
      ),
      "|"
    ),
    names = table.concat(text.keys(names), " "),
  })
end

---@param session peak.Session
---@param subject peak.Candidate
---@param way "plain"|"shim"
---@return string
function delivery.lines(session, subject, way)
  local name = path.relpath(path.abspath(session.settings.fragment), uv.cwd())
  local root = path.relpath(session.project.trees.root, uv.cwd())
  local mechanism = candidate.is_empty(subject) and "" or (way == "plain" and plain or shim)(session, subject, root)
  return fill("common", {
    name = name,
    up = path.relpath(uv.cwd(), files.parent(path.abspath(name))),
    targets = target_lines(session.project),
    mechanism = mechanism,
  })
end

return delivery
