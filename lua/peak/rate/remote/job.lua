-- One rating job, as it runs on a node: it times the pairs in its order and appends a line of JSON
-- to its report for each. It accuses nobody; at the first failure it says what it saw and ends.
local changes = require("peak.rate.changes")
local files = require("peak.files")
local json = require("dkjson")
local machine = require("peak.machine")
local pair = require("peak.rate.pair")
local process = require("peak.process")
local relocate = require("peak.project.relocate")
local tools = require("peak.tools")
local uv = require("luv")

local job = {}

local WATCH_MS, HEARTBEAT_MS = 200, 2000

---@class peak.Errand: peak.Pair
---@field sides peak.Side[] in the order in which they start
---@field copies string[][] arguments of `relocate.copy`, to put the programs in their trees

---@class peak.Order all that a job needs, as paths on the shared file system
---@field cpu string the model that it must run on
---@field tools string
---@field rules peak.Rules
---@field lane integer spreads the jobs that one node gets over its CPUs
---@field seconds number the time allowed; clocks are not shared
---@field errands peak.Errand[]

---@class peak.ReportLine one of these
---@field node {host: string, cpu: string}? always first
---@field sample peak.Sample? for the next errand
---@field failure {program: string, detail: string}? likewise
---@field done boolean? nothing is left that there is time for

---Not every launcher passes a signal on, so a job also ends when its order is withdrawn. Empty
---lines in the report show that it is alive during a long run.
---@param folder string
local function keep_in_touch(folder)
  uv.new_timer():start(WATCH_MS, WATCH_MS, function()
    local order <close> = io.open(folder .. "/order")
    if not order then
      uv.kill(uv.os_getpid(), "sigterm")
    end
  end)
  uv.new_timer():start(HEARTBEAT_MS, HEARTBEAT_MS, function()
    pcall(files.write, folder .. "/report", "\n", "ab")
  end)
end

---@param order peak.Order
---@param errand peak.Errand
---@param deadline number
---@return peak.ReportLine? # nil if the time ran out
local function perform(order, errand, deadline)
  for _, copy in ipairs(errand.copies) do
    relocate.copy(table.unpack(copy))
  end
  local options = { deadline = deadline, shared = errand.mode == "shared", lane = order.lane }
  local runs = pair.run(order.rules, errand.sides, errand.workload.name, machine.timing_cpus(), options)
  local sample = pair.sample(order.rules, errand, runs)
  if sample then
    for _, run in ipairs(runs) do
      changes.undo(run.watch)
    end
    return { sample = sample }
  end
  -- The reference first: if both fail, the node is more likely at fault than the candidate.
  for _, i in ipairs(errand.flipped and { 1, 2 } or { 2, 1 }) do
    if runs[i].status ~= "ok" and runs[i].status ~= "unrated" then
      return { failure = { program = pair.programs(errand)[i].id, detail = runs[i].detail } }
    end
  end
end

---@param folder string holds the order, and gets the report
function job.run(folder)
  local order = json.decode(files.read(folder .. "/order") or "null") --[[@as peak.Order?]]
  if not order then
    return -- withdrawn while the job was queued
  end
  ---@param line peak.ReportLine
  local function report(line)
    files.write(folder .. "/report", json.encode(line) .. "\n", "ab")
  end
  report({ node = { host = uv.os_gethostname(), cpu = machine.cpu_model() } })
  if machine.cpu_model() ~= order.cpu then
    return
  end
  keep_in_touch(folder)
  tools.bin = order.tools

  local deadline = process.now() + order.seconds
  for _, errand in ipairs(order.errands) do
    if process.now() + pair.seconds(order.rules, errand.workload) > deadline then
      break
    end
    local line = perform(order, errand, deadline)
    if not line then
      return -- without `done`, since a run that was cut short may have damaged its tree
    end
    report(line)
    if line.failure then
      return
    end
  end
  report({ done = true })
end

return job
