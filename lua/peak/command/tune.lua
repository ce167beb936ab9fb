-- make peak-tune: observe, calibrate, search, minimise, confirm, write.
local advice = require("peak.result.advice")
local candidate = require("peak.flags.candidate")
local check = require("peak.result.check")
local committed = require("peak.result.committed")
local confirm = require("peak.result.confirm")
local files = require("peak.files")
local fragment = require("peak.deliver.fragment")
local guard = require("peak.rate.guard")
local mechanism = require("peak.deliver.mechanism")
local path = require("pl.path")
local pgo = require("peak.project.pgo")
local progress = require("peak.progress")
local read_fragment = require("peak.deliver.read")
local record = require("peak.result.record")
local schedule = require("peak.result.schedule")
local sessions = require("peak.session")
local space = require("peak.flags.space")
local stop = require("peak.stop")
local summary = require("peak.result.summary")
local uv = require("luv")
local verdict = require("peak.result.verdict")
local winner = require("peak.result.winner")

---Finds out now, and not after the search, whether the result can be written.
---@param settings peak.Settings
local function check_destination(settings)
  local inside, folder =
    files.within(path.abspath(settings.fragment), uv.cwd()), fragment.profile_folder(settings.fragment)
  if not inside or not inside:match("^[%w_./+-]+$") or files.kind(settings.fragment) == "directory" then
    stop.because(
      "PEAK_FRAGMENT cannot be '%s'. Name a file inside the project's folder, without spaces.",
      settings.fragment
    )
  elseif
    not uv.fs_access(files.kind(files.parent(settings.fragment)) and files.parent(settings.fragment) or ".", "w")
  then
    stop.because("%s cannot be written. Tune in a checkout that you may write to.", settings.fragment)
  elseif settings.allow.pgo and #files.list(folder) > 0 and not pgo.is_ours(folder) then
    stop.because("%s holds files that peak did not make. Move it away, so that the profile can go there.", folder)
  end
  settings.fragment = assert(inside)
end

---@param session peak.Session
local function announce(session)
  local timing, noise = session.timing, session.rater:noise()
  local pairs_planned = schedule.confirmation(session, candidate.new(), 0.15 * session.settings.budget).pairs
  -- Found four times in five at the 5% level: (1.96 + 0.84) standard errors.
  local detectable = 2.8 * noise / math.sqrt(pairs_planned)
  local format = "timing %s (%s); a pair deviates by %.1f%%, so the smallest gain it can detect is %.1f%%"
  progress.say(format, timing.mode, timing.reason, 100 * noise, 100 * detectable)
end

---@param session peak.Session
---@param read peak.Fragment?
---@param check_s number
---@return peak.Candidate?
local function incumbent_of(session, read, check_s)
  if not read then
    return nil
  end
  local subject, problem = committed.candidate(session, read)
  local tried = subject and check.trial(session, check_s)(subject)
  if tried and guard.is_failure(tried.status) then
    subject, problem = nil, "they now fail: " .. (tried.detail or tried.status)
  end
  if problem then
    progress.say("the committed flags will be replaced: %s", problem)
  end
  return subject
end

---@param settings peak.Settings
return function(settings)
  require("peak.settings").need_workload(settings)
  check_destination(settings)
  local read = read_fragment(settings.fragment)
  local session = sessions.open(settings, true)
  os.remove(session.work .. "/result.json")
  mechanism.ways(session.project)
  local searched = space.of(settings, session.compiler)
  for _, note in ipairs(searched.notes) do
    progress.say("%s", note)
  end
  session:start_rating("tune")
  announce(session)

  local check_s = check.baseline(session)
  local incumbent = incumbent_of(session, read, check_s)
  local levers, advice_s = advice.plan(session)
  local times = schedule.new(session, check_s, advice_s, incumbent ~= nil)
  local hunt = winner.hunt(session, searched, times, { read and read.candidate })
  local best, unfit = hunt:run()

  -- An interrupted confirmation is taken up again; a finished one is never used twice.
  local series = "confirm-" .. #session.journal:recall("result")
  session.rater.deadline = times:confirm_at(best)
  local contributions = confirm.contributions(session, best, hunt.narrow or best, series .. "-parts")
  local outcome = verdict.reach({
    session = session,
    schedule = times,
    series = series,
    winner = best,
    unfit = unfit,
    read = read,
    incumbent = incumbent,
  })
  for _, lever in ipairs(levers) do
    session.journal:add("advice", advice.rate(session, outcome.candidate, lever))
  end
  local result = record.write(session, outcome, outcome.candidate == best and contributions or {}, searched.factors)
  progress.finish()
  io.stdout:write(summary.text(result, settings, session.project, outcome))
end
