-- What the loop can do next: what each action is expected to gain, as a log speed-up, and how long it would take.
local beliefs = require("peak.search.beliefs")
local candidate = require("peak.toolchain.candidate")
local compare = require("peak.rate.compare")
local fields = require("peak.search.field")
local looks = require("peak.search.looks")
local priors = require("peak.search.priors")
local progress = require("peak.progress")
local published = require("peak.search.published")
local recipes = require("peak.search.recipes")
local screening = require("peak.search.screening")
local tablex = require("pl.tablex")
local text = require("peak.text")

local actions = {}

---Under PEAK_BUDGET=auto, an action that would gain less than this in the usual budget is not worth the wait.
local LEAST_GAIN = 0.02
---How much of a flag's gain by sections is counted on, when time is added for it.
local KEPT_OF_A_PROMISE = 0.25
---What a figure is worth that is only shown beside the result.
local FIGURE = 0.002
---How often a leader fails its check, and how often advice is taken.
local CHECK_FAILS, ADVICE_TAKEN = 0.05, 0.1
---Link-time optimisation is no lever, but is tried as early as one.
local WHOLE_PROGRAM = "whole program"

---@class peak.Action
---@field name string
---@field worth number
---@field seconds number
---@field after_s? fun(): number seconds that must be left afterwards for it to be of any use
---@field is_due boolean? it is the first try of something that the user allowed or committed, or that sections found
---@field promise string? the flag that makes it due, since sections have seen it gain
---@field first_tries integer? how many large steps it would be the first to rate
---@field is_yardstick boolean? PEAK_BUDGET=auto does not grow for it
---@field is_divisible boolean? less of it would gain in proportion
---@field run? fun(search: peak.Search, action: peak.Action, list: peak.Action[]): boolean false: never again.
---Without it, the action is done after the loop, and only claims its time.
---@field applies_to? fun(leader: peak.Candidate): boolean of such a claim; always unless given
---@field entry peak.Contender?
---@field base peak.Contender? what rows are added to
---@field size integer? rows
---@field rater peak.Guard? of the rows
---@field runs integer? pairs
---@field layout integer?

---@param budget peak.Budget
---@return number # the gain for each second that is worth waiting for
function actions.least_rate(budget)
  return LEAST_GAIN / budget:usual_s()
end

---@param entry peak.Contender
---@return string[] # its levers, and link-time optimisation
function actions.large_steps(entry)
  local names = {}
  for _, part in ipairs(entry.parts) do
    names[#names + 1] = (part[1].factor or {}).lever or (part[1].traits.relinks_whole and WHOLE_PROGRAM) or nil
  end
  return names
end

---Another compiler must show its worth against the same steps under the project's own. So while one leads, the leader's
---steps count as tried under the project's compiler only if they were rated there.
---@param field peak.Field
---@return table<string, true> anywhere the large steps that have been rated
---@return table<string, true> at_home those that need no first try under the project's compiler
local function tried(field)
  local anywhere, at_home, leading = {}, {}, tablex.makeset(actions.large_steps(field.leader))
  for _, entry in ipairs(field.measured) do
    entry.large_steps = entry.large_steps or actions.large_steps(entry)
    for _, name in ipairs(entry.large_steps) do
      anywhere[name] = true
      if not (leading[name] and candidate.having(entry.subject, "switches_compiler")) then
        at_home[name] = true
      end
    end
  end
  return anywhere, at_home
end

---Other tries are built at the same time, as long as they only take cores that would be idle.
---@param search peak.Search
---@param action peak.Action
---@param list peak.Action[]
---@return peak.Contender[]
local function companions(search, action, list)
  local seconds, busy = search.prices:of(action.entry.subject)
  local idle, chosen = search.machine.budget.costs.cores - busy, {}
  local others = tablex.filter(idle >= 1 and list or {}, function(other)
    return other.entry and other.entry ~= action.entry and other.entry.pairs == 0 and other.worth > fields.PRICE
  end)
  table.sort(others, function(a, b)
    return a.worth > b.worth or (a.worth == b.worth and a.name < b.name)
  end)
  for _, other in ipairs(others) do
    local subject = other.entry.subject
    local own_s, cores = search.prices:of(subject)
    local is_free = own_s <= seconds and cores <= idle and search.prices:training_s(subject) == 0
    if is_free and #chosen + 2 < search.guard.width and search:train(other.entry) then
      chosen[#chosen + 1], idle = other.entry, idle - cores
    end
  end
  return chosen
end

---@param search peak.Search
---@param action peak.Action
---@param list peak.Action[]
---@return boolean
local function run_look(search, action, list)
  local entry = assert(action.entry)
  progress.trying(candidate.describe(entry.subject))
  if action.promise then
    search.promised[action.promise] = false
  end
  local beside = entry.pairs == 0 and search:train(entry) and companions(search, action, list) or nil
  return search:rate(entry, search.field.leader, action.layout, action.runs, beside)
end

---@param search peak.Search
---@param wanting peak.Candidate[]
---@return peak.Contender[] # all that could take the lead
local function challengers(search, wanting)
  local state, propose = recipes.prepare(search.field, search.moves, wanting)
  if state ~= search.offered.state then
    search.offered = { state = state, entries = propose() }
  end
  local found, listed = {}, { [search.field.leader] = true }
  for _, group in ipairs({ search.seeds, search.offered.entries, search.field.measured }) do
    for _, entry in ipairs(group) do
      if not listed[entry] and not entry.barred and search.field:is_sound(entry) then
        found[#found + 1], listed[entry] = entry, true
      end
    end
  end
  return found
end

---@param search peak.Search
---@param entry peak.Contender
---@return string? # a flag that gained by sections and still awaits whole runs, if the entry is the leader and that
local function promise_of(search, entry)
  local leader = search.field.leader
  local new = next(search.promised)
      and entry.pairs == 0
      and #entry.parts == #leader.parts + 1
      and looks.new_flags(entry, leader)
    or {}
  return #new == 1 and search.promised[new[1]] and #candidate.without(leader.subject, entry.subject) == 0 and new[1]
    or nil
end

---To try a candidate, to rate it more, or to drop a choice: each is a look at a challenger beside the leader.
---@param search peak.Search
---@param list peak.Action[] added to
---@param wanting peak.Candidate[] the leader's parts that lack evidence
---@return boolean # whether something that the user allowed is still untried
local function add_looks(search, list, wanting)
  local is_any_due, anywhere, at_home = false, tried(search.field)
  for _, entry in ipairs(challengers(search, wanting)) do
    entry.large_steps = entry.large_steps or actions.large_steps(entry)
    local untried, known = {}, candidate.having(entry.subject, "switches_compiler") and anywhere or at_home
    for _, name in ipairs(entry.large_steps) do
      untried[name] = not known[name] or nil
      is_any_due = is_any_due or (not known[name] and name ~= WHOLE_PROGRAM)
    end
    local is_due = next(untried) ~= nil or (entry.pairs == 0 and tablex.find(search.seeds, entry) ~= nil)
    local look = looks.best(search, entry, wanting, is_due)
    if look then
      local promise = look.worth >= looks.NEGLIGIBLE and promise_of(search, entry)
      local hoped = promise and KEPT_OF_A_PROMISE * search.promised[promise] or 0
      look.promise = hoped > look.seconds * actions.least_rate(search.machine.budget) and promise or nil
      look.is_due, look.first_tries = is_due or look.promise ~= nil, tablex.size(untried)
      table.insert(list, tablex.update(look, { name = entry.key, entry = entry, run = run_look }))
    end
  end
  return is_any_due
end

---@param search peak.Search
---@param action peak.Action
---@return false
local function run_level(search, action)
  local machine, entry = search.machine, assert(action.entry)
  progress.trying(candidate.describe(entry.subject))
  if not entry.barred and entry ~= search.field.own then
    search:rate(entry, search.field.own, 0, machine.budget:figure_pairs())
  end
  local result =
    compare.workloads(machine.rater, entry.subject, candidate.NONE, { runs = machine.budget:figure_pairs() })
  if result.status == "ok" then
    machine.note("level", { flag = action.name:match("%S+$"), gain = result.gain, workloads = result.workloads })
  end
  return false
end

---The plain levels are shown beside the result, which must never be worse than they are.
---@param search peak.Search
---@param list peak.Action[] added to
local function add_levels(search, list)
  local field, space, costs = search.field, search.machine.space(candidate.NONE), search.machine.budget.costs
  for _, flag in ipairs(text.keys(space.yardsticks)) do
    local name = "level " .. flag
    if not search.spent[name] then
      local entry = field:entry(recipes.recognise(search.machine, space.yardsticks[flag]), field.own)
      local offered = entry.subject[1] and entry.subject[1].factor
      entry.barred = offered and not tablex.find(space.factors, offered)
      local mean, deviation = field:lead(entry, field.leader)
      local gain = not entry.barred and entry.pairs == 0 and beliefs.option(mean, deviation, 0) or 0
      local runs_s = entry == field.own and 0 or search.machine.budget:figure_pairs() * costs.full_round / costs.lanes
      table.insert(list, {
        name = name,
        entry = entry,
        worth = FIGURE + gain,
        seconds = search:build_s(entry, 0) + runs_s,
        is_due = offered and offered.default and not entry.barred and entry.pairs == 0,
        is_yardstick = true,
        run = run_level,
      })
    end
  end
end

---Checking must be done before shipping in any case. Done early, it leaves time to recover from a failure.
---@param search peak.Search
---@param list peak.Action[] added to
local function add_check(search, list)
  local field, leader, safe = search.field, search.field.leader, 0
  for entry in pairs(search.checked) do
    safe = math.max(safe, field:mean(entry))
  end
  table.insert(list, {
    name = "check " .. leader.key,
    worth = CHECK_FAILS * (field:mean(leader) - safe),
    seconds = search.machine.budget:check_s(),
    run = function()
      progress.trying("the checks of " .. candidate.describe(leader.subject))
      search:check(leader)
      return false
    end,
  })
end

---@param made peak.Choice of a closed lever
---@param result peak.Candidate
---@return peak.Candidate # on which the advice is rated
function actions.advised(made, result)
  if made.traits.switches_compiler then -- flags that were chosen under one compiler mean nothing under another
    local portable = tablex.filter(result, function(kept)
      return kept.traits.level or kept.traits.needs_training or kept.traits.programs_only or kept.traits.confines
    end)
    return candidate.with(portable, { made })
  end
  return candidate.with(result, { made })
end

---What is done after the loop: a figure for each choice of the result, and advice on the levers that are closed.
---@param search peak.Search
---@param list peak.Action[] added to
---@param with_advice boolean
local function add_claims(search, list, with_advice)
  local machine, leader = search.machine, search.field.leader
  for _, part in ipairs(#leader.parts > 1 and leader.parts or {}) do
    table.insert(list, { name = "figure " .. part[1].id, worth = FIGURE, seconds = machine.budget:figure_s() })
  end
  for _, claim in ipairs(search.claims) do
    list[#list + 1] = search:honours(claim) and claim or nil
  end
  for _, closed in ipairs(with_advice and machine.closed or {}) do
    if closed.choice then
      local prior = priors.of(closed.choice, machine)
      table.insert(list, {
        name = "advice " .. closed.allow,
        worth = ADVICE_TAKEN * beliefs.option(prior.mean, prior.deviation, 0),
        seconds = search.prices:of(actions.advised(closed.choice, leader.subject)) + machine.budget:figure_s(),
      })
    end
  end
end

---@param search peak.Search
---@return peak.Action[]
function actions.list(search)
  local list, algorithm, wanting = {}, search.machine.settings.search, looks.wanting(search.field)
  local is_lever_untried = add_looks(search, list, wanting)
  add_levels(search, list)
  add_check(search, list)
  add_claims(search, list, not is_lever_untried and not wanting[1])
  if algorithm == "auto" then
    table.insert(list, screening.action(search, wanting))
  elseif algorithm ~= "none" then
    table.insert(list, published.action(search))
  end
  return tablex.filter(list, function(action)
    return not search.spent[action.name]
  end)
end

return actions
