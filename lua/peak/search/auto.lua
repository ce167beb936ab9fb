-- The default search: strong choices first, then rounds near the best so far that screen untried
-- choices and follow a model of all rows. It can be stopped after any round.
local propose = require("peak.search.auto.propose")
local states = require("peak.search.auto.state")
local strong = require("peak.search.auto.strong")
local whole_program = require("peak.search.auto.whole_program")

local USUAL_ROUND = 8
---A user's own list of flags is small, and is done with after this many rounds without a gain.
local IDLE_ROUNDS = 3
---Nothing is left to find when, since the last gain, there were this many rows for each choice and scope.
local IDLE_ROWS_A_CHOICE = 1

---@param state peak.State
---@param idle_rows integer since the last gain
---@param waiting? peak.Waiting to leave time for
---@return integer idle_rows
local function rounds(state, idle_rows, waiting)
  local problem, rater = state.problem, state.problem.rater
  local size = math.max(USUAL_ROUND, rater.width)
  local enough =
    math.max(IDLE_ROUNDS * size, problem.custom and 0 or IDLE_ROWS_A_CHOICE * #state.choices * #problem.scopes)
  while idle_rows < enough and rater:room(2) >= 1 and not (waiting and whole_program.is_due(state, waiting)) do
    -- A row that is built with no time left to race it is wasted.
    local batch = propose.round(state, math.min(size, math.ceil(rater:room(4) / 2)))
    if #batch == 0 then
      break
    end
    idle_rows = state:challenge(batch) and 0 or idle_rows + #batch
  end
  return idle_rows
end

---@type peak.Search
return function(problem)
  local state = states.new(problem)
  strong.try_seeds(state)
  local waiting = whole_program.open(state)
  strong.try(state)
  if problem.custom then
    local batch = {}
    state:offer(batch, propose.everything(state))
    state:challenge(batch)
  end
  repeat
    local gained = state:challenge(propose.splits(state))
  until not (gained and problem.custom)

  local idle_rows = rounds(state, 0, waiting)
  if waiting then
    local before = state.best
    whole_program.join(state, waiting)
    rounds(state, state.best == before and idle_rows or 0)
  end
  problem.note("rank_test", { round = 1, rows = #state.model.rows, tests = state.model:rank_test() })
  return state:finalists()
end
