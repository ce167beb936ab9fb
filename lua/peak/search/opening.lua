-- The default search's first moves, where the large gains are: the committed flags, the level, a
-- profile, the anchor, and then each strong move alone and together with the others that paid.
local point = require("peak.search.point")
local race = require("peak.search.race")

local opening = {}

local STRONG = 5
---Candidates that there must be time for, to try every strong move alone on all the hot files.
local AMPLE_ROOM = 40
---Link-time optimisation makes every later variant a whole build, so a smaller gain waits till the end.
local WORTH_SLOW_BUILDS = 0.03

---@param climb peak.Climb
---@param wanted fun(move: peak.Move): boolean
---@return peak.Point[] batch the best with each such move
---@return peak.Move[]
local function singles(climb, wanted)
  local batch, moves = {}, {}
  -- Whole-program moves go first, in case time runs out: they gain the most when they gain.
  for _, whole in ipairs({ true, false }) do
    for _, move in ipairs(climb.moves) do
      local due = (move.factor.whole or false) == whole and wanted(move) and point.changes(climb.best, 1, move)
      moves[#moves + 1] = due and climb:offer(batch, climb:with(climb.best, move)) and move or nil
    end
  end
  return batch, moves
end

---@param climb peak.Climb
local function choose_level(climb)
  local problem = climb.problem
  local batch = {}
  for _, move in ipairs(climb.moves) do
    -- On every file where that is allowed: the levels have been built that way already.
    if move.factor.group == "level" then
      climb:offer(batch, climb:with(climb.best, move, not problem.confined and { 0 } or nil))
    end
  end
  for _, seed in ipairs(problem.seeds) do
    climb:offer(batch, point.nearest(seed, climb.moves, problem.scopes))
  end
  local gains, ratings = climb:race(batch)
  if gains[1] then
    climb:adopt(batch[gains[1]], ratings[gains[1]])
  end
end

---A profile fits only the level it was made under, so -O3 gets one of its own.
---@param climb peak.Climb
local function add_profile(climb)
  local problem, batch, starts = climb.problem, {}, { climb.best }
  for _, move in ipairs(climb.moves) do
    if
      move.flag == "-O3"
      and not point.move_at(climb.best, 1, "level")
      and problem.decide("O3 profile", problem.rater:room(4) > 40)
    then
      starts[2] = climb:with(climb.best, move)
    end
  end
  for _, start in ipairs(starts) do
    local profile = assert(problem.train)(climb:candidate(start))
    if profile then
      climb:offer(batch, { layers = start.layers, profile = profile })
    end
  end
  climb:challenge(batch)
end

---@param climb peak.Climb
---@param wanted fun(move: peak.Move): boolean
---@param may_wait boolean
---@return peak.Move[] # those that were put off
local function combine(climb, wanted, may_wait)
  local batch, moves = singles(climb, wanted)
  local put_off = {}
  while #batch > 0 do
    local gains, ratings = climb:race(batch, race.significant)
    local paying = {}
    for _, index in ipairs(gains) do
      local slow = may_wait and point.links_whole(batch[index]) and not point.links_whole(climb.best)
      if slow and ratings[index].log_ratio < WORTH_SLOW_BUILDS then
        put_off[#put_off + 1] = moves[index]
      else
        paying[#paying + 1] = index
      end
    end
    while paying[1] and not climb:survives_padding(batch[paying[1]], ratings[paying[1]]) do
      table.remove(paying, 1)
    end
    if not paying[1] then
      break
    end
    climb:adopt(batch[paying[1]], ratings[paying[1]])
    local again = {}
    for place = 2, #paying do
      again[moves[paying[place]]] = true
    end
    batch, moves = singles(climb, function(move)
      return again[move]
    end)
  end
  return put_off
end

---@param climb peak.Climb
---@return peak.Move[] # strong moves to try again at the end
function opening.play(climb)
  choose_level(climb)
  if climb.problem.train then
    add_profile(climb)
  end
  climb:anchor()
  local problem, later = climb.problem, {}
  -- With little time and several scopes, the rounds try these moves for less: on one scope, among others.
  local hurried = not problem.custom
    and #problem.scopes > 1
    and problem.decide("hurry", problem.rater:room(2) < AMPLE_ROOM)
  local put_off = combine(climb, function(move)
    local strong = move.factor.weight == STRONG and move.on and move.factor.group ~= "level"
    if strong and move.flag:match("^%-flto") and not problem.custom and problem.calls_across_files == false then
      later[#later + 1] = move
      return false
    end
    return strong and (not hurried or move.factor.whole or move.factor.lever or false)
  end, not problem.custom)
  return table.move(later, 1, #later, #put_off + 1, put_off)
end

return opening
