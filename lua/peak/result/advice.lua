-- Rates the levers that PEAK_ALLOW has not opened, once, to tell the user what they would gain.
-- fast-math is never among them: it changes results.
local candidate = require("peak.flags.candidate")
local pgo = require("peak.project.pgo")
local process = require("peak.process")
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

---@class peak.Lever
---@field allow string
---@field seconds number that rating it should take
---@field obstacle string?

---@param session peak.Session
---@return peak.Lever[] levers cheapest first
---@return number # seconds to set aside for them
function advice.plan(session)
  local settings, compiler, levers = session.settings, session.compiler, {}
  if settings.flags or settings.objective == "size" then
    return levers, 0
  end
  local rating_s = PAIRS * session:round_s(session.training) / session.timing.lanes
  local build_s, reserved_s = 1.2 * session.project.build_s, 0
  if not settings.allow.native and not space.is_excluded(settings, space.NATIVE) then
    levers[1] = { allow = "native", seconds = build_s + rating_s, obstacle = space.isa_obstacle(compiler) }
  end
  if not settings.allow.pgo and not space.is_excluded(settings, "-fprofile-use") then
    local obstacle = pgo.obstacle(session.project, compiler)
    levers[#levers + 1] = { allow = "pgo", seconds = 2 * build_s + 1.5 * rating_s, obstacle = obstacle }
  end
  for _, lever in ipairs(levers) do
    local fits = not lever.obstacle and reserved_s + lever.seconds <= SHARE * settings.budget
    reserved_s = reserved_s + (fits and lever.seconds or 0)
  end
  return levers, reserved_s
end

---Comes last, and uses only the time that is left.
---@param session peak.Session
---@param result peak.Candidate
---@param lever peak.Lever
---@return peak.Advice
function advice.rate(session, result, lever)
  local subject, note = candidate.copy(result), lever.obstacle
  session.rater.deadline = session.deadline
  if not note and process.now() + 0.7 * lever.seconds > session.deadline then
    note = "no time was left"
  elseif not note and lever.allow == "pgo" then
    subject.profile, note = pgo.train(session, result, session.deadline)
  elseif not note then
    subject = candidate.with(result, { space.NATIVE })
  end
  if note then
    return { allow = lever.allow, note = note }
  end
  local samples = session.rater:sample({ subject }, result, { runs = PAIRS })[1]
  local values = samples.same and { 0, 0 } or samples.status == "ok" and stats.pool(samples.by_workload) or {}
  if #values < 2 then
    return { allow = lever.allow, note = samples.detail or "no time was left" }
  end
  return { allow = lever.allow, gain = stats.interval(values) }
end

return advice
