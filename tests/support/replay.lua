-- A peak.Machine that plays a program of worlds.lua against a scripted clock. The real search, guard, estimator, budget,
-- confirmation and verdict run on it; only building and running are make-believe.
local budgets = require("peak.tune.budget")
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local estimators = require("peak.rate.estimator")
local factor = require("peak.toolchain.factor")
local progress = require("peak.progress")
local scopes = require("peak.tune.scopes")
local tablex = require("pl.tablex")
local text = require("peak.text")

local replay = {}

-- Seconds that make takes for a build and for each source, and that peak takes for a pair of runs.
local MAKE_S, SOURCE_S, PAIR_S = 0.1, 0.005, 0.015
-- What confining to the hot set leaves of a gain.
local CONFINED = 0.97
local LEVERS = { "compiler", "malloc", "native", "pgo", "runtime" }
local TOKENS = { ["-O3"] = "O3", ["-O2"] = "O2", ["-fprofile-use"] = "pgo", ["CC=clang"] = "clang" }
TOKENS["-march=native -ffp-contract=off"] = "native"
-- One word stands for all the choices of the runtime lever.
local RUNTIME, CONTEXT = "-DPEAK_OWN_STRINGS", "-DPEAK_CONTEXT_PROFILE"
TOKENS[RUNTIME], TOKENS[CONTEXT] = "runtime", "context"
local ALLOCATORS = { "mimalloc", "jemalloc", "mimalloc+hugepages", "jemalloc+hugepages" }
for _, name in ipairs(ALLOCATORS) do
  TOKENS[choice.valued("malloc", name).id] = name
end

-- Uniform and standard normal values that depend only on `key`, and on `index`.
local function uniform(key, index)
  local bits = tonumber(text.digest(key), 16) + (index or 0) * 0x9e3779b97f4a7c15
  bits = (bits ~ (bits >> 30)) * 0xbf58476d1ce4e5b9
  bits = (bits ~ (bits >> 27)) * 0x94d049bb133111eb
  return (((bits ~ (bits >> 31)) >> 11) + 0.5) / 2 ^ 53
end

local function normal(key, index)
  index = 2 * (index or 0)
  return math.sqrt(-2 * math.log(uniform(key, index + 1))) * math.cos(2 * math.pi * uniform(key, index + 2))
end

local function tokens(subject)
  local has = {}
  for _, made in ipairs(subject) do
    if not made.scope then
      has[made.traits.relinks_whole and "lto" or made.traits.confines and "confined" or TOKENS[made.id] or made.id] =
        true
    end
  end
  return has
end

local function large_gain(gains, has)
  local function of(name)
    return has[name] and gains[name] or 0
  end
  local recipe = ((has.lto and 1 or 0) + (has.pgo and 1 or 0)) / 2
  -- A profile turns on much of what -O3 does.
  local level = has.O3 and of("O3") or has.pgo and (gains.O3 or 0) / 2 or of("O2")
  local own = level + of("lto") + of("pgo") + of("native") + (recipe == 1 and gains.joint or 0)
  local compiler = has.clang and recipe * (gains.clang_recipe or 0) + (1 - recipe) * (gains.clang or 0) or 0
  own = own + of("runtime") + (has.pgo and of("context") or 0)
  return (has.confined and CONFINED or 1) * own + compiler + tablex.reduce("+", tablex.imap(of, ALLOCATORS))
end

-- The best of an expert's five recipes, as in bench/peakbench/tuners/recipes.py.
function replay.best_recipe(world)
  local best = -math.huge
  for _, extra in ipairs({ {}, { "native", "mimalloc" }, { "clang" }, { "clang", "native", "mimalloc" } }) do
    best = math.max(best, large_gain(world.gains, tablex.makeset(tablex.insertvalues({ "O3", "lto", "pgo" }, extra))))
  end
  return best
end

-- A candidate's true log speed-up without luck, or how it fails.
local function truth(world, seed, subject)
  local has = tokens(subject)
  local gain = large_gain(world.gains, has) + (world.together and world.together(has, subject) or 0)
  for _, made in ipairs(subject) do
    local planted, is_flag = world.planted[made.id], made.factor and not TOKENS[made.id] and made.stage == "compile"
    if type(planted) == "string" then
      return planted
    end
    for _, source in ipairs(world.sources) do
      if source[3] < 0.005 then
        break
      elseif made.scope == source[1] and made.id == "-O3" then
        gain = gain + source[3] / world.shares.own * (world.gains.O3 or 0)
      elseif is_flag and (made.scope or source[1]) == source[1] then
        local key = ("%d %s %s %s"):format(seed, has.clang, source[1], made.id)
        local drawn = uniform(key) < made.factor.weight / 10 and world.flags.mean + world.flags.deviation * normal(key)
          or 0
        local own = type(planted) == "table" and planted[source[1]] or tonumber(planted) or 0
        gain = gain + source[3] * ((has.pgo and 0.5 or 1) * drawn + own)
      end
    end
  end
  return gain
end

-- The priors are those of the real levers, as far as a recording tells what they depend on.
local function lever_factors(name, world, family)
  local factors, shares = {}, world.shares
  local function offer(on, mean, deviation)
    on.traits = tablex.merge(on.traits, { keeps_profile = on.stage == "link" or nil }, true)
    local prior = mean and { mean = mean, deviation = deviation or 0.02 + mean }
    table.insert(factors, factor.new(on, on.group, factor.STRONG, name, { lever = name, prior = prior }))
  end
  if name == "compiler" then
    offer(choice.valued("compiler", "clang"))
  elseif name == "native" then
    offer(choice.flag("-march=native -ffp-contract=off", { group = "isa", order = 0 }))
  elseif name == "runtime" and world.gains.runtime then
    offer(choice.flag(RUNTIME, { group = "strings", order = 0 }), 0.25 * shares.libraries)
  elseif name == "pgo" then
    offer(choice.valued("profile"))
    if family == "clang" and world.gains.context then
      offer(choice.flag(CONTEXT, { group = "context", order = 0 }), 0.002, 0.03)
    end
  elseif name == "malloc" then
    for _, allocator in ipairs(ALLOCATORS) do
      local saved = (allocator:match("^mi") and 0.3 or 0.2) * (1 - shares.own)
      if not allocator:find("+", 1, true) then
        offer(choice.valued("malloc", allocator), saved)
      elseif world.gains[allocator] then
        offer(choice.valued("malloc", allocator), saved + shares.kernel)
      end
    end
  end
  return factors
end

-- The real catalogue, in which a switch is on unless it is known to be off. `flags` stands for PEAK_FLAGS.
local function space_of(family, allow, flags, world)
  local catalogue = require("peak.toolchain." .. family)
  local level = factor.new("-O3", "level", factor.STRONG, "", { default = true })
  local space = { factors = { level }, levels = { level }, levers = {}, obstacles = {}, floor = {}, lowest = {} }
  space.yardsticks, space.custom = { ["-O3"] = { level.on }, ["-O2"] = {} }, flags ~= nil
  for _, switch in ipairs(catalogue.switches) do
    local name, on = switch[1], switch.on ~= false and not switch.profiled
    local fields = { off = "-fno-" .. name, default = on, own = on, profiled = switch.profiled }
    table.insert(space.factors, factor.new("-f" .. name, name, switch[2], "", fields))
  end
  for _, option in ipairs(catalogue.choices) do
    for i, value in ipairs(option.under_lto and {} or option[2]) do
      local weight = i == 1 and option[3] or math.max(1, option[3] - 2)
      table.insert(space.factors, factor.new(option[1]:format(value), option[1], weight, ""))
      local on = space.factors[#space.factors].on
      space.whole_program = space.whole_program or on.traits.relinks_whole and on
    end
  end
  for _, side in ipairs(factor.choices(space.factors)) do
    side.traits.keeps_profile = side.group ~= "level" and not tablex.find(catalogue.early, side.group) or nil
  end
  if flags then
    space.levels, space.whole_program = {}, nil
    space.factors = tablex.imap(function(flag)
      return factor.new(flag, flag, factor.STRONG, "", { default = true })
    end, flags)
    factor.choices(space.factors)
  end
  for _, name in ipairs(LEVERS) do
    tablex.insertvalues(space.levers, allow[name] and lever_factors(name, world, family) or {})
  end
  return space
end

local function project_of(world, cores)
  local project, longest_s = { sources = {}, source_at = {}, compile_s = 0, lacks = {} }, 0
  local heat = { files = {}, functions = {}, own_share = world.shares.own, set = {} }
  local covered, hot_s = 0, 0
  for i, listed in ipairs(world.sources) do
    local source = { path = listed[1], key = listed[1], compile_s = listed[2], share = listed[3], alone = true }
    source.untuned = listed.untuned
    project.sources[i], project.source_at[source.path] = source, source
    project.compile_s, longest_s = project.compile_s + source.compile_s, math.max(longest_s, source.compile_s)
    if covered < 0.99 * heat.own_share and source.share > 0 then
      heat.set[#heat.set + 1], source.is_hot, hot_s = source.path, true, hot_s + source.compile_s
    end
    if covered < 0.95 * heat.own_share and source.share >= 0.015 * heat.own_share then
      table.insert(heat.files, source)
      table.insert(
        heat.functions,
        { name = source.path, size = source.share < 0.3 and 300 or 3000, share = source.share }
      )
    end
    covered = covered + source.share
  end
  project.build_s = MAKE_S + math.max(longest_s, project.compile_s / cores)
  return project, heat, hot_s < 0.75 * project.compile_s and choice.valued("hot", table.concat(heat.set, ",")) or nil
end

local Rater = {}
Rater.__index = Rater

-- Spends the time, or as much of it as is left.
function Rater:spend(seconds)
  local fits = seconds <= self.clock:left()
  self.now = self.now + math.min(seconds, self.clock:left())
  return fits
end

-- What building it takes, given the objects and the generated code that are at hand.
function Rater:work(subject, made)
  local has, slowed, common, scoped = tokens(subject), self.world.slowed, "", {}
  local is_instrumented = (candidate.at(subject, nil, "profile") or {}).value == "instrument"
  for _, one in ipairs(subject) do
    if one.scope then
      scoped[one.scope] = (scoped[one.scope] or "") .. one.id
    elseif (one.stage ~= "link" or one.traits.relinks_whole) and not one.traits.confines then
      common = common .. one.id .. (one.value or "")
    end
  end
  local pace = has.clang and slowed.clang or 1
  local times = is_instrumented and slowed.instrumented
    or has.lto and slowed.lto_compile
    or (has.O3 or has.pgo) and slowed.O3
    or 1
  local cpu_s, longest_s, linked_s, code = MAKE_S, 0, 0, common
  for _, source in ipairs(self.project.sources) do
    local is_reached = source.is_hot or not has.confined
    local words = is_reached and common .. (scoped[source.path] or "") or has.clang and "CC=clangclang" or ""
    local key, seconds = source.path .. " " .. words, pace * (is_reached and times or 1) * source.compile_s
    if words ~= "" and not self.objects[key] then
      made[key], cpu_s, longest_s = true, cpu_s + seconds, math.max(longest_s, seconds)
    end
    linked_s = linked_s + (has.lto and is_reached and pace * slowed.lto_link * source.compile_s or 0)
    code = code .. (scoped[source.path] and source.path .. scoped[source.path] or "")
  end
  code = code .. tostring(has.confined)
  linked_s, made[code] = self.objects[code] and not has.clang and 0 or linked_s, true
  return cpu_s + linked_s, MAKE_S + longest_s + linked_s / math.min(self.cores, 4)
end

function Rater:build(subjects)
  local cpu_s, longest_s, made, count = 0, 0, {}, 0
  for _, subject in ipairs(subjects) do
    if not self.programs[candidate.key(subject)] then
      local own_s, path_s = self:work(subject, made)
      cpu_s, longest_s, count = cpu_s + own_s, math.max(longest_s, path_s), count + 1
    end
  end
  local seconds = math.max(longest_s, cpu_s / self.cores)
  local fits = count == 0 or self:spend(seconds)
  tablex.update(self.objects, fits and made or {})
  if count > 0 and fits and not candidate.having(subjects[1], "internal") then
    self.clock:tell({ build = (self.clock.costs.build + seconds / count) / 2 })
  end
  return tablex.imap(function(subject)
    local key = candidate.key(subject)
    if fits and not self.programs[key] then
      local gain = truth(self.world, self.seed, subject)
      self.programs[key] = { id = key, gain = gain, luck = self.world.luck * normal(self.seed .. key) }
      if not candidate.having(subject, "internal") then
        table.insert(self.built, subject)
      end
    end
    local program = self.programs[key]
    return {
      status = not program and "unrated" or type(program.gain) == "string" and program.gain or "ok",
      program = program,
    }
  end, subjects)
end

function Rater:sample(subjects, reference, request)
  local builds = self:build(tablex.insertvalues(tablex.copy(subjects), { reference }))
  local against, costs, results, series, count = table.remove(builds), self.clock.costs, {}, {}, 0
  local lanes = request.mode == "alone" and 1 or costs.lanes
  local noise = request.mode == "alone" and self.world.solo_noise or self.world.noise
  for i, build in ipairs(builds) do
    results[i] = { status = build.status, detail = build.status, program = build.program, by_workload = { {} } }
    results[i].same = build.program and build.program == against.program
    if build.status == "ok" and against.status == "ok" and not results[i].same then
      local key = ("%d\0%s\0%s\0%s %s"):format(
        self.seed,
        build.program.id,
        against.program.id,
        request.series,
        request.mode
      )
      local mean = build.program.gain + build.program.luck - against.program.gain - against.program.luck
      self.series[key] = self.series[key] or { key = text.digest(key), mean = mean }
      series[i] = self.series[key]
    end
  end
  for run = 1, request.runs do
    for i in ipairs(builds) do
      if series[i] and #series[i] == run - 1 and (count % lanes > 0 or self:spend(costs.round)) then
        series[i][run], count = series[i].mean + noise * normal(series[i].key, run), count + 1
        self.pairs[request.series or "search"] = (self.pairs[request.series or "search"] or 0) + 1
      end
    end
  end
  for i, result in ipairs(results) do
    result.by_workload[1] = tablex.sub(series[i] or {}, 1, request.runs)
    result.status = result.status == "ok" and not result.same and not result.by_workload[1][1] and "unrated"
      or result.status
    if self.world.tilt then
      local tilt, means =
        self.world.tilt(tokens(subjects[i])) - self.world.tilt(tokens(reference)), result.by_workload[1]
      result.by_workload = { tablex.imap("+", means, tilt), tablex.imap("-", means, tilt) }
    end
  end
  return results
end

function Rater:rate(subjects, reference, precision)
  return tablex.imap(function(samples)
    return self.estimator:rating(samples, reference, precision)
  end, self:sample(subjects, reference, precision))
end

function Rater:room(runs)
  local costs = self.clock.costs
  return self.clock:left() / (costs.build + runs * costs.round / costs.lanes)
end

function Rater.expect() end

-- Sections see nine tenths of an effect, and each version is off by a percent or so, however often it is rated.
local function sections_of(rater, hot_s)
  local sections, world = { width = 24, rows = 0, expect = function() end, by_function = function() end }, rater.world
  function sections.can_rate(_, base)
    return not tokens(base).lto and not tokens(base).clang
  end
  function sections.batch_s(_, count)
    return count * (hot_s / rater.cores + 0.03 * world.run_s) + 0.3 * world.run_s
  end
  sections.batch_within = require("peak.rate.section.rater").batch_within
  function sections:each_s()
    return self:batch_s(self.width) / self.width
  end
  function sections:room()
    return rater.clock:left() / self:each_s()
  end
  local function seen(subject)
    return 0.9 * truth(world, rater.seed, subject) + 0.007 * normal(rater.seed .. "sections" .. candidate.key(subject))
  end
  function sections:rate(batch, reference)
    local status = batch[1] and rater:spend(self:batch_s(#batch)) and "ok" or "unrated"
    self.rows = self.rows + #batch
    return tablex.imap(function(subject)
      local gain = status == "ok" and seen(subject) - seen(reference) or 0
      return { status = status, log_ratio = gain, std_error = 0.003, bias = 0.01 + 0.2 * math.abs(gain) }
    end, batch)
  end
  return sections
end

local function trainer(rater)
  local trained = {}
  return function(subject)
    local untrained = candidate.having(subject, "needs_training")
    if not untrained then
      return subject
    end
    local shaping = candidate.without(subject, candidate.having(subject, "keeps_profile") or {})
    local function with(value, others)
      return candidate.with(others, { tablex.merge(untrained[1], { value = value }, true) })
    end
    local key = candidate.key(with("instrument", shaping))
    if not trained[key] then
      local status = rater:build({ with("instrument", shaping) })[1].status
      status = status == "ok" and not rater:spend(rater.clock.costs.round) and "unrated" or status
      if status ~= "ok" then
        return nil, status
      end
      trained[key] = text.digest(key)
    end
    return with(trained[key], subject)
  end
end

-- options: allow (a list of levers, or "all"), budget, cores, seed, search, flags, sections, check(subject) and check_s.
function replay.machine(world, options)
  local cores, allow = options.cores or 1, tablex.makeset(options.allow == "all" and LEVERS or options.allow or {})
  local project, heat, hot_set = project_of(world, cores)
  local rater = { world = world, project = project, seed = options.seed or 1, cores = cores, now = 0 }
  rater.width, rater.workloads = math.min(64, 2 * cores), { { name = "PEAK_RUN" } }
  rater.workloads[2] = world.tilt and { name = "PEAK_RUN_other" }
  rater.objects, rater.series, rater.pairs, rater.built = {}, {}, {}, {}
  rater.programs = { [""] = { id = "", gain = 0, luck = world.luck * normal(rater.seed .. "") } }
  local budget = budgets.new(options.budget or 300, {
    now = function()
      return rater.now
    end,
  })
  local round_s, cached_s = 2 * world.run_s + PAIR_S, MAKE_S + SOURCE_S * #project.sources / cores
  -- Calibration knows the noise from a few pairs only.
  local noise = world.noise * math.exp(0.3 * normal(rater.seed .. "noise"))
  budget:tell({ cores = cores, lanes = world.alone and 1 or cores, mode = world.alone and "alone" or "shared" })
  budget:tell({ round = round_s, full_round = round_s, noise = noise, check = round_s + (options.check_s or 0) })
  budget:tell({ link = MAKE_S, build = project.build_s, proof = cached_s, tidy = 0.2 })
  rater.clock, rater.estimator = budget, estimators.new(noise, budget)
  rater.now = 1 + project.build_s + math.min(12 * round_s, 3 * round_s + budget:share("calibrate"))

  local spaces =
    { gcc = space_of("gcc", allow, options.flags, world), clang = space_of("clang", allow, options.flags, world) }
  local machine = { budget = budget, project = project, heat = heat, rater = setmetatable(rater, Rater) }
  machine.settings = { search = options.search or "auto", seed = rater.seed, objective = "time", min_gain = 0.01 }
  machine.hot_set, machine.train, machine.notes, machine.closed =
    not options.flags and hot_set or nil, trainer(rater), {}, {}
  if options.sections then
    local hot_s = 0
    for _, source in ipairs(world.sources) do
      hot_s = hot_s + (source[3] > 0.03 and source[2] or 0)
    end
    machine.sections, rater.now = sections_of(rater, hot_s), rater.now + 3 * world.run_s
  end
  machine.division = scopes.divide(project, { own_with = function() end }, heat, options.flags ~= nil, 2 * round_s)
  for _, name in ipairs(LEVERS) do
    local main = not allow[name] and lever_factors(name, world, "gcc")[1]
    if main then
      table.insert(machine.closed, { allow = name, advised = true, choice = main.on })
    end
  end
  function machine.space(subject)
    return spaces[candidate.having(subject, "switches_compiler") and "clang" or "gcc"]
  end
  function machine.keeps_code(subject)
    return not tokens(subject).clang
  end
  function machine.has_built()
    return false
  end
  function machine.check(subject)
    local status = rater:build({ subject })[1].status
    status = status == "ok" and not rater:spend(budget.costs.check) and "unrated" or status
    return { status = status == "ok" and options.check and options.check(subject) or status }
  end
  function machine.prove(decision)
    rater.now = rater.now + (decision.candidate[1] and cached_s or 0)
    return {}
  end
  function machine.note(kind, fields)
    table.insert(machine.notes, tablex.update({ kind = kind, seconds = rater.now }, fields))
  end
  function machine.decide(_, value)
    return value
  end
  function machine.truth(subject)
    return truth(world, rater.seed, subject)
  end
  return machine
end

-- Tunes the program from start to end. What peak would print is in `said`.
function replay.tune(world, options)
  local machine, say, said = replay.machine(world, options), progress.say, {}
  progress.notes = {}
  function progress.say(format, ...)
    table.insert(said, format:format(...))
  end
  if options.prepare then
    options.prepare(machine)
  end
  local course = { series = "confirm", committed = options.committed, seed = options.first }
  course.refinement = options.refinement and options.refinement(machine)
  local ok, decision, contributions = pcall(options.course or require("peak.tune.course"), machine, course)
  progress.say = say
  if not ok and type(decision) == "string" then
    error(decision, 0)
  end
  local shipped = ok and decision.candidate or candidate.NONE
  return {
    verdict = ok and decision.verdict or "refused",
    why = ok and decision.why or nil,
    candidate = shipped,
    contributions = contributions,
    gain = machine.truth(shipped),
    seconds = machine.rater.now,
    machine = machine,
    said = table.concat(said, "\n"),
  }
end

return replay
