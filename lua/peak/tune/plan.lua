-- How many runs a confirmation takes. The numbers are fixed before the first run, so that no result
-- can decide when to stop.
local plan = {}

---Confirmation aims at a half-width of a quarter of the expected gain, within these bounds.
local NARROWEST, WIDEST = 0.004, 0.01
local MOST_PAIRS = { shared = 60, alone = 250, exact = 2 }
local FEWEST_PAIRS, USUAL_PAIRS, MOST_PADDINGS = 4, 12, 4
---Of the whole budget: for linking behind paddings, and for solo pairs beyond the few that are needed.
local LINK_SHARE, SOLO_SHARE = 0.06, 0.01

---@class peak.Plan numbers of pairs
---@field pairs integer on every workload
---@field solo integer more by the wall clock, where `pairs` share a core
---@field paddings integer
---@field padded integer for each padding
---@field seconds number

---@param costs peak.Costs
---@param total_s number
---@param count integer
---@return peak.Plan
local function with_pairs(costs, total_s, count)
  local result = { pairs = count, solo = 0, paddings = 0 }
  if costs.mode == "shared" then -- where solo pairs are cheap, there are enough to outvote a few disturbed ones
    result.solo = math.max(3, count // 3, math.floor(math.min(count, SOLO_SHARE * total_s / costs.round)))
  end
  -- Under link-time optimisation each padding is a whole compile, and a short budget has room for few.
  local link_s = (costs.relink + costs.link) / costs.cores
  if costs.mode ~= "exact" then
    result.paddings = math.floor(math.min(MOST_PADDINGS, LINK_SHARE * total_s / link_s))
  end
  result.padded = math.ceil(math.max(6, 2 * count / 3) / math.max(1, result.paddings))
  result.seconds = count * costs.full_round / costs.lanes
    + result.solo * costs.round
    + result.paddings * (result.padded * costs.round / costs.lanes + link_s)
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
