-- Opens the levers, and gives them the means to prepare their choices, such as the builds and runs that train a profile.
local candidate = require("peak.toolchain.candidate")
local levers = require("peak.toolchain.levers")
local progress = require("peak.progress")
local space = require("peak.toolchain.space")

local stage = {}

---Instrumented code is slow, and is no hang.
local TRAINING_PATIENCE = 10

---@alias peak.Prepare fun(subject: peak.Candidate): peak.Candidate?, string? ready to build, or why not

---@param settings peak.Settings
---@param builder peak.Builder
---@return peak.Space # the catalogue, with what the allowed levers offer
function stage.open(settings, builder)
  local offered = space.of(settings, builder.compiler, builder.project)
  for _, note in ipairs(offered.notes) do
    progress.note("%s", note)
  end
  return offered
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param journal peak.Journal
---@return peak.Prepare
function stage.preparer(builder, runner, journal)
  local workshop = { project = builder.project, compiler = builder.compiler, journal = journal }
  function workshop.build(subject)
    return builder:build({ subject }, true)[1]
  end
  function workshop.train(program)
    for _, workload in ipairs(runner.training) do
      local run = runner:run({ program.id }, workload, { patience = TRAINING_PATIENCE })[1]
      if run.status ~= "ok" then
        return (run.status:gsub("_", " "))
      end
    end
  end
  return function(subject)
    for _, lever in ipairs(candidate.having(subject, "needs_training") and levers.all or {}) do
      if lever.prepare then
        return lever.prepare(subject, workshop)
      end
    end
    return subject
  end
end

return stage
