local expect = require("support.expect")
local json = require("dkjson")
local project = require("support.project")
local shell = require("support.shell")

-- Spends CPU time, not wall time, so that a busy machine does not change the shares.
local SOURCE = [[
#include <pthread.h>
#include <time.h>
#include <unistd.h>
static long cpu_ms(void)
{
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1000 + t.tv_nsec / 1000000;
}
#define SPIN(ms) for (long end = cpu_ms() + ms; cpu_ms() < end;) for (volatile int i = 0; i < 200000; i++)
static void *heavy(void *unused) { SPIN(400); return unused; }
static void light(void) { SPIN(100); }
static void idle(void) { usleep(200000); }
int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, heavy, 0);
    pthread_join(thread, 0);
    light();
    idle();
    return 10;
}
]]

local function profile(p, command)
  local result =
    shell.tool(("peak-profile %s/out.json %s"):format(p.dir, shell.quote(("cd %s; %s"):format(p.dir, command))))
  return result, json.decode(p:read("out.json"))
end

describe("peak-profile", function()
  after_each(project.remove_all)

  it("finds the hot functions in threads of a grandchild, and does not count sleep", function()
    local p = project.new({ ["a.c"] = SOURCE })
    p:must("cc -pthread a.c -o a")
    local result, found = profile(p, "sh -c './a; exit $?'; exit $?")
    assert.equal(10, result.status)
    local samples = {}
    for _, module in ipairs(found.modules) do
      for _, item in ipairs(module.path == p.dir .. "/a" and module.functions or {}) do
        samples[item.name] = item.samples
      end
    end
    assert.is_true(samples.heavy > samples.light and samples.light > 0, json.encode(samples))
    assert.is_true(samples.heavy + samples.light > found.samples / 2)
    assert.equal(0, samples.idle or 0)
  end)

  it("names the functions of a 32-bit program", function()
    local p = project.new({ ["a.c"] = SOURCE })
    p:must("cc -m32 -pthread a.c -o a")
    expect.contains(json.encode(select(2, profile(p, "./a")).modules), '"heavy"', '"light"')
  end)

  it("lists a program that ends before any sample, and passes its output on", function()
    local p = project.new()
    p:must("cp /bin/echo brief")
    local result, found = profile(p, "./brief hello")
    assert.equal("hello\n", result.stdout)
    expect.contains(json.encode(found.modules), p.dir .. "/brief")
  end)

  it("delivers signals, and reports death by one", function()
    local p = project.new()
    assert.equal("caught\n", profile(p, "trap 'echo caught' USR1; kill -USR1 $$").stdout)
    assert.equal(128 + 15, profile(p, "kill -TERM $$").status)
  end)

  it("takes survivors with it", function()
    local p = project.new()
    -- The pipe to this spec stays open for as long as the survivor lives.
    assert.equal("", profile(p, "(sleep 20; echo survived) &").stdout)
  end)

  for arguments, message in pairs({
    ["out.json"] = "give a file for the profile and one command",
    ["out.json true 0"] = "MILLISECONDS takes a number",
    ["missing/out.json true"] = "cannot write missing/out.json",
  }) do
    it("refuses with: " .. message, function()
      expect.refusal(shell.tool("peak-profile " .. arguments), message)
    end)
  end
end)
