-- Turns a section's timings into ratings. Each method gives, for one version, EVAL as a log ratio to
-- the reference, and its standard error, which unlike the sample variance shrinks as the window grows.
local assembly = require("peak.rate.section.assembly")
local stats = require("peak.stats")
local tablex = require("pl.tablex")
local tools = require("peak.tools")

local engine = {}

local FEWEST_SAMPLES = 5
engine.FEWEST_SAMPLES = FEWEST_SAMPLES
---A sample this many robust standard deviations from the median is an outlier.
local OUTLIER = 3.5
---A component with this share of the time rates the section alone.
local DOMINANT = 0.9

---@class peak.Eval
---@field log_ratio number
---@field std_error number
---@field var number? under MBR, the paper's VAR: how much of the calls' times the model leaves unexplained

---@param values number[]
---@return fun(value: number): boolean
local function inlier_test(values)
  local centre, deviation = stats.median(values), stats.robust_deviation(values)
  return function(value)
    return math.abs(value - centre) <= OUTLIER * math.max(deviation, 0.002)
  end
end

---@param log_ratios number[]
---@return peak.Eval?
function engine.mean(log_ratios)
  if #log_ratios < FEWEST_SAMPLES then
    return nil
  end
  local kept = tablex.filter(log_ratios, inlier_test(log_ratios))
  -- Tukey and McLaughlin's correction: dropping the tails understates the error.
  local std_error = stats.deviation(kept) / math.sqrt(#kept) * #log_ratios / #kept
  return { log_ratio = (stats.moments(kept)), std_error = std_error }
end

---Pairs each sample with the reference's nearest in time, so that the machine's drift cancels. No
---sample is used twice.
---@param own peak.Turn[]
---@param reference peak.Turn[]
---@param reach number how many turns apart a pair may be
---@return peak.Eval?
local function paired(own, reference, reach)
  local log_ratios, at, used = {}, 1, {}
  for _, turn in ipairs(reference[1] and own or {}) do
    while reference[at + 1] and reference[at + 1].turn - turn.turn <= turn.turn - reference[at].turn do
      at = at + 1
    end
    if not used[at] and math.abs(reference[at].turn - turn.turn) <= reach then
      log_ratios[#log_ratios + 1], used[at] = math.log(reference[at].ns / turn.ns), true
    end
  end
  return engine.mean(log_ratios)
end

---@param a {value: number, std_error: number}?
---@param b {value: number, std_error: number}? the reference
---@return peak.Eval?
local function ratio(a, b)
  if not a or not b or a.value <= 0 or b.value <= 0 then
    return nil
  end
  local std_error = math.sqrt((a.std_error / a.value) ^ 2 + (b.std_error / b.value) ^ 2)
  return { log_ratio = math.log(b.value / a.value), std_error = std_error }
end

---@param turns peak.Turn[]
---@return {value: number, std_error: number}?
local function average(turns)
  local times = tablex.imap(function(turn)
    return turn.turn_ns / turn.turn_calls
  end, turns)
  table.sort(times)
  -- Calls may differ widely, so only what lies far beyond nearly all of them is an outlier.
  times = tablex.filter(times, function(time)
    return time <= 3 * times[math.ceil(0.9 * #times)]
  end)
  return #times >= FEWEST_SAMPLES
      and { value = (stats.moments(times)), std_error = stats.deviation(times) / math.sqrt(#times) }
    or nil
end

---Fits Y = T C. Counts are taken from their averages, so the constant's coefficient is T_avg. Each
---row is divided by its time, because noise is in proportion to it; that also bounds an outlier's pull.
---@param turns peak.Turn[]
---@param findings peak.Findings
---@return {value: number, std_error: number}[]? # T_avg, then each component's time
---@return number? # VAR: the residuals' sum of squares over that of the times, outliers aside
local function regress(turns, findings)
  local averages, rows, varies = assert(findings.averages), {}, {}
  local known = tablex.filter(turns, function(turn)
    return findings.counts[turn.turn + 1]
  end)
  for _, turn in ipairs(known) do
    for i, count in ipairs(findings.counts[turn.turn + 1]) do
      varies[i] = varies[i] or count ~= findings.counts[known[1].turn + 1][i]
    end
  end
  for _, turn in ipairs(known) do
    local row = { 1 / turn.ns }
    for i, count in ipairs(findings.counts[turn.turn + 1]) do
      row[#row + 1] = varies[i] and (count - averages[i]) / turn.ns or nil
    end
    row[#row + 1] = 1
    table.insert(rows, row)
  end
  local fit, var
  for _ = 1, 2 do -- the second time without the outliers
    fit = tools.compute({ "peak-fit" }, rows, true)
    if not fit or #rows < FEWEST_SAMPLES then -- too few samples to tell the components apart
      return nil
    end
    local errors = tablex.imap(function(row)
      local predicted = 0
      for i, time in ipairs(fit.times) do
        predicted = predicted + time * row[i]
      end
      return math.log(math.max(predicted, 1e-9)) -- as a share of the time; in logarithms, a stall stands out
    end, rows)
    local is_inlier, kept, residual, total = inlier_test(errors), {}, 0, 0
    for i, row in ipairs(rows) do
      if is_inlier(errors[i]) then
        table.insert(kept, row)
        residual, total = residual + ((1 - math.exp(errors[i])) / row[1]) ^ 2, total + (1 / row[1]) ^ 2
      end
    end
    rows, var = kept, residual / total
  end
  local times = {}
  for i = 1, #fit.times == #averages + 1 and #fit.times or 1 do
    times[i] = { value = fit.times[i], std_error = fit.std_errors[i] }
  end
  return times, var
end

---@alias peak.Evaluate fun(own: peak.Turn[]): peak.Eval?
---@alias peak.Method fun(reference: peak.Turn[], findings: peak.Findings, context: integer?): peak.Evaluate

---@type table<string, peak.Method>
engine.methods = {}

function engine.methods.avg(reference)
  return function(own)
    return ratio(average(own), average(reference))
  end
end

function engine.methods.cbr(reference, findings, context)
  local function in_context(turn)
    return findings.context_of[turn.turn + 1] == (context or 1)
  end
  return function(own)
    return paired(tablex.filter(own, in_context), tablex.filter(reference, in_context), math.huge)
  end
end

function engine.methods.mbr(reference, findings)
  local against, by = regress(reference, findings) or {}, 1
  for i = 2, #against do
    local share = against[i].value * findings.averages[i - 1] / against[1].value
    local precise = against[i].std_error / against[i].value <= 2 * against[1].std_error / against[1].value
    by = share >= DOMINANT and share <= 1 and precise and i or by
  end
  return function(own)
    local times, var = regress(own, findings)
    local eval = times and ratio(times[times[by] and by or 1], against[times[by] and by or 1])
    return eval and tablex.update(eval, { var = var })
  end
end

function engine.methods.rbr(reference)
  return function(own)
    return paired(own, reference, 0)
  end
end

---@param turns peak.Turn[]
---@return peak.Turn[][]
local function by_placement(turns)
  local lists = {}
  for placement = 1, assembly.PLACEMENTS do
    lists[placement] = {}
  end
  for _, turn in ipairs(turns) do
    table.insert(lists[turn.placement + 1], turn)
  end
  return lists
end

---Rates each placement apart, and takes the mean: among the others, a slow placement's samples would pass for outliers.
---Where a placement has too few samples for that, they are rated together.
---@param method string
---@param reference peak.Turn[]
---@param findings peak.Findings
---@param context? integer
---@return peak.Evaluate
function engine.over_placements(method, reference, findings, context)
  local rates = tablex.imap(engine.methods[method], by_placement(reference), findings, context)
  return function(own)
    local evals, var = {}, 0
    for i, turns in ipairs(by_placement(own)) do
      evals[i] = rates[i](turns)
      if not evals[i] then
        return engine.methods[method](reference, findings, context)(own)
      end
      var = var + (evals[i].var or 0) / #rates
    end
    return tablex.update(engine.pool(evals), { var = evals[1].var and var })
  end
end

---The paper's EVAL of one version by itself, as a time. A tuning compares versions in the same run instead.
---@param method "cbr"|"mbr"|"avg"
---@param turns peak.Turn[] under CBR, of one context
---@param findings peak.Findings
---@return number?
function engine.time(method, turns, findings)
  if method == "cbr" then
    local eval = engine.mean(tablex.imap(function(turn)
      return math.log(turn.ns)
    end, turns))
    return eval and math.exp(eval.log_ratio)
  end
  local time = method == "avg" and average(turns) or (method == "mbr" and regress(turns, findings) or {})[1]
  return time and time.value
end

---@param turns peak.Turn[]
---@param versions integer
---@return peak.Turn[][]
function engine.by_version(turns, versions)
  local lists = {}
  for version = 1, versions do
    lists[version] = {}
  end
  for _, turn in ipairs(turns) do
    table.insert(lists[turn.version] or {}, turn)
  end
  return lists
end

---The whole run's rating: sections count by their time, and the rest is taken not to change. A share
---is of the baseline's time, so it shrinks by what the reference has already gained there.
---@param parts {share: number, gained: number?, eval: peak.Eval}[]
---@return peak.Eval
function engine.combine(parts)
  local before, after, variance, rest = 0, 0, 0, 1
  for _, part in ipairs(parts) do
    local was = part.share * math.exp(-(part.gained or 0))
    local is = was * math.exp(-part.eval.log_ratio)
    before, after, variance, rest =
      before + was, after + is, variance + (is * part.eval.std_error) ^ 2, rest - part.share
  end
  before, after = before + math.max(0, rest), after + math.max(0, rest)
  return { log_ratio = math.log(before / after), std_error = math.sqrt(variance) / after }
end

---The mean of independent ratings.
---@param evals peak.Eval[]
---@return peak.Eval
function engine.pool(evals)
  local sum, variance = 0, 0
  for _, eval in ipairs(evals) do
    sum, variance = sum + eval.log_ratio, variance + eval.std_error ^ 2
  end
  return { log_ratio = sum / #evals, std_error = math.sqrt(variance) / #evals }
end

return engine
