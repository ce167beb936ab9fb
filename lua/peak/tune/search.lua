-- Runs the search, and brings its best candidate to the point of confirmation: chosen among the
-- finalists, minimised, and passed on every workload and by PEAK_CHECK.
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local guards = require("peak.rate.guard")
local minimise = require("peak.tune.minimise")
local process = require("peak.process")
local progress = require("peak.progress")
local race = require("peak.search.race")
local scopes = require("peak.tune.scopes")
local sections = require("peak.rate.section.rater")
local tablex = require("pl.tablex")
local text = require("peak.text")

local search = {}

---Pairs for a figure that is only shown beside the result.
local YARDSTICK_PAIRS = 4

---@class peak.Winner
---@field candidate peak.Candidate
---@field narrow peak.Candidate the same hot code, before its flags were spread to other files
---@field unfit string? why it cannot be written

---@class peak.Raters
---@field whole peak.Whole
---@field exact peak.Guard by whole, uninstrumented runs
---@field quick peak.Guard by sections, where they are used

---@param settings peak.Settings
---@param space peak.Space
---@param prepare peak.Prepare
---@param fragment peak.Fragment?
---@param builder peak.Builder
---@param heat peak.Heat
---@param journal peak.Journal
---@param budget peak.Budget
---@return peak.Problem # but for its rater
function search.pose(settings, space, prepare, fragment, builder, heat, journal, budget)
  local project, best_gain = builder.project, -math.huge
  local ranked = settings.objective ~= "size" and heat.files or {}
  local problem = scopes.divide(project, builder.compiler, ranked, space.custom, 2 * budget.costs.round) --[[@as table]]
  if problem.note and #project.sources > 1 then
    progress.note("per-file flags cannot apply: %s", problem.note)
  end
  tablex.update(problem, space)
  problem.search, problem.calls_across_files = settings.search, scopes.calls_across_files(heat)
  function problem.note(kind, fields)
    journal:add(kind, fields)
  end
  function problem.decide(name, value)
    local key = ("%s %s %s %d %s"):format(settings.search, settings.budget, settings.seed, #space.factors, name)
    return journal:once("decision", key, function()
      return { value = value }
    end).value
  end
  function problem.lead(best, log_ratio)
    if log_ratio and log_ratio > best_gain then
      best_gain = log_ratio
      progress.best(log_ratio)
      journal:add("best", { candidate = candidate.spell(best), log_ratio = log_ratio })
    end
    local whole_s, relink_s = builder:costs(best)
    local spread_s = problem.must_spread and best[#best] and best[#best].scope and whole_s or 0
    budget:tell({ whole = whole_s, relink = relink_s, spread = spread_s })
    budget:tell({ parts = #candidate.parts(best), gain = math.max(0, best_gain) })
  end
  function problem.prepare(subject)
    local prepared, why = prepare(subject)
    return prepared or progress.note("%s is not tried: %s", candidate.describe(subject), why)
  end
  problem.seed, problem.seeds = settings.seed, { fragment and fragment.candidate }
  problem.lead(candidate.NONE)
  budget:require_enough()
  return problem
end

---@param whole peak.Whole
---@param builder peak.Builder
---@param runner peak.Runner
---@param heat peak.Heat
---@param journal peak.Journal
---@param budget peak.Budget
---@return peak.Raters
function search.raters(whole, builder, runner, heat, journal, budget)
  budget:enter("search")
  local exact = guards.new(whole, function(rejection)
    local culprits, reason = rejection.culprits, rejection.reason
    progress.say(
      "dropping %s: %s (%s)",
      candidate.describe(culprits),
      reason:gsub("_", " "),
      rejection.detail or "no details"
    )
    local flags = tablex.imap(function(part)
      return part[1].id
    end, candidate.parts(culprits))
    journal:add(
      "rejected",
      { flags = flags, reason = reason, detail = rejection.detail, candidate = candidate.spell(culprits) }
    )
  end)
  local by_sections = sections.new(whole, builder, runner, heat, journal)
  return { whole = whole, exact = exact, quick = by_sections and exact:around(by_sections) or exact }
end

---Rates -O2 and -O3 beside the baseline, under no series of their own, so that a search starts with these samples.
---@param problem peak.Problem
---@param rater peak.Sampler
---@return peak.Candidate[] # those that may win, unless the search weighs the levels itself
local function rate_yardsticks(problem, rater)
  local contenders, flags = {}, text.keys(problem.yardsticks)
  for place = #flags, 1, -1 do
    local subject = problem.yardsticks[flags[place]]
    local result = compare.workloads(rater, subject, candidate.NONE, { runs = YARDSTICK_PAIRS })
    if result.status == "ok" then
      problem.note("level", { flag = flags[place], gain = result.gain, workloads = result.workloads })
      local searched = subject[1] and tablex.find(problem.factors, subject[1].factor)
      contenders[#contenders + 1] = searched and problem.search ~= "auto" and not problem.confined and subject or nil
    end
  end
  return contenders
end

---Haneda's improvement, on the training and the reference workloads.
---@param problem peak.Problem
---@param rater peak.Sampler
---@param best peak.Candidate
---@param o_base peak.Candidate
local function rate_o_base(problem, rater, best, o_base)
  local result = compare.workloads(rater, o_base, best, { runs = YARDSTICK_PAIRS })
  if result.status == "ok" then
    problem.note(
      "o_base",
      { log_ratio = -result.gain.mean, on_reference = result.reference and -result.reference.mean }
    )
  else
    progress.note("O_base was not measured: %s", result.detail or "no time was left")
  end
end

---@param problem peak.Problem
---@param whole peak.Whole
---@param budget peak.Budget
---@return peak.Candidate[] finalists
---@return peak.Candidate? yardstick
local function explore(problem, whole, budget)
  budget:enter("search")
  progress.phase("searching")
  math.randomseed(problem.seed)
  local started, spent, variants = process.now(), tablex.copy(process.spent), whole.variants
  local finalists, yardstick = {}, nil
  if #problem.factors > 0 then
    finalists, yardstick = require("peak.search." .. problem.search)(problem)
  end
  problem.note("search_cost", {
    wall_s = process.now() - started,
    build_s = process.spent.build_s - spent.build_s,
    run_s = process.spent.run_s - spent.run_s,
    variants = whole.variants - variants,
  })
  budget:enter("minimise")
  if problem.trained and (problem.search ~= "auto" or #problem.factors == 0) then
    finalists[#finalists + 1] = problem.prepare(candidate.with(finalists[1] or {}, { problem.trained }))
  end
  return finalists, yardstick
end

---@param finalists peak.Candidate[]
---@param rater peak.Guard
---@return peak.Candidate
local function choose(finalists, rater)
  local field = tablex.imap(function(finalist)
    return rater:repair(finalist)
  end, finalists)
  while field[1] and guards.is_failure(rater:rate({ field[1] }, candidate.NONE, { runs = 1 })[1].status) do
    table.remove(field, 1)
  end
  -- Against the search's own first choice, so that it is replaced only by something better.
  local first = table.remove(field, 1) or candidate.NONE
  return field[race.best(rater, field, first)[1]] or first
end

---@param problem peak.Problem
---@param raters peak.Raters
---@param trial peak.Trial
---@param budget peak.Budget
---@return peak.Winner
function search.run(problem, raters, trial, budget)
  local rater, contenders, carried = raters.exact, rate_yardsticks(problem, raters.whole), nil
  problem.rater = raters.quick
  while true do
    local finalists, yardstick = explore(problem, raters.whole, budget)
    local narrow = choose(tablex.insertvalues(tablex.insertvalues(finalists, { carried }), contenders), rater)
    if yardstick then
      rate_o_base(problem, raters.whole, narrow, yardstick)
    end
    progress.phase("minimising")
    problem.lead(narrow)
    narrow = minimise.run(rater, narrow)
    local best = problem.hot
        and not problem.confined
        and minimise.widen(rater, narrow, problem.hot, problem.must_spread)
      or narrow
    problem.lead(best)
    budget:enter("check")
    local tried = #best > 0 and trial(best) or { status = "ok" }
    if not guards.is_failure(tried.status) then
      local unfit = tried.status ~= "ok" and "there was no time left to check the winner" or nil
      narrow = tablex.filter(narrow, function(made)
        return candidate.at(best, made.scope, made.group)
      end)
      return { candidate = best, narrow = narrow, unfit = unfit }
    end
    -- The search is run again without the culprit, retracing its steps from the journal's samples.
    budget:enter("contributions")
    rater:isolate(best, tried, trial)
    carried = narrow
  end
end

return search
