-- Where programs run. A lane is one core and two copies of the tree; a program is put into a copy,
-- timed by peak-time, and its output judged.
local files = require("peak.files")
local machine = require("peak.machine")
local output = require("peak.rate.output")
local process = require("peak.process")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")

local arena = {}

---@class peak.RunOptions
---@field deadline number
---@field shared? boolean at once on one core, in the order given
---@field lane? integer
---@field swap? boolean use the lane's two trees the other way round
---@field patience? number how many times the usual time limit
---@field command? string in place of the workload's
---@field unchecked? boolean
---@field without_products? boolean

---@class peak.Run
---@field status "ok"|"crashed"|"timed_out"|"wrong_output"|"unrated" unrated: the deadline came first
---@field detail string?
---@field tree peak.Tree
---@field measured peak.Measurement

---@class peak.Arena
---@field settings peak.Settings
---@field project peak.Project
---@field trees peak.Trees
---@field store peak.Store
---@field cpus integer[]
---@field env table<string, string>
---@field expected table<string, peak.Expected> by workload
---@field stands table<integer, peak.Tree> two for each lane
---@field max_output integer bytes of stdout kept from one run
local Arena = {}
Arena.__index = Arena

---@param settings peak.Settings
---@param project peak.Project
---@param store peak.Store
---@return peak.Arena
function arena.new(settings, project, store)
  local cpus, call = machine.cpus(), project.make.call
  -- Each lane keeps two outputs and each workload one, all within an eighth of the cap.
  local share = settings.max_disk / 8 / (2 * math.min(#cpus, 8) + #settings.workloads)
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
---@return string[]
function Arena:command_in(tree, command)
  local exports = {}
  for name, value in pairs(self.trees.mounted and {} or self.env) do
    local moved = self.trees:redirect(tree, value)
    if moved ~= value and name:match("^[%a_][%w_]*$") then
      exports[#exports + 1] = ("export %s=%s;"):format(name, text.quote(moved))
    end
  end
  local line = table.concat(exports) .. " " .. self.trees:redirect(tree, command)
  local saving = { "--stdout", tree.scratch .. "/stdout", "--stderr", tree.scratch .. "/stderr", line }
  return tablex.insertvalues(self.trees:position(tree), saving)
end

---@param path string
---@return number?
local function changed_at(path)
  local stat = uv.fs_stat(path)
  return stat and stat.type == "file" and files.mtime(stat) or nil
end

---Clears the way for PEAK_OUTPUTS, so that an old file never passes for a new one. Those outside
---the copy are the user's, and are only dated.
---@param tree peak.Tree
---@return fun(): table<string, string> # the outputs written since
function Arena:watch_outputs(tree)
  local before = {}
  for _, name in ipairs(self.settings.outputs) do
    local path = self.trees:file(tree, name)
    if files.within(uv.fs_realpath(path) or "", tree.root) then
      os.remove(path)
    end
    before[name] = changed_at(path)
  end
  return function()
    local written = {}
    for _, name in ipairs(self.settings.outputs) do
      local path = self.trees:file(tree, name)
      written[name] = changed_at(path) and changed_at(path) ~= before[name] and path or nil
    end
    return written
  end
end

---@param expected peak.Expected?
---@param options peak.RunOptions
---@return number timeout_s
---@return number memory_mb
local function limits(expected, options)
  local memory_mb = machine.memory_mb() * 0.75
  if not expected then
    return math.huge, memory_mb
  end
  -- Unoptimised code can be ten times slower, and is not a hang.
  local timeout_s = (1 + (options.shared and 12 or 10) * expected.wall_s) * (options.patience or 1)
  return timeout_s, math.min(memory_mb, 512 + 4 * expected.max_rss_kb / 1024)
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
  local lane, expected = options.lane or 1, self.expected[workload.name]
  local usual_s, memory_mb = limits(expected, options)
  local argv = { "peak-time", "--max-memory", ("%d"):format(memory_mb // 1), "--max-output", tostring(self.max_output) }
  if options.shared then
    tablex.insertvalues(argv, { "--shared", "--cpu", tostring(self.cpus[#self.cpus + 1 - lane]) })
  end
  local indexes, trees, written = {}, {}, {}
  for side, id in ipairs(ids) do
    indexes[side] = 2 * lane - (side + (options.swap and 1 or 0)) % 2
    trees[side] = self:stand(indexes[side])
    self:install(trees[side], id, options)
    written[side] = self:watch_outputs(trees[side])
  end
  local timeout_s = math.max(0.01, math.min(usual_s, options.deadline - process.now()))
  ---@param first integer
  ---@param last integer
  ---@return peak.Measurement[]
  local function time(first, last)
    local line = tablex.insertvalues(tablex.copy(argv), { "--timeout", ("%.3f"):format(timeout_s) })
    for side = first, last do
      tablex.insertvalues(line, self:command_in(trees[side], options.command or workload.command))
    end
    return tools.call(line, { env = self.env, account = "run_s" })
  end

  local together, runs = options.shared and time(1, #ids), {}
  for side, tree in ipairs(trees) do
    local measured = together and together[side] or time(side, side)[1]
    measured.stdout, measured.stderr, measured.written =
      tree.scratch .. "/stdout", tree.scratch .. "/stderr", written[side]()
    local run = { status = "ok", tree = tree, measured = measured }
    if measured.outcome == "timed_out" and timeout_s < usual_s then
      run.status = "unrated"
    elseif expected and not options.unchecked then
      run.status, run.detail = output.judge(self.settings, expected, measured)
    end
    if run.status ~= "ok" or options.without_products then
      self.stands[indexes[side]] = nil -- it may have damaged its tree
    end
    runs[side] = run
  end
  return runs
end

return arena
