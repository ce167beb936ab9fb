-- The default search: strong choices first, then rounds near the best so far that screen untried
-- choices and follow a model of all rows. It can be stopped after any round.
local propose = require("peak.search.auto.propose")
local states = require("peak.search.auto.state")
local strong = require("peak.search.auto.strong")

local USUAL_ROUND = 8
---A user's own list of flags is small, and is done with after this many rounds without a gain.
local IDLE_ROUNDS = 3
---Nothing is left to find when, since the last gain, there were this many rows for each choice and scope.
local IDLE_ROWS_A_CHOICE = 1
---Whole-program choices are tried last only if there is time for this many whole builds, of which they get the last.
local BUILDS_TO_PUT_OFF, BUILDS_KEPT = 8, 1.5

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

  put_off = problem.decide("whole-program choices", problem.affords(BUILDS_TO_PUT_OFF)) and put_off or {}
  local size, idle_rows = math.max(USUAL_ROUND, rater.width), 0
  local enough =
    math.max(IDLE_ROUNDS * size, problem.custom and 0 or IDLE_ROWS_A_CHOICE * #state.choices * #problem.scopes)
  while idle_rows < enough and rater:room(2) >= 1 and (not put_off[1] or problem.affords(BUILDS_KEPT + 1)) do
    -- A row that is built with no time left to race it is wasted.
    local batch = propose.round(state, math.min(size, math.ceil(rater:room(4) / 2)))
    if #batch == 0 then
      break
    end
    idle_rows = state:challenge(batch) and 0 or idle_rows + #batch
  end
  local last = {}
  for i, made in ipairs(put_off) do
    last[i] = state:with(state.best, made)
  end
  state:challenge(last)
  problem.note("rank_test", { round = 1, rows = #state.model.rows, tests = state.model:rank_test() })
  return state:finalists()
end
