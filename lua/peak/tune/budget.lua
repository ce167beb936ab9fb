-- The one owner of the clock. A stage enters, and works until `ends_at`: the deadline, less what the
-- later stages need. Their needs follow from measured costs, which anyone may tell it; so what one
-- stage leaves goes to the next, and no other file knows how the time is divided.
local plan = require("peak.tune.plan")
local process = require("peak.process")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local budgets = {}

---@class peak.Costs in seconds of wall time, but for the counts
---@field build number one more candidate, among others
---@field link number a build that compiles nothing
---@field whole number the leading candidate, without the cache
---@field relink number the leader, when only its link changes
---@field spread number to put the leader's flags on every file, where it must be
---@field parts integer choices of the leader that must be defended
---@field defend number the builds that this takes
---@field gain number the leader's log ratio; optimistic
---@field round number a pair of runs of each training workload
---@field full_round number the same of every workload
---@field check number PEAK_CHECK and the other checks of a winner
---@field check_links integer how often those link it again
---@field check_builds number what else they compile, in whole builds
---@field advice number
---@field tidy number to remove the copies
---@field lanes integer pairs at once
---@field cores integer compiles at once
---@field confirmations integer two if there is a committed fragment to compare with
---@field noise number deviation of one round's log ratio
---@field mode "shared"|"alone"|"exact"

---The most of the whole budget that is kept back for each.
local SHARES = { minimise = 0.25, confirm = 0.15, advice = 0.05, explain = 0.02, calibrate = 0.02, copies = 0.1 }
---The estimates are rough, and the budget may be passed by 5%. This much of that is for confirming or explaining.
local GRACE = 0.03
---Without the check and the least confirmation the whole run is lost. So they may take this many times their
---estimate, even if that is past the deadline by up to this share of the budget.
local SLOWED, MOST_LATE = 3, 0.2
---A gain this large is worth all of that, whatever the estimates. It shows in few runs, so it seldom takes any.
local LARGE_GAIN = 0.05
---Pairs, and links behind paddings, that it takes to tell whether one choice matters.
local PAIRS_A_CHOICE, LINKS_A_CHOICE = 10, 4
local UNLIMITED_S = 30 * 86400
local ZERO_AT_FIRST =
  "build link whole relink spread parts defend gain round full_round check check_links check_builds advice tidy noise"

---@class peak.Budget: peak.Clock
---@field total_s number
---@field started number
---@field deadline number
---@field costs peak.Costs
---@field now fun(): number
---@field stage integer
---@field entered number when the stage began
---@field search_from number?
local Budget = {}
Budget.__index = Budget

---@param costs peak.Costs
---@return number # to build through the fragment, and finish
local function proof_s(costs)
  return 1.15 * costs.whole + 0.3
end

---@class peak.Stage
---@field [1] string name
---@field needs? fun(costs: peak.Costs, budget: peak.Budget): number seconds that earlier stages must leave it
---@field ends_at? fun(budget: peak.Budget, usual: number, last: number): number `last` is the end of the run

---There is no result without such a stage, so it may take the time of the later ones.
---@param last number
---@return number
local function vital(_, _, last)
  return last
end

---@param costs peak.Costs
---@return number
local function check_s(costs)
  return costs.check + costs.check_links * costs.relink + costs.check_builds * costs.whole + costs.spread
end

---@param budget peak.Budget
---@param seconds number the present stage's estimate
---@param last number
---@return number # until when it may go on, if the estimate proves too low
local function overtime(budget, seconds, last)
  local latest = last + MOST_LATE * budget.total_s
  return budget.costs.gain >= LARGE_GAIN and latest or math.min(budget.entered + SLOWED * seconds, latest)
end

---@type peak.Stage[] in the order of a run
local STAGES = {
  { "prepare", ends_at = vital },
  {
    "search",
    -- However tight the budget, it gets half of what it shares with minimising.
    ends_at = function(budget, usual, last)
      return math.max(usual, (budget.search_from + last - budget:needs_after(budget.stage + 1)) / 2)
    end,
  },
  {
    "minimise",
    -- One more rating is for the duel with the best level.
    needs = function(costs, budget)
      local rating_s = PAIRS_A_CHOICE * costs.round / costs.lanes + LINKS_A_CHOICE * costs.link / costs.cores
      rating_s = rating_s + (costs.build < rating_s and costs.build or 0) -- where that is cheap, it is also built away
      return math.min(budget:share("minimise"), costs.defend + (costs.parts + 1) * rating_s)
    end,
  },
  {
    "check",
    ends_at = function(budget, _, last)
      return math.max(last, overtime(budget, check_s(budget.costs), last))
    end,
    needs = check_s,
  },
  {
    "isolate",
    -- Without the culprit's name, all that was found beside it is lost too. The next winner needs its own check.
    ends_at = function(budget, usual)
      local late_s = MOST_LATE * budget.total_s - check_s(budget.costs)
      return usual + (budget.costs.gain >= LARGE_GAIN and math.max(0, late_s) or 0)
    end,
  },
  {
    "confirm",
    ends_at = function(budget, _, last)
      local usual, least_s = last + GRACE * budget.total_s - proof_s(budget.costs), budget:plan(0).seconds
      local is_enough = budget.entered + least_s <= usual and budget.costs.gain < LARGE_GAIN
      return is_enough and usual or overtime(budget, least_s, last)
    end,
    needs = function(costs, budget)
      return costs.confirmations * budget:plan(budget:share("confirm")).seconds
    end,
  },
  {
    "deliver",
    -- A confirmed result is worth more than the last seconds of the budget.
    ends_at = function()
      return math.huge
    end,
    needs = proof_s,
  },
  {
    "advice",
    -- It is rated on top of the result, which takes a link at the least.
    needs = function(costs)
      return costs.advice > costs.relink and costs.advice or 0
    end,
  },
  {
    "explain",
    ends_at = function(budget, _, last)
      return last + GRACE * budget.total_s
    end,
    needs = function(costs, budget)
      return math.min(budget:share("explain"), 2 * (costs.round + costs.whole))
    end,
  },
}

---@param total_s number
---@param options? {unlimited: boolean?, now: (fun(): number)?} unlimited: it only sets the shares
---@return peak.Budget
function budgets.new(total_s, options)
  local now = options and options.now or process.now
  local self = setmetatable({ total_s = total_s, now = now, started = now(), entered = now(), stage = 1 }, Budget)
  self.deadline = self.started + (options and options.unlimited and UNLIMITED_S or total_s)
  local costs = { lanes = 1, cores = 1, confirmations = 1, mode = "alone" }
  for name in ZERO_AT_FIRST:gmatch("%S+") do
    costs[name] = 0
  end
  self.costs = costs
  return self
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

---@param available_s number
---@return peak.Plan
function Budget:plan(available_s)
  return plan.confirmation(self.costs, self.total_s, available_s)
end

---@param name string
function Budget:enter(name)
  self.stage = assert(tablex.find_if(STAGES, function(stage)
    return stage[1] == name
  end))
  self.entered = self.now()
  self.search_from = self.search_from or (name == "search" and self.entered or nil)
end

---@param stage integer
---@return number # seconds that the stages after it need
function Budget:needs_after(stage)
  local seconds = 0
  for later = stage + 1, #STAGES do
    seconds = seconds + (STAGES[later].needs and STAGES[later].needs(self.costs, self) or 0)
  end
  return seconds
end

---@return number # when the present stage must end
function Budget:ends_at()
  local rule, last = STAGES[self.stage].ends_at, self.deadline - self.costs.tidy
  local usual = last - self:needs_after(self.stage)
  return rule and rule(self, usual, last) or usual
end

---@return number # seconds of the present stage
function Budget:left()
  return math.max(0, self:ends_at() - self.now())
end

---@param builds number
---@param supposing? table some fields of peak.Costs, as they would be afterwards
---@return boolean # whether the stage has time for so many builds of the whole program, and to rate the last
function Budget:affords(builds, supposing)
  local costs = tablex.merge(self.costs, supposing or {}, true)
  local supposed = setmetatable({ costs = costs }, { __index = self })
  return supposed:left() >= builds * costs.whole + PAIRS_A_CHOICE / 2 * costs.round / costs.lanes
end

---@param share number of the time that confirming has left
---@return peak.Plan
function Budget:plan_now(share)
  local on_time_s = self.deadline - self.costs.tidy - proof_s(self.costs) - self.now()
  return self:plan(share * on_time_s)
end

---Stops the run unless there is time for one variant, and to confirm and deliver it.
function Budget:require_enough()
  local costs = self.costs
  local least_s = costs.build + 2 * costs.round + costs.check + self:plan(0).seconds + proof_s(costs)
  if self.now() + least_s > self.deadline - costs.tidy then
    stop.because(
      "PEAK_BUDGET is too small to confirm anything: a build takes %.1f s, a pair of runs %.1f s. Give it %s or more.",
      costs.whole,
      costs.full_round,
      text.duration(2 * (self.now() - self.started + least_s))
    )
  end
end

return budgets
