-- How many runs a confirmation takes at most, and how long it is expected to take. The most is fixed before the first
-- run; `compare.in_stages` says when it may stop sooner.
local compare = require("peak.rate.compare")

local plan = {}

---Confirmation aims at a half-width of a quarter of the expected gain, and no narrower than this.
local NARROWEST = 0.004
local MOST_PAIRS = { shared = 60, alone = 250, exact = 2 }
local FEWEST_PAIRS, USUAL_PAIRS, MOST_PADDINGS = compare.FIRST_STAGE, 12, 8
---Of the whole budget, for linking behind paddings, and for timing the first few.
local LINK_SHARE = 0.06
---A solo pair is taken to deviate this many times more than a shared one, and at least as much as on a usual machine:
---sharing a core hides the very drift that solo runs meet. A gain is likely to show at so many standard errors.
local SOLO_TIMES, USUAL_SOLO_NOISE, SOLO_ERRORS = 4, 0.05, 4

---@class peak.Plan
---@field pairs integer the most, on every workload
---@field solo boolean they share a core, so solo runs must agree
---@field paddings integer the most
---@field padded integer pairs for each padding
---@field slow_paddings boolean they are worth linking and timing only for a gain that luck could explain
---@field seconds number that it is expected to take

---@param costs peak.Costs
---@param total_s number
---@param count integer
---@return peak.Plan
local function with_pairs(costs, total_s, count)
  local link_s, gain = (costs.relink + costs.link) / math.min(costs.cores, 2), math.max(NARROWEST, costs.gain)
  local affordable = math.floor(math.min(MOST_PADDINGS, LINK_SHARE * total_s / link_s))
  local result = { pairs = count, solo = costs.mode == "shared" }
  result.paddings = costs.mode == "exact" and 0 or math.max(compare.FIRST_LOOK, affordable)
  -- Two pairs at a padding let each side start first, but more paddings say more where runs are dear.
  local has_long_runs = compare.FIRST_LOOK * math.ceil(2 / costs.lanes) * costs.round > LINK_SHARE * total_s
  result.padded = math.max(has_long_runs and math.min(2, costs.lanes) or 2, math.ceil(2 * count / 3 / MOST_PADDINGS))
  -- Under link-time optimisation a padding is quick only if the cache has the code, which is not to be relied on.
  result.slow_paddings = costs.is_joined or affordable < MOST_PADDINGS or has_long_runs

  local paddings = result.paddings
  if gain > compare.PLACEMENT_MOST + 2 * costs.noise / math.sqrt(count) then
    paddings = result.slow_paddings and 0 or math.min(paddings, compare.FIRST_LOOK)
  end
  local needed = (SOLO_ERRORS * math.max(USUAL_SOLO_NOISE, SOLO_TIMES * costs.noise) / gain) ^ 2
  local solo = result.solo and math.max(2 * compare.FIRST_LOOK, math.min(needed, 12 * (count - FEWEST_PAIRS))) or 0
  local expected = math.min(count, compare.pairs_to_settle(gain, costs.noise))
  result.seconds = math.ceil(expected / costs.lanes) * costs.full_round
    + solo * costs.round
    + paddings * (math.ceil(result.padded / costs.lanes) * costs.round + link_s)
  return result
end

---The plan that the noise calls for, cut down to fit.
---@param costs peak.Costs
---@param total_s number the whole budget
---@param available_s number
---@return peak.Plan
function plan.confirmation(costs, total_s, available_s)
  local half_width = math.max(NARROWEST, costs.gain / 4)
  local wanted = math.max(USUAL_PAIRS, 2 * math.ceil((2 * costs.noise / half_width) ^ 2 / 2))
  local result = with_pairs(costs, total_s, math.min(MOST_PAIRS[costs.mode], wanted))
  while result.pairs > FEWEST_PAIRS and result.seconds > available_s do
    result = with_pairs(costs, total_s, result.pairs - 2 * math.ceil(result.pairs / 20))
  end
  return result
end

return plan
