-- Batch Elimination: rate every factor off once, and remove all the harmful ones together.
local common = require("peak.search.common")

---@type peak.Search
return function(problem)
  local states, factors = common.everything(problem)
  common.lead(problem, states)
  return { common.lead(problem, common.without(states, common.harmful(problem, states, factors))) }
end
