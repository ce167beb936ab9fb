-- Times one candidate against another on runs that no search has seen, and gives intervals.
-- Every check fails closed: one that crashes, prints wrongly or shows no gain fails the comparison.
local candidate = require("peak.toolchain.candidate")
local guard = require("peak.rate.guard")
local stats = require("peak.stats")
local tablex = require("pl.tablex")
local text = require("peak.text")

local compare = {}

---@class peak.Comparison: peak.Tried
---@field gain peak.Estimate? on the training workloads: the figure that is reported
---@field timing "alone"? solo runs have overruled the usual timing
---@field reference peak.Estimate? on the reference workloads
---@field workloads {name: string, reference: boolean, gain: peak.Estimate}[]
---@field metrics {name: string, gain: peak.Estimate, reference: peak.Estimate?}[]? if there are several
---@field shared peak.Estimate?
---@field solo peak.Estimate?
---@field padded peak.Estimate? with the code of both sides shifted; each padding is one value
---@field shows {solo: boolean?, padded: boolean?} whether a check shows a gain by itself; nil if it was not due

---What the placement of code alone seldom gains, and what it all but never does.
compare.PLACEMENT_USUAL, compare.PLACEMENT_MOST = 0.04, 0.08
---A check is first looked at after this many pairs or paddings, which is enough for a large gain.
compare.FIRST_LOOK = 3
---Pairs before the first of the stages in which a gain is confirmed.
compare.FIRST_STAGE = 4

---A stage before the last decides only by its interval at this level. The few of them then add under 0.3% to the
---chance of a false gain, so the last needs no correction (Haybittle, 1971; Peto et al., 1976).
local EARLY_LEVEL = 0.999
---Solo pairs are looked at each time their number doubles. Each look errs 0.7% of the time, and all seven under 5%.
local SOLO_LEVEL, MOST_SOLO_PAIRS = 0.986, 192
---With this many, solo pairs may overrule the shared figure, and their spread can tell which were disturbed.
local SOLO_PAIRS_TO_TRUST = 12
---The two looks at paddings err 0.5% and 2.5% of the time.
local FIRST_PADDED_LEVEL = 0.99
---The search chooses by the layouts up to this one, so confirming uses those after it.
compare.LAST_SEARCHED_LAYOUT = 4
local NO_DIFFERENCE = { n = 0, mean = 0, std_error = 0, low = 0, high = 0 }

---@param rater peak.Sampler
---@param subject peak.Candidate
---@param against peak.Candidate
---@param request peak.Request
---@param level? number of the intervals; 0.95 unless given
---@return peak.Comparison # on every workload
function compare.workloads(rater, subject, against, request, level)
  local samples = rater:sample({ subject }, against, tablex.merge(request, { workloads = rater.workloads }, true))[1]
  local result = { status = samples.status, detail = samples.detail, workloads = {}, metrics = {}, shows = {} }
  ---@param by_workload number[][]
  ---@param among? integer intervals that must all hold at once
  ---@return peak.Estimate?
  local function estimate(by_workload, among)
    local each_level = 1 - (1 - (level or 0.95)) / (among or 1)
    return by_workload[1] and (samples.same and NO_DIFFERENCE or stats.interval(stats.pool(by_workload), each_level))
  end
  ---@param by_workload number[][]
  ---@param among? integer
  ---@return peak.Estimate? training
  ---@return peak.Estimate? reference
  local function by_kind(by_workload, among)
    local groups = { {}, {} }
    for i, workload in ipairs(rater.workloads) do
      if samples.same or by_workload[i][1] then -- a benchmark may belong to only some of the workloads
        table.insert(groups[workload.reference and 2 or 1], by_workload[i])
      end
    end
    return estimate(groups[1], among), estimate(groups[2], among)
  end
  for i, workload in ipairs(samples.status == "ok" and rater.workloads or {}) do
    local gain = estimate({ samples.by_workload[i] })
    result.workloads[i] = { name = workload.name, reference = workload.reference, gain = gain }
    result.status = gain and result.status or "unrated"
  end
  if result.status == "ok" then
    result.gain, result.reference = by_kind(samples.by_workload)
    -- Any one metric can veto a result, so the more there are, the surer each must be (Bonferroni).
    local names = text.keys(samples.by_metric or {})
    for i, name in ipairs(names) do
      local gain, reference = by_kind(samples.by_metric[name], #names)
      result.metrics[i] = { name = name, gain = gain or reference, reference = reference }
    end
  end
  return result
end

---@param count integer pairs at one stage
---@return integer # at the next. The first step is a short one, since it narrows the interval most
local function next_stage(count)
  return count < 2 * compare.FIRST_STAGE and count + 2 or 2 * count
end

---@param gain number
---@param noise number of one pair
---@return integer # after how many pairs `compare.in_stages` can be expected to stop, if nothing limits them
function compare.pairs_to_settle(gain, noise)
  local count = compare.FIRST_STAGE
  while count < 256 and stats.standard_errors(count, EARLY_LEVEL) * noise / math.sqrt(count) > gain / 2 do
    count = next_stage(count)
  end
  return count
end

---@param strict peak.Comparison with intervals at EARLY_LEVEL
---@param least number
---@return boolean # whether more pairs could hardly change the verdict, or the figure by much
local function is_settled(strict, least)
  if strict.status ~= "ok" or strict.gain.high < least then
    return true
  end
  for _, part in ipairs(tablex.insertvalues(tablex.copy(strict.workloads), strict.metrics)) do
    if part.gain.low < -least or (part.reference and part.reference ~= true and part.reference.low < -least) then
      return false
    end
  end
  return strict.gain.low > math.max(least, strict.gain.mean / 2)
end

---Like `compare.workloads`, but it looks in stages, and stops once the answer is plain.
---@param rater peak.Sampler
---@param subject peak.Candidate
---@param against peak.Candidate
---@param request peak.Request with the most pairs
---@param least number the smallest log ratio worth having
---@return peak.Comparison
function compare.in_stages(rater, subject, against, request, least)
  local stage = tablex.merge(request, { runs = compare.FIRST_STAGE }, true)
  while stage.runs < request.runs do
    if is_settled(compare.workloads(rater, subject, against, stage, EARLY_LEVEL), least) then
      return compare.workloads(rater, subject, against, stage)
    end
    stage.runs = next_stage(stage.runs)
  end
  return compare.workloads(rater, subject, against, request)
end

---@param result peak.Comparison
---@return string? # which of several metrics is significantly worse, and by how much
function compare.worse_metric(result)
  for _, metric in ipairs(result.metrics or {}) do
    for _, gain in ipairs({ metric.gain, metric.reference }) do
      if gain.high < 0 then
        return ("%s worse: %s"):format(metric.name, text.estimate(gain))
      end
    end
  end
end

---@param result peak.Comparison takes on a failure of either side
---@param samples peak.Samples
---@param circumstance string
---@return number[]
local function checked(result, samples, circumstance)
  local failure = guard.is_failure(samples.status) and samples or samples.reference_failure
  if failure then
    result.status, result.detail = failure.status, ("%s, %s"):format(failure.detail, circumstance)
  end
  return stats.pool(samples.by_workload)
end

---@param values number[]
---@param level number
---@return boolean
local function shows_gain(values, level)
  return #values > 1 and assert(stats.interval(values, level)).low > 0
end

---A gain on a shared core may not be there when the program has the core to itself, so solo runs must show it too.
---They go on until they do, or rule out `least`, or time is up.
---@param rater peak.Sampler
---@param subject peak.Candidate
---@param result peak.Comparison of `subject` with the project's own flags; added to
---@param least number the smallest log ratio worth having
---@param series string
function compare.solo(rater, subject, result, least, series)
  local shared, runs = assert(result.gain), compare.FIRST_LOOK
  result.shared = shared
  while runs <= MOST_SOLO_PAIRS do
    local samples = rater:sample({ subject }, candidate.NONE, { runs = runs, series = series, mode = "alone" })[1]
    local values = checked(result, samples, "when run alone")
    local trusted, is_last = #values >= SOLO_PAIRS_TO_TRUST, #values < runs
    values = trusted and stats.tame(values, 2.5 * stats.robust_deviation(values)) or values
    local solo = stats.interval(values)
    local disagrees = solo and (solo.high < shared.low or solo.low > shared.high)
    result.solo, result.shows.solo = solo, shows_gain(values, SOLO_LEVEL)
    local overrules = disagrees and (trusted or is_last)
    result.gain, result.timing = overrules and solo or shared, overrules and "alone" or nil
    if not solo or is_last or (result.shows.solo and (trusted or not disagrees)) or (trusted and solo.high < least) then
      return
    end
    runs = 2 * runs
  end
end

---Links both sides behind paddings. More pairs at one padding say no more about luck, so the padding is the unit.
---@param rater peak.Sampler
---@param subject peak.Candidate
---@param result peak.Comparison of `subject` with the project's own flags; added to
---@param paddings integer the most
---@param request peak.Request for each padding
function compare.shifted(rater, subject, result, paddings, request)
  local means, from = {}, 1
  for _, last in ipairs({ compare.FIRST_LOOK, paddings }) do
    local sides = {}
    for layout = compare.LAST_SEARCHED_LAYOUT + from, compare.LAST_SEARCHED_LAYOUT + last do
      tablex.insertvalues(sides, { candidate.padded(subject, layout), candidate.padded(candidate.NONE, layout) })
    end
    rater:build(sides)
    for first = 1, #sides, 2 do
      local samples = rater:sample({ sides[first] }, sides[first + 1], request)[1]
      local values = checked(result, samples, "with the code shifted")
      if values[1] then
        table.insert(means, (stats.moments(values)))
      end
    end
    from, result.padded = last + 1, stats.interval(means)
    -- So few values make a wide interval, which could hide even a gain that is far beyond luck at every padding.
    result.shows.padded = (#means >= compare.FIRST_LOOK and math.min(table.unpack(means)) > compare.PLACEMENT_MOST)
      or shows_gain(means, last < paddings and FIRST_PADDED_LEVEL or 0.95)
    if result.shows.padded or result.status ~= "ok" then
      return
    end
  end
end

return compare
