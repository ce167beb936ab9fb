-- Several metrics count equally, and none may get worse.
local expect = require("support.expect")
local project = require("support.project")

describe("several metrics", function()
  after_each(project.remove_all)

  it("lose the flag that gains most on average but harms one, and keep the flag that harms none", function()
    local p = project.new({
      ["main.c"] = [[
        #include <stdio.h>
        int main(void) {
            int time = 900, memory = 100;
        #ifdef GREEDY
            time /= 9, memory += 10;
        #endif
        #ifdef FAIR
            time /= 4;
        #endif
            printf("%d %d\n", time, memory);
        }]],
      Makefile = project.RULES .. [[
PEAK_OBJECTIVE = min-metric
PEAK_METRIC_time = cut -d' ' -f1
PEAK_METRIC_memory = cut -d' ' -f2
PEAK_FILTER = wc -w
PEAK_TIMING = auto
]] .. project.INCLUDES,
    })
    local result = p:tune("PEAK_FLAGS='-DGREEDY -DFAIR'")
    assert.same({ "-DFAIR" }, result.flags)
    assert.near(2, result.speedup, 1e-3)
    assert.same({ "PEAK_METRIC_memory", 1 }, { result.metrics[1].name, result.metrics[1].speedup })
    assert.same({ "PEAK_METRIC_time", 4 }, { result.metrics[2].name, result.metrics[2].speedup })
    expect.contains(result.rejected[1].detail, "it makes PEAK_METRIC_memory worse")
    expect.refusal(p:run("make peak-tune PEAK_METRIC_memory='echo none'"), "PEAK_METRIC_memory printed 'none'")
  end)
end)
