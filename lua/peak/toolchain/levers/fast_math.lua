-- Gives up exact floating-point results. It changes the output, so it is never rated unasked.
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local tablex = require("pl.tablex")

---@type peak.Lever
return {
  names = { "fast-math" },
  changes_output = true,
  offer = function(_, _, compiler)
    local own = compiler:own_with("floating_point")
    if own then
      return nil, "the project chooses its own with " .. own
    end
    return {
      factor.new("-ffast-math", "math", factor.STRONG, "gives up exact floating-point results"),
      factor.new("-fno-math-errno", "math", 3, "lets maths functions leave errno alone"),
    }
  end,
  needed = function(subject)
    local words = candidate.words(subject)
    return (tablex.find(words, "-ffast-math") or tablex.find(words, "-fno-math-errno")) and "fast-math" or nil
  end,
}
