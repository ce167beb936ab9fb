-- The papers' searches and the loop where a run is long, on scripted ratings and a scripted clock.
local candidate = require("peak.toolchain.candidate")
local progress = require("peak.progress")
local replay = require("support.replay")
local scripted = require("support.scripted")
local tablex = require("pl.tablex")
local worlds = require("support.worlds")

local function world(fields)
  local quiet = { flags = { mean = 0, deviation = 0 }, noise = 0.005, solo_noise = 0.02, run_s = 20 }
  return worlds.made_up("", tablex.merge(quiet, fields, true))
end

local function notes(run, kind)
  return tablex.filter(run.machine.notes, function(note)
    return note.kind == kind
  end)
end

describe("a long run", function()
  it("gets a confirmed result with no budget named, and a large gain takes few pairs", function()
    for _, run_s in ipairs({ 20, 180 }) do
      local one_file = world({ run_s = run_s, gains = { O3 = 0.2 }, sources = { { "a", 2, 1 } } })
      local run = replay.tune(one_file, { budget = "auto" })
      assert.same({ "improved", "-O3" }, { run.verdict, candidate.describe(run.candidate) })
      assert.equal(4 + 3, run.machine.rater.pairs.confirm)
    end
  end)

  it("keeps its result with no budget named, though the check takes far longer than expected", function()
    local function prepare(machine)
      function machine.check()
        local is_last = machine.budget.at_least > 0 -- an early check is cut short, and done again at the end
        local seconds = machine.budget.deadline - machine.rater.now + 0.3 * machine.budget.total_s
        return { status = is_last and machine.rater:spend(seconds) and "ok" or "unrated" }
      end
    end
    local dear = world({ gains = { O3 = 0.06 } })
    assert.equal("improved", replay.tune(dear, { budget = "auto", prepare = prepare }).verdict)
    assert.equal("no_gain", replay.tune(dear, { budget = 1800, prepare = prepare }).verdict)
  end)

  it("goes on confirming with no budget named, where solo runs are far noisier than was planned for", function()
    for seed = 1, 4 do
      local disturbed = world({ gains = { O3 = 0.12 }, solo_noise = 0.12 })
      assert.equal("improved", replay.tune(disturbed, { budget = "auto", seed = seed }).verdict)
    end
  end)

  local function rows_by_sections(changes)
    local function prepare(machine)
      tablex.update(machine.sections, changes)
    end
    local planted = world({ planted = { ["-fno-tree-pre"] = 0.15 } })
    local run = replay.tune(planted, { budget = "auto", sections = true, prepare = prepare })
    return run.machine.sections.rows, candidate.describe(run.candidate)
  end

  it("is screened by sections where they are cheaper and apply, and otherwise by whole runs", function()
    local rows, shipped = rows_by_sections({})
    assert.is_true(rows >= 48)
    assert.matches("%-fno%-tree%-pre", shipped)
    assert.equal(0, (rows_by_sections({
      batch_s = function()
        return 4000
      end,
    })))
    assert.equal(0, (rows_by_sections({ can_rate = function() end })))
  end)

  it("does not lengthen the budget by hours for a small gain by sections, where whole runs are noisy", function()
    local noisy = world({ gains = { O3 = 0.5 }, flags = { mean = 0, deviation = 0.015 }, noise = 0.05, run_s = 5 })
    for seed = 1, 3 do
      assert.is_true(
        replay.tune(noisy, { budget = "auto", sections = true, seed = seed }).machine.budget.total_s < 1200
      )
    end
  end)

  -- The seconds that a last step of 400 s finds left, and the length of the whole budget.
  local function last_step(options, worth, applies)
    local left_s
    function options.refinement(machine)
      local claim = { name = "last", worth = worth, seconds = 400, is_divisible = true }
      function claim.applies_to()
        return applies
      end
      return {
        claim = claim,
        propose = function()
          left_s = machine.budget:left()
        end,
      }
    end
    options.sections = true
    local run = replay.tune(world({ gains = { O3 = 0.1 }, flags = { mean = 0, deviation = 0.02 } }), options)
    return left_s, run.machine.budget.total_s
  end

  it("leaves time for each function's own search, beside the time for shipping", function()
    for seed = 1, 3 do
      assert.is_true(last_step({ budget = 2400, seed = seed }, 1, true) >= 200) -- what is due comes first
      assert.is_true(last_step({ budget = "auto", seed = seed }, 0, true) >= 400)
    end
  end)

  it("neither keeps nor adds that time where the leader rules such a search out", function()
    assert.is_true(last_step({ budget = 2400 }, 1, false) < 200)
    assert.is_true(
      select(2, last_step({ budget = "auto" }, 0, false)) < select(2, last_step({ budget = "auto" }, 0, true))
    )
  end)

  it("ships the flags that sections found and no riders, each with a figure of its own", function()
    local planted = world({ gains = { O3 = 0.1 }, planted = { ["-fno-tree-pre"] = 0.06, ["-funroll-loops"] = 0.06 } })
    for seed = 1, 3 do
      local run, shipped = replay.tune(planted, { budget = "auto", sections = true, seed = seed }), {}
      for _, part in ipairs(run.contributions) do
        shipped[part.flag] = part.gain ~= nil and part.gain.n >= 3
      end
      assert.not_matches("%dh", run.said)
      assert.same({ ["-O3"] = true, ["-fno-tree-pre"] = true, ["-funroll-loops"] = true }, shipped)
    end
  end)
end)

describe("Haneda's search", function()
  local function tune(budget, prepare)
    local planted = world({ run_s = 1, planted = { ["-DA"] = 0.2, ["-DB"] = -0.1 }, gains = { pgo = 0.3 } })
    local flags = { "-DA", "-DB", "-DC", "-DD", "-DE", "-DF" }
    local run =
      replay.tune(planted, { budget = budget, search = "oa", flags = flags, allow = { "pgo" }, prepare = prepare })
    return notes(run, "rank_test")[1], table.concat(progress.notes, "\n"), run
  end

  it("has 48 rows of ten runs unless the user's budget forbids it, and then says so", function()
    local first, said = tune("auto")
    assert.same({ 48, 10 }, { first.rows, first.runs })
    assert.not_matches("oa ", said)
    first, said = tune(2400)
    assert.is_true(first.rows < 48 and first.runs == 10)
    assert.matches("smaller than the paper's 48 rows", said)
    first, said = tune(1000)
    assert.is_true(first.rows == 20 and first.runs < 10)
    assert.matches("fewer than the paper's ten runs", said)
  end)

  it("holds O_base against what ships, levers included", function()
    local run = select(3, tune("auto"))
    assert.is_true(run.gain > 0.45)
    assert.near(run.gain, notes(run, "o_base")[1].log_ratio, 0.03)
  end)

  it("gives O_base and each choice a figure with no budget named, though the proof takes all that was left", function()
    local function prepare(machine)
      local prove = machine.prove
      function machine.prove(...)
        machine.rater:spend(machine.budget.deadline + 0.1 * machine.budget.total_s - machine.rater.now)
        return prove(...)
      end
    end
    local run = select(3, tune("auto", prepare))
    assert.same({ 1, 2 }, { #notes(run, "o_base"), #run.contributions })
    for _, part in ipairs(run.contributions) do
      assert.is_true(part.gain ~= nil and part.gain.n >= 3, part.flag)
    end
  end)
end)

describe("Iterative Elimination by functions", function()
  local f = { name = "f", file = "x.c", share = 0.5, effects = { ["-f1"] = -0.2, ["-f2"] = -0.1, ["-f3"] = 0.1 } }
  local g = { name = "g", file = "y.c", share = 0.3, effects = { ["-f3"] = -0.3, ["-f4"] = -0.005 } }
  local h = { name = "h", file = "y.c", share = 0.2, effects = { ["-f1"] = -0.1 } }
  f.reach, g.reach, h.reach = { "x.c" }, { "y.c" }, { "y.c" }

  local function search(rounds_left, whole_effects)
    local rounds, functions = 0, { functions = { f, g, h } }
    local function gain(tuned, subject)
      return scripted.additive(tuned.effects)(tablex.makeset(candidate.words(subject)))
    end
    function functions.rate_apart(batch, references)
      rounds = rounds + 1
      return rounds <= rounds_left
          and tablex.imap(function(subjects)
            return tablex.pairmap(function(tuned, subject)
              return { log_ratio = gain(tuned, subject) - gain(tuned, references[tuned]), std_error = 0.001 }, tuned
            end, subjects)
          end, batch)
        or nil
    end
    local brief = scripted.brief(4, { gain = scripted.additive(whole_effects) })
    brief.functions, brief.hot = functions, { "x.c", "y.c", "z.c" }
    return candidate.spell(require("peak.search.ie")(brief)[1]).files, rounds
  end

  it("takes as many rounds as the function that sheds most, and gives a file its hottest function's flags", function()
    local files, rounds = search(math.huge, {})
    assert.same({ ["x.c"] = { "-f3", "-f4" }, ["y.c"] = { "-f1", "-f2", "-f4" }, ["z.c"] = { "-f3", "-f4" } }, files)
    assert.equal(3, rounds)
  end)

  it("sheds no flag for a function that is too small to move the whole run", function()
    f.share = 0.02
    local files = search(math.huge, {})
    f.share = 0.5
    assert.same({ "-f2", "-f3", "-f4" }, files["x.c"])
  end)

  it("goes on by whole runs if sections are given up", function()
    assert.same({ "-f2", "-f3" }, search(1, { ["-f4"] = -0.1 })["y.c"])
  end)
end)
