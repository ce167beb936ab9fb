-- The one owner of the clock. Work goes on until `ends_at`: the deadline, less what is kept back to ship the leader.
-- Anyone may tell it what things are seen to cost, and it says from those how long shipping would take.
local figures = require("peak.report.figures")
local plan = require("peak.tune.plan")
local process = require("peak.process")
local progress = require("peak.progress")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local budgets = {}

---@class peak.Costs in seconds of wall time, but for the counts
---@field build number one more candidate, among others
---@field link number a build that compiles nothing
---@field whole number the leading candidate, when the cache has only the baseline
---@field relink number the leader, when its objects are at hand
---@field proof number a clean build in which every command is served from the cache
---@field gain number the leader's log ratio
---@field round number a pair of runs of each training workload
---@field full_round number the same of every workload
---@field check number PEAK_CHECK and the other checks of a winner
---@field check_links integer how often those link it again
---@field check_builds number what else they compile, in whole builds
---@field check_twins number and what they compile besides under link-time optimisation: plain objects for archives
---@field check_others number likewise, the code of other links
---@field check_pace number what checks have taken, over their estimates
---@field is_joined boolean? the leader has link-time optimisation
---@field is_confined boolean? it is on the hot set alone
---@field tidy number to remove the copies
---@field lanes integer pairs at once
---@field cores integer compiles at once
---@field confirmations integer two if there is a committed fragment to compare with
---@field noise number deviation of one round's log ratio
---@field mode "shared"|"alone"|"exact"

---What PEAK_BUDGET=auto comes to, unless the allowed recipes need more: this long, or so many pairs of runs.
local AUTO_S, AUTO_ROUNDS = 600, 40
---The most of the whole budget for each.
local SHARES = { confirm = 0.3, calibrate = 0.02, copies = 0.1, remarks = 0.1, figure = 0.05 }
---Pairs for a figure beside the result.
local FIGURE_PAIRS = 4
---A budget may be passed by 5%. Work that can be cut short uses this much of that.
local GRACE = 0.02
---Without the check and the least confirmation the whole run is lost, so they may end this much of the budget late.
local MOST_LATE = 0.2
local UNLIMITED_S = 30 * 86400
local ZERO_AT_FIRST = "build link whole relink proof gain round full_round check check_links check_builds tidy noise"

---@class peak.Budget: peak.Clock
---@field total_s number
---@field is_auto boolean
---@field started number
---@field deadline number
---@field is_open boolean? there is no deadline to speak of, or none yet
---@field kept_s number
---@field earmarked_s number the part of `total_s` that PEAK_BUDGET=auto has added for what is due
---@field at_least number the present work may go on until then, whatever the deadline
---@field costs peak.Costs
---@field now fun(): number
local Budget = {}
Budget.__index = Budget

---@param total number|"auto" seconds
---@param options? {unlimited: boolean?, now: (fun(): number)?} unlimited: it only sets the shares
---@return peak.Budget
function budgets.new(total, options)
  local now, is_auto = options and options.now or process.now, total == "auto"
  local self = { total_s = is_auto and AUTO_S or total, now = now, started = now(), kept_s = 0, at_least = 0 }
  local is_unlimited = options and options.unlimited
  self.is_auto, self.is_open, self.earmarked_s = is_auto and not is_unlimited, is_auto or is_unlimited, 0
  self.deadline = self.started + (self.is_open and UNLIMITED_S or total)
  self.costs =
    { lanes = 1, cores = 1, confirmations = 1, mode = "alone", check_twins = 0, check_others = 0, check_pace = 1 }
  for name in ZERO_AT_FIRST:gmatch("%S+") do
    self.costs[name] = 0
  end
  return setmetatable(self, Budget)
end

---@param costs table some fields of peak.Costs
function Budget:tell(costs)
  tablex.update(self.costs, costs)
end

---@param name string
---@return number # seconds
function Budget:share(name)
  return SHARES[name] * self.total_s
end

---@return number # what PEAK_BUDGET=auto comes to before any recipe extends it
function Budget:usual_s()
  return math.max(AUTO_S, AUTO_ROUNDS * self.costs.round)
end

---Under PEAK_BUDGET=auto, which has no deadline until this is first called, makes sure that so much time is left.
---@param seconds number
function Budget:extend(seconds)
  local total_s = math.max(self:usual_s(), self.now() - self.started + seconds + self.costs.tidy)
  if self.is_auto and (self.is_open or total_s > self.total_s) then
    self.total_s = math.max(self.total_s, 60 * math.ceil(total_s / 60))
    progress.say("this will take about %s, or less if nothing is left to find", text.duration(self.total_s))
    self.deadline, self.is_open = self.started + self.total_s, false
    progress.ends_at(self.deadline)
  end
end

---Like `extend`, for one piece of work. What that leaves of the added time is not there to be spent on other work.
---@param seconds number
function Budget:earmark(seconds)
  local before_s = math.max(self.total_s, self:usual_s())
  self:extend(seconds)
  self.earmarked_s = self.earmarked_s + self.total_s - before_s
end

---@param seconds number that the present work must leave of the budget
---@param granted_s? number that it may take in any case
function Budget:keep(seconds, granted_s)
  self.kept_s, self.at_least = seconds, granted_s and self.now() + granted_s or 0
end

---For the work after the search, which may use the grace that a budget has.
---@param seconds number that it must leave
---@param vital_s? number that it may take even if the run then ends late, since there is no result without it.
---MOST_LATE holds neither the proof, which asks for math.huge, nor a budget that the user did not set.
function Budget:finish(seconds, vital_s)
  self.kept_s = seconds - GRACE * self.total_s
  local latest = (self.is_auto or vital_s == math.huge) and math.huge or self.deadline + MOST_LATE * self.total_s
  self.at_least = math.min(self.now() + (vital_s or 0), latest)
end

---@return number # when the present work must end
function Budget:ends_at()
  return math.max(self.deadline - self.costs.tidy - self.kept_s, self.at_least)
end

---@return number # seconds for the present work
function Budget:left()
  return math.max(0, self:ends_at() - self.now())
end

---@return integer # for a figure that is only shown beside the result
function Budget:figure_pairs()
  local is_dear = self.costs.lanes == 1 and FIGURE_PAIRS * self.costs.round > self:share("figure")
  return is_dear and figures.LEAST_PAIRS or FIGURE_PAIRS
end

---@return number # seconds for such a figure, on the training workloads
function Budget:figure_s()
  return self:figure_pairs() * self.costs.round / self.costs.lanes
end

---@param available_s number
---@param costs? peak.Costs
---@return peak.Plan
function Budget:plan(available_s, costs)
  return plan.confirmation(costs or self.costs, self.total_s, available_s)
end

---@param costs? peak.Costs
---@return number # to check the leader
function Budget:check_s(costs)
  costs = costs or self.costs
  local builds = costs.check_builds
  if costs.is_joined then
    local others_are_plain = costs.is_confined and costs.check_twins > 0
    builds = builds + costs.check_twins + (others_are_plain and 0 or costs.check_others)
  end
  return costs.check_pace * (costs.check + costs.check_links * costs.relink + builds * costs.whole)
end

---@param costs? peak.Costs
---@return number # to build the leader through its fragment, and finish
function Budget:proof_s(costs)
  costs = costs or self.costs
  return 2 * (costs.proof + costs.relink) -- from clean, and again in a tree that is built
end

---@param supposing table some fields of peak.Costs, as they are for a candidate
---@param is_checked? boolean
---@return number # to check, confirm and prove it
function Budget:shipping_s(supposing, is_checked)
  local costs = tablex.merge(self.costs, supposing, true)
  local confirming_s = costs.confirmations * self:plan(self:share("confirm"), costs).seconds
  return (is_checked and 0 or self:check_s(costs)) + confirming_s + self:proof_s(costs)
end

---Stops the run unless there is time for one candidate, and to confirm and deliver a large gain.
---@param build_s number for the cheapest candidate
function Budget:require_enough(build_s)
  local costs = tablex.merge(self.costs, { gain = math.log(2) }, true)
  local least_s = build_s + 2 * costs.round + self:check_s() + self:plan(0, costs).seconds + self:proof_s()
  if not self.is_auto and self.now() + least_s > self.deadline - costs.tidy then
    stop.because(
      "PEAK_BUDGET is too small to confirm anything: a build takes %.1f s, a pair of runs %.1f s. "
        .. "Give it %s or more, or use PEAK_BUDGET=auto.",
      costs.whole,
      costs.full_round,
      text.duration(2 * (self.now() - self.started + least_s))
    )
  end
end

return budgets
