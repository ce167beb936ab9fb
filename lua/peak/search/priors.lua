-- What each choice is expected to gain, as a log speed-up, before it has been tried on this program. A lever states
-- its own prior. Those of the large steps are fitted to half of bench/recordings/, and bench/replay tests them.
local factor = require("peak.toolchain.factor")
local levers = require("peak.toolchain.levers")

local priors = {}

---For choices of which nothing is known: those of PEAK_FLAGS and of a committed result.
local UNKNOWN = { mean = 0, deviation = 0.04 }
local ANY_LEVER = { mean = 0.01, deviation = 0.04 }
local HIGHEST_LEVEL, OTHER_LEVEL = { mean = 0.025, deviation = 0.04 }, { mean = -0.005, deviation = 0.03 }
local WITH_CALLS_ACROSS_FILES, WITHOUT = { mean = 0.03, deviation = 0.04 }, { mean = 0.005, deviation = 0.015 }
local STRONG_FLAG, DEVIATION_PER_WEIGHT = { mean = 0, deviation = 0.02 }, 0.003
---About the largest function that a compiler inlines unasked, and the share of the time in such that makes it pay.
local INLINABLE_BYTES, INLINABLE_SHARE = 600, 0.1

---@param heat peak.Heat
---@return boolean # whether link-time inlining is likely to pay. Without a sampled profile, it may.
local function calls_across_files(heat)
  local share = 0
  for _, hot in ipairs(heat.functions) do
    share = share + ((hot.size or 0) <= INLINABLE_BYTES and hot.share or 0)
  end
  return #heat.files == 0 or (#heat.files > 1 and share >= INLINABLE_SHARE * heat.own_share)
end

---@param made peak.Choice
---@param heat peak.Heat
---@return peak.Prior
local function for_speed(made, heat)
  local offered = made.factor
  if not offered then
    return UNKNOWN
  elseif offered.prior then
    return offered.prior
  elseif offered.weight < factor.STRONG and made.stage ~= "toolchain" then
    return { mean = 0, deviation = DEVIATION_PER_WEIGHT * offered.weight }
  elseif offered.lever then
    local lever = levers.named(offered.lever)
    return lever.prior and lever.prior(heat) or ANY_LEVER
  elseif made.traits.relinks_whole then
    return calls_across_files(heat) and WITH_CALLS_ACROSS_FILES or WITHOUT
  elseif made.group == "level" then
    return offered.default and HIGHEST_LEVEL or OTHER_LEVEL
  end
  return STRONG_FLAG
end

---@param made peak.Choice
---@param machine peak.Machine
---@return peak.Prior
function priors.of(made, machine)
  if made.factor and not made.factor.lever and machine.space({}).custom then
    return UNKNOWN
  end
  local prior = for_speed(made, machine.heat)
  -- What makes a program faster says nothing about its size, except that it matters.
  return machine.settings.objective == "size" and { mean = 0, deviation = 2 * prior.deviation } or prior
end

return priors
