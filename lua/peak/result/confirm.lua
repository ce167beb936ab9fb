-- Times a candidate afresh, a number of pairs fixed beforehand, and says whether its gain is real.
local candidate = require("peak.flags.candidate")
local placement = require("peak.search.placement")
local stats = require("peak.rate.stats")
local tablex = require("pl.tablex")
local text = require("peak.text")

local confirm = {}

---@class peak.WorkloadGain
---@field name string
---@field reference boolean
---@field gain peak.Estimate

---@class peak.Confirmation
---@field status "ok"|"unrated"|peak.Failure
---@field detail string?
---@field gain peak.Estimate? on the training workloads: the figure that is reported
---@field timing "shared"|"alone"? how that figure was measured
---@field reference peak.Estimate? on the reference workloads
---@field workloads peak.WorkloadGain[]
---@field shared peak.Estimate?
---@field solo peak.Estimate?
---@field solo_against boolean? neither their mean nor most of them show a gain
---@field padded peak.Estimate? with the code of both sides shifted

---Fewer solo pairs than this lean the wrong way too often by chance; they can only contradict.
local SOLO_PAIRS_TO_VETO = 20
local NO_DIFFERENCE = { n = 0, mean = 0, std_error = 0, low = 0, high = 0 }

---@param by_workload number[][]
---@param level? number
---@return peak.Estimate?
local function estimate(by_workload, level)
  local values = #by_workload > 0 and stats.pool(by_workload) or {}
  return #values >= 2 and stats.interval(values, level) or nil
end

---Rates on every workload, and no more than that.
---@param session peak.Session
---@param subject peak.Candidate
---@param against peak.Candidate
---@param pairs_wanted integer
---@param series? string
---@param level? number of the intervals; 0.95 unless given
---@return peak.Confirmation
function confirm.compare(session, subject, against, pairs_wanted, series, level)
  local workloads = session.settings.workloads
  local samples =
    session.rater:sample({ subject }, against, { runs = pairs_wanted, series = series, workloads = workloads })[1]
  local result = { status = samples.status, detail = samples.detail, workloads = {}, timing = session.timing.mode }
  local train, held_out = {}, {}
  for i, workload in ipairs(samples.status == "ok" and workloads or {}) do
    local gain = samples.same and NO_DIFFERENCE or estimate({ samples.by_workload[i] }, level)
    result.workloads[i] = { name = workload.name, reference = workload.reference, gain = gain }
    table.insert(workload.reference and held_out or train, samples.by_workload[i])
    result.status = gain and result.status or "unrated"
  end
  if result.status == "ok" then
    result.gain = samples.same and NO_DIFFERENCE or estimate(train, level)
    result.reference = samples.same and held_out[1] and NO_DIFFERENCE or estimate(held_out, level)
  end
  return result
end

---Solo runs are too noisy to give the figure, but can contradict it. Before they are allowed to,
---more of them are run.
---@param session peak.Session
---@param subject peak.Candidate
---@param against peak.Candidate
---@param result peak.Confirmation
---@param count integer
---@param series string
local function check_solo(session, subject, against, result, count, series)
  local shared, disagree = assert(result.gain), false
  result.shared = shared
  for _, runs in ipairs({ count, 3 * count, 9 * count }) do
    local samples = session.rater:sample({ subject }, against, { runs = runs, series = series, mode = "alone" })[1]
    if samples.status ~= "ok" and samples.status ~= "unrated" then
      result.status, result.detail = samples.status, samples.detail
      return
    end
    result.solo = estimate(samples.by_workload)
    -- A change in the machine's speed between two solo runs sways the mean, but not the majority.
    local votes = 0
    for _, value in ipairs(result.solo and stats.pool(samples.by_workload) or {}) do
      votes = votes + (value > 0 and 1 or -1)
    end
    result.solo_against = result.solo and result.solo.mean <= 0 and votes <= 0
    disagree = result.solo ~= nil and (result.solo.high < shared.low or result.solo.low > shared.high)
    if not disagree and not result.solo_against then
      return
    end
  end
  result.solo_against = result.solo_against and result.solo.n >= SOLO_PAIRS_TO_VETO
  if disagree then
    result.gain, result.timing = result.solo, "alone"
  end
end

---@param session peak.Session
---@param subject peak.Candidate
---@param against peak.Candidate
---@param counts peak.ConfirmPlan
---@param series string
---@return peak.Estimate?
local function padded(session, subject, against, counts, series)
  local sides, values = {}, {}
  for layout = 1, counts.paddings do
    sides[2 * layout - 1] = tablex.update(candidate.copy(subject), { layout = layout })
    sides[2 * layout] = tablex.update(candidate.copy(against), { layout = layout })
  end
  session.builder:build(sides, session.rater.deadline)
  for layout = 1, counts.paddings do
    local request = { runs = counts.padded, series = series }
    local samples = session.rater:sample({ sides[2 * layout - 1] }, sides[2 * layout], request)[1]
    tablex.insertvalues(values, samples.status == "ok" and stats.pool(samples.by_workload) or {})
  end
  return estimate({ values })
end

---@param result peak.Confirmation
---@param min_gain number
---@return string? # why the candidate is not worth committing
function confirm.objection(result, min_gain)
  local gain, least = result.gain, math.log(1 + min_gain)
  if result.status == "unrated" then
    return "there was no time left to confirm it"
  elseif result.status ~= "ok" or not gain then
    return ("it failed (%s)"):format(result.detail)
  elseif gain.low <= 0 then
    return ("%s is no clear gain"):format(text.estimate(gain))
  elseif gain.mean < least then
    return ("%s is under PEAK_MIN_GAIN"):format(text.estimate(gain))
  end
  for _, workload in ipairs(result.workloads) do
    if workload.gain.high < 0 then
      return ("it is worse on %s: %s"):format(workload.name, text.estimate(workload.gain))
    end
  end
  local shifted = result.padded
  if result.solo and result.solo_against then
    return ("solo runs show no gain: %s"):format(text.estimate(result.solo))
  elseif shifted and (shifted.mean < least / 2 or (shifted.low <= 0 and shifted.high < gain.mean / 2)) then
    return ("its gain is lucky code placement: %s with the code shifted"):format(text.estimate(shifted))
  end
end

---Each test is run only if the candidate has passed those before it.
---@param session peak.Session
---@param subject peak.Candidate
---@param against peak.Candidate
---@param counts peak.ConfirmPlan
---@param series string
---@return peak.Confirmation
function confirm.run(session, subject, against, counts, series)
  local result, min_gain = confirm.compare(session, subject, against, counts.pairs, series), session.settings.min_gain
  if counts.paddings > 0 and not confirm.objection(result, min_gain) then
    result.padded = padded(session, subject, against, counts, series)
  end
  if counts.solo > 0 and not confirm.objection(result, min_gain) then
    check_solo(session, subject, against, result, counts.solo, series)
  end
  return result
end

---@class peak.Contribution
---@field flag string
---@field files string[]?
---@field gain peak.Estimate? of the winner over the winner without it; nil if that fails or was not run

---@param session peak.Session
---@param without peak.Candidate[] `narrow` less one flag, in one position or several
---@param narrow peak.Candidate
---@param request peak.Request
---@return peak.Estimate?
local function loss_of(session, without, narrow, request)
  local values = {}
  for _, samples in ipairs(session.rater:sample(without, narrow, request)) do
    tablex.insertvalues(values, samples.by_workload[1] and stats.pool(samples.by_workload) or {})
  end
  return estimate({ values })
end

---@param session peak.Session
---@param winner peak.Candidate
---@param narrow peak.Candidate the same hot code; taking a flag from it recompiles no other file
---@param series string
---@return peak.Contribution[]
function confirm.contributions(session, winner, narrow, series)
  local parts, reduced, result = candidate.parts(winner), {}, {}
  for i, part in ipairs(parts) do
    local its_own = tablex.filter(candidate.parts(narrow), function(other)
      return other.flag == part.flag and (not part.files or other.files ~= nil)
    end)
    reduced[i] = candidate.without(narrow, its_own)
  end
  -- Two pairs for each flag come first, in case time runs out.
  session.rater:sample(reduced, narrow, { runs = 2, series = series })
  for i, part in ipairs(parts) do
    local without = placement.is_anchor(part) and placement.positions(reduced[i]) or { reduced[i] }
    local loss = loss_of(session, without, narrow, { runs = math.ceil(6 / #without), series = series })
      -- Time has run out, so the pairs that minimising took will have to do.
      or loss_of(session, without, narrow, { runs = 30 })
    local gain = loss
      and { n = loss.n, mean = -loss.mean, std_error = loss.std_error, low = -loss.high, high = -loss.low }
    result[i] = { flag = part.flag, files = part.files, gain = gain }
  end
  return result
end

return confirm
