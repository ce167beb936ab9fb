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
---@field gain number the leader's log ratio; optimistic
---@field round number a pair of runs of each training workload
---@field full_round number the same of every workload
---@field check number PEAK_CHECK
---@field advice number
---@field tidy number to remove the copies
---@field lanes integer pairs at once
---@field cores integer compiles at once
---@field confirmations integer two if there is a committed fragment to compare with
---@field noise number deviation of one round's log ratio
---@field mode "shared"|"alone"|"exact"

---The most of the whole budget that is kept back for each.
local SHARES = { minimise = 0.3, contributions = 0.05, confirm = 0.2, advice = 0.1, calibrate = 0.02, copies = 0.1 }
---The estimates are rough, and the budget may be passed by 5%. This much of that is for confirming.
local GRACE = 0.03
---Pairs that it takes to tell whether one choice matters.
local PAIRS_A_CHOICE = 6
local UNLIMITED_S = 30 * 86400

---@class peak.Budget: peak.Clock
---@field total_s number
---@field started number
---@field deadline number
---@field costs peak.Costs
---@field now fun(): number
---@field stage integer
---@field search_from number?
local Budget = {}
Budget.__index = Budget

---@param costs peak.Costs
---@return number build_s
---@return number rating_s # of the leader less one choice
local function removal(costs)
  return math.max(costs.build, costs.relink / costs.cores), PAIRS_A_CHOICE * costs.round / costs.lanes
end

---@param costs peak.Costs
---@return number # to build through the fragment, and finish
local function proof_s(costs)
  return 1.15 * costs.whole + 0.3
end

---@class peak.Stage
---@field [1] string name
---@field needs? fun(costs: peak.Costs, budget: peak.Budget): number
---@field vital? boolean there is no result without it, so it may take the time of those that are not

---@type peak.Stage[] in the order of a run
local STAGES = {
  { "prepare", vital = true },
  { "search" },
  {
    "minimise",
    needs = function(costs)
      local build_s, rating_s = removal(costs)
      -- The next round may add a few choices, and they must be minimised too.
      return (1.5 * costs.parts + 1) * build_s + (costs.parts + 2) * rating_s
    end,
  },
  {
    "check",
    vital = true,
    needs = function(costs)
      return 2 * costs.check + costs.spread
    end,
  },
  {
    "contributions",
    needs = function(costs)
      local build_s, rating_s = removal(costs)
      return costs.parts * (build_s / 2 + rating_s)
    end,
  },
  {
    "confirm",
    needs = function(costs, budget)
      return costs.confirmations * budget:plan(budget:share("confirm")).seconds
    end,
  },
  { "deliver", needs = proof_s },
  {
    "advice",
    needs = function(costs)
      return costs.advice
    end,
  },
}

---@param total_s number
---@param options? {unlimited: boolean?, now: (fun(): number)?} unlimited: it only sets the shares
---@return peak.Budget
function budgets.new(total_s, options)
  local now = options and options.now or process.now
  local self = setmetatable({ total_s = total_s, now = now, started = now(), stage = 1 }, Budget)
  self.deadline = self.started + (options and options.unlimited and UNLIMITED_S or total_s)
  self.costs = { lanes = 1, cores = 1, confirmations = 1, mode = "alone" }
  for name in ("build link whole relink spread parts gain round full_round check advice tidy noise"):gmatch("%S+") do
    self.costs[name] = 0
  end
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
  self.search_from = self.search_from or (name == "search" and self.now() or nil)
end

---@param stage integer
---@return number # seconds that the stages after it need
function Budget:needs_after(stage)
  local seconds = 0
  for later = stage + 1, #STAGES do
    local name, needs = STAGES[later][1], STAGES[later].needs
    local wanted_s = needs and needs(self.costs, self) or 0
    seconds = seconds + (name ~= "confirm" and SHARES[name] and math.min(wanted_s, self:share(name)) or wanted_s)
  end
  return seconds
end

---@return number # when the present stage must end
function Budget:ends_at()
  local stage, last = STAGES[self.stage], self.deadline - self.costs.tidy
  if stage[1] == "deliver" then -- a confirmed result is worth more than the last seconds of the budget
    return math.huge
  elseif stage[1] == "confirm" then
    return last + GRACE * self.total_s - proof_s(self.costs)
  elseif stage.vital then
    return last
  end
  local at = last - self:needs_after(self.stage)
  -- However tight the budget, the search gets half of what it shares with minimising.
  return stage[1] == "search" and math.max(at, (self.search_from + last - self:needs_after(self.stage + 1)) / 2) or at
end

---@return number # seconds of the present stage
function Budget:left()
  return math.max(0, self:ends_at() - self.now())
end

---@param share number of the time that confirming has left
---@return peak.Plan
function Budget:plan_now(share)
  return self:plan(share * (self:left() - GRACE * self.total_s))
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
