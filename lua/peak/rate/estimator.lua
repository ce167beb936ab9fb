-- Turns samples into ratings. A few pairs say little about their own spread, so it pools the spread of all.
local candidate = require("peak.toolchain.candidate")
local stats = require("peak.stats")

local estimators = {}

---How many samples the machine's usual noise is worth, beside a candidate's own spread.
local PRIOR_SAMPLES = 4
---Standard errors from which one workload is taken to gain more than another.
local TILT_ERRORS = 2

---@class peak.Estimator
---@field clock peak.Clock is told the noise
---@field spreads table<string, {squares: number, degrees: integer}> what each series has added so far
---@field squares number
---@field degrees number
local Estimator = {}
Estimator.__index = Estimator

---@param noise number the deviation of one round, as calibration found it
---@param clock peak.Clock
---@return peak.Estimator
function estimators.new(noise, clock)
  local self = { clock = clock, spreads = {}, squares = PRIOR_SAMPLES * noise ^ 2, degrees = PRIOR_SAMPLES }
  return setmetatable(self, Estimator)
end

---@return number # standard deviation of one round's log ratio, from all rounds so far
function Estimator:noise()
  return math.sqrt(self.squares / self.degrees)
end

---@param key string
---@param values number[]
---@return number mean
---@return number std_error
function Estimator:estimate(key, values)
  local mean, squares = stats.moments(values)
  local counted = self.spreads[key] or { squares = 0, degrees = 0 }
  if #values - 1 > counted.degrees then
    -- One wild candidate must not make every other look uncertain.
    local capped = math.min(squares, 9 * (#values - 1) * math.max(self:noise(), 0.005) ^ 2)
    self.squares = self.squares + capped - counted.squares
    self.degrees = self.degrees + #values - 1 - counted.degrees
    self.spreads[key] = { squares = capped, degrees = #values - 1 }
    self.clock:tell({ noise = self:noise() })
  end
  return mean, math.sqrt((PRIOR_SAMPLES * self:noise() ^ 2 + squares) / (PRIOR_SAMPLES + #values - 1) / #values)
end

---@param by_workload number[][]
---@param std_error number of their pooled mean
---@return number[] # as in peak.Rating
local function tilts_of(by_workload, std_error)
  local tilts, pooled = {}, stats.moments(stats.pool(by_workload))
  for i, values in ipairs(by_workload) do
    local tilt = stats.moments(values) - pooled
    tilts[i] = math.abs(tilt) > TILT_ERRORS * std_error * math.sqrt(#by_workload - 1) and tilt or 0
  end
  return tilts
end

---@param samples peak.Samples
---@param reference peak.Candidate
---@param precision peak.Precision
---@return peak.Rating
function Estimator:rating(samples, reference, precision)
  local rating = { status = samples.status, detail = samples.detail, same = samples.same, log_ratio = 0, std_error = 0 }
  rating.compile_s, rating.culprit = samples.compile_s, samples.culprit
  if samples.status == "ok" and not samples.same then
    local values = stats.pool(samples.by_workload)
    local key = samples.program.id .. candidate.key(reference) .. (precision.series or "")
    rating.pairs = #values
    if #values > 2 then
      values = precision.trim and stats.trim(values) or stats.tame(values, 2.5 * math.max(self:noise(), 0.004))
    end
    rating.log_ratio, rating.std_error = self:estimate(key, values)
    rating.tilts = samples.by_workload[2] and tilts_of(samples.by_workload, rating.std_error)
  end
  return rating
end

return estimators
