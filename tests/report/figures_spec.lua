local expect = require("support.expect")
local figures = require("peak.report.figures")
local markdown = require("peak.report.markdown")
local sample = require("report.sample")
local tablex = require("pl.tablex")
local values = require("peak.report.values")

local function result_of(word, changes)
  local records = sample.records(word)
  return tablex.update(records[#records].result, changes or {})
end

local function gain(speedup, low, high, fields)
  return tablex.update({ speedup = speedup, interval = { low, high }, pairs = 20 }, fields or {})
end

describe("the headline", function()
  local function sides(key, before, after, objective)
    return { before = { [key] = before }, after = { [key] = after }, objective = objective }
  end
  for expected, changes in pairs({
    ["412 ms -> 137 ms, 3.0x faster (2.9 to 3.1)"] = gain(3.007, 2.9, 3.1, sides("seconds", 0.412, 0.137)),
    ["1.01 s -> 998 ms, 1.012x faster (1.004 to 1.020)"] = gain(1.012, 1.004, 1.02, sides("seconds", 1.01, 0.998)),
    ["1.00 s -> 826 ms, 1.21x faster (1.15 to 1.27)"] = gain(1.21, 1.15, 1.27, sides("seconds", 0.9999, 0.826)),
    ["the metric 12000 -> 18000, 1.50x higher (1.40 to 1.60)"] = gain(
      1.5,
      1.4,
      1.6,
      sides("metric", 12e3, 18e3, "max-metric")
    ),
    ["the metric 0.0300 -> 0.0200, 1.50x lower (1.40 to 1.60)"] = gain(
      1.5,
      1.4,
      1.6,
      sides("metric", 0.03, 0.02, "min-metric")
    ),
    ["20.0 KiB -> 16.0 KiB of code, 1.25x smaller"] = gain(1.25, 1.25, 1.25, sides("code_bytes", 20480, 16384, "size")),
    ["1.20x faster (1.18 to 1.22)"] = sides("code_bytes", 1, 1), -- as the first release wrote it
  }) do
    it(expected, function()
      assert.equal("improved: " .. expected .. ".", figures.headline(result_of("x", changes)))
    end)
  end

  it("has the reference gain, or else a caution", function()
    local checked = result_of("x", { reference = gain(0.995, 0.98, 1.01) })
    expect.contains(figures.headline(checked), "; on the reference input, 1.005x slower (0.990 to 1.020).")
    assert.is_nil(figures.caution(checked))
    expect.contains(figures.caution(result_of("x")), "training input only", "PEAK_REF")
  end)
end)

it("no figure rests on too few runs, unless it is exact", function()
  assert.equal("too few runs to tell", figures.gain(gain(1.1, 1.099, 1.101, { pairs = 2 })))
  assert.equal("+10.0%", figures.gain(gain(1.1, 1.1, 1.1, { pairs = 2 })))
  assert.equal("under 0.1%", figures.percent(0.0004))
end)

it("the terminal marks a figure from few pairs only beside a verdict from many", function()
  local few = gain(1.1, 1, 1.2, { pairs = 4 })
  assert.equal("+10.0% (+0.0% to +20.0%), rough: 4 pairs", figures.weighed(few, { pairs = 50 }))
  assert.equal("+10.0% (+0.0% to +20.0%)", figures.weighed(few, { pairs = 4 }))
end)

describe("the values before and after", function()
  local function add(objective, costs, metrics)
    local records = {}
    local function pair(fields)
      local usual = { kind = "pair", program = "new", reference = "old", method = "shared", wall_s = { 1, 3 } }
      table.insert(records, tablex.update(usual, fields))
    end
    for workload, series in pairs(costs) do
      for _, cost in ipairs(series) do
        pair({ workload = workload, costs = { 1, cost }, metrics = metrics })
        pair({ workload = workload, costs = { 1, 1 }, method = "alone" })
        pair({ workload = workload, costs = { 1, 1 }, reference = "another" })
      end
    end
    local result = result_of("x", { objective = objective, speedup = 2, before = {}, after = {} })
    values.add(result, records, { before = "old", after = "new", training = { a = true, b = true } })
    return result
  end

  it("are medians of the training runs, pooled as the gain is, and agree with it", function()
    local result = add("time", { a = { 1e8, 9e9, 1e8 }, b = { 4e8 }, reference = { 7e9 } })
    assert.same({ 0.2, 0.1 }, { result.before.seconds, result.after.seconds })
    assert.same({ 0.1, 0.04 }, { result.functions[1].before.seconds, result.functions[1].after.seconds })
  end)

  it("follow a metric's direction, and keep the time beside it", function()
    local result = add("max-metric", { a = { 50 } })
    assert.same({ { metric = 50, seconds = 3 }, { metric = 100, seconds = 1 } }, { result.before, result.after })
    assert.equal(25, add("min-metric", { a = { 50 } }).after.metric)
  end)

  it("are given for each of several metrics", function()
    local result = add("max-metric", { a = { 50 } }, { PEAK_METRIC_get = { 400, 100 }, PEAK_METRIC_set = { 25, 25 } })
    expect.contains(figures.headline(result), "get 100 -> 400, set 25.0 -> 25.0, 2.00x higher")
  end)
end)

describe("summary.md", function()
  it("has the verdict, the choices, the levers and the functions", function()
    expect.contains(
      markdown.render(result_of("x")),
      "**improved: 600 ms -> 500 ms, 1.20x faster (1.18 to 1.22).**",
      "training input only",
      "| `-Dx` | `x` | +15.0% (+13.0% to +17.0%), 12 pairs |",
      "| `malloc` | kept | +8.0% (+6.0% to +10.0%), 12 pairs | peak memory 2.00 MiB -> 3.00 MiB |",
      "| `compiler` | failed |  | x |",
      "| `x` | 300 ms (50%) | 200 ms (40%) | now vectorised at work.c:12; now inlines x |",
      "- -Dx was rejected: wrong output"
    )
  end)

  it("says what was measured, with what, and in which unit", function()
    local workloads = { { name = "x", command = "./prog big.txt" } }
    local page = markdown.render(result_of("x", {
      measured_with = { compiler = "gcc version 12.2.0", cpu = "Some CPU", workloads = workloads },
      metrics = { gain(2, 1.9, 2.1, { name = "BM_parse" }) },
      metric_values = { BM_parse = { before = 1500, after = 750 } },
    }))
    expect.contains(page, "- Compiler: gcc version 12.2.0", "- CPU: Some CPU", "| `./prog big.txt` | training | +20.0%")
    expect.contains(page, "CPU time on a shared core", "| `BM_parse` | 1.50 us | 750 ns | +100.0%")
  end)

  it("marks a figure from few pairs, and compares no build times", function()
    local page = markdown.render(result_of("x", { contributions = { gain(1.1, 1, 1.2, { flag = "-O3", pairs = 4 }) } }))
    expect.contains(page, "+10.0% (+0.0% to +20.0%), rough: 4 pairs")
    expect.lacks(page, "Build time")
  end)

  it("keeps the user's text as text", function()
    local page = markdown.render(result_of("a|```<b>*c*"))
    expect.contains(page, "\n````\n-O3\n", "| ```` a\\|```<b>*c* ```` |", "- a\\|\\`\\`\\`\\<b>\\*c\\*\n")
  end)
end)
