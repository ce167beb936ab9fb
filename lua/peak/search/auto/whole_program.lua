-- Link-time optimisation in the default search. It makes every variant a build of the whole program, where one
-- without it compiles a single file. So it is put off while flags are searched, and joined to them afterwards.
local candidate = require("peak.toolchain.candidate")
local progress = require("peak.progress")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

local whole_program = {}

---Where every variant is a whole build anyway, a gain of this much is worth making those slower.
local WORTH_SLOW_BUILDS = 0.03
---Builds with it that the search of flags leaves time for: to try it, or to go on from a gain that it has shown.
local BUILDS_TO_TRY, BUILDS_TO_GO_ON = 1.5, 2.5
---With time for fewer builds with it, nothing would be left for that search.
local BUILDS_TO_WAIT = 3.5
---Pairs for a gain that is not yet significant, as long as there is time for so many such ratings.
local FURTHER_LOOKS, ROOM_TO_LOOK = { 8, 16, 32, 64 }, 6
local DUEL_PAIRS = 4

---@class peak.Waiting link-time optimisation that is put off
---@field lead peak.Lead? the best that is known with it, if that was a gain
---@field builds_kept number

---@param state peak.State
---@param subject peak.Candidate
---@return peak.Candidate # with it. The link assembles all the code at once, so the assembler's options go everywhere.
local function joined(state, subject)
  for _, made in ipairs(candidate.having(subject, "assembles") or {}) do
    subject = candidate.with(subject, { tablex.difference(made, { scope = true }) })
  end
  return candidate.with(subject, { state.problem.space_under(subject).whole_program })
end

---@param state peak.State
---@param lead peak.Lead?
---@param builds number
---@return boolean # whether there is time for so many builds with it
local function affords(state, lead, builds)
  return state.problem.affords(builds, lead and lead.candidate or joined(state, state.best))
end

---It pays far more often than a row does, so a gain that a race would give up on gets more runs.
---@param state peak.State
---@return peak.Lead? # the best with it, if that is a gain
local function first_try(state)
  local batch, rater = {}, state.problem.rater
  state:offer(batch, joined(state, state.best))
  local rating = select(2, state:race(batch, race.significant))[1]
  for _, runs in ipairs(rating and FURTHER_LOOKS or {}) do
    if not race.is_gain(rating) and rating.log_ratio > race.MARGIN and rater:room(runs) >= ROOM_TO_LOOK then
      rating = rater:rate(batch, state.best, { runs = runs })[1]
    end
  end
  return rating and race.is_gain(rating) and { candidate = batch[1], gain = state.gain + rating.log_ratio } or nil
end

---@param state peak.State
---@param lead peak.Lead a gain with it
---@return peak.Waiting? # nil if the search goes on from the lead at once
local function put_off(state, lead)
  local problem, kept = state.problem, BUILDS_TO_GO_ON
  local saves_little = not problem.scopes[1].files and lead.gain - state.gain >= WORTH_SLOW_BUILDS
  if saves_little or not problem.decide("whole program waits", affords(state, lead, BUILDS_TO_WAIT)) then
    return state:resume(lead)
  end
  state:hold(lead)
  while affords(state, lead, 4 * kept) do -- a long run gives it between a quarter and a half of the time
    kept = 2 * kept
  end
  return { lead = lead, builds_kept = problem.decide("whole builds kept", kept) }
end

---Tries it at once where it is likely to pay, unless the levers have done so.
---@param state peak.State
---@return peak.Waiting? # nil if it has lost, is adopted already, or there is no time for it
function whole_program.open(state)
  local problem, lead = state.problem, state.problem.levered
  if not problem.whole_program or candidate.having(state.best, "relinks_whole") then
    return nil
  elseif not (lead and candidate.having(lead.candidate, "relinks_whole")) then
    if problem.decide("whole program first", problem.calls_across_files ~= false and affords(state, nil, 1)) then
      lead = first_try(state)
    elseif problem.decide("whole program last", affords(state, nil, BUILDS_TO_WAIT)) then
      return { builds_kept = BUILDS_TO_TRY }
    else
      progress.note("link-time optimisation was not searched, since its builds take too long. Raise PEAK_BUDGET.")
    end
  end
  local pays = lead and candidate.having(lead.candidate, "relinks_whole") and lead.gain > state.gain
  return lead and pays and put_off(state, lead) or nil
end

---@param state peak.State
---@param waiting peak.Waiting
---@return boolean # whether the search of flags must make way for it
function whole_program.is_due(state, waiting)
  return not affords(state, waiting.lead, waiting.builds_kept)
end

---Joins it to those of the best's choices that can be defended, which is far cheaper to find out beforehand.
---@param state peak.State
---@param waiting peak.Waiting
function whole_program.join(state, waiting)
  local batch, problem, lead = {}, state.problem, waiting.lead
  if lead then
    problem.defend(lead.candidate) -- another compiler must face the project's own with it, not without
  end
  local defended = problem.defend(state.best)
  state:offer(batch, joined(state, defended))
  -- The search's own figure would not do here: it counts the luck of choices that have just been dropped.
  if lead and not race.is_gain(problem.rater:rate({ defended }, lead.candidate, { runs = DUEL_PAIRS })[1]) then
    state:resume(lead)
  end
  local gains, ratings = state:race(batch)
  if gains[1] then
    state:adopt(batch[1], ratings[1])
  end
  -- Without it, the search could not show what these gain.
  local across = candidate.having(state.best, "relinks_whole") and candidate.having(state.choices, "across_files")
  for _, made in ipairs(across or {}) do
    local single = {}
    if state:changes(problem.scopes[1], made) and problem.affords(1) then
      state:offer(single, state:with(state.best, made))
      state:challenge(single)
    end
  end
end

return whole_program
