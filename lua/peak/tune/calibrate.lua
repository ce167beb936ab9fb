-- The stages between observing and rating: the right output, the journal, the profile and the timing.
local baseline = require("peak.rate.baseline")
local build_inputs = require("peak.build.inputs")
local cluster = require("peak.rate.remote.cluster")
local elsewhere = require("peak.project.elsewhere")
local figures = require("peak.report.figures")
local files = require("peak.files")
local hot = require("peak.project.hot")
local journals = require("peak.journal")
local machine = require("peak.machine")
local progress = require("peak.progress")
local runners = require("peak.rate.runner")
local safeguards = require("peak.toolchain.safeguards")
local tablex = require("pl.tablex")
local text = require("peak.text")
local timings = require("peak.rate.timing")
local tools = require("peak.tools")
local uv = require("luv")
local whole = require("peak.rate.whole")
local wrapper = require("peak.build.wrapper")

local calibrate = {}

---The loop and the confirmation ask for a few pairs at a time, so more jobs than this do not speed them up.
local JOBS_AT_THE_END = 4
---A deviation from fewer rounds can be off by a factor of several, so it is not printed.
local ROUNDS_TO_TELL_NOISE = 6
---Under PEAK_BUDGET=auto, the targets that do not search have time for so many builds, a profile's among them.
local BUILDS_OF_OTHER_TARGETS = 8

---@param settings peak.Settings
---@param builder peak.Builder
---@param budget peak.Budget
---@return peak.Runner # that knows what each workload must print
function calibrate.runner(settings, builder, budget)
  progress.phase("calibrating")
  local runner = runners.new(settings, builder.project, builder.store, budget)
  baseline.learn(runner)
  return runner
end

---A digest of all that a measurement depends on: all that goes into a program, commands, compiler, CPU and workloads.
---@param runner peak.Runner
---@param builder peak.Builder
---@return string
local function context_of(runner, builder)
  local settings, project, store = runner.settings, builder.project, builder.store
  local inputs = build_inputs.of(project)
  local commands = tablex.update({ PEAK_BEFORE = settings.before, PEAK_AFTER = settings.after }, settings.metrics or {})
  local listed = tablex.imap(function(name)
    return name == "PEAK_METRIC" and commands[name] or name .. "=" .. commands[name]
  end, text.keys(commands))
  local parts = { builder.compiler.banner, machine.cpu_model(), settings.objective, table.concat(listed, "\0") }
  tablex.insertvalues(parts, { settings.filter or "", settings.tolerance or 0, store:identify(project.base).id })
  table.insert(parts, settings.abs_tolerance)
  tablex.insertvalues(parts, { wrapper.text(project, builder.compiler, {}), text.join(project.keep) })
  table.insert(parts, safeguards.digest(project, builder.compiler))
  for _, step in ipairs(project.steps) do
    table.insert(parts, table.concat(step.arguments, " "))
  end
  for _, workload in ipairs(settings.workloads) do
    local expected = runner.expected[workload.name]
    tablex.insertvalues(parts, { workload.name, workload.command, expected.status })
    -- Where even the baseline's output may vary, the named inputs stand in for it.
    if not (settings.tolerance or settings.abs_tolerance or expected.lessons > 0) then
      table.insert(inputs, expected.folder .. "/stdout")
    end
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

---@param goal string the target, without peak-
---@param runner peak.Runner
---@param builder peak.Builder
---@param budget peak.Budget
---@return peak.Journal # with what earlier runs measured in the same context
function calibrate.journal(goal, runner, builder, budget)
  local settings, store = runner.settings, builder.store
  return journals.open(store.work, budget.started, {
    context = context_of(runner, builder),
    goal = goal,
    make = builder.project.make.call.command,
    time = os.time(),
    project = uv.cwd():match("[^/]*$"),
    host = uv.os_gethostname(),
    cpu = machine.cpu_model(),
    compiler = builder.compiler.banner,
    level = builder.compiler.level,
    objective = settings.objective,
    workloads = settings.workloads,
    search = settings.search,
    budget_s = budget.total_s,
    seed = settings.seed,
  })
end

---A resumed search must see the same hot files, or it would not retrace its steps.
---@param runner peak.Runner
---@param builder peak.Builder
---@param journal peak.Journal
---@return peak.Heat
function calibrate.profile(runner, builder, journal)
  local heat = journal:once("heat", "", function()
    return hot.find(builder.project, runner)
  end)
  builder:resume(journal, heat.used)
  if runner.settings.objective ~= "size" then
    elsewhere.note(heat)
    if heat.files[1] then
      local shares = tablex.imap(function(file)
        return ("%s %.0f%%"):format(file.path, 100 * file.share)
      end, heat.files)
      progress.say("hot files: %s", text.some(shares))
    end
  end
  return heat
end

---@param runner peak.Runner
---@param builder peak.Builder
---@param heat peak.Heat
---@param journal peak.Journal
---@param budget peak.Budget
---@return peak.Whole
function calibrate.rater(runner, builder, heat, journal, budget)
  local settings, room = runner.settings, builder.store.room
  local key = ("%s on %d CPUs, %d trees"):format(settings.timing, #runner.cpus, room.trees)
  local timing = journal:once("timing", key, function()
    return timings.choose(runner, builder.store.baseline, heat)
  end)
  tablex.update(runner.env, timing.bound and timings.BOUND or {})
  local nodes = settings.launch and cluster.open(runner, timing, journal)
  -- A job's launch is spread over two rounds, which is about what the small batches at the end hold.
  local launch_s = nodes and nodes.launch_s / 2 or 0
  budget:tell({
    round = launch_s + runner:round_s(runner.training),
    full_round = launch_s + runner:round_s(settings.workloads),
    lanes = nodes and math.min(nodes.jobs, JOBS_AT_THE_END) or timing.lanes,
    mode = settings.objective == "size" and "exact" or timing.mode,
    noise = timing.noise,
  })
  builder.spare_cpus = timings.spare_cpus(timing, runner.cpus, nodes ~= nil)
  -- Found four times in five at the 5% level: (1.96 + 0.84) standard errors.
  local detectable = 2.8 * timing.noise / math.sqrt(budget:plan(budget:share("confirm")).pairs)
  local noise = ""
  if timing.noise > 0 and (timing.rounds or 0) >= ROUNDS_TO_TELL_NOISE then
    local format = "; a pair deviates by %s, so the smallest gain it can detect is %s"
    noise = format:format(figures.percent(timing.noise), figures.percent(detectable))
  end
  progress.say("timing %s (%s)%s", timing.mode, timing.reason, noise)
  return whole.new(builder, runner, timing, journal, nodes)
end

---All four, for the targets that rate but do not search.
---@param goal string
---@param settings peak.Settings
---@param builder peak.Builder
---@param budget peak.Budget
---@return peak.Whole, peak.Runner, peak.Heat, peak.Journal
function calibrate.all(goal, settings, builder, budget)
  local runner = calibrate.runner(settings, builder, budget)
  local journal = calibrate.journal(goal, runner, builder, budget)
  local heat = calibrate.profile(runner, builder, journal)
  local rater = calibrate.rater(runner, builder, heat, journal, budget)
  budget:extend(
    BUILDS_OF_OTHER_TARGETS * builder.project.build_s + 2 * budget:plan(math.huge).pairs * budget.costs.full_round
  )
  return rater, runner, heat, journal
end

return calibrate
