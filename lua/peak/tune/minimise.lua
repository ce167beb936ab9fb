-- Cuts a winner down to the choices that show a gain on fresh runs. What there is no time to defend is left out.
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local factor = require("peak.toolchain.factor")
local guard = require("peak.rate.guard")
local progress = require("peak.progress")
local race = require("peak.search.race")
local stats = require("peak.stats")
local tablex = require("pl.tablex")

local minimise = {}

---Pairs after which a contest is looked at. After the first look they are spread over the layouts.
local LOOKS, LAYOUTS = { 4, 8, 16, 32 }, 4
---A choice must gain this much to be worth a maintainer's attention.
local LEAST_GAIN = 0.004
---Under this standard error a measure does not vary at all, as a size does not.
local EXACT = 1e-9

---@class peak.Court all that minimising needs
---@field rater peak.Sampler
---@field series string names the fresh runs
---@field prepare peak.Prepare
---@field witnesses peak.Witnesses

---@class peak.Contest
---@field outcome "gains"|"needless"|"unrated"
---@field gain peak.Estimate? nil if it was not rated, or the program fails without the choices

---@class peak.Contribution
---@field flag string
---@field files string[]?
---@field about string?
---@field gain peak.Estimate?

---@param court peak.Court
---@param sides peak.Witness
---@param runs integer
---@param layouts integer
---@return number[] # log ratios in favour of `with`
---@return peak.Samples # of the code as it lies
local function gains_of(court, sides, runs, layouts)
  local values, as_it_lies = {}, nil
  for layout = 0, layouts - 1 do
    local with, without = sides.with, sides.without
    if layout > 0 then
      with, without = candidate.padded(with, layout), candidate.padded(without, layout)
    end
    local samples = court.rater:sample({ without }, with, { runs = runs // layouts, series = court.series })[1]
    for _, value in ipairs(stats.pool(samples.by_workload)) do
      table.insert(values, -value)
    end
    as_it_lies = as_it_lies or samples
  end
  return values, as_it_lies
end

---Any choice moves the code, so a gain that placement could explain must hold on average over several layouts.
---@param court peak.Court
---@param sides peak.Witness
---@param rough? boolean a gain defends nothing, and only leads to a closer look
---@return peak.Contest
local function contest(court, sides, rough)
  local links_slowly = candidate.having(sides.with, "relinks_whole") or candidate.having(sides.without, "relinks_whole")
  local layouts, gain = links_slowly and 1 or LAYOUTS, nil
  for look, runs in ipairs(LOOKS) do
    local values, samples = gains_of(court, sides, runs, look == 1 and 1 or layouts)
    if samples.same or guard.is_failure(samples.status) then
      return { outcome = samples.same and "needless" or "gains" }
    end
    gain = stats.interval(values)
    if not gain then
      return { outcome = "unrated" }
    end
    local final = gain.std_error < EXACT or #values < runs or look == #LOOKS
    local beyond = look == 1 and not (final or rough) and compare.PLACEMENT_USUAL or 0
    if gain.low > beyond and gain.mean >= LEAST_GAIN then
      return { outcome = "gains", gain = gain }
    elseif final or gain.mean + gain.std_error < LEAST_GAIN or (look > 2 and gain.mean < gain.std_error) then
      break
    end
  end
  return { outcome = "needless", gain = gain }
end

---@param court peak.Court
---@param current peak.Candidate
---@param parts peak.Candidate[]
---@return peak.Candidate? # nil if it needs a profile of its own, and gets none
local function reduced(court, current, parts)
  local rest = tablex.reduce(candidate.without, parts, current)
  return parts[1][1].traits.switches_compiler and court.witnesses.own_best or (court.prepare(rest))
end

---With no time for a build of the whole program, a choice can go only by a return to something that is built.
---Where not all of them can go, the last is tried alone.
---@param court peak.Court
---@param current peak.Candidate
---@param parts peak.Candidate[] that there was no time to defend
---@return peak.Candidate
local function give_up(court, current, parts)
  local rest, defended = tablex.reduce(candidate.without, parts, current), court.witnesses.defended
  local is_quick = parts[1][1].scope and not candidate.having(rest, "relinks_whole")
  local left = is_quick and rest or court.witnesses:within(rest)
  local lost = tablex.find_if(candidate.without(rest, left), function(made)
    return defended[made.id]
  end)
  if not lost then
    progress.note("some choices were left out, since there was no time to show that they pay. Raise PEAK_BUDGET.")
    return left
  elseif #parts > 1 then
    return give_up(court, current, { parts[#parts] })
  end
  local id = parts[1][1].id
  defended[id] = { outcome = "unrated" }
  local format = "%s may be needless, but there was no time to build the other choices without it. Raise PEAK_BUDGET."
  progress.note(format, id)
  return current
end

---Takes all of `parts` out; if that is a loss, half of them, and so on until some are gone or one is defended.
---@param court peak.Court
---@param current peak.Candidate
---@param parts peak.Candidate[]
---@return peak.Candidate
local function shed(court, current, parts)
  local smaller, id, defended = reduced(court, current, parts), parts[1][1].id, court.witnesses.defended
  local losers = court.witnesses.losers
  local known = smaller and #parts > 1 and losers[candidate.key(smaller)]
  local result = known
    or smaller and contest(court, { with = current, without = smaller }, #parts > 1)
    or { outcome = "unrated" }
  if smaller and result.outcome == "needless" then
    return smaller
  elseif result.outcome == "unrated" then
    return defended[id] and current or give_up(court, current, parts)
  elseif smaller and #parts > 1 then
    losers[candidate.key(smaller)] = result
    return shed(court, current, tablex.sub(parts, #parts // 2 + 1))
  end
  defended[id] = result
  return current
end

---Witnesses go first, since they need no build.
---@param court peak.Court
---@param winner peak.Candidate
---@return peak.Candidate # each of whose choices is defended
function minimise.defend(court, winner)
  local defended, witness_of = court.witnesses.defended, {}
  -- Each gets a first look before any gets a second, so that a small gain cannot use up the time of a large one.
  local open = tablex.filter(candidate.parts(winner), function(part)
    witness_of[part] = not defended[part[1].id] and court.witnesses:find(part, winner)
    if witness_of[part] then
      gains_of(court, witness_of[part], LOOKS[1], 1)
    end
    return not defended[part[1].id]
  end)
  open = tablex.filter(open, function(part)
    local result = witness_of[part] and contest(court, witness_of[part])
    defended[part[1].id] = result and result.outcome == "gains" and result or nil
    return not defended[part[1].id]
  end)
  if #open == 0 then
    return winner
  end
  -- Without another compiler the others are gone too, and without link-time optimisation they are quicker to try.
  local first = tablex.filter(open, function(part)
    return part[1].traits.switches_compiler or part[1].traits.relinks_whole
  end)[1]
  return minimise.defend(court, shed(court, winner, first and { first } or open))
end

---The winner must beat each of two simpler candidates, or that one is the result. Whatever time is left then rates
---each choice beside all the others.
---@param court peak.Court
---@param winner peak.Candidate
---@param level peak.Candidate the best plain level
---@param levered peak.Candidate the best before flags were searched
---@return peak.Candidate
---@return table<string, peak.Contest> # by choice
function minimise.run(court, winner, level, levered)
  local found = candidate.key(winner)
  winner = minimise.defend(court, winner)
  for _, rival in ipairs({ levered, level }) do
    local differs = #rival > 0 and candidate.key(winner) ~= candidate.key(rival)
    local outcome = differs and contest(court, { with = winner, without = rival }).outcome
    -- What is left of a winner that was cut down in haste may be worse than the levers alone.
    local untried = outcome == "unrated" and candidate.key(winner) ~= found and #rival > #level
    if outcome == "needless" or untried then
      winner = minimise.defend(court, rival)
    end
  end
  for _, part in ipairs(candidate.parts(winner)) do
    if not part[1].traits.switches_compiler then
      winner = shed(court, winner, { part })
    end
  end
  return winner, court.witnesses.defended
end

---Puts a choice that several hot files have, or the only one, on every command, if that costs nothing. The result is
---shorter, and also covers the code that other inputs make hot.
---@param rater peak.Guard
---@param winner peak.Candidate
---@param division peak.Division
---@return peak.Candidate
function minimise.widen(rater, winner, division)
  local wide = winner
  for _, part in ipairs(candidate.parts(winner)) do
    if part[1].scope and division.hot and #part >= math.min(2, #division.hot) then
      wide = candidate.with(candidate.without(wide, part), { tablex.difference(part[1], { scope = true }) })
    end
  end
  if division.must_spread or wide == winner then
    return rater:repair(wide)
  end
  local rating = rater:rate({ wide }, winner, { runs = 6 })[1]
  return rating.status == "ok" and rating.log_ratio > -race.MARGIN - rating.std_error and wide or winner
end

---@param winner peak.Candidate
---@param defended table<string, peak.Contest>
---@return peak.Contribution[]
function minimise.contributions(winner, defended)
  return tablex.imap(function(part)
    local made = part[1]
    return { flag = made.id, files = candidate.files(part), about = factor.about(made), gain = defended[made.id].gain }
  end, candidate.parts(winner))
end

return minimise
