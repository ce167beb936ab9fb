-- Compiles a hot file to assembly: the user's compiler, with the command that the build was seen to
-- use. The source is included, unedited, by a file that keeps the sections out of line.
local assembly = require("peak.rate.section.assembly")
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local tablex = require("pl.tablex")
local text = require("peak.text")

local units = {}

---@class peak.SectionFile
---@field path string as candidates name it
---@field key string
---@field dir string where it is compiled, from the tree's root
---@field compiler string
---@field source string as the command names it
---@field arguments string[] without the source and the outputs
---@field compile_s number

---@class peak.Compilation
---@field file peak.SectionFile
---@field words string[] added to the project's own
---@field sections string[]
---@field copy? string text to compile in place of the source

---@param project peak.Project
---@param source peak.Source
---@return peak.SectionFile?
---@return string? why it cannot hold sections
function units.file(project, source)
  local steps = tablex.filter(project.steps, function(step)
    return tablex.find(step.sources, source.key) ~= nil
  end)
  local step = steps[1]
  if (languages.of(source.key) or {}).name ~= "c" or step.called:find("++", 1, true) then
    return nil, source.path .. " is not C"
  elseif #steps > 1 or step.link or not source.alone then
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
  file.compile_s = source.compile_s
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

---@param stem string
---@param order peak.Compilation
---@return string
local function command_for(stem, order)
  local file, lines = order.file, { "typedef int peak_section_file;" }
  for _, name in ipairs(order.sections) do
    lines[#lines + 1] = ("extern __typeof__(%s) %s __attribute__((noipa, used));"):format(name, name)
  end
  files.write(stem .. ".c", table.concat(lines, "\n") .. "\n")
  local argv = { file.compiler }
  if order.copy then
    files.write(stem .. ".h", order.copy)
    tablex.insertvalues(argv, { "-iquote", file.source:match("^(.*)/") or "." })
  end
  tablex.insertvalues(tablex.insertvalues(argv, file.arguments), order.words)
  local source = order.copy and stem .. ".h" or file.source
  tablex.insertvalues(argv, { "-w", "-g0", "-S", "-include", source, stem .. ".c", "-o", stem .. ".s" })
  return text.join(argv)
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
    local parts = { order.file.path, text.join(order.words), table.concat(order.sections, " "), order.copy }
    keys[i] = text.digest(table.concat(parts, "\0"))
    if not known[keys[i]] and not tablex.find(stems, keys[i]) then
      stems[#stems + 1] = keys[i]
      local job = units.job(project, #stems, order.file, command_for(project.trees.work .. "/tmp/" .. keys[i], order))
      job.timeout_s, jobs[#stems] = 2 * tonumber(project.make.env._PEAK_COMPILE_S), job
    end
  end
  for _, compiled in pairs(known) do
    by_id[compiled.unit and compiled.unit.id or ""] = compiled.unit
  end
  for i, outcome in ipairs(#jobs > 0 and project.make:run(jobs, builder.clock:ends_at()) or {}) do
    local stem = project.trees.work .. "/tmp/" .. stems[i]
    if outcome.ok then
      local source = assert(files.read(stem .. ".s")):gsub('%s*%.file%s+"[^\n]*', "", 1)
      local id = text.digest(orders[tablex.find(keys, stems[i])].file.path .. source)
      by_id[id] = by_id[id] or assembly.parse(source, id)
      known[stems[i]] = { unit = by_id[id] }
    elseif not outcome.late then
      known[stems[i]] = { why = outcome.log:match("[^\n]*error:[^\n]*") or "the compiler failed" }
    end
    for _, suffix in ipairs({ ".c", ".h", ".s" }) do
      os.remove(stem .. suffix)
    end
  end
  return tablex.imap(function(key)
    return known[key] or { why = "time ran out" }
  end, keys)
end

return units
