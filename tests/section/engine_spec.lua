local assembly = require("peak.rate.section.assembly")
local components = require("peak.rate.section.components")
local engine = require("peak.rate.section.engine")
local ledgers = require("peak.rate.section.ledger")
local probe = require("peak.rate.section.probe")
local review = require("peak.rate.section.review")
local samplers = require("peak.rate.section.sampler")
local selector = require("peak.rate.section.selector")
local shell = require("support.shell")

require("peak.tools").bin = shell.root .. "/build/bin"

local function noisy(ns)
  return ns * (1 + 0.04 * (math.random() - 0.5)) * (math.random() < 0.03 and 20 or 1)
end

describe("the rating engine", function()
  it("drops outliers, and its error shrinks with the window", function()
    math.randomseed(1)
    local errors = {}
    for _, size in ipairs({ 40, 640 }) do
      local values = {}
      for i = 1, size do
        values[i] = math.log(noisy(1.2))
      end
      local eval = engine.mean(values)
      assert.near(math.log(1.2), eval.log_ratio, 4 * eval.std_error)
      errors[size] = eval.std_error
    end
    assert.near(4, errors[40] / errors[640], 1.2)
  end)

  it("recovers a planted ratio by CBR and MBR where the versions met different work, and AVG does not", function()
    for seed = 1, 5 do
      math.randomseed(seed)
      local findings, sides = { averages = { 300 }, counts = {}, context_of = {} }, { {}, {} }
      for turn = 0, 599 do
        local side = turn % 2 + 1
        local large = math.random() < (side == 1 and 0.3 or 0.7)
        local count = large and 500 or 100
        local ns = noisy((100 * count + 40) / (side == 2 and 1.25 or 1))
        findings.counts[turn + 1], findings.context_of[turn + 1] = { count }, large and 1 or 2
        table.insert(sides[side], { turn = turn, ns = ns, turn_ns = ns, turn_calls = 1 })
      end
      for _, method in ipairs({ "cbr", "mbr" }) do
        assert.near(math.log(1.25), engine.methods[method](sides[1], findings)(sides[2]).log_ratio, 0.01)
      end
      assert.is_true(math.abs(engine.methods.avg(sides[1])(sides[2]).log_ratio - math.log(1.25)) > 0.05)
    end
  end)

  it("gives MBR a small VAR despite stalls on a noisy machine, and a large one where counts explain nothing", function()
    local function var_of(time)
      math.randomseed(3)
      local findings, turns = { averages = { 300 }, counts = {} }, {}
      for turn = 0, 299 do
        findings.counts[turn + 1] = { math.random(100, 500) }
        turns[turn + 1] = { turn = turn, ns = time(findings.counts[turn + 1][1]) }
      end
      return engine.methods.mbr(turns, findings)(turns).var
    end
    assert.is_true(0.1 > var_of(function(count)
      return 100 * count * (0.7 + 0.7 * math.random()) + (math.random() < 0.02 and 5e7 or 0)
    end))
    assert.is_true(0.1 < var_of(function()
      return 1000 << math.random(0, 4)
    end))
  end)

  it("counts a slow placement in full, and rates the placements together where one has too few samples", function()
    local function rating(count)
      math.randomseed(4)
      local sides = { {}, {} }
      for turn = 0, count - 1 do
        local placement = turn // 2 % 4
        for side, ns in ipairs({ 1000, placement == 3 and 2000 or 1000 }) do
          table.insert(sides[side], { turn = turn, placement = placement, ns = noisy(ns) })
        end
      end
      return engine.over_placements("rbr", sides[1], {})(sides[2])
    end
    assert.near(-math.log(2) / 4, rating(160).log_ratio, 0.01)
    assert.near(0, rating(12).log_ratio, 0.02)
  end)

  it("weights sections by their time", function()
    local halved = { share = 0.6, eval = { log_ratio = math.log(2), std_error = 0 } }
    local doubled = { share = 0.1, eval = { log_ratio = -math.log(2), std_error = 0 } }
    assert.near(-math.log(0.3 + 0.2 + 0.3), engine.combine({ halved, doubled }).log_ratio, 1e-9)
    halved.gained = math.log(6)
    assert.near(math.log(0.5 / 0.45), engine.combine({ halved }).log_ratio, 1e-9)
  end)
end)

describe("the check against whole runs", function()
  local function verdict(by_sections, by_layout)
    local whole = {}
    function whole.rate(_, subjects)
      local layout = require("peak.toolchain.candidate").spell(subjects[1]).layout or 0
      return { { status = "ok", log_ratio = by_layout[layout + 1], std_error = 0.01 } }
    end
    return review.contradiction(whole, {}, {}, { log_ratio = by_sections, std_error = 0.002 }) ~= nil
  end

  it("convicts on the wrong sign, but not on one stray pair or layout, or on the size of a large gain", function()
    assert.is_true(verdict(0.06, { -0.04, -0.03, -0.05, -0.04 }))
    assert.is_false(verdict(0.06, { -0.04, 0.05, 0.06, 0.05 }))
    assert.is_false(verdict(1.5, { 1.7 }))
  end)

  it("looks at the gain that would be adopted, and ever more rarely", function()
    assert.equal(3, review.boldest({ { log_ratio = -0.5 }, { log_ratio = 0.03 }, { log_ratio = 0.04 } }))
    assert.equal(1, review.boldest({ { log_ratio = -0.5 }, { log_ratio = 0.001 } }))
    local tablex = require("pl.tablex")
    assert.same(
      { 1, 3, 9, 27 },
      tablex.filter(tablex.range(1, 80), function(batch)
        return review.is_due(24 * (batch - 1), 24)
      end)
    )
    assert.is_false(review.is_due(2, 1))
  end)
end)

describe("a section's reach", function()
  local function unit(name, ...)
    local lines = { "\t.globl\t" .. name, "\t.type\t" .. name .. ", @function", name .. ":", ... }
    return assembly.parse(table.concat(lines, "\n"), name)
  end

  it("is the files that it calls, those that they call, and all where a call goes through a pointer", function()
    local units = {
      unit("a", "\tcall\tb@PLT", "\tcall\tputs"),
      unit("b", "\tjmp\tc"),
      unit("c", "\tcall\t*puts@GOTPCREL(%rip)", "\tjmp\t*%rax"),
      unit("d", "\tcall\t*8(%rbx)"),
      unit("e", "\tleaq\tc(%rip), %rdi"),
    }
    assert.same({ { 1, 2, 3 }, { 2, 3 }, { 3 }, { 1, 2, 3, 4, 5 }, { 3, 5 } }, assembly.reaches(units))
  end)
end)

describe("a method that is too imprecise", function()
  -- Each run gives the next of these errors. Returns how many runs were made, and the method that is left.
  local function after(errors)
    local section = { name = "f", file = "f.c", symbol = "f", workload = "w", share = 1, methods = { "avg", "rbr" } }
    local journal = {
      add = function() end,
      recall = function()
        return {}
      end,
    }
    local runner = { settings = { rating = "auto", sections = {} }, training = { {} } }
    runner.clock = {
      left = function()
        return math.huge
      end,
    }
    local own, runs = { id = "0", label = "own" }, 0
    local compile = stub(require("peak.rate.section.versions"), "compile", { own })
    local say = stub(require("peak.progress"), "say")
    local run = stub(require("peak.rate.section.batch"), "run", function()
      runs = runs + 1
      local eval = { log_ratio = 0, std_error = errors[runs] }
      return { evals = { [2] = eval }, parts = {}, failed = {}, by_section = { [section] = { eval } } }
    end)
    local sampler = samplers.new({}, runner, { sections = { section }, listed = {} }, journal)
    stub(sampler, "run_s", 1)
    sampler:measure({ { id = "1", label = "-fx" } }, own)
    for _, stubbed in ipairs({ compile, say, run }) do
      stubbed:revert()
    end
    return { runs, section.methods[1] }
  end

  it("survives a busy spell, and gives way after three runs, or at once without samples", function()
    assert.same({ 3, "avg" }, after({ 0.1, 0.1, 0.005 }))
    assert.same({ 3, "rbr" }, after({ 0.1, 0.1, 0.1 }))
    assert.same({ 1, "rbr" }, after({ math.huge }))
  end)
end)

describe("the ledger", function()
  it("finds a part's winner over the baseline, though the search started elsewhere", function()
    local own, start, best = { id = "0", label = "own" }, { id = "1", label = "-O3" }, { id = "2", label = "-O3 -fx" }
    local ledger = ledgers.open({
      add = function() end,
      recall = function()
        return {}
      end,
    }, "plan", own)
    for _, rated in ipairs({ { own, -0.5, 0.2 }, { best, 0.1, 0.1 } }) do
      local parts = { a = { log_ratio = rated[2], std_error = 0.01 }, b = { log_ratio = rated[3], std_error = 0.01 } }
      ledger:add(rated[1], start, parts.a, parts)
    end
    assert.same({ "-O3 -fx", "own" }, { ledger:winner("a").flags, ledger:winner("b").flags })
    assert.near(0.6, ledger:winner("a").log_ratio, 1e-9)
  end)
end)

describe("MBR's components", function()
  local function turns_with(free)
    local turns = {}
    for turn = 0, 99 do
      local counts = { [1] = 7 }
      for i = 1, free do
        local n = math.random(1, 1 << 40)
        counts[10 * i], counts[10 * i + 1] = n, 3 * n + 2
      end
      turns[turn + 1] = { turn = turn, counts = counts }
    end
    return turns
  end

  it("merges dependent and constant blocks, and gives up beyond the limit", function()
    math.randomseed(2)
    for free = 0, components.MOST - 1 do
      assert.equal(free, #components.find(turns_with(free)).averages)
    end
    assert.is_nil(components.find(turns_with(components.MOST)))
  end)
end)

describe("CBR's contexts", function()
  it("leaves out run-time constants, and ranks by time", function()
    local turns = {}
    for turn = 0, 29 do
      turns[turn + 1] = { turn = turn, notes = { 9, turn % 3 == 0 and 64 or 8 }, ns = turn % 3 == 0 and 80 or 10 }
    end
    local contexts, context_of = probe.contexts(turns, { { text = "limit" }, { text = "n" } })
    assert.same({ "n=64", "n=8" }, { contexts[1].label, contexts[2].label })
    assert.near(0.8, contexts[1].share, 1e-9)
    assert.same({ 1, 2 }, { context_of[3], context_of[4] })
  end)
end)

describe("the selector", function()
  it("does not count time twice where one section calls another", function()
    local traces = {
      [0] = { calls = 1, total_ns = 100, callers = { [-1] = 100 } },
      [1] = { calls = 500, total_ns = 60, callers = { [0] = 60 } },
      [2] = { calls = 900, total_ns = 70, callers = { [0] = 30, [1] = 40 } },
    }
    assert.same({ [0] = 100, 60, 30 }, selector.outermost_ns(traces, { true, true }))
  end)
end)
