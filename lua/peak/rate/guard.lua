-- Stands between every search and its rater. When a candidate fails, it finds the fewest choices that
-- cause the failure, names them, and from then on fails any candidate that has them without trying it.
-- A failure belongs to a choice at its scope: a macro that breaks one file alone may work on all.
local candidate = require("peak.toolchain.candidate")
local stop = require("peak.stop")
local tablex = require("pl.tablex")

local guard = {}

---@class peak.Rejection
---@field culprits peak.Candidate they fail together
---@field reason peak.Failure
---@field detail string?

---@class peak.Tried what a build, a rating or a check says of a candidate
---@field status peak.Status
---@field detail? string why it failed
---@field culprit? string the id of the choice that failed, if no other can have

---@alias peak.Trial fun(subject: peak.Candidate): peak.Tried

---@class peak.Guard: peak.Rater
---@field inner peak.Rater
---@field rejected peak.Rejection[]
---@field rebuilds_alike boolean? a second build of the baseline gives the same output
---@field report fun(rejection: peak.Rejection)
local Guard = {}
Guard.__index = Guard

---@param inner peak.Rater
---@param report fun(rejection: peak.Rejection)
---@return peak.Guard
function guard.new(inner, report)
  return setmetatable({ inner = inner, width = inner.width, rejected = {}, report = report }, Guard)
end

---@param inner peak.Rater
---@return peak.Guard # of another rater, that knows of the same failures
function Guard:around(inner)
  return tablex.update(guard.new(inner, self.report), { rejected = self.rejected })
end

---@param status peak.Status
---@return boolean
function guard.is_failure(status)
  return status ~= "ok" and status ~= "unrated"
end

---@param runs integer
---@return number
function Guard:room(runs)
  return self.inner:room(runs)
end

---@param subject peak.Candidate
---@return peak.Rejection?
function Guard:objection(subject)
  for _, rejection in ipairs(self.rejected) do
    local ids = {}
    for _, culprit in ipairs(rejection.culprits) do
      ids[culprit.id] = true
    end
    local present = tablex.filter(subject, function(made)
      return ids[made.id]
    end)
    if #present == #rejection.culprits and #candidate.without(present, rejection.culprits) == 0 then
      return rejection
    end
  end
end

---@param subject peak.Candidate
---@return peak.Candidate # less the last choice of each rejected combination
function Guard:repair(subject)
  local rejection = self:objection(subject)
  local parts = rejection and candidate.parts(rejection.culprits)
  return parts and self:repair(candidate.without(subject, parts[#parts])) or subject
end

---Junker's QuickXplain: a minimal failing subset in about k log n trials, for k culprits among n.
---@param fails fun(parts: peak.Candidate[]): boolean
---@param kept peak.Candidate[] present in every trial
---@param suspects peak.Candidate[] fail, together with `kept`
---@param test_kept boolean
---@return peak.Candidate[]
local function explain(fails, kept, suspects, test_kept)
  if test_kept and fails(kept) then
    return {}
  elseif #suspects == 1 then
    return suspects
  end
  local front, back = tablex.sub(suspects, 1, #suspects // 2), tablex.sub(suspects, #suspects // 2 + 1)
  local from_back = explain(fails, tablex.insertvalues(tablex.copy(kept), front), back, true)
  local from_front = explain(fails, tablex.insertvalues(tablex.copy(kept), from_back), front, #from_back > 0)
  return tablex.insertvalues(from_front, from_back)
end

---Like `reject`, without a report.
---@param culprits peak.Candidate
---@param failure peak.Tried
function Guard:bar(culprits, failure)
  table.insert(self.rejected, { culprits = culprits, reason = failure.status, detail = failure.detail })
end

---@param culprits peak.Candidate
---@param failure peak.Tried
function Guard:reject(culprits, failure)
  self:bar(culprits, failure)
  self.report(self.rejected[#self.rejected])
end

---A trial that there is no time for counts as passed, which leaves more choices accused, never fewer.
---@param subject peak.Candidate
---@param failure peak.Tried
---@param trial peak.Trial
function Guard:isolate(subject, failure, trial)
  local suspects = tablex.filter(candidate.parts(subject), function(part)
    return (failure.culprit or part[1].id) == part[1].id
  end)
  ---@param parts peak.Candidate[]
  ---@return peak.Candidate
  local function only(parts)
    return candidate.without(subject, tablex.reduce(candidate.without, parts, subject))
  end
  local culprits = explain(function(parts)
    local result = not self:objection(only(parts)) and trial(only(parts)) or { status = "unrated" }
    failure = guard.is_failure(result.status) and result or failure
    return failure == result
  end, {}, suspects, false)
  self:reject(only(culprits), failure)
end

---Slow compiling comes by degrees: many choices add a little, and to show which of them pass the limit together
---would take a dozen builds that nearly do. So the half that is slower to compile is followed down to one choice.
---@param subject peak.Candidate
---@param suspects peak.Candidate[] parts of it
---@return peak.Candidate
function Guard:slowest(subject, suspects)
  if #suspects == 1 then
    return suspects[1]
  end
  local halves = { tablex.sub(suspects, 1, #suspects // 2), tablex.sub(suspects, #suspects // 2 + 1) }
  local trials, seconds = {}, { 0, 0 }
  for i = 1, 2 do
    trials[i] = tablex.reduce(candidate.without, halves[3 - i], subject)
    if seconds[1] < math.huge then
      seconds[i] = self.inner:rate({ trials[i] }, candidate.NONE, { runs = 1 })[1].compile_s or 0
    end
  end
  local slower = seconds[1] > seconds[2] and 1 or 2
  return self:slowest(trials[slower], halves[slower])
end

---A build that compiles in the time of day would make every flag look guilty.
function Guard:control()
  local rating = self.inner:rate({ candidate.parse({ flags = { "-D_PEAK_CONTROL" } }) }, {}, { runs = 1 })[1]
  if rating.status == "wrong_output" then
    stop.because(
      "the output differs between two builds with the project's own flags:\n    %s\nDrop that part with PEAK_FILTER.",
      rating.detail
    )
  end
  self.rebuilds_alike = true
end

---@param subject peak.Candidate
---@param rating peak.Rating
---@param reference peak.Candidate
function Guard:investigate(subject, rating, reference)
  -- Padding alone is not a flag's fault, and the project's own flags are not on trial.
  local on_trial = #subject > 0 and not candidate.having(subject, "internal") and not self:objection(subject)
  local added = on_trial and rating.compile_s == math.huge and candidate.parts(candidate.without(subject, reference))
  if added and added[1] then
    self:reject(self:slowest(subject, added), rating)
  elseif on_trial and guard.is_failure(rating.status) then
    if rating.status == "wrong_output" and not self.rebuilds_alike then
      self:control()
    end
    self:isolate(subject, rating, function(reduced)
      return self.inner:rate({ reduced }, candidate.NONE, { runs = 1 })[1]
    end)
  end
end

---@param batch peak.Candidate[]
function Guard:expect(batch)
  self.inner:expect(tablex.filter(batch, function(subject)
    return not self:objection(subject)
  end))
end

---@param candidates peak.Candidate[]
---@param reference peak.Candidate
---@param precision peak.Precision
---@return peak.Rating[]
function Guard:rate(candidates, reference, precision)
  local ratings, taken = {}, 0
  -- In small batches, so that a flag which hangs is found before it is tried many times.
  while taken < #candidates do
    local indexes, batch = {}, {}
    while taken < #candidates and #batch < self.width do
      taken = taken + 1
      local rejection = self:objection(candidates[taken])
      if rejection then
        ratings[taken] = { status = rejection.reason, detail = rejection.detail, log_ratio = 0, std_error = 0 }
      else
        indexes[#indexes + 1], batch[#batch + 1] = taken, candidates[taken]
      end
    end
    self:expect(table.move(candidates, taken + 1, math.min(#candidates, taken + self.width), 1, {}))
    for i, rating in ipairs(self.inner:rate(batch, reference, precision)) do
      ratings[indexes[i]] = rating
      self:investigate(batch[i], rating, reference)
    end
  end
  return ratings
end

return guard
