-- Cuts a winner down to the choices that earn their place: those whose removal is a significant loss.
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local race = require("peak.search.race")
local tablex = require("pl.tablex")

local minimise = {}

---Up to this many choices are tried one by one; more are first tried in quarters.
local FEW = 16
---Among more removals than this, none gets the longest ratings: those that stay will be rated again.
local CROWD = 6
---Candidates' time that a sweep leaves for acting on what it finds.
local ROOM_TO_ACT = 2

---@param rating peak.Rating of a candidate with some choices taken out
---@return boolean
local function is_needless(rating)
  local doubt = rating.cut_short and 0 or race.SIGNIFICANT * rating.std_error
  return rating.status == "ok" and -rating.log_ratio <= math.max(race.MARGIN, doubt)
end

---Gives more runs only to the removals that are neither clearly a loss nor clearly none.
---@param rater peak.Rater
---@param reduced peak.Candidate[]
---@param current peak.Candidate
---@return peak.Rating[]
local function rate_removals(rater, reduced, current)
  local ratings = rater:rate(reduced, current, { runs = 2 })
  for _, runs in ipairs(#reduced > CROWD and { 4, 8 } or { 4, 8, 14, 30 }) do
    local indexes, batch = {}, {}
    for i, rating in ipairs(ratings) do
      local loss, std_error = -rating.log_ratio, rating.std_error
      local rough = std_error > (runs <= 8 and 0 or runs <= 14 and race.FINEST or 2 * race.FINEST)
      local may_matter = loss + std_error > (runs > 4 and 2 or 1) * race.MARGIN
      if rough and may_matter and loss - 4 * std_error < race.MARGIN then
        indexes[#indexes + 1], batch[#batch + 1] = i, reduced[i]
      end
    end
    for i, rating in ipairs(rater:rate(batch, current, { runs = runs })) do
      ratings[indexes[i]] = rating
    end
  end
  return ratings
end

---@param subject peak.Candidate
---@return peak.Candidate[]
local function parts_but_anchor(subject)
  return candidate.parts(candidate.without(subject, candidate.having(subject, "anchor") or {}))
end

---@param rater peak.Rater
---@param current peak.Candidate
---@param size integer parts in a chunk
---@return peak.Candidate? # nil if every chunk is needed, or time has run out
local function shed(rater, current, size)
  local chunks, reduced, ratings, needless = {}, {}, {}, {}
  for i, part in ipairs(parts_but_anchor(current)) do
    local chunk = (i - 1) // size + 1
    chunks[chunk] = tablex.insertvalues(chunks[chunk] or {}, part)
    reduced[chunk] = candidate.without(current, chunks[chunk])
  end
  -- Most choices are passengers, so after a rough look one careful rating may dispose of them all.
  for _, careful in ipairs({ false, true }) do
    if careful and rater:room(2) < #reduced + ROOM_TO_ACT then
      break
    end
    local bare = current
    ratings, needless =
      careful and rate_removals(rater, reduced, current) or rater:rate(reduced, current, { runs = 2 }), {}
    for i, rating in ipairs(ratings) do
      if is_needless(rating) then
        needless[#needless + 1], bare = i, candidate.without(bare, chunks[i])
      end
    end
    local rating = #needless > 0 and rate_removals(rater, { bare }, current)[1]
    if rating and (is_needless(rating) or rating.status == "unrated") then
      return is_needless(rating) and bare or nil
    end
  end
  -- Each can go, but not all: they stand in for each other, or their small gains add up.
  table.sort(needless, function(a, b)
    return ratings[a].log_ratio > ratings[b].log_ratio or (ratings[a].log_ratio == ratings[b].log_ratio and a > b)
  end)
  local result = reduced[needless[1]]
  for place = 2, #needless do
    local smaller = candidate.without(result, chunks[needless[place]])
    result = is_needless(rate_removals(rater, { smaller }, result)[1]) and smaller or result
  end
  return result
end

---The anchor stays if the code is slower without it where it falls now, or on average wherever it falls.
---@param rater peak.Rater
---@param current peak.Candidate
---@return peak.Candidate
local function weigh_anchor(rater, current)
  local loose = candidate.without(current, candidate.having(current, "anchor") or {})
  if #loose == #current or not is_needless(rate_removals(rater, { loose }, current)[1]) then
    return current
  end
  local ratings, sum, variance = rater:rate(compare.positions(loose), current, { runs = 2 }), 0, 0
  for _, rating in ipairs(ratings) do
    if rating.status ~= "ok" then
      return current
    end
    sum, variance = sum + rating.log_ratio, variance + rating.std_error ^ 2
  end
  return -sum <= math.max(#ratings * race.MARGIN, math.sqrt(variance)) and loose or current
end

---Where time is short, choices are rated in groups; those that there is no time to rate are kept. The anchor goes
---last, so that it steadies the others' ratings.
---@param rater peak.Rater
---@param winner peak.Candidate
---@return peak.Candidate
function minimise.run(rater, winner)
  local size = math.maxinteger
  while true do
    local count = #parts_but_anchor(winner)
    local most_chunks = math.max(ROOM_TO_ACT + 1, math.floor(math.min(count, rater:room(2) - ROOM_TO_ACT)))
    local finest = math.max(1, math.ceil(count / most_chunks))
    size = math.max(finest, math.min(size, count > FEW and (count + 3) // 4 or 1))
    local smaller = shed(rater, winner, size)
    if not smaller and size == finest then
      return weigh_anchor(rater, winner)
    end
    winner, size = smaller or winner, smaller and size or size // 2
  end
end

---Puts each choice that all the hot files have on every command, if that costs nothing. The result is
---shorter, and also covers the code that other inputs make hot.
---@param rater peak.Guard
---@param winner peak.Candidate
---@param hot string[]
---@param forced boolean? there is no other way to deliver them
---@return peak.Candidate
function minimise.widen(rater, winner, hot, forced)
  local wide = winner
  for _, part in ipairs(candidate.parts(winner)) do
    if part[1].scope and #part == #hot then
      wide = candidate.with(wide, { tablex.difference(part[1], { scope = true }) })
    end
  end
  if forced or wide == winner then
    return rater:repair(wide)
  end
  local rating = rater:rate({ wide }, winner, { runs = 6 })[1]
  return rating.status == "ok" and rating.log_ratio > -race.MARGIN - rating.std_error and wide or winner
end

return minimise
