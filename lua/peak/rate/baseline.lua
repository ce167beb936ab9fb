-- Runs the baseline, to learn what each workload must print and how long it takes.
local changes = require("peak.rate.changes")
local files = require("peak.files")
local metrics = require("peak.rate.metrics")
local output = require("peak.rate.output")
local pace = require("peak.rate.pace")
local process = require("peak.process")
local progress = require("peak.progress")
local protection = require("peak.project.protection")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local uv = require("luv")
local varying = require("peak.rate.varying")

local baseline = {}

---The status with which a shell says that there is no such command.
local NOT_FOUND = 127

---What it takes to watch one path during a run, and the time that may go on that: a little, and a share of the run.
local WATCH_PATH_S, WATCH_S, WATCH_SHARE = 40e-6, 0.002, 0.02

---@param workload peak.Workload
---@param run peak.Run
---@param products? string[] what the build made
local function refuse_broken(workload, run, products)
  local measured = run.measured
  local errors = text.tail(files.read(measured.stderr) or "", 6)
  if measured.failed_in then
    local how = measured.outcome == "exited" and "ended with status " .. measured.status or "was stopped unfinished"
    stop.because(
      "PEAK_%s %s around %s.\n%s\nIt must exit with status 0. Start a server with `&`, and wait until it answers.",
      measured.failed_in:upper(),
      how,
      workload.name,
      errors
    )
  elseif run.status == "unrated" then
    stop.because(
      "%s was stopped after %s: the budget is too small to confirm anything. Raise PEAK_BUDGET, or shorten it.",
      workload.name,
      text.duration(measured.wall_ns / 1e9)
    )
  elseif measured.outcome ~= "exited" or (measured.status >= 126 and measured.status <= 128 + 64) then
    local how = measured.outcome == "exited" and "status " .. measured.status or measured.outcome:gsub("_", " ")
    stop.because(
      "the baseline does not run: %s ended with %s.\n%s\n%sMake the command work after a build, or set PEAK_GOAL.",
      workload.name,
      how,
      errors,
      measured.status == NOT_FOUND and products and ("The build made %s. "):format(text.some(products)) or ""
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

---Stops the tuning, because a later run of the baseline failed or was cut short.
---@param workload peak.Workload
---@param run peak.Run
function baseline.refuse(workload, run)
  if run.status == "unrated" or run.measured.failed_in then
    refuse_broken(workload, run)
  end
  local remedy = "Only numbers may vary. Fix the random seed, or drop such lines with PEAK_FILTER='grep -v WORD'."
  if not run.in_text then
    remedy = text.tail(files.read(run.measured.stderr) or "", 4)
      .. "\nMake the command repeatable: between runs, peak restores files, but not those of PEAK_WRITABLE."
  end
  stop.because("the baseline's output differs between runs of %s:\n    %s\n%s", workload.name, run.detail, remedy)
end

---A data file that all trees share has been changed for all of them. From now on each has its own.
---@param runner peak.Runner
---@param run peak.Run
---@return boolean # whether there was one
local function unshare_written(runner, run)
  local trees, base, any = runner.trees, runner.project.base, false
  for name, kind in pairs(run.measured.changed) do
    local shared = kind == "file" and trees.survey.shared[name]
    if shared and uv.fs_lstat(run.tree.root .. "/" .. name).ino == uv.fs_lstat(base.root .. "/" .. name).ino then
      trees.survey.shared[name], any = nil, true
      changes.restore(trees.root .. "/" .. name, trees.snapshot.root .. "/" .. name)
      changes.restore(trees.root .. "/" .. name, base.root .. "/" .. name)
    end
  end
  return any
end

---A workload that is refused a write may carry on, and be timed doing something else. So its first
---run is watched, and so are the commands that read its output.
---@param runner peak.Runner
---@param workload peak.Workload
---@return peak.Run
local function first_run(runner, workload)
  -- Confirming takes a dozen runs at the very least.
  local options = { deadline = process.now() + runner.clock:left() / 8, watched = true }
  local run = runner:run({ false }, workload, options)[1]
  local again = runner.trees:review(run.tree, workload.name)
  for _, name in ipairs(text.keys(run.measured.pipes)) do
    output.pipe(name, run.measured, run.measured.stdout .. ".tried")
    again = runner.trees:review(run.tree, name) or again
  end
  if unshare_written(runner, run) or again then
    runner:start_afresh()
    return first_run(runner, workload)
  end
  return run
end

---@param runner peak.Runner
---@param workload peak.Workload
---@param touched table<string, string> the paths that its first run changed
local function repeat_runs(runner, workload, touched)
  local expected, scope = runner.expected[workload.name], assert(runner.scope)
  for round = 1, math.max(1, math.min(3, runner.clock.total_s / 150 // (expected.wall_s + expected.untimed_s))) do
    local run = runner:run({ false }, workload, { swap = round % 2 == 1, patience = 5 })[1]
    if run.status ~= "ok" then
      baseline.refuse(workload, run)
    end
    expected.wall_s = math.min(expected.wall_s, run.measured.wall_ns / 1e9)
    expected.untimed_s = (run.measured.untimed_ns or 0) / 1e9
    expected.cpu_s = math.min(expected.cpu_s, run.measured.cpu_ns / 1e9)
    expected.endings, touched = expected.endings or run.measured.endings, tablex.union(touched, run.measured.changed)
  end
  local watching_s = (#scope.files + tablex.size(scope.folders)) * WATCH_PATH_S
  expected.scope = watching_s <= WATCH_S + WATCH_SHARE * expected.wall_s and scope or changes.narrow(scope, touched)
end

---@param expected peak.Expected
---@param name string the workload's
local function note_gaps(expected, name)
  output.note_if_blind(expected, name)
  varying.note(expected, name)
  if not expected.endings then
    progress.note("tracing is not allowed here, so a crash inside a pipeline or script may go unseen")
  elseif expected.endings.crashes > 0 then
    local format =
      "a process inside %s crashes (signal %d) even with the project's own flags; only further crashes count"
    progress.note(format, name, expected.endings.signal)
  end
end

---Under Landlock, timed runs get a temporary folder only once they need it, since that slows every write. But
---Clang's OpenMP library writes to shared memory, and GCC's does not.
---@param runner peak.Runner
local function allow_for_openmp(runner)
  for _, product in ipairs(runner.trees.protection.kind == "landlock" and runner.project.products or {}) do
    if (files.read(runner.project.base.root .. "/" .. product) or ""):find("GOMP_", 1, true) then
      runner.trees.protection:grant({ files.resolve(protection.SHARED_MEMORY) .. "/any new file" })
      return
    end
  end
end

---@param workload peak.Workload
---@param products string[]
---@return string[] # those whose names the command has, or else all but the probes of CMake and Meson
local function programs_like(workload, products)
  local own = tablex.filter(products, function(product)
    return not product:find("CMakeFiles/") and not product:find("meson%-private/")
  end)
  local named = tablex.filter(own, function(product)
    return workload.command:find(product:match("[^/]*$"), 1, true) ~= nil
  end)
  return named[1] and named or own
end

---Runs each workload three to five times, in both trees of a lane.
---@param runner peak.Runner
function baseline.learn(runner)
  local settings, written = runner.settings, {}
  allow_for_openmp(runner)
  for i, workload in ipairs(settings.workloads) do
    local first = first_run(runner, workload)
    first = first.status == "unrated" and first_run(runner, workload) or first -- one stall may be the machine's
    refuse_broken(workload, first, programs_like(workload, runner.project.products))
    local folder = ("%s/tmp/expected/%d"):format(runner.trees.annex, i)
    local expected = output.expect(runner, first.measured, folder, runner.project.products)
    metrics.expect(settings, expected, first.measured, workload.name)
    runner.expected[workload.name] = expected
    local hastened = pace.hastened(runner, workload)
    repeat_runs(runner, workload, first.measured.changed)
    pace.check_fixed_time(runner, workload, hastened)
    note_gaps(expected, workload.name)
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

return baseline
