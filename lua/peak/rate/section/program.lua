-- Builds and runs an instrumented program. Each hot file's host, its versions and the run time are
-- joined into one object, which the user's own build links in place of that file's.
local assembly = require("peak.rate.section.assembly")
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local process = require("peak.process")
local tablex = require("pl.tablex")
local control = require("peak.rate.section.control")
local text = require("peak.text")
local tools = require("peak.tools")

local program = {}

---@class peak.Host a hot file, as the rest of the program sees it
---@field file peak.SectionFile
---@field unit peak.Unit
---@field place peak.Joint
---@field reach integer[] the hosts whose code it can call, itself included

---@return string
function program.runtime()
  return tools.bin .. "/section-runtime.o"
end

---@param project peak.Project
---@return string
local function control_path(project)
  return project.trees.annex .. "/tmp/section-control"
end

---@param hot peak.SectionFile[]
---@param compiled peak.Compiled[] one for each file
---@param sections peak.Function[] numbered from 0, in this order
---@return peak.Host[]?
---@return string? why not
function program.hosts(hot, compiled, sections)
  local hosts = {}
  for i, file in ipairs(hot) do
    local unit = compiled[i].unit
    if not unit then
      return nil, ("%s does not compile when instrumented: %s"):format(file.path, compiled[i].why)
    end
    hosts[i] = { file = file, unit = unit, place = { file = i, sections = {}, exported = {} } }
    for number, section in ipairs(sections) do
      if section.file == file.path then
        hosts[i].place.sections[section.symbol] = number - 1
      end
    end
  end
  for i, reach in
    ipairs(assembly.reaches(tablex.imap(function(host)
      return host.unit
    end, hosts)))
  do
    local exported = hosts[i].place.exported
    hosts[i].reach = reach
    for _, other in ipairs(reach) do
      for name in pairs(hosts[other].unit.functions) do
        exported[name] = exported[name] or hosts[other].unit.global[name]
      end
    end
  end
  return hosts
end

---@param hosts peak.Host[]
---@param compiled table<integer, peak.Compiled> by host
---@return table<integer, string>? # the assembly of one version, by host
---@return string? why there can be none
---@return boolean? compiled it compiles, but cannot share the program
function program.version(hosts, compiled)
  local templates = {}
  for _, i in ipairs(text.keys(compiled)) do
    local host, unit, why = hosts[i], compiled[i].unit, compiled[i].why
    if unit and not unit.template and not unit.why then
      unit.template, unit.why = assembly.version(unit, host.unit, host.place)
      if unit ~= host.unit then -- a search makes hundreds, and needs no more of them than this
        unit.lines, unit.owners, unit.data = {}, {}, {}
      end
    end
    if not unit or not unit.template then
      return nil, unit and unit.why or why, unit ~= nil
    end
    templates[i] = unit.template
  end
  return templates
end

---@param cores integer
---@param commands {argv: string[], stdin: string?}[]
---@return string? # the first failure
local function run_all(cores, commands)
  local problem
  process.each(commands, cores, function(command)
    local finished = process.run(command.argv, { stdin = command.stdin, account = "build_s" })
    problem = problem or (finished.status ~= 0 and (finished.stderr:match("[^\n]*\n?[^\n]*"):gsub("\n", " ")) or nil)
  end)
  return problem
end

---@class peak.Linkable what is linked beside the hosts
---@field templates table<integer, string>[] each from `program.version`
---@field placements? integer copies of each; one unless given
---@field by_section? table<integer, integer[]> which of them each section runs; all unless given

---@param builder peak.Builder
---@param hosts peak.Host[]
---@param code peak.Linkable
---@return string? id of the program in the store
---@return string|integer # the number of block counters, or else why it was not built
function program.build(builder, hosts, code)
  local folder, sources, blocks = builder.store.trees.annex .. "/tmp/section-objects", {}, 0
  local versions, placements, by_section = code.templates, code.placements or 1, code.by_section
  files.make_folder(folder)
  for i in ipairs(hosts) do
    sources[i] = {}
    for index, version in ipairs(versions) do
      for placement = 0, version[i] and placements - 1 or -1 do
        local copy = assembly.copy(version[i], (index - 1) * placements + placement + 1, placement)
        sources[i][#sources[i] + 1], blocks = assembly.count_blocks(copy, blocks)
      end
    end
  end
  ---@param section integer
  ---@return integer[]
  local function copies(section)
    local numbers = {}
    for _, version in ipairs(by_section and (by_section[section] or {}) or tablex.range(1, #versions)) do
      tablex.insertvalues(numbers, tablex.range((version - 1) * placements + 1, version * placements))
    end
    return numbers
  end
  local objects, assembling, joining, cores = {}, {}, {}, builder.clock.costs.cores
  for i, host in ipairs(hosts) do
    local whole = { copies = copies, blocks = blocks, control = control_path(builder.project) }
    table.insert(sources[i], 1, assembly.host(host.unit, host.place, whole))
    local argv = { host.file.compiler, "-r", "-nostdlib" }
    for number, source in ipairs(sources[i]) do
      local object = ("%s/%d-%d.o"):format(folder, i, number)
      table.insert(assembling, { argv = { argv[1], "-c", "-x", "assembler", "-", "-o", object }, stdin = source })
      argv[#argv + 1] = object
    end
    joining[i] = { argv = tablex.insertvalues(argv, { program.runtime(), "-o", ("%s/%d.o"):format(folder, i) }) }
  end
  local problem = run_all(cores, assembling) or run_all(cores, joining)
  for i, host in ipairs(problem and {} or hosts) do
    local object = ("%s/%s.o"):format(folder, tools.code(folder, { i .. ".o" })[1].digest)
    files.rename(("%s/%d.o"):format(folder, i), object)
    objects[host.file.path] = object
  end
  builder.store:unpin()
  local build = not problem and builder:build({ candidate.parse({ objects = objects }) }, true)[1] or {}
  files.remove(folder)
  if not build.program then
    return nil, "the instrumented program does not build: " .. (problem or build.detail or "time ran out")
  end
  return build.program.id, blocks
end

---@param runner peak.Runner
---@param id string
---@param workload peak.Workload
---@param script peak.Script
---@param extra_s? number that the script adds to the run
---@return peak.Run
---@return peak.Recording
function program.run(runner, id, workload, script, extra_s)
  local wall_s = runner.expected[workload.name].wall_s
  local patience = (3 + 6 * wall_s + 6 * (extra_s or 0)) / (1 + 10 * wall_s)
  control.write(control_path(runner.project), script)
  local options = { once = true, patience = patience, instrumented = true }
  -- The output of a run that ends early is wrong, and no reason to doubt the baseline's.
  local start = script.may_stop and runner.attempt or runner.run
  local run = start(runner, { id }, workload, options)[1]
  local recording = control.read(control_path(runner.project), script)
  os.remove(control_path(runner.project))
  return run, recording
end

---@param run peak.Run
---@param recording peak.Recording
---@return string? # why the run cannot be used
function program.trouble(run, recording)
  if recording.threaded then
    return "several threads run the hot functions"
  elseif recording.stopped then
    return nil
  elseif run.status == "unrated" then
    return "time ran out"
  elseif run.status ~= "ok" then
    return ("the instrumented program failed (%s)"):format(text.tail(run.detail or run.status, 1):match("%S.*"))
  end
end

return program
