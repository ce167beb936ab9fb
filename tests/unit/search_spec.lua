local candidate = require("peak.toolchain.candidate")
local race = require("peak.search.race")
local scripted = require("support.scripted")
local tablex = require("pl.tablex")

local flags_of = scripted.flags

local function minimised(rater, subject)
  return (scripted.minimise(rater, subject))
end

local function search(name, problem)
  return require("peak.search." .. name)(problem)
end

local function notes_of(problem, kind)
  local found = {}
  for _, note in ipairs(problem.notes) do
    found[#found + 1] = note.kind == kind and note.fields or nil
  end
  return found
end

describe("every search", function()
  for _, name in ipairs({ "auto", "oa", "ie", "be", "ce", "random" }) do
    it(name .. " keeps what helps, sheds what hurts and names what fails, over seeds", function()
      for seed = 1, 5 do
        local effects = { ["-f1"] = 0.2, ["-f2"] = -0.15, ["-f3"] = "crashed", ["-f5"] = 0.1, ["-f6"] = -0.1 }
        local problem = scripted.problem(6, { gain = scripted.additive(effects), noise = 0.003, seed = seed })
        local best = minimised(problem.rater.inner, search(name, problem)[1])
        assert.same({ "-f1", "-f5" }, flags_of(best), "seed " .. seed)
        assert.equal(1, #problem.rater.rejected)
        assert.same(
          { { "-f3" }, "crashed" },
          { flags_of(problem.rater.rejected[1].culprits), problem.rater.rejected[1].reason }
        )
      end
    end)

    it(name .. " returns a candidate when time runs out at any point", function()
      for budget = 0, 24, 3 do
        local problem =
          scripted.problem(10, { gain = scripted.additive({ ["-f2"] = -0.1, ["-f4"] = "timed_out" }), budget = budget })
        assert.is_table(flags_of(search(name, problem)[1]))
      end
    end)
  end
end)

describe("the eliminations", function()
  -- Either of -f1 and -f2 does the job, and each has a cost; -f3 only harms.
  local function overlapping(has)
    return ((has["-f1"] or has["-f2"]) and 0.3 or 0)
      - (has["-f1"] and 0.05 or 0)
      - (has["-f2"] and 0.08 or 0)
      - (has["-f3"] and 0.02 or 0)
  end

  it("differ where flags interact: Batch removes both, the others only the worse", function()
    assert.same({}, flags_of(search("be", scripted.problem(3, { gain = overlapping }))[1]))
    assert.same({ "-f1" }, flags_of(search("ie", scripted.problem(3, { gain = overlapping }))[1]))
    assert.same({ "-f1" }, flags_of(search("ce", scripted.problem(3, { gain = overlapping }))[1]))
  end)

  it("cost least for Batch and most for Iterative", function()
    local effects, builds = { ["-f1"] = -0.05, ["-f2"] = -0.04, ["-f3"] = -0.03, ["-f4"] = -0.02 }, {}
    for _, name in ipairs({ "be", "ce", "ie" }) do
      local problem, rater = scripted.problem(12, { gain = scripted.additive(effects) })
      assert.equal(8, #flags_of(search(name, problem)[1]))
      builds[name] = rater.builds
    end
    assert.is_true(builds.be < builds.ce and builds.ce < builds.ie)
  end)

  it("remove a flag only when its harm is significant", function()
    local removed = 0
    for seed = 1, 20 do
      removed = removed
        + 10
        - #flags_of(search("be", scripted.problem(10, { gain = scripted.additive({}), noise = 0.05, seed = seed }))[1])
    end
    assert.is_true(removed <= 10, removed .. " of 200 harmless flags were removed")
  end)
end)

describe("the orthogonal-array search", function()
  it("uses the paper's 48 rows of 10 trimmed runs, and drops the options that it fixes", function()
    local effects = { ["-f1"] = 0.4, ["-f2"] = -0.4, ["-f3"] = 0.4, ["-f4"] = 0.4, ["-f30"] = 0.04 }
    local problem, rater = scripted.problem(42, { gain = scripted.additive(effects), noise = 0.002 })
    local finalists, rounds = search("oa", problem), notes_of(problem, "rank_test")
    assert.same({ runs = 10, trim = true }, rater.asked[1].precision)
    assert.same({ 48, 42, 48 }, { rounds[1].rows, #rounds[1].tests, rounds[2].rows })
    assert.is_true(#rounds[2].tests < 42)
    assert.same({ "-f1", "-f3", "-f4", "-f30" }, flags_of(minimised(problem.rater.inner, finalists[1])))
    assert.equal(3, #finalists)
  end)

  it("goes on after a shrunken array that shows nothing, until every option is tested", function()
    local problem = scripted.problem(60, { gain = scripted.additive({ ["-f55"] = 0.3 }) })
    function problem.rater.room()
      return 45
    end
    assert.same({ "-f55" }, flags_of(minimised(problem.rater.inner, search("oa", problem)[1])))
    assert.equal(20, notes_of(problem, "rank_test")[1].rows)
  end)

  it("puts O_base on every file, though it searches the hot ones", function()
    local problem = scripted.problem(
      1,
      { gain = scripted.additive({}), off = { ["-f1"] = "-fno-1" } },
      { hot = { "a.c" } }
    )
    local finalists, o_base = search("oa", problem)
    assert.same({ "-fno-1 (a.c)", "-fno-1" }, { candidate.describe(finalists[2]), candidate.describe(o_base) })
  end)

  it("stops by each of its three rules", function()
    for reason, script in pairs({
      ["all options are set"] = { gain = scripted.additive({ ["-f1"] = 0.3, ["-f2"] = -0.1 }) },
      ["the rows vary too little"] = { gain = scripted.additive({ ["-f1"] = 0.001 }) },
      ["no option is significant"] = {
        gain = function(has)
          return has["-f1"] == has["-f2"] and 0 or 0.2
        end,
      },
    }) do
      local problem = scripted.problem(2, script)
      search("oa", problem)
      assert.equal(reason, notes_of(problem, "oa")[1].stopped)
    end
  end)

  it("turns undecided switches off in the paper's finalist, and leaves them in the other", function()
    local problem = scripted.problem(2, { gain = scripted.additive({ ["-f1"] = 0.3 }), off = { ["-f2"] = "-fno-2" } })
    local finalists = search("oa", problem)
    assert.same({ { "-f1" }, { "-f1", "-fno-2" } }, { flags_of(finalists[1]), flags_of(finalists[2]) })
  end)

  it("shrinks the groups when rows fail for a combination", function()
    local problem = scripted.problem(8, {
      gain = function(has)
        return has["-f2"] and has["-f7"] and "wrong_output" or has["-f1"] and 0.2 or 0
      end,
    })
    assert.is_truthy(tablex.find(flags_of(search("oa", problem)[1]), "-f1"))
    assert.equal(36, notes_of(problem, "rank_test")[1].rows)
    assert.same({ "-f2", "-f7" }, flags_of(problem.rater.rejected[1].culprits))
  end)
end)

describe("the default search", function()
  it("finds a few small gains among a hundred flags, and beats random search on the same budget", function()
    local effects, reached =
      { ["-f7"] = 0.02, ["-f31"] = 0.03, ["-f64"] = 0.015, ["-f90"] = 0.025 }, { auto = 0, random = 0 }
    for i = 2, 100, 5 do
      effects["-f" .. i + 1] = -0.02
    end
    for seed = 1, 3 do
      for name in pairs(reached) do
        local script = { gain = scripted.additive(effects), noise = 0.008, budget = 200, weight = 3, seed = seed }
        local best = search(name, scripted.problem(100, script, { custom = false }))[1]
        reached[name] = reached[name] + script.gain(tablex.makeset(flags_of(best))) / 3
      end
    end
    assert.is_true(
      reached.auto > 0.07 and reached.auto > 2 * reached.random,
      reached.auto .. " against " .. reached.random
    )
  end)

  it("finds flags that only work together", function()
    local problem = scripted.problem(5, {
      gain = function(has)
        return has["-f2"] and has["-f4"] and 0.3 or 0
      end,
    })
    assert.same({ "-f2", "-f4" }, flags_of(minimised(problem.rater.inner, search("auto", problem)[1])))
  end)

  it("gives each hot file its own flags", function()
    local scopes = { { files = { "a.c" }, share = 0.5, cost = 1 }, { files = { "b.c" }, share = 0.5, cost = 1 } }
    local problem = scripted.problem(20, {
      weight = 3,
      budget = 120,
      gain = function(_, on)
        local a, b = on("a.c"), on("b.c")
        return (a["-f3"] and 0.1 or 0) - (b["-f3"] and 0.1 or 0) + (b["-f9"] and 0.1 or 0) - (a["-f9"] and 0.1 or 0)
      end,
    }, { custom = false, scopes = scopes, hot = { "a.c", "b.c" } })
    local best = search("auto", problem)[1]
    problem.rater.inner.builds = 0
    assert.same(
      { ["a.c"] = { "-f3" }, ["b.c"] = { "-f9" } },
      candidate.spell(minimised(problem.rater.inner, best)).files
    )
  end)

  it("passes over a gain that goes when the code is shifted", function()
    local problem = scripted.problem(2, {
      gain = function(has, _, layout)
        return (has["-f1"] and (layout and -0.03 or 0.03) or 0) + (has["-f2"] and 0.02 or 0)
      end,
      noise = 0.001,
    })
    assert.same({ "-f2" }, flags_of(search("auto", problem)[1]))
  end)

  it("stops before the budget does when nothing is left to find", function()
    local problem, rater = scripted.problem(30, { gain = scripted.additive({}), weight = 3 }, { custom = false })
    search("auto", problem)
    assert.is_true(rater.builds >= 30 and rater.builds < 60, rater.builds)
  end)

  it("spends no row on the opposite of a choice that pays", function()
    local script = { gain = scripted.additive({ ["-f1"] = 0.1 }), noise = 0.005, budget = 200 }
    script.off = { ["-f1"] = "-fno-1" }
    local problem, rater = scripted.problem(40, script, { custom = false })
    problem.factors[1].default = false
    assert.same({ "-f1" }, flags_of(minimised(scripted.rater(script), search("auto", problem)[1])))
    assert.is_true(#rater.subjects > 60)
    for _, subject in ipairs(rater.subjects) do
      assert.is_nil(tablex.find(flags_of(subject), "-fno-1"))
    end
  end)

  it("takes no choice off a file whose profile was trained with it", function()
    local scopes = { { files = { "a.c" }, share = 0.6, cost = 1 }, { files = { "b.c" }, share = 0.4, cost = 1 } }
    local script = { gain = scripted.additive({ ["-f2"] = 0.05 }), noise = 0.005, budget = 100 }
    local problem, rater = scripted.problem(20, script, { custom = false, scopes = scopes, hot = { "a.c", "b.c" } })
    for i, made in ipairs(problem.factors) do
      made.on.traits.keeps_profile = i > 1
    end
    local shaping = problem.factors[1].on
    problem.start.candidate = candidate.with({ require("peak.toolchain.choice").valued("profile", 1) }, { shaping })
    search("auto", problem)
    assert.is_true(#rater.subjects > 20)
    for _, subject in ipairs(rater.subjects) do
      assert.is_truthy(tablex.find(candidate.spell(subject).flags, "-f1"))
    end
  end)

  it("adopts only the choice that made a row win", function()
    local script = { gain = scripted.additive({ ["-f17"] = 0.1 }), noise = 0.002, weight = 3 }
    local problem, leaders = scripted.problem(60, script, { custom = false }), {}
    function problem.lead(best)
      table.insert(leaders, flags_of(best))
    end
    search("auto", problem)
    assert.same({ "-f17" }, leaders[1])
  end)

  it("offers enough in each round for 32 workers", function()
    local problem, rater = scripted.problem(
      100,
      { gain = scripted.additive({}), noise = 0.01, budget = 300, weight = 3 },
      { custom = false }
    )
    local rate, sizes = rater.rate, {}
    rater.width, problem.rater.width = 32, 32
    function rater.rate(self, candidates, reference, precision)
      sizes[#sizes + 1] = precision.runs == 1 and #candidates or nil
      return rate(self, candidates, reference, precision)
    end
    search("auto", problem)
    assert.same({ 32, 32, 32, 32 }, tablex.sub(sizes, 1, 4))
  end)
end)

describe("the anchor", function()
  local ANCHOR = "-f1"

  -- Loose code gains `by_layout`; -f2 only moves it, and -f3 gains wherever it is.
  local function placed(by_layout, real_gain)
    local problem = scripted.problem(3, {
      weight = 3,
      budget = 80,
      noise = 0.001,
      gain = function(has, _, padding)
        local layout = ((padding or 0) + (has["-f2"] and 1 or 0)) % 4
        return (has[ANCHOR] and 0 or by_layout[layout + 1]) + (has["-f3"] and real_gain or 0)
      end,
    }, { custom = false })
    problem.factors[1].on.traits.anchor = true
    return problem
  end

  local function winner(problem)
    local best = search("auto", problem)[1]
    problem.rater.inner.builds = 0
    return flags_of(minimised(problem.rater.inner, best))
  end

  it("keeps the search from climbing on a flag that only moves the code", function()
    assert.same({ ANCHOR, "-f3" }, flags_of(search("auto", placed({ -0.01, 0.05, -0.06, -0.04 }, 0.015))[1]))
  end)

  it("is not shipped where placement makes no difference", function()
    assert.same({ "-f3" }, winner(placed({ 0, 0, 0, 0 }, 0.015)))
  end)

  it("leaves the loose best among the finalists until that is clearly beaten", function()
    assert.same({}, search("auto", placed({ 0.03, 0.03, 0.03, 0.03 }, 0.015))[2])
    assert.equal(1, #search("auto", placed({ 0.03, 0.03, 0.03, 0.03 }, 0.1)))
  end)
end)

describe("racing", function()
  it("spends one run on a clear loser", function()
    local rater = scripted.rater({ gain = scripted.additive({ a = -0.1, b = -0.2, c = 0.1 }), noise = 0.01 })
    assert.same(
      { 3 },
      (
        race.best(
          rater,
          { scripted.candidate({ "a" }), scripted.candidate({ "b" }), scripted.candidate({ "c" }) },
          candidate.NONE
        )
      )
    )
    assert.equal(1 + 1 + 2, rater.runs)
  end)
end)

describe("isolating a failure", function()
  it("bans a macro on the one file that it breaks, and keeps its gain on all", function()
    local scopes = { { files = { "a.c" }, share = 0.5, cost = 1 }, { files = { "b.c" }, share = 0.5, cost = 1 } }
    local problem = scripted.problem(2, {
      gain = function(_, on)
        return on("a.c")["-f1"] ~= on("b.c")["-f1"] and "crashed" or on("a.c")["-f1"] and 0.25 or 0
      end,
    }, { scopes = scopes })
    assert.same({ "-f1" }, flags_of(minimised(problem.rater.inner, search("auto", problem)[1])))
    assert.is_true(#problem.rater.rejected > 0)
    for _, rejection in ipairs(problem.rater.rejected) do
      assert.same({ 1, true }, { #rejection.culprits, rejection.culprits[1].scope ~= nil })
    end
  end)

  it("blames a compile that is too slow on the choice that adds most, in few slow builds", function()
    local flags = { "-f1", "-f2", "-f3", "-f4", "-f5", "-f6", "-f7" }
    for _, culprit in ipairs(tablex.sub(flags, 2)) do
      local function compile_s(has)
        local seconds = tablex.size(has) + (has[culprit] and 10 or 0) + (has["-f1"] and 20 or 0)
        return seconds < 37 and seconds or math.huge
      end
      local problem, rater = scripted.problem(0, {
        compile_s = compile_s,
        gain = function(has)
          return compile_s(has) == math.huge and "timed_out" or 0
        end,
      })
      problem.rater:rate({ scripted.candidate(flags) }, scripted.candidate({ "-f1" }), { runs = 1 })
      assert.same({ culprit }, flags_of(problem.rater.rejected[1].culprits))
      assert.is_true(rater.builds <= 7)
    end
  end)

  it("finds exactly the planted culprits among many flags, in few trials", function()
    math.randomseed(7)
    for _ = 1, 40 do
      local flags, planted = {}, {}
      for i = 1, math.random(64) do
        flags[i] = "-f" .. i
      end
      for _ = 1, math.random(3) do
        planted[flags[math.random(#flags)]] = true
      end
      local problem, rater = scripted.problem(0, {
        gain = function(has)
          return next(tablex.difference(planted, has)) and 0 or "build_failed"
        end,
      })
      problem.rater:rate({ scripted.candidate(flags) }, candidate.NONE, { runs = 1 })
      assert.same(
        planted,
        tablex.map(function()
          return true
        end, tablex.makeset(flags_of(problem.rater.rejected[1].culprits)))
      )
      assert.is_true(rater.builds <= 1 + 12 * tablex.size(planted))
      assert.equal(
        "ok",
        problem.rater:rate({ problem.rater:repair(scripted.candidate(flags)) }, candidate.NONE, { runs = 1 })[1].status
      )
    end
  end)
end)
