local browser = require("report.browser")
local expect = require("support.expect")
local figures = require("peak.report.figures")
local project = require("support.project")
local sample = require("report.sample")
local tablex = require("pl.tablex")

local MARKUP = [[</pre></title><img src=x onerror="alert(1)">&amp;é]] .. ("long"):rep(30)

local function report(records)
  local p = project.new({ [".peak/journal.jsonl"] = sample.encode(records) })
  assert.equal(p.dir .. "/.peak/report.html\n", p:must("make peak-report").stdout)
  return p:read(".peak/report.html"), p
end

describe("the report in Chromium", function()
  local records, light, dark = sample.records(MARKUP), nil, nil

  lazy_setup(function()
    light, dark = browser(select(2, report(records)))
  end)
  lazy_teardown(project.remove_all)

  it("gives the terminal's verdict and all the evidence", function()
    assert.equal(figures.headline(records[#records].result), light.headline)
    local shown = light.sections
    expect.contains(shown.workloads, "Your own flags", "-O2", "not measured", "-9.5%", "+18.0% to +22.0%, 12 pairs")
    expect.contains(shown.flags, "+15.0%", "does the work")
    expect.contains(shown.costs, "1.0 KiB\t2.0 KiB\t+100.0%", "2.0 MiB")
    expect.contains(shown.checks, "Solo runs", "+18.0%")
    expect.contains(shown.levers, "PEAK_ALLOW=pgo not allowed", "+5.1%", "peak memory 2.00 MiB -> 3.00 MiB")
    expect.contains(shown.functions, "300 ms (50%)\t200 ms (40%)", "now vectorised at work.c:12", "under 1%")
    expect.contains(shown.verdict, "training input only")
    assert.matches("21\t%-2.90\t0.004\thelps.*%-fidle", shown.ranks)
    expect.contains(shown.hot, "90%", "75.0%", "rbr")
    expect.contains(shown.rejected, "wrong output")
    expect.contains(shown.noise, "0.6%", "each of 12 pairs")
    assert.equal(2, light.dots)
  end)

  it("draws bars in proportion to the gains", function()
    assert.same({ "worse", "better" }, { light.bars[1].tone, light.bars[2].tone })
    assert.near(20 / 9.516, light.bars[2].width / light.bars[1].width, 0.02)
  end)

  it("shows the user's text as text, and loads nothing", function()
    assert.equal(0, light.active)
    for _, id in ipairs({ "verdict", "workloads", "flags", "rejected", "ranks", "hot", "noise", "functions", "notes" }) do
      expect.contains(light.sections[id], MARKUP)
    end
    expect.contains(light.commands[1], MARKUP)
  end)

  it("is legible in both schemes, and fits a phone", function()
    assert.is_true(light.background > 0.9 and dark.background < 0.1)
    assert.is_true(light.contrast >= 4.5 and dark.contrast >= 4.5)
    assert.same({ 0, 0 }, { light.overflow, dark.overflow })
  end)
end)

describe("make peak-report", function()
  after_each(project.remove_all)

  local function unfinished()
    return tablex.sub(sample.records("x"), 1, -2)
  end

  it("asks for a run when there is none, and makes no folder", function()
    local p = project.new()
    expect.refusal(p:run("make peak-report"), "nothing to report", "make peak-tune")
    assert.is_false(p:exists(".peak"))
  end)

  it("claims no gain for an unfinished run", function()
    local page = report(unfinished())
    expect.contains(page, "No verdict yet", "rates +25.0%, which is optimistic")
    expect.lacks(page, "improved:")
  end)

  it("puts a resumed run on one clock, without its retraced steps", function()
    local records, resumed = unfinished(), unfinished()
    local first_s = #records
    resumed[8].log_ratio = math.log(1.3)
    local page = report(tablex.insertvalues(records, resumed))
    expect.contains(page, "over 2 runs", ("+30.0%% after %d s"):format(first_s + 8))
    assert.same({ 3, 1 }, { select(2, page:gsub("<circle", "")), select(2, page:gsub("<article", "")) })
  end)

  it("keeps the verdict after a run of another target, but not after a new peak-tune", function()
    local records, start = sample.records("x"), sample.records("x")[1]
    expect.lacks(
      report(tablex.insertvalues(records, { tablex.merge(start, { goal = "compare" }, true) })),
      "No verdict yet"
    )
    local page = report(tablex.insertvalues(records, { start }))
    expect.contains(page, "No verdict yet", "last finished run on these sources said improved: 600 ms")
    expect.lacks(page, "wrong output")
  end)

  it("does not pass a candidate that was not written off as the result", function()
    local records = sample.records("x")
    tablex.update(records[#records].result, { verdict = "no_gain", why = "it is worse on y", flags = {}, files = {} })
    local page = report(records)
    expect.contains(page, "no gain: it is worse on y.", "Best candidate")
    expect.lacks(page, "<b>Result</b>")
    expect.lacks(page, "dashed line")
  end)
end)
