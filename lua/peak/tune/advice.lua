-- Rates the levers that PEAK_ALLOW has not opened, once, to tell the user what they would gain.
local candidate = require("peak.toolchain.candidate")
local levers = require("peak.toolchain.levers")
local space = require("peak.toolchain.space")
local stats = require("peak.rate.stats")

local advice = {}

local PAIRS = 6
local NO_TIME = "no time was left"

---@class peak.ClosedLever
---@field allow string the word for PEAK_ALLOW
---@field choice peak.Choice?
---@field obstacle string?
---@field seconds number that rating it should take

---Sets time aside for those that fit.
---@param settings peak.Settings
---@param builder peak.Builder
---@param budget peak.Budget
---@return peak.ClosedLever[]
function advice.plan(settings, builder, budget)
  local closed, costs, reserved_s = {}, budget.costs, 0
  for _, lever in ipairs(not settings.flags and settings.objective ~= "size" and levers.all or {}) do
    local name = lever.names[1]
    if lever.advised and not settings.allow[name] then
      local offered, obstacle = lever.offer(name, {}, builder.compiler, builder.project)
      local seconds = lever.builds * (1.2 * builder.project.build_s + PAIRS * costs.round / costs.lanes)
      if not (offered and space.is_excluded(settings.exclude, offered[1].on)) then
        table.insert(
          closed,
          { allow = name, choice = offered and offered[1].on, obstacle = obstacle, seconds = seconds }
        )
        reserved_s = reserved_s + (offered and reserved_s + seconds <= budget:share("advice") and seconds or 0)
      end
    end
  end
  budget:tell({ advice = reserved_s })
  return closed
end

---Comes last, and uses only the time that is left.
---@param closed peak.ClosedLever[]
---@param result peak.Candidate
---@param prepare peak.Prepare
---@param rater peak.Sampler
---@param journal peak.Journal
---@param budget peak.Budget
function advice.rate(closed, result, prepare, rater, journal, budget)
  budget:enter("advice")
  for _, lever in ipairs(closed) do
    local subject, note, gain = nil, lever.obstacle, nil
    if lever.choice and budget:left() >= 0.7 * lever.seconds then
      subject, note = prepare(candidate.with(result, { lever.choice }))
    end
    if subject then
      local samples = rater:sample({ subject }, result, { runs = PAIRS })[1]
      gain, note = stats.interval(samples.same and { 0, 0 } or stats.pool(samples.by_workload)), samples.detail
    end
    journal:add("advice", { allow = lever.allow, gain = gain, note = not gain and (note or NO_TIME) or nil })
  end
end

return advice
