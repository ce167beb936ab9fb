-- The default search's later candidates, all near the best so far. Each changes one scope, so it
-- costs one scope's compile.
local point = require("peak.search.point")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

local propose = {}

---Moves in a screening row. Most moves do nothing, so several can be tested for one compile; many
---more and a harmful one would spoil nearly every row.
local SCREENED_AT_ONCE = 5
---Moves that one draw from the model may add.
local DRAWN_AT_ONCE = 4

---@param weights number[]
---@return integer? # an index, drawn in proportion
local function pick(weights)
  local total = 0
  for _, weight in ipairs(weights) do
    total = total + weight
  end
  local mark = math.random() * total
  for i, weight in ipairs(weights) do
    mark = mark - weight
    if mark < 0 then
      return i
    end
  end
end

---A scope is worth a row in proportion to its share of the time, and inversely to what a row costs.
---@param climb peak.Climb
---@return integer
function propose.layer(climb)
  return pick(tablex.imap(function(scope)
    return scope.share / scope.cost
  end, climb.problem.scopes)) or 1
end

---@param climb peak.Climb
---@param layer integer
---@param move peak.Move
---@return boolean
local function is_open(climb, layer, move)
  local fixed = move.factor.whole or (move.factor.group == "level" and climb.best.profile)
  return not fixed and climb:is_useful(layer, move)
end

---Adds moves that have been tried least for their weight.
---@param climb peak.Climb
---@param from peak.Point
---@param layer integer
---@param count integer
---@param dealt table<string, integer> moves already in this round's rows
---@return peak.Point
function propose.screen(climb, from, layer, count, dealt)
  local weights = {}
  for i, move in ipairs(climb.moves) do
    local tries = climb.model:times_tried(layer, move) + (dealt[layer .. " " .. i] or 0)
    weights[i] = is_open(climb, layer, move) and move.factor.weight ^ 2 / (1 + tries) ^ 2 or 0
  end
  for _ = 1, count do
    local i = pick(weights)
    if i then
      from, weights[i] = climb:with(from, climb.moves[i], { layer }), 0
      dealt[layer .. " " .. i] = (dealt[layer .. " " .. i] or 0) + 1
    end
  end
  return from
end

---The point that would be best if `effects` were the truth (Thompson sampling).
---@param climb peak.Climb
---@param effects number[] by feature
---@param layer integer
---@return peak.Point
function propose.exploit(climb, effects, layer)
  local at, promising = climb.best, {}
  local own_layer = (point.links_whole(at) or not climb.problem.scopes[1].files) and 0 or layer
  for i, effect in ipairs(effects) do
    local feature = climb.model.features[i]
    local move = feature.move
    if feature.layer == layer and at.layers[own_layer][move.factor.group] == move then
      -- Moves that merely rode along in a winning row are shed here.
      local idle = effect < 0 or (effect == 0 and math.random(2) == 1)
      at = idle and not move.factor.whole and point.set(at, { own_layer }, move.factor.group, nil) or at
    elseif feature.layer == layer and effect > race.MARGIN / 2 and is_open(climb, layer, move) then
      promising[#promising + 1] = i
    end
  end
  table.sort(promising, function(a, b)
    return effects[a] > effects[b] or (effects[a] == effects[b] and a < b)
  end)
  for place = math.min(#promising, DRAWN_AT_ONCE), 1, -1 do
    at = climb:with(at, climb.model.features[promising[place]].move, { layer })
  end
  return at
end

---Half of a round screens, half follows the model.
---@param climb peak.Climb
---@param size integer
---@return peak.Point[]
function propose.round(climb, size)
  local batch, dealt, fit = {}, {}, climb.model:fit(size)
  local means = tablex.imap(function(effect)
    return effect.mean
  end, fit.effects)
  for attempt = 1, 4 * size do
    local layer = propose.layer(climb)
    local effects = attempt == 2 and means or attempt % 2 == 0 and fit.draws[attempt // 2]
    local at = effects and propose.exploit(climb, effects, layer)
    if #batch < size and not (at and climb:offer(batch, at)) then
      local count = climb.problem.custom and math.random(math.min(#climb.moves, 8) + 1) or SCREENED_AT_ONCE
      climb:offer(batch, propose.screen(climb, at or climb.best, layer, count, dealt))
    end
  end
  return batch
end

---Each move that is on all scopes, taken off one: a flag may help one file and hurt another.
---@param climb peak.Climb
---@return peak.Point[]
function propose.splits(climb)
  local batch, scopes = {}, #climb.problem.scopes
  for _, move in ipairs(scopes > 1 and not point.links_whole(climb.best) and climb.moves or {}) do
    for layer = 1, scopes do
      local group, others = move.factor.group, tablex.range(1, scopes)
      table.remove(others, layer)
      if not move.factor.whole and point.move_at(climb.best, layer, group) == move then
        local at = climb.best
        if at.layers[0][group] == move then
          at = point.set(point.set(at, { 0 }, group, nil), others, group, move)
        end
        climb:offer(batch, point.set(at, { layer }, group, nil))
      elseif not move.factor.whole and climb.problem.custom then
        climb:offer(batch, climb:with(climb.best, move, { layer }))
      end
    end
  end
  return batch
end

---Every move at once, for flags that only work together.
---@param climb peak.Climb
---@return peak.Point
function propose.everything(climb)
  local at = climb.best
  for _, move in ipairs(climb.moves) do
    local with = climb:with(at, move)
    at = climb.problem.rater:objection(climb:candidate(with)) and at or with
  end
  return at
end

return propose
