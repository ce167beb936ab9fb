-- Combined Elimination: sweep as Batch does and remove the worst factor; then rate the other harmful
-- ones again, in order, against the updated set and remove those that still hurt; repeat.
local common = require("peak.search.common")
local tablex = require("pl.tablex")

---@type peak.Algorithm
return function(brief)
  local states, remaining = common.everything(brief)
  while true do
    local best, harmful = common.lead(brief, states), common.harmful(brief, states, remaining)
    if #harmful == 0 then
      return { best }
    end
    for place, factor in ipairs(harmful) do
      if place == 1 or common.harmful(brief, states, { factor })[1] then
        states = common.without(states, { table.remove(remaining, tablex.find(remaining, factor)) })
      end
    end
  end
end
