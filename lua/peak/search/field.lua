-- The candidates in contention, what is believed of each, and which of them leads.
--
-- A candidate's gain is the sum of the effects of its choices, each on the code that it covers, plus what those do
-- differently in its company. It inherits that second part from the candidate that it was derived from, and adds a step
-- of its own. A rating also holds the luck of where the code lies, which only another layout can tell from a gain.
-- With several workloads, "gain" here lies half way between the mean gain and the least, so that an even result wins.
local beliefs = require("peak.search.beliefs")
local candidate = require("peak.toolchain.candidate")
local priors = require("peak.search.priors")
local tablex = require("pl.tablex")

local fields = {}

---What a choice must gain to be worth a maintainer's attention. One that names files counts twice.
fields.PRICE = 0.0025
---Another compiler must be installed wherever the project is built, and brings warnings of its own.
local PRICE_OF_A_COMPILER = 0.01
---Deviations by which a longer candidate must beat a shorter one: the burden of proof is on the choice.
fields.BURDEN = 2
---How much an effect differs from one company to the next, as a share of its size.
local CONTEXT = 0.5
---A step of this deviation is worth a search for a nearer candidate to descend from.
local FAR = 0.012
---The deviation of a program's speed from one layout to the next.
local LUCK = 0.005
---Sampling sees one input, and misses what is inlined or warm, so the other files are taken to hold this much.
local COLD_SHARE = 0.04
---The least variance of a measurement, for measures that are exact.
local EXACT = 1e-10
local UNMEASURED = { price = 0, distance = math.huge, pairs = 0, looks = 0 }

---@class peak.Contender
---@field subject peak.Candidate its profile, if any, is yet to be trained
---@field key string
---@field parts peak.Candidate[]
---@field price number
---@field choices peak.Sum
---@field steps peak.Sum its own, and those that it inherits
---@field gain peak.Sum over the project's own flags: `choices` and `steps`
---@field distance number the variance of its steps from the nearest candidate that is measured
---@field ready peak.Candidate? as it is built
---@field pairs integer of whole runs that it took part in
---@field looks integer
---@field tilts number[]? how much more than its mean each workload gains over the project's own flags
---@field failure string? why it is out
---@field barred boolean? it may be measured, but not shipped
---@field hopeless? {leader: peak.Contender, mean: number} its lead when it was last found not worth a look
---@field large_steps string[]? the names of its levers

---@class peak.Field
---@field machine peak.Machine
---@field guard peak.Guard
---@field beliefs peak.Beliefs
---@field by_key table<string, peak.Contender>
---@field measured peak.Contender[] cheapest first
---@field taken table<string, {pairs: integer, log_ratio: number}> the ratings learnt so far
---@field region_of table<string, integer> the scope of each hot file
---@field own peak.Contender the project's own flags
---@field leader peak.Contender
local Field = {}
Field.__index = Field

---@param machine peak.Machine
---@param guard peak.Guard
---@return peak.Field
function fields.new(machine, guard)
  local own = { subject = candidate.NONE, ready = candidate.NONE, key = "", parts = {}, price = 0, distance = 0 }
  tablex.update(own, { choices = {}, steps = {}, gain = {}, pairs = 1, looks = 0 })
  local self = { machine = machine, guard = guard, beliefs = beliefs.new(), own = own, leader = own }
  self.by_key, self.measured, self.taken, self.region_of = { [""] = own }, { own }, {}, {}
  for region, scope in ipairs(machine.division.scopes) do
    for _, file in ipairs(scope.files or {}) do
      self.region_of[file] = region
    end
  end
  return setmetatable(self, Field)
end

---@param subject peak.Candidate
---@return peak.Sum # the effect of each choice on each scope that it covers
function Field:effects(subject)
  local sum, scopes, hot_share = {}, self.machine.division.scopes, 0
  for _, scope in ipairs(scopes) do
    hot_share = hot_share + scope.share
  end
  local confining = candidate.having(subject, "confines")
  for _, part in ipairs(candidate.parts(candidate.without(subject, confining or {}))) do
    local made, shares = part[1], {}
    for _, placed in ipairs(part) do
      for region, scope in ipairs(scopes) do
        if not placed.scope or self.region_of[placed.scope] == region or not scope.files then
          shares[region] = (1 - COLD_SHARE) * scope.share / hot_share
        end
      end
    end
    local is_confined = made.scope or (confining and not (made.traits.switches_compiler or made.traits.programs_only))
    shares[0] = not is_confined and COLD_SHARE or nil
    -- Each compiler spells link-time optimisation in its own way, but what it gains under one tells of the other.
    local name, prior = made.traits.relinks_whole and "whole program" or made.id, priors.of(made, self.machine)
    for region, share in pairs(shares) do
      sum[self.beliefs:effect(region .. " " .. name, share * prior.mean, share * prior.deviation ^ 2)] = 1
    end
  end
  return sum
end

---Makes the entry descend from `parent`, if that is its nearest way to a candidate that is measured.
---@param entry peak.Contender
---@param parent peak.Contender
function Field:derive(entry, parent)
  if entry.distance <= parent.distance then
    return
  end
  local variance = (CONTEXT * LUCK) ^ 2
  for _, sides in ipairs({ { entry, parent }, { parent, entry } }) do
    for id in pairs(sides[1].choices) do
      variance = variance + (sides[2].choices[id] and 0 or CONTEXT ^ 2 * self.beliefs:squared_size(id))
    end
  end
  if parent.distance + variance < entry.distance then
    local step = self.beliefs:effect(("step\0%s\0%s"):format(parent.key, entry.key), 0, variance)
    entry.distance, entry.steps = parent.distance + variance, beliefs.combine(parent.steps, { [step] = 1 }, 1)
    entry.gain = beliefs.combine(entry.choices, entry.steps, 1)
  end
end

---@param subject peak.Candidate
---@param parent peak.Contender from which it is derived.
---@return peak.Contender
function Field:entry(subject, parent)
  local key = candidate.key(subject)
  local entry = self.by_key[key]
  if not entry then
    local parts, choices = candidate.parts(subject), self:effects(subject)
    entry = tablex.merge(UNMEASURED, { subject = subject, key = key, parts = parts, choices = choices }, true)
    for _, part in ipairs(entry.parts) do
      local price = part[1].traits.switches_compiler and PRICE_OF_A_COMPILER or fields.PRICE
      entry.price = entry.price + (part[1].scope and 2 or 1) * price
      entry.barred = entry.barred or (part[1].scope and self.machine.division.must_spread)
    end
    self.by_key[key] = entry
  end
  self:derive(entry, parent)
  -- A large step is better known from an earlier try of it, beside other flags, than from its prior.
  for _, other in ipairs(entry.distance > FAR ^ 2 and self.measured or {}) do
    self:derive(entry, other)
  end
  return entry
end

---@param entry peak.Contender
---@return number # its gain over the project's own flags
function Field:mean(entry)
  return self.beliefs:mean(entry.gain)
end

---@param entry peak.Contender
---@return number # what its gain is marked down by, since one workload gains less than the others
local function unevenness(entry)
  return -math.min(0, table.unpack(entry.tilts or {})) / 2
end

---@param entry peak.Contender
---@return number # the log ratio that a confirmation should show
function Field:speed(entry)
  return self:mean(entry) + unevenness(entry)
end

---@param entry peak.Contender
---@param rival peak.Contender
---@return number mean of its gain over the rival
---@return number deviation
---@return peak.Sum
function Field:lead(entry, rival)
  local sum = beliefs.combine(entry.gain, rival.gain, -1)
  return self.beliefs:mean(sum), self.beliefs:deviation(sum), sum
end

---@param entry peak.Contender
---@param rival peak.Contender
---@param layout integer|string
---@return peak.Sum # what placement adds to a rating of the one against the other
function Field:luck(entry, rival, layout)
  local variance = self.machine.budget.costs.noise > 0 and LUCK ^ 2 or 0
  local first = self.beliefs:effect(layout .. " luck " .. entry.key, 0, variance)
  return { [first] = 1, [self.beliefs:effect(layout .. " luck " .. rival.key, 0, variance)] = -1 }
end

---@param entry peak.Contender
---@param rival peak.Contender
---@param layout integer
---@return integer # how many pairs of the one against the other have been learnt from
function Field:pairs(entry, rival, layout)
  return (self.taken[("%s\0%s\0%s"):format(entry.key, rival.key, layout)] or { pairs = 0 }).pairs
end

---A rating by whole runs covers all the pairs so far, of which only the new ones are learnt from.
---@param entry peak.Contender
---@param rival peak.Contender
---@param layout integer
---@param rating peak.Rating that is ok
---@return boolean # whether it held anything new
function Field:learn(entry, rival, layout, rating)
  local is_whole = rating.pairs ~= nil or rating.same
  local place, count = is_whole and layout or "sections", rating.pairs or 1
  local name = ("%s\0%s\0%s"):format(entry.key, rival.key, place)
  local before = self.taken[name] or { pairs = 0, log_ratio = 0 }
  local added = count - before.pairs
  if added <= 0 or entry == rival then
    return false
  end
  if entry ~= self.own and (rating.tilts or not entry.tilts) then
    entry.tilts = tablex.copy(rival.tilts or {})
    for workload, tilt in ipairs(rating.tilts or {}) do
      entry.tilts[workload] = (entry.tilts[workload] or 0) + tilt
    end
  end
  local log_ratio = rating.log_ratio - unevenness(entry) + unevenness(rival)
  self.taken[name] = { pairs = count, log_ratio = log_ratio }
  local value = (count * log_ratio - before.pairs * before.log_ratio) / added
  local variance = math.max(EXACT, rating.std_error ^ 2 * count / added + (rating.bias or 0) ^ 2)
  local gain = beliefs.combine(entry.gain, rival.gain, -1)
  local sum = rating.same and gain or beliefs.combine(gain, self:luck(entry, rival, place), 1)
  self.beliefs:allow_for(sum, value, variance, gain)
  self.beliefs:learn(sum, value, variance)
  for _, side in ipairs({ entry, rival }) do
    if side.distance > 0 then
      local after = tablex.find_if(self.measured, function(other)
        return other.price > side.price
      end)
      table.insert(self.measured, after or #self.measured + 1, side)
    end
    side.distance, side.pairs = 0, side.pairs + (is_whole and added or 0)
  end
  entry.looks = entry.looks + 1
  return true
end

---@param entry peak.Contender
---@return boolean # whether nothing is known to be wrong with it
function Field:is_sound(entry)
  local rejection = not entry.failure and self.guard:objection(entry.subject)
  entry.failure = rejection and (rejection.detail or rejection.reason) or entry.failure
  return not entry.failure
end

---@param wanted? fun(entry: peak.Contender): any
---@return peak.Contender # the best that whole runs have rated. A longer one must pay for its choices beyond doubt.
function Field:best(wanted)
  local best, best_net = self.own, 0
  for _, entry in ipairs(self.measured) do
    local net = self:mean(entry) - entry.price
    if net > best_net and entry.pairs > 0 and not entry.barred and self:is_sound(entry) then
      local doubt = entry.price > best.price and fields.BURDEN * select(2, self:lead(entry, best)) or 0
      if net - doubt > best_net and (not wanted or wanted(entry)) then
        best, best_net = entry, net
      end
    end
  end
  return best
end

---@param entry peak.Contender
---@return number # its price, less the part that riders may account for, which taking it apart would shed
function Field:hoped_price(entry)
  local extra = (entry.price - self.leader.price) / fields.PRICE
  return extra > 1 and self.leader.price + math.sqrt(extra) * fields.PRICE or entry.price
end

---@param entry peak.Contender
---@return boolean
local function keeps_compiler(entry)
  return not candidate.having(entry.subject, "switches_compiler")
end

---@param part peak.Candidate of the leader
---@return peak.Contender? with
---@return peak.Contender? without two that are built and differ by that part alone; the leader itself if it can be
function Field:witnesses(part)
  if part[1].traits.switches_compiler then
    -- The other choices were made for that compiler, so it is held against the best for the project's own. That would
    -- credit it with the gain of a profile, unless one was tried there too.
    local is_fair = not candidate.having(self.leader.subject, "needs_training")
      or tablex.find_if(self.measured, function(entry)
        return keeps_compiler(entry) and candidate.having(entry.subject, "needs_training")
      end)
    if is_fair then
      return self.leader, self:best(keeps_compiler)
    end
    return nil
  end
  -- Where a build alone gives the answer, no gain beside other choices need stand in for it.
  local is_exact = self.machine.budget.costs.mode == "exact"
  for _, with in ipairs(tablex.insertvalues({ self.leader }, is_exact and {} or self.measured)) do
    local rest = with.key:find(part[1].id, 1, true) and candidate.without(with.subject, part)
    local without = rest and #rest == #with.subject - #part and self.by_key[candidate.key(rest)]
    if without and with == self.leader and not self:is_sound(without) then
      return with, without
    elseif without and with.pairs > 0 and without.pairs > 0 and not with.failure and not without.failure then
      local mean, deviation = self:lead(with, without)
      if with == self.leader or mean > fields.PRICE + fields.BURDEN * deviation then
        return with, without
      end
    end
  end
end

return fields
