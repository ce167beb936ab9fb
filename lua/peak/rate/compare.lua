-- Times one candidate against another for a number of pairs fixed beforehand, and gives intervals.
-- Every check fails closed: a crash or wrong output in it fails the comparison.
local candidate = require("peak.toolchain.candidate")
local stats = require("peak.rate.stats")
local tablex = require("pl.tablex")

local compare = {}

---@class peak.Comparison
---@field status peak.Status
---@field detail string?
---@field gain peak.Estimate? on the training workloads: the figure that is reported
---@field timing "alone"? solo runs have overruled the usual timing
---@field reference peak.Estimate? on the reference workloads
---@field workloads {name: string, reference: boolean, gain: peak.Estimate}[]
---@field shared peak.Estimate?
---@field solo peak.Estimate?
---@field solo_against boolean? neither their mean nor most of them show a gain
---@field padded peak.Estimate? with the code of both sides shifted

---Fewer solo pairs than this lean the wrong way too often by chance; they can only contradict.
local SOLO_PAIRS_TO_VETO = 20
local NO_DIFFERENCE = { n = 0, mean = 0, std_error = 0, low = 0, high = 0 }

---@param rater peak.Sampler
---@param subject peak.Candidate
---@param against peak.Candidate
---@param request peak.Request
---@param level? number of the intervals; 0.95 unless given
---@return peak.Comparison # on every workload
function compare.workloads(rater, subject, against, request, level)
  local samples = rater:sample({ subject }, against, tablex.merge(request, { workloads = rater.workloads }, true))[1]
  local result, groups = { status = samples.status, detail = samples.detail, workloads = {} }, { {}, {} }
  ---@param by_workload number[][]
  ---@return peak.Estimate?
  local function estimate(by_workload)
    return by_workload[1] and (samples.same and NO_DIFFERENCE or stats.interval(stats.pool(by_workload), level))
  end
  for i, workload in ipairs(samples.status == "ok" and rater.workloads or {}) do
    local gain = estimate({ samples.by_workload[i] })
    result.workloads[i] = { name = workload.name, reference = workload.reference, gain = gain }
    result.status = gain and result.status or "unrated"
    table.insert(groups[workload.reference and 2 or 1], samples.by_workload[i])
  end
  if result.status == "ok" then
    result.gain, result.reference = estimate(groups[1]), estimate(groups[2])
  end
  return result
end

---@param result peak.Comparison takes on any failure
---@param samples peak.Samples
---@param circumstance string
---@return number[]
local function checked(result, samples, circumstance)
  if samples.status ~= "ok" and samples.status ~= "unrated" then
    result.status, result.detail = samples.status, ("%s, %s"):format(samples.detail, circumstance)
  end
  return stats.pool(samples.by_workload)
end

---Solo runs are too noisy to give the figure, but can contradict it. Before they are allowed to,
---more of them are run.
---@param rater peak.Sampler
---@param subject peak.Candidate
---@param result peak.Comparison of `subject` with the project's own flags; added to
---@param request peak.Request
function compare.solo(rater, subject, result, request)
  local shared, disagree = assert(result.gain), false
  result.shared = shared
  for _, times in ipairs({ 1, 3, 9 }) do
    local asked = { runs = times * request.runs, series = request.series, mode = "alone" }
    local values = checked(result, rater:sample({ subject }, candidate.NONE, asked)[1], "when run alone")
    result.solo = stats.interval(values)
    -- A change in the machine's speed between two solo runs sways the mean, but not the median.
    result.solo_against = result.solo and result.solo.mean <= 0 and stats.median(values) <= 0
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

---@param rater peak.Sampler
---@param subject peak.Candidate
---@param result peak.Comparison of `subject` with the project's own flags; added to
---@param paddings integer
---@param request peak.Request for each padding
function compare.shifted(rater, subject, result, paddings, request)
  local sides, values = {}, {}
  for layout = 1, paddings do
    tablex.insertvalues(sides, { candidate.padded(subject, layout), candidate.padded(candidate.NONE, layout) })
  end
  rater:build(sides)
  for first = 1, #sides, 2 do
    local samples = rater:sample({ sides[first] }, sides[first + 1], request)[1]
    tablex.insertvalues(values, checked(result, samples, "with the code shifted"))
  end
  result.padded = stats.interval(values)
end

---The anchor is worth its mean gain over the places where the code might otherwise fall.
---@param loose peak.Candidate without the anchor
---@return peak.Candidate[] # at each 16-byte position in a line, unless every link is a whole compile
function compare.positions(loose)
  local all = { loose }
  for layout = 1, candidate.having(loose, "relinks_whole") and 0 or 3 do
    table.insert(all, candidate.padded(loose, layout))
  end
  return all
end

return compare
