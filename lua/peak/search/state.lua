-- What the loop's actions share: the field, the prices, the guard, and the ways to build and rate an entry.
local candidate = require("peak.toolchain.candidate")
local fields = require("peak.search.field")
local guards = require("peak.rate.guard")
local prices = require("peak.search.prices")
local progress = require("peak.progress")
local recipes = require("peak.search.recipes")
local tablex = require("pl.tablex")
local text = require("peak.text")

local states = {}

---@class peak.Search
---@field machine peak.Machine
---@field guard peak.Guard of whole runs
---@field screener peak.Guard of the quickest rater
---@field field peak.Field
---@field prices peak.Prices
---@field moves peak.Move[]
---@field seeds peak.Contender[] that must be tried, such as the committed result
---@field promised table<string, number|false> what flags gained by sections; false once whole runs have rated them
---@field claims peak.Action[] of others, on the time after the loop
---@field rows table<string, peak.Rows> by compiler
---@field offered {state: string?, entries: peak.Contender[]}
---@field spent table<string, true> the actions that must not be taken again
---@field checked table<peak.Contender, true>
---@field o_base peak.Candidate? Haneda's yardstick
---@field path string a digest of the actions so far
---@field reported number the largest gain that has been announced
local Search = {}
Search.__index = Search

---@param machine peak.Machine
---@param rejection peak.Rejection
local function report(machine, rejection)
  local culprits, reason, detail = rejection.culprits, rejection.reason, rejection.detail
  progress.say("dropping %s: %s (%s)", candidate.describe(culprits), reason:gsub("_", " "), detail or "no details")
  local flags = tablex.imap(function(part)
    return part[1].id
  end, candidate.parts(culprits))
  machine.note("rejected", { flags = flags, reason = reason, detail = detail, candidate = candidate.spell(culprits) })
end

---@param machine peak.Machine
---@return peak.Search
function states.new(machine)
  local guard = guards.new(machine.rater, function(rejection)
    report(machine, rejection)
  end)
  local self = { machine = machine, guard = guard, field = fields.new(machine, guard), prices = prices.new(machine) }
  self.screener = machine.sections and guard:around(machine.sections) or guard
  self.moves, self.seeds, self.rows, self.spent, self.checked = {}, {}, {}, {}, { [self.field.own] = true }
  self.promised = {}
  self.offered, self.claims, self.path, self.reported = { entries = {} }, {}, "", 0
  math.randomseed(machine.settings.seed)
  return setmetatable(self, Search)
end

---Enters a candidate from elsewhere, such as the committed result. It is tried before anything more is searched.
---@param subject peak.Candidate
---@param is_ready? boolean it is built as it is, with the profile that it has
function Search:propose(subject, is_ready)
  local untrained = tablex.imap(function(made)
    return made.traits.needs_training and tablex.difference(made, { value = true }) or made
  end, recipes.recognise(self.machine, subject))
  untrained = self.machine.division.must_spread and recipes.widened(untrained, untrained) or untrained
  local entry = self.field:entry(untrained, self.field.own)
  entry.ready = entry.ready or (is_ready and subject or nil)
  table.insert(self.seeds, entry)
  self.path = text.digest(self.path .. entry.key)
end

---@param claim peak.Action
---@return boolean # whether its work would be done, were the leader to stay
function Search:honours(claim)
  return not claim.applies_to or claim.applies_to(self.field.leader.subject)
end

---@param base peak.Candidate
---@return boolean # whether sections can rate flags on top of it
function Search:has_sections(base)
  return self.machine.sections ~= nil and self.machine.sections:can_rate(base)
end

---@param subject peak.Candidate
---@param log_ratio number over the project's own flags; optimistic
function Search:announce(subject, log_ratio)
  if log_ratio > self.reported and #subject > 0 then
    self.reported = log_ratio
    progress.best(log_ratio)
    self.machine.note("best", { candidate = candidate.spell(subject), log_ratio = log_ratio })
  end
end

function Search:elect()
  local field, before = self.field, self.field.leader
  field.leader = field:best()
  if field.leader ~= before then
    self:announce(assert(field.leader.ready), field:speed(field.leader))
  end
  progress.best(field.leader ~= field.own and field:speed(field.leader) or nil)
  self.machine.budget:tell(self:costs(field.leader, field:speed(field.leader)))
end

---@param entry peak.Contender
---@param gain number
---@return table # what shipping it depends on, as in peak.Costs
function Search:costs(entry, gain)
  return tablex.update(self.prices:again(entry.subject), { gain = gain })
end

---@param entry peak.Contender
---@param gain? number what it would have shown by then; what is now believed unless given
---@return number # seconds to check, confirm and prove it
function Search:shipping_s(entry, gain)
  gain = gain or self.field:speed(entry)
  if gain <= 0 and self.machine.budget.costs.confirmations == 1 then
    return 0
  end
  return self.machine.budget:shipping_s(self:costs(entry, gain), self.checked[entry])
end

---@param entry peak.Contender
---@param layout integer
---@return number # seconds to build what it lacks in that layout
function Search:build_s(entry, layout)
  local is_trained = entry.ready ~= nil
  if layout > 0 then
    return (self.prices:of(candidate.padded(entry.subject, layout), is_trained))
  end
  return (self.prices:of(entry.subject, is_trained))
end

---A profile that cannot be trained is barred under those choices, or under any if it cannot be trained without them.
---@param entry peak.Contender
---@return peak.Candidate?
function Search:train(entry)
  if entry.ready or entry.failure then
    return entry.ready
  end
  local why
  entry.ready, why = self.prices:train(entry.subject)
  if not entry.ready and self.machine.budget:left() > 0 then
    local shaping = assert(prices.shaping(entry.subject))
    local bare = tablex.filter(shaping, function(made)
      return made.stage == "toolchain"
    end)
    entry.failure = why
    self.guard:bar(self.prices:train(bare) and shaping or bare, { status = "build_failed", detail = why })
  end
  return entry.ready
end

---@param entry peak.Contender
---@param rival peak.Contender
---@param layout integer
---@param rating peak.Rating of the one against the other
---@return boolean # whether anything was learnt
function Search:take(entry, rival, layout, rating)
  if guards.is_failure(rating.status) and entry ~= self.field.own then
    entry.failure = rating.detail or rating.status
  elseif rating.status == "unrated" and rival.ready then
    self.guard:rate({ rival.ready }, candidate.NONE, { runs = 1 }) -- it may be the rival that has begun to fail
  end
  return rating.status == "ok" and self.field:learn(entry, rival, layout, rating)
end

---Builds what is lacking, and times more pairs of an entry against a rival.
---@param entry peak.Contender
---@param rival peak.Contender that is ready
---@param layout integer 0: the code as it lies
---@param more integer
---@param beside? peak.Contender[] that are ready, to be built at the same time
---@return boolean # whether anything was learnt
function Search:rate(entry, rival, layout, more, beside)
  if not self:train(entry) then
    return false
  end
  local subjects, ready = {}, {}
  for i, side in ipairs(tablex.insertvalues({ entry, rival }, beside or {})) do
    subjects[i] = layout > 0 and candidate.padded(side.subject, layout) or side.subject
    ready[i] = layout > 0 and candidate.padded(side.ready, layout) or side.ready
  end
  self.prices:build(subjects, ready)
  local runs = self.field:pairs(entry, rival, layout) + more
  return self:take(entry, rival, layout, self.guard:rate({ ready[1] }, ready[2], { runs = runs })[1])
end

---If it fails, the fewest choices that are to blame are barred, as far as that leaves time to ship the next best.
---@param entry peak.Contender that is ready
---@return peak.Status
function Search:check(entry)
  if self.checked[entry] then
    return "ok"
  end
  local budget = self.machine.budget
  local started, expected_s = budget.now(), budget:check_s()
  local tried = self.machine.check(assert(entry.ready))
  if budget.now() - started > expected_s and expected_s > 0 then
    budget:tell({ check_pace = budget.costs.check_pace * (budget.now() - started) / expected_s })
  end
  if guards.is_failure(tried.status) then
    entry.failure = tried.detail or tried.status
    budget:keep(self:shipping_s(self.field:best()), budget.is_auto and budget.total_s or nil)
    self.guard:isolate(assert(entry.ready), tried, self.machine.check)
    table.insert(self.seeds, self.field:entry(self.guard:repair(entry.subject), entry))
  end
  self.checked[entry] = tried.status == "ok" or nil
  return tried.status
end

return states
