-- Where programs run. A lane is one core and two copies of the tree; a program is put into a copy,
-- timed by peak-time, and its output judged.
local files = require("peak.files")
local machine = require("peak.machine")
local pair = require("peak.rate.pair")
local tablex = require("pl.tablex")
local text = require("peak.text")

local runners = {}

---@class peak.RunOptions
---@field deadline? number the stage's, unless given
---@field once? boolean a run that stalls is not tried again
---@field shared? boolean at once on one core, in the order given
---@field lane? integer
---@field swap? boolean use the lane's two trees the other way round
---@field patience? number how many times the usual time limit
---@field command? string in place of the workload's
---@field watched? boolean see `Trees:position`
---@field unchecked? boolean
---@field without_products? boolean

---@class peak.Run
---@field status "ok"|"crashed"|"timed_out"|"wrong_output"|"unrated" unrated: the deadline came first
---@field detail string?
---@field in_text boolean? what differs is a line of text
---@field tree peak.Tree
---@field measured peak.Measurement

---@class peak.Runner: peak.Rules
---@field project peak.Project
---@field trees peak.Trees
---@field store peak.Store
---@field cpus integer[]
---@field clock peak.Clock
---@field training peak.Workload[]
---@field lane_trees table<integer, peak.Tree> two for each lane
local Runner = {}
Runner.__index = Runner

---@param settings peak.Settings
---@param project peak.Project
---@param store peak.Store
---@param clock peak.Clock
---@return peak.Runner
function runners.new(settings, project, store, clock)
  local cpus, call = machine.cpus(), project.make.call
  if settings.jobs and not settings.launch then
    cpus = tablex.sub(cpus, math.max(1, #cpus + 1 - settings.jobs), #cpus)
  end
  -- Each lane or job keeps two outputs and each workload one, all within an eighth of the cap.
  local share = settings.max_disk / 8 / (2 * (store.room.lanes + store.room.jobs) + #settings.workloads)
  return setmetatable({
    settings = settings,
    project = project,
    trees = project.trees,
    store = store,
    cpus = cpus,
    clock = clock,
    training = tablex.filter(settings.workloads, function(workload)
      return not workload.reference
    end),
    env = tablex.merge(call.run_env, { MAKEFLAGS = call.makeflags .. " PEAK_TUNED=no" }, true),
    expected = {},
    lane_trees = {},
    max_output = math.floor(math.min(64 << 20, share)),
  }, Runner)
end

---@param index integer
---@return peak.Tree
function Runner:tree(index)
  self.lane_trees[index] = self.lane_trees[index] or self.trees:clone(self.project.base, ("r%03d"):format(index))
  return self.lane_trees[index]
end

---The arguments of peak-time for one command. Without a mount, variables that name the project's
---path are pointed at the copy.
---@param tree peak.Tree
---@param command string
---@param watched? boolean
---@return string[]
function Runner:command_in(tree, command, watched)
  local exports = {}
  if self.trees.protection.kind == "landlock" and not self.env.TMPDIR then
    exports[1] = ("export TMPDIR=%s;"):format(text.quote(self.trees.tmpdir)) -- /tmp may hold the project
  end
  for name, value in pairs(self.trees.mounted and {} or self.env) do
    local moved = self.trees:redirect(tree, value)
    if moved ~= value and name:match("^[%a_][%w_]*$") then
      exports[#exports + 1] = ("export %s=%s;"):format(name, text.quote(moved))
    end
  end
  local line = table.concat(exports) .. " " .. self.trees:redirect(tree, command)
  return tablex.insertvalues(self.trees:position(tree, watched), { line })
end

---@param tree peak.Tree
---@param command string
---@param watched? boolean
---@return peak.Side
function Runner:side(tree, command, watched)
  local pipes = {}
  for name, line in pairs({ PEAK_FILTER = self.settings.filter, PEAK_METRIC = self.settings.metric }) do
    pipes[name] = self:command_in(tree, line, watched)
  end
  local argv = { "--stdout", tree.scratch .. "/stdout", "--stderr", tree.scratch .. "/stderr" }
  tablex.insertvalues(argv, self:command_in(tree, command, watched))
  local outputs = {}
  for _, name in ipairs(self.settings.outputs) do
    outputs[name] = self.trees:file(tree, name)
  end
  return { tree = tree, command = argv, pipes = pipes, outputs = outputs }
end

---@param workloads peak.Workload[]
---@return number # the wall time of a pair of runs of each
function Runner:round_s(workloads)
  local seconds = 0
  for _, workload in ipairs(workloads) do
    seconds = seconds + pair.seconds(self, workload)
  end
  return seconds
end

---One stall may be the machine's, so it is tried again before it counts against anything.
---@param ids (string|false)[] one or two programs; false for the one in the tree, as first built
---@param workload peak.Workload
---@param options peak.RunOptions
---@return peak.Run[]
function Runner:run(ids, workload, options)
  local indexes, sides = {}, {}
  for i, id in ipairs(ids) do
    indexes[i] = 2 * (options.lane or 1) - (i + (options.swap and 1 or 0)) % 2
    sides[i] = self:side(self:tree(indexes[i]), options.command or workload.command, options.watched)
    for _, copy in ipairs(id and self.store:copies(id, sides[i].tree) or {}) do
      files.copy(copy[1], copy[2])
    end
    for _, product in ipairs(options.without_products and self.store.products or {}) do
      os.remove(sides[i].tree.root .. "/" .. product)
    end
  end
  local limits = tablex.merge({ deadline = self.clock:ends_at() }, options, true)
  local runs, stalled = pair.run(self, sides, workload.name, self.cpus, limits), false
  for i, run in ipairs(runs) do
    stalled = stalled or (run.measured.outcome == "timed_out" and run.status ~= "unrated")
    if run.status ~= "ok" or stalled or options.without_products then
      self.lane_trees[indexes[i]] = nil -- it may have damaged its tree
    end
  end
  return stalled and not options.once and self:run(ids, workload, tablex.merge(options, { once = true }, true)) or runs
end

return runners
