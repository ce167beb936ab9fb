-- make peak-tune: runs the stages, and prints the verdict.
local progress = require("peak.progress")
local stages = require("peak.tune.stages")
local summary = require("peak.report.summary")

---@param settings peak.Settings
return function(settings)
  require("peak.tune.settings").need_workload(settings)
  local result, delivery = stages(settings)
  progress.finish()
  io.stdout:write(summary.text(result, delivery))
end
