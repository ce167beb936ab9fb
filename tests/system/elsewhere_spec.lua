-- peak says where the time goes that its flags cannot reach, and tunes the rest.
local expect = require("support.expect")
local project = require("support.project")

describe("hot code that is out of reach", function()
  after_each(project.remove_all)

  it("is named, in a system library and in what another compiler builds", function()
    local p = project.new({
      ["main.c"] = [[
        #include <math.h>
        #include <stdio.h>
        unsigned work(unsigned rounds);
        int score(void);
        int main(void) {
            volatile double x = 0;
            for (int i = 0; i < 300000; i++) x = j0(x + 9);
            printf("%d\n", work(3000000) ? score() : 1);
        }]],
      ["score.c"] = "int score(void) { return\n#ifdef BREAK\n10 +\n#endif\n10; }",
      Makefile = [[
CFLAGS = -O2
prog: main.c score.o work.o ; $(CC) $(CFLAGS) -o $@ $^ -lm
work.o: work.c ; clang -O2 -c $<
PEAK_OBJECTIVE = max-metric
PEAK_METRIC = cat
PEAK_FILTER = true
PEAK_TIMING = auto
]] .. project.INCLUDES,
    })
    -- The macro would stop work.c from compiling.
    local result = p:tune("PEAK_FLAGS=-DBREAK")
    local notes = table.concat(result.notes, "\n")
    expect.contains(notes, "clang keeps the project's own", "of the time is spent in code that peak compiles")
    expect.contains(notes, "% in libm.so.6", "% in the parts of prog that are prebuilt or in another language (work)")
    assert.equal("20\n", p:must("make -s && ./prog").stdout)
  end)
end)
