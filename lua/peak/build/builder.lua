-- Turns candidates into programs. `submit` returns at once; builds run in waves, when one is awaited
-- or, on cores that rating leaves free, in the background.
local candidate = require("peak.toolchain.candidate")
local commands = require("peak.toolchain.commands")
local find_spare = require("peak.build.spare")
local path = require("pl.path")
local process = require("peak.process")
local tablex = require("pl.tablex")
local text = require("peak.text")

local builders = {}

---How much longer than the baseline a candidate is taken to compile, until it has been built: without and with
---link-time optimisation. And how much of its compiling that moves to the link.
local UNKNOWN_COMPILE, UNKNOWN_WHOLE_PROGRAM, COMPILED_AT_LINK = 1.4, 2.2, 0.7
---What make itself is taken to add to a link, until that has been measured.
local MAKE_OVERHEAD_S = 0.1

---@class peak.Build: peak.Tried
---@field status "ok"|"build_failed"|"build_differs"|"timed_out"|"unrated" unrated: the deadline came first
---@field program peak.Program?
---@field compile_s number? what compiling all of it takes
---@field link_s number? its wall time, if it compiled nothing

---@class peak.Future
---@field subject peak.Candidate
---@field build peak.Build? nil until it is done

---@class peak.Builder
---@field project peak.Project
---@field compiler peak.Compiler
---@field store peak.Store
---@field clock peak.Clock
---@field workspace peak.Workspace
---@field distcc peak.Distcc?
---@field journal peak.Journal?
---@field known table<string, peak.Build> by candidate key
---@field queue peak.Future[]
---@field spare_cpus integer[] those on which building does not disturb rating
---@field idle fun(): boolean nothing is being built in the background
---@field least_link_s number?
local Builder = {}
Builder.__index = Builder

---@param workspace peak.Workspace
---@param clock peak.Clock
---@param distcc peak.Distcc?
---@return peak.Builder
function builders.new(workspace, clock, distcc)
  local project = workspace.project
  local self = { project = project, compiler = workspace.compiler, store = workspace.store, workspace = workspace }
  self.clock, self.distcc, self.known, self.queue, self.spare_cpus = clock, distcc, {}, {}, {}
  self.idle = process.start(function() end)
  local link_s = MAKE_OVERHEAD_S
  for _, step in ipairs(project.steps) do
    link_s = link_s + (step.link and #step.sources == 0 and step.compile_ns / 1e9 or 0)
  end
  clock:tell({ link = math.min(project.build_s, link_s), build = project.compile_s / clock.costs.cores })
  return setmetatable(self, Builder)
end

---@param project peak.Project
---@param spare table<peak.Step, true>
---@return string[]? # of the programs that are not spare; nil if one could not stand in a result
local function program_names(project, spare)
  local names = {}
  for _, step in ipairs(project.steps) do
    if commands.links_program(step) and not spare[step] then
      local name = path.basename(step.output)
      if not name:match("^[%w_.+-]+$") then
        return nil
      end
      names[name] = true
    end
  end
  return text.keys(names)
end

---Takes up the builds of earlier runs, and records new ones from here on.
---@param journal peak.Journal
---@param products string[] the files that make up a program
function Builder:resume(journal, products)
  local store = self.store
  self.journal, store.products = journal, products
  self.workspace.spare = find_spare(self.project, products)
  self.project.loaded_programs = program_names(self.project, self.workspace.spare)
  for _, record in ipairs(journal:recall("build")) do
    -- Another compiler may have been upgraded since.
    local switched = record.candidate.compiler and self.compiler:named(record.candidate.compiler)
    if not record.candidate.compiler or (switched and switched.banner == record.banner) then
      self.known[candidate.key(candidate.parse(record.candidate))] = record --[[@as peak.Build]]
    end
  end
  store.baseline = assert(store:keep(self.project.base))
  self.known[""] = { status = "ok", program = store.baseline, compile_s = self.project.compile_s }
end

---@param subject peak.Candidate
---@param program peak.Program in the store; for the rest of this run it is taken for what the candidate builds
function Builder:stand_for(subject, program)
  self.known[candidate.key(subject)] = { status = "ok", program = program, compile_s = self.project.compile_s }
end

---@param subject peak.Candidate
---@return number whole_s wall time to build it without the cache
---@return number relink_s
function Builder:costs(subject)
  local project, at_link = self.project, candidate.having(subject, "relinks_whole")
  local compile_s = (self.known[candidate.key(subject)] or {}).compile_s
    or (at_link and UNKNOWN_WHOLE_PROGRAM or UNKNOWN_COMPILE) * project.compile_s
  local at_link_s = at_link and COMPILED_AT_LINK * compile_s or 0
  return math.max(project.build_s * compile_s / project.compile_s, at_link_s), self.clock.costs.link + at_link_s
end

---@param subject peak.Candidate
---@param to_run? boolean the program must be in the store, not merely known
---@return peak.Future
function Builder:submit(subject, to_run)
  local key = candidate.key(subject)
  local known = self.known[key]
  if known and not (to_run and known.program and not self.store:pin(known.program.id)) then
    return { subject = subject, build = known }
  end
  for _, queued in ipairs(self.queue) do
    if candidate.key(queued.subject) == key then
      return queued
    end
  end
  table.insert(self.queue, { subject = subject })
  return self.queue[#self.queue]
end

---@param futures peak.Future[] queued; no more than there are trees for
---@param cpus? integer[]
function Builder:run_wave(futures, cpus)
  local started, costs, subjects = process.now(), self.clock.costs, {}
  for i, future in ipairs(futures) do
    subjects[i] = future.subject
  end
  local builds = self.clock:left() > 0 and self.workspace:build(subjects, self.clock:ends_at(), cpus) or {}
  for i, future in ipairs(futures) do
    future.build = builds[i] or { status = "unrated" }
    table.remove(self.queue, tablex.find(self.queue, future))
    if future.build.status ~= "unrated" then
      self.known[candidate.key(future.subject)] = future.build
      local record = tablex.merge(future.build, { candidate = candidate.spell(future.subject) }, true)
      record.banner = record.candidate.compiler and self.compiler:under(future.subject).banner
      assert(self.journal):add("build", record)
    end
    if future.build.link_s and not candidate.having(future.subject, "relinks_whole") then
      self.least_link_s = math.min(self.least_link_s or math.huge, future.build.link_s)
    end
  end
  if builds[1] and not cpus and not candidate.having(subjects[1], "internal") then
    local each_s = (process.now() - started) / math.max(#futures, math.min(costs.cores, 2))
    self.clock:tell({ build = (costs.build + each_s) / 2 })
  end
  self.clock:tell({ link = self.least_link_s })
  if self.distcc then
    self.distcc:review()
  end
end

---Whatever else is queued is then built in the background, if there are spare cores.
---@param futures peak.Future[]
---@return peak.Build[]
function Builder:await(futures)
  local width = self.store.room.builds
  ---@return peak.Future[]
  local function unbuilt()
    return tablex.filter(self.queue, function(future)
      return tablex.find(futures, future)
    end)
  end
  if unbuilt()[1] then
    process.wait(self.idle)
  end
  local due = unbuilt()
  for first = 1, #due, width do
    self:run_wave(table.move(due, first, math.min(#due, first + width - 1), 1, {}))
  end
  if self.queue[1] and self.spare_cpus[1] and self.idle() then
    self.idle = process.start(function()
      self:run_wave(table.move(self.queue, 1, math.min(#self.queue, width), 1, {}), self.spare_cpus)
    end)
  end
  return tablex.imap(function(future)
    return future.build
  end, futures)
end

---@param subjects peak.Candidate[]
---@param to_run? boolean
---@return peak.Build[]
function Builder:build(subjects, to_run)
  return self:await(tablex.imap(function(subject)
    return self:submit(subject, to_run)
  end, subjects))
end

---Ends all building in the background, for work that must have the machine or the trees to itself.
---@return peak.Workspace
function Builder:settle()
  process.wait(self.idle)
  self.queue = {}
  return self.workspace
end

return builders
