-- Whatever happens to a line of the journal, its readers get only records that they can use.
local budgets = require("peak.tune.budget")
local builders = require("peak.build.builder")
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local journal = require("peak.journal")
local mutate = require("fuzz.mutate")
local page = require("peak.report.page")
local project = require("support.project")
local sample = require("report.sample")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local timeline = require("peak.report.timeline")
local whole = require("peak.rate.whole")

describe("a damaged journal", function()
  local folder
  local records = sample.records("a b")
  local kinds = tablex.insertvalues(tablex.sub(records, 1, 17), { records[#records] })

  before_each(function()
    folder = project.new().dir
  end)
  after_each(project.remove_all)

  local function read(content)
    files.write(folder .. "/journal.jsonl", content)
    return journal.latest(folder)
  end

  -- Reports on the journal, and resumes from it as a run does.
  local function use(content)
    local told = timeline.of(read(content))
    local html = told and page.render(told) or ""
    assert.is_nil(html:match('="%-?nan') or html:match('="%-?inf'))
    local opened = journal.open(folder, 0, { context = "a" })
    local budget, store = budgets.new(1), { keep = tostring, room = { builds = 1 } }
    local observed = { build_s = 1, compile_s = 1, steps = {}, built = {}, products = {}, base = { root = folder } }
    local builder = builders.new({ project = observed, store = store }, budget)
    builder:resume(opened, {})
    for _, known in ipairs(opened:recall("build")) do
      assert.is_true(known.status ~= "ok" or #known.program.id >= 0)
      candidate.spell(candidate.parse(known.candidate), true)
    end
    local timing = opened:recall("timing")[1] or { lanes = 1, noise = 0 }
    for _, ratios in pairs(whole.new(builder, { settings = {} }, timing, opened).samples) do
      assert.is_true(math.abs(ratios[1]) < math.huge)
    end
  end

  local function survives(content)
    local ok, problem = pcall(use, content)
    if not ok and not (stop.is_stop(problem) and problem.message:find("newer peak")) then
      error(("%s\non this journal:\n%s"):format(problem, content), 0)
    end
  end

  it("loses only the line that is torn, wherever it is torn", function()
    local head, last = sample.encode(tablex.sub(kinds, 1, 3)), sample.encode({ kinds[4] })
    assert.equal(#records, #read(sample.encode(records)))
    for length = 0, #last - 2 do
      assert.equal(3, #read(head .. last:sub(1, length)))
      journal.open(folder, 0, { context = "a" }):add("note", {})
      assert.equal(5, #journal.latest(folder))
    end
  end)

  it("does not credit one context with the records after another's damaged start", function()
    local other = tablex.deepcopy(kinds)
    other[1].context = "b"
    assert.equal(#kinds, #read(sample.encode(kinds) .. sample.encode(other):sub(2)))
  end)

  it("survives a wrong value in any field of any kind", function()
    local tried = 0
    local function spoil(record, holder)
      for _, key in ipairs(text.keys(holder)) do
        local sound = holder[key]
        for _, wrong in ipairs({ require("dkjson").null, false, "'", -1, 0, 0.5, 1e300, {}, { { 1 } } }) do
          holder[key], tried = wrong, tried + 1
          survives(sample.encode(record == kinds[1] and { record } or { kinds[1], record }))
        end
        holder[key] = sound
        spoil(record, type(sound) == "table" and sound or {})
      end
    end
    for _, record in ipairs(kinds) do
      spoil(record, record)
    end
    assert.is_true(tried > 1000)
  end)

  it("survives garbled bytes and deep nesting", function()
    math.randomseed(5)
    local sound = sample.encode(kinds)
    for _ = 1, 150 do
      survives(mutate(mutate(sound)))
    end
    assert.equal(#kinds, #read(sound .. ("["):rep(300000) .. "\n7\nnull\n[]\n"))
  end)
end)
