-- Iterative Elimination (Pan and Eigenmann): rate every remaining factor off, remove the one that
-- does most harm, and repeat until none does any.
local common = require("peak.search.common")
local tablex = require("pl.tablex")

---@type peak.Search
return function(problem)
  local states, remaining = common.everything(problem)
  while true do
    local best, worst = common.lead(problem, states), common.harmful(problem, states, remaining)[1]
    if not worst then
      return { best }
    end
    states = common.without(states, { table.remove(remaining, tablex.find(remaining, worst)) })
  end
end
