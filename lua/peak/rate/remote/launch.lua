-- Sends one job through PEAK_LAUNCH and follows its report until the launcher returns.
-- The job is a script without arguments, which suits srun, sbatch, ssh and parallel alike. Only the
-- report is believed: launchers differ in what their exit status means.
local files = require("peak.files")
local json = require("dkjson")
local process = require("peak.process")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")

local launch = {}

local TICK_S, READ_EVERY_S = 0.03, 0.5
---A job writes every two seconds, so one that is silent for this long is on a node that has hung.
local SILENCE_S = 30

---@class peak.Launched
---@field node {host: string, cpu: string}? nil if the job never started
---@field failure {program: string, detail: string}?
---@field done boolean?
---@field samples integer
---@field status integer the launcher's
---@field log string what the launcher and the job printed
---@field silent boolean? it was cancelled for that

---@class peak.Launcher
---@field words string[] PEAK_LAUNCH
---@field env table<string, string>
---@field folder string holds a folder for each job in flight
---@field told_of_queue boolean?
local Launcher = {}
Launcher.__index = Launcher

---@param words string[]
---@param env table<string, string>
---@param annex string
---@return peak.Launcher
function launch.new(words, env, annex)
  local folder = annex .. "/tmp/jobs"
  files.make_folder(folder)
  process.at_exit(function()
    local in_flight = #files.list(folder) > 0
    files.remove(folder)
    uv.sleep(in_flight and 400 or 0) -- jobs that no signal reached find their orders gone
  end)
  -- A step inherits an allocation's --mem, and would take all of it and make the others wait. With zero they share it.
  if env.SLURM_JOB_ID and env.SLURM_MEM_PER_NODE then
    env = tablex.merge(env, { SLURM_MEM_PER_NODE = "0" }, true)
  end
  return setmetatable({ words = words, env = env, folder = folder }, Launcher)
end

---@param order peak.Order
---@return string # the job's folder, which only the user may read, since it holds the environment
function Launcher:prepare(order)
  local folder, problem = uv.fs_mkdtemp(self.folder .. "/XXXXXX")
  if not folder then
    files.fail(problem, "write to", self.folder)
  end
  local command = text.join({ uv.exepath(), tools.home .. "/lua/main.lua", "--job", folder })
  files.write(folder .. "/order", json.encode(order) --[[@as string]])
  files.write(folder .. "/report", "")
  files.write(folder .. "/peak-job", "#!/bin/sh\nexec " .. command .. "\n")
  uv.fs_chmod(folder .. "/peak-job", tonumber("700", 8))
  return folder
end

---peak-limit ends the launcher with all its children: at the deadline, on a signal, or if peak is killed outright.
---@param folder string
---@param seconds number
---@return integer status
function Launcher:wait_for(folder, seconds)
  local argv = { "sh", "-c", 'echo $$ >"$0/pid"; exec "$@" >"$0/log" 2>&1', folder }
  tablex.insertvalues(argv, { tools.bin .. "/peak-limit", ("%.3f"):format(math.max(0.01, seconds)) })
  tablex.insertvalues(tablex.insertvalues(argv, self.words), { folder .. "/peak-job" })
  return process.run(argv, { env = self.env, account = "run_s" }).status
end

---@param path string
---@param visit fun(line: peak.ReportLine)
---@return fun(): boolean # visits the whole lines added since its last call; true if there were any
local function follower(path, visit)
  local offset = 0
  return function()
    local file <close> = io.open(path, "rb")
    local added = (file and file:seek("set", offset) and file:read("a") or ""):match("^.*\n") or ""
    offset = offset + #added
    for line in added:gmatch("[^\n]+") do
      visit(json.decode(line) --[[@as peak.ReportLine?]] or {})
    end
    return added ~= ""
  end
end

---@param order peak.Order
---@param take fun(index: integer, sample: peak.Sample) called as samples arrive, so that Ctrl-C loses none
---@return peak.Launched
function Launcher:run(order, take)
  local folder, result = self:prepare(order), { samples = 0 }
  local read = follower(folder .. "/report", function(line)
    if line.sample then
      result.samples, line.sample.host = result.samples + 1, result.node.host
      take(result.samples, line.sample)
    else
      tablex.update(result, line)
    end
  end)
  local function watch()
    local read_at, heard_at = process.now(), process.now()
    while not result.status do
      if process.now() - read_at >= READ_EVERY_S then
        read_at = process.now()
        heard_at = read() and read_at or heard_at
      end
      if read_at - heard_at > SILENCE_S and result.node and not result.silent then
        result.silent = true
        uv.kill(tonumber(files.read(folder .. "/pid")), "sigterm")
      elseif read_at - heard_at > SILENCE_S and not result.node and not self.told_of_queue then
        self.told_of_queue = true
        progress.say("a rating job has waited %d s for PEAK_LAUNCH to start it; that counts as budget", SILENCE_S)
      end
      process.sleep(TICK_S)
    end
  end
  local function wait()
    result.status = self:wait_for(folder, order.seconds)
  end
  process.each({ wait, watch }, 2, function(task)
    task()
  end)
  read()
  result.log = files.read(folder .. "/log") or ""
  files.remove(folder)
  return result
end

return launch
