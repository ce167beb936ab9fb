-- Divides the budget. Confirming and proving the winner come first; the search gets what is left.
local candidate = require("peak.flags.candidate")
local plan = require("peak.project.plan")
local process = require("peak.process")
local stop = require("peak.stop")
local text = require("peak.text")

local schedule = {}

---Confirmation aims at a half-width of a quarter of the expected gain, within these bounds.
local NARROWEST, WIDEST = 0.004, 0.01
local MOST_PAIRS = { shared = 60, alone = 250 }
local FEWEST_PAIRS, USUAL_PAIRS = 4, 12
local CONFIRM_SHARE, LINK_SHARE, POLISH_SHARE, CONTRIBUTION_SHARE = 0.2, 0.06, 0.3, 0.05

---@class peak.ConfirmPlan numbers of pairs, fixed before the first of them runs
---@field pairs integer on every workload
---@field solo integer more by the wall clock, where `pairs` share a core
---@field paddings integer
---@field padded integer for each padding
---@field seconds number

---@param session peak.Session
---@param subject peak.Candidate
---@return number whole_s wall time to build it without the cache
---@return number relink_s
function schedule.build_costs(session, subject)
  local project, known = session.project, session.builder.known[candidate.key(subject)]
  local compile_s = known and known.compile_s or 1.5 * project.compile_s
  local links_whole = candidate.links_whole(subject)
  local whole_s = math.max(project.build_s * compile_s / project.compile_s, links_whole and 0.8 * compile_s or 0)
  return whole_s, session.builder.relink_s + (links_whole and 0.8 * compile_s or 0)
end

---@param session peak.Session
---@param subject peak.Candidate
---@param count integer
---@return peak.ConfirmPlan
local function plan_with(session, subject, count)
  local timing, timed = session.timing, session.settings.objective ~= "size"
  local result = { pairs = count, solo = timing.mode == "shared" and math.max(3, count // 3) or 0 }
  local round_s, budget_s = session:round_s(session.training), session.settings.budget
  -- Where solo pairs are cheap, there are enough to outvote a few disturbed ones.
  local cheap = math.min(count, math.floor(0.01 * budget_s / round_s))
  result.solo = result.solo > 0 and math.max(result.solo, cheap) or 0
  -- Under link-time optimisation each padding is a whole compile, and a short budget has room for few.
  local link_s = (select(2, schedule.build_costs(session, subject)) + session.builder.relink_s) / session.cores
  result.paddings = timed and math.min(#plan.PADDINGS, math.floor(LINK_SHARE * budget_s / link_s)) or 0
  result.padded = math.ceil(math.max(6, 2 * count / 3) / math.max(1, result.paddings))
  result.seconds = count * session:round_s(session.settings.workloads) / timing.lanes
    + result.solo * round_s
    + result.paddings * (result.padded * round_s / timing.lanes + link_s)
  return result
end

---The plan that the noise calls for, cut down to fit.
---@param session peak.Session
---@param subject peak.Candidate
---@param available_s number
---@return peak.ConfirmPlan
function schedule.confirmation(session, subject, available_s)
  if session.settings.objective == "size" then
    return plan_with(session, subject, 2)
  end
  local half_width = math.min(WIDEST, math.max(NARROWEST, (session.expected_gain or 0) / 4))
  local most = MOST_PAIRS[session.timing.mode]
  local count = math.min(most, math.max(USUAL_PAIRS, 2 * math.ceil((2 * session.rater:noise() / half_width) ^ 2 / 2)))
  while count > FEWEST_PAIRS and plan_with(session, subject, count).seconds > available_s do
    count = count - 2
  end
  return plan_with(session, subject, count)
end

---@class peak.Schedule
---@field session peak.Session
---@field check_s number
---@field confirmations integer two if there is a committed fragment to compare with
---@field search_from number?
---@field advice_s number
---@field must_spread boolean? a winner on the hot files has yet to be built on all of them
local Schedule = {}
Schedule.__index = Schedule

---@param session peak.Session
---@param check_s number
---@param advice_s number
---@param has_incumbent boolean
---@return peak.Schedule
function schedule.new(session, check_s, advice_s, has_incumbent)
  local self = setmetatable({ session = session, check_s = check_s, advice_s = advice_s }, Schedule)
  self.confirmations = has_incumbent and 2 or 1
  local one_variant_s = session.rater.build_s + 2 * session:round_s(session.training)
  local least_s = self:proof_s(candidate.new()) + check_s + schedule.confirmation(session, candidate.new(), 0).seconds
  if process.now() + one_variant_s + least_s > session.deadline then
    stop.because(
      "PEAK_BUDGET is too small to confirm anything: a build takes %.1f s, a pair of runs %.1f s. Give it %s or more.",
      session.project.build_s,
      session:round_s(session.settings.workloads),
      text.duration(2 * (process.now() - session.started + one_variant_s + least_s))
    )
  end
  return self
end

---@param subject peak.Candidate
---@return number # seconds to build through the fragment and finish
function Schedule:proof_s(subject)
  return 1.15 * schedule.build_costs(self.session, subject) + 0.3
end

---When confirmation must begin, if the advice is to follow it.
---@param subject peak.Candidate
---@return number
function Schedule:confirm_at(subject)
  local session = self.session
  local confirm_s = schedule.confirmation(session, subject, CONFIRM_SHARE * session.settings.budget).seconds
  return session.deadline - self:proof_s(subject) - self.confirmations * confirm_s - self.advice_s
end

---@param subject peak.Candidate
---@return number build_s for `subject` less one flag
---@return number rating_s
---@return integer flags
function Schedule:removal_costs(subject)
  local session = self.session
  local build_s = math.max(session.rater.build_s, select(2, schedule.build_costs(session, subject)) / session.cores)
  return build_s, 6 * session:round_s(session.training) / session.timing.lanes, #candidate.parts(subject)
end

---When minimising must end.
---@param subject peak.Candidate
---@return number
function Schedule:check_at(subject)
  local spread_s = self.must_spread and next(subject.files) and schedule.build_costs(self.session, subject) or 0
  local build_s, rating_s, parts = self:removal_costs(subject)
  local contributions_s = math.min(CONTRIBUTION_SHARE * self.session.settings.budget, parts * (build_s / 2 + rating_s))
  return self:confirm_at(subject) - contributions_s - 1.5 * self.check_s - spread_s
end

---When the search must end, if `subject` is its winner.
---@param subject peak.Candidate
---@return number
function Schedule:polish_at(subject)
  local build_s, rating_s, parts = self:removal_costs(subject)
  -- The next round may add a few flags, and they must be minimised too.
  local wanted_s = (1.5 * parts + 1) * build_s + (parts + 2) * rating_s
  local at = self:check_at(subject) - math.min(POLISH_SHARE * self.session.settings.budget, wanted_s) - self.check_s
  -- However tight the budget, the search gets half of what confirmation leaves.
  self.search_from = self.search_from or process.now()
  return math.max(at, (self.search_from + self:check_at(subject)) / 2)
end

return schedule
