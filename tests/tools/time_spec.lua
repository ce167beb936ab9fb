local cores = require("support.cores")
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")
local tablex = require("pl.tablex")
local text = require("peak.text")

-- `plant cpu MS` uses that much CPU time; `plant memory MB` holds that much for 20 s.
local PLANT_C = [[
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    long amount = atol(argv[argc - 1]);
    if (strcmp(argv[1], "cpu") == 0) {
        while (clock() < amount * (CLOCKS_PER_SEC / 1000))
            continue;
        return 0;
    }
    char *block = memset(malloc(amount << 20), 1, amount << 20);
    sleep(20);
    return block[0];
}
]]

describe("peak-time", function()
  before_each(cores.use_all)
  local p

  local function time(options, ...)
    local result = shell.tool(("peak-time --dir %s %s %s"):format(p.dir, options, text.join({ ... })))
    assert.equal(0, result.status, result.stderr)
    return result.json
  end

  local function ending(run)
    return { run.outcome, run.status }
  end

  setup(function()
    p = project.new({ ["plant.c"] = PLANT_C })
    p:must("cc plant.c -o plant")
  end)
  teardown(project.remove_all)

  it("reports how each command ended, and a digest of its output", function()
    local runs = time("", "echo hi; echo noise >&2; exit 10", "kill -SEGV $$", "./missing")
    assert.same({ { "exited", 10 }, { "signalled", 139 }, { "exited", 127 } }, tablex.imap(ending, runs))
    assert.same({ 3, "b34d1a3ab2bece70" }, { runs[1].stdout_bytes, runs[1].stdout_digest })
  end)

  it("follows the processes inside a command, and counts crashes and the folder's failing programs", function()
    local runs = time(
      "--follow " .. p.dir,
      "sh -c 'kill -ABRT $$' | cat; false; cp /bin/false own; ./own; ./own; true",
      "yes | head -1; sleep 20 & kill -STOP $!; kill -CONT $!; kill $!; wait"
    )
    assert.same({ crashes = 1, signal = 6, errors = 2, stops = runs[1].endings.stops }, runs[1].endings)
    assert.same({ crashes = 0, signal = 0, errors = 0, stops = runs[2].endings.stops }, runs[2].endings)
    assert.same({ "timed_out", 137 }, ending(time("--timeout 0.1 --follow /", "sleep 20 | cat")[1]))
    assert.same({}, p:processes())
  end)

  it("counts discarded output, and keeps none", function()
    local run = time("--discard --stdout " .. p.dir .. "/none", "[ -p /dev/stdout ] && head -c 3000000 /dev/zero")[1]
    assert.same({ 3000000, "" }, { run.stdout_bytes, p:read("none") })
  end)

  it("reverses the order in every other round", function()
    local runs = time("--runs 3", "printf a >>order", "printf b >>order")
    assert.equal("abbaab", p:read("order"))
    assert.same({ 6, 1, 2 }, { #runs, runs[6].command, runs[6].run })
  end)

  it("runs shared commands at once, on one core", function()
    p:must("mkfifo meeting")
    local where = "; grep Cpus_allowed_list /proc/self/status"
    local runs =
      time("--shared --timeout 20 --stdout " .. p.dir .. "/cores", "echo >meeting" .. where, "read x <meeting" .. where)
    assert.same({ { "exited", 0 }, { "exited", 0 } }, tablex.imap(ending, runs))
    assert.equal(runs[1].stdout_digest, runs[2].stdout_digest)
    assert.matches(":%s+%d+\n$", p:read("cores"))
  end)

  it("counts the CPU time of a whole pipeline, and not its sleep", function()
    local runs = time("", "./plant cpu 100 | ./plant cpu 100", "sleep 0.3")
    assert.is_true(runs[1].cpu_ns >= 195e6)
    assert.is_true(runs[2].wall_ns >= 300e6 and runs[2].cpu_ns < runs[2].wall_ns / 2)
  end)

  it("counts the CPU time of an orphan", function()
    assert.is_true(time("", "(./plant cpu 150 &) | cat")[1].cpu_ns >= 145e6)
  end)

  it("ends with the shell, and kills survivors even in a session of their own", function()
    local run = time(
      "",
      "(sleep 20; touch survived) & setsid sh -c 'touch away; sleep 20; touch survived' & until [ -e away ]; do sleep 0.01; done"
    )[1]
    assert.same({ "exited", 0 }, ending(run))
    assert.same({}, p:processes())
    assert.is_false(p:exists("survived"))
  end)

  for name, command in pairs({
    ["ignores signals"] = "trap '' TERM INT HUP; sleep 20",
    ["floods its output"] = "timeout 20 yes",
  }) do
    it("times out a command that " .. name, function()
      assert.same({ "timed_out", 137 }, ending(time("--timeout 0.2", command)[1]))
      assert.same({}, p:processes())
    end)
  end

  it("stops processes that together hold too much memory", function()
    local run = time("--max-memory 50", "./plant memory 30 | ./plant memory 30")[1]
    assert.same({ "out_of_memory", 137 }, ending(run))
    assert.is_true(run.max_rss_kb > 50 * 1024)
    assert.same({}, p:processes())
  end)

  it("stops too many processes, orphans included", function()
    local run = time("--max-processes 10", "for i in $(seq 20); do (sleep 20 &); done; sleep 20")[1]
    assert.same({ "too_many_processes", 137 }, ending(run))
    assert.same({}, p:processes())
  end)

  it("leaves no process after kill -9", function()
    local tool, command =
      shell.quote(shell.root .. "/build/bin/peak-time"), "setsid sleep 20 & touch started; sleep 20; touch ended"
    -- The supervisor holds the pipe to cat until it has cleaned up.
    p:must(("{ %s '%s' & until [ -e started ]; do sleep 0.01; done; kill -9 $!; } | cat"):format(tool, command))
    assert.same({}, p:processes())
    assert.is_false(p:exists("ended"))
  end)

  it("digests more output than its memory could hold, and saves only the start", function()
    local limited = "ulimit -v 40000; build/bin/peak-time --max-output 1000 --stdout %s/out --stderr %s/err %s"
    local commands =
      "'head -c 100000000 /dev/zero; echo a' 'head -c 100000000 /dev/zero; echo b; head -c 3000000 /dev/zero >&2'"
    local runs = require("dkjson").decode(shell.run(limited:format(p.dir, p.dir, commands)).stdout)
    assert.same({ 100000002, 100000002 }, { runs[1].stdout_bytes, runs[2].stdout_bytes })
    assert.not_equal(runs[1].stdout_digest, runs[2].stdout_digest)
    assert.same({ 1000, 1 << 20 }, { #p:read("out"), #p:read("err") })
  end)

  for name, ending_bytes in pairs({ LF = "\n", CRLF = "\r\n", CR = "\r" }) do
    it("reads commands from lines that end in " .. name, function()
      local input = table.concat({ "\u{FEFF}exit 1", "", " # a comment", "cat; exit 2", "exit 3" }, ending_bytes)
      assert.same(
        { { "exited", 1 }, { "exited", 2 }, { "exited", 3 } },
        tablex.imap(ending, shell.tool("peak-time", input).json)
      )
    end)
  end

  for _, case in ipairs({
    { "", "", "no command to time" },
    { "", "t\0r\0u\0e\0", "save the commands as UTF-8" },
    { "", ("true\n"):rep(257), "more than 256 commands" },
    { "<.", "", "cannot read standard input" },
    { "true --timeout 1", "", "--timeout applies to the commands that follow it" },
    { "--timeout 1s true", "", "--timeout takes a number" },
    { "--runs 0 true", "", "--runs takes a number" },
    { "--fast 1 true", "", "unknown option --fast" },
    { "--dir missing true", "", "cannot enter missing" },
    { "--cpu 1023 true", "", "cannot run on CPU 1023" },
    { "--stdout /dev/full 'echo lost'", "", "No space left" },
  }) do
    it("refuses with: " .. case[3], function()
      expect.refusal(shell.tool("peak-time " .. case[1], case[2]), case[3])
    end)
  end
end)
