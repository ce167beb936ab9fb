-- Random search, the yardstick for the others: every option is drawn afresh for each candidate.
local candidate = require("peak.toolchain.candidate")
local common = require("peak.search.common")
local race = require("peak.search.race")

---With few factors, this many repeats in a row mean that every combination has been seen.
local GIVE_UP_AFTER = 200

---@param factors peak.Factor[]
---@return peak.States
local function draw(factors)
  local states, seen, chosen = {}, {}, {}
  for _, factor in ipairs(factors) do
    -- The nth value of an option replaces the choice so far with chance 1/(n+1): all are equally likely.
    seen[factor.group] = (seen[factor.group] or 1) + 1
    states[factor] = math.random(seen[factor.group]) == 1
    if states[factor] then
      states[chosen[factor.group] or factor], chosen[factor.group] = not chosen[factor.group], factor
    end
  end
  return states
end

---@type peak.Algorithm
return function(brief)
  local rater, best, gain, seen, repeats = brief.rater, candidate.NONE, 0, {}, 0
  while repeats < GIVE_UP_AFTER and rater:room(1) >= 1 do
    local batch = {}
    while #batch < rater.width and repeats < GIVE_UP_AFTER do
      local drawn = rater:repair(common.candidate(brief, draw(brief.factors)))
      local key = candidate.key(drawn)
      repeats = seen[key] and repeats + 1 or 0
      batch[#batch + 1], seen[key] = not seen[key] and drawn or nil, true
    end
    local gains, ratings = race.best(rater, batch, best)
    if gains[1] then
      best, gain = batch[gains[1]], gain + ratings[gains[1]].log_ratio
      brief.lead(best, gain)
    end
  end
  return { best }
end
