-- Takes the place of `make peak-tune` for bench/costs, which loads it through LUA_INIT. It runs peak's own stages on
-- fixed candidates, and prints the CPU seconds of each as JSON.

---The paddings that a plain gain is confirmed with.
local LAYOUTS = 4
local PAIRS = 12

---@return number # of this process, and of all those that it has waited for
local function cpu_s()
  local file <close> = assert(io.open("/proc/self/stat"))
  local ticks, index = 0, 2
  for field in file:read("a"):match("%) (.*)"):gmatch("%S+") do
    index = index + 1
    ticks = ticks + (index >= 14 and index <= 17 and tonumber(field) or 0)
  end
  return ticks / 100
end

---@param work fun(): any raises, or returns a true value
---@return number
local function cost_of(work)
  local before = cpu_s()
  assert(work())
  return cpu_s() - before
end

---@param settings peak.Settings
package.preload["peak.command.tune"] = function()
  return function(settings)
    local calibrate, candidate = require("peak.tune.calibrate"), require("peak.toolchain.candidate")
    local budget = require("peak.tune.budget").new(settings.budget)
    local builder = require("peak.tune.observe")(settings, budget)
    local project, costs = builder.project, {}
    require("peak.deliver.publish").restrict(settings, builder)
    local rater, runner, heat, journal = calibrate.all("tune", settings, builder, budget)
    local rebuild = require("peak.tune.rebuild").open(builder, budget.total_s)
    local hot = require("peak.tune.hot_set")(project, heat)
    costs.hot, costs.sources = hot and #heat.set or #project.sources, #project.sources

    local tree = builder:settle():lend(false)
    costs.clean = cost_of(function()
      return project.make:run({ { tree = tree, serial = project.serial } }, budget:ends_at())[1].ok
    end)

    local recipe = candidate.parse({ flags = { "-O3", "-flto=auto" } })
    local winner = candidate.with(recipe, { hot })
    if settings.allow.pgo then
      local prepare = require("peak.tune.levers").preparer(builder, runner, journal, heat)
      local profile = { require("peak.toolchain.choice").valued("profile") }
      for _, name in ipairs({ "whole", "confined" }) do
        costs[name] = cost_of(function()
          winner =
            assert(prepare(candidate.with(candidate.with(recipe, profile), { name == "confined" and hot or nil })))
          return builder:build({ winner }, true)[1].program
        end)
        local rated = require("peak.rate.compare").workloads(rater, winner, candidate.NONE, { runs = PAIRS })
        costs[name .. "_speedup"] = math.exp(assert(rated.reference or rated.gain, rated.detail).mean)
      end
    else
      assert(builder:build({ winner }, true)[1].program)
    end

    -- The first check compiles what the search never needed: other programs, and the plain objects of archives.
    for _, name in ipairs({ "check", "check_again" }) do
      costs[name] = cost_of(function()
        local tried = rebuild:try(winner)
        return tried.status == "ok" or error(tried.detail)
      end)
    end
    costs.shift = cost_of(function()
      local sides = {}
      for layout = 1, LAYOUTS do
        table.insert(sides, candidate.padded(winner, layout))
        table.insert(sides, candidate.padded(candidate.NONE, layout))
      end
      return builder:build(sides, true)[1].program
    end)
    costs.prove = cost_of(function()
      local claim = { workloads = {}, objective = settings.objective }
      local edition = require("peak.deliver.edition").compose(builder, winner, claim, settings.fragment)
      local proven = require("peak.deliver.proof").run(rater, winner, edition)
      return proven.ok or error(proven.problem)
    end)
    print(require("dkjson").encode(costs))
  end
end
