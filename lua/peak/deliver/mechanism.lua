-- The lines of a fragment that get its flags to the compiler. Plain make appends them to variables
-- that were seen to reach every command; a shim on PATH is for builds where none does.
-- The make text is in make/; this file chooses the parts that a project needs, and fills them in.
local candidate = require("peak.toolchain.candidate")
local compilers = require("peak.toolchain.compiler")
local fill = require("peak.deliver.template")
local levers = require("peak.deliver.levers")
local lines = require("peak.deliver.lines")
local observe = require("peak.project.observe")
local files = require("peak.files")
local profiles = require("peak.toolchain.profile")
local sources = require("peak.deliver.sources")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local targets = require("peak.deliver.targets")
local text = require("peak.text")

local mechanism = {}

---@alias peak.Way "plain"|"shim"

---@param step peak.Step
---@return string? # the make variable that names its compiler
local function compiler_variable(step)
  for _, name in ipairs({ "cc", "cxx", "fc" }) do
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

---One line for each compiler, which appends to the variables that reach it.
---@param project peak.Project
---@return string[]
---@return boolean # whether those variables show the -O option of every command
local function appends(project)
  local carriers, groups, result, shows_level = assert(carriers_of(project)), {}, {}, true
  for _, name in ipairs(text.keys(carriers)) do
    local variable = compiler_variable(carriers[name]) or ("_peak.real-" .. carriers[name].called:match("[%w+.-]*$"))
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

---@param block peak.Block
---@return boolean
local function has_files(block)
  return next(candidate.spell(block.candidate).files) ~= nil
end

---@param project peak.Project
---@param block peak.Block
---@return string[] # make text for what goes on every command
local function words_of(project, block)
  return tablex.insertvalues(levers.words(project, block), { ("$(peak_flags%s)"):format(block.tag) })
end

---@param project peak.Project
---@param all peak.Block[]
---@return peak.Unfit?
local function unfit_of(project, all)
  return sources.unfit(
    project,
    tablex.imap(function(block)
      return block.candidate
    end, all)
  )
end

---@param all peak.Block[]
---@return string
local function tuned_for(all)
  local names = tablex.imap(function(block)
    return ("$(peak_compiler%s)"):format(block.tag)
  end, all)
  return "the flags are for " .. table.concat(names, " or ")
end

---Each block asks whether the compiler is its own, and otherwise leaves the answer to the next.
---@param project peak.Project
---@param all peak.Block[]
---@param by_file boolean
---@return string
local function block_variables(project, all, by_file)
  local result = {}
  for i, block in ipairs(all) do
    local tag, words = block.tag, words_of(project, block)
    table.insert(words, (by_file and "$(call _peak.own,%s)" or "$(value peak_flags%s.$<)"):format(tag))
    if levers.has_allocator(block) then
      table.insert(words, ("$(call _peak.malloc,$(value peak_malloc%s),$1,$2)"):format(tag))
    end
    local name = "_peak.words" .. tag
    local is_long = #words > 2 or #all > 1
    result[i] = fill("variables-block", {
      tag = tag,
      version = block.profile and "\\w+.\\w+" or "\\w+",
      compiler = (#all > 1 and "$(or $(value peak_compiler%s),-)" or "$(peak_compiler%s)"):format(tag),
      otherwise = all[i + 1] and "_peak.tuned" .. all[i + 1].tag or "_peak.warn",
      long = is_long and table.concat(lines.pack(words, name .. " = %s", name .. " += %s"), "\n"),
      words = is_long and ("$(%s)"):format(name) or table.concat(words, " "),
    })
  end
  return table.concat(result, "\n")
end

---@param project peak.Project
---@param all peak.Block[]
---@param debug string[]
---@param by_file boolean
---@return string
local function through_variables(project, all, debug, by_file)
  local appending, shows_level = appends(project)
  local unfit, first = unfit_of(project, all), ("$(_peak.tuned%s)"):format(all[1].tag)
  local names = { "_peak.name = $(subst $(_peak_source)/,,$(_peak.path))" }
  for depth = 1, depth_of(project) do
    table.insert(
      names,
      ("_peak.name += $(subst $(_peak_source%d)/,%s,$(_peak.path))"):format(depth, ("../"):rep(depth))
    )
  end
  -- Without flags, none are missed under another compiler.
  local is_quiet = #all == 1 and #all[1].candidate == 0 and not all[1].profile
  return (
    by_file and fill("by-file", { sources = sources.tuned(project), names = table.concat(names, "\n") }) .. "\n" or ""
  )
    .. (tablex.find_if(all, levers.has_allocator) and levers.allocator_by_variables(project) .. "\n" or "")
    .. fill("variables", {
      skip = table.concat(debug, " ") .. " " .. sources.foreign(project),
      warn = not is_quiet
        and ("$(warning peak: %s, not for $1; building untuned)$(eval _peak.warn :=)"):format(tuned_for(all)),
      blocks = block_variables(project, all, by_file),
      unfit = unfit and sources.unfit_variable(unfit),
      first = unfit and ("$(filter-out $(_peak.unfit),%s)"):format(first) or first,
      no_level = shows_level and "-O0",
      appends = table.concat(appending, "\n"),
    })
end

---@param project peak.Project
---@param all peak.Block[]
---@param debug string[]
---@return string stamp
---@return string flags
local function through_shim(project, all, debug)
  local names, has_level, levels, others, blocks = {}, true, "", {}, {}
  local by_fc = false
  for _, step in ipairs(project.steps) do
    names[step.called:match("[^/]*$")], by_fc = true, by_fc or compiler_variable(step) == "FC"
    has_level = has_level and (#step.sources == 0 or compilers.level_of(step) ~= "-O0")
  end
  for _, mark in ipairs(debug) do
    if mark:match("^%-O") then
      levels = levels .. "|*," .. mark
    else
      others[#others + 1] = mark:gsub("%%", "*")
    end
  end
  local before, within = levers.by_shim(project, all)
  local unfit = unfit_of(project, all)
  local dropping = unfit and sources.unfit_script(unfit)
  for i, block in ipairs(all) do
    local words = table.concat(words_of(project, block), " ")
    blocks[i] = fill("shim-block", { tag = block.tag, words = words, levers = within[block], unfit = dropping })
  end
  local values = {
    names = table.concat(text.keys(names), " "),
    no_level = has_level and "none",
    debug = table.concat(others, "|"),
    debug_levels = levels,
    variables = by_fc and "CC CXX FC" or "CC CXX",
    sources = sources.tuned(project):gsub("%%", "*"):gsub(" ", "|"),
    levers = before,
    blocks = table.concat(blocks, "\n"),
    warn = tuned_for(all),
  }
  return fill("shim-stamp", values), fill("shim", values)
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param all peak.Block[] in the order of their tags
---@param name string the fragment's, from the project's folder
---@param way peak.Way
---@return string
function mechanism.lines(project, compiler, all, name, way)
  local by_file, shim, debug = tablex.find_if(all, has_files) ~= nil, way == "shim", compiler:debug_marks()
  local stamp, flags = fill("stamp"), not shim and through_variables(project, all, debug, by_file)
  if shim then
    stamp, flags = through_shim(project, all, debug)
  end
  local lever_lines = levers.common(project, all, name)
  return fill("common", {
    self = fill(project.nested and "sub-makes" or "alone"),
    source = (by_file or shim or lever_lines) and source_lines(name, by_file and depth_of(project) or 0),
    levers = lever_lines,
    stamp = stamp,
    targets = targets.lines(project, shim or tablex.find_if(all, levers.is_staged) ~= nil),
    files = (by_file or shim) and fill("files"),
    flags = flags,
    automake = files.kind("Makefile.am")
      and fill("automake", { name = name, profile = name:gsub("[^/]*$", profiles.FOLDER, 1) }),
  })
end

return mechanism
