-- Rates candidates by their hot sections, many in one run. It never fails a candidate itself: one
-- that it cannot compile, place or run is handed to the whole-program rater, whose word is final.
local candidate = require("peak.toolchain.candidate")
local consultant = require("peak.rate.section.consultant")
local functions = require("peak.rate.section.functions")
local progress = require("peak.progress")
local review = require("peak.rate.section.review")
local samplers = require("peak.rate.section.sampler")
local tablex = require("pl.tablex")
local text = require("peak.text")
local versions = require("peak.rate.section.versions")

local rater = {}

---After this many candidates that fail only when instrumented, sections are given up.
local MOST_FALSE_ALARMS = 3
---How much longer than the baseline a version is taken to compile.
local COMPILE_FACTOR = 1.3
---The deviation of a rating from what whole runs show, however many samples it has: this, and this share of its size.
local BIAS, BIAS_SHARE = 0.01, 0.2

---@class peak.Seen a comparison that was rated
---@field subject peak.Candidate
---@field reference peak.Candidate
---@field ids string[] of their versions
---@field only peak.Section? the other functions ran other candidates

---@class peak.SectionRater: peak.Rater
---@field whole peak.Whole
---@field sampler peak.SectionSampler
---@field consultation peak.Consultation
---@field seen table<string, peak.Seen>
---@field rated integer comparisons that have passed `check`
---@field false_alarms integer
---@field is_asked_for boolean by PEAK_RATING or PEAK_SECTIONS
---@field compile_s number wall time to compile one candidate
local Rater = {}
Rater.__index = Rater

---@param whole peak.Whole
---@param builder peak.Builder
---@param runner peak.Runner
---@param heat peak.Heat
---@param journal peak.Journal
---@return peak.SectionRater? # nil if whole runs are to be used
function rater.new(whole, builder, runner, heat, journal)
  local consultation = consultant.consult(builder, runner, heat, journal)
  local sampler = samplers.new(builder, runner, consultation, journal)
  if not sampler then
    return consultation.wanted and progress.note("rating by whole runs: %s", consultation.why) or nil
  end
  local self = { whole = whole, sampler = sampler, consultation = consultation, width = samplers.WIDTH }
  self.seen, self.rated, self.false_alarms, self.compile_s = {}, 0, 0, 0
  for _, host in ipairs(consultation.hosts) do
    self.compile_s = self.compile_s + COMPILE_FACTOR * host.file.compile_s / runner.clock.costs.cores
  end
  self.is_asked_for = runner.settings.rating ~= "auto" or #runner.settings.sections > 0
  return setmetatable(self, Rater)
end

---@return peak.FunctionRater? # nil unless several functions are rated
function Rater:by_function()
  local view = functions.rater(self)
  return not self.consultation.why and view.functions[2] and view or nil
end

---@param base peak.Candidate
---@return boolean # whether flags on top of it are rated by sections
function Rater:can_rate(base)
  return not self.consultation.why and versions.comparable(self.consultation, base, base)
end

---@param count integer
---@return number # seconds to compile so many candidates, and rate them once
function Rater:batch_s(count)
  local runs = math.ceil(count / self.sampler:capacity())
  return count * self.compile_s + runs * self.sampler:run_s(math.ceil(count / runs))
end

---It needs only `batch_s`, so a scripted rater can have it too.
---@param self peak.SectionRater
---@param most integer
---@param seconds number
---@return integer # the largest batch that can be compiled and rated in that time
function rater.batch_within(self, most, seconds)
  local count = most
  while count > 0 and self:batch_s(count) > seconds do
    count = count - 1
  end
  return count
end
Rater.batch_within = rater.batch_within

---@return number # seconds for one more candidate in a full batch
function Rater:each_s()
  return self:batch_s(self.width) / self.width
end

---@param runs integer
---@return number
function Rater:room(runs)
  if self.consultation.why then
    return self.whole:room(runs)
  end
  return math.max(0, (self.whole.clock:left() - self.sampler:run_s(0)) / self:each_s())
end

---The next batch is not known to compile as sections, so nothing is built ahead.
function Rater.expect() end

---@param candidates peak.Candidate[]
---@param reference peak.Candidate
---@param runs integer
---@return table<integer, peak.Version> # none for those left to whole runs
---@return peak.Version? # the reference's; nil if all are left to whole runs
function Rater:sample(candidates, reference, runs)
  local builder, consultation = self.sampler.builder, self.consultation
  local against = not consultation.why and versions.compile(builder, consultation, { reference }, reference)[1]
  if not against or self.sampler.unfit[against.id] or self.whole.clock:left() == 0 then
    return {}, nil
  end
  local compiled = versions.compile(builder, consultation, candidates, reference)
  self.sampler:converge(self.sampler:with_baseline(compiled, against), against, runs)
  return compiled, against
end

---Checks the boldest of the new ratings against whole runs, if a check is due. Where they disagree,
---the section that weighs most in that rating goes on to its next method.
---@param candidates peak.Candidate[]
---@param reference peak.Candidate
---@param compiled table<integer, peak.Version>
---@param against peak.Version
---@return boolean # whether the ratings stand
function Rater:check(candidates, reference, compiled, against)
  local ledger, new = self.sampler.ledger, {}
  for i, version in pairs(compiled) do
    new[i] = not self.seen[version.id .. against.id] and ledger:rating(version.id, against.id) or nil
  end
  if not next(new) then
    return true
  end
  local i = review.boldest(new)
  local due = self.sampler.may_give_way and review.is_due(self.rated, tablex.size(new))
  local truth = due and review.contradiction(self.whole, candidates[i], reference, new[i])
  if truth then
    local weights = tablex.imap(function(section)
      local eval = ledger:rating(compiled[i].id, against.id, consultant.part(section))
      return section.share * (review.THRESHOLD + math.abs(eval and eval.log_ratio or 0))
    end, self.consultation.sections)
    local section = self.consultation.sections[tablex.find(weights, math.max(table.unpack(weights)))]
    local figures = text.gain(new[i].log_ratio) .. " against " .. text.gain(truth.log_ratio)
    self.sampler:give_way(section, ("disagreed with whole runs (%s)"):format(figures))
    return false
  end
  self.rated = self.rated + tablex.size(new)
  for place in pairs(new) do
    local ids = { compiled[place].id, against.id }
    self.seen[table.concat(ids)] = { subject = candidates[place], reference = reference, ids = ids }
  end
  return true
end

---@param version peak.Version? that whole runs have found to work
---@param subject peak.Candidate
function Rater:acquit(version, subject)
  local sampler = self.sampler
  if version and sampler.suspects[version.id] then
    sampler.suspects[version.id], self.false_alarms = nil, self.false_alarms + 1
    progress.say("rating %s by whole runs: %s", candidate.describe(subject), sampler.unfit[version.id])
  end
  if self.false_alarms >= MOST_FALSE_ALARMS and not self.consultation.why then
    sampler:give_up("versions that work alone fail side by side")
  end
end

---@param candidates peak.Candidate[]
---@param reference peak.Candidate
---@param precision peak.Precision
---@return peak.Rating[]
function Rater:rate(candidates, reference, precision)
  local compiled, against = self:sample(candidates, reference, precision.runs)
  local by_whole_runs = tablex.merge(precision, { runs = precision.whole_runs }, true)
  if not against or self.consultation.why then
    return self.whole:rate(candidates, reference, by_whole_runs)
  elseif not self:check(candidates, reference, compiled, against) then
    return self:rate(candidates, reference, precision)
  end
  local ratings, left, places, unfit = {}, {}, {}, self.sampler.unfit
  for i, subject in ipairs(candidates) do
    local version = compiled[i]
    local eval = version and self.sampler.ledger:rating(version.id, against.id)
    if version and version.id == against.id then
      ratings[i] = { status = "ok", same = true, log_ratio = 0, std_error = 0 }
    elseif not version or unfit[version.id] or (not eval and unfit[against.id]) then
      left[#left + 1], places[#left + 1] = subject, i
    else
      ratings[i] = tablex.update(eval or { log_ratio = 0, std_error = 0 }, { status = eval and "ok" or "unrated" })
      ratings[i].bias = BIAS + BIAS_SHARE * math.abs(ratings[i].log_ratio)
    end
    if ratings[i] and ratings[i].status == "ok" then
      self.whole:count(subject)
    end
  end
  for i, rating in ipairs(self.whole:rate(left, reference, by_whole_runs)) do
    ratings[places[i]] = rating
    if rating.status == "ok" then
      self:acquit(compiled[places[i]], left[i])
    end
  end
  return ratings
end

return rater
