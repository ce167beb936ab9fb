-- Proposes rows of flags to screen: first each strong flag alone, then rows that try several little-tried flags at
-- once or follow a model of all rows so far. Most change one scope, and so cost one scope's compile.
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local models = require("peak.search.model")
local priors = require("peak.search.priors")
local tablex = require("pl.tablex")

local rows = {}

---Choices in a screening row. Most do nothing, so several can be tested for one compile; many
---more and a harmful one would spoil nearly every row.
local SCREENED_AT_ONCE = 5
---Choices that one draw from the model may add, and what it must expect of each.
local DRAWN_AT_ONCE, WORTH_DRAWING = 4, 0.0015
---Before any row is rated, it is as if so many had gained this much between them.
local PRIOR_ROWS, PRIOR_GAIN = 40, 0.02
---What trying one flag alone is worth, over the deviation of its prior.
local WORTH_OF_A_SINGLE = 0.2
---Nothing is left to find after one fruitless row for each choice and scope, and at least this many.
local FEWEST_IDLE_ROWS = 16

---@class peak.Rows of one compiler's flags
---@field machine peak.Machine
---@field guard peak.Guard
---@field custom boolean
---@field choices peak.Choice[]
---@field planned {choices: peak.Choice[], scope: peak.Scope?, worth: number?}[] the rows that come first
---@field model peak.Model
---@field base peak.Candidate what rows are added to
---@field seen table<string, boolean>
---@field inert table<string, boolean> choices that leave a scope's code as it is in the base
---@field count integer rows so far
---@field idle integer those since the base last changed
---@field each_s number? what a row of the latest batch took
---@field is_dry boolean? no new row could be drawn on this base
local Rows = {}
Rows.__index = Rows

---@param machine peak.Machine
---@param guard peak.Guard
---@param space peak.Space
---@return peak.Rows
function rows.new(machine, guard, space)
  local scopes = machine.division.scopes
  local self = { machine = machine, guard = guard, custom = space.custom, model = models.new(scopes), planned = {} }
  self.base, self.seen, self.inert, self.count, self.idle = candidate.NONE, {}, {}, 0, 0
  self.choices = factor.choices(tablex.filter(space.factors, function(made)
    return not tablex.find(space.levers, made) and made.on ~= space.whole_program
  end))
  local strong = tablex.filter(self.choices, function(made)
    local is_large_step = tablex.find(space.levels, made.factor) and not machine.division.hot
    return made.factor.weight == factor.STRONG and made == made.factor.on and not is_large_step
  end)
  for _, made in ipairs(strong) do
    table.insert(self.planned, { choices = { made } })
  end
  if space.custom then -- they are few, and may only work together, or only on one file
    table.insert(self.planned, { choices = strong })
    for _, scope in ipairs(#scopes > 1 and scopes or {}) do
      for _, made in ipairs(strong) do
        table.insert(self.planned, { choices = { made }, scope = scope })
      end
    end
  end
  return setmetatable(self, Rows)
end

---@param base peak.Candidate
function Rows:build_on(base)
  if candidate.key(base) ~= candidate.key(self.base) then
    self.base, self.inert, self.idle, self.is_dry = base, {}, 0, nil
  end
end

---Puts each flag of a row first in the next batch, alone: on the scope that it had, and on all the hot code.
---@param parts peak.Candidate[] that the row added
---@param gain number of the row
function Rows:take_apart(parts, gain)
  for _, part in ipairs(parts) do
    local offered, scopes = assert(part[1].factor), self.machine.division.scopes
    local choices = { offered.on.id == part[1].id and offered.on or offered.off }
    local place = tablex.find_if(scopes, function(scope)
      return tablex.find(scope.files or {}, part[1].scope)
    end)
    table.insert(self.planned, 1, { choices = choices, worth = gain / #parts / 2 })
    table.insert(self.planned, 1, { choices = choices, scope = scopes[place], worth = gain / #parts / 2 })
  end
end

---@param size integer
---@param found number what flags have gained so far
---@return number # the gain to expect of the next so many rows
function Rows:worth(size, found)
  local enough = math.max(FEWEST_IDLE_ROWS, #self.choices * #self.machine.division.scopes)
  if #self.choices == 0 or self.is_dry or (self.idle >= enough and not self.planned[1]) then
    return 0
  end
  local worth, usual = 0, (PRIOR_GAIN + found) / (PRIOR_ROWS + self.count)
  for place = 1, size do
    local row = self.planned[place]
    worth = worth
      + (row and (row.worth or WORTH_OF_A_SINGLE * priors.of(row.choices[1], self.machine).deviation) or usual)
  end
  return (1 - self.machine.division.untuned) * worth
end

---@param scope peak.Scope
---@param made peak.Choice
---@return boolean # whether the choice would change what the compiler does to the base, and leave its profile valid
function Rows:changes(scope, made)
  local offered, present = assert(made.factor), models.choice_at(self.base, scope, made.group)
  local is_profiled = candidate.having(self.base, "needs_training")
  if (is_profiled and not made.traits.keeps_profile) or self.inert[self.model:name(scope, made)] then
    return false
  elseif made.traits.under_lto or (made.traits.relinks_whole and not self.custom) then
    return false
  elseif present or not offered.off then
    return (present or {}).factor ~= offered
  end
  local level = models.choice_at(self.base, scope, "level")
  local is_on = offered[level and (level.factor or {}).default and "default" or "own"]
    or (offered.profiled and is_profiled)
  return not is_on == (made == offered.on)
end

---@param from peak.Candidate
---@param made peak.Choice
---@param scope? peak.Scope all the hot code unless given
---@return peak.Candidate # with that choice, unless the two are known to fail together
function Rows:with(from, made, scope)
  local files = made.stage == "compile" and (scope and scope.files or self.machine.division.hot) or nil
  local subject = candidate.with(from, { made }, files)
  return self.guard:objection(subject) and from or subject
end

---@param weights number[]
---@return integer? # an index, drawn in proportion
local function pick(weights)
  local mark = math.random() * tablex.reduce("+", weights, 0)
  for i, weight in ipairs(weights) do
    mark = mark - weight
    if mark < 0 then
      return i
    end
  end
end

---Adds choices that have been tried least for their weight.
---@param from peak.Candidate
---@param scope peak.Scope
---@param weights number[] by choice; lowered for those that are taken
---@return peak.Candidate
function Rows:explore(from, scope, weights)
  local left = tablex.copy(weights)
  for _ = 1, self.custom and math.random(math.min(#self.choices, 8) + 1) or SCREENED_AT_ONCE do
    local i = pick(left)
    if i then
      from, left[i], weights[i] = self:with(from, self.choices[i], scope), 0, weights[i] / 4
    end
  end
  return from
end

---@param scope peak.Scope
---@return number[] # by choice: how much it is worth a place in a row
function Rows:weights(scope)
  return tablex.imap(function(made)
    local is_open = (made.stage == "compile" or self.custom) and self:changes(scope, made)
    return is_open and made.factor.weight ^ 2 / (1 + self.model:times_tried(scope, made)) ^ 2 or 0
  end, self.choices)
end

---The row that would be best if `effects` were the truth (Thompson sampling).
---@param effects number[] by feature
---@param scope peak.Scope
---@return peak.Candidate
function Rows:exploit(effects, scope)
  local subject, promising, features = self.base, {}, self.model.features
  for i, effect in ipairs(effects) do
    if effect > WORTH_DRAWING and features[i].scope == scope and self:changes(scope, features[i].choice) then
      table.insert(promising, i)
    end
  end
  table.sort(promising, function(a, b)
    return effects[a] > effects[b] or (effects[a] == effects[b] and a < b)
  end)
  for place = math.min(#promising, DRAWN_AT_ONCE), 1, -1 do
    subject = self:with(subject, features[promising[place]].choice, scope)
  end
  return subject
end

---Half of the drawn rows explore, and half follow the model. A scope is worth a row in proportion to its
---share of the time, and inversely to what a row costs.
---@param size integer
---@return peak.Candidate[]
function Rows:draw(size)
  local batch, scopes = {}, self.machine.division.scopes
  self.seen[candidate.key(self.base)] = true
  ---@param subject peak.Candidate
  ---@return boolean # whether it is new
  local function offer(subject)
    local key = candidate.key(subject)
    batch[#batch + 1] = not self.seen[key] and subject or nil
    local is_new = not self.seen[key]
    self.seen[key] = true
    return is_new
  end
  -- A row of several waits for the batches before it, which may show that one of them fails.
  while self.planned[1] and #batch < size and not (batch[1] and self.planned[1].choices[2]) do
    local row, subject = table.remove(self.planned, 1), self.base
    for _, made in ipairs(row.choices) do
      subject = self:changes(row.scope or scopes[1], made) and self:with(subject, made, row.scope) or subject
    end
    offer(subject)
  end
  if batch[1] and self.custom then -- what they show comes before any row that is drawn
    return batch
  end
  local draws, weights = #batch < size and self.model:fit(size).draws or {}, {}
  local worth = tablex.imap(function(scope)
    return scope.share / scope.cost
  end, scopes)
  for attempt = 1, 4 * size do
    local scope = scopes[pick(worth) or 1]
    local drawn = #batch < size
      and attempt % 2 == 0
      and draws[attempt // 2]
      and self:exploit(draws[attempt // 2], scope)
    if #batch < size and not (drawn and offer(drawn)) then
      weights[scope] = weights[scope] or self:weights(scope)
      offer(self:explore(drawn or self.base, scope, weights[scope]))
    end
  end
  self.is_dry = #batch == 0
  return batch
end

---@param row peak.Candidate
---@param rating peak.Rating against the base
function Rows:learn(row, rating)
  self.count, self.idle = self.count + 1, self.idle + 1
  for column, sign in pairs(self.model:add(row, self.base, rating)) do
    local name = self.model.features[column].name
    self.inert[name] = self.inert[name] or (rating.same and sign == 1)
  end
end

return rows
