-- The first stage: copies the project, watches it build, and sets up the building of variants.
local builders = require("peak.build.builder")
local compilers = require("peak.toolchain.compiler")
local distcc = require("peak.build.distcc")
local invocation = require("peak.project.invocation")
local machine = require("peak.machine")
local observe = require("peak.project.observe")
local process = require("peak.process")
local progress = require("peak.progress")
local stores = require("peak.build.store")
local text = require("peak.text")
local tools = require("peak.tools")
local trees = require("peak.project.trees")
local work = require("peak.work")
local workspaces = require("peak.build.workspace")

local USUAL_JOBS = 8
---What one more file adds to the copying of a tree.
local COPY_FILE_S = 20e-6
---Ninja and the like ignore make's jobserver, so each such build may fill every core.
local MOST_UNSCHEDULED_BUILDS = 4

---@param settings peak.Settings
---@param budget peak.Budget
---@return peak.Builder
return function(settings, budget)
  local call, folder = invocation.read(), work.open(settings)
  local cores = math.min(call.jobs, #machine.cpus())
  process.at_exit(function()
    trees.discard(folder)
  end)
  if budget.is_auto or not budget.is_open then
    progress.start(not budget.is_open and budget.deadline or nil)
  end
  tools.provide(folder, cores)
  progress.phase("observing")
  local project = observe.project(settings, call, folder, budget:ends_at())
  local compiler = compilers.of(project, settings.compilers)
  local others = compiler:others_in_use()
  if next(others) then
    local format = "flags are tuned for %s, so %s keeps the project's own. Use one compiler for all to tune all."
    progress.note(format, compiler:identity(), table.concat(text.keys(others), " and "))
    observe.leave_out(project, others)
    compiler = compilers.of(project, settings.compilers)
  end
  local hosts = distcc.open(project, compiler)

  -- Twice as many builds as jobs, so that a long compile does not leave the other cores idle.
  local wanted = { builds = math.min(64, math.max(2, 2 * call.jobs)), lanes = #machine.cpus(), jobs = 0 }
  if not project.by_make then
    wanted.builds = math.min(wanted.builds, MOST_UNSCHEDULED_BUILDS)
  end
  wanted.jobs = settings.launch and (settings.jobs or USUAL_JOBS) or 0
  wanted.most = math.floor(budget:share("copies") / (#project.trees.survey.entries * COPY_FILE_S))
  local store = stores.open(project, settings, wanted)
  budget:tell({
    cores = math.max(cores, hosts and math.min(call.jobs, hosts.slots) or 0),
    -- The proof's copy, and removing them all, which takes about half as long as making them.
    tidy = project.trees.clone_s * (2 + store.room.trees / 2) + project.make.configure_s,
  })
  return builders.new(workspaces.new(project, compiler, store), budget, hosts)
end
