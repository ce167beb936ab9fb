-- A server that PEAK_BEFORE starts is profiled, trained and tuned, and never left behind.
local cores = require("support.cores")
local expect = require("support.expect")
local project = require("support.project")

-- It answers on a pair of named pipes, and has no handler for any signal.
local SERVER = [[
#include <stdio.h>
unsigned work(unsigned rounds);
int main(void)
{
    for (unsigned rounds;;) {
        FILE *in = fopen("ask", "r");
        if (fscanf(in, "%u", &rounds) != 1) return 1;
        fclose(in);
        FILE *out = fopen("answer", "w");
        fprintf(out, "%u\n", work(rounds) ? work(0) : 0);
        fclose(out);
    }
}
]]

local SETTINGS = [[
PEAK_BEFORE = mkfifo ask answer; ./prog &
PEAK_RUN = echo 2000000 >ask; cat answer
PEAK_AFTER = rm ask answer
PEAK_TIMING = auto
]]

describe("a server", function()
  before_each(cores.use_all)
  after_each(project.remove_all)
  local function new()
    return project.new({ ["main.c"] = SERVER, Makefile = project.RULES .. SETTINGS .. project.INCLUDES }, "my project")
  end

  it("is profiled, trained and tuned", function()
    local p = new()
    -- The answer is the metric, and -DWRONG doubles it.
    local metric = "PEAK_OBJECTIVE=max-metric PEAK_METRIC=cat PEAK_FILTER='wc -l'"
    local result, output = p:tune(metric .. " PEAK_FLAGS=-DWRONG PEAK_ALLOW=pgo PEAK_MOUNT=no")
    expect.contains(output, "timing alone (PEAK_BEFORE starts a server)")
    assert.same({ "improved", { "-DWRONG" } }, { result.verdict, result.flags })
    assert.equal("work", p:journal("heat")[1].functions[1].name)
    expect.contains(p:read((".peak/profiles/%s/functions.counts"):format(p:journal("profile")[1].id)), "work")
    assert.same({}, p:processes())
  end)

  it("is refused with the cause if it cannot be started or stopped", function()
    local p = new()
    local failing = "make peak-tune PEAK_%s='echo no luck; exit 3'"
    expect.refusal(p:run(failing:format("BEFORE")), "PEAK_BEFORE ended with status 3", "no luck")
    expect.refusal(p:run(failing:format("AFTER")), "PEAK_AFTER ended with status 3", "no luck")
    assert.same({}, p:processes())
  end)
end)
