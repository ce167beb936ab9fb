-- A candidate as the data that the wrapper reads: the same lines go into a result and into a variant's build.
local candidate = require("peak.toolchain.candidate")
local commands = require("peak.toolchain.commands")
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local levers = require("peak.toolchain.levers")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local safeguards = require("peak.toolchain.safeguards")
local tablex = require("pl.tablex")
local text = require("peak.text")
local utils = require("pl.utils")

local choices = {}

---Sources with equal flags share a line until it is about this long.
local LINE_WIDTH = 100
---The options for which wrapper/rules.sh leaves a command alone.
local UNUSUAL = { "^%-fsanitize=", "^%-fprofile%-", "^%-%-coverage$", "^%-pg$", "^%-mx?32$", "^%-%-?target" }

---@class peak.Variable one variable of a result
---@field name string without peak_ and the block's tag: flags, keep, level and so on
---@field sources string? for flags, the sources that get them, with commas between
---@field words string[] compiler arguments, in which `native` is not yet resolved; or other plain words

---@param pattern string as make has them
---@param name string
---@return boolean
function choices.matches(pattern, name)
  return name:find("^" .. utils.escape(pattern):gsub("%%%%", ".*", 1) .. "$") ~= nil
end

---A source that the build generates in a folder of its own is named by a pattern, since that folder may be anywhere.
---@param project peak.Project
---@param source peak.Source|peak.Named
---@return string # its name in a result, from the result's folder
local function name_of(project, source)
  local in_build = project.build_dir ~= project.trees.subdir and files.within(source.key, project.build_dir)
  if in_build and project.built[source.key] then
    return "%/" .. in_build
  end
  return path.relpath(path.abspath(source.path), project.result_dir)
end

---@param project peak.Project
---@param fortran boolean
---@return string? # patterns for the project's sources that are in Fortran, or that are not
local function suffix_patterns(project, fortran)
  local found = {}
  for _, source in ipairs(project.sources) do
    if ((languages.of(source.key) or {}).fortran or false) == fortran then
      found["%" .. path.extension(source.key)] = true
    end
  end
  return next(found) and table.concat(text.keys(found), ",")
end

---@param words string[]
---@param trait string
---@return string[]
local function having(words, trait)
  return tablex.filter(words, function(word)
    return options.traits(word)[trait]
  end)
end

---Where a project has Fortran beside C or C++, a flag that one of them refuses is given to the other's sources.
---@param project peak.Project
---@param words string[]
---@return peak.Variable[]
local function common_lines(project, words)
  local fortran, others = suffix_patterns(project, true), suffix_patterns(project, false)
  local lines = { { name = "flags", words = words } }
  if fortran then
    lines[1].words = options.fitting(words, true)
    local only_fortran, not_fortran = having(words, "fortran"), having(words, "not_fortran")
    if others and only_fortran[1] then
      lines[1].words = options.fitting(lines[1].words, false)
      table.insert(lines, { name = "flags", sources = fortran, words = only_fortran })
    end
    if others and not_fortran[1] then
      table.insert(lines, { name = "flags", sources = others, words = not_fortran })
    end
  end
  return lines
end

---@param project peak.Project
---@param by_source table<string, string[]>
---@return peak.Variable[]
local function source_lines(project, by_source)
  local lines, open = {}, {}
  for _, file in ipairs(text.keys(by_source)) do
    local source = project.source_at[file]
    local words = options.fitting(by_source[file], (languages.of(file) or {}).fortran)
    local flags, name = text.join(words), source and name_of(project, source) or file
    if open[flags] and #open[flags].sources + #name + #flags <= LINE_WIDTH then
      open[flags].sources = open[flags].sources .. "," .. name
    elseif words[1] then
      open[flags] = { name = "flags", sources = name, words = words }
      table.insert(lines, open[flags])
    end
  end
  return lines
end

---@param word string
---@return string? # the same for -fx, -fno-x and -fx=1; and for all the options that choose instructions
local function subject_of(word)
  if word:match("^%-m") then
    return word ~= "-mllvm" and "-m" or nil
  end
  return word:gsub("^%-fno%-", "-f"):match("^%-f[^=]*")
end

---@param compiler peak.Compiler
---@param words string[] all that the candidate adds
---@return string[] # the options of most compiles that the wrapper would otherwise take for a decision against them
local function usual_words(compiler, words)
  local subjects, usual = {}, {}
  for _, word in ipairs(words) do
    subjects[subject_of(word) or ""] = true
  end
  for _, flag in ipairs(text.keys(compiler.own)) do
    local word = assert(text.split(flag))[1]
    local matters = subjects[subject_of(word) or false]
      or tablex.find_if(UNUSUAL, function(pattern)
        return word:find(pattern)
      end)
    if matters and 2 * compiler.own[flag] > compiler.compiles then
      tablex.insertvalues(usual, assert(text.split(flag)))
    end
  end
  return usual
end

---The wrapper matches a pattern only below the result's folder, so any other is replaced by the sources that it names.
---@param project peak.Project
---@return string[]
local function kept_names(project)
  local names = {}
  for _, pattern in ipairs(project.keep) do
    local relative = path.relpath(path.abspath(pattern), project.result_dir)
    if pattern:match("^%%") or not relative:match("^%.%./.*%%") then
      table.insert(names, pattern:match("^%%") and pattern or relative)
    else
      for _, source in ipairs(project.sources) do
        if choices.matches(pattern, source.path) then
          table.insert(names, name_of(project, source))
        end
      end
    end
  end
  return names
end

---@param project peak.Project
---@param sources peak.Named[]
---@return string[] # each once; a character that a result cannot hold, and what follows it, is left to a pattern
local function spared_names(project, sources)
  local names = {}
  for _, source in ipairs(sources) do
    names[name_of(project, source):gsub("^%%?(.-)[^%w_./+%%-].*", "%1%%")] = true
  end
  return text.keys(names)
end

---@param project peak.Project
---@param compiler peak.Compiler the one that builds the candidate
---@param subject peak.Candidate
---@return table<string, string[]> # the variables that keep the program the same, by name
function choices.safeguards(project, compiler, subject)
  local found = safeguards.of(project, compiler:under(candidate.NONE), subject)
  local variables = {
    safe_flags = found.flags,
    safe_fortran = found.fortran,
    safe_no_lto = spared_names(project, found.lto),
    safe_untuned = spared_names(project, found.all),
    safe_twins = { found.twins and "yes" or nil },
  }
  for _, more in ipairs(levers.answers("safeguards", subject, project, compiler)) do
    tablex.update(variables, more)
  end
  return variables
end

---Every link that optimises makes the hot code again. Where objects have twins, the other programs can do without.
---@param project peak.Project
---@param compiler peak.Compiler the one that builds the candidate
---@param subject peak.Candidate
---@return string[] # the names of the only programs that get its link-time optimisation; empty if all do
function choices.hot_programs(project, compiler, subject)
  local has_twins = safeguards.of(project, compiler:under(candidate.NONE), subject).twins
  return has_twins and candidate.having(subject, "confines") and project.loaded_programs or {}
end

---@param project peak.Project
---@param compiler peak.Compiler the one that builds the candidate
---@param subject peak.Candidate
---@return peak.Variable[] # in the order in which a result shows them
function choices.lines(project, compiler, subject)
  local spelt = candidate.spell(subject, true)
  local lines = { { name = "compiler", words = assert(text.split(compiler:identity())) } }
  ---@param name string
  ---@param words string[]
  local function add(name, words)
    if words[1] then
      table.insert(lines, { name = name, words = words })
    end
  end
  add("switch", spelt.compiler and { spelt.compiler, commands.cxx_of(spelt.compiler) } or {})
  tablex.insertvalues(lines, common_lines(project, spelt.flags))
  tablex.insertvalues(lines, source_lines(project, spelt.files))
  local hot = {}
  for file in (spelt.hot or ""):gmatch("[^,]+") do
    table.insert(hot, project.source_at[file] and name_of(project, project.source_at[file]) or file)
  end
  add("hot", hot)
  add("hot_programs", choices.hot_programs(project, compiler, subject))
  add("malloc", { spelt.malloc })
  add("profile", { spelt.profile })
  local safe = choices.safeguards(project, compiler, subject)
  for _, name in ipairs(text.keys(safe)) do
    add(name, safe[name])
  end
  add("keep", kept_names(project))
  add("level", { compiler.level_word })
  add("usual", usual_words(compiler, candidate.words(subject)))
  return lines
end

---@param project peak.Project
---@param name string as a result has it
---@return string[] # the paths of the sources that it names; if there is none, the path that one would have
local function paths_of(project, name)
  local pattern, paths = name:match("^%%") and name or path.relpath(path.abspath(name, project.result_dir)), {}
  for _, source in ipairs(pattern:find("%", 1, true) and project.sources or {}) do
    if choices.matches(pattern, source.path) then
      table.insert(paths, source.path)
    end
  end
  return paths[1] and paths or { pattern }
end

---The inverse of `choices.lines` for the names of sources.
---@param project peak.Project
---@param subject peak.Candidate as a result has it
---@return peak.Candidate # that names sources by their paths
function choices.in_project(project, subject)
  local spelt, hot = candidate.spell(subject), {}
  for name in (spelt.hot or ""):gmatch("[^,]+") do
    tablex.insertvalues(hot, paths_of(project, name))
  end
  local found = tablex.merge(spelt, { files = {}, hot = hot[1] and table.concat(hot, ",") }, true)
  for _, name in ipairs(text.keys(spelt.files)) do
    for _, flag in ipairs(spelt.files[name]) do
      local traits = options.traits(flag:match("%S*"))
      if not (name:match("^%%%.%w+$") and (traits.fortran or traits.not_fortran)) then
        for _, file in ipairs(paths_of(project, name)) do
          found.files[file] = tablex.insertvalues(found.files[file] or {}, { flag })
        end
      elseif not tablex.find(found.flags, flag) then
        table.insert(found.flags, flag)
      end
    end
  end
  return candidate.parse(found)
end

return choices
