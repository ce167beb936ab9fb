-- The lines of a fragment that get its flags to the compiler. They put a shim on PATH.
-- The make text is in make/; this file chooses the parts that a project needs, and fills them in.
local candidate = require("peak.toolchain.candidate")
local compilers = require("peak.toolchain.compiler")
local fill = require("peak.deliver.template")
local levers = require("peak.deliver.levers")
local lines = require("peak.deliver.lines")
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

---@param project peak.Project
---@return peak.Way[] # the ways that may work, best first
function mechanism.ways(project)
    for _, step in ipairs(project.steps) do
    if step.called:find("/") and #step.sources > 0 and not compiler_variable(step) then
      local format = "the recipe for %s names %s itself, so flags cannot be delivered. Use $(CC) there."
      stop.because(format, step.target, step.called)
    end
  end
  return { "shim" }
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
  local stamp, flags = through_shim(project, all, debug)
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
