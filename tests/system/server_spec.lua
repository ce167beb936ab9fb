-- A server that PEAK_BEFORE starts is profiled, trained and tuned, and never left behind.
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
        fprintf(out, "%u\n", work(rounds));
        fclose(out);
    }
}
]]

local SETTINGS = [[
PEAK_BEFORE = mkfifo ask answer; ./prog & sleep 0.1
PEAK_RUN = echo 8000000 >ask; cat answer
PEAK_AFTER = rm ask answer
PEAK_TIMING = auto
]]

describe("a server", function()
  after_each(project.remove_all)
  local function new()
    return project.new({ ["main.c"] = SERVER, Makefile = project.RULES .. SETTINGS .. project.INCLUDES }, "my project")
  end

  it("is profiled and tuned, without its start being timed", function()
    local p = new()
    local result, output = p:tune("PEAK_FLAGS=-DFAST PEAK_MOUNT=no")
    expect.contains(output, "timing alone (PEAK_BEFORE starts a server)")
    assert.same({ "improved", { "-DFAST" } }, { result.verdict, result.flags })
    assert.is_true(result.speedup > 1.5)
    assert.equal("work", p:journal("heat")[1].functions[1].name)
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
