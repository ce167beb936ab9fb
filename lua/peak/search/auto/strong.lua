-- The default search's first steps, where the large gains are: the committed flags, the anchor, and then each
-- strong choice alone and together with the others that paid.
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

local strong = {}

---Candidates that there must be time for, to try each strong choice on all the hot files.
local AMPLE_ROOM = 40

---@param state peak.State
---@param wanted peak.Choice[]
---@return peak.Candidate[] batch the best with each that would change it
---@return peak.Choice[]
local function singles(state, wanted)
  local batch, choices = {}, {}
  for _, made in ipairs(wanted) do
    if state:changes(state.problem.scopes[1], made) and state:offer(batch, state:with(state.best, made)) then
      table.insert(choices, made)
    end
  end
  return batch, choices
end

---@param state peak.State
---@param seed peak.Candidate
---@return peak.Candidate # the best, with as much of it as this search's choices and scopes can express
local function nearest(state, seed)
  local found = state.best
  for _, scope in ipairs(tablex.insertvalues({ {} }, state.problem.scopes)) do
    for _, made in ipairs(state.choices) do
      local placed = tablex.merge(made, { scope = scope.files and scope.files[1] }, true)
      if #candidate.without(seed, { placed }) < #seed and state:changes(state.problem.scopes[1], made) then
        found = candidate.with(found, { made }, scope.files)
      end
    end
  end
  return found
end

---@param state peak.State
---@param wanted peak.Choice[]
local function combine(state, wanted)
  local batch, choices = singles(state, wanted)
  while #batch > 0 do
    local gains, ratings = state:race(batch, race.significant)
    local paying, again = {}, {}
    for _, index in ipairs(gains) do
      if paying[1] or state:survives_padding(batch[index], ratings[index]) then
        paying[#paying + 1], again[#again + 1] = index, choices[index]
      end
    end
    if not paying[1] then
      break
    end
    state:adopt(batch[paying[1]], ratings[paying[1]])
    batch, choices = singles(state, again)
  end
end

---@param state peak.State
function strong.try_seeds(state)
  local seeded = {}
  for _, seed in ipairs(state.problem.seeds) do
    state:offer(seeded, nearest(state, seed))
  end
  state:challenge(seeded)
end

---@param state peak.State
function strong.try(state)
  local problem, on_files, on_links = state.problem, {}, {}
  for _, made in ipairs(state.choices) do
    local is_strong = made.factor.weight == factor.STRONG and made == made.factor.on
    if is_strong and made ~= problem.whole_program and not tablex.find(problem.levels, made.factor) then
      table.insert((problem.custom or made.stage == "compile") and on_files or on_links, made)
    end
  end
  combine(state, on_links)
  state:anchor()
  -- With little time, the rounds try these choices for less: on one scope, among others.
  local hurried = not problem.custom
    and #problem.scopes > 1
    and problem.decide("hurry", problem.rater:room(2) < AMPLE_ROOM)
  combine(state, hurried and {} or on_files)
end

return strong
