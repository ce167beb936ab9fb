-- What a look at a challenger is worth: the gain to expect from then being able to choose between it and the leader
-- (the knowledge gradient of Frazier, Powell and Dayanik, 2008). A wide interval thus asks for more runs, and a gain
-- that placement could explain asks for another layout.
local beliefs = require("peak.search.beliefs")
local candidate = require("peak.toolchain.candidate")
local fields = require("peak.search.field")
local tablex = require("pl.tablex")

local looks = {}

---An action that is expected to gain less is not worth doing, however much time is left.
looks.NEGLIGIBLE = 0.0002
---Confirmation uses the layouts after these.
local LAYOUTS = require("peak.rate.compare").LAST_SEARCHED_LAYOUT
---A look is valued by up to so many pairs, but takes only a few: what they show may settle it.
local MOST_PAIRS, MOST_AT_ONCE = 512, 8
---A choice whose gain is under so many deviations gets this many looks, since it was picked for a good first one.
local BEYOND_DOUBT, LOOKS_IN_DOUBT = 3.5, 3

---@param field peak.Field
---@return peak.Candidate[] # the parts of the leader that no two built candidates differ by
function looks.wanting(field)
  return tablex.filter(field.leader.parts, function(part)
    return not part[1].traits.confines and not field:witnesses(part)
  end)
end

---@param field peak.Field
---@param entry peak.Contender
---@param wanting peak.Candidate[]
---@param mean number of its lead
---@param deviation number
---@return number # what a look at it is worth as evidence for the leader's choices
local function evidence(field, entry, wanting, mean, deviation)
  local leader = field.leader
  local is_open = entry.pairs == 0 and wanting[1]
    or entry.pairs > 0 and entry.looks < LOOKS_IN_DOUBT and -mean < BEYOND_DOUBT * deviation
  if not is_open or #entry.subject >= #leader.subject or #candidate.without(entry.subject, leader.subject) > 0 then
    return 0
  elseif entry.pairs > 0 then
    return #entry.parts == #leader.parts - 1 and fields.PRICE or 0
  end
  return fields.PRICE
    * math.sqrt(#tablex.filter(wanting, function(part)
      return #candidate.without(entry.subject, part) == #entry.subject
    end))
end

---@param net number the challenger's lead, less the price of its further choices
---@param burden number deviations by which it must lead
---@param variance number of that lead
---@param resolved number the part of the variance that the look would remove
---@param is_rated boolean so that what it seems to gain already is no news
---@return number
local function gain_of(net, burden, variance, resolved, is_rated)
  local known = is_rated and net > burden * math.sqrt(variance) and net or 0
  return beliefs.option(net, math.sqrt(resolved), burden * math.sqrt(math.max(0, variance - resolved))) - known
end

---@param made peak.Choice
---@return boolean # whether rows screen it; a level, a lever and link-time optimisation are tried by themselves
function looks.is_flag(made)
  local offered = made.factor
  return offered ~= nil and not offered.lever and made.group ~= "level" and not made.traits.relinks_whole
end

---@param entry peak.Contender
---@param leader peak.Contender
---@return string[] # the flags that it has, and the leader has nowhere
function looks.new_flags(entry, leader)
  local held, new = {}, {}
  for _, part in ipairs(leader.parts) do
    held[part[1].id] = true
  end
  for _, part in ipairs(entry.parts) do
    new[#new + 1] = not held[part[1].id] and looks.is_flag(part[1]) and part[1].id or nil
  end
  return new
end

---A look that is too short to be worth doing must not hide a longer one that is.
---@param worth number
---@param seconds number
---@return number
local function merit(worth, seconds)
  return math.max(0, worth - looks.NEGLIGIBLE) / math.max(seconds, 1e-3)
end

---@param search peak.Search
---@param entry peak.Contender
---@param wanting peak.Candidate[] from `looks.wanting`
---@param is_due boolean it is wanted however little it promises
---@return table? # the look that gains most for each second, as part of a peak.Action
function looks.best(search, entry, wanting, is_due)
  local field, costs, leader = search.field, search.machine.budget.costs, search.field.leader
  local hopeless = not is_due and entry.hopeless
  if
    hopeless
    and hopeless.leader == leader
    and field:mean(entry) - field:mean(leader) < hopeless.mean + fields.PRICE
  then
    return nil
  end
  local mean, deviation, lead = field:lead(entry, leader)
  local net, hoped = mean - entry.price + leader.price, mean - field:hoped_price(entry) + leader.price
  local bonus, variance, is_rated = evidence(field, entry, wanting, mean, deviation), deviation ^ 2, entry.pairs > 0
  if not is_due and bonus == 0 and gain_of(hoped, 0, variance, variance, false) < looks.NEGLIGIBLE then
    entry.hopeless = { leader = leader, mean = mean }
    return nil
  end
  local burden, best = entry.price > leader.price and fields.BURDEN or 0, nil
  for layout = 0, is_rated and costs.noise > 0 and LAYOUTS or 0 do
    local luck, build_s = field:luck(entry, leader, layout), 0
    local across, luck_variance = field.beliefs:covariance(lead, luck), field.beliefs:covariance(luck, luck)
    for _, side in ipairs(layout > 0 and { entry, leader } or not is_rated and { entry } or {}) do
      build_s = build_s + search:build_s(side, layout)
    end
    local count = math.max(2, costs.lanes)
    while count <= math.max(MOST_PAIRS, costs.lanes) do
      local spread = variance + 2 * across + luck_variance + costs.noise ^ 2 / count + 1e-10
      local resolved = math.min(variance, (variance + across) ^ 2 / spread)
      local worth = gain_of(hoped, burden, variance, resolved, is_rated)
      worth = math.max(worth, hoped > net and gain_of(net, burden, variance, resolved, is_rated) or 0)
      worth = worth + bonus * (is_rated and resolved / (variance + 1e-10) or 1)
      local seconds = build_s + math.ceil(count / costs.lanes) * costs.round
      if not best or merit(worth, seconds) > merit(best.worth, best.seconds) then
        local runs = math.max(costs.lanes, math.min(count, MOST_AT_ONCE + field:pairs(entry, leader, layout)))
        best = { worth = worth, seconds = seconds, runs = runs, layout = layout }
      end
      count = 2 * count
    end
    if layout > 0 and field:pairs(entry, leader, layout) == 0 and field:pairs(leader, entry, layout) == 0 then
      break -- the further ones are just as new
    end
  end
  function best.after_s()
    local together, parting_s = is_due and 0 or #looks.new_flags(entry, leader), 0
    if together > 1 then -- each must be left out in turn, to tell which of them pay
      parting_s = (together + #wanting) * (search:build_s(entry, 0) + math.ceil(2 / costs.lanes) * costs.round)
    end
    return parting_s + search:shipping_s(entry, field:mean(leader) + math.max(0, mean) + deviation)
  end
  return best
end

return looks
