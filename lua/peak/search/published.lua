-- Runs one of the published searches as an action of the loop. It starts where its paper does, from the project's own
-- flags, and its finalists then enter the field, to be trimmed and joined to the levers.
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local guards = require("peak.rate.guard")
local progress = require("peak.progress")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

local published = {}

---What the user asked for is taken to be worth this much. It gets this share of the time that shipping leaves.
local WORTH, SHARE = 0.05, 0.75
---PEAK_BUDGET=auto grows by this many times what a search asks for.
local MARGIN = 1.2
---Pairs for O_base, and how much longer than usual one is taken to be.
local O_BASE_PAIRS, SLOWER = 4, 2

---@class peak.Brief all that a published search is given. It sees choices and a rater, and nothing of builds or clocks.
---@field factors peak.Factor[]
---@field hot string[]? the files that get the flags; nil: every command
---@field floor peak.Candidate without which no flag has an effect
---@field lowest peak.Candidate the least optimising level
---@field rater peak.Guard
---@field functions peak.FunctionRater? where several are rated by sections
---@field make_room fun(candidates: number, runs: integer) under PEAK_BUDGET=auto, for so many at that precision
---@field lead fun(best: peak.Candidate, log_ratio: number) reports a new best, against the baseline
---@field note fun(kind: string, fields: table) records a finding
---@field decide fun(name: string, value: any): any the value, or the one that an interrupted run chose

---@alias peak.Algorithm fun(brief: peak.Brief): peak.Candidate[], peak.Candidate? the finalists, and a yardstick

---@param finalists peak.Candidate[]
---@param rater peak.Guard
---@return peak.Candidate # the search's own first choice, unless another is better
local function best_of(finalists, rater)
  local field = tablex.imap(function(finalist)
    return rater:repair(finalist)
  end, finalists)
  -- Sections may not have seen the output, so this can be the first that is known of a failure.
  while field[1] and guards.is_failure(rater:rate({ field[1] }, candidate.NONE, { runs = 1 })[1].status) do
    local repaired = rater:repair(field[1])
    if #repaired < #field[1] then
      field[1] = repaired
    else
      table.remove(field, 1)
    end
  end
  local first = table.remove(field, 1) or candidate.NONE
  return field[race.best(rater, field, first)[1]] or first
end

---@param search peak.Search that has an O_base
---@return number # seconds to build and rate it
local function o_base_s(search)
  local costs = search.machine.budget.costs
  return search.prices:of(search.o_base) + SLOWER * O_BASE_PAIRS * costs.full_round / costs.lanes
end

---Haneda's improvement over O_base, on the training and the reference workloads, if his search was run.
---@param search peak.Search
---@param shipped peak.Candidate
function published.rate_o_base(search, shipped)
  local machine = search.machine
  if not search.o_base then
    return
  end
  machine.budget:finish(0, machine.budget.is_auto and o_base_s(search) or nil)
  local result = compare.workloads(machine.rater, search.o_base, shipped, { runs = O_BASE_PAIRS })
  if result.status == "ok" then
    local on_reference = result.reference and -result.reference.mean
    machine.note("o_base", { log_ratio = -result.gain.mean, on_reference = on_reference })
  else
    progress.note("O_base was not measured: %s", result.detail or "no time was left")
  end
end

---@param search peak.Search
---@return number # the seconds that the search leaves for what follows it
local function following_s(search)
  local leader = search.field.leader
  local shipping_s = search:shipping_s(leader, search.field:mean(leader) + WORTH)
  return shipping_s + (1 - SHARE) * math.max(0, search.machine.budget:left() - shipping_s)
end

---@param search peak.Search
---@return false
local function run(search)
  local machine, space = search.machine, search.machine.space(candidate.NONE)
  local brief = { factors = space.factors, floor = space.floor, lowest = space.lowest, hot = machine.division.hot }
  brief.rater, brief.note, brief.decide = search.screener, machine.note, machine.decide
  function brief.lead(best, log_ratio)
    search:announce(best, log_ratio)
  end
  brief.functions = machine.sections and machine.sections:by_function()
  function brief.make_room(candidates, runs)
    if not machine.budget.is_auto then
      return
    end
    local costs = machine.budget.costs
    local each_s = search:has_sections(candidate.NONE) and machine.sections:each_s()
      or costs.build + runs * costs.round / costs.lanes
    local shipping_s = search:shipping_s(search.field.leader, search.field:mean(search.field.leader) + WORTH)
    machine.budget:extend(MARGIN * candidates * each_s / SHARE + shipping_s)
    machine.budget:keep(0)
    machine.budget:keep(following_s(search))
  end
  progress.trying("flags by " .. machine.settings.search)
  math.randomseed(machine.settings.seed)
  local reserve_s = search:shipping_s(search.field.leader)
  machine.budget:keep(0)
  machine.budget:keep(following_s(search))
  local finalists, o_base = require("peak.search." .. machine.settings.search)(brief)
  machine.budget:keep(reserve_s)
  local best = best_of(finalists, search.guard)
  if o_base then
    search.o_base = o_base
    table.insert(search.claims, { name = "O_base", worth = WORTH, seconds = o_base_s(search) })
  end
  search:propose(best)
  table.insert(search.moves, { choices = best, compiler = not space.custom and "" or nil })
  return false
end

---@param search peak.Search
---@return peak.Action
function published.action(search)
  local seconds = math.max(0, search.machine.budget:left() - following_s(search))
  local worth = search.machine.space(candidate.NONE).factors[1] and WORTH or 0
  return { name = "published", worth = worth, seconds = seconds, is_divisible = true, run = run }
end

return published
