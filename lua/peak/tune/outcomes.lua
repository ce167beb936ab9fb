-- What became of each lever, for the summary, the report and result.json.
local candidate = require("peak.toolchain.candidate")
local levers = require("peak.toolchain.levers")
local stats = require("peak.stats")
local text = require("peak.text")

local outcomes = {}

---Enough for an interval, and little beside the builds that a lever costs.
local PAIRS = 4
---Of a lever's several choices, the one that got furthest speaks for it.
local PROGRESS = { not_tried = 1, failed = 2, lost = 3 }

---@class peak.Outcome
---@field outcome "kept"|"lost"|"failed"|"not_allowed"|"not_tried"
---@field gain peak.Estimate? over the best candidate without it
---@field reason string?

---@class peak.Outcomes
---@field rater peak.Sampler
---@field by_name table<string, peak.Outcome>
local Outcomes = {}
Outcomes.__index = Outcomes

---@param space peak.Space
---@param rater peak.Sampler
---@return peak.Outcomes
function outcomes.new(space, rater)
  local by_name = {}
  for name, obstacle in pairs(space.obstacles) do
    by_name[name] = { outcome = "not_tried", reason = obstacle }
  end
  return setmetatable({ rater = rater, by_name = by_name }, Outcomes)
end

---@param made peak.Factor of a lever, or else passed over
---@param outcome "lost"|"failed"|"not_tried"
---@param reason string?
---@param gain? peak.Estimate
function Outcomes:note(made, outcome, reason, gain)
  local known = self.by_name[made.lever]
  local further = not known or PROGRESS[outcome] > PROGRESS[known.outcome]
  if made.lever and (further or (gain and known.gain and gain.mean > known.gain.mean)) then
    self.by_name[made.lever] = { outcome = outcome, reason = reason, gain = gain }
  end
end

---A lever counts as lost until it is found in the result.
---@param made peak.Factor
---@param subject peak.Candidate with it
---@param best peak.Candidate so far
function Outcomes:rate(made, subject, best)
  local samples = made.lever and self.rater:sample({ subject }, best, { runs = PAIRS })[1]
  if samples then
    local gain = stats.interval(stats.pool(samples.by_workload))
    local reason = samples.same and "it gives the same code" or "it is no clear gain"
    self:note(made, "lost", gain and gain.low > 0 and "it is not in the confirmed result" or reason, gain)
  end
end

---@param result peak.Candidate
---@param contributions peak.Contribution[]
---@param journal peak.Journal
function Outcomes:conclude(result, contributions, journal)
  for i, part in ipairs(candidate.parts(result)) do
    for _, name in ipairs(levers.answers("needed", part)) do
      local gain = (contributions[i] or {}).gain
      self.by_name[name] = { outcome = "kept", gain = gain, reason = not gain and "the flags in force need it" or nil }
    end
  end
  for _, name in ipairs(text.keys(self.by_name)) do
    local known = self.by_name[name]
    journal:add("lever", { name = name, outcome = known.outcome, gain = known.gain, reason = known.reason })
  end
end

return outcomes
