-- Gathers the evidence for a verdict, on runs that no search has seen. Each measurement is made only
-- if those before it leave the verdict open.
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local progress = require("peak.progress")
local verdict = require("peak.tune.verdict")

local confirm = {}

---Of the time for confirming, for each comparison with the committed flags.
local INCUMBENT_SHARE = 0.4
---The least confirmation may take this many times its estimate, even past the deadline.
local SLOWED = 1.5

---Times a candidate against the project's own flags: as it is, with its code shifted, and alone.
---@param rater peak.Sampler
---@param subject peak.Candidate
---@param plan peak.Plan
---@param series string
---@param min_gain number
---@return peak.Comparison
function confirm.challenge(rater, subject, plan, series, min_gain)
  local least = math.log(1 + min_gain)
  local result = compare.in_stages(rater, subject, candidate.NONE, { runs = plan.pairs, series = series }, least)
  if plan.paddings > 0 and not verdict.objection(result, min_gain) then
    if plan.slow_paddings and result.gain.low > compare.PLACEMENT_MOST then
      progress.note("the code was not shifted: that takes long, and placement cannot explain so large a gain")
    else
      compare.shifted(rater, subject, result, plan.paddings, { runs = plan.padded, series = series })
    end
  end
  if plan.solo and not verdict.objection(result, min_gain) then
    compare.solo(rater, subject, result, least, series)
  end
  return result
end

---@param evidence peak.Evidence added to
---@param committed peak.Committed
---@param rater peak.Sampler
---@param request peak.Request
---@param min_gain number
---@return boolean # whether the committed flags may stay
local function weigh_incumbent(evidence, committed, rater, request, min_gain)
  evidence.standing = compare.workloads(rater, committed.candidate, candidate.NONE, request)
  evidence.strictly = compare.workloads(rater, committed.candidate, candidate.NONE, request, verdict.LAPSE_LEVEL)
  local lapse = verdict.lapse(evidence.strictly, min_gain, committed.claimed)
  if lapse then
    progress.note("the committed flags %s", lapse)
  else
    evidence.arrives = committed.arrives()
  end
  return not lapse
end

---@param winner peak.Winner
---@param committed peak.Committed?
---@param rater peak.Sampler
---@param budget peak.Budget
---@param series string names this run's fresh samples
---@param min_gain number
---@return peak.Evidence
function confirm.gather(winner, committed, rater, budget, series, min_gain)
  progress.phase("confirming")
  -- Where the user set no deadline, noisy runs are a reason to go on. Each stage stops once its answer is plain.
  local least_s = SLOWED * budget.costs.confirmations * budget:plan(0).seconds
  budget:finish(budget:proof_s(), budget.is_auto and math.max(least_s, budget.total_s) or least_s)
  local evidence = { winner = winner.candidate, unfit = winner.unfit }
  local contends = not winner.unfit and #winner.candidate > 0
  ---@return peak.Request
  local function request()
    return { runs = budget:plan(INCUMBENT_SHARE * budget:left()).pairs, series = series }
  end
  if committed then
    evidence.incumbent, evidence.claimed, evidence.migrates = committed.candidate, committed.claimed, committed.migrates
    evidence.duel = contends and compare.workloads(rater, winner.candidate, committed.candidate, request()) or nil
    if
      not verdict.replaces(evidence, min_gain) and weigh_incumbent(evidence, committed, rater, request(), min_gain)
    then
      return evidence
    end
  end
  if contends then
    evidence.confirmation = confirm.challenge(rater, winner.candidate, budget:plan(budget:left()), series, min_gain)
  end
  if committed and not evidence.standing and verdict.objection(evidence.confirmation, min_gain) then
    weigh_incumbent(evidence, committed, rater, request(), min_gain)
  end
  return evidence
end

return confirm
