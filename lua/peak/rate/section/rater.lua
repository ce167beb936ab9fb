-- Rates candidates by their hot sections, many in one run. It never fails a candidate itself: one
-- that it cannot compile, place or run is handed to the whole-program rater, whose word is final.
local batch = require("peak.rate.section.batch")
local candidate = require("peak.toolchain.candidate")
local consultant = require("peak.rate.section.consultant")
local engine = require("peak.rate.section.engine")
local program = require("peak.rate.section.program")
local progress = require("peak.progress")
local stats = require("peak.rate.stats")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local units = require("peak.rate.section.units")

local rater = {}

---Versions in one run, and the samples that each needs where they take turns.
local WIDTH, TURNS_EACH = 24, 20
---A rating has converged at this standard error; its window grows by at most MOST_RUNS runs.
local THRESHOLD, MOST_RUNS = 0.01, 3
---After this many candidates that fail only when instrumented, sections are given up.
local MOST_FALSE_ALARMS = 3

---@class peak.SectionRater: peak.Rater
---@field whole peak.Whole
---@field builder peak.Builder
---@field runner peak.Runner
---@field journal peak.Journal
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
  self.journal:add("sections", { sections = consultant.describe(consultation), why = consultation.why })
  self.width = consultation.why and self.whole.width or WIDTH
end

---@param whole peak.Whole
---@param builder peak.Builder
---@param runner peak.Runner
---@param heat peak.Heat
---@param journal peak.Journal
---@return peak.SectionRater? # nil if whole runs are to be used
function rater.new(whole, builder, runner, heat, journal)
  local consultation = consultant.consult(builder, runner, heat, journal)
  local self = { whole = whole, builder = builder, runner = runner, journal = journal, consultation = consultation }
  self.evals, self.unfit, self.suspects, self.said, self.false_alarms, self.runs, self.compile_s =
    {}, {}, {}, {}, 0, 0, 0
  setmetatable(self, Rater):publish()
  if consultation.why then
    return consultation.wanted and progress.note("rating by whole runs: %s", consultation.why) or nil
  end
  for _, section in ipairs(consultation.sections) do
    local method = section.methods[1]:upper()
    progress.say("rating %s (%s, %.0f%% of the time) by %s", section.name, section.file, 100 * section.share, method)
  end
  for _, host in ipairs(consultation.hosts) do
    self.compile_s = self.compile_s + 1.3 * host.file.compile_s / runner.clock.costs.cores
  end
  for _, record in ipairs(self.journal:recall("section_rating")) do
    if record.plan == self:plan() then
      self:take(record)
    end
  end
  return self
end

---@return string # what a recorded rating depends on, beside the journal's context
function Rater:plan()
  return self.runner.settings.rating .. " " .. table.concat(self.runner.settings.sections, " ")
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
  local seconds = self.runner.clock.costs.link
  for _, workload in ipairs(self.runner.training) do
    local _, _, extra_s = batch.script(self.consultation, workload, versions + 1)
    seconds = seconds + 1.1 * self.runner.expected[workload.name].wall_s + extra_s
  end
  return seconds
end

---@param runs integer
---@return number
function Rater:room(runs)
  if self.consultation.why then
    return self.whole:room(runs)
  end
  local left_s, size = self.runner.clock:left() - self:run_s(0), self:capacity()
  return math.max(0, left_s) / (self.compile_s + self:run_s(size) / size)
end

---The next batch is not known to compile as sections, so nothing is built ahead.
function Rater.expect() end

---@param subjects peak.Candidate[]
---@return table<integer, peak.Version> # none for those left to whole runs
function Rater:compile(subjects)
  local hosts, orders, places = self.consultation.hosts, {}, {}
  for i, subject in ipairs(subjects) do
    local spelt = candidate.spell(subject, true)
    local beyond_compiling = tablex.find_if(subject, function(made)
      return made.stage ~= "compile" or made.traits.profile
    end)
    places[i] = not beyond_compiling and #orders or nil
    for _, host in ipairs(places[i] and hosts or {}) do
      local words =
        self.builder.compiler:resolve(tablex.insertvalues(tablex.copy(spelt.flags), spelt.files[host.file.path] or {}))
      orders[#orders + 1] = { file = host.file, words = words, sections = text.keys(host.place.sections) }
    end
  end
  local compiled, versions = units.compile(self.builder, orders, self.consultation.known), {}
  for i, place in pairs(places) do
    local own = tablex.sub(compiled, place + 1, place + #hosts)
    local templates, why, compiled_well = program.version(hosts, own)
    if templates then
      local ids = tablex.imap(function(one)
        return one.unit.id
      end, own)
      versions[i] =
        { id = text.digest(table.concat(ids)), templates = templates, label = candidate.describe(subjects[i]) }
    elseif compiled_well and why and not self.said[why] then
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
  for _, section in ipairs(self.runner.settings.rating == "auto" and consultation.sections or {}) do
    local own = errors[section] or {}
    -- A small section may be less precise, since it moves the whole less.
    if own[1] and stats.median(own) * math.sqrt(section.share / MOST_RUNS) > THRESHOLD then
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
  consultation.why = consultant.too_little(self.runner, consultation)
  return changed
end

---Keeps each context's best version against the project's own flags.
---@param result peak.BatchResult
---@param versions peak.Version[]
function Rater:note_winners(result, versions)
  local own = candidate.describe(candidate.NONE)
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
  local late = self:run_s(#versions) > self.runner.clock:left()
  if #versions == 0 or late or self.consultation.why or self.unfit[reference.id] then
    return
  end
  self.runs = self.runs + 1
  local field = tablex.insertvalues({ reference }, versions)
  local result = batch.run(self.builder, self.runner, self.consultation, field, self.runs)
  if result.late or self.runner.clock:left() == 0 then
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
  elseif not result.sampled and not result.failed[1] and self.runner.settings.rating ~= "auto" then
    stop.because(
      "PEAK_RATING=%s does not apply: %s gave too few samples%s. Use PEAK_RATING=auto.",
      self.runner.settings.rating,
      self.consultation.sections[1].name,
      self.runner.settings.rating == "rbr" and "; a call that makes a system call, as I/O does, cannot be re-executed"
        or ""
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
      self.journal:add("section_rating", record)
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

---@param candidates peak.Candidate[]
---@param reference peak.Candidate
---@param precision peak.Precision
---@return peak.Rating[]
function Rater:rate(candidates, reference, precision)
  local whole, consultation = self.whole, self.consultation
  local both = not consultation.why and self:compile({ reference, candidate.NONE }) or {}
  local against = both[1]
  if not against or self.unfit[against.id] or self.runner.clock:left() == 0 then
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
      whole:count(subject)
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
