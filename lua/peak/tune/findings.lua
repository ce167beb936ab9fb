-- What is reported beside the verdict: what each choice adds, what became of each lever, and what a closed one would
-- add. None of it changes the result, so each figure is left out, with its reason, when the budget has no room for it.
local actions = require("peak.search.actions")
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local levers = require("peak.toolchain.levers")
local looks = require("peak.search.looks")
local priors = require("peak.search.priors")
local progress = require("peak.progress")
local stats = require("peak.stats")
local tablex = require("pl.tablex")
local text = require("peak.text")

local findings = {}

---A figure whose interval includes no gain gets more pairs, up to this many.
local MOST_PAIRS = 32
local NO_TIME = "no time was left; raise PEAK_BUDGET"

---@class peak.Contribution
---@field flag string
---@field files string[]?
---@field about string?
---@field gain peak.Estimate?

---@class peak.Outcome
---@field outcome "kept"|"lost"|"failed"|"not_allowed"|"not_tried"
---@field gain peak.Estimate? over the best candidate without it
---@field reason string?

---@param search peak.Search
---@param cost table where the search's time went
function findings.of_search(search, cost)
  search.machine.note("search_cost", cost)
  local rows = search.rows[candidate.key(candidate.having(search.field.leader.subject, "switches_compiler") or {})]
  if rows and rows.count > 0 then
    search.machine.note("rank_test", { round = 1, rows = #rows.model.rows, tests = rows.model:rank_test() })
  end
  local space = search.machine.space(candidate.NONE)
  local is_joinable = space.whole_program and #search.machine.project.sources > 1
  local joined = is_joinable and search.field:entry({ space.whole_program }, search.field.own)
  local was_tried = tablex.find_if(search.field.measured, function(entry)
    return candidate.having(entry.subject, "relinks_whole")
  end)
  if joined and not was_tried and search.field:is_sound(joined) then
    progress.note("link-time optimisation was not tried, since its builds take too long. Raise PEAK_BUDGET.")
  end
  local has_screened = tablex.find_if(tablex.values(search.rows), function(source)
    return source.count > 0
  end)
  if rows and not space.custom and not has_screened and rows:worth(1, 0) >= looks.NEGLIGIBLE then
    progress.note("no single flags were tried, since the larger steps took all the time. Raise PEAK_BUDGET.")
  end
end

---Each is timed on fresh runs of two built candidates that differ by it alone, the largest doubts last.
---@param search peak.Search
---@param decision peak.Verdict whose candidate is the leader's
---@param series string
---@return peak.Contribution[]
function findings.contributions(search, decision, series)
  local field, found, sides, together = search.field, {}, {}, {}
  local parts = tablex.filter(field.leader.parts, function(part)
    return not part[1].traits.confines
  end)
  for i, part in ipairs(parts) do
    local with, without = field:witnesses(part)
    found[i] = { flag = part[1].id, files = candidate.files(part), about = factor.about(part[1]) }
    if #parts == 1 or (with == field.leader and without == field.own) then
      found[i].gain = (decision.comparison or {}).gain
    elseif with and without and not without.failure then
      sides[i] = { with.ready, without.ready }
    elseif not with then
      table.insert(together, part[1].id)
    end
  end
  local runs = search.machine.budget:figure_pairs()
  while runs <= MOST_PAIRS do
    for i, part in ipairs(found) do
      if sides[i] and not (part.gain and part.gain.low > 0) then
        local samples = search.machine.rater:sample({ sides[i][1] }, sides[i][2], { runs = runs, series = series })[1]
        part.gain = stats.interval(stats.pool(samples.by_workload)) or part.gain
      end
    end
    runs = 2 * runs
  end
  if together[1] then
    local format = "there was no time to build the result without %s, whose gain is known only together with the "
      .. "other choices. Raise PEAK_BUDGET."
    progress.note(format, table.concat(together, " or "))
  end
  return found
end

---@param search peak.Search
---@param name string of an allowed lever that is not in the result
---@return peak.Outcome
local function outcome_of(search, name)
  local field, best, failure = search.field, nil, nil
  for _, key in ipairs(text.keys(field.by_key)) do
    local entry = field.by_key[key]
    local own = tablex.find(actions.large_steps(entry), name)
    if own and entry.pairs > 0 and field:is_sound(entry) then
      best = (not best or field:mean(entry) > field:mean(best)) and entry or best
    end
  end
  for _, rejection in ipairs(search.guard.rejected) do
    failure = failure or (tablex.find(levers.answers("needed", rejection.culprits), name) and rejection)
  end
  if not best then
    return { outcome = failure and "failed" or "not_tried", reason = failure and failure.detail or NO_TIME }
  end
  local rival = field:best(function(entry)
    return not tablex.find(actions.large_steps(entry), name)
  end)
  local mean, deviation = field:lead(best, rival)
  local gain = { mean = mean, low = mean - 2 * deviation, high = mean + 2 * deviation, n = best.pairs }
  local reason = gain.low > 0 and "it is not in the confirmed result" or "it is no clear gain"
  return { outcome = "lost", gain = gain, reason = reason }
end

---@param search peak.Search
---@param closed peak.ClosedLever
---@param result peak.Candidate
---@param may_rate boolean
---@return peak.Outcome
local function advise(search, closed, result, may_rate)
  local machine, subject, note, gain = search.machine, nil, closed.obstacle, nil
  local wanted = closed.choice and may_rate and actions.advised(closed.choice, result)
  if wanted and search.prices:of(wanted) <= machine.budget:left() - machine.budget.earmarked_s then
    progress.trying("PEAK_ALLOW=" .. closed.allow)
    subject, note = machine.train(wanted)
  end
  if subject then
    local samples = machine.rater:sample({ subject }, result, { runs = machine.budget:figure_pairs() })[1]
    gain, note = stats.interval(samples.same and { 0, 0 } or stats.pool(samples.by_workload)), samples.detail
  end
  note = not gain and (note or "no time was left") or nil
  if closed.advised then
    machine.note("advice", { allow = closed.allow, gain = gain, note = note })
  end
  return { outcome = "not_allowed", gain = gain, reason = note }
end

---@param search peak.Search
---@return peak.ClosedLever[] # the most promising for each second first
local function by_promise(search)
  local sorted, rates = tablex.copy(search.machine.closed), {}
  for _, closed in ipairs(sorted) do
    local prior = closed.choice and priors.of(closed.choice, search.machine)
    local seconds = prior and search.prices:of(actions.advised(closed.choice, search.field.leader.subject))
    rates[closed] = prior and (prior.mean + prior.deviation) / (seconds + search.machine.budget.costs.round) or 0
  end
  table.sort(sorted, function(a, b)
    return rates[a] > rates[b] or (rates[a] == rates[b] and a.allow < b.allow)
  end)
  return sorted
end

---Records an outcome for every lever. The closed ones are rated, unless an allowed one had to go untried.
---@param search peak.Search
---@param result peak.Candidate
---@param contributions peak.Contribution[]
function findings.of_levers(search, result, contributions)
  local space, outcomes, may_advise = search.machine.space(candidate.NONE), {}, true
  for name, obstacle in pairs(space.obstacles) do
    outcomes[name] = { outcome = "not_tried", reason = obstacle }
  end
  for _, offered in ipairs(space.levers) do
    outcomes[offered.lever] = outcome_of(search, offered.lever)
  end
  local kept = {}
  for _, part in ipairs(candidate.parts(result)) do
    local gain = (contributions[tablex.find_if(contributions, function(contribution)
      return contribution.flag == part[1].id
    end)] or {}).gain
    local offered = part[1].factor
    for _, name in ipairs(offered and offered.lever and { offered.lever } or levers.answers("needed", part)) do
      kept[name] = { outcome = "kept", gain = gain, reason = not gain and "it was rated with the other choices" or nil }
    end
  end
  for _, outcome in pairs(tablex.update(outcomes, kept)) do
    may_advise = may_advise and outcome.reason ~= NO_TIME
  end
  progress.phase("advising")
  for _, closed in ipairs(by_promise(search)) do
    outcomes[closed.allow] = kept[closed.allow] or advise(search, closed, result, may_advise)
  end
  for _, name in ipairs(text.keys(outcomes)) do
    search.machine.note("lever", tablex.merge(outcomes[name], { name = name }, true))
  end
end

return findings
