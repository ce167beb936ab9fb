-- The real search, from its first action to its verdict, on made-up and recorded programs. Every run is seeded.
local candidate = require("peak.toolchain.candidate")
local loop = require("peak.search.loop")
local priors = require("peak.search.priors")
local replay = require("support.replay")
local stats = require("peak.stats")
local tablex = require("pl.tablex")
local worlds = require("support.worlds")

local MADE_UP, NO_FLAGS = worlds.MADE_UP, { mean = 0, deviation = 0 }

local function quiet(fields)
  return worlds.made_up("", tablex.merge({ flags = NO_FLAGS, noise = 0.005, solo_noise = 0.02 }, fields, true))
end

local function shipped(world, options)
  local run = replay.tune(world, options)
  return candidate.describe(run.candidate), run
end

local function notes(run, kind)
  return tablex.filter(run.machine.notes, function(note)
    return note.kind == kind
  end)
end

local function outcomes(run)
  local by_name = {}
  for _, note in ipairs(notes(run, "lever")) do
    by_name[note.name] = note.outcome
  end
  return by_name
end

describe("the choice of an action", function()
  local function chosen(left_s, ...)
    local list = tablex.imap(function(fields)
      local action = { name = fields[1], worth = fields[2], seconds = fields[3], is_due = fields.is_due }
      action.run = not fields.comes_last and print or nil
      return action
    end, { ... })
    return (loop.choose(list, function(action, kept_s)
      return action.seconds + kept_s <= left_s
    end, 0) or {}).name
  end

  it("goes by gain for each second, among those that fit", function()
    assert.equal("quick", chosen(100, { "large", 0.05, 50 }, { "quick", 0.01, 1 }))
    assert.equal("small", chosen(10, { "large", 0.5, 50 }, { "small", 0.001, 5 }))
    assert.is_nil(chosen(100, { "futile", 0.00001, 0.001 }))
  end)

  it("takes what is due first, and lets nothing quick crowd out the largest gain", function()
    assert.equal("lever", chosen(100, { "lever", 0.001, 90, is_due = true }, { "quick", 0.01, 1 }))
    assert.equal("large", chosen(50.5, { "large", 0.05, 50 }, { "quick", 0.01, 1 }))
  end)

  it("leaves time for what comes after the verdict, if that gains more for each second", function()
    assert.is_nil(chosen(12, { "advice", 0.01, 10, comes_last = true }, { "row", 0.001, 4 }))
    assert.equal("row", chosen(12, { "advice", 0.001, 10, comes_last = true }, { "row", 0.001, 4 }))
  end)
end)

describe("the levers", function()
  local ONLY = { allow = "all", search = "none" }

  it("find a gain that only a profile and link-time optimisation give together", function()
    assert.equal("-fprofile-use -flto=auto", (shipped(MADE_UP.only_together, ONLY):gsub(" on the hot.*", "")))
  end)

  it("go past the recipes with huge pages, the run-time libraries and Clang's second profile", function()
    local gains = { pgo = 0.1, clang = 0.05, clang_recipe = 0.05, context = 0.06, runtime = 0.15, mimalloc = 0.1 }
    gains["mimalloc+hugepages"] = 0.2
    local world = quiet({ gains = gains, shares = { own = 0.5, libraries = 0.4, kernel = 0.1 } })
    for seed = 1, 3 do
      local run = replay.tune(world, tablex.merge(ONLY, { seed = seed }, true))
      assert.near(0.31, run.gain - replay.best_recipe(world), 0.02, candidate.describe(run.candidate))
    end
  end)

  it("come in one recipe where there is no time to add the profile afterwards", function()
    local gains, sources = { O3 = 0.02, lto = 0.05, pgo = 0.1, runtime = 0.05 }, { { "a", 18, 0.3 }, { "b", 18, 0.3 } }
    local world = quiet({ gains = gains, sources = sources, shares = { own = 0.6, libraries = 0.4, kernel = 0 } })
    for budget = 200, 260, 20 do
      assert.near(
        0.22,
        replay.tune(world, { allow = { "pgo", "runtime" }, search = "none", budget = budget }).gain,
        0.01
      )
    end
  end)

  it("do not ship another compiler for the gain that a profile gives under both", function()
    local world = quiet({ gains = { pgo = 0.3 }, run_s = 1, shares = { own = 0.55, libraries = 0.3, kernel = 0.15 } })
    local first = candidate.parse({ flags = {}, compiler = "clang", profile = "old" })
    for budget = 140, 260, 40 do
      local flags = shipped(world, { allow = { "pgo", "compiler" }, budget = budget, first = first })
      assert.same({ true, false }, { flags:find("profile") ~= nil, flags:find("clang") ~= nil }, flags)
    end
  end)

  it("never give less than plain -O3, though every recipe with it loses", function()
    for seed = 1, 3 do
      assert.is_true(replay.tune(MADE_UP.only_level, { allow = "all", budget = 120, seed = seed }).gain > 0.18)
    end
  end)

  it("give the result that is good on both workloads, and not the one with the higher mean", function()
    local gains = { pgo = 0.2, clang = 0.03, clang_recipe = 0.03 }
    local function only_the_first_gains_under_clang(has)
      return has.clang and has.pgo and 0.2 or 0
    end
    for seed = 1, 3 do
      local options = { allow = { "pgo", "compiler" }, search = "none", seed = seed }
      assert.matches("clang", (shipped(quiet({ gains = gains }), options)))
      local even = shipped(quiet({ gains = gains, tilt = only_the_first_gains_under_clang }), options)
      assert.same({ true, false }, { even:find("profile") ~= nil, even:find("clang") ~= nil }, even)
    end
  end)

  it("measure more where the interval is wide, and do not give up", function()
    for seed = 1, 3 do
      local run = replay.tune(MADE_UP.noisy, { allow = { "pgo" }, search = "none", budget = 600, seed = seed })
      assert.same({ "improved", "kept" }, { run.verdict, outcomes(run).pgo }, run.why)
    end
  end)

  it("are all tried before any flag", function()
    local run, seen = replay.tune(MADE_UP.usual, { allow = "all", budget = 150 }), {}
    for _, subject in ipairs(run.machine.rater.built) do
      for _, made in ipairs(subject) do
        local is_flag = made.factor and made.traits.keeps_profile and made.stage == "compile"
        assert.is_true(not is_flag or tablex.size(seen) == 4, made.id)
        seen[made.factor and made.factor.lever or "pgo"] = true
      end
    end
  end)

  it("give no less when more are allowed, and each kept one has its own figure", function()
    local before = 0
    for _, allow in ipairs({ {}, { "pgo" }, { "pgo", "native", "compiler" }, "all" }) do
      local run = replay.tune(worlds.recorded("bc"), { allow = allow, search = "none", budget = 200 })
      assert.is_true(run.gain > before - 0.005)
      before = run.gain
      for _, part in ipairs(run.contributions) do
        assert.is_true(part.gain.low > 0, part.flag)
      end
    end
  end)

  it("go on past a compiler that cannot build the project, and an instruction set that changes the output", function()
    local planted = { ["CC=clang"] = "build_failed", ["-march=native -ffp-contract=off"] = "wrong_output" }
    local flags, run = shipped(quiet({ gains = { pgo = 0.2 }, planted = planted }), ONLY)
    assert.equal("-fprofile-use", flags)
    assert.same({ compiler = "failed", malloc = "lost", native = "failed", pgo = "kept" }, outcomes(run))
  end)

  it("try a profile that cannot be trained only in a recipe and alone, on the hot set and on all", function()
    local tries, world = 0, quiet({ gains = { lto = 0.1 } })
    local function prepare(machine)
      function machine.train(subject)
        tries = tries + (candidate.having(subject, "needs_training") and 1 or 0)
        return not candidate.having(subject, "needs_training") and subject or nil, "no counts"
      end
    end
    local flags, run = shipped(world, { allow = { "pgo" }, search = "none", prepare = prepare })
    assert.same({ "-flto=auto", "failed", 4 }, { flags, outcomes(run).pgo, tries })
  end)

  it("are confined to the hot set where a whole build would not fit, and widened where it does", function()
    assert.matches(
      "%-fprofile%-use.*hot files only",
      (shipped(MADE_UP.dear_builds, tablex.merge(ONLY, { budget = 130 }, true)))
    )
    local flags = shipped(MADE_UP.dear_builds, { allow = { "pgo" }, search = "none", budget = 3000 })
    assert.equal("-fprofile-use -O3 -flto=auto", flags)
  end)

  it("say which there was no time for, and then get no advice on others", function()
    local world = quiet({ sources = { { "a", 20, 1 } }, gains = { mimalloc = 0.1 } })
    local run = replay.tune(world, { allow = { "pgo" }, budget = 62 })
    assert.equal("not_tried", outcomes(run).pgo)
    assert.same(
      {},
      tablex.filter(notes(run, "advice"), function(advice)
        return advice.gain
      end)
    )
  end)

  it("are rated as advice where they are closed, though the search of flags could use all the time", function()
    local run = replay.tune(quiet({ gains = { pgo = 0.2 } }), { budget = 120 })
    for _, advice in ipairs(notes(run, "advice")) do
      assert.near(advice.allow == "pgo" and 0.2 or 0, (advice.gain or { mean = 0 }).mean, 0.03)
    end
    assert.is_true(#notes(run, "advice") == 4 and run.seconds > 100)
  end)
end)

describe("the search of flags", function()
  local function custom(planted, fields, options)
    local flags = { "-DA", "-DB", "-DC", "-DD", "-DE" }
    return shipped(
      quiet(tablex.merge({ planted = planted }, fields or {}, true)),
      tablex.merge({ flags = flags }, options or {}, true)
    )
  end

  for _, search in ipairs({ "auto", "oa", "ie", "be", "ce", "random" }) do
    it("keeps what helps, sheds the rest and names what fails, under " .. search, function()
      for seed = 1, 3 do
        local planted = { ["-DA"] = 0.2, ["-DB"] = -0.15, ["-DC"] = "crashed", ["-DE"] = 0.1 }
        local flags, run = custom(planted, { sources = { { "a", 1, 1 } } }, { search = search, seed = seed })
        assert.equal("-DA -DE", flags)
        assert.same({ "-DC" }, notes(run, "rejected")[1].flags)
      end
    end)
  end

  it("finds flags that only work together", function()
    local function together(has)
      return has["-DB"] and has["-DD"] and 0.3 or 0
    end
    assert.equal("-DB -DD", (custom({}, { together = together })))
  end)

  it("gives each hot file its own flags", function()
    local planted = { ["-DA"] = { a = 0.2, b = -0.6 }, ["-DB"] = { a = -0.3, b = 0.3 } }
    assert.equal("-DA (a) -DB (b)", (custom(planted, { sources = { { "a", 1, 0.6 }, { "b", 1, 0.4 } } })))
  end)

  it("takes a flag off the file that it slows, though noisy runs first credit its gain to the wrong choice", function()
    local function together(_, subject)
      local function time_of(file, helps, harms)
        local function has(id)
          return tablex.find_if(subject, function(made)
            return made.id == id and (made.scope or file) == file
          end)
        end
        return (has(helps) and 1 or 4) * (has(harms) and 2 or 1)
      end
      return math.log(8 / (time_of("a", "-DA", "-DB") + time_of("b", "-DB", "-DA")))
    end
    local sources, found = { { "a", 0.03, 0.5 }, { "b", 0.03, 0.5 } }, 0
    local world = quiet({ together = together, sources = sources, run_s = 0.03, noise = 0.1, solo_noise = 0.1 })
    for seed = 1, 30 do
      local flags = shipped(world, { flags = { "-DA", "-DB" }, budget = 60, cores = 2, seed = seed })
      found = found + (flags == "-DA (a) -DB (b)" and 1 or 0)
    end
    assert.is_true(found >= 29, found)
  end)

  it("takes the next best when the leader fails its check", function()
    local function check(subject)
      return tablex.find(candidate.words(subject), "-DA") and "check_failed"
    end
    assert.equal("-DB", (custom({ ["-DA"] = 0.5, ["-DB"] = 0.1 }, {}, { check = check })))
  end)

  it("keeps time for the next best when a slow check fails at the end", function()
    local function check(subject)
      return candidate.having(subject, "needs_training") and "check_failed"
    end
    local world = quiet({ gains = { O3 = 0.05, lto = 0.05, pgo = 0.2, mimalloc = 0.1 }, sources = { { "a", 30, 1 } } })
    world.shares = { own = 0.6, libraries = 0.4, kernel = 0 }
    for budget = 170, 210, 20 do
      local options = { allow = { "pgo", "malloc" }, search = "none", budget = budget, check = check, check_s = 5 }
      local flags, run = shipped(world, options)
      assert.same({ "-lmimalloc", true }, { flags, run.seconds < 1.05 * budget }, budget)
    end
  end)

  it("finds one flag among the catalogue's, and ships none that only rode along with it", function()
    local world =
      quiet({ planted = { ["-fno-gcse"] = 0.1 }, sources = { { "a", 0.5, 1 } }, run_s = 0.05, luck = 0.002 })
    for seed = 1, 2 do
      assert.equal("-fno-gcse", (shipped(world, { budget = 60, seed = seed })))
    end
  end)

  it("ends before the budget does when nothing is left to find", function()
    local _, run = custom({}, {}, { budget = 3600 })
    assert.is_true(run.verdict == "no_gain" and run.seconds < 600, run.seconds)
  end)

  it("stops soon where nearly all the time is in a source that gets no choices", function()
    local world = quiet({ sources = { { "a", 1, 0.99, untuned = "it is kept" }, { "b", 1, 0.01 } } })
    local run = replay.tune(world, { budget = "auto" })
    assert.is_true(run.seconds < 100, run.seconds)
    assert.not_matches("no single flags were tried", run.said)
  end)

  it("adds several flags at once only with time to tell which pay, though each takes a whole link", function()
    local sources = { { "a", 2, 0.4 }, { "b", 2, 0.3 }, { "c", 2, 0.2 }, { "d", 2, 0.1 } }
    local world = quiet({ gains = { lto = 0.1 }, sources = sources, flags = { mean = 0, deviation = 0.04 } })
    local unproven = 0
    for seed = 1, 6 do
      for _, part in ipairs(replay.tune(world, { budget = 300, seed = seed }).contributions) do
        unproven = unproven + (part.gain and 0 or 1)
      end
    end
    assert.is_true(unproven < 5, unproven) -- a row has five
  end)

  it("builds no flag under PEAK_SEARCH=none", function()
    local run = replay.tune(MADE_UP.usual, { search = "none" })
    for _, subject in ipairs(run.machine.rater.built) do
      for _, made in ipairs(subject) do
        assert.is_true(made.id == "-O3" or made.stage ~= "compile" or made.factor.lever ~= nil, made.id)
      end
    end
    assert.is_true(run.gain > 0.06)
  end)
end)

describe("the time", function()
  it("holds to 5% of a given budget, on programs of every kind", function()
    for name, budget in pairs({ usual = 40, dear_builds = 200, long_runs = 300, noisy = 60, nothing = 50 }) do
      for seed = 1, 2 do
        local run = replay.tune(MADE_UP[name], { allow = "all", budget = budget, seed = seed })
        assert.is_true(run.verdict ~= "refused" and run.seconds <= 1.05 * budget, name .. " " .. run.seconds)
      end
    end
  end)

  it("keeps enough for the many solo runs that a small gain needs", function()
    local budget = require("peak.tune.budget").new(300)
    budget:tell({ mode = "shared", noise = 0.003, round = 0.6, full_round = 0.6, link = 0.1 })
    local solo_noise, gain = 0.05, 0.02
    local solo_s = 0.6 * (3.5 * solo_noise / gain) ^ 2
    assert.is_true(budget:shipping_s({ gain = gain }) - budget:shipping_s({ gain = gain, mode = "alone" }) > solo_s)
  end)

  it("grows under auto to hold a profile of a large project, within three clean builds", function()
    local run = replay.tune(MADE_UP.large, { allow = { "pgo" }, search = "none", budget = "auto" })
    assert.equal("kept", outcomes(run).pgo)
    assert.matches("this will take about", run.said)
    assert.is_true(run.seconds < 3 * run.machine.project.build_s)
  end)

  it("spends what auto added for a recipe on nothing else, though the recipe was quicker than expected", function()
    local world = tablex.deepcopy(MADE_UP.large)
    world.slowed.instrumented, world.slowed.lto_link = 0.5, 0.5
    for _, source in ipairs(world.sources) do
      source[2] = 2 * source[2]
    end
    local run = replay.tune(world, { allow = { "pgo" }, budget = "auto" })
    assert.equal("kept", outcomes(run).pgo)
    assert.matches("no single flags were tried", run.said)
    assert.is_nil(tablex.find_if(notes(run, "advice"), function(advice)
      return advice.gain
    end))
  end)

  it("buys nearly in proportion with more cores", function()
    local function variants(cores)
      local world = worlds.made_up("", { flags = NO_FLAGS, noise = 0.005, solo_noise = 0.02, run_s = 0.1 })
      return #replay.tune(world, { budget = 60, cores = cores }).machine.rater.built
    end
    local one = variants(1)
    assert.is_true(variants(8) > 5 * one)
  end)
end)

describe("on the recorded programs", function()
  it("the priors of the large steps fit the half that they come from", function()
    local words = { O3 = "-O3", lto = "-flto=auto", pgo = "-fprofile-use", clang_recipe = "CC=clang" }
    for name, word in pairs(words) do
      local misses, deviation = {}, 0
      for i, program in ipairs(worlds.FITTED) do
        local world = worlds.recorded(program)
        local machine = replay.machine(world, { allow = "all" })
        local space = machine.space({})
        local offers = tablex.insertvalues(tablex.copy(space.factors), space.levers)
        local offered = offers[tablex.find_if(offers, function(offer)
          return offer.on.id == word
        end)]
        local prior = priors.of(tablex.merge(offered.on, { factor = offered }, true), machine)
        misses[i], deviation = world.gains[name] - prior.mean, deviation + prior.deviation / #worlds.FITTED
      end
      assert.near(0, stats.moments(misses), deviation / 2, name)
      assert.near(1, stats.deviation(misses) / deviation, 0.5, name)
    end
  end)

  it(
    "the levers reach 0.98 of the best recipe on each, and all of it on average, on a slow and noisy machine",
    function()
      local sum, names = 0, worlds.RECORDED
      for _, name in ipairs(names) do
        local world = worlds.slower(worlds.recorded(name), 1.5)
        local run = replay.tune(world, { allow = "all", search = "none", budget = name == "cadical" and "auto" or 300 })
        local shortfall = run.gain - replay.best_recipe(world)
        assert.is_true(shortfall > math.log(name == "cadical" and 0.97 or 0.98), ("%s %.3f"):format(name, shortfall))
        sum = sum + shortfall / #names
      end
      assert.is_true(sum > -0.008, sum)
    end
  )

  it("the leader's gain is believed as it is, however many candidates have been rated", function()
    local run = replay.tune(worlds.recorded("bzip2"), { allow = "all", seed = 2 })
    assert.equal("improved", run.verdict)
    for _, best in ipairs(notes(run, "best")) do
      assert.is_true(best.log_ratio < run.gain + 0.03, best.log_ratio)
    end
  end)

  it("the leader's gain is believed as it is, though one of its choices turns out to matter far more", function()
    local world = worlds.recorded("lua5.4")
    function world.together(has)
      return has.pgo and not has.lto and -0.3 or 0
    end
    for seed = 1, 2 do
      local believed = {}
      local function prepare(machine)
        local tell = machine.budget.tell
        function machine.budget.tell(budget, costs)
          table.insert(believed, costs.gain)
          tell(budget, costs)
        end
      end
      local run = replay.tune(world, { allow = "all", search = "none", seed = seed, prepare = prepare })
      assert.near(run.gain, math.max(table.unpack(believed)), 0.04)
    end
  end)

  it("nothing is shipped where nothing is to gain", function()
    for seed = 1, 10 do
      assert.equal("no_gain", replay.tune(MADE_UP.nothing, { allow = "all", budget = 100, seed = seed }).verdict)
    end
  end)
end)
