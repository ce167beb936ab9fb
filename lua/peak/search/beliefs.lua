-- What is believed about a set of unknown effects, each a log speed-up: a joint normal distribution, which every
-- measurement of a sum of them narrows (Kalman's update). It knows nothing of candidates.
local beliefs = {}

---A measurement this many deviations from what was expected shows that the priors were too narrow.
local SURPRISE = 3
---An effect whose variance a measurement would change by a smaller share is left as it is, which keeps learning quick.
---Its covariances with the others are still updated, so the beliefs stay consistent (Schmidt, 1966).
local FAINT = 1e-4

---@alias peak.Sum table<integer, integer> how often each effect counts; negative where it is subtracted

---@class peak.Prior a log speed-up, before anything is measured
---@field mean number
---@field deviation number

---@class peak.Beliefs
---@field by_name table<string, integer>
---@field means number[]
---@field priors number[] the variance with which each effect began, and what surprises have added
---@field first_means number[]
---@field covariances table<integer, number>[] without the zeros
---@field lessons {sum: peak.Sum, value: number, variance: number}[] the measurements so far
local Beliefs = {}
Beliefs.__index = Beliefs

---@return peak.Beliefs
function beliefs.new()
  local self = { by_name = {}, means = {}, priors = {}, first_means = {}, covariances = {}, lessons = {} }
  return setmetatable(self, Beliefs)
end

---@param name string
---@param mean number
---@param variance number
---@return integer # the effect of that name, which begins with this prior if it is new
function Beliefs:effect(name, mean, variance)
  if not self.by_name[name] then
    local id = #self.means + 1
    self.by_name[name], self.means[id], self.priors[id], self.covariances[id] = id, mean, variance, { [id] = variance }
    self.first_means[id] = mean
  end
  return self.by_name[name]
end

---@param first peak.Sum
---@param second peak.Sum
---@param sign 1|-1
---@return peak.Sum # the first, plus or minus the second
function beliefs.combine(first, second, sign)
  local sum = {}
  for id, times in pairs(first) do
    sum[id] = times
  end
  for id, times in pairs(second) do
    local total = (sum[id] or 0) + sign * times
    sum[id] = total ~= 0 and total or nil
  end
  return sum
end

---@param sum peak.Sum
---@return number
function Beliefs:mean(sum)
  local total, means = 0, self.means
  for id, times in pairs(sum) do
    total = total + times * means[id]
  end
  return total
end

---@param first peak.Sum
---@param second peak.Sum
---@return number
function Beliefs:covariance(first, second)
  local total = 0
  for id, times in pairs(first) do
    local row = self.covariances[id]
    for other, other_times in pairs(second) do
      total = total + times * other_times * (row[other] or 0)
    end
  end
  return total
end

---@param sum peak.Sum
---@return number
function Beliefs:deviation(sum)
  return math.sqrt(math.max(0, self:covariance(sum, sum)))
end

---@param id integer
---@return number # the square that the effect is expected to have, up to what it began with
function Beliefs:squared_size(id)
  return math.min(self.priors[id], self.means[id] ^ 2 + math.max(0, self.covariances[id][id]))
end

---Starts again from the priors, so that a wider one cannot undo what earlier measurements have settled.
function Beliefs:relearn()
  local lessons = self.lessons
  self.lessons = {}
  for id, variance in ipairs(self.priors) do
    self.means[id], self.covariances[id] = self.first_means[id], { [id] = variance }
  end
  for _, lesson in ipairs(lessons) do
    self:learn(lesson.sum, lesson.value, lesson.variance)
  end
end

---Real gains have heavier tails than a normal prior: one flag may double the speed. So a surprise widens the belief in
---each of `effects`, the more the less is known of it, until they can explain it.
---@param sum peak.Sum what was measured
---@param value number
---@param variance number of the measurement
---@param effects peak.Sum the part of `sum` that is no mere luck
function Beliefs:allow_for(sum, value, variance, effects)
  local expected, squared_miss = self:covariance(sum, sum) + variance, (value - self:mean(sum)) ^ 2
  if squared_miss <= SURPRISE ^ 2 * expected then
    return
  end
  local shares, total = {}, 0
  for id in pairs(effects) do
    shares[id] = math.max(self.covariances[id][id], FAINT * self.priors[id])
    total = total + shares[id]
  end
  for id, share in pairs(shares) do
    self.priors[id] = self.priors[id] + (squared_miss - expected) * share / total
  end
  self:relearn()
end

---@param sum peak.Sum what was measured
---@param value number
---@param variance number of the measurement; above 0
function Beliefs:learn(sum, value, variance)
  table.insert(self.lessons, { sum = sum, value = value, variance = variance })
  local with_sum, ids, values = {}, {}, {}
  for id, times in pairs(sum) do
    for other, covariance in pairs(self.covariances[id]) do
      with_sum[other] = (with_sum[other] or 0) + times * covariance
    end
  end
  local spread, miss = math.max(0, self:covariance(sum, sum)) + variance, value - self:mean(sum)
  local is_moved = {}
  for id, covariance in pairs(with_sum) do
    ids[#ids + 1], values[#ids + 1] = id, covariance
    is_moved[#ids] = sum[id] ~= nil or covariance ^ 2 > FAINT * spread * math.min(self.covariances[id][id], spread)
  end
  for i, id in ipairs(ids) do
    if is_moved[i] then
      local weight, row = values[i] / spread, self.covariances[id]
      self.means[id] = self.means[id] + weight * miss
      for j, other in ipairs(ids) do
        row[other] = (row[other] or 0) - weight * values[j]
        if not is_moved[j] then
          self.covariances[other][id] = row[other]
        end
      end
    end
  end
end

---The gain to expect from an option that is taken only if its gain turns out to lie above `threshold`.
---The normal distribution function is Bowling's logistic approximation (2009), which errs by under 0.0002.
---@param mean number
---@param deviation number
---@param threshold number
---@return number
function beliefs.option(mean, deviation, threshold)
  local z = (mean - threshold) / math.max(deviation, 1e-12)
  local chance = 1 / (1 + math.exp(-1.5976 * z - 0.07056 * z ^ 3))
  return math.max(0, mean * chance + deviation * math.exp(-z * z / 2) / math.sqrt(2 * math.pi))
end

return beliefs
