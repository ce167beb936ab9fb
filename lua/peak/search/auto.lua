-- The default search: strong choices first, then rounds near the best so far that screen untried
-- choices and follow a model of all rows. It can be stopped after any round.
local candidate = require("peak.toolchain.candidate")
local progress = require("peak.progress")
local propose = require("peak.search.auto.propose")
local states = require("peak.search.auto.state")
local strong = require("peak.search.auto.strong")

local USUAL_ROUND = 8
---A user's own list of flags is small, and is done with after this many rounds without a gain.
local IDLE_ROUNDS = 3
---Nothing is left to find when, since the last gain, there were this many rows for each choice and scope.
local IDLE_ROWS_A_CHOICE = 1
---Whole-program choices are put off only if there is time for this many whole builds, and tried when so few are left.
local BUILDS_TO_PUT_OFF, BUILDS_KEPT = 10, 4

---@param state peak.State
---@param idle_rows integer since the last gain
---@param builds_kept? number whole builds to leave time for
---@return integer idle_rows
local function rounds(state, idle_rows, builds_kept)
  local problem, rater = state.problem, state.problem.rater
  local size = math.max(USUAL_ROUND, rater.width)
  local enough =
    math.max(IDLE_ROUNDS * size, problem.custom and 0 or IDLE_ROWS_A_CHOICE * #state.choices * #problem.scopes)
  while idle_rows < enough and rater:room(2) >= 1 and (not builds_kept or problem.affords(builds_kept)) do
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
  local put_off = strong.try(state)
  if problem.custom then
    local batch = {}
    state:offer(batch, propose.everything(state))
    state:challenge(batch)
  end
  repeat
    local gained = state:challenge(propose.splits(state))
  until not (gained and problem.custom)

  if not problem.decide("whole-program choices", problem.affords(BUILDS_TO_PUT_OFF)) then
    if put_off[1] and not candidate.having(state.best, "relinks_whole") then
      progress.note("link-time optimisation was not searched, since its builds take too long. Raise PEAK_BUDGET.")
    end
    put_off = {}
  end
  local idle_rows = rounds(state, 0, put_off[1] and BUILDS_KEPT)
  local last = {}
  for i, made in ipairs(put_off) do
    last[i] = state:with(state.best, made)
  end
  if last[1] and not state:challenge(last) then
    rounds(state, idle_rows)
  end
  problem.note("rank_test", { round = 1, rows = #state.model.rows, tests = state.model:rank_test() })
  return state:finalists()
end
