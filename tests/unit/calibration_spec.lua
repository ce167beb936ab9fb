local process = require("peak.process")
local scripted = require("support.scripted")
local timings = require("peak.rate.timing")

-- A runner of one workload that takes a second. `fields` says how it behaves, alone and beside its twin.
local function choose(fields)
  local workload, runs = { name = "PEAK_RUN", command = fields.command or "./prog" }, 0
  local runner = {
    settings = { workloads = { workload }, outputs = {}, objective = "time", timing = fields.timing or "auto" },
    training = { workload },
    expected = { PEAK_RUN = { wall_s = 1, cpu_s = fields.cpu_s or 1, max_rss_kb = 1000, effects = { known = {} } } },
    cpus = { 0, 1, 2, 3 },
    store = { room = { lanes = 4 } },
    project = { base = { root = "/copy" } },
    trees = {},
    clock = {},
  }
  if fields.shared_metric then
    runner.expected.PEAK_RUN.gauges, runner.expected.PEAK_RUN.reading = { { key = "took" } }, { cost = 1e9 }
  end
  function runner.trees.is_common(_, name)
    return name:match("^/")
  end
  function runner.clock.share()
    return 100
  end
  function runner.round_s()
    return 2
  end
  function runner.run(_, ids, _, options)
    local results = {}
    process.sleep(0) -- lets the other lanes begin
    for i in ipairs(ids) do
      runs = runs + 1
      local noise = (options.lane or 1) > 1 and fields.crowded_noise or 0.005
      local ns = 1e9 * (options.shared and fields.slowdown or 1) * math.exp(noise * scripted.normal(tostring(runs)))
      local status = options.shared and fields.collides and "wrong_output" or "ok"
      results[i] = { status = status, measured = { cpu_ns = ns, wall_ns = ns } }
      local metric = (options.shared and fields.shared_metric or 1) * ns / 1e9
      results[i].measured.numbers = { took = { expected = 1, actual = metric } }
    end
    return results
  end
  return timings.choose(runner, { id = "base" }, { runnable = { PEAK_RUN = fields.runnable } })
end

describe("choosing how to time", function()
  it("shares every core with a workload that is CPU-bound, and measures the noise of a pair", function()
    local timing = choose({})
    assert.same({ "shared", 4 }, { timing.mode, timing.lanes })
    assert.near(0.005 * math.sqrt(2), timing.noise, 0.002)
  end)

  for reason, fields in pairs({
    ["for 50%% of its wall time"] = { cpu_s = 0.5 },
    ["for 300%% of its wall time"] = { runnable = 3 },
    ["slows by [34]%d%%"] = { slowdown = 1.4 },
    ["at once give the wrong output"] = { collides = true },
    ["outside the tree"] = { command = "./prog >/var/out" },
  }) do
    it("times alone for the reason: " .. reason, function()
      local timing = choose(fields)
      assert.same({ "alone", 1 }, { timing.mode, timing.lanes })
      assert.matches(reason, timing.reason)
      assert.same({}, timings.spare_cpus(timing, { 0 }, false))
    end)
  end

  it("tells a workload that is kept waiting from one that waits", function()
    assert.equal("shared", choose({ cpu_s = 0.5, runnable = 1 }).mode)
  end)

  it("does not take one thread for several because its CPU time reads a little high", function()
    assert.equal("shared", choose({ cpu_s = 1.11, slowdown = 1.11 }).mode)
    assert.equal("shared", choose({ cpu_s = 1.4, slowdown = 1.4, runnable = 1.02 }).mode)
  end)

  it("shares a core for a metric in CPU time, but not for one in wall time", function()
    assert.equal("shared", choose({ shared_metric = 1 }).mode)
    assert.matches("what it measures changes by", choose({ shared_metric = 2 }).reason)
  end)

  it("keeps to one core, and builds on no other, when work on the others disturbs a pair", function()
    local timing = choose({ crowded_noise = 0.1 })
    assert.same({ "shared", 1 }, { timing.mode, timing.lanes })
    assert.same({}, timings.spare_cpus(timing, { 0 }, false))
  end)

  it("refuses PEAK_TIMING=shared where two runs would collide", function()
    assert.matches("Use PEAK_TIMING=alone", select(2, pcall(choose, { collides = true, timing = "shared" })).message)
  end)
end)
