-- From a calibrated machine to a delivered result: search, check, confirm, prove, and then the figures that go with it.
-- It sees only a peak.Machine, so recordings can take the place of the real one.
local candidate = require("peak.toolchain.candidate")
local confirm = require("peak.tune.confirm")
local findings = require("peak.tune.findings")
local guard = require("peak.rate.guard")
local loop = require("peak.search.loop")
local process = require("peak.process")
local progress = require("peak.progress")
local published = require("peak.search.published")
local states = require("peak.search.state")
local tablex = require("pl.tablex")
local verdict = require("peak.tune.verdict")

---@class peak.Winner
---@field candidate peak.Candidate
---@field unfit string? why it cannot be written

---@class peak.Refinement a last proposal, once the loop has ended
---@field claim peak.Action on the time for making it
---@field propose fun(leader: peak.Candidate): peak.Candidate?

---@class peak.Course
---@field series string names this run's fresh samples
---@field committed peak.Committed? the flags to beat
---@field seed peak.Candidate? worth trying first
---@field claims? peak.Action[] what else is to be done after the verdict
---@field refinement? peak.Refinement

---Where the user set no deadline, it gets its time even if the loop has found better uses for that.
---@param search peak.Search
---@param refinement peak.Refinement
local function refine(search, refinement)
  local budget, leader, claim = search.machine.budget, search.field.leader, refinement.claim
  search.spent[claim.name] = true
  budget:earmark(search:honours(claim) and claim.seconds + search:shipping_s(leader) or 0)
  budget:keep(search:shipping_s(leader))
  local refined = refinement.propose(assert(leader.ready))
  if refined then
    search:propose(refined)
    loop.run(search)
  end
end

---@param search peak.Search
---@param refinement? peak.Refinement
---@return peak.Winner # the leader, once it has passed its check
local function find_winner(search, refinement)
  local budget, field = search.machine.budget, search.field
  loop.run(search)
  if refinement then
    refine(search, refinement)
  end
  while true do
    progress.phase("checking")
    budget:finish(budget:proof_s(), budget.total_s) -- an unchecked winner is lost, whatever the estimate was
    local status = search:check(field.leader)
    if not guard.is_failure(status) then
      local unfit = status ~= "ok" and "there was no time left to check the winner; raise PEAK_BUDGET" or nil
      return { candidate = assert(field.leader.ready), unfit = unfit }
    end
    progress.phase("searching")
    loop.run(search)
  end
end

---@param machine peak.Machine
---@param course peak.Course
---@return peak.Verdict
---@return peak.Contribution[]
---@return peak.Delivery
return function(machine, course)
  local budget, min_gain, search = machine.budget, machine.settings.min_gain, states.new(machine)
  search.claims = tablex.insertvalues({ course.refinement and course.refinement.claim }, course.claims or {})
  search:elect()
  budget:require_enough(search.prices:row_s())
  local first = course.committed and course.committed.candidate or course.seed
  if first then
    search:propose(first, course.committed ~= nil)
  end

  progress.phase("searching")
  local started, spent = budget.now(), tablex.copy(process.spent)
  local winner = find_winner(search, course.refinement)
  findings.of_search(search, {
    wall_s = budget.now() - started,
    build_s = process.spent.build_s - spent.build_s,
    run_s = process.spent.run_s - spent.run_s,
  })

  local evidence = confirm.gather(winner, course.committed, machine.rater, budget, course.series, min_gain)
  local decision = verdict.decide(evidence, min_gain)
  budget:finish(0, math.huge) -- a confirmed result is worth more than the last seconds of the budget
  local delivery = machine.prove(decision)

  progress.phase("rating each choice")
  published.rate_o_base(search, decision.candidate)
  -- Where the user set no deadline, no choice ships without its figure.
  budget:finish(0, budget.is_auto and (#search.field.leader.parts + 0.5) * budget:figure_s() or nil)
  local is_leader = candidate.key(decision.candidate) == candidate.key(winner.candidate)
  local contributions = is_leader and findings.contributions(search, decision, course.series .. "-parts") or {}
  budget:finish(0)
  findings.of_levers(search, decision.candidate, contributions)
  return decision, contributions, delivery
end
