-- The state of the default search: the best point so far, and how a challenger replaces it.
local candidate = require("peak.flags.candidate")
local model = require("peak.search.model")
local point = require("peak.search.point")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

local climb = {}

---Code placement alone rarely gives more than this, so a larger gain is taken as it is.
local BEYOND_LUCK = 0.04
---A lead that the optimism of a search does not explain.
local CLEARLY = 0.02

---@class peak.Climb
---@field problem peak.Problem
---@field moves peak.Move[]
---@field best peak.Point
---@field gain number of `best` over the baseline; optimistic
---@field loose {best: peak.Point, gain: number}? as they were before the code was anchored
---@field model peak.Model
---@field seen table<string, boolean> candidates already rated against a best
---@field inert table<string, boolean> moves that leave a scope's code as it is under the current best
---@field hot_layers integer[] where a move goes to reach all the hot code
local Climb = {}
Climb.__index = Climb

---@param problem peak.Problem
---@return peak.Climb
function climb.new(problem)
  return setmetatable({
    problem = problem,
    moves = point.moves(problem.factors),
    best = point.origin(#problem.scopes),
    gain = 0,
    model = model.new(problem.scopes),
    seen = { [candidate.key(candidate.new())] = true },
    inert = {},
    hot_layers = problem.hot and tablex.range(1, #problem.scopes) or { 0 },
  }, Climb)
end

---@param at peak.Point
---@return peak.Candidate
function Climb:candidate(at)
  return point.candidate(at, self.problem.scopes)
end

---@param from peak.Point
---@param move peak.Move
---@param layers? integer[] all the hot code unless given
---@return peak.Point
function Climb:with(from, move, layers)
  local everywhere = move.factor.whole or point.links_whole(from) or not self.problem.scopes[1].files
  return point.set(from, everywhere and { 0 } or layers or self.hot_layers, move.factor.group, move)
end

---Adds a point to a batch unless it is known, or known to fail.
---@param batch peak.Point[]
---@param at peak.Point
---@return boolean
function Climb:offer(batch, at)
  local subject = self:candidate(at)
  local key = candidate.key(subject)
  if self.seen[key] or self.problem.rater:objection(subject) then
    return false
  end
  self.seen[key], batch[#batch + 1] = true, at
  return true
end

---@param layer integer
---@param move peak.Move
---@return boolean
function Climb:is_useful(layer, move)
  return not self.inert[layer .. " " .. move.order] and point.changes(self.best, layer, move)
end

---@param at peak.Point built to the same code as the best
function Climb:set_aside(at)
  for layer = 1, #self.problem.scopes do
    for _, move in ipairs(self.moves) do
      local group = move.factor.group
      if point.move_at(at, layer, group) == move and point.move_at(self.best, layer, group) ~= move then
        self.inert[layer .. " " .. move.order] = true
      end
    end
  end
end

---Races points against the best, and learns from all of them.
---@param batch peak.Point[]
---@param how? function race.best unless given
---@return integer[] gains
---@return peak.Rating[]
function Climb:race(batch, how)
  local candidates = tablex.imap(function(at)
    return self:candidate(at)
  end, batch)
  local gains, ratings = (how or race.best)(self.problem.rater, candidates, self:candidate(self.best))
  for i, rating in ipairs(ratings) do
    self.model:add(batch[i], self.best, rating)
    if rating.same then
      self:set_aside(batch[i])
    end
  end
  return gains, ratings
end

---Whether a gain is still there when the code of both sides is shifted.
---@param at peak.Point
---@param rating peak.Rating
---@return boolean
function Climb:survives_padding(at, rating)
  if rating.log_ratio > BEYOND_LUCK or rating.std_error == 0 or point.links_whole(at) then
    return true
  end
  local sum = 0
  for layout = 1, 2 do
    local challenger, holder = self:candidate(at), self:candidate(self.best)
    challenger.layout, holder.layout = layout, layout
    sum = sum + self.problem.rater:rate({ challenger }, holder, { runs = 2 })[1].log_ratio
  end
  return sum >= 0
end

---@param at peak.Point
---@param rating peak.Rating
function Climb:adopt(at, rating)
  self.best, self.gain, self.inert = at, self.gain + rating.log_ratio, {}
  if not self.loose or self.gain > self.loose.gain then
    self.problem.lead(self:candidate(at), self.gain)
  end
end

---Anchors the hot code for the rest of the search, even at a loss: that is only luck given back.
function Climb:anchor()
  local index = tablex.find_if(self.moves, function(move)
    return move.flag == self.problem.anchor
  end)
  local move = self.moves[index]
  local at = move and self:with(self.best, move)
  local rating = at and self.problem.rater:rate({ self:candidate(at) }, self:candidate(self.best), { runs = 3 })[1]
  if rating and rating.status == "ok" then
    self.loose = { best = self.best, gain = self.gain }
    self.seen[candidate.key(self:candidate(at))] = true
    self:adopt(at, rating)
    self.moves = tablex.filter(self.moves, function(other)
      return other.factor.group ~= move.factor.group
    end)
  end
end

---@return peak.Candidate[] # the best, and what it was before anchoring unless that is clearly beaten
function Climb:finalists()
  local loose = self.loose
  return { self:candidate(self.best), loose and self.gain < loose.gain + CLEARLY and self:candidate(loose.best) or nil }
end

---Races a batch and adopts its winner.
---@param batch peak.Point[]
---@return boolean # whether the best changed
function Climb:challenge(batch)
  local gains, ratings = self:race(batch)
  for _, index in ipairs(tablex.sub(gains, 1, 2)) do
    if self:survives_padding(batch[index], ratings[index]) then
      self:adopt(batch[index], ratings[index])
      return true
    end
  end
  return false
end

return climb
