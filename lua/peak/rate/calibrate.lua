-- Runs the baseline against itself: to learn the right output, choose how to time, and measure the noise.
local files = require("peak.files")
local machine = require("peak.machine")
local output = require("peak.rate.output")
local process = require("peak.process")
local progress = require("peak.progress")
local stats = require("peak.rate.stats")
local stop = require("peak.stop")
local text = require("peak.text")

local calibrate = {}

---Sharing a core misleads when a workload waits, uses threads, or fights its twin for the caches.
local CPU_WALL_TOLERANCE, MOST_SLOWDOWN = 0.10, 0.15
---Several lanes at once are used while a pair's deviation stays under this, or near one lane's.
local QUIET_ENOUGH = 0.015

---@class peak.Timing
---@field mode "shared"|"alone"
---@field reason string
---@field collides? boolean two runs at once would spoil each other, even on different machines
---@field lanes integer pairs timed at once
---@field noise number standard deviation of one round's log ratio

---@param workload peak.Workload
---@param run peak.Run
function calibrate.refuse_unsteady(workload, run)
  local remedy = "Fix the seed, drop timings and dates with PEAK_FILTER, or allow for rounding with PEAK_TOLERANCE."
  if not assert(run.detail):find(", line %d") then
    remedy = text.tail(files.read(run.measured.stderr) or "", 4)
      .. "\nMake the command repeatable in one folder; name the files that it writes in PEAK_OUTPUTS."
  end
  stop.because("the baseline's output differs between runs of %s:\n    %s\n%s", workload.name, run.detail, remedy)
end

---@param workload peak.Workload
---@param run peak.Run
local function refuse_broken(workload, run)
  local measured = run.measured
  local errors = text.tail(files.read(measured.stderr) or "", 6)
  if run.status == "unrated" then
    stop.because(
      "%s was stopped after %s: the budget is too small to confirm anything. Raise PEAK_BUDGET, or shorten it.",
      workload.name,
      text.duration(measured.wall_ns / 1e9)
    )
  elseif measured.outcome ~= "exited" or (measured.status >= 126 and measured.status <= 128 + 64) then
    local how = measured.outcome == "exited" and "status " .. measured.status or measured.outcome:gsub("_", " ")
    stop.because(
      "the baseline does not run: %s ended with %s.\n%s\nMake the command work after a plain `make`, or set PEAK_GOAL.",
      workload.name,
      how,
      errors
    )
  elseif measured.status ~= 0 and errors ~= "" then
    progress.say(
      "%s exits with status %d, which every variant must match. It printed:\n%s",
      workload.name,
      measured.status,
      errors
    )
  end
end

---A workload that is refused a write may carry on, and be timed doing something else. So its first
---run is watched, and so are the commands that read its output.
---@param arena peak.Arena
---@param workload peak.Workload
---@param deadline number
---@return peak.Run
local function first_run(arena, workload, deadline)
  -- Confirming takes a dozen runs at the very least.
  local options = { deadline = process.now() + (deadline - process.now()) / 8, watched = true }
  local run = arena:run({ false }, workload, options)[1]
  local again = arena.trees:review(run.tree, workload.name)
  for _, name in ipairs(text.keys(run.measured.pipes)) do
    output.pipe(name, run.measured, run.measured.stdout .. ".tried")
    again = arena.trees:review(run.tree, name) or again
  end
  if again then
    arena.stands = {}
    return first_run(arena, workload, deadline)
  end
  return run
end

---Runs each workload two to four times, in both trees of a lane.
---@param arena peak.Arena
---@param deadline number
function calibrate.expect(arena, deadline)
  local settings, written = arena.settings, {}
  for i, workload in ipairs(settings.workloads) do
    local first = first_run(arena, workload, deadline)
    refuse_broken(workload, first)
    local expected = output.expect(settings, first.measured, ("%s/tmp/expected/%d"):format(arena.trees.work, i))
    local _, problem = (settings.metric and output.metric or function() end)(first.measured)
    if problem then
      stop.because("%s. Correct the command; it reads the stdout of %s.", problem, workload.name)
    end
    arena.expected[workload.name] = expected
    for round = 1, math.max(1, math.min(3, settings.budget / 150 // expected.wall_s)) do
      local run = arena:run({ false }, workload, { deadline = deadline, swap = round % 2 == 1, patience = 5 })[1]
      if run.status == "unrated" then
        refuse_broken(workload, run)
      elseif run.status ~= "ok" then
        calibrate.refuse_unsteady(workload, run)
      end
      expected.wall_s = math.min(expected.wall_s, run.measured.wall_ns / 1e9)
      expected.cpu_s = math.min(expected.cpu_s, run.measured.cpu_ns / 1e9)
    end
    for name in pairs(expected.written) do
      written[name] = true
    end
  end
  for _, name in ipairs(settings.outputs) do
    if not written[name] then
      stop.because("no workload writes the file %s. Correct PEAK_OUTPUTS; paths start at the project's folder.", name)
    end
  end
end

---@param arena peak.Arena
---@return string? # why two runs at once would write to one file
local function common_output(arena)
  local base = arena.project.base
  for _, name in ipairs(arena.settings.outputs) do
    if not files.within(arena.trees:file(base, name), base.root) then
      return name .. " is outside the tree"
    end
  end
  for _, workload in ipairs(arena.settings.workloads) do
    for target in workload.command:gmatch(">%s*['\"]?([^%s'\";|&)]+)") do
      local place = arena.trees:file(base, target)
      if not files.within(place, base.root) and not place:match("^/dev/") and not target:find("%$%$") then
        return ("%s writes to %s, outside the tree"):format(workload.name, target)
      end
    end
  end
end

---On a busy machine CPU time falls behind wall time whatever the workload does. The profile counts
---threads that want a CPU, whether or not they get one, and so tells waiting from being kept waiting.
---@param session peak.Session
---@return string? # why sharing a core is likely to mislead
local function waits_or_forks(session)
  for _, workload in ipairs(session.settings.workloads) do
    local expected = session.arena.expected[workload.name]
    local use, wanted = expected.cpu_s / expected.wall_s, (session.heat.runnable or {})[workload.name]
    use = wanted and (use < 1 - CPU_WALL_TOLERANCE or wanted > 1.5) and wanted or use
    if math.abs(use - 1) > CPU_WALL_TOLERANCE then
      return ("%s uses the CPU for %.0f%% of its wall time"):format(workload.name, 100 * use)
    end
  end
end

---@class peak.SelfTest
---@field noise number
---@field slowdown number of a side's least CPU time, against a solo run's
---@field collided string? the workload that went wrong beside its twin

---@param session peak.Session
---@param mode "shared"|"alone"
---@param lanes integer
---@param rounds integer
---@return peak.SelfTest
local function self_test(session, mode, lanes, rounds)
  local arena, id = session.arena, session.baseline.id
  local tasks, ratios, least_cpu_s, result = {}, {}, {}, { slowdown = 0 }
  for round = 1, rounds do
    for i, workload in ipairs(arena.settings.workloads) do
      -- A reference workload is only tested for collisions.
      if not workload.reference or (round <= lanes and mode == "shared") then
        tasks[#tasks + 1], ratios[i] =
          { index = i, workload = workload, round = round }, not workload.reference and {} or nil
      end
    end
  end
  process.each(tasks, lanes, function(task, lane)
    local options = { deadline = session.deadline, shared = mode == "shared", lane = lane, swap = task.round % 4 > 1 }
    local runs = not result.collided and arena:run({ id, id }, task.workload, options) or {}
    for _, run in ipairs(runs) do
      if run.status == "unrated" then
        refuse_broken(task.workload, run)
      elseif run.status ~= "ok" and mode == "alone" then
        calibrate.refuse_unsteady(task.workload, run)
      end
      result.collided = run.status ~= "ok" and task.workload.name or result.collided
      least_cpu_s[task.index] = math.min(least_cpu_s[task.index] or math.huge, run.measured.cpu_ns / 1e9)
    end
    if ratios[task.index] and not result.collided then
      local a, b = session:cost(runs[1], mode, session.baseline), session:cost(runs[2], mode, session.baseline)
      table.insert(ratios[task.index], math.log(a / b))
    end
  end)
  for i in ipairs(ratios) do
    result.slowdown =
      math.max(result.slowdown, (least_cpu_s[i] or 0) / arena.expected[arena.settings.workloads[i].name].cpu_s - 1)
  end
  local pooled = stats.pool(ratios)
  -- The true mean is 0, so no degree of freedom is spent on it.
  local mean, squares = stats.moments(pooled)
  result.noise = #pooled > 0 and math.sqrt(squares / #pooled + mean ^ 2) or 0
  return result
end

---The machine's speed drifts by more than MOST_SLOWDOWN, so a suspicion is settled by runs in turn.
---@param session peak.Session
---@param rounds integer
---@return number # the median slowdown of the workload that suffers most
local function slowdown_in_turn(session, rounds)
  local id, worst = session.baseline.id, 0
  for _, workload in ipairs(session.training) do
    local ratios = {}
    for round = 1, rounds do
      local solo = session.arena:run({ id }, workload, { deadline = session.deadline })[1].measured
      local pair = session.arena:run({ id, id }, workload, { deadline = session.deadline, shared = true })
      ratios[round] = (pair[1].measured.cpu_ns + pair[2].measured.cpu_ns) / 2 / math.max(1, solo.cpu_ns)
    end
    table.sort(ratios)
    worst = math.max(worst, ratios[(rounds + 1) // 2] - 1)
  end
  return worst
end

---@param session peak.Session
---@return integer
local function most_lanes(session)
  local largest_mb = 1
  for _, expected in pairs(session.arena.expected) do
    largest_mb = math.max(largest_mb, expected.max_rss_kb / 1024)
  end
  local by_memory = math.floor(machine.memory_mb() / 4 / largest_mb)
  return math.max(1, math.min(#session.arena.cpus, 8, by_memory, (session.store.trees - 2) // 3))
end

---@param session peak.Session
---@param rounds integer
---@return table # a peak.Timing if `mode` is set; otherwise `reason` says why a core cannot be shared
local function try_shared(session, rounds)
  local lanes, forced = most_lanes(session), session.settings.timing == "shared"
  local test = self_test(session, "shared", lanes, rounds * lanes)
  if lanes > 1 and (test.collided or test.noise > QUIET_ENOUGH) then
    local single = self_test(session, "shared", 1, rounds)
    -- Worth it only if a pair then says more than the other lanes' pairs did together. A few pairs
    -- give a rough deviation, hence the margin.
    if test.collided or test.noise > 2 * math.sqrt(lanes) * single.noise then
      test, lanes = single, 1
    end
  end
  if test.collided then
    return { reason = ("two copies of %s at once give the wrong output"):format(test.collided), collides = true }
  end
  local slowdown = not forced and test.slowdown > MOST_SLOWDOWN and slowdown_in_turn(session, math.min(5, rounds + 1))
  if slowdown and slowdown > MOST_SLOWDOWN then
    return { reason = ("it slows by %.0f%% when sharing a core with itself"):format(100 * slowdown) }
  end
  return { mode = "shared", lanes = lanes, noise = test.noise, reason = forced and "PEAK_TIMING" or "it is CPU-bound" }
end

---@param session peak.Session
---@param rounds integer
---@return table # as from try_shared
local function choose(session, rounds)
  local settings, common = session.settings, common_output(session.arena)
  if common then
    return { reason = common, collides = true }
  elseif settings.objective ~= "time" then
    return { reason = "the objective is not time" }
  end
  local reason = settings.timing == "alone" and "PEAK_TIMING" or (settings.timing == "auto" and waits_or_forks(session))
  return reason and { reason = reason } or try_shared(session, rounds)
end

---@param session peak.Session
---@return peak.Timing
function calibrate.timing(session)
  local settings, round_s = session.settings, session:round_s(session.training)
  local fewest = round_s > settings.budget / 20 and 1 or 2
  local rounds = math.max(fewest, math.min(10, math.floor(0.02 * settings.budget / round_s)))
  local timing = choose(session, rounds)
  if not timing.mode then
    if settings.timing == "shared" and settings.objective ~= "size" then
      stop.because("PEAK_TIMING=shared cannot be used, because %s. Use PEAK_TIMING=alone.", timing.reason)
    end
    timing.mode, timing.lanes = "alone", 1
    timing.noise = settings.objective == "size" and 0 or self_test(session, "alone", 1, rounds + 1).noise
  end
  return timing
end

return calibrate
