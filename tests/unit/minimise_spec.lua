local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local guard = require("peak.rate.guard")
local minimise = require("peak.tune.minimise")
local scripted = require("support.scripted")
local tablex = require("pl.tablex")

local of, flags_of, find_among = scripted.candidate, scripted.flags, require("peak.tune.witnesses").new

describe("minimising", function()
  it("keeps exactly the flags that matter, each with an interval above zero, and one of two stand-ins", function()
    math.randomseed(11)
    for seed = 1, 8 do
      local flags, effects = { "-x", "-y" }, {}
      for i = 1, math.random(40) do
        flags[#flags + 1], effects["-f" .. i] = "-f" .. i, math.random(8) == 1 and 0.05 or nil
      end
      local rater = scripted.rater({
        noise = 0.002,
        seed = seed,
        gain = function(has)
          return scripted.additive(effects)(has) + ((has["-x"] or has["-y"]) and 0.1 or 0)
        end,
      })
      local result, defended = scripted.minimise(rater, of(flags))
      local kept = tablex.makeset(flags_of(result))
      assert.is_true((kept["-x"] == nil) ~= (kept["-y"] == nil))
      assert.equal(tablex.size(effects) + 1, tablex.size(kept))
      assert.same({}, tablex.difference(effects, kept))
      for _, part in ipairs(minimise.contributions(result, defended)) do
        assert.is_true(part.gain.low > 0)
      end
      for _, asked in ipairs(rater.asked) do
        assert.equal("parts", asked.precision.series)
      end
    end
  end)

  it("leaves out what there is no time to defend, but not what a built pair can show", function()
    local gain = scripted.additive({ ["-a"] = 0.1, ["-b"] = 0.1, ["-c"] = 0.1 })
    local rater = scripted.rater({ budget = 0, gain = gain })
    rater.built[""] = true
    local witnesses = find_among({ of({ "-b" }) })
    assert.same({ "-b" }, flags_of((scripted.minimise(rater, of({ "-a", "-b", "-c" }), { witnesses = witnesses }))))
  end)

  it("keeps a profile and link-time optimisation with no build, and else falls back on what is built", function()
    local steps = { of({ "-O3" }), candidate.with(of({ "-O3" }), { choice.valued("profile", "p") }) }
    steps[3] = candidate.with(steps[2], { choice.flag("-flto") })
    local winner = candidate.with(steps[3], of({ "-a", "-b" }))
    for built = 2, 3 do
      local effects = { ["-O3"] = 0.1, ["-fprofile-use"] = 0.1, ["-flto"] = 0.1, ["-a"] = 0.1 }
      local rater, witnesses = scripted.rater({ budget = 0, gain = scripted.additive(effects) }), find_among({})
      for i, subject in ipairs({ candidate.NONE, table.unpack(steps, 1, built) }) do
        rater.built[candidate.key(subject)], witnesses.built[i] = true, subject
      end
      local result = scripted.minimise(rater, winner, { witnesses = witnesses })
      assert.equal(candidate.key(steps[built]), candidate.key(result))
    end
  end)

  it("keeps a doubtful choice, with no gain to its name, only where a defended one would go with it", function()
    local winner = candidate.with(of({ "-O3" }), { choice.valued("profile", "p") })
    local rater = scripted.rater({ budget = 0, gain = scripted.additive({ ["-fprofile-use"] = 0.3 }) })
    rater.built = { [""] = true, [candidate.key(of({ "-O3" }))] = true }
    local result, defended = scripted.minimise(rater, winner, { witnesses = find_among({ of({ "-O3" }), winner }) })
    assert.equal(candidate.key(winner), candidate.key(result))
    assert.same({ outcome = "unrated" }, defended["-O3"])
  end)

  it("leaves out the doubtful choices that can go, when one of them cannot", function()
    local levered = candidate.with(of({ "-O3" }), { choice.valued("profile", "p") })
    local winner = candidate.with(candidate.with(levered, of({ "-a" })), of({ "-b", "-c" }), { "hot.c" })
    local rater = scripted.rater({ budget = 0, gain = scripted.additive({ ["-fprofile-use"] = 0.3 }) })
    rater.built = { [""] = true, [candidate.key(of({ "-O3" }))] = true, [candidate.key(levered)] = true }
    local result = scripted.minimise(rater, winner, { witnesses = find_among({ of({ "-O3" }), levered, winner }) })
    assert.equal(candidate.key(levered), candidate.key(result))
  end)

  it("drops a choice that paid once, but no longer does beside the others", function()
    local rater = scripted.rater({
      gain = function(has)
        return has["-b"] and 0.2 or has["-a"] and 0.1 or 0
      end,
    })
    local witnesses = find_among({ of({ "-a" }) })
    assert.same({ "-b" }, flags_of((scripted.minimise(rater, of({ "-a", "-b" }), { witnesses = witnesses }))))
  end)

  it("drops a flag whose gain is only where the code happens to lie", function()
    local rater = scripted.rater({
      noise = 0.002,
      gain = function(has, _, layout)
        return (has["-lucky"] and (layout and -0.007 or 0.02) or 0) + (has["-real"] and 0.02 or 0)
      end,
    })
    assert.same({ "-real" }, flags_of((scripted.minimise(rater, of({ "-lucky", "-real" })))))
  end)

  it("keeps a flag without which the program fails", function()
    local rater = scripted.rater({
      gain = function(has)
        return has["-a"] and (has["-b"] and 0.1 or "crashed") or 0
      end,
    })
    assert.same({ "-a", "-b" }, flags_of((scripted.minimise(rater, of({ "-a", "-b" })))))
  end)

  it("gives the best plain level unless the winner beats it", function()
    for effect, wanted in pairs({ [0.05] = { "-O3" }, [0.1] = { "-O3" }, [0.15] = { "-a" } }) do
      local rater = scripted.rater({ gain = scripted.additive({ ["-a"] = effect, ["-O3"] = 0.1 }) })
      assert.same(wanted, flags_of((scripted.minimise(rater, of({ "-a" }), {}, of({ "-O3" })))))
    end
  end)

  it("gives the levers alone unless flags add to them", function()
    for effect, wanted in pairs({ [0.05] = { "-flto" }, [0.15] = { "-a" } }) do
      local rater = scripted.rater({ gain = scripted.additive({ ["-a"] = effect, ["-flto"] = 0.1 }) })
      assert.same(wanted, flags_of((scripted.minimise(rater, of({ "-a" }), {}, candidate.NONE, of({ "-flto" })))))
    end
  end)

  it("goes back to the best for the project's compiler when another does not hold", function()
    local other = candidate.with(of({ "-mllvm -x" }), { choice.valued("compiler", "clang") })
    local rater = scripted.rater({ gain = scripted.additive({ ["-mllvm -x"] = 0.1, ["-own"] = 0.1 }) })
    local witnesses = find_among({})
    witnesses:lead(of({ "-own" }))
    witnesses:lead(other)
    assert.equal("-own", candidate.describe((scripted.minimise(rater, other, { witnesses = witnesses }))))
  end)

  it("puts a flag of several files on all, unless that costs", function()
    local narrow, division = of({}, { ["a.c"] = { "-x", "-y" }, ["b.c"] = { "-x" } }), { hot = { "a.c", "b.c", "c.c" } }
    for cost, wanted in pairs({ [0] = "-x -y (a.c)", [0.05] = "-x (a.c, b.c) -y (a.c)" }) do
      local rater = scripted.rater({
        gain = function(_, on)
          return on("c.c")["-x"] and -cost or 0
        end,
      })
      assert.equal(wanted, candidate.describe(minimise.widen(guard.new(rater, error), narrow, division)))
    end
  end)
end)
