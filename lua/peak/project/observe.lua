-- Builds a copy of the project with its own flags, and learns from that build what is compiled,
-- how, and into what.
local files = require("peak.files")
local first_build = require("peak.project.first_build")
local generated = require("peak.project.generated")
local machine = require("peak.machine")
local path = require("pl.path")
local progress = require("peak.progress")
local relocate = require("peak.project.relocate")
local stop = require("peak.stop")
local survey = require("peak.project.survey")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local utils = require("pl.utils")
local uv = require("luv")

local observe = {}

---@class peak.Source
---@field path string relative to the project's folder; the name used in candidates
---@field key string as peak-cc names it
---@field compile_s number
---@field alone boolean always the only source of its command, so it can have flags of its own
---@field precompiled boolean? it may read a precompiled header, whose flags it must share
---@field untuned string? why the wrapper leaves it alone

---@class peak.Project
---@field trees peak.Trees
---@field make peak.Make
---@field base peak.Tree built with the project's own flags, and never changed afterwards
---@field steps peak.Step[]
---@field sources peak.Source[]
---@field source_at table<string, peak.Source> by path
---@field built table<string, string|true> files that the build wrote, with their kind if compiled
---@field products string[] the programs and shared libraries among them
---@field loaded_programs string[]? the file names of the linked programs that the workloads need, once that is known
---@field build_s number wall time of a whole build without the cache
---@field compile_s number the compilers' share of it, summed
---@field serial boolean the Makefile is not safe under -j
---@field keeps_compiled boolean it needs compiled files that it cannot make
---@field reads_fragment boolean it includes the fragment
---@field callers {target: string, make_dir: string}[] the rules that call make again
---@field by_make boolean make runs every compiler command itself
---@field build_dir string where the build starts, relative to the root
---@field makes_archives boolean? it or its default goal leaves an archive that any compiler can link
---@field lacks table<string, true> what cannot be delivered to it; see peak.Backend
---@field result_dir string the absolute path of the result's folder
---@field keep string[] PEAK_KEEP
---@field findings table<string, peak.Checked> of the candidates that were checked, by key
---@field allow table<string, boolean> PEAK_ALLOW
---@field has_tolerance boolean the last digits of its output may differ
---@field exceptions table<string, string[]> plan entries for the commands that the result's hook treats apart
---@field follow_code table<string, true> the generated files that any change of code changes, such as a link map
---@field by_hand boolean? no file can take flags to this build

---What Ninja leaves in the folder that it builds.
local NINJA_LOG = ".ninja_log"

---@param archive string
---@return boolean # false for a thin one, which only names objects and so cannot leave the tree
local function is_whole_archive(archive)
  local file <close> = io.open(archive, "rb")
  return file ~= nil and file:read(7) == "!<arch>"
end

---@param project peak.Project
---@param prebuilt table<string, table>
local function list_built(project, prebuilt)
  local copies = project.trees
  files.walk(project.base.root, function(name, stat)
    local file = project.base.root .. "/" .. name
    local before = prebuilt[name] or uv.fs_lstat(copies.snapshot.root .. "/" .. name)
    if stat.type == "directory" or (before and files.mtime(before) == files.mtime(stat)) then
      return
    elseif stat.type == "file" then
      project.built[name] = survey.compiled_kind(file) or true
      project.products[#project.products + 1] = project.built[name] == "program" and name or nil
      project.makes_archives = project.makes_archives or (project.built[name] == "archive" and is_whole_archive(file))
      project.by_make = project.by_make and path.basename(name) ~= NINJA_LOG
    end
    local is_run = stat.type == "link" or project.built[name] == true or project.built[name] == "program"
    if not copies.mounted and is_run and relocate.is_needed(file, copies:top(project.base)) then
      copies.located[name] = true
    end
  end)
end

---A configure test leaves neither its source nor its output behind, but for that by which CMake knows its compiler.
---@param step peak.Step
---@param root string
---@return boolean
local function is_real(step, root)
  local sources_remain = true
  for _, source in ipairs(step.sources) do
    sources_remain = sources_remain and files.kind(path.abspath(source, root)) ~= nil
  end
  local scratch = step.output and (step.output:sub(1, 1) == "/" or step.output:find("CMakeFiles/[^/]*/CompilerId"))
  return step.status == 0
    and not scratch
    and (sources_remain or files.kind(root .. "/" .. (step.output or "/")) == "file")
end

---@param step peak.Step
---@param tree peak.Tree in which it ran
---@return boolean # whether it is a part of the build that choices can act on
function observe.counts(step, tree)
  return is_real(step, tree.root) and (step.link or step.header or #step.sources > 0)
end

---A header is precompiled for the commands that name one, or else for any that includes it.
---@param project peak.Project
---@param by_key table<string, peak.Source>
local function mark_precompiled(project, by_key)
  local naming = tablex.filter(project.steps, function(step)
    return tablex.find_if(step.arguments, function(word)
      return word:find("^%-include")
    end)
  end)
  for _, step in ipairs(naming[1] and naming or project.steps) do
    for _, key in ipairs(step.sources) do
      by_key[key].precompiled, by_key[key].alone = true, false
    end
  end
end

---@param project peak.Project
---@param steps peak.Step[]
local function list_sources(project, steps)
  local by_key, root, precompiles = {}, project.trees.root, false
  for _, step in ipairs(steps) do
    if observe.counts(step, project.base) then
      precompiles = precompiles or step.header or false
      step.dir = path.normpath(step.dir)
      if step.make_dir then
        step.make_dir = files.within(step.make_dir, project.base.seen) or step.make_dir
      else
        step.make_dir, project.build_dir, project.by_make = step.dir, step.dir, false
      end
      project.steps[#project.steps + 1] = step
      project.compile_s = project.compile_s + step.compile_ns / 1e9
      for i, key in ipairs(step.sources) do
        local compile_ns = step.parts and step.parts[i].compile_ns or step.compile_ns / #step.sources
        local name = path.relpath(path.abspath(key, root), uv.cwd())
        by_key[key] = by_key[key]
          or { key = key, path = name, compile_s = 0, alone = name:match("^[%w_./+-]+$") ~= nil }
        by_key[key].compile_s = by_key[key].compile_s + compile_ns / 1e9
        by_key[key].alone = by_key[key].alone and #step.sources == 1
      end
    elseif step.output and is_real(step, project.base.root) and tablex.find(step.arguments, "-") then
      progress.note("%s is not tuned: its source is piped to the compiler. Write it to a file first.", step.output)
    end
  end
  if precompiles then
    mark_precompiled(project, by_key)
  end
  for i, key in ipairs(text.keys(by_key)) do
    project.sources[i], project.source_at[by_key[key].path] = by_key[key], by_key[key]
  end
  -- Parallel builds log in any order, and a fragment must not depend on it.
  table.sort(project.steps, function(a, b)
    return (a.output or "") .. "\0" .. a.target < (b.output or "") .. "\0" .. b.target
  end)
end

---The profile needs symbols. A program that the build stripped gets them back, which changes nothing that is loaded.
---@param project peak.Project
---@param steps peak.Step[]
local function restore_symbols(project, steps)
  local root, copies, by_image = project.base.root, {}, {}
  for _, step in ipairs(steps) do
    table.insert(copies, step.symbols)
  end
  for _, copy in ipairs(tools.code(root, copies)) do
    by_image[copy.image or ""] = copy
  end
  for _, product in ipairs(tools.code(root, project.products)) do
    local linked, file = product.image and by_image[product.image], root .. "/" .. product.path
    local stat = assert(uv.fs_stat(file))
    if linked and path.getsize(linked.path) > stat.size then
      os.remove(file)
      files.copy(linked.path, file)
      uv.fs_utime(file, files.mtime(stat), files.mtime(stat))
    end
  end
  tablex.imap(os.remove, copies)
end

---@param settings peak.Settings
---@param call peak.Invocation
---@param work string
---@param deadline number
---@return peak.Project
function observe.project(settings, call, work, deadline)
  local maker = first_build.copy(settings, call, work, deadline)
  -- __DATE__ and __TIME__ would make every build differ, in code and perhaps in output.
  local epoch = call.build_env.SOURCE_DATE_EPOCH or uv.fs_stat(work .. "/.gitignore").mtime.sec
  maker.env.SOURCE_DATE_EPOCH, maker.env._PEAK_MACHINE = tostring(epoch), machine.cpu_model()
  local project = {
    trees = maker.trees,
    make = maker,
    steps = {},
    sources = {},
    source_at = {},
    built = {},
    products = {},
    compile_s = 0,
    by_make = true,
    lacks = {},
    result_dir = maker.result_dir,
    keep = settings.keep,
    allow = settings.allow,
    has_tolerance = (settings.tolerance or settings.abs_tolerance) ~= nil,
    exceptions = {},
    follow_code = {},
    findings = {},
  }
  local outcome, prebuilt = first_build.run(project, settings, deadline)
  local top = (files.read(project.base.scratch .. "/top") or ""):match("[^\n]*")
  project.build_dir = files.within(top, project.base.seen) or project.trees.subdir
  project.reads_fragment = files.kind(project.base.scratch .. "/included") ~= nil
    or (settings.configure or ""):find("%-%-native%-file[%s=]%S*" .. utils.escape(settings.fragment)) ~= nil
  local callers = files.read(project.base.scratch .. "/callers")
  project.callers = {}
  for target, folder in (callers or ""):gmatch("(%S+) (/[^\n]*)") do
    table.insert(project.callers, { target = target, make_dir = files.within(folder, project.base.seen) or folder })
  end
  list_built(project, prebuilt)
  restore_symbols(project, outcome.steps)
  list_sources(project, outcome.steps)
  local setting = settings.build and "PEAK_BUILD to a command that builds" or "PEAK_GOAL to goals that build"
  if #project.sources == 0 then
    local cause = "no compile was observed in `%s`:\n%s\n"
    cause = cause:format(settings.build or maker:command_line(project.base), text.tail(outcome.log, 5))
    first_build.refuse(settings, cause, ("Set %s the program with GCC or Clang."):format(setting))
  elseif #project.products == 0 then
    stop.because("the build linked no program or shared library. Set %s the program.", setting)
  elseif not project.by_make and not settings.build and generated.remedy(settings) then
    stop.because("make leaves the compiling to Ninja, which takes no flags from it. %s", generated.remedy(settings))
  end
  project.trees:add_compiled(project.base)

  local slowest_s, cached_s = 0, 0
  for _, step in ipairs(project.steps) do
    slowest_s = math.max(slowest_s, step.compile_ns / 1e9)
    cached_s = cached_s + (step.cached and step.compile_ns / 1e9 or 0)
  end
  project.build_s = math.max(slowest_s, outcome.seconds + cached_s / (project.serial and 1 or call.jobs))
  -- Jobs beyond the cores stretch every compile. A link may do all the compiling, under -flto.
  local stretch = math.max(1, call.jobs / #machine.cpus())
  maker.env._PEAK_COMPILE_S = tostring(stretch * (4 + 15 * slowest_s))
  maker.env._PEAK_LINK_S = tostring(stretch * (4 + 15 * project.compile_s))
  return project
end

---Forgets the commands of some compilers, and lets variants run them as they are.
---@param project peak.Project
---@param drivers table<string, true> by path
function observe.leave_out(project, drivers)
  local kept = tablex.filter(project.steps, function(step)
    return not drivers[step.compiler]
  end)
  project.steps, project.sources, project.source_at, project.compile_s = {}, {}, {}, 0
  list_sources(project, kept)
  project.make.env._PEAK_LEFT_OUT = table.concat(text.keys(drivers), " ")
end

return observe
