-- Builds a fresh checkout that has the result, and holds its commands, its generated files and its program to
-- those that were measured. peak-cc only watches, and serves equal commands from the cache.
local artifacts = require("peak.build.artifacts")
local backends = require("peak.deliver.backends")
local candidate = require("peak.toolchain.candidate")
local equation = require("peak.deliver.equation")
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local process = require("peak.process")
local tablex = require("pl.tablex")
local text = require("peak.text")
local workspaces = require("peak.build.workspace")

local proof = {}

---@class peak.Edition a result with all that goes with it
---@field name string
---@field content string
---@field format integer
---@field profiles table<string, string> the folders to copy, by where each stands beside the result

---@class peak.Proof
---@field ok boolean
---@field problem string?
---@field program peak.Program? what the checkout built
---@field needs_clean boolean? it holds only for a build from clean sources

---@class peak.Control a second clean build without the result, which shows what differs in every build
---@field commands peak.Unsteady
---@field files table<string, true>

---@type table<peak.Project, peak.Control>
local controls = {}

---@param project peak.Project
---@return number
local function deadline_for(project)
  return process.now() + 60 + 30 * (project.compile_s + project.build_s + project.make.configure_s)
end

---@param project peak.Project
---@param tree peak.Tree
---@param arguments? string[]
---@return peak.BuildOutcome
local function watch(project, tree, arguments)
  local job = { tree = tree, arguments = arguments, plan = {}, env = workspaces.NO_LIMITS, serial = project.serial }
  return project.make:run({ job }, deadline_for(project))[1]
end

---Builds as the user will.
---@param project peak.Project
---@param tree peak.Tree
---@param edition peak.Edition
---@return peak.BuildOutcome
function proof.build(project, tree, edition)
  local name, deadline = edition.name, deadline_for(project)
  files.write(assert(project.trees:place(tree, name)), edition.content)
  for place, folder in pairs(edition.profiles) do
    for _, file in ipairs(files.list(folder)) do
      if files.kind(folder .. "/" .. file) == "file" then
        files.copy(folder .. "/" .. file, assert(project.trees:place(tree, place .. "/" .. file)))
      end
    end
  end
  files.remove(tree.scratch .. "/state")
  local arguments, failure
  if not project.reads_fragment then
    arguments, failure = backends.of(name).engage(project, tree, name, deadline)
  end
  return failure or project.make:configure({ tree }, deadline) or watch(project, tree, arguments)
end

---@param workspace peak.Workspace
---@param plain peak.Artifacts
---@return peak.Control
local function control(workspace, plain)
  local project = workspace.project
  if not controls[project] then
    local tree = workspace:clean_tree("control")
    local outcome = watch(project, tree)
    controls[project] = {
      commands = outcome.ok and equation.unsteady(project, outcome.steps, tree) or equation.STEADY,
      files = tablex.makeset(outcome.ok and artifacts.changed_files(plain, tree) or {}),
    }
    files.remove(project.trees:top(tree))
  end
  return controls[project]
end

---@param workspace peak.Workspace
---@param tree peak.Tree
---@param outcome peak.BuildOutcome of `proof.build` there, from clean sources
---@param wanted peak.WantedCommands
---@param excused? table<string, true> generated files that any change of code changes
---@return string? # the first command or generated file that differs
function proof.difference(workspace, tree, outcome, wanted, excused)
  local project = workspace.project
  if not outcome.ok then
    return "the build fails:\n" .. text.tail(outcome.log, 8)
  end
  local plain = artifacts.of(project, project.base)
  local mismatch = equation.check(project, outcome.steps, tree, wanted, equation.STEADY)
  if mismatch and mismatch.own then
    mismatch = equation.check(project, outcome.steps, tree, wanted, control(workspace, plain).commands)
  end
  if mismatch then
    return mismatch.problem
  end
  for _, name in ipairs(artifacts.changed_files(plain, tree)) do
    if not (excused or {})[name] and not control(workspace, plain).files[name] then
      return "the build generates another " .. name
    end
  end
end

---@param rater peak.Whole
---@param program peak.Program
---@return string? # a workload on which it fails
local function failed_workload(rater, program)
  for _, workload in ipairs(rater.runner.settings.workloads) do
    local run = rater.runner:run({ program.id }, workload, { everywhere = true, patience = 5 })[1]
    if run.status ~= "ok" and run.status ~= "unrated" then
      return ("the program that it builds fails %s (%s)"):format(workload.name, run.detail or run.status)
    end
  end
end

---A program that is the measured one, byte for byte as it is loaded, has given the right output already.
---@param rater peak.Whole
---@param subject peak.Candidate
---@param edition peak.Edition
---@param got peak.Program?
---@return string? problem
local function other_program(rater, subject, edition, got)
  local builder = rater.builder -- its own builds would stop at the end of the budget
  local measured = (builder.known[candidate.key(subject)] or {}).program
    or builder.workspace:build({ subject }, deadline_for(builder.project))[1].program
  if not (got and measured) then
    return "the build does not make the program"
  elseif got.id == measured.id then
    return nil
  elseif got.id == builder.store.baseline.id then
    return "the build is the same as without them"
  elseif got.code ~= measured.code and edition.format == fragments.FORMAT and not controls[builder.project] then
    return "the commands are right, but they give other code than was measured"
  end
  return failed_workload(rater, got)
end

---A tree that is already built then shows whether the result causes a rebuild.
---@param rater peak.Whole
---@param subject peak.Candidate
---@param edition peak.Edition
---@return peak.Proof
function proof.run(rater, subject, edition)
  local builder = rater.builder
  local project, workspace = builder.project, builder:settle()
  local commands = workspace:commands(subject, deadline_for(project))
  if not commands then
    return { ok = false, problem = "the build fails" }
  end
  local tree = workspace:lend(false)
  local outcome = proof.build(project, tree, edition)
  local wanted = { commands = commands, loosely = edition.format < fragments.FORMAT }
  local problem = proof.difference(workspace, tree, outcome, wanted, #subject > 0 and project.follow_code or nil)
  local program = not problem and builder.store:keep(tree) or nil
  problem = problem or other_program(rater, subject, edition, program)
  if problem or project.make.configure_command or #subject == 0 then
    return { ok = not problem, problem = problem, program = program }
  end
  tree = workspace:lend(true)
  local rebuilt = proof.build(project, tree, edition).ok and builder.store:identify(tree)
  return { ok = true, program = program, needs_clean = not rebuilt or rebuilt.code ~= assert(program).code }
end

return proof
