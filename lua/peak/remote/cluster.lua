-- Deals pairs out to rating jobs, and sends again what a job did not bring back.
-- A node can be killed or lack a file, so no failure seen there counts against a flag: the program
-- is handed back, to be timed and judged on this machine.
local files = require("peak.files")
local launch = require("peak.remote.launch")
local machine = require("peak.machine")
local pair = require("peak.rate.pair")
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
---@field session peak.Session
---@field launcher peak.Launcher
---@field jobs integer in flight
---@field launch_s number what a job costs beyond its runs
---@field stands table<integer, peak.Tree[]> two for each job in flight, while known to be intact
---@field trees_made integer
---@field suspects table<string, boolean> programs that failed in a job
---@field told table<string, boolean>
local Cluster = {}
Cluster.__index = Cluster

---Trees are never passed on from a job that ended badly: it may still be running in them.
---@param lane integer
---@return peak.Tree[]
function Cluster:trees_for(lane)
  local project, trees = self.session.project, self.stands[lane] or {}
  for i = #trees + 1, 2 do
    self.trees_made = self.trees_made + 1
    trees[i] = project.trees:clone(project.base, ("n%03d"):format(self.trees_made))
  end
  self.stands[lane] = trees
  return trees
end

---@param lane integer
function Cluster:discard_trees(lane)
  for _, tree in ipairs(self.stands[lane] or {}) do
    files.remove(self.session.project.trees:top(tree))
    files.remove(tree.scratch)
  end
  self.stands[lane] = nil
end

---@param turn peak.Turn
---@param trees peak.Tree[]
---@return peak.Errand
function Cluster:errand(turn, trees)
  local store, sides, copies = self.session.store, {}, {}
  for i, program in ipairs(pair.programs(turn)) do
    local tree = trees[turn.swap and 3 - i or i]
    sides[i] = self.session.arena:side(tree, turn.workload.command)
    for number, product in ipairs(store.products) do
      copies[#copies + 1] = { store:folder(program.id) .. "/" .. number, tree.root .. "/" .. product }
    end
  end
  return tablex.merge(turn, { sides = sides, copies = copies }, true)
end

---@param turns peak.Turn[]
---@param lane integer
---@param deadline number
---@return peak.Order
function Cluster:order(turns, lane, deadline)
  local arena, errands = self.session.arena, {}
  for i, turn in ipairs(turns) do
    errands[i] = self:errand(turn, self:trees_for(lane))
  end
  return {
    cpu = machine.cpu_model(),
    tools = tools.bin,
    rules = { settings = arena.settings, env = arena.env, expected = arena.expected, max_output = arena.max_output },
    lane = lane,
    seconds = deadline - process.now(),
    errands = errands,
  }
end

---@param job peak.Launched
---@param turn peak.Turn? the first that it did not time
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
    return ("the reference fails %s on node %s (%s)"):format(turn.workload.name, node.host, failure.detail),
      "Give the nodes the workload's inputs and libraries. If runs at once collide, set PEAK_JOBS=1."
  elseif not job.done and not failure then
    local how = job.silent and "it fell silent" or "PEAK_LAUNCH ended with status " .. job.status
    return ("a rating job on node %s was lost (%s)"):format(node.host, how),
      "Check the node, and the job's limits on time and memory. Where nodes forbid mounts, set PEAK_MOUNT=no."
  end
end

---Runs one job, and puts it in the journal.
---@param turns peak.Turn[]
---@param lane integer
---@param deadline number
---@param keep fun(turn: peak.Turn, sample: peak.Sample)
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
  self.session.journal:add("job", { host = host, pairs = job.samples, wall_ms = wall_s * 1000 // 1, lost = cause })
  return job, cause, remedy
end

---Sends jobs until each turn is timed, has a suspect in it, or is out of time.
---@param turns peak.Turn[]
---@param lane integer
---@param deadline number
---@param keep fun(turn: peak.Turn, sample: peak.Sample)
---@return peak.Turn[] # to be timed on this machine
function Cluster:see_through(turns, lane, deadline, keep)
  local handed_back, fruitless = {}, 0
  repeat
    local job, cause, remedy = self:send(turns, lane, deadline, keep)
    fruitless = cause and job.samples == 0 and fruitless + 1 or 0
    if fruitless >= 2 and job.failure and job.failure.program ~= self.session.baseline.id then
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

---@param turns peak.Turn[]
---@param handed_back peak.Turn[] gets the others
---@return peak.Turn[]
function Cluster:without_suspects(turns, handed_back)
  local clear = {}
  for _, turn in ipairs(turns) do
    table.insert(self.suspects[turn.program.id] and handed_back or clear, turn)
  end
  return clear
end

---@param turns peak.Turn[] of one mode, the most wanted first
---@param deadline number
---@param keep fun(turn: peak.Turn, sample: peak.Sample)
---@return peak.Turn[] # to be timed on this machine
function Cluster:time(turns, deadline, keep)
  local handed_back, batches = {}, {}
  for i, turn in ipairs(self:without_suspects(turns, handed_back)) do
    -- Solo runs that check shared timing must not meet each other on a node.
    local lane = turn.mode == self.session.timing.mode and (i - 1) % self.jobs + 1 or 1
    batches[lane] = batches[lane] or {}
    table.insert(batches[lane], turn)
  end
  process.each(batches, self.jobs, function(batch, lane)
    if process.now() + pair.seconds(self.session.arena, batch[1].workload) <= deadline then
      tablex.insertvalues(handed_back, self:see_through(batch, lane, deadline, keep))
    end
  end)
  return handed_back
end

---Sends an empty job, which finds a wrong PEAK_LAUNCH before the search and times a right one.
---@param session peak.Session calibrated
---@param jobs integer
---@return peak.Cluster
function cluster.open(session, jobs)
  local launcher = launch.new(assert(session.settings.launch), session.project.make.call.run_env, session.work)
  local self = { session = session, launcher = launcher, jobs = jobs, stands = {}, suspects = {}, told = {} }
  self.trees_made = 0
  setmetatable(self, Cluster)
  local reason = session.timing.reason
  if jobs > 1 and session.timing.collides then
    self.jobs = 1
    progress.say("rating jobs take turns, because %s", reason)
  end
  self:see_through({}, 1, session.deadline, function() end)
  if not self.launch_s then
    stop.because("PEAK_LAUNCH started no job within PEAK_BUDGET. Check the queue, or tune inside an allocation.")
  end
  progress.say("rating through PEAK_LAUNCH, %d at once; a job takes %.2f s to launch", self.jobs, self.launch_s)
  return self
end

return cluster
