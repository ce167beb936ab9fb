-- Gathers the evidence for a verdict, on runs that no search has seen. Each measurement is made only
-- if those before it leave the verdict open.
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local factor = require("peak.toolchain.factor")
local progress = require("peak.progress")
local stats = require("peak.rate.stats")
local tablex = require("pl.tablex")
local verdict = require("peak.tune.verdict")

local confirm = {}

---Of the time for confirming, when the committed flags must be beaten first.
local DUEL_SHARE = 0.4
---Pairs for one choice's contribution, and the most of the search's that stand in when time has run out.
local CONTRIBUTION_PAIRS, SEARCH_PAIRS = 6, 30

---@param rater peak.Sampler
---@param winner peak.Candidate
---@param plan peak.Plan
---@param series string
---@param min_gain number
---@return peak.Comparison
local function challenge(rater, winner, plan, series, min_gain)
  local result = compare.workloads(rater, winner, candidate.NONE, { runs = plan.pairs, series = series })
  if plan.paddings > 0 and not verdict.objection(result, min_gain) then
    compare.shifted(rater, winner, result, plan.paddings, { runs = plan.padded, series = series })
  end
  if plan.solo > 0 and not verdict.objection(result, min_gain) then
    compare.solo(rater, winner, result, { runs = plan.solo, series = series })
  end
  return result
end

---@param winner peak.Winner
---@param committed peak.Committed?
---@param rater peak.Sampler
---@param budget peak.Budget
---@param series string names this run's fresh samples
---@param min_gain number
---@return peak.Evidence
function confirm.gather(winner, committed, rater, budget, series, min_gain)
  budget:enter("confirm")
  progress.phase("confirming")
  local best, incumbent = winner.candidate, committed and committed.candidate
  local evidence = { winner = best, unfit = winner.unfit, incumbent = incumbent }
  local contends = not winner.unfit and #best > 0
  ---@return boolean # whether the committed flags may stay
  local function incumbent_holds()
    local request = { runs = budget:plan_now(1).pairs, series = series }
    evidence.standing, evidence.claimed = compare.workloads(rater, incumbent, {}, request), assert(committed).claimed
    local lapse = verdict.lapse(evidence.standing, min_gain, evidence.claimed)
    if lapse then
      progress.say("the committed flags %s", lapse)
    else
      evidence.arrives = assert(committed).arrives()
    end
    return not lapse
  end
  if incumbent and contends then
    local request = { runs = budget:plan_now(DUEL_SHARE).pairs, series = series }
    evidence.duel = compare.workloads(rater, best, incumbent, request)
  end
  local beaten = not verdict.objection(evidence.duel, min_gain)
  if (not incumbent or beaten or not incumbent_holds()) and contends then
    evidence.confirmation = challenge(rater, best, budget:plan_now(1), series, min_gain)
    if beaten and verdict.objection(evidence.confirmation, min_gain) then
      incumbent_holds()
    end
  end
  return evidence
end

---@class peak.Contribution
---@field flag string
---@field files string[]?
---@field about string?
---@field gain peak.Estimate? of the winner over the winner without it; nil if that fails or was not run

---@param rater peak.Sampler
---@param reduced peak.Candidate[] `whole` less one choice, in one position or several
---@param whole peak.Candidate
---@param request peak.Request
---@return peak.Estimate?
local function gain_over(rater, reduced, whole, request)
  local values = {}
  for _, samples in ipairs(rater:sample(reduced, whole, request)) do
    for _, value in ipairs(stats.pool(samples.by_workload)) do
      table.insert(values, -value)
    end
  end
  return stats.interval(values)
end

---@param winner peak.Winner
---@param rater peak.Sampler
---@param budget peak.Budget
---@param series string
---@return peak.Contribution[]
function confirm.contributions(winner, rater, budget, series)
  budget:enter("contributions")
  local parts, narrow, reduced, result = candidate.parts(winner.candidate), winner.narrow, {}, {}
  for i, part in ipairs(parts) do
    reduced[i] = tablex.filter(narrow, function(made)
      return made.id ~= part[1].id or (part[1].scope and not made.scope)
    end)
  end
  -- Two pairs for each come first, in case time runs out.
  rater:sample(reduced, narrow, { runs = 2, series = series })
  for i, part in ipairs(parts) do
    local without = part[1].traits.anchor and compare.positions(reduced[i]) or { reduced[i] }
    local gain = gain_over(rater, without, narrow, { runs = math.ceil(CONTRIBUTION_PAIRS / #without), series = series })
      or gain_over(rater, without, narrow, { runs = SEARCH_PAIRS })
    result[i] = { flag = part[1].id, files = candidate.files(part), about = factor.about(part[1]), gain = gain }
  end
  return result
end

return confirm
