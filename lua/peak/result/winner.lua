-- Runs the search and brings its best candidate to the point of confirmation: chosen among the
-- finalists, minimised, and passed on every workload and by PEAK_CHECK.
local candidate = require("peak.flags.candidate")
local check = require("peak.result.check")
local confirm = require("peak.result.confirm")
local guard = require("peak.rate.guard")
local minimise = require("peak.result.minimise")
local problem = require("peak.search.problem")
local process = require("peak.process")
local progress = require("peak.progress")
local race = require("peak.search.race")
local sections = require("peak.section.rater")
local space = require("peak.flags.space")
local tablex = require("pl.tablex")

local winner = {}

---@class peak.Hunt
---@field session peak.Session
---@field space peak.Space
---@field schedule peak.Schedule
---@field division peak.Division
---@field rater peak.Guard by whole, uninstrumented runs
---@field screen peak.Guard what the search rates with: sections, where they are used
---@field seeds peak.Candidate[]
---@field levels peak.Candidate[] -O2 and -O3, where they may win
---@field o_base peak.Candidate? the reference point of Haneda et al.
---@field narrow peak.Candidate? the winner before its flags were spread beyond the hot files
local Hunt = {}
Hunt.__index = Hunt

---@param session peak.Session
---@param searched peak.Space
---@param schedule peak.Schedule
---@param seeds peak.Candidate[]
---@return peak.Hunt
function winner.hunt(session, searched, schedule, seeds)
  local rater = guard.new(session.rater, function(rejection)
    local flags = table.concat(rejection.flags, " ")
    progress.say("dropping %s: %s (%s)", flags, rejection.reason:gsub("_", " "), rejection.detail or "no details")
    session.journal:add("rejected", rejection)
  end)
  local division = problem.divide(session)
  if division.note and #session.project.sources > 1 then
    progress.say("per-file flags cannot apply: %s", division.note)
  end
  local self =
    { session = session, space = searched, schedule = schedule, division = division, rater = rater, seeds = seeds }
  self.levels, schedule.must_spread = {}, division.must_spread
  session.rater.deadline = schedule:polish_at(candidate.new())
  local by_sections = sections.new(session)
  self.screen = by_sections and guard.new(by_sections, rater.report) or rater
  self.screen.rejected = rater.rejected
  return setmetatable(self, Hunt)
end

---Rates -O2 and -O3 beside the baseline, whatever is searched.
function Hunt:rate_levels()
  local session = self.session
  session.rater.deadline = self.schedule:polish_at(candidate.new())
  for _, flag in ipairs({ "-O3", "-O2" }) do
    local own = session.compiler.level == flag
    local subject = candidate.new({ not own and flag or nil })
    if not space.is_excluded(session.settings, flag) then
      -- Under no series of their own, so that the search starts with these samples.
      local result = confirm.compare(session, subject, candidate.new(), 4)
      if result.status == "ok" then
        session.journal:add("level", { flag = flag, gain = result.gain, workloads = result.workloads })
      end
      -- The default search weighs the levels itself.
      local may_win = session.settings.search ~= "auto" and not self.space.custom and not self.division.confined
      if may_win and result.status == "ok" and space.factor_of(self.space.factors, flag) then
        table.insert(self.levels, subject)
      end
    end
  end
end

---@return peak.Candidate[] # the finalists
function Hunt:search()
  local session, best_gain = self.session, -math.huge
  progress.phase("searching")
  session.rater.deadline = self.schedule:polish_at(candidate.new())
  local posed = problem.pose(session, self.space, self.division, self.screen, self.seeds, function(best, log_ratio)
    if log_ratio > best_gain then
      best_gain, session.expected_gain = log_ratio, log_ratio
      progress.best(log_ratio)
      session.journal:add("best", { candidate = best, log_ratio = log_ratio })
    end
    session.rater.deadline = self.schedule:polish_at(best)
  end)
  local note = posed.note
  posed.note = function(kind, fields)
    note(kind, fields)
    self.o_base = kind == "oa" and fields.o_base or self.o_base
  end
  math.randomseed(session.settings.seed)
  local started, spent, variants = process.now(), tablex.copy(process.spent), session.rater.variants
  local finalists = #self.space.factors > 0 and require("peak.search." .. session.settings.search)(posed) or {}
  session.journal:add("search_cost", {
    wall_s = process.now() - started,
    build_s = process.spent.build_s - spent.build_s,
    run_s = process.spent.run_s - spent.run_s,
    variants = session.rater.variants - variants,
  })
  if posed.train and (session.settings.search ~= "auto" or #self.space.factors == 0) then
    local profiled = candidate.copy(finalists[1] or candidate.new())
    session.rater.deadline = self.schedule:check_at(profiled)
    profiled.profile = posed.train(profiled)
    finalists[#finalists + 1] = profiled
  end
  return finalists
end

---@param finalists peak.Candidate[]
---@return peak.Candidate
function Hunt:choose(finalists)
  local session, field = self.session, {}
  for i, finalist in ipairs(tablex.insertvalues(tablex.copy(finalists), self.levels)) do
    field[i] = self.rater:repair(finalist)
  end
  session.rater.deadline = self.schedule:check_at(field[1] or candidate.new())
  while field[1] and guard.is_failure(self.rater:rate({ field[1] }, candidate.new(), { runs = 1 })[1].status) do
    table.remove(field, 1)
  end
  -- Against the search's own first choice, so that it is replaced only by something better.
  local first = table.remove(field, 1) or candidate.new()
  local best = field[race.best(self.rater, field, first)[1]] or first
  local over_base = self.o_base and self.rater:rate({ self.o_base }, best, { runs = 4 })[1]
  if over_base and over_base.status == "ok" then
    session.journal:add("o_base", { log_ratio = -over_base.log_ratio })
  end
  return best
end

---@return peak.Candidate
---@return string? # why it cannot be written
function Hunt:run()
  local session, trial = self.session, check.trial(self.session, self.schedule.check_s)
  local carried = {}
  self:rate_levels()
  while true do
    local best = self:choose(tablex.insertvalues(self:search(), carried))
    progress.phase("minimising")
    best = minimise.run(self.rater, best)
    self.narrow = best
    if self.division.must_spread then
      best = minimise.spread(best, self.division.hot)
    elseif self.division.hot and not self.division.confined then
      best = minimise.widen(self.rater, best, self.division.hot)
    end
    if candidate.is_empty(best) then
      return best
    end
    session.rater.deadline = session.deadline
    local verdict = trial(best)
    if not guard.is_failure(verdict.status) then
      return best, verdict.status ~= "ok" and "there was no time left to check the winner" or nil
    end
    -- The search is run again without the culprit, retracing its steps from the journal's samples.
    session.rater.deadline = self.schedule:confirm_at(best)
    self.rater:isolate(best, verdict, trial)
    carried = { self.rater:repair(self.narrow) }
  end
end

return winner
