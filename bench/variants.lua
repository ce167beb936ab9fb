-- Takes the place of `make peak-tune` for `bench/run overhead`, which loads it through LUA_INIT. It builds and rates
-- variants of hot.c one at a time, and prints the median seconds of each step as JSON.

---The first two also make the copies of the tree.
local VARIANTS, WARMING = 11, 2

package.preload["peak.command.tune"] = function()
  ---@param settings peak.Settings
  return function(settings)
    local candidate, now = require("peak.toolchain.candidate"), require("peak.process").now
    local budget = require("peak.tune.budget").new(settings.budget)
    local builder = require("peak.tune.observe")(settings, budget)
    require("peak.deliver.publish").restrict(settings, builder)
    local rater = require("peak.tune.calibrate").all("tune", settings, builder, budget)
    local building, rating = {}, {}
    for variant = 1, VARIANTS do
      local subject, started = candidate.parse({ files = { ["hot.c"] = { "-DVARIANT=" .. variant } } }), now()
      assert(builder:build({ subject }, true)[1].program)
      local built = now()
      assert(rater:rate({ subject }, candidate.NONE, { runs = 1 })[1].pairs == 1)
      if variant > WARMING then
        table.insert(building, built - started)
        table.insert(rating, now() - built)
      end
    end
    local median = require("peak.stats").median
    print(require("dkjson").encode({ build_s = median(building), rate_s = median(rating) }))
  end
end
