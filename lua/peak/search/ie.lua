-- Iterative Elimination (Pan and Eigenmann): rate every remaining factor off, remove the one that
-- does most harm, and repeat until none does any.
local common = require("peak.search.common")
local tablex = require("pl.tablex")

---@type peak.Algorithm
return function(brief)
  local states, remaining = common.everything(brief)
  while true do
    local best, worst = common.lead(brief, states), common.harmful(brief, states, remaining)[1]
    if not worst then
      return { best }
    end
    states = common.without(states, { table.remove(remaining, tablex.find(remaining, worst)) })
  end
end
