-- Rates a field of candidates with as few runs as their differences allow: everyone gets one, and
-- only those who might still win get more.
local race = {}

---A smaller gain is not worth a flag.
race.MARGIN = 0.003
---A rating this precise gets no more runs: what it leaves open is too small to matter.
race.FINEST = 0.0025
---Standard errors for significance: the usual 1.96, raised because a rating is looked at repeatedly.
race.SIGNIFICANT = 2.3
local STAGES = { 1, 2, 4, 8, 16, 32 }
---Standard errors that a gain must show after so many runs, or more runs are better spent elsewhere.
local FUTILE_BELOW = { [2] = 0.3, [4] = 0.9, [8] = 1.5, [16] = 2 }
---A smaller gain would seldom be shown again on the fresh runs that must defend it.
local WORTH_LONG_RACE = 0.007

---@param rating peak.Rating
---@return boolean
function race.is_gain(rating)
  return rating.status == "ok" and rating.log_ratio > math.max(race.MARGIN, race.SIGNIFICANT * rating.std_error)
end

---@param ratings peak.Rating[]
---@param indexes integer[]
local function sort_best_first(ratings, indexes)
  table.sort(indexes, function(a, b)
    return ratings[a].log_ratio > ratings[b].log_ratio or (ratings[a].log_ratio == ratings[b].log_ratio and a < b)
  end)
end

---@param rater peak.Rater
---@param candidates peak.Candidate[]
---@param reference peak.Candidate
---@param survivors fun(ratings: peak.Rating[], ranked: integer[], runs: integer): integer[]
---@return integer[] gains the candidates that beat the reference significantly, best first
---@return peak.Rating[]
local function run(rater, candidates, reference, survivors)
  local ratings, field, gains = {}, {}, {}
  for i in ipairs(candidates) do
    field[i] = i
  end
  for _, runs in ipairs(STAGES) do
    local batch, ranked = {}, {}
    for i, index in ipairs(field) do
      batch[i] = candidates[index]
    end
    for i, rating in ipairs(rater:rate(batch, reference, { runs = runs })) do
      ratings[field[i]] = rating.status == "unrated" and ratings[field[i]] or rating
      ranked[#ranked + 1] = rating.status == "ok" and not rating.same and field[i] or nil
    end
    sort_best_first(ratings, ranked)
    field = survivors(ratings, ranked, runs)
  end
  for i, rating in ipairs(ratings) do
    gains[#gains + 1] = race.is_gain(rating) and i or nil
  end
  sort_best_first(ratings, gains)
  return gains, ratings
end

---@param rating peak.Rating
---@param runs integer
---@return boolean # whether more runs could change the answer to "is it a gain?"
local function is_open(rating, runs)
  local gain, std_error = rating.log_ratio, rating.std_error
  local hopeless = gain + std_error < race.MARGIN
    or gain < (FUTILE_BELOW[runs] or -math.huge) * std_error
    or (runs >= 8 and gain < WORTH_LONG_RACE)
  local proven = runs >= 2 and gain > race.MARGIN + (runs >= 4 and 3 or 6) * std_error
  return not hopeless and not proven and std_error > (runs < 2 and 0 or race.FINEST)
end

---Finds every candidate that beats the reference.
---@param rater peak.Rater
---@param candidates peak.Candidate[]
---@param reference peak.Candidate
---@return integer[] gains best first
---@return peak.Rating[]
function race.significant(rater, candidates, reference)
  return run(rater, candidates, reference, function(ratings, ranked, runs)
    local open = {}
    for _, index in ipairs(ranked) do
      open[#open + 1] = is_open(ratings[index], runs) and index or nil
    end
    return open
  end)
end

---Finds the best of them: one that trails the leader is dropped even if it beats the reference.
---@param rater peak.Rater
---@param candidates peak.Candidate[]
---@param reference peak.Candidate
---@param most_runs? integer
---@return integer[] gains best first
---@return peak.Rating[]
function race.best(rater, candidates, reference, most_runs)
  return run(rater, candidates, reference, function(ratings, ranked, runs)
    local leader, close = ratings[ranked[1]], {}
    for place, index in ipairs(runs < (most_runs or math.huge) and ranked or {}) do
      local rating = ratings[index]
      local near = rating.log_ratio + 1.5 * rating.std_error > leader.log_ratio
      local contends = place > 1 and near and runs < 8 and place <= math.max(2, #candidates // (2 * runs))
      if (contends or place == 1) and (race.is_gain(rating) or is_open(rating, runs)) then
        close[#close + 1] = index
      end
    end
    return (#close > 1 or (close[1] and is_open(ratings[close[1]], runs))) and close or {}
  end)
end

return race
