-- Compiles a hot file to assembly: the user's compiler, with the command that the build was seen to
-- use, and whatever the wrapper adds to that for a candidate. A C or C++ source is included, unedited, by a file that
-- keeps the sections out of line.
local assembly = require("peak.rate.section.assembly")
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local tablex = require("pl.tablex")
local text = require("peak.text")
local words_of = require("peak.build.words")

local units = {}

---By language: a file to include the source in, and a line for it that keeps a function whole.
local KEEPERS = {
  c = { "keeper.c", "extern __typeof__(SYMBOL) SYMBOL __attribute__((noipa, used));" },
  ["c++"] = { "keeper.cc", 'static void peak_keptSYMBOL() __attribute__((alias("SYMBOL"), used));' },
}

---@class peak.SectionFile
---@field path string as candidates name it
---@field key string
---@field language string c, c++ or fortran
---@field dir string where it is compiled, from the tree's root
---@field compiler string
---@field source string as the command names it
---@field arguments string[] without the source and the outputs
---@field compile_s number
---@field text string? stands in for the source: a copy with loops made into functions
---@field loops table<string, string>? the function that each of those came from

---@class peak.Compilation
---@field file peak.SectionFile
---@field words? string[] added to the project's own
---@field subject? peak.Candidate as far as it concerns the file; without one, the wrapper does not run
---@field sections string[]
---@field copy? string text to compile in place of the file's

---@param project peak.Project
---@param source peak.Source
---@return peak.SectionFile?
---@return string? why it cannot hold sections
function units.file(project, source)
  local steps = tablex.filter(project.steps, function(step)
    return tablex.find(step.sources, source.key) ~= nil
  end)
  local step = steps[1]
  if #steps > 1 or step.link or not source.alone then
    return nil, source.path .. " is not compiled exactly once, by a command of its own"
  end
  local file = { path = source.path, key = source.key, dir = step.dir, compiler = step.compiler, arguments = {} }
  local seen = project.base.seen
  for i, word in ipairs(step.arguments) do
    local traits, before = options.traits(word), options.traits(step.arguments[i - 1] or "")
    local is_output_name = before.names_output and before.takes_value
    if path.abspath(word, path.abspath(step.dir, seen)) == path.abspath(source.key, seen) then
      file.source = word
    elseif not (is_output_name or word == "-c" or traits.names_output or traits.dependencies) then
      file.arguments[#file.arguments + 1] = word
    end
  end
  local language = assert(languages.of(source.key))
  file.compile_s, file.language = source.compile_s, language.fortran and "fortran" or language.name
  if file.language == "c" and step.called:find("++", 1, true) then
    file.language = "c++"
  end
  return file.source and file or nil, source.path .. " is compiled through a link"
end

---A job that runs in the baseline's tree, and writes only to the work folder.
---@param project peak.Project
---@param index integer
---@param file peak.SectionFile
---@param line string
---@return peak.BuildJob
function units.job(project, index, file, line)
  local tree = tablex.merge(project.trees:tree("section" .. index), { root = project.base.root }, true)
  tree.seen, tree.dir = project.base.seen, path.abspath(file.dir, project.base.seen)
  -- Through the environment, where paths into the work folder are left as they are.
  return { tree = tree, command = 'eval "$_PEAK_LINE"', env = { _PEAK_LINE = line } }
end

---@param file peak.SectionFile
---@param copy string? text in its place
---@param copy_path string where to write that
---@return string[] # the file to read, then what makes it find the source's headers
function units.source_words(file, copy, copy_path)
  if not copy then
    return { file.source }
  end
  files.write(copy_path, copy)
  return { copy_path, "-iquote", file.source:match("^(.*)/") or "." }
end

---The wrapper judges the project's own command, and then starts a script that makes the assembly with its additions.
local COMPILE = "set -f\nIFS=$(printf '\\t')\nexec %s $_peak_added %s\n"

---@param builder peak.Builder
---@param folder string for all that the command writes
---@param order peak.Compilation
---@return string
local function command_for(builder, folder, order)
  local file, copy = order.file, order.copy or order.file.text
  local keeper, before, after = KEEPERS[file.language], {}, { file.source }
  files.make_folder(folder)
  if keeper then
    local lines = tablex.imap(function(symbol)
      return (keeper[2]:gsub("SYMBOL", symbol))
    end, order.sections)
    files.write(folder .. "/" .. keeper[1], table.concat(lines, "\n") .. "\ntypedef int peak_section_file;\n")
    before = units.source_words(file, copy and ("#line 1 %q\n"):format(file.source) .. copy, folder .. "/copy.h")
    after = { "-include", table.remove(before, 1), folder .. "/" .. keeper[1] }
  end
  local own = keeper and file.arguments or options.with_modules_in(folder, file.arguments)
  local added = options.fitting(order.words or {}, not keeper)
  local first = text.join(tablex.reduce(tablex.insertvalues, { before, own, added }, { file.compiler }))
  local last = text.join(tablex.insertvalues(after, { "-w", "-g0", "-S", "-o", folder .. "/unit.s" }))
  if #(order.subject or {}) == 0 then
    return first .. " " .. last
  end
  local _, wrapper = words_of(order.subject, builder.project, builder.compiler, builder.project.base)
  files.write(folder .. "/wrapper", wrapper)
  files.write(folder .. "/compile", COMPILE:format(first, last))
  local argv = { "env", "_peak_cc=" .. file.compiler, "sh", "-f", folder .. "/wrapper", "sh", folder .. "/compile" }
  return text.join(tablex.reduce(tablex.insertvalues, { file.arguments, { "-c", file.source } }, argv))
end

---@param builder peak.Builder
---@param file peak.SectionFile
---@param copy string text to compile in its place
---@param words string[] added to the project's own
---@return string? # the object; nil if it does not compile
function units.object(builder, file, copy, words)
  local stem = builder.project.trees.annex .. "/tmp/" .. text.digest(file.path .. copy .. text.join(words))
  local source = units.source_words(file, ("#line 1 %q\n"):format(file.source) .. copy, stem .. ".c")
  local argv = tablex.insertvalues(tablex.insertvalues({ file.compiler }, source), file.arguments)
  tablex.insertvalues(tablex.insertvalues(argv, builder.compiler:resolve(words)), { "-c", "-o", stem .. ".o" })
  local job = units.job(builder.project, 1, file, text.join(argv))
  return builder.project.make:run({ job }, builder.clock:ends_at())[1].ok and stem .. ".o" or nil
end

---@class peak.Compiled
---@field unit peak.Unit?
---@field why string? it did not compile

---@param builder peak.Builder
---@param orders peak.Compilation[]
---@param known table<string, peak.Compiled> earlier results, which this adds to
---@return peak.Compiled[]
function units.compile(builder, orders, known)
  local project, keys, jobs, stems, by_id = builder.project, {}, {}, {}, {}
  for i, order in ipairs(orders) do
    local added = text.join(order.words or {}) .. candidate.key(order.subject or {})
    local parts = { order.file.path, added, table.concat(order.sections, " "), order.copy or order.file.text }
    keys[i] = text.digest(table.concat(parts, "\0"))
    if not known[keys[i]] and not tablex.find(stems, keys[i]) then
      stems[#stems + 1] = keys[i]
      local line = command_for(builder, project.trees.annex .. "/tmp/" .. keys[i], order)
      local job = units.job(project, #stems, order.file, line)
      job.timeout_s, jobs[#stems] = 2 * tonumber(project.make.env._PEAK_COMPILE_S), job
    end
  end
  for _, compiled in pairs(known) do
    by_id[compiled.unit and compiled.unit.id or ""] = compiled.unit
  end
  for i, outcome in ipairs(#jobs > 0 and project.make:run(jobs, builder.clock:ends_at()) or {}) do
    local stem = project.trees.annex .. "/tmp/" .. stems[i]
    if outcome.ok then
      local source = assert(files.read(stem .. "/unit.s")):gsub('%s*%.file%s+"[^\n]*', "", 1)
      local id = text.digest(orders[tablex.find(keys, stems[i])].file.path .. source)
      by_id[id] = by_id[id] or assembly.parse(source, id)
      known[stems[i]] = { unit = by_id[id] }
    elseif not outcome.late then
      known[stems[i]] = { why = outcome.log:match("[^\n]*error:[^\n]*") or "the compiler failed" }
    end
    files.remove(stem)
  end
  return tablex.imap(function(key)
    return known[key] or { why = "time ran out" }
  end, keys)
end

return units
