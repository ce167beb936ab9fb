-- Where programs run. A lane is one core and two copies of the tree; a program is put into a copy,
-- timed by peak-time, and its output judged.
local machine = require("peak.machine")
local pair = require("peak.rate.pair")
local tablex = require("pl.tablex")
local text = require("peak.text")

local arena = {}

---@class peak.RunOptions
---@field deadline number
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
---@field tree peak.Tree
---@field measured peak.Measurement

---@class peak.Arena: peak.Rules
---@field project peak.Project
---@field trees peak.Trees
---@field store peak.Store
---@field cpus integer[]
---@field stands table<integer, peak.Tree> two for each lane
local Arena = {}
Arena.__index = Arena

---@param settings peak.Settings
---@param project peak.Project
---@param store peak.Store
---@param jobs? integer on other machines
---@return peak.Arena
function arena.new(settings, project, store, jobs)
  local cpus, call = machine.cpus(), project.make.call
  if settings.jobs and not settings.launch then
    cpus = tablex.sub(cpus, math.max(1, #cpus + 1 - settings.jobs), #cpus)
  end
  -- Each lane or job keeps two outputs and each workload one, all within an eighth of the cap.
  local share = settings.max_disk / 8 / (2 * (math.min(#cpus, 8) + (jobs or 0)) + #settings.workloads)
  return setmetatable({
    settings = settings,
    project = project,
    trees = project.trees,
    store = store,
    cpus = cpus,
    env = tablex.merge(call.run_env, { MAKEFLAGS = call.makeflags .. " PEAK_TUNED=no" }, true),
    expected = {},
    stands = {},
    max_output = math.floor(math.min(64 << 20, share)),
  }, Arena)
end

---@param index integer
---@return peak.Tree
function Arena:stand(index)
  self.stands[index] = self.stands[index] or self.trees:clone(self.project.base, ("r%03d"):format(index))
  return self.stands[index]
end

---The arguments of peak-time for one command. Without a mount, variables that name the project's
---path are pointed at the copy.
---@param tree peak.Tree
---@param command string
---@param watched? boolean
---@return string[]
function Arena:command_in(tree, command, watched)
  local exports = {}
  if self.trees.fence.kind == "landlock" and not self.env.TMPDIR then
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
function Arena:side(tree, command, watched)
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

---@param tree peak.Tree
---@param id string|false
---@param options peak.RunOptions
function Arena:install(tree, id, options)
  if id then
    self.store:install(id, tree)
  end
  for _, product in ipairs(options.without_products and self.store.products or {}) do
    os.remove(tree.root .. "/" .. product)
  end
end

---@param ids (string|false)[] one or two programs; false for the one in the tree, as first built
---@param workload peak.Workload
---@param options peak.RunOptions
---@return peak.Run[]
function Arena:run(ids, workload, options)
  local indexes, sides = {}, {}
  for i, id in ipairs(ids) do
    indexes[i] = 2 * (options.lane or 1) - (i + (options.swap and 1 or 0)) % 2
    sides[i] = self:side(self:stand(indexes[i]), options.command or workload.command, options.watched)
    self:install(sides[i].tree, id, options)
  end
  local runs = pair.run(self, sides, workload.name, self.cpus, options)
  for i, run in ipairs(runs) do
    if run.status ~= "ok" or options.without_products then
      self.stands[indexes[i]] = nil -- it may have damaged its tree
    end
  end
  return runs
end

return arena
