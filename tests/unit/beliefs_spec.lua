local beliefs = require("peak.search.beliefs")
local scripted = require("support.scripted")

describe("beliefs", function()
  it("share a measured sum among its effects by their variances, and then know the sum", function()
    local known = beliefs.new()
    local wide, narrow = known:effect("wide", 0, 0.09), known:effect("narrow", 0.1, 0.01)
    local both = { [wide] = 1, [narrow] = 1 }
    known:learn(both, 0.3, 1e-12)
    assert.near(0.18, known:mean({ [wide] = 1 }), 1e-9)
    assert.near(0, known:deviation(both), 1e-5)
    known:learn({ [narrow] = 1 }, 0, 1e-12)
    assert.near(0.3, known:mean({ [wide] = 1 }), 1e-6)
  end)

  it("give intervals that hold the truth as often as they claim, over seeds", function()
    local inside, all = 0, 0
    for seed = 1, 30 do
      math.randomseed(seed)
      local known, truth = beliefs.new(), {}
      for i = 1, 20 do
        truth[known:effect("e" .. i, 0, 1e-4)] = 0.01 * scripted.normal(seed .. " e" .. i)
      end
      for row = 1, 40 do
        local sum, value = {}, 0.005 * scripted.normal(seed .. " r" .. row)
        for _ = 1, 4 do
          sum[math.random(20)] = 1
        end
        for id in pairs(sum) do
          value = value + truth[id]
        end
        known:learn(sum, value, 0.005 ^ 2)
      end
      for id, effect in ipairs(truth) do
        local is_inside = math.abs(known:mean({ [id] = 1 }) - effect) < 1.96 * known:deviation({ [id] = 1 })
        inside, all = inside + (is_inside and 1 or 0), all + 1
      end
    end
    assert.near(0.95, inside / all, 0.03)
  end)

  it("credit a gain far beyond the prior to the choice, and not to luck", function()
    local known = beliefs.new()
    local flag, luck = known:effect("flag", 0, 1e-4), known:effect("luck", 0, 1e-4)
    local sum = { [flag] = 1, [luck] = 1 }
    known:allow_for(sum, 1.4, 1e-4, { [flag] = 1 })
    known:learn(sum, 1.4, 1e-4)
    assert.near(1.4, known:mean({ [flag] = 1 }), 0.001)
  end)

  it("value an option as the normal distribution does", function()
    assert.near(0.39894, beliefs.option(0, 1, 0), 0.001)
    assert.near(0.08332, beliefs.option(-1, 1, 0), 0.001)
    assert.near(0.24197, beliefs.option(0, 1, 1), 0.001)
    assert.same({ 0.2, 0 }, { beliefs.option(0.2, 0, 0), beliefs.option(-0.2, 0, 0) })
  end)
end)
