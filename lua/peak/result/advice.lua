-- Rates the levers that PEAK_ALLOW has not opened, once, to tell the user what they would gain.
-- fast-math is never among them: it changes results.
local candidate = require("peak.flags.candidate")
local pgo = require("peak.project.pgo")
local space = require("peak.flags.space")
local stats = require("peak.rate.stats")

local advice = {}

local PAIRS = 6
---Advice may take this much of the budget.
local SHARE = 0.1

---@class peak.Advice
---@field allow string the word for PEAK_ALLOW
---@field gain peak.Estimate? on top of the result
---@field note string? why there is no figure

---@param session peak.Session
---@return {allow: string, seconds: number, note: string?}[] # cheapest first
function advice.plan(session)
  local settings, compiler, list = session.settings, session.compiler, {}
  if settings.flags or settings.objective == "size" then
    return list
  end
  local rating_s = PAIRS * session:round_s(session.training) / session.timing.lanes
  local build_s, left_s = 1.5 * session.project.build_s, SHARE * settings.budget
  if not settings.allow.native and not space.is_excluded(settings, space.NATIVE) then
    list[1] = { allow = "native", seconds = build_s + rating_s, note = space.isa_obstacle(compiler) }
  end
  if not settings.allow.pgo and not space.is_excluded(settings, "-fprofile-use") then
    list[#list + 1] =
      { allow = "pgo", seconds = 2 * build_s + 1.5 * rating_s, note = pgo.obstacle(session.project, compiler) }
  end
  for _, item in ipairs(list) do
    item.note = item.note or (item.seconds > left_s and "the budget is too small" or nil)
    item.seconds = item.note and 0 or item.seconds
    left_s = left_s - item.seconds
  end
  return list
end

---@param session peak.Session
---@param winner peak.Candidate
---@param item {allow: string, note: string?}
---@return peak.Advice
function advice.rate(session, winner, item)
  local subject, note = candidate.copy(winner), item.note
  if not note and item.allow == "pgo" then
    subject.profile, note = pgo.train(session, winner, session.rater.deadline)
  elseif not note then
    subject = candidate.with(winner, { space.NATIVE })
  end
  if note then
    return { allow = item.allow, note = note }
  end
  local samples = session.rater:sample({ subject }, winner, { runs = PAIRS })[1]
  local values = samples.same and { 0, 0 } or samples.status == "ok" and stats.pool(samples.by_workload) or {}
  return {
    allow = item.allow,
    gain = #values >= 2 and stats.interval(values) or nil,
    note = #values < 2 and (samples.detail or "time ran out") or nil,
  }
end

return advice
