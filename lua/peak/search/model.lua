-- Learns what each choice does on each scope from every row rated so far. A row is the difference
-- between a candidate and the one it was rated against, so rows stay valid as the best moves on.
local candidate = require("peak.toolchain.candidate")
local common = require("peak.search.common")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")

local models = {}

---Prior deviation of a choice's effect on a scope that takes all the time, for each unit of weight.
local EFFECT_PER_WEIGHT = 0.008
---Beyond this, a loss says "no" and nothing more; left whole it would swamp the small gains.
local WORST_LOSS = -0.08
---Bounds the time of one fit in a run of hours.
local MOST_ROWS = 1500

---@class peak.Feature
---@field name string
---@field scope peak.Scope
---@field choice peak.Choice
---@field rows integer in how many it has been tried

---@class peak.Model
---@field scopes peak.Scope[]
---@field features peak.Feature[] those seen in a row
---@field index table<string, integer> by name
---@field rows {levels: table<integer, integer>, log_ratio: number, std_error: number}[]
local Model = {}
Model.__index = Model

---@param scopes peak.Scope[]
---@return peak.Model
function models.new(scopes)
  return setmetatable({ scopes = scopes, features = {}, index = {}, rows = {} }, Model)
end

---@param subject peak.Candidate
---@param scope peak.Scope
---@param group string
---@return peak.Choice?
function models.choice_at(subject, scope, group)
  return candidate.at(subject, scope.files and scope.files[1], group)
end

---@param scope peak.Scope
---@param made peak.Choice
---@return string
function Model:name(scope, made)
  return tablex.find(self.scopes, scope) .. " " .. made.id
end

---@param scope peak.Scope
---@param made peak.Choice
---@return integer
function Model:times_tried(scope, made)
  return (self.features[self.index[self:name(scope, made)]] or { rows = 0 }).rows
end

---@param tried peak.Candidate
---@param against peak.Candidate
---@param rating peak.Rating
---@return table<integer, integer> # by feature: 1 where only `tried` has it, -1 where only `against` does
function Model:add(tried, against, rating)
  local levels, comparable = {}, true
  for _, scope in ipairs(self.scopes) do
    for side, pair in ipairs({ { tried, against }, { against, tried } }) do
      for _, made in ipairs(pair[1]) do
        local other = models.choice_at(pair[2], scope, made.group) or {}
        if made.traits.needs_training then
          comparable = comparable and other.value == made.value
        elseif models.choice_at(pair[1], scope, made.group) == made and other.id ~= made.id then
          local name = self:name(scope, made)
          if not self.index[name] then
            local offered = made.factor[made.id == made.factor.on.id and "on" or "off"]
            table.insert(self.features, { name = name, scope = scope, choice = offered, rows = 0 })
            self.index[name] = #self.features
          end
          local column = self.index[name]
          levels[column], self.features[column].rows = side == 1 and 1 or -1, self.features[column].rows + 1
        end
      end
    end
  end
  if rating.status == "ok" and not rating.same and comparable then
    local log_ratio = math.max(WORST_LOSS, rating.log_ratio)
    table.insert(self.rows, { levels = levels, log_ratio = log_ratio, std_error = math.max(rating.std_error, 1e-4) })
  end
  return levels
end

---@class peak.Fit
---@field effects {mean: number, sd: number, inclusion: number}[] by feature
---@field draws number[][] plausible effects, by feature

---@param draws integer
---@return peak.Fit
function Model:fit(draws)
  if #self.rows == 0 then
    return { effects = {}, draws = {} }
  end
  local priors = tablex.imap(function(feature)
    return EFFECT_PER_WEIGHT * feature.choice.factor.weight * feature.scope.share
  end, self.features)
  local lines = { tablex.insertvalues(priors, { 0, 0 }) }
  for i = math.max(1, #self.rows - MOST_ROWS + 1), #self.rows do
    local row, line = self.rows[i], {}
    for column = 1, #self.features do
      line[column] = row.levels[column] or "0"
    end
    table.insert(lines, tablex.insertvalues(line, { row.log_ratio, row.std_error }))
  end
  return tools.compute({ "peak-model", "--seed", tostring(math.random(1 << 30)), "--draws", tostring(draws) }, lines)
end

---Mann-Whitney's test of each flag that was added in three rows or more.
---@return peak.RankTest[]
function Model:rank_test()
  local added, lines = {}, {}
  for i, row in ipairs(self.rows) do
    for column, level in pairs(row.levels) do
      local flag = self.features[column].choice.id
      added[flag] = added[flag] or {}
      added[flag][i] = level == 1 or added[flag][i] or nil
    end
  end
  local names = tablex.filter(text.keys(added), function(flag)
    return tablex.size(added[flag]) >= 3
  end)
  for i, row in ipairs(self.rows) do
    lines[i] = tablex.imap(function(flag)
      return added[flag][i] and 1 or 0
    end, names)
    table.insert(lines[i], math.exp(-row.log_ratio))
  end
  return #names > 0 and common.rank_test(names, lines) or {}
end

return models
