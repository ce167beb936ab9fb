-- Judges the methods while they are in use. One gives way to the next if its ratings are too
-- imprecise, if its model does not fit, or if whole runs contradict it.
local candidate = require("peak.toolchain.candidate")
local stats = require("peak.stats")
local tablex = require("pl.tablex")

local review = {}

---A rating has converged at this standard error; its window grows by at most MOST_RUNS runs.
review.THRESHOLD, review.MOST_RUNS = 0.01, 3
---Beyond this VAR, MBR's model misses the time of a call by a third, which is more than noise does.
local MOST_VAR = 0.1
---Sections and whole runs may differ by this much, by this share of the effect, and by so many standard errors.
local TOLERANCE, TOLERATED_SHARE, TOLERATED_ERRORS = 0.02, 0.25, 2.5
---It takes a pair of whole runs in each of so many layouts to convict.
local LAYOUTS = 4
---So many ratings cost about as much as the pairs of two checks.
local SECOND_CHECK = 72

---@param section peak.Section
---@param evals peak.Eval[] one run's, a version with too few samples as an infinite error
---@return string? # what is wrong with its method
---@return boolean? # a busy spell of the machine could explain it
function review.fault(section, evals)
  local function median(field)
    return stats.median(tablex.imap(function(eval)
      return eval[field] or 0
    end, evals))
  end
  if #evals == 0 then
    return nil
  elseif median("var") > MOST_VAR then
    return ("does not fit (VAR %.2f)"):format(median("var"))
  end
  -- A small section may be less precise, since it moves the whole less.
  if median("std_error") * math.sqrt(section.share / review.MOST_RUNS) > review.THRESHOLD then
    return "did not converge", median("std_error") < math.huge
  end
end

---The first batch is checked, and then one whenever the ratings have tripled, so a long search spends ever less on it.
---@param before integer ratings that stand
---@param added integer by the batch
---@return boolean
function review.is_due(before, added)
  local mark = SECOND_CHECK
  while mark <= before do
    mark = 3 * mark
  end
  return before == 0 or before + added >= mark
end

---@param evals table<integer, peak.Eval>
---@return integer # the gain that a search would adopt; if there is none, the largest effect
function review.boldest(evals)
  local function weight(eval)
    return math.abs(eval.log_ratio) + (eval.log_ratio > TOLERANCE and 1000 or 0)
  end
  local found = next(evals)
  for i, eval in pairs(evals) do
    found = weight(eval) > weight(evals[found]) and i or found
  end
  return found
end

---@param rating {log_ratio: number, std_error: number} by whole runs
---@param eval peak.Eval by sections
---@return boolean
local function differs(rating, eval)
  local allowed = TOLERANCE
    + TOLERATED_SHARE * math.max(math.abs(rating.log_ratio), math.abs(eval.log_ratio))
    + TOLERATED_ERRORS * math.sqrt(rating.std_error ^ 2 + eval.std_error ^ 2)
  return math.abs(rating.log_ratio - eval.log_ratio) > allowed
end

---Whole runs also see where the code happens to lie, which no section does. So they convict only over several layouts.
---@param whole peak.Rater
---@param subject peak.Candidate
---@param reference peak.Candidate
---@param eval peak.Eval by sections
---@return {log_ratio: number}? # by whole runs, if they disagree
function review.contradiction(whole, subject, reference, eval)
  local values = {}
  for layout = 0, LAYOUTS - 1 do
    local ours = layout == 0 and subject or candidate.padded(subject, layout)
    local theirs = layout == 0 and reference or candidate.padded(reference, layout)
    local rating = whole:rate({ ours }, theirs, { runs = 1 })[1]
    if rating.status ~= "ok" or rating.cut_short or (layout == 0 and not differs(rating, eval)) then
      return nil
    end
    table.insert(values, rating.log_ratio)
  end
  local found = assert(stats.interval(values))
  local rating = { log_ratio = found.mean, std_error = found.std_error }
  return differs(rating, eval) and rating or nil
end

return review
