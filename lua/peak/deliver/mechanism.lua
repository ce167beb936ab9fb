-- The lines of a fragment that get its flags to the compiler. Plain make appends them to variables
-- that were seen to reach every command; a shim on PATH is for builds where none does.
-- The make text is in make/; this file chooses the parts that a project needs, and fills them in.
local candidate = require("peak.toolchain.candidate")
local compilers = require("peak.toolchain.compiler")
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local lines = require("peak.deliver.lines")
local observe = require("peak.project.observe")
local path = require("pl.path")
local profiles = require("peak.toolchain.profile")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local targets = require("peak.deliver.targets")
local text = require("peak.text")
local tools = require("peak.tools")

local mechanism = {}

---@alias peak.Way "plain"|"shim"

---The sources that peak tunes, as make patterns.
local SOURCES = ""
for _, language in ipairs(languages.all) do
  SOURCES = SOURCES .. (language.compiled and " %" .. table.concat(language.suffixes, " %") or "")
end
SOURCES = SOURCES:sub(2)
---Sources that recipes compile with the C flags, though peak's flags are not for them.
local FOREIGN = "%.s %.S %.asm %.f %.f90 %.F %.F90 %.cu"

---@param name string
---@param values? table<string, string|false> false leaves the placeholder's line out
---@return string
local function fill(name, values)
  local template = assert(files.read(("%s/lua/peak/deliver/make/%s.mk"):format(tools.home, name))):gsub("\r", "")
  local filled = template:gsub("{{([%l_]+)}}", function(key)
    return assert(values)[key] or ""
  end)
  return (filled:gsub("\n\n+", "\n"):gsub("\n$", ""))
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
---@return peak.Way[] # the ways that may work, best first
function mechanism.ways(project)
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

---@param project peak.Project
---@param compiler peak.Compiler
---@param folder string the profile's, from the project's
---@return string
local function profile_lines(project, compiler, folder)
  local root = path.relpath(project.trees.root):gsub("^$", ".")
  local options = profiles.using(project, compiler, "$(_peak.folder)", "$(call _peak.word,$(_peak_build))")
  local build, folders = ("$(realpath %s)"):format(root), targets.sub_makes(project)
  local from_below = ("$(if $(filter %s,$(subst $(_peak_source)/,,$(CURDIR))),$(_peak_source),%s)"):format(
    table.concat(folders, " "),
    build
  )
  return fill("profile", {
    folder = folder,
    -- Make may be started in a sub-make's folder; any other is the top of a build outside the tree.
    build = folders[1] and root == "." and #from_below < lines.WIDTH - 50 and from_below or build,
    use = table.concat(lines.pack(options, "_peak.use := %s", "_peak.use += %s"), "\n"),
  })
end

---One line for each compiler, which appends to the variables that reach it.
---@param project peak.Project
---@return string[]
---@return boolean # whether those variables show the -O option of every command
local function appends(project)
  local carriers, groups, result, shows_level = assert(carriers_of(project)), {}, {}, true
  for _, name in ipairs(text.keys(carriers)) do
    local variable = compiler_variable(carriers[name]) or "_peak.real-" .. carriers[name].called:match("[%w+.-]*$")
    if not groups[variable] and variable:match("^_") then
      table.insert(result, ("%s := %s"):format(variable, lines.escape(text.quote(carriers[name].called))))
    end
    groups[variable] = tablex.insertvalues(groups[variable] or {}, { name })
  end
  for _, variable in ipairs(text.keys(groups)) do
    local names, read = table.concat(groups[variable], " "), tablex.makeset(groups[variable])
    for _, step in ipairs(project.steps) do
      if next(tablex.intersection(tablex.makeset(step.via), tablex.makeset(groups[variable]))) then
        local seen = assert(text.split(step.seen or ""))
        local own = tablex.find_if(seen, function(name)
          return read[name] or tablex.find(step.via, name)
        end)
        shows_level = shows_level and #seen > 0
        read[seen[own or 1] or groups[variable][1]] = true
      end
    end
    local add = ("$(call _peak.add,%s,%s)"):format(variable, table.concat(text.keys(read), " "))
    local line = groups[variable][2] and "$(foreach _v,%s,$(eval %%: private override $(_v) += $%s))"
    table.insert(result, (line or "%%: private override %s += %s"):format(names, add))
  end
  return result, shows_level
end

---@param project peak.Project
---@return integer # how many folders above the project's may hold sources
local function depth_of(project)
  return project.trees.subdir == "." and 0 or select(2, project.trees.subdir:gsub("[^/]+", ""))
end

---@param name string the fragment's
---@param above integer
---@return string
local function source_lines(name, above)
  local result, up =
    { "# Where the project is, as the first make finds it." }, name:gsub("[^/]*$", ""):gsub("[^/]+", "..")
  for depth = 0, above do
    table.insert(result, fill("source", { depth = depth > 0 and tostring(depth), up = up .. ("../"):rep(depth) }))
  end
  return table.concat(result, "\n")
end

---@class peak.Parts what both ways fill in alike
---@field identity string matches what names a compiler in its own words
---@field words string
---@field debug string[]
---@field quiet boolean there are no flags, so none are missed under another compiler

---@param project peak.Project
---@param parts peak.Parts
---@param by_file boolean
---@return string
local function through_variables(project, parts, by_file)
  local appending, shows_level = appends(project)
  local names = { "_peak.name = $(subst $(_peak_source)/,,$(_peak.path))" }
  for depth = 1, depth_of(project) do
    table.insert(
      names,
      ("_peak.name += $(subst $(_peak_source%d)/,%s,$(_peak.path))"):format(depth, ("../"):rep(depth))
    )
  end
  return (by_file and fill("by-file", { sources = SOURCES, names = table.concat(names, "\n") }) .. "\n" or "")
    .. fill("variables", {
      skip = table.concat(parts.debug, " ") .. " " .. FOREIGN,
      identity = parts.identity,
      warn = not parts.quiet
        and "$(warning peak: the flags are for $(peak_compiler), not for $1; building untuned)$(eval _peak.warn :=)",
      words = parts.words .. (by_file and " $(_peak.own)" or " $(value peak_flags.$<)"),
      no_level = shows_level and "-O0",
      appends = table.concat(appending, "\n"),
    })
end

---@param project peak.Project
---@param parts peak.Parts
---@return string stamp
---@return string flags
local function through_shim(project, parts)
  local names, has_level, levels, others = {}, true, "", {}
  for _, step in ipairs(project.steps) do
    names[step.called:match("[^/]*$")] = true
    has_level = has_level and (#step.sources == 0 or compilers.level_of(step) ~= "-O0")
  end
  for _, mark in ipairs(parts.debug) do
    if mark:match("^%-O") then
      levels = levels .. "|*," .. mark
    else
      others[#others + 1] = mark:gsub("%%", "*")
    end
  end
  local values = tablex.merge(parts, {
    names = table.concat(text.keys(names), " "),
    no_level = has_level and "none",
    debug = table.concat(others, "|"),
    debug_levels = levels,
    sources = SOURCES:gsub("%%", "*"):gsub(" ", "|"),
  }, true)
  return fill("shim-stamp", values), fill("shim", values)
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param subject peak.Candidate
---@param name string the fragment's, from the project's folder
---@param way peak.Way
---@return string
function mechanism.lines(project, compiler, subject, name, way)
  local spelt = candidate.spell(subject)
  local by_file, shim = next(spelt.files) ~= nil, way == "shim"
  local parts = {
    identity = ("\\w+ version %s|Target: \\w+"):format(spelt.profile and "[0-9]+.[0-9]+" or "[0-9]+"),
    words = (spelt.profile and "$(_peak.use) " or "") .. "$(peak_flags)",
    debug = compiler:debug_marks(),
    quiet = #subject == 0,
  }
  local stamp, flags = fill("stamp"), not shim and through_variables(project, parts, by_file)
  if shim then
    stamp, flags = through_shim(project, parts)
  end
  local folder = path.normpath(files.parent(name) .. "/" .. profiles.FOLDER)
  return fill("common", {
    self = fill(project.nested and "sub-makes" or "alone"),
    stamp = stamp,
    targets = targets.lines(project, shim),
    source = (by_file or shim or spelt.profile) and source_lines(name, by_file and depth_of(project) or 0),
    files = (by_file or shim) and fill("files"),
    profile = spelt.profile and profile_lines(project, compiler, folder),
    flags = flags,
  })
end

return mechanism
