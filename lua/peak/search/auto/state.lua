-- The state of the default search: the best candidate so far, and how a challenger replaces it.
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local factor = require("peak.toolchain.factor")
local models = require("peak.search.auto.model")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

local states = {}

---Half of a row's choices stand for all of them if they have this much of its gain.
local MOST_OF_GAIN = 0.6
---A lead that the optimism of a search does not explain.
local CLEARLY = 0.02

---@class peak.State
---@field problem peak.Problem
---@field choices peak.Choice[]
---@field best peak.Candidate
---@field gain number of `best` over the baseline; optimistic
---@field loose peak.Lead? the best before the code was anchored
---@field held number the largest gain of a lead that the search has stepped back from
---@field model peak.Model
---@field seen table<string, boolean> candidates already rated against a best
---@field inert table<string, boolean> choices that leave a scope's code as it is under the current best
local State = {}
State.__index = State

---@param problem peak.Problem
---@return peak.State
function states.new(problem)
  local self = { problem = problem, best = problem.start.candidate, gain = problem.start.gain, inert = {} }
  self.model, self.seen, self.held = models.new(problem.scopes), { [candidate.key(self.best)] = true }, -math.huge
  self.choices = factor.choices(tablex.filter(problem.factors, function(made)
    return not tablex.find(problem.levers, made)
  end))
  return setmetatable(self, State)
end

---@param from peak.Candidate
---@param made peak.Choice
---@param scope? peak.Scope all the hot code unless given
---@return peak.Candidate
function State:with(from, made, scope)
  local everywhere = made.stage ~= "compile" or candidate.having(from, "relinks_whole")
  return candidate.with(from, { made }, not everywhere and (scope and scope.files or self.problem.hot) or nil)
end

---@param subject peak.Candidate
---@param made peak.Choice
---@param scope peak.Scope
---@return peak.Candidate # with that choice taken off one scope, and left on the others
function State:without(subject, made, scope)
  local rest = tablex.filter(subject, function(other)
    return other.id ~= made.id
  end)
  for _, other in ipairs(self.problem.scopes) do
    local keeps = other ~= scope and (models.choice_at(subject, other, made.group) or {}).id == made.id
    rest = keeps and candidate.with(rest, { made }, other.files) or rest
  end
  return rest
end

---Adds a candidate to a batch unless it is known, or known to fail.
---@param batch peak.Candidate[]
---@param subject peak.Candidate
---@return boolean
function State:offer(batch, subject)
  local key = candidate.key(subject)
  if self.seen[key] or self.problem.rater:objection(subject) then
    return false
  end
  self.seen[key], batch[#batch + 1] = true, subject
  return true
end

---@param made peak.Choice
---@return boolean # whether the best's profile would no longer fit, were the choice added or taken off
function State:is_fixed(made)
  return not made.traits.keeps_profile and candidate.having(self.best, "needs_training") ~= nil
end

---@param scope peak.Scope
---@param made peak.Choice
---@return boolean # whether the choice would change what the compiler does to the best
function State:changes(scope, made)
  local offered, present = assert(made.factor), models.choice_at(self.best, scope, made.group)
  local needs_lto = made.traits.under_lto and not candidate.having(self.best, "relinks_whole")
  if self:is_fixed(made) or needs_lto or self.inert[self.model:name(scope, made)] then
    return false
  elseif present or not offered.off then
    return (present or {}).id ~= made.id
  end
  local level = models.choice_at(self.best, scope, "level")
  local is_on = offered[level and level.factor.default and "default" or "own"]
    or (offered.profiled and candidate.having(self.best, "needs_training"))
  return not is_on == (made == offered.on)
end

---Races candidates against the best, and learns from all of them.
---@param batch peak.Candidate[]
---@param how? function race.best unless given
---@return integer[] gains
---@return peak.Rating[]
function State:race(batch, how)
  local gains, ratings = (how or race.best)(self.problem.rater, batch, self.best)
  for i, rating in ipairs(ratings) do
    for column, sign in pairs(self.model:add(batch[i], self.best, rating)) do
      local feature = self.model.features[column]
      self.inert[feature.name] = self.inert[feature.name] or (rating.same and sign == 1)
    end
  end
  return gains, ratings
end

---Whether a gain is still there when the code of both sides is shifted. One that fails there is not.
---@param subject peak.Candidate
---@param rating peak.Rating
---@return boolean
function State:survives_padding(subject, rating)
  if
    rating.log_ratio > compare.PLACEMENT_USUAL
    or rating.std_error == 0
    or candidate.having(subject, "relinks_whole")
  then
    return true
  end
  local sum = 0
  for layout = 1, 2 do
    local holder = candidate.padded(self.best, layout)
    local shifted = self.problem.rater:rate({ candidate.padded(subject, layout) }, holder, { runs = 2 })[1]
    sum = sum + ((shifted.status == "ok" or shifted.status == "unrated") and shifted.log_ratio or -math.huge)
  end
  return sum >= 0
end

---@param lead peak.Lead from which the search goes on
function State:resume(lead)
  self.best, self.gain, self.inert, self.seen[candidate.key(lead.candidate)] = lead.candidate, lead.gain, {}, true
  if self.gain >= self.held then
    self.problem.lead(self.best, self.gain)
  end
end

---@param lead peak.Lead that stays the one to ship until the best catches up with it
function State:hold(lead)
  self.held, self.seen[candidate.key(lead.candidate)] = lead.gain, true
  self.problem.lead(lead.candidate, lead.gain)
end

---@param subject peak.Candidate
---@param rating peak.Rating
function State:adopt(subject, rating)
  self:resume({ candidate = subject, gain = self.gain + rating.log_ratio })
end

---Anchors the hot code for the rest of the search, even at a loss: that is only luck given back.
function State:anchor()
  local anchor = (candidate.having(self.choices, "anchor") or {})[1]
  local anchored = anchor and self:with(self.best, anchor)
  local rating = anchor and self.problem.rater:rate({ anchored }, self.best, { runs = 3 })[1]
  if rating and rating.status == "ok" then
    self.loose = { candidate = self.best, gain = self.gain }
    self.held = math.max(self.held, self.gain)
    self:adopt(anchored, rating)
    self.choices = tablex.filter(self.choices, function(other)
      return other.group ~= anchor.group
    end)
  end
end

---@return peak.Candidate[] # the best, and what it was before anchoring unless that is clearly beaten
function State:finalists()
  return { self.best, self.loose and self.gain < self.loose.gain + CLEARLY and self.loose.candidate or nil }
end

---Most choices in a winning row only ride along. Halving sheds them for fewer builds than minimising would take.
---@param subject peak.Candidate that beats the best
---@param rating peak.Rating
---@return peak.Candidate
---@return peak.Rating
function State:narrow(subject, rating)
  local added = candidate.parts(candidate.without(subject, self.best))
  if #added > 1 then
    for _, half in ipairs({ tablex.sub(added, #added // 2 + 1), tablex.sub(added, 1, #added // 2) }) do
      local smaller = tablex.reduce(candidate.without, half, subject)
      local gains, ratings = self:race({ smaller })
      if gains[1] and ratings[1].log_ratio > MOST_OF_GAIN * rating.log_ratio then
        return self:narrow(smaller, ratings[1])
      end
    end
  end
  return subject, rating
end

---Races a batch and adopts its winner.
---@param batch peak.Candidate[]
---@return boolean # whether the best changed
function State:challenge(batch)
  local gains, ratings = self:race(batch)
  for _, index in ipairs(tablex.sub(gains, 1, 2)) do
    if self:survives_padding(batch[index], ratings[index]) then
      self:adopt(self:narrow(batch[index], ratings[index]))
      return true
    end
  end
  return false
end

return states
