-- Everything that a target needs before it can rate a candidate: the project observed, the baseline
-- run and profiled, the journal open and the timing calibrated.
local arena = require("peak.rate.arena")
local builder = require("peak.project.builder")
local calibrate = require("peak.rate.calibrate")
local cluster = require("peak.remote.cluster")
local compiler = require("peak.flags.compiler")
local distcc = require("peak.remote.distcc")
local files = require("peak.files")
local hot = require("peak.project.hot")
local invocation = require("peak.project.invocation")
local journal = require("peak.journal")
local machine = require("peak.machine")
local observe = require("peak.project.observe")
local pair = require("peak.rate.pair")
local plan = require("peak.project.plan")
local process = require("peak.process")
local progress = require("peak.progress")
local store = require("peak.project.store")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local trees = require("peak.project.trees")
local uv = require("luv")
local whole = require("peak.rate.whole")
local work = require("peak.work")

local session = {}

local USUAL_JOBS = 8
---Minimising and confirming ask for a few pairs at a time, so more jobs than this do not speed them up.
local JOBS_AT_THE_END = 4
---Copies of a tree of many files are few, so that making them takes about this much of the budget.
local COPYING_SHARE, COPY_FILE_S = 0.1, 20e-6

---@class peak.Session
---@field settings peak.Settings
---@field started number
---@field deadline number
---@field cores integer compiles that really run at once
---@field work string
---@field project peak.Project
---@field compiler peak.Compiler
---@field distcc peak.Distcc?
---@field jobs integer rating jobs on other machines that there is disk space for
---@field store peak.Store
---@field builder peak.Builder
---@field training peak.Workload[] this and the rest are set by `start_rating`
---@field arena peak.Arena
---@field heat peak.Heat
---@field journal peak.Journal
---@field baseline peak.Program
---@field timing peak.Timing
---@field lanes integer pairs that this machine times at once; `timing.lanes` is for planning
---@field cluster peak.Cluster?
---@field rater peak.Whole
---@field expected_gain number? the search's own figure, for planning only
local Session = {}
Session.__index = Session

---Observes the project; enough to build variants.
---@param settings peak.Settings
---@param budgeted boolean whether PEAK_BUDGET applies
---@return peak.Session
function session.open(settings, budgeted)
  local self = setmetatable({ settings = settings, started = process.now() }, Session)
  self.deadline = self.started + (budgeted and settings.budget or 30 * 86400)
  local call = invocation.read()
  self.cores = math.min(call.jobs, #machine.cpus())
  self.work = work.open(settings)
  process.at_exit(function()
    trees.discard(self.work)
  end)
  if budgeted then
    progress.start(self.deadline)
  end
  tools.provide(self.work, self.cores)
  progress.phase("observing")
  self.project = observe.project(settings, call, self.work, self.deadline)
  self.compiler = compiler.of(self.project)
  self.distcc = distcc.open(self.project, self.compiler)
  self.cores = math.max(self.cores, self.distcc and math.min(call.jobs, self.distcc.slots) or 0)

  -- Twice as many builds as jobs, so that a long compile does not leave the other cores idle.
  local width, stands = math.min(64, math.max(2, 2 * call.jobs)), 2 * math.min(8, #machine.cpus())
  local jobs = settings.launch and (settings.jobs or USUAL_JOBS) or 0
  local affordable = math.floor(COPYING_SHARE * settings.budget / (#self.project.trees.survey.entries * COPY_FILE_S))
  self.store = store.open(self.project, settings.max_disk, math.min(2 + width + stands, affordable) + 2 * jobs)
  stands = math.min(stands, 2 * math.max(1, (self.store.trees - 2) // 3))
  -- Short of space, builds and jobs share what there is in proportion.
  local spare = self.store.trees - 2 - stands
  self.jobs = math.min(jobs, math.max(1, jobs * spare // (width + 2 * jobs)))
  width = math.max(1, math.min(width, spare - 2 * self.jobs))
  if self.jobs < jobs then
    progress.say("there is space for %d of the %d rating jobs. Raise PEAK_MAX_DISK for more.", self.jobs, jobs)
  end
  -- Kept back: the proof's copy, and removing them all, which takes about half as long as making them.
  self.deadline = self.deadline - self.project.trees.clone_s * (2 + self.store.trees / 2)
  self.builder = builder.new(self.project, self.store, plan.maker(self.project, self.compiler), width)
  return self
end

---Wall time of one pair of runs of each workload. A job's launch is spread over two such rounds,
---which is about what the small batches at the end of a run hold.
---@param workloads peak.Workload[]
---@return number
function Session:round_s(workloads)
  local seconds = self.cluster and self.cluster.launch_s / 2 or 0
  for _, workload in ipairs(workloads) do
    seconds = seconds + pair.seconds(self.arena, workload)
  end
  return seconds
end

---What the objective makes of a run.
---@param run peak.Run
---@param mode "shared"|"alone"
---@param program peak.Program
---@return number? cost
---@return string? problem
function Session:cost(run, mode, program)
  return pair.cost(self.settings, run, mode, program)
end

---A digest of all that a measurement depends on: sources, commands, compiler, CPU and workloads.
---@return string
function Session:context()
  local settings, project, inputs = self.settings, self.project, {}
  local parts = { self.compiler.banner, machine.cpu_model(), settings.objective, settings.metric or "" }
  tablex.insertvalues(parts, { settings.filter or "", settings.tolerance or 0, self.store:identify(project.base).code })
  for _, entry in ipairs(project.trees.survey.entries) do
    inputs[#inputs + 1] = entry.role == "source" and not project.built[entry.path] and entry.path or nil
  end
  for _, step in ipairs(project.steps) do
    parts[#parts + 1] = table.concat(step.arguments, " ")
    tablex.insertvalues(inputs, step.sources)
  end
  for _, workload in ipairs(settings.workloads) do
    local expected = self.arena.expected[workload.name]
    tablex.insertvalues(parts, { workload.name, workload.command, expected.status })
    -- With a tolerance even the baseline's output may vary, so the named inputs stand in for it.
    inputs[#inputs + 1] = not settings.tolerance and expected.folder .. "/stdout" or nil
    for _, word in ipairs(text.split((workload.command:gsub(">+%s*%S+", " "):gsub("[<|;&]", " "))) or {}) do
      local copy = files.within(project.trees:file(project.base, word), project.base.root)
      local stat = not project.built[copy] and not tablex.find(settings.outputs, word) and uv.fs_stat(word)
      parts[#parts + 1] = stat and stat.type == "file" and copy and stat.size or nil
    end
  end
  for _, file in ipairs(tools.code(project.base.root, inputs)) do
    parts[#parts + 1] = file.digest
  end
  return text.digest(table.concat(parts, "\0") .. table.concat(settings.outputs, "\0"))
end

---The fields of an earlier record with this key, or else those that `measure` returns, recorded.
---@param kind string
---@param key string
---@param measure fun(): table
---@return any
function Session:once(kind, key, measure)
  local fields
  for _, record in ipairs(self.journal:recall(kind)) do
    fields = record.key == key and record or fields
  end
  if not fields then
    fields = tablex.merge(measure(), { key = key }, true)
    self.journal:add(kind, fields)
  end
  return fields
end

---@param goal string
function Session:open_journal(goal)
  local settings = self.settings
  self.journal = journal.open(self.work, self.started, {
    context = self:context(),
    goal = goal,
    make = self.project.make.call.command,
    time = os.time(),
    project = uv.cwd():match("[^/]*$"),
    host = uv.os_gethostname(),
    cpu = machine.cpu_model(),
    compiler = self.compiler.banner,
    level = self.compiler.level,
    objective = settings.objective,
    workloads = settings.workloads,
    search = settings.search,
    budget_s = settings.budget,
    seed = settings.seed,
  })
end

---@param goal string the target, without peak-
function Session:start_rating(goal)
  local settings = self.settings
  self.training = tablex.filter(settings.workloads, function(workload)
    return not workload.reference
  end)
  progress.phase("calibrating")
  self.arena = arena.new(settings, self.project, self.store, self.jobs)
  calibrate.expect(self.arena, self.deadline)
  self:open_journal(goal)
  -- A resumed search must see the same hot files, or it would not retrace its steps.
  self.heat = self:once("heat", "", function()
    return hot.find(self.project, self.arena, settings.workloads, self.deadline)
  end)
  self.store.products = self.heat.used
  self.builder:resume(self.journal)
  self.baseline = assert(self.store:identify(self.project.base))
  local machine_key = ("%s on %d CPUs, %d trees"):format(settings.timing, #self.arena.cpus, self.store.trees)
  self.timing = self:once("timing", machine_key, function()
    return calibrate.timing(self)
  end)
  self.lanes = self.timing.lanes
  if settings.launch then
    self.cluster = cluster.open(self, self.jobs)
    self.timing.lanes = math.min(self.cluster.jobs, JOBS_AT_THE_END)
  end
  self.rater = whole.new(self)
  if self.heat.own_share < 0.5 and settings.objective == "time" then
    progress.say("only %.0f%% of the time is spent in the project's own code", 100 * self.heat.own_share)
  end
end

return session
