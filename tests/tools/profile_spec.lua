local cores = require("support.cores")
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

-- Four threads that meet at a barrier every few dozen microseconds.
local TURNS = [[
int main(void)
{
    for (int step = 0; step < 1000; step++)
#pragma omp parallel num_threads(4)
        for (volatile unsigned i = 0, x = 1; i < 20000; i++)
            x *= 3;
}
]]

local function samples_in(found, path)
  for _, module in ipairs(found.modules) do
    if module.path == path then
      return module.samples
    end
  end
end

local function profile(p, command)
  local result =
    shell.tool(("peak-profile %s/out.json %s"):format(p.dir, shell.quote(("cd %s; %s"):format(p.dir, command))))
  return result, json.decode(p:read("out.json"))
end

describe("peak-profile", function()
  before_each(cores.use_all)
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
    assert.is_true(found.stops > 1 and found.stops <= found.samples)
  end)

  it("counts the CPU time of threads that take turns on one core, and not their waiting", function()
    local p = project.new({ ["a.c"] = TURNS })
    p:must("cc -fopenmp a.c -o a")
    local _, found = profile(p, "OMP_WAIT_POLICY=passive taskset -c $(cut -d' ' -f39 /proc/self/stat) ./a")
    assert.is_true(samples_in(found, p.dir .. "/a") > found.samples / 2, json.encode(found))
  end)

  it("samples what --before starts, but not --before or --after themselves", function()
    local p = project.new({ ["a.c"] = SOURCE })
    p:must("cc -pthread a.c -o server; cp /usr/bin/seq other; mkfifo done")
    local before = shell.quote("./other 3000000 >/dev/null; (./server; echo >done) &")
    p:must(("%s/build/bin/peak-profile --before %s --after './other 9' out.json 'cat done'"):format(shell.root, before))
    local found = json.decode(p:read("out.json"))
    assert.is_true(samples_in(found, p.dir .. "/server") > found.samples / 2)
    assert.equal(0, samples_in(found, p.dir .. "/other"))
  end)

  it("gives the kernel its share", function()
    local _, found = profile(project.new(), "head -c 100M /dev/urandom >/dev/null")
    assert.is_true(found.kernel > 0.5, found.kernel)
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
