-- Runs the baseline, to learn what each workload must print and how long it takes.
local files = require("peak.files")
local output = require("peak.rate.output")
local process = require("peak.process")
local progress = require("peak.progress")
local stop = require("peak.stop")
local text = require("peak.text")

local baseline = {}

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

---Stops the tuning, because a later run of the baseline failed or was cut short.
---@param workload peak.Workload
---@param run peak.Run
function baseline.refuse(workload, run)
  if run.status == "unrated" then
    refuse_broken(workload, run)
  end
  local remedy = "Fix the seed, drop timings and dates with PEAK_FILTER, or allow for rounding with PEAK_TOLERANCE."
  if not run.in_text then
    remedy = text.tail(files.read(run.measured.stderr) or "", 4)
      .. "\nMake the command repeatable in one folder; name the files that it writes in PEAK_OUTPUTS."
  end
  stop.because("the baseline's output differs between runs of %s:\n    %s\n%s", workload.name, run.detail, remedy)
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
  if again then
    runner.lane_trees = {}
    return first_run(runner, workload)
  end
  return run
end

---Runs each workload two to four times, in both trees of a lane.
---@param runner peak.Runner
function baseline.learn(runner)
  local settings, written = runner.settings, {}
  for i, workload in ipairs(settings.workloads) do
    local first = first_run(runner, workload)
    first = first.status == "unrated" and first_run(runner, workload) or first -- one stall may be the machine's
    refuse_broken(workload, first)
    local expected = output.expect(settings, first.measured, ("%s/tmp/expected/%d"):format(runner.trees.work, i))
    local _, problem = (settings.metric and output.metric or function() end)(first.measured)
    if problem then
      stop.because("%s. Correct the command; it reads the stdout of %s.", problem, workload.name)
    end
    runner.expected[workload.name] = expected
    for round = 1, math.max(1, math.min(3, settings.budget / 150 // expected.wall_s)) do
      local run = runner:run({ false }, workload, { swap = round % 2 == 1, patience = 5 })[1]
      if run.status ~= "ok" then
        baseline.refuse(workload, run)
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

return baseline
