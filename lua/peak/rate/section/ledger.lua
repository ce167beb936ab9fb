-- The ratings made so far under one choice of methods, for the whole run and for each part of it.
-- A part is a section, or one context of a section. A resumed run finds them in the journal.
local engine = require("peak.rate.section.engine")

local ledgers = {}

---@class peak.Ledger
---@field journal peak.Journal
---@field plan string what a rating depends on, beside the journal's context
---@field baseline string the version with the project's own flags
---@field records table<string, table[]> one for each run, by version and reference
---@field parents table<string, string> each version's next step towards the baseline
---@field flags table<string, string> by version
---@field runs integer
local Ledger = {}
Ledger.__index = Ledger

---@param version string
---@return boolean # whether ratings lead from it to the baseline
function Ledger:is_placed(version)
  return version == self.baseline or self.parents[version] ~= nil
end

---@param record table
function Ledger:take(record)
  local version, key = record.version, record.version .. record.reference
  self.records[key], self.runs = self.records[key] or {}, math.max(self.runs, record.run)
  table.insert(self.records[key], record)
  if version == self.baseline and not self:is_placed(record.reference) then
    self.parents[record.reference], self.flags[record.reference] = version, record.reference_flags
  elseif not self:is_placed(version) and self:is_placed(record.reference) then
    self.parents[version], self.flags[version] = record.reference, record.flags
  end
end

---@param journal peak.Journal
---@param plan string
---@param baseline peak.Version
---@return peak.Ledger
function ledgers.open(journal, plan, baseline)
  local self = setmetatable({ journal = journal, plan = plan, baseline = baseline.id, runs = 0 }, Ledger)
  self.records, self.parents, self.flags = {}, {}, { [baseline.id] = baseline.label }
  for _, record in ipairs(journal:recall("section_rating")) do
    if record.plan == plan then
      self:take(record)
    end
  end
  return self
end

---@param version peak.Version
---@param reference peak.Version
---@param eval peak.Eval of the whole run
---@param parts table<string, peak.Eval>
function Ledger:add(version, reference, eval, parts)
  local record = { plan = self.plan, run = self.runs, version = version.id, reference = reference.id, parts = parts }
  record.log_ratio, record.std_error, record.flags = eval.log_ratio, eval.std_error, version.label
  record.reference_flags = reference.label
  self.journal:add("section_rating", record)
  self:take(record)
end

---@param version string
---@param reference string
---@param part? string the whole run unless given
---@return peak.Eval?
---@return integer # the runs behind it
function Ledger:rating(version, reference, part)
  local evals = {}
  for _, record in ipairs(self.records[version .. reference] or {}) do
    evals[#evals + 1] = not part and record or (record.parts or {})[part]
  end
  return evals[1] and engine.pool(evals), #evals
end

---@param version string
---@param part string
---@return peak.Eval? # against the baseline, through the references between them
function Ledger:standing(version, part)
  if version == self.baseline then
    return { log_ratio = 0, std_error = 0 }
  end
  local parent = self.parents[version]
  local step, rest = parent and self:rating(version, parent, part), parent and self:standing(parent, part)
  local back = parent and self:rating(parent, version, part)
  step = step or (back and { log_ratio = -back.log_ratio, std_error = back.std_error })
  if step and rest then
    return {
      log_ratio = step.log_ratio + rest.log_ratio,
      std_error = math.sqrt(step.std_error ^ 2 + rest.std_error ^ 2),
    }
  end
end

---@param part string
---@return {flags: string, log_ratio: number} # the version whose gain is surest
function Ledger:winner(part)
  local best, surest = { flags = self.flags[self.baseline], log_ratio = 0 }, 0
  for version, flags in pairs(self.flags) do
    local eval = self:standing(version, part)
    if eval and eval.log_ratio - 2 * eval.std_error > surest then
      best, surest = { flags = flags, log_ratio = eval.log_ratio }, eval.log_ratio - 2 * eval.std_error
    end
  end
  return best
end

return ledgers
