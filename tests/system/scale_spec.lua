local cores = require("support.cores")
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

describe("a large or unruly project", function()
  after_each(project.remove_all)

  for _, mount in ipairs({ "auto", "no" }) do
    it("borrows bulky data and stays under PEAK_MAX_DISK with PEAK_MOUNT=" .. mount, function()
      local p = project.new({ ["data/rounds"] = "3000000" })
      p:must("truncate -s 5G data/huge && head -c 30M /dev/zero >blob")
      local run = "./prog `cat data/rounds` && test -s data/h?ge"
      local arguments = ("PEAK_OBJECTIVE=size PEAK_FLAGS='-DFAST -DSLOW' PEAK_MAX_DISK=4M PEAK_MOUNT=%s PEAK_WORK_DIR=../work PEAK_RUN=%s"):format(
        mount,
        shell.quote(run)
      )
      local watch = "while [ ! -e ../done ]; do du -sk ../work 2>/dev/null | cut -f1 >>../sizes; sleep 0.1; done"
      expect.contains(
        p:must(("%s & make peak-tune %s; touch ../done; wait"):format(watch, arguments)).stdout,
        "improved"
      )
      local most_kb = tonumber(p:must("sort -n ../sizes | tail -n 1").stdout)
      assert.is_true(most_kb > 100 and most_kb < 4096, most_kb .. " KB")
    end)

    it("copies the bulky data that the build rewrites with PEAK_MOUNT=" .. mount, function()
      local p = project.new({ ["tables/old"] = "" })
      p:write("Makefile", p:read("Makefile") .. "main.o: logs\nlogs: ; echo 1 >grammar.out && echo 2 >tables/new\n")
      p:must("truncate -s 20M grammar.out tables/old blob")
      local before = p:listing()
      local result = p:tune("PEAK_OBJECTIVE=size PEAK_FLAGS=-DIDLE PEAK_MOUNT=" .. mount)
      p:must("rm peak-flags.mk")
      assert.same({ "no_gain", before }, { result.verdict, p:listing() })
    end)

    it("makes one copy of a large set of small files with PEAK_MOUNT=" .. mount, function()
      local p = project.new({ ["notes.md"] = "" })
      p:must("for i in `seq 600`; do echo 9 >d$i.txt; done")
      local before = p:must("cat d*.txt | cksum; stat -c %h d7.txt").stdout
      local run = "./prog `cat d?77.txt | head -1` && test `stat -c %h d[7].txt` -gt 2 -a `stat -c %h n*.md` = 1"
      local compare = "make peak-compare PEAK_OBJECTIVE=size PEAK_SET_a=-DFAST PEAK_MOUNT=%s PEAK_RUN=%s"
      p:must(compare:format(mount, shell.quote(run .. " || exit 127")))
      assert.equal(before, p:must("cat d*.txt | cksum; stat -c %h d7.txt").stdout)
      p:must("echo 8 >d7.txt && for f in $(cat .peak/annex)/pool/*; do echo 0 >$f; done")
      p:must(compare:format(mount, shell.quote("./prog 9; test `cat d[78].txt | tr -d '\\n'` = 89 || exit 127")))
    end)
  end

  it("recompiles only the hot file, from the real catalogue", function()
    cores.use_all()
    local contents, objects = {}, {}
    for i = 1, 30 do
      contents[("cold%d.c"):format(i)], objects[i] =
        ("int cold%d(int x) { return x * %d; }\n"):format(i, i), ("cold%d.o"):format(i)
    end
    contents.Makefile = project.RULES .. "prog: " .. table.concat(objects, " ") .. "\nCC = gcc\n" .. project.INCLUDES
    contents["../bin/gcc"] = '#!/bin/sh\necho "$*" >>"$LOG"\nexec /usr/bin/gcc "$@"\n'
    local p = project.new(contents)
    local keep_few = "-fno-% -fi% -fl% -fr% -fv% -falign-l% -falign-j% --param% -m% -fprofile-use"
    local result = p:tune(
      ("PEAK_WRITABLE=.. PEAK_SEARCH=random PEAK_EXCLUDE='%s'"):format(keep_few),
      'LOG="$PWD/../log" PATH="$PWD/../bin:$PATH" make'
    )
    local log = p:read("../log")
    assert.is_true(result.variants >= 5)
    -- Some variants share its object, as when a flag is widened to every file.
    local hot_compiles = select(2, log:gsub("work%.c", ""))
    assert.is_true(hot_compiles >= math.max(5, result.variants / 2), ("%d of %d"):format(hot_compiles, result.variants))
    -- The baseline, -O3, and at most the widened winner and its proof.
    assert.is_true(select(2, log:gsub("%-c %-o cold7%.o", "")) <= 4)
  end)

  it("stops and records a variant that eats memory, forks without end or hangs the compiler", function()
    local p = project.new({
      ["main.c"] = [[
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
__attribute__((constructor)) static void misbehave(void) {
#ifdef EAT
    for (int i = 0; i < 900; i++)
        __asm__ volatile("" : : "r"(memset(malloc(1 << 20), 1, 1 << 20)) : "memory");
    pause();
#endif
#ifdef FORK
    for (int i = 0; i < 1200 && fork(); i++)
        continue;
    pause();
#endif
}
#ifdef STALL
#include "../fifo"
#endif
]] .. project.MAIN_C,
    })
    p:must("mkfifo ../fifo")
    local result =
      p:tune("PEAK_FLAGS='-DEAT -DFORK -DSTALL -DFAST' PEAK_RUN='./prog 30000000' PEAK_BUDGET=3m PEAK_MIN_GAIN=1000%")
    local found = {}
    for _, rejection in ipairs(result.rejected) do
      found[rejection.flags[1]] = rejection.detail
    end
    expect.contains(found["-DEAT"], "out of memory")
    expect.contains(found["-DFORK"], "too many processes")
    expect.contains(found["-DSTALL"], "stopped")
    assert.same({}, p:processes())
  end)

  it("sees a difference at the end of more output than it keeps", function()
    local p = project.new()
    local compared =
      p:must("make peak-compare PEAK_SET_a=-DWRONG PEAK_MAX_DISK=8M PEAK_RUN='head -c 20M /dev/zero; ./prog'")
    expect.contains(compared.stdout, "wrong_output")
  end)

  it("tunes for a user who is not root", function()
    local p = project.new()
    local as_user = shell.run("id -u").stdout == "0\n" and "setpriv --reuid=65534 --regid=65534 --clear-groups " or ""
    p:must(
      ("mkdir ../peak && cd %s && cp -r --parents peak.mk lua build/bin %s/peak"):format(shell.quote(shell.root), p.top)
    )
    p:write("Makefile", project.RULES .. "PEAK_RUN = ./prog\ninclude ../peak/peak.mk\n-include peak-flags.mk\n")
    p:must("head -c 20M /dev/zero >blob && chmod -R a+rX .. && chmod a+w .")
    assert.same({ "-DFAST" }, p:tune("PEAK_FLAGS=-DFAST PEAK_TIMING=shared", as_user .. "make").flags)
    expect.contains(p:must(as_user .. "make PEAK_VERBOSE=1").stdout, "-DFAST")
  end)
end)
