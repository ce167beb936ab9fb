-- The default search: strong choices first, then rounds near the best so far that screen untried
-- choices and follow a model of all rows. It can be stopped after any round.
local propose = require("peak.search.auto.propose")
local states = require("peak.search.auto.state")
local strong = require("peak.search.auto.strong")

local FEWEST_IN_ROUND = 8
---A user's own list of flags is small, and is done with after this many rounds without a gain.
local IDLE_ROUNDS = 3
---Whole-program choices cost several candidates' time each, so with room for fewer than this they are left out.
local ROOM_FOR_WHOLE_PROGRAM = 60

---@type peak.Search
return function(problem)
  local state, rater = states.new(problem), problem.rater
  local put_off = strong.try(state)
  if problem.custom then
    local batch = {}
    state:offer(batch, propose.everything(state))
    state:challenge(batch)
  end
  repeat
    local gained = state:challenge(propose.splits(state))
  until not (gained and problem.custom)

  if problem.decide("whole-program moves", rater:room(2) < ROOM_FOR_WHOLE_PROGRAM) then
    put_off = {}
  end
  local size, idle = math.max(FEWEST_IN_ROUND, rater.width), 0
  while rater:room(2) >= (put_off[1] and 2 * size or 1) and not (problem.custom and idle >= IDLE_ROUNDS) do
    local batch = propose.round(state, size)
    if #batch == 0 then
      break
    end
    idle = state:challenge(batch) and 0 or idle + 1
  end
  local last = {}
  for i, made in ipairs(put_off) do
    last[i] = state:with(state.best, made)
  end
  state:challenge(last)
  problem.note("rank_test", { round = 1, rows = #state.model.rows, tests = state.model:rank_test() })
  return state:finalists()
end
