local cores = require("support.cores")
local project = require("support.project")

-- -DPACKED reorders a structure that both hot files use, so it crashes on one alone. On both it is twice as fast.
local SHARED_H = [[
#ifdef PACKED
struct job { unsigned *result, *unused; };
#define REPEATS 1
#else
struct job { unsigned *unused, *result; };
#define REPEATS 2
#endif
#define SPIN(job) for (int r = 0; r < REPEATS; r++) { unsigned x = 1; *(job)->result = 0; \
    for (unsigned long i = 0; i < 3000000; i++) { x = x * 1664525u + 1; __asm__ volatile("" : "+r"(x)); } \
    *(job)->result = x; }
void work(struct job *job);
]]

describe("a failure", function()
  after_each(project.remove_all)

  it("is recorded once, though two lanes meet it at the same time", function()
    cores.use_all()
    local p = project.new()
    p:must("make peak-compare PEAK_SET_a=-DWRONG")
    assert.equal(1, #p:journal("failure"))
  end)

  it("of a macro on one file does not ban it on all, and one stalled run bans nothing", function()
    local p = project.new({
      ["shared.h"] = SHARED_H,
      ["work.c"] = '#include "shared.h"\nvoid work(struct job *job) { SPIN(job) }\n',
      ["main.c"] = [[
#include <stdio.h>
#include "shared.h"
int main(void)
{
    unsigned result;
    struct job job = { .result = &result };
    work(&job);
    SPIN(&job)
    printf("%u\n", result);
}
]],
      -- The first run of the faster program never ends.
      stall = "#!/bin/sh\n./prog || exit\nif ! cmp -s prog ../plain && mkdir ../stalled 2>/dev/null; then sleep 999; fi\n",
    })
    p:must("make -s && mv prog ../plain && rm *.o")
    local result, output = p:tune("PEAK_FLAGS=-DPACKED PEAK_RUN=./stall PEAK_WRITABLE=.. PEAK_EXCLUDE=-O3")
    assert.same({ "improved", { "-DPACKED" } }, { result.verdict, result.flags }, output)
    assert.is_true(p:exists("../stalled") and #result.rejected > 0, output)
    for _, rejection in ipairs(result.rejected) do
      assert.same({ "crashed", 1 }, { rejection.reason, #rejection.files })
    end
  end)
end)
