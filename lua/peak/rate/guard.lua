-- Stands between every search and its rater. When a candidate fails, it finds the fewest flags that
-- cause the failure, names them, and from then on fails any candidate that has them without trying it.
local candidate = require("peak.flags.candidate")
local stop = require("peak.stop")
local tablex = require("pl.tablex")

local guard = {}

---@class peak.Rejection
---@field flags string[] they fail together
---@field reason peak.Failure
---@field detail string?
---@field candidate peak.Candidate the smallest that was seen to fail

---@alias peak.Trial fun(subject: peak.Candidate): {status: string, detail: string?}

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

---@param status string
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
  local present = {}
  for _, part in ipairs(#self.rejected > 0 and candidate.parts(subject) or {}) do
    present[part.flag] = true
  end
  for _, rejection in ipairs(self.rejected) do
    local found = tablex.filter(rejection.flags, function(flag)
      return present[flag]
    end)
    if #found == #rejection.flags then
      return rejection
    end
  end
end

---Takes the last flag of each rejected combination out.
---@param subject peak.Candidate
---@return peak.Candidate
function Guard:repair(subject)
  local rejection = self:objection(subject)
  if not rejection then
    return subject
  end
  local guilty = tablex.filter(candidate.parts(subject), function(part)
    return part.flag == rejection.flags[#rejection.flags]
  end)
  return self:repair(candidate.without(subject, guilty))
end

---Junker's QuickXplain: a minimal failing subset in about k log n trials, for k culprits among n.
---@param fails fun(parts: peak.Part[]): boolean
---@param kept peak.Part[] present in every trial
---@param suspects peak.Part[] fail, together with `kept`
---@param test_kept boolean
---@return peak.Part[]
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

---A trial that there is no time for counts as passed, which leaves more flags accused, never fewer.
---@param subject peak.Candidate
---@param failure {status: string, detail: string?}
---@param trial peak.Trial
function Guard:isolate(subject, failure, trial)
  local parts, smallest = candidate.parts(subject), subject
  local culprits = explain(function(chosen)
    local wanted = tablex.makeset(chosen)
    local reduced = candidate.without(
      subject,
      tablex.filter(parts, function(part)
        return not wanted[part]
      end)
    )
    local result = not self:objection(reduced) and trial(reduced) or { status = "unrated" }
    if guard.is_failure(result.status) then
      failure, smallest = result, reduced
    end
    return guard.is_failure(result.status)
  end, {}, parts, false)
  local flags = tablex.imap(function(part)
    return part.flag
  end, culprits)
  table.insert(self.rejected, { flags = flags, reason = failure.status, detail = failure.detail, candidate = smallest })
  self.report(self.rejected[#self.rejected])
end

---A build that compiles in the time of day would make every flag look guilty.
function Guard:control()
  local rating = self.inner:rate({ candidate.new({ "-D_PEAK_CONTROL" }) }, candidate.new(), { runs = 1 })[1]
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
function Guard:investigate(subject, rating)
  -- Padding alone is not a flag's fault, and the project's own flags are not on trial.
  if
    guard.is_failure(rating.status)
    and not subject.layout
    and not candidate.is_empty(subject)
    and not self:objection(subject)
  then
    if rating.status == "wrong_output" and not self.rebuilds_alike then
      self:control()
    end
    self:isolate(subject, rating, function(reduced)
      return self.inner:rate({ reduced }, candidate.new(), { runs = 1 })[1]
    end)
  end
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
    for i, rating in ipairs(self.inner:rate(batch, reference, precision)) do
      ratings[indexes[i]] = rating
      self:investigate(batch[i], rating)
    end
  end
  return ratings
end

return guard
