-- Turns candidates into programs. A few trees are reused: each remembers the flags of its objects,
-- and only the targets whose flags change are deleted and made again.
local candidate = require("peak.flags.candidate")
local files = require("peak.files")
local path = require("pl.path")
local process = require("peak.process")
local tablex = require("pl.tablex")
local text = require("peak.text")

local builder = {}

---@class peak.Build
---@field status "ok"|"build_failed"|"timed_out"|"unrated" unrated: the deadline came first
---@field program peak.Program?
---@field detail string? why it failed
---@field compile_s number? what compiling all of it takes

---@class peak.Slot
---@field tree peak.Tree
---@field words table<peak.Step, string|false> what each step was last run with; false: unknown
---@field step_ns table<string, integer> by step_key
---@field spoiled boolean? must be copied afresh

---@class peak.Builder
---@field project peak.Project
---@field store peak.Store
---@field plan fun(subject: peak.Candidate, tree: peak.Tree): table<string, string[]>
---@field journal peak.Journal?
---@field width integer builds in one wave
---@field slots peak.Slot[]
---@field known table<string, peak.Build> by candidate key
---@field from_scratch boolean the Makefile cannot be trusted to rebuild in part
---@field relink_s number wall time of a build that compiles nothing
local Builder = {}
Builder.__index = Builder

---@param project peak.Project
---@param store peak.Store
---@param plan fun(subject: peak.Candidate, tree: peak.Tree): table<string, string[]>
---@param width integer
---@return peak.Builder
function builder.new(project, store, plan, width)
  local self = { project = project, store = store, plan = plan, width = width, slots = {}, known = {} }
  self.from_scratch, self.relink_s = false, math.min(project.build_s, 0.3)
  return setmetatable(self, Builder)
end

---Takes up the builds of earlier runs, and records new ones from here on.
---@param journal peak.Journal
function Builder:resume(journal)
  self.journal = journal
  for _, record in ipairs(journal:recall("build")) do
    self.known[candidate.key(record.candidate)] = record --[[@as peak.Build]]
  end
  self.known[candidate.key(candidate.new())] =
    { status = "ok", program = self.store:keep(self.project.base), compile_s = self.project.compile_s }
end

---@param step peak.Step
---@return string
local function step_key(step)
  return (step.output or "") .. "\0" .. table.concat(step.sources, "\0")
end

---@param plan table<string, string[]>
---@param step peak.Step
---@return string
local function words_for(plan, step)
  local own = {}
  for i, source in ipairs(step.sources) do
    own[i] = plan["source " .. source] and table.concat(plan["source " .. source], "\0") or ""
  end
  local object = #step.sources == 1 and plan["object " .. step.sources[1]] or { "" }
  return table.concat(plan.all, "\0") .. "\0" .. table.concat(own, "\1"):gsub("\1*$", "") .. object[1]
end

---@param name string
---@return peak.Tree # sources only
function Builder:clean_tree(name)
  local trees = self.project.trees
  local tree = trees:clone(trees.snapshot, name)
  if self.project.keeps_compiled then
    trees:add_compiled(tree, self.project.built)
  end
  return tree
end

---@param index integer
---@return peak.Slot
function Builder:slot(index)
  local slot, name = self.slots[index], ("b%03d"):format(index)
  if self.from_scratch then
    slot = { tree = self:clean_tree(name), words = {}, step_ns = {} }
  elseif not slot or slot.spoiled then
    slot = { tree = self.project.trees:clone(self.project.base, name), words = {}, step_ns = {} }
  end
  self.slots[index] = slot
  return slot
end

---Deletes what must be made again. Links and archives always are: their rules often fail to name
---every input.
---@param slot peak.Slot
---@param plan table<string, string[]>
---@return peak.Step[] # the compiles that must now happen
function Builder:invalidate(slot, plan)
  local project, due = self.project, {}
  ---@param name string?
  local function delete(name)
    if project.built[name] then
      os.remove(slot.tree.root .. "/" .. name)
    end
  end
  for _, step in ipairs(project.steps) do
    local last = slot.words[step]
    local changed = (last == nil and "\0" or last) ~= words_for(plan, step)
    if step.link or changed then
      delete(step.output)
      delete(files.within(path.abspath(step.target, slot.tree.seen .. "/" .. step.make_dir), slot.tree.seen))
      due[#due + 1] = changed and step or nil
      slot.words[step] = false
    end
  end
  for name, kind in pairs(project.built) do
    delete((kind == "program" or kind == "archive") and name or nil)
  end
  return due
end

---@param outcome peak.BuildOutcome
---@return string
local function first_error(outcome)
  local line = outcome.log:match("[^\n]*error:[^\n]*") or outcome.log:match("[^\n]*peak%-cc: stopped[^\n]*")
  return (line or text.tail(outcome.log, 2):match("%S[^\n]*") or "make failed"):sub(1, 300)
end

---@param slot peak.Slot
---@param plan table<string, string[]>
---@param due peak.Step[]
---@param outcome peak.BuildOutcome
---@return peak.Build
---@return boolean? doubtful the Makefile may be at fault, and not the flags
function Builder:conclude(slot, plan, due, outcome)
  local ran, compiler_failed, compiled = {}, false, false
  for _, step in ipairs(outcome.steps) do
    ran[step_key(step)], slot.step_ns[step_key(step)] = true, step.compile_ns
    compiler_failed = compiler_failed or (step.status ~= 0 and not step.link)
    compiled = compiled or (#step.sources > 0 and not step.cached)
  end
  slot.spoiled = outcome.timed_out or outcome.late
  if outcome.late then
    return { status = "unrated" }
  elseif not outcome.ok then
    local status = outcome.timed_out and "timed_out" or "build_failed"
    return { status = status, detail = first_error(outcome) }, not compiler_failed and not outcome.timed_out
  end
  for _, step in ipairs(self.from_scratch and {} or due) do
    if not ran[step_key(step)] then
      return { status = "build_failed", detail = "make did not rebuild " .. (step.output or step.target) }, true
    end
  end
  local compile_s = 0
  for _, step in ipairs(self.project.steps) do
    slot.words[step] = words_for(plan, step)
    compile_s = compile_s + (slot.step_ns[step_key(step)] or step.compile_ns) / 1e9
  end
  self.relink_s = compiled and self.relink_s or math.min(self.relink_s, outcome.seconds)
  local program = self.store:keep(slot.tree)
  if not program then
    return { status = "build_failed", detail = "the build did not make the program" }, true
  end
  return { status = "ok", program = program, compile_s = compile_s }
end

---@param subjects peak.Candidate[] at most `width`
---@param deadline number
---@return peak.Build[]
---@return boolean[] doubtful
function Builder:wave(subjects, deadline)
  local project, jobs, slots, due = self.project, {}, {}, {}
  self.store:make_room(#subjects)
  for i, subject in ipairs(subjects) do
    slots[i] = self:slot(i)
    local plan = self.plan(subject, slots[i].tree)
    due[i] = self:invalidate(slots[i], plan)
    local timeout_s = 10 + tonumber(project.make.env._PEAK_LINK_S) + 15 * project.build_s * #subjects
    jobs[i] = { tree = slots[i].tree, plan = plan, serial = project.serial, timeout_s = timeout_s }
  end
  local builds, doubtful = {}, {}
  for i, outcome in ipairs(project.make:run(jobs, deadline)) do
    builds[i], doubtful[i] = self:conclude(slots[i], jobs[i].plan, due[i], outcome)
  end
  return builds, doubtful
end

---Builds again, first without -j and then from clean sources, and keeps to whichever way works.
---@param subject peak.Candidate
---@param build peak.Build
---@param deadline number
---@return peak.Build
function Builder:second_opinion(subject, build, deadline)
  local project = self.project
  local was_serial, was_from_scratch = project.serial, self.from_scratch
  for _, way in ipairs({ { was_serial, true }, { true, true } }) do
    if way[1] ~= project.serial or way[2] ~= self.from_scratch then
      project.serial, self.from_scratch = way[1], way[2]
      build = self:wave({ subject }, deadline)[1]
      if build.status == "ok" then
        return build
      end
    end
  end
  project.serial, self.from_scratch = was_serial, was_from_scratch
  self.slots[1].spoiled = true
  return build
end

---@param subjects peak.Candidate[]
---@param deadline number
---@param to_run? boolean the programs must be in the store, not merely known
---@return peak.Build[]
function Builder:build(subjects, deadline, to_run)
  local wanted, seen = {}, {}
  for _, subject in ipairs(subjects) do
    local key = candidate.key(subject)
    local known = self.known[key]
    if not seen[key] and (not known or (to_run and known.program and not self.store:has(known.program.id))) then
      wanted[#wanted + 1], self.known[key] = subject, nil
    elseif to_run and known and known.program then
      self.store.pinned[known.program.id] = true
    end
    seen[key] = true
  end
  for first = 1, #wanted, self.width do
    local wave = tablex.sub(wanted, first, first + self.width - 1)
    if process.now() >= deadline then
      break
    end
    local builds, doubtful = self:wave(wave, deadline)
    for i, subject in ipairs(wave) do
      local build = doubtful[i] and self:second_opinion(subject, builds[i], deadline) or builds[i]
      if build.program then
        self.store.pinned[build.program.id] = true
      end
      if build.status ~= "unrated" then
        self.known[candidate.key(subject)] = build
        if self.journal then
          self.journal:add("build", tablex.merge(build, { candidate = subject }, true))
        end
      end
    end
  end
  return tablex.imap(function(subject)
    return self.known[candidate.key(subject)] or { status = "unrated" }
  end, subjects)
end

return builder
