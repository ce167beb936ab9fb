-- How many runs a confirmation takes. The pairs that give the reported figure are fixed before the
-- first run, so that no result can decide when they stop.
local compare = require("peak.rate.compare")

local plan = {}

---Confirmation aims at a half-width of a quarter of the expected gain, within these bounds.
local NARROWEST, WIDEST = 0.004, 0.01
local MOST_PAIRS = { shared = 60, alone = 250, exact = 2 }
local FEWEST_PAIRS, USUAL_PAIRS, MOST_PADDINGS = 4, 12, 8
---Of the whole budget, for linking behind paddings.
local LINK_SHARE = 0.06
---A solo pair is about this many times noisier than a shared one, and a gain shows at this many standard errors.
local SOLO_NOISE, SOLO_ERRORS = 5, 3

---@class peak.Plan
---@field pairs integer on every workload
---@field solo boolean they share a core, so solo runs must agree
---@field paddings integer the most
---@field padded integer pairs for each padding
---@field slow_links boolean paddings are worth linking only for a gain that luck could explain
---@field seconds number that it is expected to take

---@param costs peak.Costs
---@param total_s number
---@param count integer
---@return peak.Plan
local function with_pairs(costs, total_s, count)
  -- Under link-time optimisation each padding is a whole compile.
  local link_s = (costs.relink + costs.link) / costs.cores
  local affordable = math.floor(math.min(MOST_PADDINGS, LINK_SHARE * total_s / link_s))
  local result = { pairs = count, solo = costs.mode == "shared", slow_links = affordable < compare.FIRST_LOOK }
  result.paddings = costs.mode == "exact" and 0 or math.max(compare.FIRST_LOOK, affordable)
  result.padded = math.max(2, math.ceil(2 * count / 3 / MOST_PADDINGS))

  local paddings = result.paddings
  if costs.gain > compare.PLACEMENT_MOST + WIDEST then
    paddings = result.slow_links and 0 or math.min(paddings, compare.FIRST_LOOK)
  end
  local needed = (SOLO_ERRORS * SOLO_NOISE * costs.noise / math.max(WIDEST, costs.gain)) ^ 2
  local solo = result.solo and math.max(compare.FIRST_LOOK, math.min(needed, 4 * (count - FEWEST_PAIRS))) or 0
  result.seconds = count * costs.full_round / costs.lanes
    + solo * costs.round
    + paddings * (result.padded * costs.round / costs.lanes + link_s)
  return result
end

---The plan that the noise calls for, cut down to fit.
---@param costs peak.Costs
---@param total_s number the whole budget
---@param available_s number
---@return peak.Plan
function plan.confirmation(costs, total_s, available_s)
  local half_width = math.min(WIDEST, math.max(NARROWEST, costs.gain / 4))
  local wanted = math.max(USUAL_PAIRS, 2 * math.ceil((2 * costs.noise / half_width) ^ 2 / 2))
  local count = math.min(MOST_PAIRS[costs.mode], wanted)
  while count > FEWEST_PAIRS and with_pairs(costs, total_s, count).seconds > available_s do
    count = count - 2
  end
  return with_pairs(costs, total_s, count)
end

return plan
