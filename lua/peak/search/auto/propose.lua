-- The default search's later candidates, all near the best so far. Each changes one scope, so it
-- costs one scope's compile.
local candidate = require("peak.toolchain.candidate")
local models = require("peak.search.auto.model")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

local propose = {}

---Choices in a screening row. Most do nothing, so several can be tested for one compile; many
---more and a harmful one would spoil nearly every row.
local SCREENED_AT_ONCE = 5
---Choices that one draw from the model may add.
local DRAWN_AT_ONCE = 4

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

---@param state peak.State
---@param scope peak.Scope
---@param made peak.Choice
---@return boolean # never for the opposite of a choice that the best has, which would only undo that
local function is_open(state, scope, made)
  local undoes = (models.choice_at(state.best, scope, made.group) or {}).factor == made.factor
  return (made.stage == "compile" or made.traits.under_lto == true) and not undoes and state:changes(scope, made)
end

---Adds choices that have been tried least for their weight.
---@param state peak.State
---@param from peak.Candidate
---@param scope peak.Scope
---@param count integer
---@param dealt table<string, integer> choices already in this round's rows
---@return peak.Candidate
local function screen(state, from, scope, count, dealt)
  local weights = tablex.imap(function(made)
    local tries = state.model:times_tried(scope, made) + (dealt[state.model:name(scope, made)] or 0)
    return is_open(state, scope, made) and made.factor.weight ^ 2 / (1 + tries) ^ 2 or 0
  end, state.choices)
  for _ = 1, count do
    local i = pick(weights)
    if i then
      local name = state.model:name(scope, state.choices[i])
      from, weights[i], dealt[name] = state:with(from, state.choices[i], scope), 0, (dealt[name] or 0) + 1
    end
  end
  return from
end

---The candidate that would be best if `effects` were the truth (Thompson sampling).
---@param state peak.State
---@param effects number[] by feature
---@param scope peak.Scope
---@return peak.Candidate
local function exploit(state, effects, scope)
  local subject, promising, gains = state.best, {}, {}
  local as_one = not scope.files or candidate.having(subject, "relinks_whole") ~= nil
  for i, effect in ipairs(effects) do
    local made = state.model.features[i].scope == scope and state.model.features[i].choice
    local present = made and models.choice_at(subject, scope, made.group)
    if made and present and present.id == made.id and (present.scope == nil) == as_one then
      -- Choices that merely rode along in a winning row are shed here.
      local is_idle = effect < 0 or (effect == 0 and math.random(2) == 1)
      if is_idle and made.stage == "compile" and not state:is_fixed(made) then
        subject = as_one and candidate.without(subject, { present }) or state:without(subject, made, scope)
      end
    elseif made and is_open(state, scope, made) then
      -- It takes the place of its group's choice, whose effect is then lost.
      gains[i] = effect - (present and effects[state.model.index[state.model:name(scope, present)]] or 0)
      promising[#promising + 1] = gains[i] > race.MARGIN / 2 and i or nil
    end
  end
  table.sort(promising, function(a, b)
    return gains[a] > gains[b] or (gains[a] == gains[b] and a < b)
  end)
  for place = math.min(#promising, DRAWN_AT_ONCE), 1, -1 do
    subject = state:with(subject, state.model.features[promising[place]].choice, scope)
  end
  return subject
end

---Half of a round screens, half follows the model. A scope is worth a row in proportion to its
---share of the time, and inversely to what a row costs.
---@param state peak.State
---@param size integer
---@return peak.Candidate[]
function propose.round(state, size)
  local batch, dealt, fit, scopes = {}, {}, state.model:fit(size), state.problem.scopes
  local means = tablex.imap(function(effect)
    return effect.mean
  end, fit.effects)
  local worth = tablex.imap(function(scope)
    return scope.share / scope.cost
  end, scopes)
  for attempt = 1, 4 * size do
    local scope = scopes[pick(worth) or 1]
    local effects = attempt == 2 and means or attempt % 2 == 0 and fit.draws[attempt // 2]
    local drawn = effects and exploit(state, effects, scope)
    if #batch < size and not (drawn and state:offer(batch, drawn)) then
      local count = state.problem.custom and math.random(math.min(#state.choices, 8) + 1) or SCREENED_AT_ONCE
      state:offer(batch, screen(state, drawn or state.best, scope, count, dealt))
    end
  end
  return batch
end

---Each choice that is on all scopes, taken off one: a flag may help one file and hurt another.
---@param state peak.State
---@return peak.Candidate[]
function propose.splits(state)
  local batch, scopes = {}, state.problem.scopes
  for _, made in ipairs(#scopes > 1 and not candidate.having(state.best, "relinks_whole") and state.choices or {}) do
    for _, scope in ipairs(made.stage == "compile" and not state:is_fixed(made) and scopes or {}) do
      if (models.choice_at(state.best, scope, made.group) or {}).id == made.id then
        state:offer(batch, state:without(state.best, made, scope))
      elseif state.problem.custom then
        state:offer(batch, state:with(state.best, made, scope))
      end
    end
  end
  return batch
end

---Every choice at once, for flags that only work together.
---@param state peak.State
---@return peak.Candidate
function propose.everything(state)
  local subject = state.best
  for _, made in ipairs(state.choices) do
    local with = state:with(subject, made)
    subject = state.problem.rater:objection(with) and subject or with
  end
  return subject
end

return propose
