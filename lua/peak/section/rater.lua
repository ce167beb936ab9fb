-- Rates candidates by their hot sections, many in one run. It never fails a candidate itself: one
-- that it cannot compile, place or run is handed to the whole-program rater, whose word is final.
local batch = require("peak.section.batch")
local candidate = require("peak.flags.candidate")
local consultant = require("peak.section.consultant")
local engine = require("peak.section.engine")
local process = require("peak.process")
local program = require("peak.section.program")
local progress = require("peak.progress")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local units = require("peak.section.units")

local rater = {}

---Versions in one run, and the samples that each needs where they take turns.
local WIDTH, TURNS_EACH = 24, 20
---A rating has converged at this standard error; its window grows by at most MOST_RUNS runs.
local THRESHOLD, MOST_RUNS = 0.01, 3
---After this many candidates that fail only when instrumented, sections are given up.
local MOST_FALSE_ALARMS = 3
---Flags that act when the program is linked, or change what a version may refer to.
local LINK_FLAGS = { "^%-flto", "^%-Wl,", "^%-[lL]", "^%-static", "^%-fuse%-ld", "pie$", "^%-fprofile", "^%-Xlinker" }

---@class peak.SectionRater: peak.Rater
---@field session peak.Session
---@field consultation peak.Consultation
---@field evals table<string, peak.Eval[]> one for each run, by version and reference
---@field baseline_id string? the version with the project's own flags
---@field unfit table<string, string> versions that are left to whole runs, and why
---@field suspects table<string, boolean> those among them that spoiled a run
---@field said table<string, boolean>
---@field false_alarms integer
---@field runs integer
---@field compile_s number recent wall time to compile one candidate
local Rater = {}
Rater.__index = Rater

function Rater:publish()
  local consultation = self.consultation
  self.session.journal:add("sections", { sections = consultant.describe(consultation), why = consultation.why })
  self.width = consultation.why and self.session.rater.width or WIDTH
end

---@param session peak.Session
---@return peak.SectionRater? # nil if whole runs are to be used
function rater.new(session)
  local consultation = consultant.consult(session)
  local self = setmetatable({ session = session, consultation = consultation, evals = {} }, Rater)
  self.unfit, self.suspects, self.said, self.false_alarms, self.runs, self.compile_s = {}, {}, {}, 0, 0, 0
  self:publish()
  if consultation.why then
    if
      session.settings.rating == "auto" and not (consultant.no_saving(session) and #session.settings.sections == 0)
    then
      progress.say("rating by whole runs: %s", consultation.why)
    end
    return nil
  end
  for _, section in ipairs(consultation.sections) do
    local method = section.methods[1]:upper()
    progress.say("rating %s (%s, %.0f%% of the time) by %s", section.name, section.file, 100 * section.share, method)
  end
  for _, host in ipairs(consultation.hosts) do
    self.compile_s = self.compile_s + 1.3 * host.file.compile_s / session.cores
  end
  for _, record in ipairs(session.journal:recall("section_rating")) do
    if record.plan == self:plan() then
      self:take(record)
    end
  end
  return self
end

---@return string # what a recorded rating depends on, beside the journal's context
function Rater:plan()
  return self.session.settings.rating .. " " .. table.concat(self.session.settings.sections, " ")
end

---@param record table
function Rater:take(record)
  local key = record.version .. record.reference
  self.evals[key], self.runs = self.evals[key] or {}, math.max(self.runs, record.run)
  table.insert(self.evals[key], { log_ratio = record.log_ratio, std_error = record.std_error })
end

---@return integer # how many versions a run has enough invocations for, the reference aside
function Rater:capacity()
  local most = WIDTH
  for _, section in ipairs(self.consultation.sections) do
    local findings, method = section.findings, section.methods[1]
    local samples = method == "cbr" and findings.contexts[1].samples
      or method == "mbr" and #findings.counts // (#findings.averages + 1)
      or method == "avg" and section.calls
    most = math.min(most, samples and math.max(1, samples // TURNS_EACH - 1) or most)
  end
  return most
end

---@param versions integer
---@return number # seconds to rate them once
function Rater:run_s(versions)
  local session = self.session
  local seconds = session.builder.relink_s
  for _, workload in ipairs(session.training) do
    local _, _, extra_s = batch.script(self.consultation, workload, versions + 1)
    seconds = seconds + 1.1 * session.arena.expected[workload.name].wall_s + extra_s
  end
  return seconds
end

---@param runs integer
---@return number
function Rater:room(runs)
  local whole = self.session.rater
  if self.consultation.why then
    return whole:room(runs)
  end
  local left_s, size = whole.deadline - process.now() - self:run_s(0), self:capacity()
  return math.max(0, left_s) / (self.compile_s + self:run_s(size) / size)
end

---@param subject peak.Candidate
---@return boolean
local function acts_at_link(subject)
  for _, part in ipairs(candidate.parts(subject)) do
    for _, pattern in ipairs(LINK_FLAGS) do
      if part.flag:match(pattern) then
        return true
      end
    end
  end
  return subject.layout ~= nil
end

---@param subjects peak.Candidate[]
---@return table<integer, peak.Version> # none for those left to whole runs
function Rater:compile(subjects)
  local session, hosts, orders, places = self.session, self.consultation.hosts, {}, {}
  for i, subject in ipairs(subjects) do
    places[i] = not acts_at_link(subject) and #orders or nil
    for _, host in ipairs(places[i] and hosts or {}) do
      local flags = tablex.insertvalues(tablex.copy(subject.flags), subject.files[host.file.path] or {})
      local words = session.compiler:resolve(candidate.words(flags))
      orders[#orders + 1] = { file = host.file, words = words, sections = text.keys(host.place.sections) }
    end
  end
  local compiled, versions = units.compile(session, orders, self.consultation.known, session.rater.deadline), {}
  for i, place in pairs(places) do
    local own = tablex.sub(compiled, place + 1, place + #hosts)
    local templates, why = program.version(hosts, own)
    if templates then
      local ids = tablex.imap(function(one)
        return one.unit.id
      end, own)
      versions[i] =
        { id = text.digest(table.concat(ids)), templates = templates, label = candidate.describe(subjects[i]) }
    elseif why and why:match("^its? ") and not self.said[why] then
      self.said[why] = true
      progress.say("rating %s by whole runs: %s", candidate.describe(subjects[i]), why)
    end
  end
  return versions
end

---Moves a section to its next method if the window cannot grow enough for this one to converge.
---@param errors table<peak.Section, number[]>
---@return boolean changed
function Rater:review(errors)
  local consultation, changed = self.consultation, false
  for _, section in ipairs(self.session.settings.rating == "auto" and consultation.sections or {}) do
    local own = errors[section] or {}
    table.sort(own)
    -- A small section may be less precise, since it moves the whole less.
    if own[1] and own[(#own + 1) // 2] * math.sqrt(section.share / MOST_RUNS) > THRESHOLD then
      local given_up = table.remove(section.methods, 1):upper()
      section.why, section.winners, changed = ("%s; %s did not converge"):format(section.why, given_up), nil, true
      progress.say(
        "%s did not converge on %s; going on to %s",
        given_up,
        section.name,
        (section.methods[1] or "whl"):upper()
      )
    end
  end
  consultation.sections = tablex.filter(consultation.sections, function(section)
    return section.methods[1] ~= nil
  end)
  consultation.why = consultant.too_little(self.session, consultation)
  return changed
end

---Keeps each context's best version against the project's own flags.
---@param result peak.BatchResult
---@param versions peak.Version[]
function Rater:note_winners(result, versions)
  local own = candidate.describe(candidate.new())
  for section, contexts in pairs(result.contexts) do
    for context, evals in ipairs(section.methods[1] == "cbr" and contexts or {}) do
      section.winners = section.winners or {}
      local best = section.winners[context]
        or { context = section.findings.contexts[context].label, flags = own, log_ratio = 0 }
      section.gains = section.gains or {}
      local gains = section.gains[context] or { [self.baseline_id or ""] = 0 }
      section.winners[context], section.gains[context] = best, gains
      for place, eval in pairs(gains[versions[1].id] and evals or {}) do
        local gain = gains[versions[1].id] + eval.log_ratio
        gains[versions[place].id] = gains[versions[place].id] or gain
        if gain - 2 * eval.std_error > best.log_ratio then
          best.flags, best.log_ratio = versions[place].label, gain
        end
      end
    end
  end
end

---One run's worth of samples for each version. A spoiled run is repeated without the version that
---it died in, or else in halves.
---@param versions peak.Version[]
---@param reference peak.Version
function Rater:measure(versions, reference)
  local session = self.session
  local late = process.now() + self:run_s(#versions) > session.rater.deadline
  if #versions == 0 or late or self.consultation.why or self.unfit[reference.id] then
    return
  end
  self.runs = self.runs + 1
  local field = tablex.insertvalues({ reference }, versions)
  local result = batch.run(session, self.consultation, field, self.runs)
  if result.late or process.now() >= session.rater.deadline then
    return
  end
  for place, version in ipairs(field) do
    if result.failed[place] or (result.trouble and place == 2 and #versions == 1 and not result.failed[1]) then
      self.unfit[version.id], self.suspects[version.id] = result.trouble or "it crashed or hung", true
    end
  end
  local rest = tablex.filter(versions, function(version)
    return not self.unfit[version.id]
  end)
  if result.trouble then
    local half = #rest < #versions and #rest or #rest // 2
    self:measure(tablex.sub(rest, 1, half), reference)
    self:measure(tablex.sub(rest, half + 1), reference)
    return
  elseif not result.sampled and not result.failed[1] and session.settings.rating ~= "auto" then
    stop.because(
      "PEAK_RATING=%s does not apply: %s gave too few samples%s. Use PEAK_RATING=auto.",
      session.settings.rating,
      self.consultation.sections[1].name,
      session.settings.rating == "rbr" and "; a call that makes a system call, as I/O does, cannot be re-executed" or ""
    )
  elseif self:review(result.errors) then
    self:publish()
    return self:measure(rest, reference)
  end
  for place, version in ipairs(field) do
    local eval = result.evals[place]
    if eval then
      local record = { plan = self:plan(), run = self.runs, version = version.id, reference = reference.id }
      record.log_ratio, record.std_error, record.flags = eval.log_ratio, eval.std_error, version.label
      session.journal:add("section_rating", record)
      self:take(record)
    elseif place > 1 then
      self.unfit[version.id] = self.unfit[version.id] or "its sections gave too few samples"
    end
  end
  self:note_winners(result, field)
  self:publish()
end

---Grows each version's window, a run at a time, until its rating is precise enough.
---@param versions table<integer, peak.Version>
---@param reference peak.Version
---@param runs integer
function Rater:converge(versions, reference, runs)
  local threshold = THRESHOLD * math.min(1, 2 / math.sqrt(runs))
  for round = 1, math.min(MOST_RUNS, runs) do
    local wanted, seen = {}, { [reference.id] = true }
    for _, i in ipairs(text.keys(versions)) do
      local id = versions[i].id
      local evals = self.evals[id .. reference.id] or {}
      local unsure = #evals == 0 or (#evals < round and engine.pool(evals).std_error > threshold)
      wanted[#wanted + 1], seen[id] = unsure and not seen[id] and not self.unfit[id] and versions[i] or nil, true
    end
    local size = self:capacity()
    for first = 1, #wanted, size do
      self:measure(tablex.sub(wanted, first, first + size - 1), reference)
    end
  end
end

---@param subject peak.Candidate
function Rater:count(subject)
  local whole, key = self.session.rater, candidate.key(subject)
  if not whole.tried[key] and not candidate.is_empty(subject) then
    whole.tried[key], whole.variants = true, whole.variants + 1
    progress.tried(whole.variants)
  end
end

---@param candidates peak.Candidate[]
---@param reference peak.Candidate
---@param precision peak.Precision
---@return peak.Rating[]
function Rater:rate(candidates, reference, precision)
  local whole, consultation = self.session.rater, self.consultation
  local both = not consultation.why and self:compile({ reference, candidate.new() }) or {}
  local against = both[1]
  if not against or self.unfit[against.id] or process.now() >= whole.deadline then
    return whole:rate(candidates, reference, precision)
  end
  self.baseline_id = both[2] and both[2].id
  local versions, ratings, left, places = self:compile(candidates), {}, {}, {}
  self:converge(versions, against, precision.runs)
  for i, subject in ipairs(candidates) do
    local version = versions[i]
    local evals = version and self.evals[version.id .. against.id]
    if version and version.id == against.id then
      ratings[i] = { status = "ok", same = true, log_ratio = 0, std_error = 0 }
    elseif not version or self.unfit[version.id] or (not evals and (consultation.why or self.unfit[against.id])) then
      left[#left + 1], places[#left + 1] = subject, i
    else
      ratings[i] = evals and engine.pool(evals) or { log_ratio = 0, std_error = 0 }
      ratings[i].status = evals and "ok" or "unrated"
    end
    if ratings[i] and ratings[i].status == "ok" then
      self:count(subject)
    end
  end
  for i, rating in ipairs(whole:rate(left, reference, precision)) do
    local id = versions[places[i]] and versions[places[i]].id
    ratings[places[i]] = rating
    if self.suspects[id] and rating.status == "ok" then
      self.suspects[id], self.false_alarms = nil, self.false_alarms + 1
      progress.say("rating %s by whole runs: %s", candidate.describe(left[i]), self.unfit[id])
    end
  end
  if self.false_alarms >= MOST_FALSE_ALARMS and not consultation.why then
    consultation.why = "versions that work alone fail side by side"
    progress.say("rating by whole runs from here on: %s", consultation.why)
    self:publish()
  end
  return ratings
end

return rater
