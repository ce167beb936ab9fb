local budgets = require("peak.tune.budget")

describe("the budget", function()
  local time, budget
  local function ends(stage)
    budget:enter(stage)
    return budget:ends_at() - 1000
  end

  before_each(function()
    time = 1000
    budget = budgets.new(300, {
      now = function()
        return time
      end,
    })
    budget:tell({ build = 2, link = 0.2, whole = 8, relink = 0.2, round = 0.4, full_round = 0.8, parts = 2 })
    budget:tell({ noise = 0.01, gain = 0.2, mode = "shared" })
  end)

  it("ends the stages in order, gives most to the search, and never cuts the proof short", function()
    assert.is_true(ends("search") > 0.75 * 300)
    assert.is_true(ends("search") < ends("minimise") and ends("minimise") < ends("confirm"))
    assert.same({ math.huge, 294 }, { ends("deliver"), ends("advice") })
  end)

  it("plans a confirmation within the budget, but lets the checks of a large gain run late", function()
    time = 1280
    assert.same({ 360, 360 }, { ends("check"), ends("confirm") })
    assert.is_true(budget:plan_now(1).seconds < 20 - 8)
    time = 1200
    budget:tell({ gain = 0.02 })
    assert.is_true(ends("check") == 300 and ends("confirm") + 8 < 1.05 * 300)
  end)

  it("has time to isolate what spoils a large gain, and to check the next winner", function()
    budget:tell({ check = 20 })
    local checked = ends("minimise") + 20
    assert.is_true(ends("isolate") > checked + 20 and ends("isolate") + 20 < ends("check"))
    budget:tell({ gain = 0.02 })
    assert.near(ends("minimise") + 20, ends("isolate"), 1e-9)
  end)

  it("takes from the search what a later stage is found to cost", function()
    local before = ends("search")
    budget:tell({ check = 10, advice = 5, defend = 7, check_links = 2 })
    assert.near(before - 22.4, ends("search"), 1e-9)
    budget:tell({ check = 0, advice = 0, defend = 0, check_links = 0, parts = 4 })
    assert.is_true(ends("search") < before)
  end)

  it("keeps no time for advice once the leader takes longer than that to link", function()
    budget:tell({ relink = 16 })
    local before = ends("search")
    budget:tell({ advice = 15 })
    assert.equal(before, ends("search"))
  end)

  it("keeps no more than its share for minimising, however many choices there are", function()
    budget:tell({ parts = 100 })
    assert.near(budget:share("minimise"), ends("minimise") - ends("search"), 1e-9)
  end)

  it("passes on what a stage leaves, and has nothing left once a stage is over", function()
    local minimising_ends = ends("minimise")
    time = 1100
    assert.near(minimising_ends - 100, budget:left(), 1e-9)
    assert.same({ true, false }, { budget:affords(2), budget:affords(30) })
    -- A candidate must leave time to ship itself, too.
    assert.same({ true, false }, { budget:affords(1, { whole = 60 }), budget:affords(1, { whole = 100 }) })
    assert.equal(8, budget.costs.whole)
    time = 1299
    assert.equal(0, budget:left())
  end)

  it("gives the search half of what it shares with minimising, however little that is", function()
    budget:tell({ check = 200, parts = 100 })
    local search, minimise = ends("search"), ends("minimise")
    assert.is_true(minimise < 2 * budget:share("minimise"))
    assert.near(minimise / 2, search, 1e-9)
  end)

  it("leaves the least confirmation its time after a check that ran late, up to a limit", function()
    budget:tell({ whole = 30, gain = 0.02 })
    time = 1280
    assert.is_true(ends("confirm") >= 280 + budget:plan(0).seconds)
    time = 1358
    assert.equal(1.2 * 300, ends("confirm"))
  end)

  it("expects the default goal to be slowed by the leader's flags as much as the program is", function()
    budget:tell({ check_builds = 3 })
    local before = ends("minimise")
    budget:tell({ whole = 18 })
    assert.is_true(ends("minimise") < before - 40)
  end)

  it("plans more pairs for more noise, and fewer for less time", function()
    local quiet = budget:plan(1000).pairs
    budget:tell({ noise = 0.04 })
    assert.is_true(budget:plan(1000).pairs > quiet)
    assert.is_true(budget:plan(20).pairs < budget:plan(1000).pairs and budget:plan(20).seconds <= 20)
  end)

  it("sets time aside for slow links only while the gain could be luck", function()
    local quick = budget:plan(1000).seconds
    budget:tell({ relink = 20 })
    assert.is_true(budget:plan(1000).slow_links and budget:plan(1000).seconds < quick)
    budget:tell({ gain = 0.04 })
    assert.is_true(budget:plan(1000).seconds > 60)
  end)

  it("refuses a budget that cannot confirm anything, and says what would do", function()
    budget:require_enough()
    time = 1290
    local _, raised = pcall(budget.require_enough, budget)
    assert.matches("too small.*Give it 1%dm or more", raised.message)
  end)
end)
