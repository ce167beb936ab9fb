-- Runs batches of versions until their ratings are precise enough, and keeps each section on a
-- method that works.
local batch = require("peak.rate.section.batch")
local candidate = require("peak.toolchain.candidate")
local consultant = require("peak.rate.section.consultant")
local ledgers = require("peak.rate.section.ledger")
local lineups = require("peak.rate.section.lineup")
local progress = require("peak.progress")
local review = require("peak.rate.section.review")
local schedules = require("peak.rate.section.schedule")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local versions = require("peak.rate.section.versions")

local samplers = {}

---Versions in one run.
samplers.WIDTH = 24
---The samples that a version needs where versions take turns.
local TURNS_EACH = 20

---@class peak.SectionSampler
---@field builder peak.Builder
---@field runner peak.Runner
---@field journal peak.Journal
---@field consultation peak.Consultation
---@field may_give_way boolean no method is forced
---@field baseline peak.Version
---@field ledger peak.Ledger
---@field unfit table<string, string> versions that are left to whole runs, and why
---@field suspects table<string, boolean> those among them that spoiled a run
local Sampler = {}
Sampler.__index = Sampler

---Records the sections as they now stand, with the best flags seen in each context.
function Sampler:publish()
  local consultation = self.consultation
  for _, section in ipairs(consultation.listed) do
    section.winners = nil
    if section.methods[1] == "cbr" and not consultation.why then
      section.winners = tablex.pairmap(function(i, context)
        return tablex.update(self.ledger:winner(consultant.part(section, i)), { context = context.label }), i
      end, section.findings.contexts)
    end
  end
  self.journal:add("sections", { sections = consultant.describe(consultation), why = consultation.why })
end

---Starts a ledger for the present methods, unless an earlier run has already seen one of them fail.
function Sampler:open_ledger()
  local sections = self.consultation.sections
  local plan = text.digest(self.runner.settings.rating .. table.concat(tablex.imap(function(section)
    return consultant.part(section) .. section.methods[1]
  end, sections)))
  self.ledger = ledgers.open(self.journal, plan, self.baseline)
  for _, record in ipairs(self.journal:recall("section_review")) do
    if record.plan == plan and sections[record.section] then
      return self:give_way(sections[record.section], record.fault)
    end
  end
  self:publish()
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param consultation peak.Consultation
---@param journal peak.Journal
---@return peak.SectionSampler? # nil if whole runs are to be used
function samplers.new(builder, runner, consultation, journal)
  local self = { builder = builder, runner = runner, consultation = consultation, journal = journal }
  self.unfit, self.suspects, self.may_give_way = {}, {}, runner.settings.rating == "auto"
  self.baseline = not consultation.why
    and versions.compile(builder, consultation, { candidate.NONE }, candidate.NONE)[1]
  setmetatable(self, Sampler)
  if not self.baseline then
    consultation.why = consultation.why or "the project's own flags give no version of the sections"
    return self:publish()
  end
  for _, section in ipairs(consultation.sections) do
    local method = section.methods[1]:upper()
    progress.say("rating %s (%s, %.0f%% of the time) by %s", section.name, section.file, 100 * section.share, method)
  end
  self:open_ledger()
  return self
end

---@param why string
function Sampler:give_up(why)
  self.consultation.why = why
  progress.note("rating by whole runs from here on: %s", why)
  self:publish()
end

---@param section peak.Section
---@param fault string of its present method
function Sampler:give_way(section, fault)
  local consultation = self.consultation
  local place = tablex.find(consultation.sections, section)
  self.journal:add("section_review", { plan = self.ledger.plan, section = place, fault = fault })
  local given_up = table.remove(section.methods, 1):upper()
  section.why = ("%s; %s %s"):format(section.why, given_up, fault)
  progress.note("%s %s on %s; going on to %s", given_up, fault, section.name, (section.methods[1] or "whl"):upper())
  if not section.methods[1] then
    table.remove(consultation.sections, place)
  end
  local why = consultant.too_little(self.runner, consultation)
  if why then
    return self:give_up(why)
  end
  self:open_ledger()
end

---@return integer # how many versions a run has enough invocations for, the reference aside
function Sampler:capacity()
  local most = samplers.WIDTH
  for _, section in ipairs(self.consultation.sections) do
    local findings, method = section.findings, section.methods[1]
    local samples = method == "cbr" and findings.contexts[1].samples
      or method == "mbr" and #findings.counts // (#findings.averages + 1)
      or method == "avg" and section.calls
    most = math.min(most, samples and math.max(1, samples // TURNS_EACH - 1) or most)
  end
  return most
end

---@param count integer versions
---@return number # seconds to rate them once
function Sampler:run_s(count)
  local seconds, lineup = self.runner.clock.costs.link, lineups.full(self.consultation.sections, count + 1)
  for _, workload in ipairs(self.runner.training) do
    local schedule = schedules.new(self.runner, self.consultation, workload, lineup)
    seconds = seconds + 1.1 * schedule.part * self.runner.expected[workload.name].wall_s + schedule.extra_s
  end
  return seconds
end

---@param result peak.BatchResult
---@param tries integer runs of this batch so far
---@return "stands"|"doubtful"|"gave way" # doubtful: another run must show whether the machine was only busy
function Sampler:review(result, tries)
  local rating, sections, finding = self.runner.settings.rating, self.consultation.sections, "stands"
  if not self.may_give_way and result.is_starved and not result.failed[1] then
    stop.because(
      "PEAK_RATING=%s does not apply: %s gave too few samples%s. Use PEAK_RATING=auto.",
      rating,
      sections[1].name,
      rating == "rbr" and "; a call that makes a system call, as I/O does, cannot be re-executed" or ""
    )
  end
  for _, section in ipairs(tablex.copy(sections)) do
    local fault, may_pass = review.fault(section, result.by_section[section])
    if may_pass and tries < review.MOST_RUNS then
      finding = finding == "stands" and "doubtful" or finding
    elseif fault and self.may_give_way and not self.consultation.why then
      self:give_way(section, fault)
      finding = "gave way"
    elseif fault and not self.may_give_way then
      progress.note("%s %s on %s, so ratings may be wrong. Use PEAK_RATING=auto.", rating:upper(), fault, section.name)
    end
  end
  return finding
end

---One run's worth of samples for each version. A spoiled run is repeated without the version that
---it died in, or else in halves. One that is too imprecise is repeated as it was.
---@param wanted peak.Version[]
---@param reference peak.Version
---@param tries? integer with this one
function Sampler:measure(wanted, reference, tries)
  local clock = self.runner.clock
  if #wanted == 0 or self.consultation.why or self.unfit[reference.id] or self:run_s(#wanted) > clock:left() then
    return
  end
  self.ledger.runs = self.ledger.runs + 1
  local field = tablex.insertvalues({ reference }, wanted)
  local result = batch.run(self.builder, self.runner, self.consultation, field, self.ledger)
  if result.late or clock:left() == 0 then
    return
  end
  for place, version in ipairs(field) do
    if result.failed[place] or (result.trouble and place == 2 and #wanted == 1 and not result.failed[1]) then
      self.unfit[version.id], self.suspects[version.id] = result.trouble or "it crashed or hung", true
    end
  end
  if result.trouble then
    local rest = tablex.filter(wanted, function(version)
      return not self.unfit[version.id]
    end)
    local half = #rest < #wanted and #rest or #rest // 2
    self:measure(tablex.sub(rest, 1, half), reference)
    return self:measure(tablex.sub(rest, half + 1), reference)
  end
  local finding = self:review(result, tries or 1)
  if finding == "doubtful" then
    self:measure(wanted, reference, (tries or 1) + 1)
  elseif finding == "stands" then
    for place = 2, #field do
      if result.evals[place] then
        self.ledger:add(field[place], reference, result.evals[place], result.parts[place])
      else
        self.unfit[field[place].id] = self.unfit[field[place].id] or "its sections gave too few samples"
      end
    end
    self:publish()
  end
end

---@param compiled table<integer, peak.Version>
---@param reference peak.Version
---@return table<integer, peak.Version> # with the baseline, if the reference is not yet rated against it. The sections'
---weights in the whole run depend on what the reference has gained.
function Sampler:with_baseline(compiled, reference)
  local is_needed = next(compiled) and not self.ledger:is_placed(reference.id)
  return tablex.merge(compiled, { [0] = is_needed and self.baseline or nil }, true)
end

---Grows each version's window, a run at a time, until its rating is precise enough.
---@param compiled table<integer, peak.Version>
---@param reference peak.Version
---@param runs integer
function Sampler:converge(compiled, reference, runs)
  local threshold, ledger = review.THRESHOLD * math.min(1, 2 / math.sqrt(runs)), self.ledger
  for round = 1, math.min(review.MOST_RUNS, runs) do
    local wanted, listed = {}, { [reference.id] = true }
    for _, i in ipairs(text.keys(compiled)) do
      local id = compiled[i].id
      local eval, made = ledger:rating(id, reference.id)
      if (not eval or (made < round and eval.std_error > threshold)) and not listed[id] and not self.unfit[id] then
        wanted[#wanted + 1], listed[id] = compiled[i], true
      end
    end
    local size = self:capacity()
    for first = 1, #wanted, size do
      self:measure(tablex.sub(wanted, first, first + size - 1), reference)
      if self.ledger ~= ledger then -- a method gave way, and its ratings went with it
        return self:converge(compiled, reference, runs)
      end
    end
  end
end

return samplers
