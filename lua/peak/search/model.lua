-- Learns what each move does on each scope from every row rated so far. A row is the difference
-- between a point and the one it was rated against, so rows stay valid as the best moves on.
local common = require("peak.search.common")
local point = require("peak.search.point")
local tablex = require("pl.tablex")
local tools = require("peak.tools")

local model = {}

---Prior deviation of a move's effect on a scope that takes all the time, for each unit of weight.
local EFFECT_PER_WEIGHT = 0.008
---Beyond this, a loss says "no" and nothing more; left whole it would swamp the small gains.
local WORST_LOSS = -0.08
---Bounds the time of one fit in a run of hours.
local MOST_ROWS = 1500

---@class peak.Feature
---@field layer integer a scope
---@field move peak.Move
---@field rows integer in how many it has been tried

---@class peak.Model
---@field scopes peak.Scope[]
---@field features peak.Feature[] those seen in a row
---@field index table<string, integer>
---@field rows {levels: table<integer, integer>, log_ratio: number, std_error: number}[]
local Model = {}
Model.__index = Model

---@param scopes peak.Scope[]
---@return peak.Model
function model.new(scopes)
  return setmetatable({ scopes = scopes, features = {}, index = {}, rows = {} }, Model)
end

---@param layer integer
---@param move peak.Move
---@return integer
function Model:column(layer, move)
  local key = layer .. " " .. move.order
  if not self.index[key] then
    table.insert(self.features, { layer = layer, move = move, rows = 0 })
    self.index[key] = #self.features
  end
  return self.index[key]
end

---@param layer integer
---@param move peak.Move
---@return integer
function Model:times_tried(layer, move)
  local feature = self.features[self.index[layer .. " " .. move.order]]
  return feature and feature.rows or 0
end

---@param tried peak.Point
---@param against peak.Point
---@param rating peak.Rating
function Model:add(tried, against, rating)
  local levels = {}
  for layer = 1, #self.scopes do
    for sign, sides in ipairs({ { tried, against }, { against, tried } }) do
      for _, move in ipairs(tablex.insertvalues(point.moves_in(sides[1], 0), point.moves_in(sides[1], layer))) do
        local group = move.factor.group
        if point.move_at(sides[1], layer, group) == move and point.move_at(sides[2], layer, group) ~= move then
          local column = self:column(layer, move)
          levels[column], self.features[column].rows = sign == 1 and 1 or -1, self.features[column].rows + 1
        end
      end
    end
  end
  if rating.status == "ok" and not rating.same and tried.profile == against.profile then
    local log_ratio = math.max(WORST_LOSS, rating.log_ratio)
    table.insert(self.rows, { levels = levels, log_ratio = log_ratio, std_error = math.max(rating.std_error, 1e-4) })
  end
end

---@class peak.Fit
---@field effects {mean: number, sd: number, inclusion: number}[] by feature
---@field draws number[][] plausible effects, by feature

---@param draws integer
---@return peak.Fit
function Model:fit(draws)
  local priors = {}
  for i, feature in ipairs(self.features) do
    priors[i] = EFFECT_PER_WEIGHT * feature.move.factor.weight * self.scopes[feature.layer].share
  end
  if #self.rows == 0 then
    return { effects = {}, draws = {} }
  end
  local lines = { tablex.insertvalues(priors, { 0, 0 }) }
  for i = math.max(1, #self.rows - MOST_ROWS + 1), #self.rows do
    local row, line = self.rows[i], {}
    for column = 1, #self.features do
      line[column] = row.levels[column] or "0"
    end
    lines[#lines + 1] = tablex.insertvalues(line, { row.log_ratio, row.std_error })
  end
  return tools.compute({ "peak-model", "--seed", tostring(math.random(1 << 30)), "--draws", tostring(draws) }, lines)
end

---Mann-Whitney's test of each flag that was added in three rows or more.
---@return peak.RankTest[]
function Model:rank_test()
  local added, names, lines = {}, {}, {}
  for i, row in ipairs(self.rows) do
    for column, level in pairs(row.levels) do
      local flag = self.features[column].move.flag
      added[flag] = added[flag] or {}
      added[flag][i] = level == 1 or added[flag][i] or nil
    end
  end
  for _, flag in ipairs(require("peak.text").keys(added)) do
    names[#names + 1] = tablex.size(added[flag]) >= 3 and flag or nil
  end
  for i, row in ipairs(self.rows) do
    lines[i] = {}
    for column, flag in ipairs(names) do
      lines[i][column] = added[flag][i] and 1 or 0
    end
    table.insert(lines[i], math.exp(-row.log_ratio))
  end
  return #names > 0 and common.rank_test(names, lines) or {}
end

return model
