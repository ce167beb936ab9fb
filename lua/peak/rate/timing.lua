-- Runs the baseline against itself, to choose how to time and to measure the noise.
local baseline = require("peak.rate.baseline")
local effects = require("peak.rate.effects")
local machine = require("peak.machine")
local metrics = require("peak.rate.metrics")
local pair = require("peak.rate.pair")
local process = require("peak.process")
local stats = require("peak.stats")
local stop = require("peak.stop")
local tablex = require("pl.tablex")

local timings = {}

---Sharing a core misleads when a workload waits, uses threads, or fights its twin for the caches.
---One thread's CPU time can read a tenth over its wall time, with its shell and the kernel's coarse accounting.
local LEAST_CPU_USE, MOST_CPU_USE, MOST_SLOWDOWN = 0.9, 1.25, 0.15
---Several lanes at once are used while a pair's deviation stays under this, or near one lane's.
local QUIET_ENOUGH = 0.015
local MOST_ROUNDS = 10
---Threads stay bound to cores if that leaves this much of the deviation, or less. A few pairs give only a rough one.
local QUIETER = 0.7

---The environment in which OpenMP keeps each thread on one core.
timings.BOUND = { OMP_PROC_BIND = "true" }

---@class peak.Timing
---@field mode "shared"|"alone"
---@field reason string
---@field collides? boolean two runs at once would spoil each other, even on different machines
---@field crowded? boolean work on other cores disturbs a pair
---@field bound? boolean runs get timings.BOUND
---@field lanes integer pairs timed at once
---@field noise number standard deviation of one round's log ratio
---@field rounds integer? how many that rests on

---@param runner peak.Runner
---@return string? # why two runs at once would write to one file, or want one port
local function collision(runner)
  for _, name in ipairs(runner.settings.outputs) do
    if runner.trees:is_common(name) then
      return name .. " is outside the tree"
    end
  end
  for _, workload in ipairs(runner.settings.workloads) do
    if runner.expected[workload.name].serves then
      return "PEAK_BEFORE starts a server"
    end
    local common = effects.common_file(runner.expected[workload.name].effects)
    if common then
      return ("%s writes to %s in a temporary folder"):format(workload.name, common)
    end
    local commands = table.concat({ runner.settings.before or "", workload.command, runner.settings.after or "" }, "\n")
    for target in commands:gmatch(">%s*['\"]?([^%s'\";|&)]+)") do
      if runner.trees:is_common(target) and not target:match("^/dev/") and not target:find("%$%$") then
        return ("%s writes to %s, outside the tree"):format(workload.name, target)
      end
    end
  end
end

---On a busy machine CPU time falls behind wall time whatever the workload does. The profile counts
---threads that want a CPU, whether or not they get one, and so tells waiting from being kept waiting.
---@param runner peak.Runner
---@param runnable table<string, number>
---@return string? # why sharing a core is likely to mislead
local function waits_or_forks(runner, runnable)
  for _, workload in ipairs(runner.settings.workloads) do
    local expected = runner.expected[workload.name]
    local use, wanted = expected.cpu_s / expected.wall_s, runnable[workload.name]
    if wanted and (use < LEAST_CPU_USE or use > MOST_CPU_USE or wanted > 1.5) then
      use = wanted
    end
    if use < LEAST_CPU_USE or use > MOST_CPU_USE then
      return ("%s uses the CPU for %.0f%% of its wall time"):format(workload.name, 100 * use)
    elseif metrics.needing_own_core(expected) then
      return ("%s keeps its own time"):format(metrics.needing_own_core(expected))
    end
  end
end

---A metric in CPU time reads the same on a shared core, but one by the clock on the wall is twice as bad.
---@param settings peak.Settings
---@param solo peak.Reading
---@param shared peak.Reading
---@return number # the log ratio of the metric that differs most; it is not known which way is worse
local function metric_shift(settings, solo, shared)
  local most = math.log(shared.cost / solo.cost)
  for name, value in pairs(settings.metrics and shared.metrics or {}) do
    local shift = math.log(value / solo.metrics[name])
    most = math.abs(shift) > math.abs(most) and shift or most
  end
  return most
end

---@param sides number[]
---@return number
local function first_of(sides)
  return sides[1]
end

---@class peak.SelfTest
---@field noise number
---@field rounds integer
---@field slowdown number of a side's least time, by the mode's clock, against the baseline's; or of its metrics
---@field collided string? the workload that went wrong beside its twin

---@param runner peak.Runner
---@param program peak.Program
---@param mode "shared"|"alone"
---@param lanes integer
---@param rounds integer
---@return peak.SelfTest
local function self_test(runner, program, mode, lanes, rounds)
  local settings, tasks, ratios, least_s, result = runner.settings, {}, {}, {}, { slowdown = 0 }
  local clock, shifts = mode == "shared" and "cpu" or "wall", {}
  for round = 1, rounds do
    for i, workload in ipairs(settings.workloads) do
      -- A reference workload is only tested for collisions.
      if not workload.reference or (round <= lanes and mode == "shared") then
        table.insert(tasks, { index = i, workload = workload, round = round })
        ratios[i] = not workload.reference and {} or nil
      end
    end
  end
  process.each(tasks, lanes, function(task, lane)
    local options = { shared = mode == "shared", lane = lane, swap = task.round % 4 > 1 }
    local runs = not result.collided and runner:run({ program.id, program.id }, task.workload, options) or {}
    local turn = { program = program, reference = program, mode = mode, workload = task.workload }
    local sample, expected = pair.sample(runner, turn --[[@as table]], runs), runner.expected[task.workload.name]
    for _, run in ipairs(runs) do
      if run.status == "unrated" or (run.status ~= "ok" and mode == "alone") then
        baseline.refuse(task.workload, run)
      end
      result.collided = run.status ~= "ok" and task.workload.name or result.collided
      least_s[task.index] = math.min(least_s[task.index] or math.huge, run.measured[clock .. "_ns"] / 1e9)
    end
    if ratios[task.index] and sample then
      table.insert(ratios[task.index], math.log(sample.costs[1] / sample.costs[2]))
      if mode == "shared" and metrics.are_printed(settings, expected) then
        local reading = { cost = sample.costs[1], metrics = sample.metrics and tablex.map(first_of, sample.metrics) }
        shifts[task.index] = shifts[task.index] or {}
        table.insert(shifts[task.index], metric_shift(settings, expected.reading, reading))
      end
    end
  end)
  for i in ipairs(ratios) do
    local solo_s = runner.expected[settings.workloads[i].name][clock .. "_s"]
    local by_metrics = shifts[i] and math.exp(math.abs(stats.median(shifts[i]))) or 1
    result.slowdown = math.max(result.slowdown, (least_s[i] or 0) / solo_s - 1, by_metrics - 1)
  end
  local pooled = stats.pool(ratios)
  -- The true mean is 0, so no degree of freedom is spent on it.
  local mean, squares = stats.moments(pooled)
  result.rounds = #pooled
  result.noise = #pooled > 0 and math.sqrt(squares / #pooled + mean ^ 2) or 0
  return result
end

---The machine's speed drifts by more than MOST_SLOWDOWN, so a suspicion is settled by runs in turn.
---@param runner peak.Runner
---@param id string
---@param rounds integer
---@return string? # how a workload or its metrics suffer on a shared core
local function suffering_in_turn(runner, id, rounds)
  local settings = runner.settings
  for _, workload in ipairs(runner.training) do
    local expected, ratios, shifts = runner.expected[workload.name], {}, {}
    ---@param run peak.Run
    ---@return peak.Reading?
    local function read(run)
      local printed = run.status == "ok" and metrics.are_printed(settings, expected)
      return printed and metrics.read(settings, expected, run.measured, "shared") or nil
    end
    for round = 1, rounds do
      local solo = runner:run({ id }, workload, {})[1]
      local solo_reading = read(solo) -- before the next run takes its tree
      local both = runner:run({ id, id }, workload, { shared = true })
      local shared_reading = read(both[1])
      ratios[round] = (both[1].measured.cpu_ns + both[2].measured.cpu_ns) / 2 / math.max(1, solo.measured.cpu_ns)
      if solo_reading and shared_reading then
        table.insert(shifts, metric_shift(settings, solo_reading, shared_reading))
      elseif 2 * round >= rounds and math.max(table.unpack(ratios)) <= 1 + MOST_SLOWDOWN then
        break -- half of the rounds have cleared it, so the others could hardly move the median
      end
    end
    local slowdown, shift = stats.median(ratios) - 1, shifts[1] and math.exp(math.abs(stats.median(shifts))) - 1 or 0
    if slowdown > MOST_SLOWDOWN then
      return ("it slows by %.0f%% when sharing a core with itself"):format(100 * slowdown)
    elseif shift > MOST_SLOWDOWN then
      return ("what it measures changes by %.0f%% when it shares a core with itself"):format(100 * shift)
    end
  end
end

---@param runner peak.Runner
---@param program peak.Program
---@param rounds integer
---@return table # a peak.Timing if `mode` is set; otherwise `reason` says why a core cannot be shared
local function try_shared(runner, program, rounds)
  local lanes, forced = math.min(#runner.cpus, runner.store.room.lanes), runner.settings.timing == "shared"
  for _, expected in pairs(runner.expected) do -- two runs a lane, within half of the memory
    lanes = math.max(1, math.floor(math.min(lanes, machine.memory_mb() / 4 / (expected.max_rss_kb / 1024))))
  end
  local test, crowded = self_test(runner, program, "shared", lanes, rounds * lanes), nil
  if lanes > 1 and (test.collided or test.noise > QUIET_ENOUGH) then
    local single = self_test(runner, program, "shared", 1, rounds)
    -- Worth it only if a pair then says more than the other lanes' pairs did together. A few pairs
    -- give a rough deviation, hence the margin.
    if test.collided or test.noise > 2 * math.sqrt(lanes) * single.noise then
      test, lanes, crowded = single, 1, true
    end
  end
  if test.collided then
    return { reason = ("two copies of %s at once give the wrong output"):format(test.collided), collides = true }
  end
  local suspect = not forced and test.slowdown > MOST_SLOWDOWN
  local suffering = suspect and suffering_in_turn(runner, program.id, math.min(5, rounds + 1))
  if suffering then
    return { reason = suffering }
  end
  local timing = { mode = "shared", lanes = lanes, noise = test.noise, rounds = test.rounds, crowded = crowded }
  timing.reason = forced and "PEAK_TIMING" or "it is CPU-bound"
  return timing
end

---Threads that wander between cores add noise. Binding them can also crowd several processes onto one core,
---so it is tried, unless the user has placed them.
---@param runner peak.Runner
---@param program peak.Program
---@param rounds integer
---@param free peak.SelfTest
---@return number? # the deviation with bound threads; nil unless that is the better way
local function try_bound(runner, program, rounds, free)
  local env = runner.env
  if env.OMP_PROC_BIND or env.OMP_PLACES or env.GOMP_CPU_AFFINITY or free.noise <= QUIET_ENOUGH then
    return nil
  end
  runner.env = tablex.union(env, timings.BOUND)
  local test = self_test(runner, program, "alone", 1, rounds)
  runner.env = env
  return test.noise < QUIETER * free.noise and test.slowdown < free.slowdown + MOST_SLOWDOWN and test.noise or nil
end

---@param runner peak.Runner
---@param program peak.Program the baseline
---@param heat peak.Heat
---@return peak.Timing
function timings.choose(runner, program, heat)
  local settings, common = runner.settings, collision(runner)
  local affordable = runner.clock:share("calibrate") / runner:round_s(runner.training)
  local rounds = math.max(affordable < 0.4 and 1 or 2, math.min(MOST_ROUNDS, math.floor(affordable)))
  local reason = common
    or (settings.objective == "size" and "the objective is not time")
    or (settings.timing == "alone" and "PEAK_TIMING")
    or (settings.timing == "auto" and waits_or_forks(runner, heat.runnable or {}))
  local timing = reason and { reason = reason, collides = common and true } or try_shared(runner, program, rounds)
  if not timing.mode then
    if settings.timing == "shared" and settings.objective ~= "size" then
      stop.because("PEAK_TIMING=shared cannot be used, because %s. Use PEAK_TIMING=alone.", timing.reason)
    end
    timing.mode, timing.lanes = "alone", 1
    local free = settings.objective == "size" and { noise = 0 } or self_test(runner, program, "alone", 1, rounds + 1)
    timing.noise, timing.rounds = free.noise, free.rounds
    local bound_noise = heat.openmp and try_bound(runner, program, rounds + 1, free)
    if bound_noise then
      timing.noise, timing.bound, timing.reason = bound_noise, true, timing.reason .. "; OMP_PROC_BIND=true steadies it"
    end
  end
  return timing
end

---Compiling on another core does not bias a shared pair, whose two sides meet it alike. It does
---disturb solo runs, which may also want those cores themselves.
---@param timing peak.Timing
---@param lane_cpus integer[] the lanes take them from the last
---@param elsewhere boolean other machines do the rating
---@return integer[] # the CPUs that may build while a batch is rated
function timings.spare_cpus(timing, lane_cpus, elsewhere)
  local taken = elsewhere and {} or tablex.sub(lane_cpus, #lane_cpus - timing.lanes + 1, #lane_cpus)
  return (elsewhere or (timing.mode == "shared" and not timing.crowded)) and machine.cpus_apart(taken) or {}
end

return timings
