-- The one loop that spends the time: list what could be done, do what gains most for each second, and learn from it.
-- actions.lua says what each action is worth and costs, and field.lua what is believed. This file is the policy.
local actions = require("peak.search.actions")
local looks = require("peak.search.looks")
local tablex = require("pl.tablex")
local text = require("peak.text")

local loop = {}

---PEAK_BUDGET=auto lets an action that is due take this many times its estimate, even past the deadline.
local PATIENCE = 3

---@param action peak.Action
---@return number
local function rate(action)
  return action.worth / math.max(action.seconds, 1e-3)
end

---@param list peak.Action[]
---@param measure fun(action: peak.Action): number
---@return peak.Action[] # a copy, highest first
local function sorted_by(list, measure)
  local sorted = tablex.copy(list)
  table.sort(sorted, function(a, b)
    return measure(a) > measure(b) or (measure(a) == measure(b) and a.name < b.name)
  end)
  return sorted
end

---@param action peak.Action
---@return number
local function worth(action)
  return action.worth
end

---Large steps overlap: a cheap one gains little that a larger one would not. So time counts for less among them.
---A recipe that leaves a step out leaves another build to be done, so its time is shared among the steps that it tries.
---@param action peak.Action
---@return number
local function urgency(action)
  return action.worth * rate(action) * math.max(1, action.first_tries or 0)
end

---@param list peak.Action[]
---@param fits fun(action: peak.Action, kept_s: number): boolean whether it leaves time to ship, and `kept_s` more
---@param least_rate number
---@return peak.Action? # nil when nothing is worth the time that is left
function loop.choose(list, fits, least_rate)
  local due, others = {}, {}
  for _, action in ipairs(list) do
    if action.is_due then
      table.insert(due, action)
    elseif action.worth >= looks.NEGLIGIBLE and (not action.run or rate(action) >= least_rate) then
      table.insert(others, action)
    end
  end
  -- Whatever the user has allowed is tried before anything else.
  for _, action in ipairs(sorted_by(due, urgency)) do
    if fits(action, 0) then
      return action
    end
  end

  -- Quick, small gains must not use up the time that the largest one needs.
  local by_worth = sorted_by(others, worth)
  local largest = by_worth[tablex.find_if(by_worth, function(action)
    return action.run and not action.is_divisible and fits(action, 0)
  end)]
  local kept_s = 0
  for _, action in ipairs(sorted_by(others, rate)) do
    local crowds_out = largest and largest.worth > action.worth and not fits(largest, kept_s + action.seconds)
    local takes_what_is_left = action.is_divisible and not action.run
    if (takes_what_is_left or fits(action, kept_s)) and not crowds_out then
      if action.run then
        return action
      end
      kept_s = kept_s + action.seconds -- it is done after the loop, and only claims its time
    end
  end
end

---PEAK_BUDGET=auto grows to hold the next recipe that is due.
---@param search peak.Search
---@param list peak.Action[]
local function make_room(search, list)
  local recipe = sorted_by(
    tablex.filter(list, function(action)
      return action.is_due and not action.is_yardstick
    end),
    urgency
  )[1]
  local shipping_s = search:shipping_s(search.field.leader)
  search.machine.budget:earmark(recipe and recipe.seconds + math.max(shipping_s, recipe.after_s()) or 0)
end

---A run that is resumed takes the steps of the one before it, whose builds and samples it then gets for nothing.
---@param search peak.Search
---@param action peak.Action
---@param list peak.Action[]
---@return peak.Action
local function retraced(search, action, list)
  local step = { name = text.digest(action.name), size = action.size, runs = action.runs, layout = action.layout }
  local taken = search.machine.decide("step " .. search.path, step)
  for _, other in ipairs(taken ~= step and list or {}) do
    if other.run and text.digest(other.name) == taken.name then
      action, step = tablex.merge(other, tablex.difference(taken, { name = true }), true), taken
    end
  end
  search.path = text.digest(search.path .. step.name)
  return action
end

---Goes on until nothing is worth the time that is left. It can be called again, as after a leader has failed its check.
---@param search peak.Search
function loop.run(search)
  local budget = search.machine.budget
  while true do
    search:elect()
    budget:keep(0)
    local list = actions.list(search)
    if budget.is_auto then
      make_room(search, list)
    end
    local reserve_s, left_s = search:shipping_s(search.field.leader), budget:left()
    local action = loop.choose(list, function(action, kept_s)
      local spare_s = left_s - kept_s - action.seconds - (action.is_due and 0 or budget.earmarked_s)
      return spare_s >= reserve_s and (not action.after_s or spare_s >= action.after_s())
    end, budget.is_auto and actions.least_rate(budget) or 0)
    if not action then
      return
    end
    action = retraced(search, action, list)
    budget:keep(reserve_s, budget.is_auto and action.is_due and PATIENCE * action.seconds or nil)
    search.spent[action.name] = not action.run(search, action, list) or nil
  end
end

return loop
