-- Search, minimise and check: again without the culprit, for as long as the winner fails its check.
-- A search that is run again retraces its steps from the samples that it has.
local functions = require("peak.tune.functions")
local guard = require("peak.rate.guard")
local minimise = require("peak.tune.minimise")
local progress = require("peak.progress")
local search = require("peak.tune.search")

---@class peak.Winner
---@field candidate peak.Candidate
---@field contributions peak.Contribution[] one for each of its parts
---@field wishes peak.Wish[] of functions that want other flags than their file
---@field unfit string? why it cannot be written

---@param problem peak.Problem
---@param rater peak.Whole
---@param committed peak.Committed?
---@param trial peak.Trial
---@param budget peak.Budget
---@param series string names this run's fresh samples
---@return peak.Winner
return function(problem, rater, committed, trial, budget, series)
  local court = { rater = rater, series = series, prepare = problem.prepare, witnesses = problem.witnesses }
  local earlier ---@type peak.Candidate?
  function problem.defend(subject)
    return minimise.defend(court, subject)
  end
  search.rate_yardsticks(problem, rater)
  while true do
    budget:enter("search")
    local found = search.run(problem, rater)
    local wishes = functions.search(problem, found.finalists, budget)

    budget:enter("minimise")
    progress.phase("minimising")
    local chosen = search.choose(problem, rater, found, earlier)
    chosen = search.or_committed(problem.whole, chosen, committed, rater.runner.settings.min_gain)
    local narrow, defended = minimise.run(court, chosen, found.level, found.levered)
    local best = minimise.widen(problem.whole, narrow, problem)
    problem.lead(best)

    budget:enter("check")
    local tried = #best > 0 and trial(best) or { status = "ok" }
    if not guard.is_failure(tried.status) then
      local unfit = tried.status ~= "ok" and "there was no time left to check the winner; raise PEAK_BUDGET" or nil
      local contributions = minimise.contributions(best, defended)
      return { candidate = best, contributions = contributions, wishes = wishes, unfit = unfit }
    end

    budget:enter("isolate")
    problem.whole:isolate(best, tried, trial)
    earlier, committed = narrow, committed and committed.candidate ~= chosen and committed or nil
  end
end
