local budgets = require("peak.tune.budget")
local progress = require("peak.progress")

local COSTS = { whole = 10, relink = 0.2, link = 0.2, proof = 1, round = 0.4, full_round = 0.8, check = 2, tidy = 1 }

local function new(total)
  local time = { now = 0 }
  local budget = budgets.new(total, {
    now = function()
      return time.now
    end,
  })
  budget:tell(COSTS)
  budget:tell({ mode = "shared", noise = 0.013 })
  return budget, time
end

describe("the budget", function()
  it("ends the present work early by what is kept back, and by the time to tidy up", function()
    local budget, time = new(100)
    budget:keep(20)
    time.now = 70
    assert.equal(9, budget:left())
    time.now = 90
    assert.equal(0, budget:left())
  end)

  it("lets only vital work run late, and that by a fifth at most, but never cuts the proof short", function()
    local budget, time = new(100)
    time.now = 99
    budget:finish(0)
    assert.is_true(budget:ends_at() > 99 and budget:ends_at() < 105)
    budget:finish(0, 8)
    assert.equal(107, budget:ends_at())
    budget:finish(0, 500)
    assert.equal(120, budget:ends_at())
    budget:finish(0, math.huge)
    assert.equal(math.huge, budget:left())
  end)

  it("keeps far less time to ship a large gain than a small one, and none for a check that is done", function()
    local budget = new(600)
    local large, small = budget:shipping_s({ gain = 0.7 }), budget:shipping_s({ gain = 0.015 })
    assert.is_true(3 * large < small, large .. " " .. small)
    assert.near(COSTS.check, large - budget:shipping_s({ gain = 0.7 }, true), 1e-9)
  end)

  it("plans more pairs for more noise, and fewer for less time", function()
    local budget = new(600)
    local usual = budget:plan(1000).pairs
    assert.is_true(budget:plan(20).pairs < usual)
    assert.equal(4, budget:plan(0).pairs)
    budget:tell({ noise = 0.003 })
    assert.is_true(budget:plan(1000).pairs < usual)
  end)

  it("sets time aside for slow links only while the gain could be luck", function()
    local budget = new(600)
    assert.is_true(
      budget:shipping_s({ gain = 0.05, relink = 30 }) > 60 + budget:shipping_s({ gain = 0.2, relink = 30 })
    )
  end)

  it("refuses only a budget that cannot hold one candidate and a confirmation, and says what would do", function()
    new(25):require_enough(5)
    local ok, problem = pcall(function()
      new(12):require_enough(5)
    end)
    assert.is_false(ok)
    assert.matches("too small to confirm anything.*Give it %d+s or more", problem.message)
  end)

  it("comes to ten minutes under auto, or to what the recipes need, and says so each time that it changes", function()
    local say, budget, time = stub(progress, "say"), new("auto")
    finally(function()
      say:revert()
    end)
    time.now = 500
    assert.is_true(budget:left() > 86400)
    budget:require_enough(1e4)
    budget:extend(0)
    budget:extend(50)
    assert.equal(600, budget.deadline)
    budget:extend(1000)
    assert.equal(1560, budget.deadline)
    assert.stub(say).was.called(2)
    local given = new(100)
    given:extend(1000)
    assert.equal(100, given.deadline)
  end)
end)
