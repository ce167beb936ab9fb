local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local factor = require("peak.toolchain.factor")
local levers = require("peak.search.levers")
local outcomes = require("peak.tune.outcomes")
local scripted = require("support.scripted")
local stage = require("peak.tune.levers")

local PROFILE, LTO, CLANG, MALLOC = "-fprofile-use", "-flto", "CC=clang", "-lmimalloc"

local function lever(name, on, group)
  return factor.new(on, group or name, factor.STRONG, "", { lever = name })
end

-- Returns the best, where the search of flags starts, and each lever's outcome.
local function try(gain, budget, noise, level_files)
  local script = { gain = gain, noise = noise or 0.002, budget = budget }
  local problem, rater = scripted.problem(0, script, { links_files = true, level_files = level_files })
  rater.built[""] = true
  problem.levels = { factor.new("-O3", "level", factor.STRONG, "", { default = true }) }
  problem.whole_program, problem.obstacles = choice.flag(LTO), {}
  problem.levers = {
    lever("compiler", choice.valued("compiler", "clang")),
    lever("native", "-march=native"),
    lever("malloc", choice.valued("malloc", "mimalloc")),
    lever("pgo", choice.valued("profile"), "profile"),
  }
  problem.outcomes = outcomes.new(problem, rater)
  function problem.prepare(subject)
    return subject
  end
  local best, start = levers.try(problem, levers.level(problem))
  local ended = {}
  problem.outcomes:conclude(best.candidate, {}, {
    add = function(_, _, record)
      ended[record.name] = record.outcome
    end,
  })
  return candidate.describe(best.candidate), candidate.describe(start.candidate), ended, rater
end

describe("the levers", function()
  it("find a profile that pays only with link-time optimisation, and only under another compiler", function()
    local best, start, ended = try(function(has)
      return (has[MALLOC] and 0.1 or 0) + (has[CLANG] and has[PROFILE] and has[LTO] and 0.2 or 0)
    end)
    assert.equal(table.concat({ CLANG, MALLOC, PROFILE, LTO }, " "), best)
    assert.equal(table.concat({ CLANG, MALLOC, PROFILE }, " "), start)
    assert.same({ compiler = "kept", malloc = "kept", pgo = "kept", native = "lost" }, ended)
  end)

  it("go on past a compiler that cannot build the project, and past link-time optimisation that loses", function()
    local best, _, ended = try(scripted.additive({ [CLANG] = "build_failed", [PROFILE] = 0.1, [LTO] = -0.2 }))
    assert.same({ PROFILE, "failed" }, { best, ended.compiler })
  end)

  it("let the search of flags start without link-time optimisation", function()
    local best, start = try(scripted.additive({ [PROFILE] = 0.1, [LTO] = 0.01 }))
    assert.same({ PROFILE .. " " .. LTO, PROFILE }, { best, start })
  end)

  it("try the highest level again under a profile", function()
    assert.matches("%-O3", (try(function(has)
      return has[PROFILE] and (has["-O3"] and 0.2 or 0.1) or has["-O3"] and -0.05 or 0
    end)))
  end)

  it("spend no time on a level that gains little, where builds are dear and a profile is next", function()
    local function best(level_gain)
      return (try(scripted.additive({ [PROFILE] = 0.2, ["-O3"] = level_gain }), nil, nil, { "a.c" }))
    end
    assert.equal(PROFILE, best(0.04))
    assert.matches("%-O3", best(0.3))
  end)

  it("train no profile under a level whose gain does not hold", function()
    assert.equal(PROFILE, (try(function(has, _, layout)
      return (has[PROFILE] and 0.2 or 0) + (has["-O3"] and not has[PROFILE] and (layout and -0.01 or 0.02) or 0)
    end)))
  end)

  it("keep races short when there is time for few builds", function()
    local function longest_race(budget)
      local _, _, _, rater = try(scripted.additive({ ["-O3"] = 0.02, [MALLOC] = 0.02, [PROFILE] = 0.02 }), budget, 0.03)
      local most = 0
      for _, asked in ipairs(rater.asked) do
        most = math.max(most, not asked.precision.series and asked.precision.runs or 0)
      end
      return most
    end
    assert.is_true(longest_race(15) <= 8 and longest_race(100) > 8)
  end)

  it("do not spend the last build on another compiler without a profile, where a profile leads", function()
    local best, _, ended = try(scripted.additive({ [PROFILE] = 0.2, [LTO] = -0.1 }), 5)
    assert.same({ PROFILE, "not_tried" }, { best, ended.compiler })
  end)

  it("say which there was no time for", function()
    local _, _, ended = try(scripted.additive({ [MALLOC] = 0.1 }), 2)
    assert.same({ compiler = "not_tried", malloc = "kept", pgo = "not_tried", native = "not_tried" }, ended)
  end)
end)

describe("a profile", function()
  it("is trained again for a choice that changes what it fits, and for no other", function()
    local pgo, trained_under = require("peak.toolchain.levers.pgo"), {}
    stub(pgo, "prepare", function(subject)
      table.insert(trained_under, candidate.describe(subject))
      return candidate.with(subject, { choice.valued("profile", #trained_under) })
    end)
    finally(function()
      pgo.prepare:revert()
    end)
    local prepare, late = stage.preparer({}, {}, {}), choice.flag("-ftracer")
    late.traits.keeps_profile = true
    local ids = {}
    for i, others in ipairs({ { late }, {}, { late, choice.flag("-O3") } }) do
      local ready = prepare(candidate.with({ choice.valued("profile") }, others))
      ids[i] = candidate.spell(ready).profile
      assert.equal(#others + 1, #ready)
    end
    assert.same({ { 1, 1, 2 }, { PROFILE, PROFILE .. " -O3" } }, { ids, trained_under })
  end)
end)
