-- The real peak.Machine: this project, its compilers and this computer.
local candidate = require("peak.toolchain.candidate")
local hot_set = require("peak.tune.hot_set")
local levers = require("peak.toolchain.levers")
local opening = require("peak.tune.levers")
local path = require("pl.path")
local progress = require("peak.progress")
local publish = require("peak.deliver.publish")
local rebuild = require("peak.tune.rebuild")
local scopes = require("peak.tune.scopes")
local sections = require("peak.rate.section.rater")
local spaces = require("peak.toolchain.space")
local tablex = require("pl.tablex")
local text = require("peak.text")

local machines = {}

---What a command takes when the cache serves it.
local CACHED_COMMAND_S = 0.02

---@class peak.ClosedLever
---@field allow string the word for PEAK_ALLOW
---@field advised boolean? it has a line in the advice
---@field choice peak.Choice? on which it is rated
---@field obstacle string?

---@param lever peak.Lever
---@param settings peak.Settings
---@param builder peak.Builder
---@param heat peak.Heat
---@return peak.ClosedLever
local function close(lever, settings, builder, heat)
  local name = lever.names[1]
  if builder.project.lacks[name] then
    return { allow = name, obstacle = "its result could not be handed to this build system" }
  elseif lever.changes_output then
    return { allow = name, obstacle = "it changes the output" }
  elseif settings.flags or settings.objective == "size" then
    return { allow = name, obstacle = "it is not rated under PEAK_FLAGS or for size" }
  end
  local offered, obstacle = lever.offer(name, {}, builder.compiler, builder.project, heat)
  if offered and spaces.is_excluded(settings.exclude, offered[1].on) then
    return { allow = name, obstacle = "PEAK_EXCLUDE names it" }
  elseif offered then
    offered[1].lever = name
  end
  return { allow = name, advised = true, choice = offered and offered[1].on, obstacle = obstacle }
end

---@param settings peak.Settings
---@param builder peak.Builder
---@param heat peak.Heat
---@return peak.ClosedLever[]
local function closed_levers(settings, builder, heat)
  local closed = {}
  for _, lever in ipairs(levers.all) do
    if not next(tablex.intersection(tablex.makeset(lever.names), settings.allow)) then
      table.insert(closed, close(lever, settings, builder, heat))
    end
  end
  return closed
end

---@param subject peak.Candidate
---@return string # the same whichever profile it has
local function untrained_key(subject)
  return candidate.key(tablex.imap(function(made)
    return made.traits.needs_training and { id = made.id, scope = made.scope } or made
  end, candidate.parse(candidate.spell(subject))))
end

---@param journal peak.Journal
---@return fun(subject: peak.Candidate): boolean # whether an earlier run has built it
local function built_before(journal)
  local keys = {}
  for _, record in ipairs(journal:recall("build")) do
    keys[untrained_key(candidate.parse(record.candidate))] = true
  end
  return function(subject)
    return next(keys) ~= nil and keys[untrained_key(subject)] == true
  end
end

---@param settings peak.Settings
---@param journal peak.Journal
---@param factors integer
---@return fun(name: string, value: any): any
local function decider(settings, journal, factors)
  local allowed, decided = table.concat(text.keys(settings.allow), ","), {}
  return function(name, value)
    local key = ("%s %s %s %d %s %s"):format(settings.search, settings.budget, settings.seed, factors, allowed, name)
    decided[key] = decided[key] or journal:once("decision", key, function()
      return { value = value }
    end)
    return decided[key].value
  end
end

---The search builds only what the workloads load. The check builds the rest, and the proof all of it from the cache.
---@param builder peak.Builder
---@param budget peak.Budget
local function tell_shipping_costs(builder, budget)
  local project, costs, spare_s = builder.project, budget.costs, 0
  local spare_bytes, needed_bytes = 0, 1
  for _, step in ipairs(project.steps) do
    local bytes = step.link and step.output and path.getsize(project.base.root .. "/" .. step.output) or 0
    if builder.workspace.spare[step] then
      spare_s, spare_bytes = spare_s + step.compile_ns / 1e9, spare_bytes + bytes
    else
      needed_bytes = needed_bytes + bytes
    end
  end
  local uncached_s = math.max(0, project.build_s - project.compile_s / costs.cores)
  budget:tell({
    check_links = math.max(1, costs.check_links),
    check_builds = costs.check_builds + spare_s / math.max(project.compile_s, 0.01),
    check_twins = project.makes_archives and 1 or 0,
    check_others = spare_bytes / needed_bytes, -- what a link makes takes time in proportion to its size
    proof = uncached_s + CACHED_COMMAND_S * #project.steps / costs.cores,
  })
end

---@param rater peak.Whole
---@param heat peak.Heat
---@param budget peak.Budget
---@param means {train: peak.Prepare, check: peak.Trial, fragment: peak.Fragment?}
---@return peak.Machine
function machines.new(rater, heat, budget, means)
  local builder, runner, journal, settings = rater.builder, rater.runner, rater.journal, rater.runner.settings
  local project, space_under = builder.project, opening.open(settings, builder, heat)
  local space, timed =
    space_under(candidate.NONE), settings.objective ~= "size" and heat or { files = {}, own_share = 1 }
  local division = scopes.divide(project, builder.compiler, timed, space.custom, 2 * budget.costs.round)
  for _, name in ipairs(text.keys(space.obstacles)) do
    progress.say("%s is not tried: %s", name, space.obstacles[name])
  end
  if division.obstacle and #project.sources > 1 then
    progress.note("per-file flags cannot apply: %s", division.obstacle)
  end
  tell_shipping_costs(builder, budget)
  local other_links = budget.costs.check_twins * budget.costs.check_others
  return {
    settings = settings,
    budget = budget,
    project = project,
    heat = heat,
    division = division,
    hot_set = not space.custom and settings.objective ~= "size" and hot_set(project, heat, other_links) or nil,
    space = space_under,
    closed = closed_levers(settings, builder, heat),
    rater = rater,
    sections = settings.search ~= "none" and sections.new(rater, builder, runner, heat, journal) or nil,
    has_built = built_before(journal),
    keeps_code = function(subject)
      return builder.compiler:under(subject).family == "gcc"
    end,
    train = means.train,
    check = means.check,
    prove = function(decision)
      rebuild.announce(builder, decision.candidate)
      return publish.deliver(decision, means.fragment, settings, rater)
    end,
    decide = decider(settings, journal, #space.factors),
    note = function(kind, fields)
      journal:add(kind, fields)
    end,
  }
end

return machines
