-- Batch Elimination: rate every factor off once, and remove all the harmful ones together.
local common = require("peak.search.common")

---@type peak.Algorithm
return function(brief)
  local states, factors = common.everything(brief)
  common.lead(brief, states)
  return { common.lead(brief, common.without(states, common.harmful(brief, states, factors))) }
end
