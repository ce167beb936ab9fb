-- How the timing of threaded workloads is chosen, with scripted runs.
local timings = require("peak.rate.timing")

-- `seconds(bound, run)` gives the wall time of each run of a workload with two busy threads.
local function choose(seconds, env, openmp)
  local workloads, count = { { name = "PEAK_RUN", command = "./prog" } }, 0
  local runner = {
    settings = { objective = "time", timing = "auto", workloads = workloads, outputs = {} },
    project = {},
    training = workloads,
    expected = { PEAK_RUN = { wall_s = 1, cpu_s = 2, effects = { known = {} } } },
    env = env,
    clock = {
      share = function()
        return 100
      end,
    },
    round_s = function()
      return 2
    end,
  }
  function runner:run(ids)
    local runs = {}
    for i in ipairs(ids) do
      count = count + 1
      local wall_ns = 1e9 * seconds(self.env.OMP_PROC_BIND ~= nil, count)
      runs[i] = { status = "ok", measured = { wall_ns = wall_ns, cpu_ns = 2 * wall_ns } }
    end
    return runs
  end
  local timing = timings.choose(runner, { id = "p" }, { openmp = openmp })
  assert.equal(env, runner.env)
  assert.equal("alone", timing.mode)
  return timing
end

local function steadied(bound, run)
  return 1 + run % 2 * (bound and 0.02 or 0.2)
end

describe("OpenMP threads", function()
  it("are bound to cores if that cuts the noise", function()
    local timing = choose(steadied, {}, true)
    assert.is_true(timing.bound)
    assert.near(math.log(1.02), timing.noise, 1e-6)
  end)

  it("stay free if binding is no quieter, or is slower", function()
    assert.is_nil(choose(function(_, run)
      return steadied(false, run)
    end, {}, true).bound)
    local timing = choose(function(bound, run)
      return (bound and 2 or 1) * steadied(bound, run)
    end, {}, true)
    assert.is_nil(timing.bound)
    assert.near(math.log(1.2), timing.noise, 1e-6)
  end)

  it("stay as the user has placed them, and other threads are left alone", function()
    assert.is_nil(choose(steadied, { OMP_PLACES = "cores" }, true).bound)
    assert.is_nil(choose(steadied, {}, nil).bound)
  end)
end)
