-- Haneda, Knijnenburg and Wijshoff's search: time the rows of an orthogonal array, fix the options
-- that Mann-Whitney's test finds significant, and repeat on a smaller array with the rest.
local arrays = require("peak.search.arrays")
local candidate = require("peak.toolchain.candidate")
local common = require("peak.search.common")
local progress = require("peak.progress")
local stats = require("peak.stats")
local tablex = require("pl.tablex")

local RUNS, FEWEST_RUNS, SIGNIFICANCE = 10, 2, 0.05
---Rows whose costs vary less than this (relative deviation) cannot be ranked meaningfully.
local LEAST_VARIATION = 0.005
---Shrunken groups need this many rows each; three against three is the least that can reach 5%.
local FEWEST_IN_GROUP = 3
---The paper's array, which gives the test a power of 80%.
local PAPERS_ROWS = 48
---With 12 rows, one strong option leaves too few ranks to show a second.
local FEWEST_ROWS = 20

---The paper's array, or the smallest with a column for every factor, and ten runs a row. Where that does not fit in
---half of the time that the user's budget leaves, the array shrinks first, and only then the runs.
---@param brief peak.Brief
---@param factors integer
---@return {rows: integer, runs: integer}
local function design(brief, factors)
  local sizes = tablex.filter(arrays.sizes(), function(size)
    return size >= FEWEST_ROWS
  end)
  local place = tablex.find_if(sizes, function(size)
    return size >= PAPERS_ROWS and size > factors
  end) or #sizes
  ---@return number # candidates for which there must be time; equal rows are rated once
  local function needed()
    return 2 * math.min(sizes[place], 2 ^ factors)
  end
  local runs = RUNS
  brief.make_room(needed(), runs)
  while needed() > brief.rater:room(runs) and (place > 1 or runs > FEWEST_RUNS) do
    place, runs = math.max(1, place - 1), place > 1 and runs or runs - 1
  end
  return { rows = sizes[place], runs = runs }
end

---@class peak.Experiment
---@field brief peak.Brief
---@field fixed peak.States
---@field tested table<peak.Factor, boolean> has had a column in an array
---@field best? {candidate: peak.Candidate, log_ratio: number}

---Fixes on its other side each factor of which one side was rejected.
---@param experiment peak.Experiment
---@param factors peak.Factor[]
---@return boolean # whether there was any
local function fix_rejected(experiment, factors)
  local any = false
  for _, factor in ipairs(factors) do
    for _, on in ipairs({ true, false }) do
      local alone = common.candidate(tablex.merge(experiment.brief, { floor = {} }, true), { [factor] = on })
      if experiment.fixed[factor] == nil and experiment.brief.rater:objection(alone) then
        experiment.fixed[factor], any = not on, true
      end
    end
  end
  return any
end

---@param experiment peak.Experiment
---@param factors peak.Factor[]
---@param array integer[][]
---@param runs integer
---@return number[][] # a row for each that worked: the levels, then the relative cost
local function measure(experiment, factors, array, runs)
  local brief, rows, pending = experiment.brief, {}, tablex.copy(array)
  repeat
    local candidates, failed = {}, {}
    for i, levels in ipairs(pending) do
      local states = tablex.copy(experiment.fixed)
      for column, factor in ipairs(factors) do
        states[factor] = states[factor] or (states[factor] == nil and levels[column] == 1)
      end
      candidates[i] = common.candidate(brief, states)
    end
    for i, rating in ipairs(brief.rater:rate(candidates, candidate.NONE, { runs = runs, trim = true })) do
      if rating.status == "ok" then
        rows[#rows + 1] = tablex.insertvalues(tablex.sub(pending[i], 1, #factors), { math.exp(-rating.log_ratio) })
        if not experiment.best or rating.log_ratio > experiment.best.log_ratio then
          experiment.best = { candidate = candidates[i], log_ratio = rating.log_ratio }
          brief.lead(candidates[i], rating.log_ratio)
        end
      elseif rating.status ~= "unrated" then
        failed[#failed + 1] = pending[i]
      end
    end
    -- Rows lost to one bad flag are rated again without it; any others just shrink the groups.
    pending = fix_rejected(experiment, factors) and failed or {}
  until #pending == 0
  return rows
end

---@param rows number[][]
---@param column integer
---@return boolean
local function has_both_groups(rows, column)
  local on = 0
  for _, row in ipairs(rows) do
    on = on + row[column]
  end
  return math.min(on, #rows - on) >= FEWEST_IN_GROUP
end

---@param experiment peak.Experiment
---@param factors peak.Factor[]
---@param round integer
---@return string? # why the paper would stop
---@return boolean? stuck another array would fare no better
local function iterate(experiment, factors, round)
  local brief = experiment.brief
  local plan = brief.decide("oa " .. round, design(brief, #factors))
  if plan.runs < RUNS then
    progress.note(
      "oa gave some rows fewer than the paper's ten runs, to fit PEAK_BUDGET. Raise it, or leave it at auto."
    )
  elseif plan.rows < PAPERS_ROWS then
    progress.note(
      "oa used an array smaller than the paper's 48 rows, to fit PEAK_BUDGET. Raise it, or leave it at auto."
    )
  end
  local columns = tablex.sub(factors, 1, plan.rows - 1)
  local rows = measure(experiment, columns, arrays.load(plan.rows), plan.runs)
  if #rows < 2 * FEWEST_IN_GROUP then
    return "too few rows could be rated", true
  end
  tablex.update(experiment.tested, tablex.makeset(columns))
  local costs, names = {}, {}
  for i, row in ipairs(rows) do
    costs[i] = row[#row]
  end
  if stats.deviation(costs) < LEAST_VARIATION * stats.moments(costs) then
    return "the rows vary too little"
  end
  for i, factor in ipairs(columns) do
    names[i] = factor.on.id
  end
  local tests, decided = common.rank_test(names, rows), 0
  for i, test in ipairs(tests) do
    if experiment.fixed[columns[i]] == nil and test.p < SIGNIFICANCE and has_both_groups(rows, i) then
      experiment.fixed[columns[i]], decided = test.z < 0, decided + 1
    end
  end
  brief.note("rank_test", { round = round, rows = #rows, runs = plan.runs, tests = tests })
  return decided == 0 and "no option is significant" or nil
end

---The factors still open: the untested first, and among those the likeliest. Two values of one option
---cannot share an array, so one waits for the next.
---@param experiment peak.Experiment
---@return peak.Factor[]
---@return integer # how many are untested, those that wait included
local function undecided(experiment)
  local settled, untested, tested = {}, {}, {}
  for factor, on in pairs(experiment.fixed) do
    settled[factor.group] = on or settled[factor.group]
  end
  for _, factor in ipairs(common.by_weight(experiment.brief.factors)) do
    if experiment.fixed[factor] == nil and not settled[factor.group] then
      table.insert(experiment.tested[factor] and tested or untested, factor)
    end
  end
  local open, taken = {}, {}
  for _, factor in ipairs(tablex.insertvalues(tablex.copy(untested), tested)) do
    if not taken[factor.group] then
      open[#open + 1], taken[factor.group] = factor, true
    end
  end
  return open, #untested
end

---The paper's rules for stopping speak of all options, so they hold only once each has been tested.
---@param experiment peak.Experiment
---@return string # why it stopped
local function run(experiment)
  local round, reason, stuck = 0, nil, nil
  while true do
    local factors, untested = undecided(experiment)
    if #factors == 0 then
      return "all options are set"
    elseif reason and (stuck or untested == 0) then
      if untested > 0 then
        progress.note("oa left %d of %d options untested: %s", untested, #experiment.brief.factors, reason)
      end
      return reason
    end
    round = round + 1
    reason, stuck = iterate(experiment, factors, round)
  end
end

---@type peak.Algorithm
return function(brief)
  local experiment = { brief = brief, fixed = {}, tested = {} }
  local reason = run(experiment)

  local rest_off = common.without({}, brief.factors)
  local papers = common.candidate(brief, tablex.merge(rest_off, experiment.fixed, true))
  local whole_program = tablex.merge(brief, { floor = brief.lowest }, true)
  whole_program.hot = nil
  local o_base = common.candidate(whole_program, rest_off)
  brief.note("oa", { stopped = reason, o_base = candidate.spell(o_base) })
  return { common.candidate(brief, experiment.fixed), papers, experiment.best and experiment.best.candidate }, o_base
end
