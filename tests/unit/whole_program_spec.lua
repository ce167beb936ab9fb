local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local progress = require("peak.progress")
local scripted = require("support.scripted")
local tablex = require("pl.tablex")

local LTO, INLINE, ASSEMBLER = "-flto", "-finline-limit=1000", "-Wa,-mpad"
local BY_FILE = { { files = { "a.c" }, share = 0.6, cost = 1 }, { files = { "b.c" }, share = 0.4, cost = 1 } }
-- A build with link-time optimisation takes as long as this many rows without it.
local DEAR = 10

local function has_lto(subject)
  return candidate.having(subject, "relinks_whole") ~= nil
end

-- Returns the search's first finalist, what it built, and its notes. `script.time` is in rows.
local function search(script, fields)
  script.weight, script.noise = 3, script.noise or 0.002
  local problem, rater = scripted.problem(20, script, { custom = false, scopes = BY_FILE, hot = { "a.c", "b.c" } })
  local lto, inline = factor.new(LTO, "lto", factor.STRONG, ""), factor.new(INLINE, "inline", 3, "")
  inline.on.traits.across_files, problem.whole_program = true, lto.on
  factor.choices(tablex.insertvalues(problem.factors, { lto, inline, factor.new(ASSEMBLER, "pad", 3, "") }))
  function rater.room()
    local left = script.time
    for _, subject in ipairs(rater.subjects) do
      left = left - (has_lto(subject) and DEAR or candidate.having(subject, "internal") and 0 or 1)
    end
    return left
  end
  function problem.affords(builds)
    return rater.room() >= builds * DEAR
  end
  progress.notes = {}
  local best = require("peak.search.auto")(tablex.update(problem, fields or {}))[1]
  return candidate.spell(best), rater.subjects, table.concat(progress.notes)
end

local function with_flag(flag, lto_gain)
  return function(has, on)
    return (has[LTO] and lto_gain or 0) + (on("a.c")[flag] and 0.05 or 0)
  end
end

describe("link-time optimisation in the default search", function()
  it("waits while flags are searched one file at a time, and is then joined to them", function()
    for seed = 1, 5 do
      local best, built = search({ gain = with_flag("-f7", 0.1), time = 90, seed = seed })
      assert.same({ { LTO }, { "-f7" } }, { best.flags, best.files["a.c"] }, "seed " .. seed)
      assert.is_true(#built > 4 * #tablex.filter(built, has_lto))
    end
  end)

  it("is kept when nothing else is found, however small its gain and however short the time", function()
    for _, time in ipairs({ 12, 30, 60, 400 }) do
      assert.same({ LTO }, search({ gain = scripted.additive({ [LTO] = 0.015 }), time = time }).flags)
    end
  end)

  it("is left out where it undoes the gain of the flags", function()
    local best = search({
      time = 120,
      gain = function(has, on)
        return has[LTO] and 0.02 or on("a.c")["-f7"] and 0.1 or 0
      end,
    })
    assert.same({ {}, { "-f7" } }, { best.flags, best.files["a.c"] })
  end)

  it("is gone on with when the flags that seemed to beat it cannot be defended", function()
    local best = search({
      time = 120,
      gain = function(has, on)
        return has[LTO] and 0.05 or on("a.c")["-f7"] and 0.1 or 0
      end,
    }, {
      defend = function()
        return candidate.NONE
      end,
    })
    assert.same({ LTO }, best.flags)
  end)

  it("keeps a compiler that pays only with it", function()
    local clang = require("peak.toolchain.choice").valued("compiler", "clang")
    local with_lto = candidate.with({ clang }, { factor.new(LTO, "lto", factor.STRONG, "").on })
    local best = search({
      time = 120,
      gain = function(has, on)
        return (has[clang.id] and (has[LTO] and 0.2 or -0.1) or 0) + (on("a.c")["-f7"] and 0.05 or 0)
      end,
    }, { start = { candidate = { clang }, gain = -0.1 }, levered = { candidate = with_lto, gain = 0.2 } })
    assert.same({ { LTO }, { "-f7" }, "clang" }, { best.flags, best.files["a.c"], best.compiler })
  end)

  it("is followed by the inlining that pays only across files", function()
    local best = search({
      time = 70,
      gain = function(has)
        return has[LTO] and (has[INLINE] and 0.2 or 0.1) or 0
      end,
    })
    assert.same({ LTO, INLINE }, best.flags)
  end)

  it("puts the assembler's options on every file", function()
    local best = search({ gain = with_flag(ASSEMBLER, 0.1), time = 120 })
    assert.same({ { LTO, ASSEMBLER }, {} }, { best.flags, best.files })
  end)

  it("is adopted at once where every variant is a whole build", function()
    local everything = { scopes = { { share = 1, cost = 1 } }, hot = false }
    local _, built = search({ gain = scripted.additive({ [LTO] = 0.1 }), time = 90 }, everything)
    assert.is_true(#built > 1)
    assert.equal(#built, #tablex.filter(built, has_lto))
  end)

  it("shows a gain that is small beside the noise", function()
    local found = 0
    for seed = 1, 20 do
      local best = search({ gain = scripted.additive({ [LTO] = 0.015 }), noise = 0.03, time = 30, seed = seed })
      found = found + (tablex.find(best.flags, LTO) and 1 or 0)
    end
    assert.is_true(found >= 12, found .. " of 20")
  end)

  it("comes last where it is unlikely to pay, or says that there was no time", function()
    local script, unlikely = { gain = scripted.additive({ [LTO] = 0.2 }), time = 100 }, { calls_across_files = false }
    local best, built, notes = search(script, unlikely)
    assert.same({ { LTO }, false, "" }, { best.flags, has_lto(built[1]), notes })
    script.time = 20
    best, built, notes = search(script, unlikely)
    assert.same({ {}, {} }, { best.flags, tablex.filter(built, has_lto) })
    assert.matches("link%-time optimisation was not searched", notes)
  end)
end)
