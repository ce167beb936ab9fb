-- Starts every process, from an argument list, and runs Lua tasks side by side while they wait.
-- A signal is acted on at the next wait, by raising a stop, so that callers unwind normally.
local stop = require("peak.stop")
local uv = require("luv")

local process = {}

---@class peak.Finished
---@field status integer 128 + n for signal n; 127 if the program could not be started
---@field stdout string
---@field stderr string

---@class peak.Spawn
---@field stdin? string
---@field cwd? string
---@field env? table<string, string> replaces the environment
---@field account? "build_s"|"run_s" where the time is booked

---Wall time during which at least one process of each account was running.
process.spent = { build_s = 0, run_s = 0 }

---Whether the run is ending because of a signal.
process.interrupted = false

local running, cleanups, waiting, tasks = {}, {}, {}, setmetatable({}, { __mode = "k" })
local open_accounts = { build_s = 0, run_s = 0 }
local interrupted_by ---@type integer?

---@return number # seconds on the monotonic clock
function process.now()
  return uv.hrtime() / 1e9
end

---Lets signals and timers through during long work that starts no process.
---@param mode? "once"
function process.pulse(mode)
  uv.run(mode or "nowait")
  if interrupted_by then
    local signal = interrupted_by
    interrupted_by, process.interrupted = nil, true
    stop.with_status(128 + signal, "interrupted. Run the same command again to resume.")
  end
end

---@param task thread
local function resume(task)
  local ok, result = coroutine.resume(task)
  waiting[task] = ok and result or nil
  if not ok then
    error(stop.is_stop(result) and result or debug.traceback(task, result), 0)
  end
end

---The main thread runs the other tasks while it waits.
---@param done fun(): boolean
function process.wait(done)
  while not done() do
    local ready
    for task, can_go_on in pairs(tasks[coroutine.running()] and {} or waiting) do
      ready = ready or (can_go_on() and task)
    end
    if tasks[coroutine.running()] then
      coroutine.yield(done)
    elseif ready then
      resume(ready)
    else
      process.pulse("once")
    end
  end
end

---Begins a task, which goes on whenever the others wait.
---@param work fun()
---@return fun(): boolean # whether it has ended
function process.start(work)
  local task = coroutine.create(work)
  tasks[task] = true
  resume(task)
  return function()
    return coroutine.status(task) == "dead"
  end
end

---@param seconds number
function process.sleep(seconds)
  local timer, rung = uv.new_timer(), false
  uv.update_time()
  timer:start(math.ceil(seconds * 1000), 0, function()
    rung = true
    timer:close()
  end)
  process.wait(function()
    return rung
  end)
end

---@param account string?
---@param change integer
local function book(account, change)
  if account then
    open_accounts[account] = open_accounts[account] + change
    if open_accounts[account] == math.max(change, 0) then
      process.spent[account] = process.spent[account] - change * process.now()
    end
  end
end

---@param env table<string, string>?
---@return string[]?
local function env_list(env)
  local list = {}
  for name, value in pairs(env or {}) do
    list[#list + 1] = name .. "=" .. value
  end
  table.sort(list)
  return env and list
end

---@param argv string[]
---@param options? peak.Spawn
---@return peak.Finished
function process.run(argv, options)
  options = options or {}
  local pipes, chunks = { uv.new_pipe(), uv.new_pipe(), uv.new_pipe() }, { nil, {}, {} }
  local status, open_streams = nil, 2
  local handle, problem
  handle, problem = uv.spawn(argv[1], {
    args = table.move(argv, 2, #argv, 1, {}),
    stdio = pipes,
    cwd = options.cwd,
    env = env_list(options.env),
  }, function(code, signal)
    status, running[handle] = signal ~= 0 and 128 + signal or code, nil
    handle:close()
    book(options.account, -1)
  end)
  if not handle then
    for _, pipe in ipairs(pipes) do
      pipe:close()
    end
    return { status = 127, stdout = "", stderr = ("%s: %s"):format(argv[1], problem) }
  end
  running[handle] = true
  book(options.account, 1)
  pipes[1]:write(options.stdin or "", function()
    pipes[1]:close()
  end)
  for stream = 2, 3 do
    pipes[stream]:read_start(function(_, data)
      if data then
        table.insert(chunks[stream], data)
      else
        pipes[stream]:close()
        open_streams = open_streams - 1
      end
    end)
  end
  process.wait(function()
    return status ~= nil and open_streams == 0
  end)
  return { status = status, stdout = table.concat(chunks[2]), stderr = table.concat(chunks[3]) }
end

---Calls `work(item, lane)` for each item, in order, with at most `lanes` calls in progress.
---@generic T
---@param items T[]
---@param lanes integer
---@param work fun(item: T, lane: integer)
function process.each(items, lanes, work)
  local taken, ended = 0, {}
  for lane = 1, math.min(lanes, #items) do
    ended[lane] = process.start(function()
      while taken < #items do
        taken = taken + 1
        work(items[taken], lane)
      end
    end)
  end
  for _, has_ended in ipairs(ended) do
    process.wait(has_ended)
  end
end

---Also treats the death of make as a signal, since `kill -9` gives it no chance to pass one on.
function process.watch_signals()
  for name, number in pairs({ sighup = 1, sigint = 2, sigterm = 15, sigpipe = false }) do
    local watcher = uv.new_signal()
    watcher:start(name, function()
      interrupted_by = number or interrupted_by
    end)
  end
  local parent, timer = uv.os_getppid(), uv.new_timer()
  timer:start(100, 100, function()
    if uv.os_getppid() ~= parent then
      interrupted_by = 1
      timer:stop()
    end
  end)
end

---@param cleanup fun() run by `shut_down`, after the children have gone
function process.at_exit(cleanup)
  table.insert(cleanups, 1, cleanup)
end

function process.shut_down()
  local had_children = next(running) ~= nil
  waiting = {}
  for handle in pairs(running) do
    handle:kill("sigterm")
  end
  while next(running) do
    uv.run("once")
  end
  if had_children then
    uv.sleep(50) -- their supervisors are ending the commands
  end
  for _, cleanup in ipairs(cleanups) do
    interrupted_by = nil
    pcall(cleanup)
  end
end

return process
