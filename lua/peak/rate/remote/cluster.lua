-- Deals pairs out to rating jobs, and sends again what a job did not bring back.
-- A node can be killed or lack a file, so no failure seen there counts against a flag: the program
-- is handed back, to be timed and judged on this machine.
local files = require("peak.files")
local launch = require("peak.rate.remote.launch")
local machine = require("peak.machine")
local pair = require("peak.rate.pair")
local private = require("peak.private")
local process = require("peak.process")
local progress = require("peak.progress")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")

local cluster = {}

---Jobs in a row that may bring nothing back. The pause between them doubles from FIRST_PAUSE_S.
local ATTEMPTS, FIRST_PAUSE_S = 8, 0.05
---The status for a command that does not exist, which at the start is not worth another try.
local NOT_FOUND = 127

---@class peak.Cluster
---@field runner peak.Runner
---@field journal peak.Journal
---@field mode "shared"|"alone"
---@field launcher peak.Launcher
---@field jobs integer in flight
---@field launch_s number what a job costs beyond its runs
---@field job_trees table<integer, peak.Tree[]> two for each job in flight, while known to be intact
---@field trees_made integer
---@field suspects table<string, boolean> programs that failed in a job
---@field told table<string, boolean>
local Cluster = {}
Cluster.__index = Cluster

---Trees are never passed on from a job that ended badly: it may still be running in them.
---@param lane integer
---@return peak.Tree[]
function Cluster:trees_for(lane)
  local project, trees = self.runner.project, self.job_trees[lane] or {}
  for i = #trees + 1, 2 do
    self.trees_made = self.trees_made + 1
    trees[i] = project.trees:clone(project.base, ("n%03d"):format(self.trees_made))
  end
  self.job_trees[lane] = trees
  return trees
end

---@param lane integer
function Cluster:discard_trees(lane)
  for _, tree in ipairs(self.job_trees[lane] or {}) do
    files.remove(self.runner.project.trees:top(tree))
    files.remove(tree.scratch)
  end
  self.job_trees[lane] = nil
end

---@param turn peak.Pair
---@param trees peak.Tree[]
---@return peak.Errand
function Cluster:errand(turn, trees)
  local sides, copies = {}, {}
  for i, program in ipairs(pair.programs(turn)) do
    local tree = trees[turn.swap and 3 - i or i]
    sides[i] = self.runner:side(tree, turn.workload.command)
    tablex.insertvalues(copies, self.runner.store:copies(program.id, tree))
  end
  return tablex.merge(turn, { sides = sides, copies = copies }, true)
end

---@param turns peak.Pair[]
---@param lane integer
---@param deadline number
---@return peak.Order
function Cluster:order(turns, lane, deadline)
  local runner, errands = self.runner, {}
  for i, turn in ipairs(turns) do
    errands[i] = self:errand(turn, self:trees_for(lane))
  end
  return {
    cpu = machine.cpu_model(),
    tools = tools.bin,
    rules = {
      settings = runner.settings,
      env = runner.env,
      expected = runner.expected,
      max_output = runner.max_output,
    },
    lane = lane,
    seconds = deadline - process.now(),
    errands = errands,
  }
end

---@param job peak.Launched
---@param turn peak.Pair? the first that it did not time
---@return string? cause nil if the job did its duty
---@return string? remedy
local function loss_of(job, turn)
  local node, failure = job.node, job.failure
  if not node then
    return ("PEAK_LAUNCH ended with status %d and did not run its job"):format(job.status),
      "It must run the command that follows it, wait for it to end, and choose a machine that has Lua's libraries "
        .. "and sees this project and peak at the same paths."
  elseif node.cpu ~= machine.cpu_model() then
    return ("node %s is refused: its CPU is %s, not %s"):format(node.host, node.cpu, machine.cpu_model()),
      "Keep PEAK_LAUNCH to nodes like this machine (srun --constraint or --exclude), or run make on such a node."
  elseif failure and turn and failure.program == turn.reference.id then
    local detail = private.withhold((" (%s)"):format(failure.detail))
    return ("the reference fails %s on node %s%s"):format(turn.workload.name, node.host, detail),
      "Give the nodes the workload's inputs and libraries. If runs at once collide, set PEAK_JOBS=1."
  elseif not job.done and not failure then
    local how = job.silent and "it fell silent" or "PEAK_LAUNCH ended with status " .. job.status
    return ("a rating job on node %s was lost (%s)"):format(node.host, how),
      "Check the node, and the job's limits on time and memory. Where nodes forbid mounts, set PEAK_MOUNT=no."
  end
end

---Runs one job, and puts it in the journal.
---@param turns peak.Pair[]
---@param lane integer
---@param deadline number
---@param keep fun(turn: peak.Pair, sample: peak.Sample)
---@return peak.Launched
---@return string? cause of its loss
---@return string? remedy
function Cluster:send(turns, lane, deadline, keep)
  local order, started = self:order(turns, lane, deadline), process.now()
  local job = self.launcher:run(order, function(index, sample)
    keep(turns[index], sample)
  end)
  local wall_s, cause, remedy = process.now() - started, nil, nil
  if process.now() < deadline then
    cause, remedy = loss_of(job, turns[job.samples + 1])
  end
  if job.done and #turns == 0 then
    self.launch_s = wall_s
  elseif not job.done then
    self:discard_trees(lane)
  end
  local host = job.node and job.node.host
  self.journal:add("job", { host = host, pairs = job.samples, wall_ms = wall_s * 1000 // 1, lost = cause })
  return job, cause, remedy
end

---Sends jobs until each turn is timed, has a suspect in it, or is out of time.
---@param turns peak.Pair[]
---@param lane integer
---@param deadline number
---@param keep fun(turn: peak.Pair, sample: peak.Sample)
---@return peak.Pair[] # to be timed on this machine
function Cluster:see_through(turns, lane, deadline, keep)
  local handed_back, fruitless = {}, 0
  repeat
    local job, cause, remedy = self:send(turns, lane, deadline, keep)
    fruitless = cause and job.samples == 0 and fruitless + 1 or 0
    if fruitless >= 2 and job.failure and job.failure.program ~= self.runner.store.baseline.id then
      return tablex.insertvalues(handed_back, turns) -- the reference has flags too, and they may be at fault
    elseif fruitless == ATTEMPTS or (cause and not self.launch_s and job.status == NOT_FOUND) then
      local log = job.log ~= "" and text.tail(job.log, 6) .. "\n" or ""
      local tries = fruitless > 1 and (", %d times in a row"):format(fruitless) or ""
      stop.because("%s%s.\n%s%s", cause, tries, log, remedy)
    elseif cause then
      if not self.told[cause] then
        progress.say("%s; trying again", cause)
      end
      self.told[cause] = true
      process.sleep(math.min(FIRST_PAUSE_S * 2 ^ fruitless / 2, math.max(0, deadline - process.now())))
    elseif job.failure then
      self.suspects[job.failure.program] = true
    end
    turns = self:without_suspects(job.done and {} or tablex.sub(turns, job.samples + 1, #turns), handed_back)
  until (#turns == 0 and not cause) or process.now() >= deadline
  return handed_back
end

---@param turns peak.Pair[]
---@param handed_back peak.Pair[] gets the others
---@return peak.Pair[]
function Cluster:without_suspects(turns, handed_back)
  local clear = {}
  for _, turn in ipairs(turns) do
    table.insert(self.suspects[turn.program.id] and handed_back or clear, turn)
  end
  return clear
end

---@param turns peak.Pair[] of one mode, the most wanted first
---@param deadline number
---@param keep fun(turn: peak.Pair, sample: peak.Sample)
---@return peak.Pair[] # to be timed on this machine
function Cluster:time(turns, deadline, keep)
  local handed_back, batches = {}, {}
  for i, turn in ipairs(self:without_suspects(turns, handed_back)) do
    -- Solo runs that check shared timing must not meet each other on a node.
    local lane = turn.mode == self.mode and (i - 1) % self.jobs + 1 or 1
    batches[lane] = batches[lane] or {}
    table.insert(batches[lane], turn)
  end
  process.each(batches, self.jobs, function(batch, lane)
    if process.now() + pair.seconds(self.runner, batch[1].workload) <= deadline then
      tablex.insertvalues(handed_back, self:see_through(batch, lane, deadline, keep))
    end
  end)
  return handed_back
end

---Sends an empty job, which finds a wrong PEAK_LAUNCH before the search and times a right one.
---@param runner peak.Runner
---@param timing peak.Timing
---@param journal peak.Journal
---@return peak.Cluster
function cluster.open(runner, timing, journal)
  local launcher = launch.new(assert(runner.settings.launch), runner.project.make.call.run_env, runner.trees.annex)
  local self = { runner = runner, mode = timing.mode, journal = journal, launcher = launcher, trees_made = 0 }
  self.jobs, self.job_trees, self.suspects, self.told = runner.store.room.jobs, {}, {}, {}
  setmetatable(self, Cluster)
  if self.jobs > 1 and timing.collides then
    self.jobs = 1
    progress.say("rating jobs take turns, because %s", timing.reason)
  end
  self:see_through({}, 1, runner.clock:ends_at(), function() end)
  if not self.launch_s then
    stop.because("PEAK_LAUNCH started no job within PEAK_BUDGET. Check the queue, or tune inside an allocation.")
  end
  progress.say("rating through PEAK_LAUNCH, %d at once; a job takes %.2f s to launch", self.jobs, self.launch_s)
  return self
end

return cluster
