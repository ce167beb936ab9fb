-- The loop's action that looks for flags: rate a batch of rows roughly, and enter the best of them in the field.
local candidate = require("peak.toolchain.candidate")
local fields = require("peak.search.field")
local looks = require("peak.search.looks")
local progress = require("peak.progress")
local race = require("peak.search.race")
local recipes = require("peak.search.recipes")
local rows = require("peak.search.rows")
local tablex = require("pl.tablex")

local screening = {}

---Rows in a batch, where there are few cores, and how many of a batch's rows with several flags enter the field.
local FEWEST_ROWS, MOST_ENTERED = 4, 3
---By sections, a batch is rated in one run, so precision is cheap.
local RUNS_BY_SECTIONS = 4
---A gain by sections from which a row is taken apart by them, and a flag is sure to get whole runs.
local PROMISING = 0.015
---Standard errors beyond which a row needs no second look, and the pairs of that look.
local BEYOND_NOISE, MORE_RUNS = 4, 3
---A winning row is of use only with time for so many more builds, to take it apart, and to ship about this much more.
local FOLLOWING_BUILDS, HOPED_GAIN = 4, 0.03

---Under link-time optimisation every row would be a build of the whole program, so they are rated without it. The flags
---of PEAK_FLAGS might each need a profile of their own, so those are rated without a profile too.
---@param search peak.Search
---@param is_custom boolean
---@return peak.Contender
local function base_of(search, is_custom)
  local leader = search.field.leader
  local subject = tablex.filter(leader.subject, function(made)
    local is_searched = is_custom and not (made.factor or {}).lever
    return is_searched or not (made.traits.relinks_whole or (is_custom and made.traits.needs_training))
  end)
  return search.field:entry(subject, leader)
end

---@param search peak.Search
---@param compiler peak.Candidate
---@return peak.Rows
local function rows_of(search, compiler)
  local key = candidate.key(compiler)
  search.rows[key] = search.rows[key] or rows.new(search.machine, search.guard, search.machine.space(compiler))
  return search.rows[key]
end

---@class peak.Way of rating a batch of rows
---@field rater peak.Guard
---@field runs integer
---@field size integer
---@field each_s number

---A row gets two pairs where building it takes far longer than they do.
---@param search peak.Search
---@param source peak.Rows
---@param spare_s number for the batch
---@return peak.Way
local function by_whole_runs(search, source, spare_s)
  local costs = search.machine.budget.costs
  local runs = math.max(1, math.min(2, math.floor(search.prices:row_s() * costs.lanes / costs.round / 2)))
  local each_s = source.each_s or search.prices:row_s() + runs * costs.round / costs.lanes
  local size = math.max(1, math.min(math.max(FEWEST_ROWS, search.guard.width), math.floor(spare_s / each_s)))
  return { rater = search.guard, runs = runs, size = size, each_s = each_s }
end

---The rows of a batch share one run, so a row costs the more, the fewer there is time for.
---@param search peak.Search
---@param spare_s number for the batch
---@return peak.Way
local function by_sections(search, spare_s)
  local sections = assert(search.machine.sections)
  local size = math.max(1, sections:batch_within(sections.width, spare_s))
  return { rater = search.screener, runs = RUNS_BY_SECTIONS, size = size, each_s = sections:batch_s(size) / size }
end

---@param search peak.Search
---@param source peak.Rows
---@param base peak.Contender
---@return peak.Way # the cheaper for a row, unless the user has named a method
local function way_for(search, source, base)
  local spare_s = (search.machine.budget:left() - search:shipping_s(search.field.leader)) / 2
  local whole = by_whole_runs(search, source, spare_s)
  local sections = search:has_sections(base.subject) and by_sections(search, spare_s)
  return sections and (search.machine.sections.is_asked_for or sections.each_s < whole.each_s) and sections or whole
end

---@param search peak.Search
---@param source peak.Rows
---@param base peak.Contender
---@param batch peak.Candidate[]
---@param ready peak.Candidate[]
---@param ratings peak.Rating[]
local function enter(search, source, base, batch, ready, ratings)
  local order, entered = tablex.range(1, #batch), 0
  table.sort(order, function(a, b)
    return ratings[a].log_ratio > ratings[b].log_ratio or (ratings[a].log_ratio == ratings[b].log_ratio and a < b)
  end)
  for _, i in ipairs(order) do
    local added = candidate.without(batch[i], base.subject)
    local parts = candidate.parts(added)
    local is_single = #parts == 1
    if ratings[i].log_ratio > fields.PRICE and (is_single or entered < MOST_ENTERED) then
      local entry = search.field:entry(batch[i], base)
      entry.ready, entered = entry.ready or ready[i], entered + 1
      search:take(entry, base, 0, ratings[i])
      local compiler = not source.custom and candidate.key(recipes.compiler_of(base.subject)) or nil
      table.insert(search.moves, { choices = added, compiler = compiler })
      local is_promising = not ratings[i].pairs and ratings[i].log_ratio > PROMISING and race.is_gain(ratings[i])
      if is_promising and not is_single then
        source:take_apart(parts, ratings[i].log_ratio)
      elseif is_promising and entered <= MOST_ENTERED and search.promised[added[1].id] == nil then
        search.promised[added[1].id] = ratings[i].log_ratio
      end
    end
  end
end

---Where a row can only ship after a far dearer build, runs are the cheaper way to see that its gain was noise.
---@param search peak.Search
---@param ready peak.Candidate[]
---@param reference peak.Candidate
---@param ratings peak.Rating[] updated
---@param runs integer that they rest on
local function look_again(search, ready, reference, ratings, runs)
  for i, rating in ipairs(ratings) do
    if rating.pairs and rating.log_ratio > fields.PRICE and rating.log_ratio < BEYOND_NOISE * rating.std_error then
      local again = search.guard:rate({ ready[i] }, reference, { runs = runs + MORE_RUNS })[1]
      ratings[i] = again.status ~= "unrated" and again or rating
    end
  end
end

---@param search peak.Search
---@param action peak.Action
---@return boolean
local function run(search, action)
  local field, base = search.field, assert(action.base)
  local source = rows_of(search, recipes.compiler_of(base.subject))
  if base.pairs == 0 and not search:rate(base, field.leader, 0, 2) then
    return false
  end
  local batch, reference = source:draw(action.size), search.prices:train(base.subject)
  if not (batch[1] and reference) then
    return reference ~= nil
  end
  progress.trying(("%d rows of flags"):format(#batch))
  local profile = candidate.having(reference, "needs_training") or {}
  local ready = tablex.imap(function(row)
    return candidate.with(row, profile)
  end, batch)
  local started, is_new = search.machine.budget.now(), not search.machine.has_built(batch[#batch])
  local ratings = action.rater:rate(ready, reference, { runs = action.runs, whole_runs = 1 })
  if is_new and action.rater == search.guard and ratings[#batch].status == "ok" then
    source.each_s = (search.machine.budget.now() - started) / #batch
  end
  if base ~= field.leader or search.machine.division.must_spread then
    look_again(search, ready, reference, ratings, action.runs)
  end
  for i, row in ipairs(batch) do
    source:learn(row, ratings[i])
    if ratings[i].pairs then
      search.prices:made(row)
    end
  end
  enter(search, source, base, batch, ready, ratings)
  return ratings[1].status ~= "unrated"
end

---@param search peak.Search
---@param wanting peak.Candidate[] the leader's parts that lack evidence
---@return peak.Action
function screening.action(search, wanting)
  local field, costs = search.field, search.machine.budget.costs
  local source = rows_of(search, recipes.compiler_of(field.leader.subject))
  local base = base_of(search, source.custom)
  source:build_on(base.subject)

  local way = way_for(search, source, base)
  local size, each_s = way.size, way.each_s

  local found = field:mean(field.leader)
    - field:mean(field:best(function(entry)
      return not tablex.find_if(entry.subject, looks.is_flag)
    end))
  -- The flags that a winning row has brought are taken apart before any more are added to them.
  local has_riders = tablex.find_if(wanting, function(part)
    return looks.is_flag(part[1])
  end)
  return {
    name = (way.rater == search.guard and "screen " or "screen by sections ") .. base.key,
    worth = field:is_sound(base) and not has_riders and source:worth(size, math.max(0, found)) or 0,
    seconds = (base.pairs == 0 and search:build_s(base, 0) or 0) + size * each_s,
    after_s = function()
      -- Where rows are rated without the leader's link-time optimisation, all that follows is built with it.
      local joining_s = base ~= field.leader and costs.whole or 0
      local parting_s = source.planned[1] and 0 or FOLLOWING_BUILDS * math.max(each_s, joining_s)
      return joining_s + parting_s + search:shipping_s(field.leader, field:mean(field.leader) + HOPED_GAIN)
    end,
    is_divisible = true,
    base = base,
    size = size,
    runs = way.runs,
    rater = way.rater,
    run = run,
  }
end

return screening
