-- The default search's view of a candidate: which moves are made on every command (layer 0) and on
-- each scope (layers 1 and up). A move is one side of a factor; a layer holds one move a group.
local candidate = require("peak.flags.candidate")
local tablex = require("pl.tablex")

local point = {}

---@class peak.Move
---@field flag string
---@field factor peak.Factor
---@field on boolean
---@field order integer flags are emitted in this order, so equal points give equal commands

---@class peak.Point
---@field layers table<integer, table<string, peak.Move>>
---@field profile string?

---@param factors peak.Factor[]
---@return peak.Move[]
function point.moves(factors)
  local moves = {}
  for _, factor in ipairs(factors) do
    moves[#moves + 1] = { flag = factor.on[1], factor = factor, on = true, order = #moves + 1 }
    moves[#moves + 1] = factor.off[1] and { flag = factor.off[1], factor = factor, on = false, order = #moves + 1 }
  end
  return moves
end

---@param scopes integer
---@return peak.Point
function point.origin(scopes)
  local layers = {}
  for layer = 0, scopes do
    layers[layer] = {}
  end
  return { layers = layers }
end

---@param from peak.Point
---@param layers integer[]
---@param group string
---@param move peak.Move? nil: take the group's move away
---@return peak.Point
function point.set(from, layers, group, move)
  local to = { layers = tablex.map(tablex.copy, from.layers), profile = from.profile }
  for _, layer in ipairs(layers) do
    for other = 1, layer == 0 and #to.layers or 0 do
      to.layers[other][group] = nil
    end
    to.layers[layer][group] = (layer == 0 or move ~= to.layers[0][group]) and move or nil
  end
  return to
end

---@param at peak.Point
---@param layer integer
---@param group string
---@return peak.Move?
function point.move_at(at, layer, group)
  return at.layers[layer][group] or at.layers[0][group]
end

---@param at peak.Point
---@param layer integer
---@return peak.Move[] # those that the layer itself holds
function point.moves_in(at, layer)
  local moves = tablex.values(at.layers[layer])
  table.sort(moves, function(a, b)
    return a.order < b.order
  end)
  return moves
end

---Whether making the move would change what the compiler is asked to do.
---@param at peak.Point
---@param layer integer
---@param move peak.Move
---@return boolean
function point.changes(at, layer, move)
  local factor, present = move.factor, point.move_at(at, layer, move.factor.group)
  if present or #factor.off == 0 then
    return present ~= move
  end
  local level, state = point.move_at(at, layer, "level"), factor.own
  if level and level.flag == "-O3" then
    state = factor.default
  end
  return (state or (at.profile ~= nil and factor.profiled) or false) ~= move.on
end

---@param at peak.Point
---@return boolean # whether all the code is compiled at link time
function point.links_whole(at)
  for _, move in pairs(at.layers[0]) do
    if move.flag:match("^%-flto") then
      return true
    end
  end
  return false
end

---@param at peak.Point
---@param scopes peak.Scope[]
---@return peak.Candidate
function point.candidate(at, scopes)
  local result = candidate.new()
  for layer = 0, #scopes do
    local flags = tablex.imap(function(move)
      return move.flag
    end, point.moves_in(at, layer))
    result = candidate.with(result, flags, layer > 0 and scopes[layer].files or nil)
  end
  result.profile = at.profile
  return result
end

---The nearest point to a candidate. Flags that are not among the moves are left out.
---@param subject peak.Candidate
---@param moves peak.Move[]
---@param scopes peak.Scope[]
---@return peak.Point
function point.nearest(subject, moves, scopes)
  local at = point.origin(#scopes)
  for layer = 0, #scopes do
    local flags = layer == 0 and subject.flags or subject.files[(scopes[layer].files or {})[1]] or {}
    for _, move in ipairs(moves) do
      at = tablex.find(flags, move.flag) and point.set(at, { layer }, move.factor.group, move) or at
    end
  end
  return at
end

return point
