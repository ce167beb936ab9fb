-- Rates the levers that PEAK_ALLOW has not opened, once, to tell the user what they would gain.
local candidate = require("peak.toolchain.candidate")
local levers = require("peak.toolchain.levers")
local space = require("peak.toolchain.space")
local stats = require("peak.stats")
local tablex = require("pl.tablex")

local advice = {}

local PAIRS = 6

---@class peak.ClosedLever
---@field allow string the word for PEAK_ALLOW
---@field advised boolean it has a line in the advice
---@field choice peak.Choice?
---@field obstacle string?
---@field seconds number that rating it should take

---@param lever peak.Lever
---@param settings peak.Settings
---@param builder peak.Builder
---@param heat peak.Heat
---@return peak.ClosedLever
local function close(lever, settings, builder, heat)
  local closed, costs = { allow = lever.names[1], advised = false, seconds = 0 }, builder.clock.costs
  if builder.project.lacks[closed.allow] then
    closed.obstacle = "its result could not be handed to this build system"
    return closed
  elseif not lever.advised or settings.flags or settings.objective == "size" then
    closed.obstacle = lever.advised and "it is not rated under PEAK_FLAGS or for size" or "it changes the output"
    return closed
  end
  local offered, obstacle = lever.offer(closed.allow, {}, builder.compiler, builder.project, heat)
  if offered and space.is_excluded(settings.exclude, offered[1].on) then
    closed.obstacle = "PEAK_EXCLUDE names it"
    return closed
  end
  closed.advised, closed.choice, closed.obstacle = true, offered and offered[1].on, obstacle
  closed.seconds = offered and lever.builds * builder.project.build_s + PAIRS * costs.round / costs.lanes or 0
  return closed
end

---Sets time aside for those that fit, unless some lever is allowed: those come first.
---@param settings peak.Settings
---@param builder peak.Builder
---@param heat peak.Heat
---@param budget peak.Budget
---@return peak.ClosedLever[] # the likeliest to pay first
function advice.plan(settings, builder, heat, budget)
  local closed, reserved_s = {}, 0
  for _, lever in ipairs(levers.by_promise()) do
    if not next(tablex.intersection(tablex.makeset(lever.names), settings.allow)) then
      table.insert(closed, close(lever, settings, builder, heat))
      local wanted_s = reserved_s + closed[#closed].seconds
      reserved_s = wanted_s <= budget:share("advice") and wanted_s or reserved_s
    end
  end
  budget:tell({ advice = #closed == #levers.all and reserved_s or 0 })
  return closed
end

---@param made peak.Choice
---@param result peak.Candidate
---@return peak.Candidate
local function with_lever(made, result)
  -- Flags that were chosen under one compiler mean nothing under another.
  return candidate.with(made.traits.switches_compiler and (candidate.having(result, "level") or {}) or result, { made })
end

---Comes last, and uses only the time that is left.
---@param closed peak.ClosedLever[]
---@param result peak.Candidate
---@param prepare peak.Prepare
---@param rater peak.Whole
---@param outcomes peak.Outcomes added to
function advice.rate(closed, result, prepare, rater, outcomes)
  for _, lever in ipairs(closed) do
    local subject, note, gain = nil, lever.obstacle, nil
    if lever.choice and rater.clock:left() >= 0.7 * lever.seconds then
      subject, note = prepare(with_lever(lever.choice, result))
    end
    if subject then
      local samples = rater:sample({ subject }, result, { runs = PAIRS })[1]
      gain, note = stats.interval(samples.same and { 0, 0 } or stats.pool(samples.by_workload)), samples.detail
    end
    note = not gain and (note or "no time was left") or nil
    outcomes.by_name[lever.allow] = { outcome = "not_allowed", gain = gain, reason = note }
    if lever.advised then
      rater.journal:add("advice", { allow = lever.allow, gain = gain, note = note })
    end
  end
end

return advice
