-- Decides among the winner, the committed flags and no flags. It measures nothing and writes nothing.
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local guard = require("peak.rate.guard")
local text = require("peak.text")

local verdict = {}

---Committed flags are judged on every run of CI, so the interval that drops them must seldom be wrong.
verdict.LAPSE_LEVEL = 0.999

---@class peak.Evidence all from fresh runs; what was not measured is nil
---@field winner peak.Candidate
---@field unfit string? why the winner cannot be written, whatever its speed
---@field confirmation peak.Comparison? the winner against the project's own flags
---@field incumbent peak.Candidate? the committed flags
---@field duel peak.Comparison? the winner against them
---@field standing peak.Comparison? they against the project's own
---@field strictly peak.Comparison? the same, with intervals at LAPSE_LEVEL
---@field claimed number? the speed-up in their fragment's header
---@field migrates boolean? they are not replaced merely for being many
---@field arrives boolean? their fragment still delivers them

---@class peak.Verdict
---@field verdict "improved"|"kept"|"no_gain"
---@field candidate peak.Candidate what the fragment is to hold
---@field comparison peak.Comparison? of that, or under no_gain of the best that was found
---@field why string? the winner is not written

---@param result peak.Comparison?
---@param min_gain number
---@return string? # why the candidate is not worth committing
function verdict.objection(result, min_gain)
  if not result or result.status == "unrated" then
    return "there was no time left to confirm it"
  end
  local gain, least = result.gain, math.log(1 + min_gain)
  if result.status ~= "ok" or not gain then
    return ("it failed (%s)"):format(result.detail)
  elseif gain.low <= 0 then
    return ("%s is no clear gain"):format(text.estimate(gain))
  elseif gain.mean < least then
    return ("%s is under PEAK_MIN_GAIN"):format(text.estimate(gain))
  elseif compare.worse_metric(result) then
    return "it makes " .. compare.worse_metric(result)
  end
  for _, workload in ipairs(result.workloads) do
    if workload.gain.high < 0 then
      return ("it is worse on %s: %s"):format(workload.name, text.estimate(workload.gain))
    end
  end
  local solo, shifted = result.solo, result.padded
  if (result.shows.solo == false and not solo) or (result.shows.padded == false and not shifted) then
    return "there was no time left to check it; raise PEAK_BUDGET"
  elseif solo and not result.shows.solo then
    return ("solo runs show no clear gain: %s"):format(text.estimate(solo))
  elseif shifted and (not result.shows.padded or shifted.mean < least / 2 or shifted.high < gain.low / 4) then
    return ("its gain may be lucky code placement: %s with the code shifted"):format(text.estimate(shifted))
  end
end

---@param evidence peak.Evidence
---@param min_gain number
---@return boolean # whether the winner is better than the committed flags, or as good with fewer of them
function verdict.replaces(evidence, min_gain)
  local gain, winner, incumbent = (evidence.duel or {}).gain, evidence.winner, evidence.incumbent or {}
  local trims = not evidence.migrates and #candidate.parts(winner) < #candidate.parts(incumbent)
  local no_worse = gain and gain.mean >= -math.log(1 + min_gain) / 2
  return not verdict.objection(evidence.duel, min_gain) or (trims and no_worse or false)
end

---Noise alone cannot show that flags have stopped paying: the whole interval must lie under
---PEAK_MIN_GAIN, or include no gain and lie far under the claim.
---@param standing peak.Comparison with intervals at LAPSE_LEVEL
---@param min_gain number
---@param claimed number?
---@return string? # why committed flags have to go
function verdict.lapse(standing, min_gain, claimed)
  local gain = standing.gain
  if guard.is_failure(standing.status) then
    return ("change the output or break the program (%s: %s)"):format(standing.status, standing.detail)
  elseif gain and (gain.high < math.log(1 + min_gain) or gain.high <= 0) then
    return "no longer pay: " .. text.estimate(gain)
  elseif gain and gain.low <= 0 and gain.high < math.log(claimed or 1) / 2 then
    return "no longer pay what they did: " .. text.estimate(gain)
  elseif compare.worse_metric(standing) then
    return "make " .. compare.worse_metric(standing)
  end
end

---@param evidence peak.Evidence
---@param min_gain number
---@return peak.Verdict
function verdict.decide(evidence, min_gain)
  local winner, standing = evidence.winner, evidence.standing
  local objection = verdict.objection(evidence.confirmation, min_gain)
  local why = evidence.unfit
    or (#winner == 0 and "no flags beat the project's own")
    or (objection and ("the best found was %s, but %s"):format(candidate.describe(winner), objection))
  local holds = evidence.strictly and not verdict.lapse(evidence.strictly, min_gain, evidence.claimed)
  if not why and (not holds or verdict.replaces(evidence, min_gain)) then
    return { verdict = "improved", candidate = winner, comparison = evidence.confirmation }
  elseif not holds then
    return { verdict = "no_gain", candidate = candidate.NONE, comparison = evidence.confirmation, why = why }
  elseif evidence.arrives == false and not verdict.objection(standing, min_gain) then
    return { verdict = "improved", candidate = evidence.incumbent, comparison = standing }
  end
  why = "nothing found is significantly better"
  return { verdict = "kept", candidate = evidence.incumbent, comparison = standing, why = why }
end

return verdict
