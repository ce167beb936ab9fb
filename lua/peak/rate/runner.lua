-- Where programs run. A lane is one core and two copies of the tree; a program is put into a copy,
-- timed by peak-time, and its output judged.
local changes = require("peak.rate.changes")
local effects = require("peak.rate.effects")
local machine = require("peak.machine")
local output = require("peak.rate.output")
local pair = require("peak.rate.pair")
local path = require("pl.path")
local progress = require("peak.progress")
local relocate = require("peak.project.relocate")
local tablex = require("pl.tablex")
local text = require("peak.text")
local varying = require("peak.rate.varying")

local runners = {}

---Tracing can make a run of many short processes several times slower.
local THOROUGH_PATIENCE = 5

---@class peak.RunOptions
---@field deadline? number the stage's, unless given
---@field once? boolean a run that stalls is not tried again
---@field shared? boolean at once on one core, in the order given
---@field lane? integer
---@field swap? boolean use the lane's two trees the other way round
---@field patience? number how many times the usual time limit
---@field command? string in place of the workload's, and of those around it
---@field training? boolean a server must have the chance to write its profile
---@field watched? boolean see `Trees:position`
---@field unchecked? boolean
---@field instrumented? boolean it handles faults or forks for peak's sake, so its processes are not followed
---@field quick? boolean take `pair.shortcuts`
---@field everywhere? boolean look for changes in the whole tree, however large
---@field without_products? boolean

---@class peak.Run: peak.Tried
---@field status "ok"|"crashed"|"timed_out"|"wrong_output"|"unrated" unrated: the deadline came first
---@field in_text boolean? what differs is a line of text
---@field effects table<string, string>? see `output.judge`
---@field tree peak.Tree
---@field watch peak.Watch
---@field measured peak.Measurement

---@class peak.Runner: peak.Rules
---@field project peak.Project
---@field trees peak.Trees
---@field store peak.Store
---@field cpus integer[]
---@field clock peak.Clock
---@field training peak.Workload[]
---@field lane_trees table<integer, peak.Tree> two for each lane
---@field last_watch table<peak.Tree, peak.Watch> of each tree's last run
---@field vetted table<string, true> the programs and workloads that have passed a run without shortcuts
local Runner = {}
Runner.__index = Runner

---@param trees peak.Trees
---@param tree peak.Tree
---@return peak.Area
local function area_of(trees, tree)
  return { root = tree.root, top = trees:top(tree) }
end

---@param settings peak.Settings
---@param project peak.Project
---@param store peak.Store
---@param clock peak.Clock
---@return peak.Runner
function runners.new(settings, project, store, clock)
  local cpus, call = machine.timing_cpus(), project.make.call
  if settings.jobs and not settings.launch then
    cpus = tablex.sub(cpus, math.max(1, #cpus + 1 - settings.jobs), #cpus)
  end
  -- Each lane or job keeps two outputs and each workload one, all within an eighth of the cap.
  local share = settings.max_disk / 8 / (2 * (store.room.lanes + store.room.jobs) + #settings.workloads)
  local self = setmetatable({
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
    last_watch = setmetatable({}, { __mode = "k" }),
    vetted = {},
    max_output = math.floor(math.min(64 << 20, share)),
  }, Runner)
  self:start_afresh()
  return self
end

---Forgets its trees, once the baseline's copy has changed.
function Runner:start_afresh()
  local trees = self.trees
  self.lane_trees = {}
  self.scope = changes.scope(area_of(trees, self.project.base), function(folder)
    return trees.protection.mounts:is_layered(path.abspath(folder, trees.root))
  end)
end

---@param index integer
---@return peak.Tree # with the files that it began with
function Runner:tree(index)
  local tree = self.lane_trees[index] or self.trees:clone(self.project.base, ("r%03d"):format(index))
  if self.last_watch[tree] then
    changes.undo(self.last_watch[tree])
  end
  self.lane_trees[index], self.last_watch[tree] = tree, nil
  return tree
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
    exports[1] = ("export TMPDIR=%s;"):format(text.quote(self.trees:temporary(tree)))
  end
  for name, value in pairs(self.trees.mounted and {} or self.env) do
    local moved = self.trees:redirect(tree, value)
    if moved ~= value and name:match("^[%a_][%w_]*$") then
      exports[#exports + 1] = ("export %s=%s;"):format(name, text.quote(moved))
    end
  end
  local line = table.concat(exports) .. " " .. self.trees:redirect(tree, command)
  return tablex.insertvalues(self.trees:position(tree, watched, true), { line })
end

---@param tree peak.Tree
---@param training boolean?
---@return string[] # the arguments of peak-time for PEAK_BEFORE and PEAK_AFTER
function Runner:around(tree, training)
  local argv, before, after = training and { "--linger" } or {}, self.settings.before, self.settings.after
  if before then
    -- LD_PRELOAD cannot hold a space, so it names an open file.
    local preload = 'exec 9<%s; export LD_PRELOAD="/dev/fd/9 $LD_PRELOAD" _PEAK_TRAINED=1 _PEAK_TREE=%s; '
    preload = preload:format(text.quote(self.trees.annex .. "/tmp/intercept.so"), text.quote(tree.seen))
    tablex.insertvalues(
      argv,
      { "--before", (training and preload or "") .. table.remove(self:command_in(tree, before)) }
    )
  end
  return tablex.insertvalues(argv, after and { "--after", table.remove(self:command_in(tree, after)) } or {})
end

---@param tree peak.Tree
---@param command string
---@param options? peak.RunOptions
---@return peak.Side
function Runner:side(tree, command, options)
  options = options or {}
  local pipes = {}
  for name, line in pairs(tablex.update({ PEAK_FILTER = self.settings.filter }, self.settings.metrics or {})) do
    pipes[name] = self:command_in(tree, line, options.watched)
  end
  local argv = { "--stdout", tree.scratch .. "/stdout", "--stderr", tree.scratch .. "/stderr" }
  if not options.command then
    tablex.insertvalues(argv, self:around(tree, options.training))
  end
  tablex.insertvalues(argv, self:command_in(tree, options.command or command, options.watched))
  local outputs = {}
  for _, name in ipairs(self.settings.outputs) do
    outputs[name] = self.trees:output(tree, name)
  end
  return { tree = tree, area = area_of(self.trees, tree), command = argv, pipes = pipes, outputs = outputs }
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
function Runner:attempt(ids, workload, options)
  local indexes, sides = {}, {}
  for i, id in ipairs(ids) do
    indexes[i] = 2 * (options.lane or 1) - (i + (options.swap and 1 or 0)) % 2
    sides[i] = self:side(self:tree(indexes[i]), workload.command, options)
    for _, copy in ipairs(id and self.store:copies(id, sides[i].tree) or {}) do
      relocate.copy(table.unpack(copy))
    end
    for _, product in ipairs(options.without_products and self.store.products or {}) do
      os.remove(sides[i].tree.root .. "/" .. product)
    end
  end
  local limits = tablex.merge({ deadline = self.clock:ends_at(), instrumented = options.unchecked }, options, true)
  local runs, stalled = pair.run(self, sides, workload.name, self.cpus, limits), false
  for i, run in ipairs(runs) do
    self.last_watch[run.tree] = run.watch
    stalled = stalled or (run.measured.outcome == "timed_out" and run.status ~= "unrated")
    if run.status ~= "ok" or stalled or options.without_products then
      self.lane_trees[indexes[i]] = nil -- it may have damaged its tree
    end
  end
  if stalled and not options.once then
    return self:attempt(ids, workload, tablex.merge(options, { once = true }, true))
  end
  return runs
end

---A log with the time of day may repeat for a while. So a run that is wrong only in its text, or in effects that no
---setting names, is held against a new run of the baseline, and what that fails to repeat is no longer compared.
---@param id string|false
---@param run peak.Run
---@param workload peak.Workload
---@param options peak.RunOptions with the run's tree first
---@return boolean # whether less is compared now, so that it is worth running again
function Runner:doubt(id, run, workload, options)
  local expected, is_baseline = self.expected[workload.name], not id or id == (self.store.baseline or {}).id
  -- The tree of a wrong run is copied afresh, and then holds the baseline.
  local control = is_baseline and not options.shared and run
    or self:attempt({ false }, workload, { lane = options.lane, swap = options.swap })[1]
  if control.effects or control.in_text then
    control.detail = output.learn(self.settings, expected, control.measured) or control.detail
  end
  if expected.lessons > run.measured.lessons then -- perhaps thanks to another lane
    varying.note(expected, workload.name)
    if control == run then -- its tree is as it left it
      run.status, run.detail, run.in_text, run.effects = output.judge(self.settings, expected, run.measured)
    end
    return run.status ~= "ok"
  elseif control.effects then
    effects.leave_out(expected.effects, control.effects, workload.name)
    output.note_if_blind(expected, workload.name)
  elseif not is_baseline and (run.effects or {})[effects.STDERR] then
    progress.note("the stderr of %s is compared. If it is only a log, end the command with 2>/dev/null.", workload.name)
  elseif not is_baseline and tablex.size(tablex.intersection(run.effects or {}, run.measured.changed)) > 0 then
    progress.note(
      "the files that %s writes are compared. If one is only a log, end the command by removing it.",
      workload.name
    )
  end
  return control.effects ~= nil
end

---@param ids (string|false)[] one or two programs; false for the one in the tree, as first built
---@param workload peak.Workload
---@param options peak.RunOptions
---@return peak.Run[]
function Runner:checked(ids, workload, options)
  local runs = self:attempt(ids, workload, options)
  for i, run in ipairs(options.without_products and {} or runs) do
    local its_tree = tablex.merge(options, { swap = (i == 2) ~= (options.swap == true) }, true)
    if (run.effects or run.in_text) and self:doubt(ids[i], run, workload, its_tree) then
      return self:checked(ids, workload, options)
    end
  end
  return runs
end

---Where timed runs take shortcuts, a program's first is preceded by one that takes none.
---@param ids (string|false)[]
---@param workload peak.Workload
---@param options peak.RunOptions
---@return peak.Run[]
function Runner:run(ids, workload, options)
  local discard, unfollowed = pair.shortcuts(self, workload.name)
  local unvetted = tablex.find_if(ids, function(id)
    return not self.vetted[tostring(id) .. workload.name]
  end)
  if options.instrumented or options.everywhere or not (discard or unfollowed) then
    return self:checked(ids, workload, options)
  elseif unvetted then
    local patience = THOROUGH_PATIENCE * (options.patience or 1)
    local runs = self:checked(ids, workload, tablex.merge(options, { patience = patience }, true))
    for i, run in ipairs(runs) do
      if run.status ~= "ok" then
        return runs
      end
      self.vetted[tostring(ids[i]) .. workload.name] = true
    end
  end
  return self:checked(ids, workload, tablex.merge(options, { quick = true }, true))
end

return runners
