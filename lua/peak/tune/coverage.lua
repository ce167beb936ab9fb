-- Says so when a result rests on one workload that runs little of the program. Only a training run can tell.
local candidate = require("peak.toolchain.candidate")
local inventory = require("peak.toolchain.inventory")
local profiles = require("peak.toolchain.profile")
local progress = require("peak.progress")
local tools = require("peak.tools")

local coverage = {}

---Of the program's code.
local LITTLE = 0.5

---@param builder peak.Builder
---@param ran table<string, true> functions, by name
---@return number? # their share of the baseline's code, in the objects that the workloads need
local function share_of(builder, ran)
  local objects, covered, total = {}, 0, 0
  for _, unit in ipairs(inventory.of(builder.project).units) do
    if not builder.workspace.spare[unit.step] and unit.file:find(builder.project.base.root, 1, true) == 1 then
      table.insert(objects, unit.file)
    end
  end
  for _, object in ipairs(tools.code(builder.project.base.root, objects, "--functions")) do
    for _, defined in ipairs(object.functions or {}) do
      total, covered = total + defined.size, covered + (ran[defined.name:match("[^.]*")] and defined.size or 0)
    end
  end
  return covered > 0 and covered / total or nil
end

---@param result peak.Candidate
---@param rater peak.Whole
function coverage.note(result, rater)
  local training, trained = rater.runner.training, rater.journal:recall("profile")
  local own = (candidate.having(result, "needs_training") or {})[1]
  local id = own and own.value or (trained[#trained] or {}).id
  if #result == 0 or #training > 1 or not id then
    return
  end
  local share = share_of(rater.builder, profiles.ran(profiles.folder(rater.builder.project, id)))
  if share and share < LITTLE then
    local format = "%s trains only %d%% of the program's code, so other work may gain less. "
      .. "A second workload of another kind, in PEAK_RUN_<name>, would help."
    progress.note(format, training[1].name, math.ceil(100 * share))
  end
end

return coverage
