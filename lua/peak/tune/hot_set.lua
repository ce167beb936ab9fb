-- The hot set is the sources that hold nearly all the time. A candidate that is confined to it leaves the other
-- objects as the baseline built them, so its cost follows the hot code.
local choice = require("peak.toolchain.choice")

---Where the hot set is more of the compiling than this, confining saves too little to be worth a line in the result.
local MOST_OF_COMPILING = 0.75

---@param project peak.Project
---@param heat peak.Heat
---@param other_links? number the code that links of other programs would make, in whole builds; confining saves it too
---@return peak.Choice? # the one that confines a candidate; nil where that saves little, or cannot be delivered
return function(project, heat, other_links)
  local compile_s = 0
  for _, name in ipairs(heat.set or {}) do
    local source = project.source_at[name]
    if not source.alone then
      return nil
    end
    compile_s = compile_s + source.compile_s
  end
  if compile_s > 0 and compile_s < MOST_OF_COMPILING * project.compile_s * (1 + (other_links or 0)) then
    return choice.valued("hot", table.concat(heat.set, ","))
  end
end
