-- Builds all that a plain `make` would with a candidate's flags, and holds the result against the plain build.
local artifacts = require("peak.build.artifacts")
local candidate = require("peak.toolchain.candidate")
local choices = require("peak.build.choices")
local diagnose = require("peak.build.diagnosis")
local hazards = require("peak.toolchain.hazards")
local interface = require("peak.build.interface")
local inventory = require("peak.toolchain.inventory")
local layouts = require("peak.toolchain.layouts")
local levers = require("peak.toolchain.levers")
local links_program = require("peak.toolchain.commands").links_program
local path = require("pl.path")
local progress = require("peak.progress")
local process = require("peak.process")
local safeguards = require("peak.toolchain.safeguards")
local tablex = require("pl.tablex")
local text = require("peak.text")
local warnings = require("peak.build.warnings")

local rebuild = {}

---The most of the budget that the default goal may take to build. Every trial takes about as long again.
local DEFAULT_GOAL_SHARE = 0.15
local MOST_WARNINGS = 10
---Builds that show which generated files differ through no fault of a flag: a date, and a link map or disk image.
---The first comes from the cache, and the second compiles everything.
local CONTROLS = {
  { subject = candidate.NONE, cause = "every build" },
  { subject = { hazards.HARMLESS }, cause = "any change of code" },
}

---@class peak.Checked what checking a candidate has shown
---@field commands peak.Step[] that the default goal adds to those of PEAK_GOAL
---@field libraries string[] that it needs at run time, and that the plain build does not

---@class peak.Rebuild
---@field builder peak.Builder
---@field plain peak.Artifacts
---@field default_goal boolean? it is not PEAK_GOAL, and builds with the project's own flags
---@field has_interface boolean? something outside the project can see its symbols or sections
---@field steady table<string, true> generated files that some flags change, but harmless ones do not
---@field whole_builds number what the default goal adds, in builds of PEAK_GOAL, since flags slow both alike
---@field seconds number what else a trial is expected to take, besides the link
local Rebuild = {}
Rebuild.__index = Rebuild

---@param builder peak.Builder
---@param budget_s number
---@return peak.Rebuild
function rebuild.open(builder, budget_s)
  local project, self =
    builder.project, setmetatable({ builder = builder, whole_builds = 0, seconds = 0, steady = {} }, Rebuild)
  local tree, stock = project.base, inventory.of(project)
  if project.make.goals[1] and not project.make.build_command then
    local workspace, deadline = builder:settle(), process.now() + DEFAULT_GOAL_SHARE * budget_s
    local copy = workspace:lend(true)
    local outcome = workspace:default_goal(candidate.NONE, copy, deadline)
    if outcome.ok then
      tree, self.default_goal, self.whole_builds = copy, true, outcome.seconds / project.build_s
      inventory.add(stock, project, copy, outcome.steps)
      safeguards.examine(project, builder.compiler)
    elseif outcome.late then
      progress.note("the flags are not tried on the default goal, which takes too long to build. Raise PEAK_BUDGET.")
    else
      progress.note("the flags are not tried on the default goal, which fails without them: %s", diagnose(outcome.log))
    end
  end
  for _, spared in ipairs(safeguards.always_spared(project, builder.compiler)) do
    local source = project.source_at[spared.path] or {}
    source.untuned = source.untuned or "any choice could change its results"
  end
  self.plain = artifacts.of(project, tree)
  for _, file in pairs(self.plain.linked) do
    project.makes_archives = project.makes_archives or file.kind == "archive"
    self.has_interface = self.has_interface or file.kind ~= "program" or file.exports[1] ~= nil
  end
  for _, unit in ipairs(stock.units) do
    self.has_interface = self.has_interface or unit.sections[1] ~= nil
  end
  if self:is_needed(candidate.NONE) then
    local uncached_s = math.max(0, project.build_s - project.compile_s / builder.clock.costs.cores)
    local clean_s = next(self.plain.generated) and project.make.configure_s + uncached_s or 0
    self.seconds = project.trees.clone_s + clean_s
  end
  return self
end

---@param subject peak.Candidate
---@return boolean
function Rebuild:has_twins(subject)
  return safeguards.of(self.builder.project, self.builder.compiler, subject).twins
end

---@param subject peak.Candidate
---@return boolean # false where the workloads have shown all that there is to see
function Rebuild:is_needed(subject)
  local untrained = candidate.without(subject, candidate.having(subject, "needs_training") or {})
  local has_lever = levers.answers("needed", untrained)[1] ~= nil
  local builds_more = self.default_goal or next(self.builder.workspace.spare) ~= nil or self:has_twins(subject)
  return builds_more or self.has_interface or has_lever or next(self.plain.generated) ~= nil
end

---Generated files take a build from clean sources, since a rule need not name the tool that it runs.
---@param subject peak.Candidate
---@return peak.Tree?
---@return peak.Tried? # if it was not built
function Rebuild:build(subject)
  local workspace, deadline = self.builder:settle(), self.builder.clock:ends_at()
  local tree, build = workspace:built_tree(subject, next(self.plain.generated) ~= nil, deadline)
  if not tree then
    return nil, build
  end
  -- Where a link finds no twin of an object, this program differs from the one that was rated, and it is what ships.
  local rated = self.builder.known[candidate.key(subject)]
  if self:has_twins(subject) and rated and rated.program and rated.program.id ~= assert(build.program).id then
    self.builder:stand_for(subject, build.program)
  end
  local outcome = self.default_goal and workspace:default_goal(subject, tree, deadline)
  if outcome and outcome.late then
    return nil, { status = "unrated" }
  elseif outcome and not outcome.ok then
    return nil, { status = "build_differs", detail = "the default goal fails: " .. diagnose(outcome.log) }
  end
  local mismatch = outcome and warnings.mismatch(inventory.of(self.builder.project).steps, outcome.steps, subject)
  if mismatch then
    return nil, mismatch
  end
  self.builder.project.findings[candidate.key(subject)] = { commands = outcome and outcome.steps or {}, libraries = {} }
  return tree
end

---@param changed string[]
---@return string? # the first that is still compared
function Rebuild:suspect(changed)
  return tablex.filter(changed, function(name)
    return self.plain.generated[name]
  end)[1]
end

---@param changed string[]
---@return string? name of one that the flags are to blame for
---@return boolean? late
function Rebuild:blame(changed)
  for _, control in ipairs(CONTROLS) do
    local name = self:suspect(changed)
    if not name or self.steady[name] then
      return name
    end
    local tree, failure = self:build(control.subject)
    if failure and failure.status == "unrated" then
      return nil, true
    end
    local excused = tree and artifacts.changed_files(self.plain, tree) or {}
    for _, file in ipairs(excused) do
      self.plain.generated[file], self.builder.project.follow_code[file] = nil, true
    end
    if excused[1] then
      progress.note("generated, but not compared, since %s changes them: %s", control.cause, text.some(excused))
    end
  end
  local name = self:suspect(changed)
  if name then
    self.steady[name] = true
  end
  return name
end

---@param subject peak.Candidate
---@param tree peak.Tree in which it is built
---@return string? # why its instruction set is refused
---@return boolean? late
function Rebuild:layout_difference(subject, tree)
  local project, own, widening = self.builder.project, self.builder.compiler, candidate.having(subject, "adds_fma")
  if not widening then
    return nil
  end
  if not (widening[1].scope or candidate.having(subject, "confines") or layouts.are_shared(project, own)) then
    return nil
  end
  local words, deadline = own:under(subject):resolve(widening[1].words), self.builder.clock:ends_at()
  local name, late = layouts.changed(project, words, deadline, tree)
  return name and ("the type %s gets another layout than code that is built without it expects"):format(name), late
end

---@param subject peak.Candidate
---@return peak.Tried
function Rebuild:try(subject)
  if not self:is_needed(subject) then
    return { status = "ok" }
  end
  local tree, failure = self:build(subject)
  if not tree then
    return assert(failure)
  end
  local detail, libraries = interface.compare(self.plain.linked, tree, subject, self.builder.compiler)
  local changed, late = artifacts.changed_files(self.plain, tree), nil
  local named = table.concat(levers.answers("requires", subject), " ")
  self.builder.project.findings[candidate.key(subject)].libraries = tablex.filter(libraries, function(library)
    return not named:find(library:match("^[^.]*") .. " ", 1, true)
  end)
  if not detail then
    detail, late = self:layout_difference(subject, tree)
  end
  if not (detail or late) and changed[1] then
    detail, late = self:blame(changed)
    detail = detail and ("the build generates another %s"):format(detail)
  end
  if late then
    return { status = "unrated" }
  end
  return { status = detail and "build_differs" or "ok", detail = detail }
end

---@param builder peak.Builder
---@param subject peak.Candidate
local function note_plain_programs(builder, subject)
  local optimised, plain = choices.hot_programs(builder.project, builder.compiler, subject), {}
  local untuned = {}
  for _, source in ipairs(builder.project.sources) do
    untuned[source.key] = source.untuned
  end
  for _, step in ipairs(optimised[1] and inventory.of(builder.project).steps or {}) do
    local is_untuned = untuned[step.sources[1]]
    if links_program(step) and not is_untuned and not tablex.find(optimised, path.basename(step.output)) then
      plain[path.basename(step.output)] = true
    end
  end
  if next(plain) then
    local format = "no workload runs %s, so those get the other choices but no link-time optimisation. To give one "
      .. "that too, add a workload for it as PEAK_RUN_<name>."
    progress.note(format, text.some(text.keys(plain)))
  end
end

---Says what the user should know of the candidate that ships.
---@param builder peak.Builder
---@param subject peak.Candidate
function rebuild.announce(builder, subject)
  local project = builder.project
  local found = project.findings[candidate.key(subject)] or { commands = {}, libraries = {} }
  local by_step = #subject > 0 and builder:settle():commands(subject, builder.clock:ends_at()) or {}
  local commands = tablex.copy(found.commands)
  for _, step in ipairs(project.steps) do
    if not tablex.find(step.arguments, "-w") then -- peak's own links are run without it
      table.insert(commands, by_step[step])
    end
  end
  safeguards.note(project, builder.compiler, subject)
  note_plain_programs(builder, subject)
  for _, caution in ipairs(levers.answers("caution", subject)) do
    progress.note("%s", caution)
  end
  local needs = project.by_hand and safeguards.of(project, builder.compiler, subject)
  if needs and needs.flags[1] then
    progress.note("to keep the results, add %s to the flags", text.join(needs.flags))
  end
  if needs and needs.fortran[1] then
    local modules = "-fintrinsic-modules-path=$(gfortran -print-file-name=finclude)"
    progress.note("to keep the results, add %s %s to the flags for Fortran", text.join(needs.fortran), modules)
  end
  local kinds = warnings.by_kind(warnings.new(inventory.of(project).steps, commands))
  for i = 1, math.min(#kinds, MOST_WARNINGS) do
    local alike = #kinds[i] > 1 and (" (and %d more like it)"):format(#kinds[i] - 1) or ""
    progress.note("the choices bring a new warning%s: %s", alike, kinds[i][1].line)
  end
  if #kinds > MOST_WARNINGS then
    local more = text.count(#kinds - MOST_WARNINGS, "more kind")
    progress.note("the choices bring %s of warning, which `make` will show", more)
  end
  if found.libraries[1] then
    progress.note("the tuned build also needs %s to run", table.concat(found.libraries, " and "))
  end
end

return rebuild
