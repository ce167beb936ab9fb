-- Runs the levers and the search, and chooses among what they find.
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local guards = require("peak.rate.guard")
local levers = require("peak.search.levers")
local process = require("peak.process")
local progress = require("peak.progress")
local race = require("peak.search.race")
local tablex = require("pl.tablex")
local text = require("peak.text")

local search = {}

---Pairs for a figure that is only shown beside the result.
local YARDSTICK_PAIRS = 4

---@class peak.Found
---@field level peak.Candidate the best plain level
---@field levered peak.Candidate the best with levers
---@field finalists peak.Candidate[] the search's, its first choice first
---@field apart boolean the search did not start from the levers
---@field o_base peak.Candidate?

---Rates -O2 and -O3 beside the baseline, under no series of their own, so that a search starts with these samples.
---@param problem peak.Problem
---@param rater peak.Sampler
function search.rate_yardsticks(problem, rater)
  local flags = text.keys(problem.yardsticks)
  for place = #flags, 1, -1 do
    local subject = problem.yardsticks[flags[place]]
    local result = compare.workloads(rater, subject, candidate.NONE, { runs = YARDSTICK_PAIRS })
    if result.status == "ok" then
      problem.note("level", { flag = flags[place], gain = result.gain, workloads = result.workloads })
    end
  end
end

---The default search builds on the levers. The published ones start where their papers do, and a user's own flags
---might each need a profile of their own, so those are joined to the levers afterwards.
---@param problem peak.Problem
---@param rater peak.Whole
---@return peak.Found
function search.run(problem, rater)
  progress.phase("searching")
  math.randomseed(problem.seed)
  local started, spent, variants = process.now(), tablex.copy(process.spent), rater.variants
  local level = levers.level(problem)
  local levered, start = levers.try(problem, level)
  local found = { level = level.candidate, levered = levered.candidate, finalists = {} }
  found.apart = problem.search ~= "auto" or problem.custom
  start = found.apart and { candidate = candidate.NONE, gain = 0 } or start
  local posed = tablex.merge(problem, problem.space_under(start.candidate), true)
  posed.start, posed.levered = start, levered
  if #posed.factors > 0 then
    found.finalists, found.o_base = require("peak.search." .. problem.search)(posed)
  end
  problem.note("search_cost", {
    wall_s = process.now() - started,
    build_s = process.spent.build_s - spent.build_s,
    run_s = process.spent.run_s - spent.run_s,
    variants = rater.variants - variants,
  })
  return found
end

---@param finalists peak.Candidate[]
---@param rater peak.Guard
---@return peak.Candidate
local function best_of(finalists, rater)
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

---Haneda's improvement, on the training and the reference workloads.
---@param problem peak.Problem
---@param rater peak.Sampler
---@param best peak.Candidate
---@param o_base peak.Candidate
local function rate_o_base(problem, rater, best, o_base)
  local result = compare.workloads(rater, o_base, best, { runs = YARDSTICK_PAIRS })
  if result.status == "ok" then
    local on_reference = result.reference and -result.reference.mean
    problem.note("o_base", { log_ratio = -result.gain.mean, on_reference = on_reference })
  else
    progress.note("O_base was not measured: %s", result.detail or "no time was left")
  end
end

---@param problem peak.Problem
---@param rater peak.Sampler
---@param found peak.Found
---@param earlier peak.Candidate? a winner that failed its check
---@return peak.Candidate
function search.choose(problem, rater, found, earlier)
  local best, levered = best_of(found.finalists, problem.whole), found.levered
  if found.o_base then
    rate_o_base(problem, rater, best, found.o_base)
  end
  local field = { best, levered, earlier }
  local fits = problem.custom or not candidate.having(levered, "switches_compiler")
  if found.apart and fits and #levered > #found.level and #best > 0 then
    field[#field + 1] = problem.prepare(candidate.with(levered, best))
  end
  return best_of(field, problem.whole)
end

---@param rater peak.Rater
---@param best peak.Candidate
---@param committed peak.Committed?
---@param min_gain number
---@return peak.Candidate # the committed flags, to be trimmed, unless `best` is clearly better
function search.or_committed(rater, best, committed, min_gain)
  if not committed then
    return best
  end
  local gains, ratings = race.best(rater, { best }, committed.candidate)
  return gains[1] and ratings[1].log_ratio >= math.log(1 + min_gain) and best or committed.candidate
end

return search
