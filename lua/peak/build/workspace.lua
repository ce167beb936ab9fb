-- The trees in which variants are built. They are reused: each remembers the flags of its objects,
-- and only the targets whose flags change are deleted and made again.
local candidate = require("peak.toolchain.candidate")
local diagnose = require("peak.build.diagnosis")
local files = require("peak.files")
local path = require("pl.path")
local safeguards = require("peak.toolchain.safeguards")
local tablex = require("pl.tablex")
local warnings = require("peak.build.warnings")
local words_of = require("peak.build.words")

local workspaces = {}

---For a build whose compiles may take all the time that they need.
workspaces.NO_LIMITS = { _PEAK_COMPILE_S = "1e9", _PEAK_LINK_S = "1e9" }

---@class peak.Command what a candidate made of a step
---@field arguments string[] the project's own, which may depend on what was built before
---@field added string[]
---@field compiler string
---@field messages string?
---@field compile_ns integer

---@class peak.Slot
---@field tree peak.Tree
---@field words table<peak.Step, string|false> what each step was last run with; false: unknown
---@field last table<string, peak.Command> by step key, where a step was run again
---@field has_lto boolean? its last candidate had link-time optimisation
---@field spoiled boolean? must be copied afresh

---@class peak.Workspace
---@field project peak.Project
---@field compiler peak.Compiler
---@field store peak.Store
---@field slots peak.Slot[]
---@field from_scratch boolean? the Makefile cannot be trusted to rebuild in part
---@field logged table<string, table<string, peak.Command>> the `last` of this run's builds, by candidate key
---@field spare table<peak.Step, true> the steps that no workload needs
---@field word_lists table<string, string[]>
local Workspace = {}
Workspace.__index = Workspace

---@param project peak.Project
---@param compiler peak.Compiler
---@param store peak.Store
---@return peak.Workspace
function workspaces.new(project, compiler, store)
  local self = { project = project, compiler = compiler, store = store, slots = {}, logged = {}, word_lists = {} }
  self.spare = {}
  return setmetatable(self, Workspace)
end

---@param step peak.Step
---@return string # the same for that command in every build
function workspaces.step_key(step)
  return (step.output or "") .. "\0" .. table.concat(step.sources, "\0")
end
local step_key = workspaces.step_key

---@param project peak.Project
---@param subject peak.Candidate
---@param plan table<string, string[]>
---@return fun(step: peak.Step): string # equal for two builds only if they run the step alike; empty for the baseline
local function words_by_step(project, subject, plan)
  local everywhere, common, own, hot = plan.compile and table.concat(plan.compile, "\0") or "", "", {}, nil
  for _, made in ipairs(subject) do
    local source = project.source_at[made.scope]
    if made.traits.relinks_whole and plan.rated then
      common = common .. "rated"
    end
    if made.traits.confines then
      hot = {}
      for file in tostring(made.value):gmatch("[^,]+") do
        hot[(project.source_at[file] or { key = file }).key] = true
      end
    elseif made.traits.switches_compiler then
      everywhere = everywhere .. made.id
    elseif source and (made.field or not source.precompiled) then
      own[source.key] = (own[source.key] or "") .. candidate.key({ made })
    elseif made.field ~= "layout" and not made.traits.programs_only then
      common = common .. candidate.key({ made })
    end
  end
  return function(step)
    if plan["unreached " .. (step.output or step.sources[1])] then
      return ""
    end
    local words, is_reached = "", not hot
    for _, key in ipairs(step.sources) do
      words = words .. (own[key] or "") .. table.concat(plan["source " .. key] or {}, "\0")
      is_reached = is_reached or (hot or {})[key]
    end
    return everywhere .. (is_reached and common or "") .. words
  end
end

---@param name string
---@return peak.Tree # sources only
function Workspace:clean_tree(name)
  local trees = self.project.trees
  local tree = trees:clone(trees.snapshot, name)
  if self.project.keeps_compiled then
    trees:add_compiled(tree, self.project.built)
  end
  return tree
end

---@param index integer
---@return peak.Slot
function Workspace:slot(index)
  local slot, name = self.slots[index], ("b%03d"):format(index)
  local is_new = not slot or slot.spoiled
  -- Only a mount lets the baseline's configuration serve another copy.
  local needs_configuring = self.project.make.configure_command and not self.project.trees.mounted
  if self.from_scratch or (is_new and needs_configuring) then
    slot = { tree = self:clean_tree(name), words = {}, last = {} }
  elseif is_new then
    slot = { tree = self.project.trees:clone(self.project.base, name), words = {}, last = {} }
  end
  self.slots[index] = slot
  return slot
end

---Deletes what must be made again. Links always are, and archives once any object is: their rules often fail to name
---every input.
---@param slot peak.Slot
---@param subject peak.Candidate
---@param plan table<string, string[]>
---@return peak.Step[] # the compiles that must now happen
function Workspace:invalidate(slot, subject, plan)
  local project, due, words_for = self.project, {}, words_by_step(self.project, subject, plan)
  ---@param name string?
  local function delete(name)
    if project.built[name] then
      os.remove(slot.tree.root .. "/" .. name)
    end
  end
  for _, step in ipairs(project.steps) do
    local last = slot.words[step]
    local changed = (last == nil and "" or last) ~= words_for(step)
    if (step.link or changed) and not plan["spare " .. (step.output or "")] then
      delete(step.output)
      delete(files.within(path.abspath(step.target, slot.tree.seen .. "/" .. step.make_dir), slot.tree.seen))
      due[#due + 1] = changed and step or nil
      slot.words[step] = false
    end
  end
  -- A build without wrapper/twins.sh leaves objects that look like those of which it has kept twins.
  local has_lto = candidate.having(subject, "relinks_whole") ~= nil
  if not (has_lto and slot.has_lto) then
    files.remove(slot.tree.scratch .. "/wrapper/twins")
  end
  slot.has_lto = has_lto
  for name, kind in pairs(project.built) do
    if (kind == "program" or (kind == "archive" and due[1])) and not plan["spare " .. name] then
      delete(name)
    end
  end
  return due
end

---Most commands repeat the words of another, and then share its list.
---@param step peak.Step
---@return peak.Command
function Workspace:command_of(step)
  ---@param words string[]
  ---@return string[]
  local function shared(words)
    local key = table.concat(words, "\0")
    self.word_lists[key] = self.word_lists[key] or words
    return self.word_lists[key]
  end
  return {
    arguments = shared(step.arguments),
    added = shared(step.added),
    compiler = step.compiler,
    messages = step.messages,
    compile_ns = step.compile_ns,
  }
end

---@param slot peak.Slot
---@param subject peak.Candidate
---@param plan table<string, string[]>
---@param due peak.Step[]
---@param outcome peak.BuildOutcome
---@return peak.Build
---@return boolean? doubtful the Makefile may be at fault, and not the flags
function Workspace:conclude(slot, subject, plan, due, outcome)
  local ran, compiler_failed, compiled = {}, false, false
  for _, step in ipairs(outcome.steps) do
    ran[step_key(step)] = true
    slot.last[step_key(step)] = self:command_of(step)
    compiler_failed = compiler_failed or (step.status ~= 0 and not step.link)
    compiled = compiled or (#step.sources > 0 and not step.cached)
  end
  slot.spoiled = outcome.timed_out or outcome.late
  if outcome.late then
    return { status = "unrated" }
  elseif not outcome.ok then
    local status = outcome.timed_out and "timed_out" or "build_failed"
    return { status = status, detail = diagnose(outcome.log) }, not compiler_failed and not outcome.timed_out
  end
  for _, step in ipairs(self.from_scratch and {} or due) do
    if not ran[step_key(step)] then
      return { status = "build_failed", detail = "make did not rebuild " .. (step.output or step.target) }, true
    end
  end
  local compile_s, words_for = 0, words_by_step(self.project, subject, plan)
  for _, step in ipairs(self.project.steps) do
    slot.words[step] = words_for(step)
    compile_s = compile_s + (slot.last[step_key(step)] or step).compile_ns / 1e9
  end
  local mismatch = warnings.mismatch(self.project.steps, outcome.steps, subject)
  if mismatch then
    return mismatch
  end
  local program = self.store:keep(slot.tree)
  if not program then
    return { status = "build_failed", detail = "the build did not make the program" }, true
  end
  return { status = "ok", program = program, compile_s = compile_s, link_s = not compiled and outcome.seconds or nil }
end

---@param subjects peak.Candidate[]
---@param deadline number
---@param cpus? integer[]
---@param whole? boolean also what no workload needs
---@return peak.Build[]
---@return boolean[] doubtful
function Workspace:wave(subjects, deadline, cpus, whole)
  local project, jobs, slots, due = self.project, {}, {}, {}
  self.store:make_room(#subjects)
  for i, subject in ipairs(subjects) do
    slots[i] = self:slot(i)
    local plan, wrapper = words_of(subject, project, self.compiler, slots[i].tree)
    for step in pairs(whole and {} or self.spare) do
      plan["unreached " .. step.output], plan["spare " .. step.output] = { "yes" }, step.link and { "yes" } or nil
    end
    -- A link takes the twins, so a variant that is only rated leaves their plain objects as the cache has them.
    if not whole and safeguards.of(project, self.compiler, subject).twins then
      plan.rated = { "yes" }
    end
    due[i] = self:invalidate(slots[i], subject, plan)
    local timeout_s = 10 + tonumber(project.make.env._PEAK_LINK_S) + 15 * project.build_s * #subjects
    jobs[i] = { tree = slots[i].tree, plan = plan, wrapper = wrapper, serial = project.serial, timeout_s = timeout_s }
    jobs[i].env = { _peak_plain = plan.rated and "" }
  end
  local builds, doubtful = {}, {}
  for i, outcome in ipairs(project.make:run(jobs, deadline, cpus)) do
    builds[i], doubtful[i] = self:conclude(slots[i], subjects[i], jobs[i].plan, due[i], outcome)
    if builds[i].program and (whole or not (next(self.spare) or jobs[i].plan.rated)) then
      self.logged[candidate.key(subjects[i])] = tablex.copy(slots[i].last)
    end
  end
  return builds, doubtful
end

---Builds again, first without -j and then from clean sources, and keeps to whichever way works.
---@param subject peak.Candidate
---@param build peak.Build
---@param deadline number
---@param cpus? integer[]
---@param whole? boolean
---@return peak.Build
function Workspace:second_opinion(subject, build, deadline, cpus, whole)
  local project = self.project
  local was_serial, was_from_scratch = project.serial, self.from_scratch
  for _, way in ipairs({ { was_serial, true }, { true, true } }) do
    if way[1] ~= project.serial or way[2] ~= self.from_scratch then
      project.serial, self.from_scratch = way[1], way[2]
      build = self:wave({ subject }, deadline, cpus, whole)[1]
      if build.status == "ok" then
        return build
      end
    end
  end
  project.serial, self.from_scratch = was_serial, was_from_scratch
  self.slots[1].spoiled = true
  return build
end

---@param subjects peak.Candidate[] no more than there is room for
---@param deadline number
---@param cpus? integer[]
---@param whole? boolean also what no workload needs
---@return peak.Build[]
function Workspace:build(subjects, deadline, cpus, whole)
  local builds, doubtful = self:wave(subjects, deadline, cpus, whole)
  for i, subject in ipairs(subjects) do
    builds[i] = doubtful[i] and self:second_opinion(subject, builds[i], deadline, cpus, whole) or builds[i]
  end
  return builds
end

---@param subject peak.Candidate
---@param deadline number
---@return table<peak.Step, peak.Command>? # nil if it cannot be built
function Workspace:commands(subject, deadline)
  local key = candidate.key(subject)
  if #subject > 0 and not self.logged[key] and self:build({ subject }, deadline, nil, true)[1].status ~= "ok" then
    return nil
  end
  local commands = {}
  for _, step in ipairs(self.project.steps) do
    commands[step] = #subject > 0 and self.logged[key][step_key(step)] or step
  end
  return commands
end

---@param built boolean with the project's own flags; otherwise sources only
---@return peak.Tree # for one use by another
function Workspace:lend(built)
  self.slots[1] = nil
  return built and self.project.trees:clone(self.project.base, "b001") or self:clean_tree("b001")
end

---@param subject peak.Candidate
---@param tree peak.Tree
---@return peak.BuildJob # in which what is compiled gets the candidate's flags, and all the time that it needs
function Workspace:job(subject, tree)
  local plan, wrapper = words_of(subject, self.project, self.compiler, tree)
  return {
    tree = tree,
    plan = plan,
    wrapper = wrapper,
    serial = self.project.serial,
    env = tablex.copy(workspaces.NO_LIMITS),
  }
end

---@param subject peak.Candidate
---@param clean boolean start from the sources alone
---@param deadline number
---@return peak.Tree? # in which it has just been built, for one use by another
---@return peak.Build
function Workspace:built_tree(subject, clean, deadline)
  if clean and not self.from_scratch then
    self.slots[1] = { tree = self:clean_tree("b001"), words = {}, last = {} }
  end
  local build = self:build({ subject }, deadline, nil, true)[1]
  self.slots[1].spoiled = true
  return build.status == "ok" and self.slots[1].tree or nil, build
end

---The rest of a Makefile may not be safe under -j, so a failure is tried again without.
---@param subject peak.Candidate
---@param tree peak.Tree in which PEAK_GOAL is built
---@param deadline number
---@return peak.BuildOutcome
function Workspace:default_goal(subject, tree, deadline)
  local job, make = self:job(subject, tree), self.project.make
  job.goals, job.watched = {}, #subject == 0
  if #subject == 0 then
    job.env._PEAK_KEEP_SYMBOLS = "1" -- which keeps the objects for the inventory
  end
  self.project.trees:add_compiled(tree)
  local outcome = make:run({ job }, deadline)[1]
  while not outcome.ok and not outcome.late and self.project.trees:grant_refused(tree) do
    outcome = make:run({ job }, deadline)[1]
  end
  if outcome.ok or outcome.late or job.serial then
    return outcome
  end
  job.serial = true
  return make:run({ job }, deadline)[1]
end

---Runs PEAK_CHECK in a tree where `subject` has just been built. Like a recipe, it sees what the Makefile exports.
---@param subject peak.Candidate
---@param command string
---@param timeout_s number
---@param deadline number
---@return peak.BuildOutcome?
---@return peak.Build? # if it was not built
function Workspace:check(subject, command, timeout_s, deadline)
  local trees, tree, build = self.project.trees, self:built_tree(subject, false, deadline)
  if not tree then
    return nil, build
  end
  local job = self:job(subject, tree)
  job.command, job.serial, job.timeout_s, job.watched = command, true, timeout_s, #subject == 0
  trees:add_compiled(job.tree)
  tablex.update(job.env, self.project.make:recipe_env(tree))
  local outcome = self.project.make:run({ job }, deadline)[1]
  if trees:review(job.tree, "PEAK_CHECK", outcome.ok) then
    return self:check(subject, command, timeout_s, deadline)
  end
  return outcome
end

return workspaces
