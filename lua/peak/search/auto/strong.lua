-- The default search's first steps, where the large gains are: the committed flags, the level, a
-- profile, the anchor, and then each strong choice alone and together with the others that paid.
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

local strong = {}

---Candidates that there must be time for, to try each strong choice on all the hot files, or a second profile.
local AMPLE_ROOM = 40
---Link-time optimisation makes every later variant a whole build, so a smaller gain waits till the end.
local WORTH_SLOW_BUILDS = 0.03

---@param state peak.State
---@param wanted fun(made: peak.Choice): any
---@return peak.Candidate[] batch the best with each such choice
---@return peak.Choice[]
local function singles(state, wanted)
  local batch, choices = {}, {}
  -- Whole-program choices go first, in case time runs out: they gain the most when they gain.
  for _, whole in ipairs({ true, false }) do
    for _, made in ipairs(state.choices) do
      local due = (made.stage ~= "compile") == whole and wanted(made) and state:changes(state.problem.scopes[1], made)
      if due and state:offer(batch, state:with(state.best, made)) then
        table.insert(choices, made)
      end
    end
  end
  return batch, choices
end

---@param state peak.State
---@param seed peak.Candidate
---@return peak.Candidate # as much of it as this search's choices and scopes can express
local function nearest(state, seed)
  local found = candidate.NONE
  for _, scope in ipairs(tablex.insertvalues({ {} }, state.problem.scopes)) do
    for _, made in ipairs(state.choices) do
      local placed = tablex.merge(made, { scope = scope.files and scope.files[1] }, true)
      found = #candidate.without(seed, { placed }) < #seed and candidate.with(found, { made }, scope.files) or found
    end
  end
  return found
end

---@param state peak.State
local function choose_level(state)
  local problem, batch = state.problem, {}
  for _, made in ipairs(state.choices) do
    -- On every file where that is allowed: the levels have been built that way already.
    if made.group == "level" then
      state:offer(batch, candidate.with(state.best, { made }, problem.confined and problem.hot or nil))
    end
  end
  for _, seed in ipairs(problem.seeds) do
    state:offer(batch, nearest(state, seed))
  end
  local gains, ratings = state:race(batch)
  if gains[1] then
    state:adopt(batch[gains[1]], ratings[gains[1]])
  end
end

---A profile fits only the level it was made under, so the highest gets one of its own.
---@param state peak.State
local function add_profile(state)
  local problem, batch, starts = state.problem, {}, { state.best }
  for _, made in ipairs(candidate.having(state.best, "level") and {} or state.choices) do
    if
      made.group == "level"
      and made.factor.default
      and problem.decide("O3 profile", problem.rater:room(4) > AMPLE_ROOM)
    then
      starts[2] = state:with(state.best, made)
    end
  end
  for _, start in ipairs(starts) do
    state:offer(batch, problem.prepare(candidate.with(start, { problem.trained })) or candidate.NONE)
  end
  state:challenge(batch)
end

---@param state peak.State
---@param wanted fun(made: peak.Choice): any
---@return peak.Choice[] # those that were put off
local function combine(state, wanted)
  local batch, choices = singles(state, wanted)
  local put_off = {}
  while #batch > 0 do
    local gains, ratings = state:race(batch, race.significant)
    local paying, again = {}, {}
    for _, index in ipairs(gains) do
      local slow = choices[index].traits.relinks_whole and not state.problem.custom
      if slow and ratings[index].log_ratio < WORTH_SLOW_BUILDS then
        table.insert(put_off, choices[index])
      elseif paying[1] or state:survives_padding(batch[index], ratings[index]) then
        paying[#paying + 1], again[choices[index]] = index, true
      end
    end
    if not paying[1] then
      break
    end
    state:adopt(batch[paying[1]], ratings[paying[1]])
    batch, choices = singles(state, function(made)
      return again[made]
    end)
  end
  return put_off
end

---@param state peak.State
---@return peak.Choice[] # strong choices to try again at the end
function strong.try(state)
  local problem, later = state.problem, {}
  choose_level(state)
  if problem.trained then
    add_profile(state)
  end
  state:anchor()
  -- With little time and several scopes, the rounds try these choices for less: on one scope, among others.
  local hurried = not problem.custom
    and #problem.scopes > 1
    and problem.decide("hurry", problem.rater:room(2) < AMPLE_ROOM)
  local put_off = combine(state, function(made)
    local is_strong = made.factor.weight == factor.STRONG and made == made.factor.on and made.group ~= "level"
    if is_strong and made.traits.relinks_whole and not problem.custom and problem.calls_across_files == false then
      return table.insert(later, made)
    end
    return is_strong and (not hurried or made.stage ~= "compile" or made.factor.lever)
  end)
  return tablex.insertvalues(put_off, later)
end

return strong
