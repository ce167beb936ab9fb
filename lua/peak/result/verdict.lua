-- Decides among the winner, the committed flags and no flags, and leaves the fragment accordingly.
local candidate = require("peak.flags.candidate")
local committed = require("peak.result.committed")
local confirm = require("peak.result.confirm")
local fragment = require("peak.deliver.fragment")
local process = require("peak.process")
local progress = require("peak.progress")
local publish = require("peak.result.publish")
local schedule = require("peak.result.schedule")

local verdict = {}

---@class peak.Verdict
---@field verdict "improved"|"kept"|"no_gain"
---@field candidate peak.Candidate what the fragment now holds
---@field confirmation peak.Confirmation? of that, or under no_gain of the best that was found
---@field why string? the winner was not written
---@field delivery string?
---@field needs_clean boolean?
---@field upgraded boolean? the same flags were written in the present format

---@class peak.Contest
---@field session peak.Session
---@field schedule peak.Schedule
---@field series string names this run's fresh samples
---@field winner peak.Candidate
---@field unfit string? why the winner cannot be written, whatever its speed
---@field read peak.Fragment?
---@field incumbent peak.Candidate?

---@param contest peak.Contest
---@param subject peak.Candidate
---@param share number of the time that is left
---@return peak.ConfirmPlan
local function counts_for(contest, subject, share)
  local session = contest.session
  local last_s = contest.schedule:proof_s(subject)
  -- The estimates are rough, and the budget may be passed by 5%.
  session.rater.deadline = session.deadline + 0.03 * session.settings.budget - last_s
  return schedule.confirmation(session, subject, share * (session.deadline - last_s - process.now()))
end

---@param contest peak.Contest
---@param subject peak.Candidate
---@param confirmation peak.Confirmation?
---@param why string?
---@return peak.Verdict
local function written(contest, subject, confirmation, why)
  local gained, read = not candidate.is_empty(subject), contest.read
  local result =
    { verdict = gained and "improved" or "no_gain", candidate = subject, confirmation = confirmation, why = why }
  if gained or not read or read.format < fragment.FORMAT or not candidate.is_empty(read.candidate) or read.profile then
    progress.phase("writing")
    local way, proof = publish.write(contest.session, subject, gained and confirmation or nil)
    result.delivery, result.needs_clean = gained and way or nil, proof.needs_clean
  end
  return result
end

---@param contest peak.Contest
---@param share number
---@return peak.Confirmation?
---@return string? objection
local function confirm_winner(contest, share)
  local session, winner = contest.session, contest.winner
  if contest.unfit or candidate.is_empty(winner) then
    return nil, contest.unfit or "no flags beat the project's own"
  end
  local result = confirm.run(session, winner, candidate.new(), counts_for(contest, winner, share), contest.series)
  local objection = confirm.objection(result, session.settings.min_gain)
  return result, objection and ("the best found was %s, but %s"):format(candidate.describe(winner), objection)
end

---@param contest peak.Contest
---@param incumbent peak.Candidate
---@return peak.Verdict? # nil if the committed flags have to go
local function keep(contest, incumbent)
  local session, read = contest.session, assert(contest.read)
  local counts = counts_for(contest, incumbent, 1)
  local result = confirm.compare(session, incumbent, candidate.new(), counts.pairs, contest.series)
  if result.status ~= "ok" and result.status ~= "unrated" then
    progress.say("the committed flags now fail: %s", result.detail)
    return nil
  elseif result.gain and committed.stopped_paying(result.gain, session.settings.min_gain, read.speedup) then
    progress.say("the committed flags no longer pay")
    return nil
  elseif read.format < fragment.FORMAT then
    local rewritten = written(contest, incumbent, result)
    rewritten.verdict, rewritten.why, rewritten.upgraded = "kept", "nothing found is significantly better", true
    return rewritten
  elseif
    not publish.prove(session, incumbent, read.content).ok and not confirm.objection(result, session.settings.min_gain)
  then
    progress.say("the committed fragment no longer delivers its flags, so it is written again")
    return written(contest, incumbent, result)
  end
  return {
    verdict = "kept",
    candidate = incumbent,
    confirmation = result,
    why = "nothing found is significantly better",
  }
end

---@param contest peak.Contest
---@return peak.Verdict
function verdict.reach(contest)
  local session, winner, incumbent = contest.session, contest.winner, contest.incumbent
  progress.phase("confirming")
  local beaten = incumbent == nil
  if incumbent and not contest.unfit and not candidate.is_empty(winner) then
    local duel = confirm.compare(session, winner, incumbent, counts_for(contest, winner, 0.4).pairs, contest.series)
    beaten = not confirm.objection(duel, session.settings.min_gain)
  end
  local kept = incumbent and not beaten and keep(contest, incumbent)
  if kept then
    return kept
  end
  local confirmation, objection = confirm_winner(contest, 1)
  if not objection then
    return written(contest, winner, confirmation)
  end
  return incumbent and beaten and keep(contest, incumbent) or written(contest, candidate.new(), confirmation, objection)
end

return verdict
