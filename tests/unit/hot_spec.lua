local dir = require("pl.dir")
local hot = require("peak.project.hot")
local json = require("dkjson")
local project = require("support.project")
local tablex = require("pl.tablex")
local utils = require("pl.utils")

-- Two programs of one source each. The scripted profiler sees the first in odd runs, and the second in even ones.
local function find(stops, wall_s)
  local work, runs, workload = project.new().dir, 0, { name = "PEAK_RUN", command = "./a; ./b" }
  dir.makepath(work .. "/tmp")
  local runner = {
    trees = { annex = work },
    settings = { workloads = { workload } },
    expected = { PEAK_RUN = { wall_s = wall_s } },
    store = { products = { "a", "b" } },
    run = function()
      runs = runs + 1
      local name = runs % 2 == 1 and "a" or "b"
      local module = { path = "/tree/" .. name, samples = 80, functions = { { name = name, size = 9, samples = 80 } } }
      local profile = { samples = 80, stops = stops, runnable = 1, kernel = 0, modules = { module } }
      utils.writefile(work .. "/tmp/profile.json", json.encode(profile))
      return { { tree = { seen = "/tree" } } }
    end,
  }
  local observed = { base = { root = work }, products = { "a", "b" }, steps = {}, sources = {} }
  for i, name in ipairs(observed.products) do
    observed.steps[i] = { arguments = {}, link = true, output = name, sources = { name .. ".c" } }
    observed.sources[i] = { key = name .. ".c", path = name .. ".c" }
  end
  local shares = tablex.imap(function(file)
    return ("%s %.2f"):format(file.path, file.share)
  end, hot.find(observed, runner).files)
  return { runs, table.unpack(shares) }
end

describe("the search for hot files", function()
  after_each(project.remove_all)

  it("pools runs until the profile rests on enough stops", function()
    assert.same({ 8, "a.c 0.50", "b.c 0.50" }, find(1, 0.02))
    assert.same({ 3, "a.c 0.67", "b.c 0.33" }, find(350, 0.02))
  end)

  it("runs a workload once if that is enough, or if it is long", function()
    assert.same({ 1, "a.c 1.00" }, find(1000, 0.02))
    assert.same({ 1, "a.c 1.00" }, find(1, 3))
  end)
end)
