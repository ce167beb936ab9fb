-- The default search: strong moves first, then rounds near the best so far that screen untried moves
-- and follow a model of all rows. It can be stopped after any round.
local climb = require("peak.search.climb")
local opening = require("peak.search.opening")
local propose = require("peak.search.propose")

local FEWEST_IN_ROUND = 8
---A user's own list of flags is small, and is done with after this many rounds without a gain.
local IDLE_ROUNDS = 3
local ROOM_FOR_WHOLE_PROGRAM = 60

---@type peak.Search
return function(problem)
  local state, rater = climb.new(problem), problem.rater
  local put_off = opening.play(state)
  if problem.custom then
    local batch = {}
    state:offer(batch, propose.everything(state))
    state:challenge(batch)
  end
  repeat
    local gained = state:challenge(propose.splits(state))
  until not (gained and problem.custom)

  -- Whole-program moves cost several candidates' time each, so a short search leaves them out.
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
  for _, move in ipairs(put_off) do
    last[#last + 1] = state:with(state.best, move)
  end
  state:challenge(last)
  problem.note("rank_test", { round = 1, rows = #state.model.rows, tests = state.model:rank_test() })
  return state:finalists()
end
