local candidate = require("peak.toolchain.candidate")
local race = require("peak.search.race")
local scripted = require("support.scripted")
local tablex = require("pl.tablex")
local text = require("peak.text")

local flags_of = scripted.flags

-- Without the flags that make no difference, which the loop would shed.
local function minimised(rater, subject)
  for _, part in ipairs(candidate.parts(subject)) do
    local rest = candidate.without(subject, part)
    subject = rater:rate({ rest }, subject, { runs = 16 })[1].log_ratio > -0.01 and rest or subject
  end
  return subject
end

local function search(name, brief)
  return require("peak.search." .. name)(brief)
end

local function notes_of(brief, kind)
  local found = {}
  for _, note in ipairs(brief.notes) do
    found[#found + 1] = note.kind == kind and note.fields or nil
  end
  return found
end

describe("every published search", function()
  for _, name in ipairs({ "oa", "ie", "be", "ce", "random" }) do
    it(name .. " keeps what helps, sheds what hurts and names what fails, over seeds", function()
      for seed = 1, 5 do
        local effects = { ["-f1"] = 0.2, ["-f2"] = -0.15, ["-f3"] = "crashed", ["-f5"] = 0.1, ["-f6"] = -0.1 }
        local brief = scripted.brief(6, { gain = scripted.additive(effects), noise = 0.003, seed = seed })
        local best = minimised(brief.rater.inner, search(name, brief)[1])
        assert.same({ "-f1", "-f5" }, flags_of(best), "seed " .. seed)
        assert.equal(1, #brief.rater.rejected)
        assert.same(
          { { "-f3" }, "crashed" },
          { flags_of(brief.rater.rejected[1].culprits), brief.rater.rejected[1].reason }
        )
      end
    end)

    it(name .. " returns a candidate when time runs out at any point", function()
      for budget = 0, 24, 3 do
        local brief =
          scripted.brief(10, { gain = scripted.additive({ ["-f2"] = -0.1, ["-f4"] = "timed_out" }), budget = budget })
        assert.is_table(flags_of(search(name, brief)[1]))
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
    assert.same({}, flags_of(search("be", scripted.brief(3, { gain = overlapping }))[1]))
    assert.same({ "-f1" }, flags_of(search("ie", scripted.brief(3, { gain = overlapping }))[1]))
    assert.same({ "-f1" }, flags_of(search("ce", scripted.brief(3, { gain = overlapping }))[1]))
  end)

  it("cost least for Batch and most for Iterative", function()
    local effects, builds = { ["-f1"] = -0.05, ["-f2"] = -0.04, ["-f3"] = -0.03, ["-f4"] = -0.02 }, {}
    for _, name in ipairs({ "be", "ce", "ie" }) do
      local brief, rater = scripted.brief(12, { gain = scripted.additive(effects) })
      assert.equal(8, #flags_of(search(name, brief)[1]))
      builds[name] = rater.builds
    end
    assert.is_true(builds.be < builds.ce and builds.ce < builds.ie)
  end)

  it("remove a flag only when its harm is significant", function()
    local removed = 0
    for seed = 1, 20 do
      removed = removed
        + 10
        - #flags_of(search("be", scripted.brief(10, { gain = scripted.additive({}), noise = 0.05, seed = seed }))[1])
    end
    assert.is_true(removed <= 10, removed .. " of 200 harmless flags were removed")
  end)
end)

describe("the orthogonal-array search", function()
  it("uses the paper's 48 rows of 10 trimmed runs, and drops the options that it fixes", function()
    local effects = { ["-f1"] = 0.4, ["-f2"] = -0.4, ["-f3"] = 0.4, ["-f4"] = 0.4, ["-f30"] = 0.04 }
    local brief, rater = scripted.brief(42, { gain = scripted.additive(effects), noise = 0.002 })
    local finalists, rounds = search("oa", brief), notes_of(brief, "rank_test")
    assert.same({ runs = 10, trim = true }, rater.asked[1].precision)
    assert.same({ 48, 42, 48 }, { rounds[1].rows, #rounds[1].tests, rounds[2].rows })
    assert.is_true(#rounds[2].tests < 42)
    assert.same({ "-f1", "-f3", "-f4", "-f30" }, flags_of(minimised(brief.rater.inner, finalists[1])))
    assert.equal(3, #finalists)
  end)

  it("goes on after a shrunken array that shows nothing, until every option is tested", function()
    local brief = scripted.brief(60, { gain = scripted.additive({ ["-f55"] = 0.3 }) })
    function brief.rater.room()
      return 45
    end
    assert.same({ "-f55" }, flags_of(minimised(brief.rater.inner, search("oa", brief)[1])))
    assert.equal(20, notes_of(brief, "rank_test")[1].rows)
  end)

  it("puts O_base on every file, though it searches the hot ones", function()
    local brief = scripted.brief(1, { gain = scripted.additive({}), off = { ["-f1"] = "-fno-1" } }, { hot = { "a.c" } })
    local finalists, o_base = search("oa", brief)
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
      local brief = scripted.brief(2, script)
      search("oa", brief)
      assert.equal(reason, notes_of(brief, "oa")[1].stopped)
    end
  end)

  it("turns undecided switches off in the paper's finalist, and leaves them in the other", function()
    local brief = scripted.brief(2, { gain = scripted.additive({ ["-f1"] = 0.3 }), off = { ["-f2"] = "-fno-2" } })
    local finalists = search("oa", brief)
    assert.same({ { "-f1" }, { "-f1", "-fno-2" } }, { flags_of(finalists[1]), flags_of(finalists[2]) })
  end)

  it("shrinks the groups when rows fail for a combination", function()
    local brief = scripted.brief(8, {
      gain = function(has)
        return has["-f2"] and has["-f7"] and "wrong_output" or has["-f1"] and 0.2 or 0
      end,
    })
    assert.is_truthy(tablex.find(flags_of(search("oa", brief)[1]), "-f1"))
    assert.equal(36, notes_of(brief, "rank_test")[1].rows)
    assert.same({ "-f2", "-f7" }, flags_of(brief.rater.rejected[1].culprits))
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
  it("builds nothing more where files disagree on a type, unless a flag may have shaped it", function()
    local warned = { { messages = "a.f:2:1: warning: type of 'c' does not match [-Wlto-type-mismatch]" } }
    local function isolate(flags, cause)
      local rater, builds, blamed = { width = 1, expect = function() end }, 0, nil
      function rater.rate(_, batch)
        local words = tablex.makeset(candidate.words(batch[1]))
        local failed = words["-flto"] and words[cause] and require("peak.build.warnings").mismatch({}, warned, batch[1])
        builds = builds + 1
        return { require("peak.rate.estimator").new(0, {}):rating(failed or { status = "ok", same = true }, {}, {}) }
      end
      local guard = require("peak.rate.guard").new(rater, function(rejection)
        blamed = tablex.makeset(candidate.words(rejection.culprits))
      end)
      guard:rate({ candidate.parse({ flags = flags }) }, {}, { runs = 1 })
      return text.keys(blamed), builds
    end
    assert.same({ { "-flto" }, 1 }, { isolate({ "-O3", "-flto" }, "-flto") })
    assert.same({ "-flto", "-fshort-enums" }, (isolate({ "-O3", "-flto", "-fshort-enums" }, "-fshort-enums")))
  end)

  it("blames a compile that is too slow on the choice that adds most, in few slow builds", function()
    local flags = { "-f1", "-f2", "-f3", "-f4", "-f5", "-f6", "-f7" }
    for _, culprit in ipairs(tablex.sub(flags, 2)) do
      local function compile_s(has)
        local seconds = tablex.size(has) + (has[culprit] and 10 or 0) + (has["-f1"] and 20 or 0)
        return seconds < 37 and seconds or math.huge
      end
      local brief, rater = scripted.brief(0, {
        compile_s = compile_s,
        gain = function(has)
          return compile_s(has) == math.huge and "timed_out" or 0
        end,
      })
      brief.rater:rate({ scripted.candidate(flags) }, scripted.candidate({ "-f1" }), { runs = 1 })
      assert.same({ culprit }, flags_of(brief.rater.rejected[1].culprits))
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
      local brief, rater = scripted.brief(0, {
        gain = function(has)
          return next(tablex.difference(planted, has)) and 0 or "build_failed"
        end,
      })
      brief.rater:rate({ scripted.candidate(flags) }, candidate.NONE, { runs = 1 })
      assert.same(
        planted,
        tablex.map(function()
          return true
        end, tablex.makeset(flags_of(brief.rater.rejected[1].culprits)))
      )
      assert.is_true(rater.builds <= 1 + 12 * tablex.size(planted))
      assert.equal(
        "ok",
        brief.rater:rate({ brief.rater:repair(scripted.candidate(flags)) }, candidate.NONE, { runs = 1 })[1].status
      )
    end
  end)
end)
