-- The back end for CMake: a file for the end of the top CMakeLists.txt, which adds the flags to the
-- targets defined by then. The CMake text is in cmake/; this file chooses the parts that a project needs.
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local generated = require("peak.project.generated")
local levers = require("peak.deliver.levers")
local lines = require("peak.deliver.lines")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local profiles = require("peak.toolchain.profile")
local sources = require("peak.deliver.sources")
local source_languages = require("peak.toolchain.languages")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")

local OPENING = "# Compiler flags tuned by peak. Commit this file; `cmake -DPEAK_TUNED=no` builds without them."
local DIVIDE = "#\n# You may edit the flags above. The rest delivers them, and needs nothing of peak (checksum %s)."
local LANGUAGES = { c = "C", ["c++"] = "CXX" }

---@param name string
---@param values? table<string, string|false|nil> false leaves the placeholder's line out
---@return string
local function fill(name, values)
  local template = assert(files.read(("%s/lua/peak/deliver/cmake/%s.cmake"):format(tools.home, name))):gsub("\r", "")
  local filled = template:gsub("{{([%l_]+)}}", function(key)
    return assert(values)[key] or ""
  end)
  return (filled:gsub("\n\n+", "\n"):gsub("\n$", ""))
end

---@param shell_text string
---@return string # one argument of a CMake command
local function argument(shell_text)
  return shell_text:match("^[%w_@%%+=:,./-]+$") or ('"%s"'):format((shell_text:gsub('[\\"$;]', "\\%0")))
end

---@param name string
---@param compiler peak.Compiler
---@param words string[] compiler arguments
---@return string[]
local function assignment(name, compiler, words)
  local flags = tablex.imap(argument, options.group(compiler:resolve(words)))
  return lines.pack(flags[1] and flags or { '""' }, ("set(%s %%s)"):format(name), ("list(APPEND %s %%s)"):format(name))
end

---@param project peak.Project
---@return string # empty if none was set
local function build_type(project)
  return generated.cmake_variable(project.base.root .. "/" .. project.build_dir, "CMAKE_BUILD_TYPE") or ""
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param id string
---@return string
local function profile_lines(project, compiler, id)
  local words = tablex.imap(function(word)
    return word:find("$", 1, true) and ([["\"%s\""]]):format(word) or word
  end, profiles.using(project, compiler, profiles.folder(project, id), "${build}", "${profile}"))
  table.insert(words, "-DPEAK_PROFILE=${peak_profile}")
  local use = lines.pack(words, "    set(use %s)", "    list(APPEND use %s)")
  table.insert(use, "    list(PREPEND peak_flags ${use})")
  return fill("profile", {
    folder = profiles.FOLDER,
    bytes = tostring(profiles.bytes(profiles.folder(project, id))),
    suffix = profiles.SUFFIXES[compiler.family],
    use = table.concat(use, "\n"),
  })
end

---@param project peak.Project
---@param spelt peak.Spelt
---@return string # lines that keep each flag to the languages that it fits
local function unfit_lines(project, spelt)
  local unfit, result = sources.unfit(project, { candidate.parse({ flags = spelt.flags }) }), ""
  if not unfit then
    return result
  end
  for i, words in ipairs({ unfit.for_fortran, unfit.for_others }) do
    for _, word in ipairs(words) do
      local line = '  string(REPLACE " %s " " $<$<COMPILE_LANGUAGE:%s>:%s> " flags " ${flags} ")\n'
      result = result .. line:format(word, i == 1 and "C,CXX" or "Fortran", word)
    end
  end
  return result
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param spelt peak.Spelt
---@param name string
---@param way string
---@return string
local function mechanism(project, compiler, spelt, name, way)
  local languages, own = {}, {}
  for _, language in ipairs(text.keys(compiler.languages)) do
    language = LANGUAGES[language] or "Fortran"
    if not tablex.find(languages, language) then
      table.insert(languages, language)
      table.insert(own, ("${CMAKE_%s_FLAGS} ${CMAKE_%s_FLAGS_${type}}"):format(language, language))
    end
  end
  local build_dir = path.relpath(path.abspath(project.build_dir, project.trees.root))
  return fill("mechanism", {
    languages = table.concat(languages, " "),
    language_list = table.concat(languages, ","),
    version = spelt.profile and "[0-9]+.[0-9]+" or "[0-9]+",
    severity = (spelt.flags[1] or next(spelt.files) or spelt.profile or spelt.malloc) and "WARNING" or "VERBOSE",
    own = table.concat(own, " "),
    debug = table.concat(compiler:debug_marks(), "|"):gsub("%%", ""):gsub(".+", "(^|[ ;])(%0)"),
    on = build_type(project):lower() == "debug" and "1" or "$<NOT:$<CONFIG:Debug>>",
    profile = spelt.profile and profile_lines(project, compiler, spelt.profile),
    malloc = spelt.malloc and fill("malloc", { link = levers.allocator_option("${peak_malloc}") }),
    compile = unfit_lines(project, spelt) .. fill(way),
    files = fill("files", {
      build_dir = build_dir:match("^[%w_./-]+$") or "build",
      up = name:gsub("[^/]*$", ""):gsub("[^/]+/", "/.."),
    }),
  })
end

---@type peak.Backend
return {
  read = require("peak.deliver.read_cmake"),
  lacks = { compiler = true },
  ways = function()
    return { "targets", "sources" }
  end,
  render = function(project, compiler, subject, claim, name, way)
    local spelt = candidate.spell(subject, true)
    local result = tablex.insertvalues(fragments.header(OPENING, compiler, subject, claim), {
      ("set(peak_format %d)"):format(fragments.FORMAT),
      ('set(peak_compiler "%s")'):format(compiler:identity(spelt.profile ~= nil)),
      ('set(peak_build_type "%s") # used if none is chosen'):format(#subject > 0 and build_type(project) or ""),
    })
    tablex.insertvalues(result, assignment("peak_flags", compiler, spelt.flags))
    for _, file in ipairs(text.keys(spelt.files)) do
      local words = options.fitting(spelt.files[file], (source_languages.of(file) or {}).fortran)
      tablex.insertvalues(result, assignment("peak_flags." .. file, compiler, words))
    end
    for _, field in ipairs({ "malloc", "profile" }) do
      if spelt[field] then
        table.insert(result, ("set(peak_%s %s)"):format(field, spelt[field]))
      end
    end
    local rest = mechanism(project, compiler, spelt, name, way)
    return table.concat(tablex.insertvalues(result, { DIVIDE:format(fragments.checksum(rest)), rest, "" }), "\n")
  end,
  engage = function(project, tree, name)
    local list = files.parent(name) .. "/CMakeLists.txt"
    local content = files.read(project.trees:file(tree, list)) or ""
    files.write(assert(project.trees:place(tree, list)), ("%s\ninclude(%s)\n"):format(content, path.basename(name)))
  end,
  instruction = function(_, name)
    local list = path.normpath(files.parent(name) .. "/CMakeLists.txt")
    return ("end %s with `include(%s OPTIONAL)`"):format(list, path.basename(name))
  end,
  reminder = "Run cmake again in a build folder that is older than the file.",
}
