-- Gives up exact floating-point results. It changes the output, so it is never rated unasked.
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local tablex = require("pl.tablex")

local VECTOR_MATHS = "-fveclib=libmvec"

---@type peak.Lever
return {
  names = { "fast-math" },
  changes_output = true,
  offer = function(_, _, compiler, _, heat)
    local own = compiler:own_with("floating_point")
    if own then
      return nil, "the project chooses its own with " .. own
    end
    local prior = { mean = 0.02, deviation = 0.08 }
    local factors = {
      factor.new("-ffast-math", "math", factor.STRONG, "gives up exact floating-point results", { prior = prior }),
      factor.new("-fno-math-errno", "math", 3, "lets maths functions leave errno alone"),
    }
    -- GCC calls libmvec under -ffast-math unasked.
    local share = factor.share_in(heat, "^libm[.-]")
    if compiler.family == "clang" and compiler.arch == "x86_64" and share ~= 0 then
      if compiler:accepts({ VECTOR_MATHS, "-lmvec" }, true) then
        local fields = { prior = { mean = 0.3 * (share or 0), deviation = 0.02 + 0.5 * (share or 0) } }
        local about = "calls the C library's vector versions of exp, sin and their kin"
        table.insert(factors, factor.new(VECTOR_MATHS, "veclib", factor.STRONG, about, fields))
      end
    end
    return factors
  end,
  needed = function(subject)
    local has = tablex.makeset(candidate.words(subject))
    return (has["-ffast-math"] or has["-fno-math-errno"] or has[VECTOR_MATHS]) and "fast-math" or nil
  end,
}
