local cores = require("support.cores")
local expect = require("support.expect")
local project = require("support.project")

local function reasons(result)
  local by_flag = {}
  for _, rejection in ipairs(result.rejected) do
    by_flag[table.concat(rejection.flags, " ")] = rejection.reason
  end
  return by_flag
end

describe("make peak-tune", function()
  after_each(project.remove_all)

  it("finds the planted gain, names each kind of failure and writes nothing else", function()
    cores.use_all()
    local p = project.new()
    local before = p:listing()
    local result, output =
      p:tune("PEAK_FLAGS='-DSLOW -DWRONG -DUNUSED -DBREAK -DFAST -DCRASH -DHANG' PEAK_REF='./prog 2000000'")
    assert.equal("improved", result.verdict)
    assert.same({ "-DFAST" }, result.flags)
    assert.is_true(result.speedup > 1.5 and result.interval[1] > 1)
    assert.is_true(result.interval[1] < result.speedup and result.speedup < result.interval[2])
    assert.is_true(result.reference.speedup > 1.5 and result.contributions[1].speedup > 1.5)
    local wanted =
      { ["-DWRONG"] = "wrong_output", ["-DBREAK"] = "build_failed", ["-DCRASH"] = "crashed", ["-DHANG"] = "timed_out" }
    assert.same(wanted, reasons(result))
    expect.contains(
      output,
      "hot files: work.c",
      "smallest gain it can detect",
      "searching",
      "s left",
      "Commit peak-flags.mk"
    )
    expect.lacks(output, "\r")
    expect.contains(p:read(".peak/result.json"), '"files":{')
    p:must("rm peak-flags.mk")
    assert.equal(before, p:listing())
    assert.same({}, p:processes())
  end)

  for _, search in ipairs({ "oa", "ie" }) do -- unit/loop_spec.lua puts the others to the same test
    it("drops a wrong flag and goes on under PEAK_SEARCH=" .. search, function()
      local result = project.new():tune("PEAK_FLAGS='-DWRONG -DSLOW -DFAST' PEAK_SEARCH=" .. search)
      assert.same({ "improved", search, { "-DFAST" } }, { result.verdict, result.search, result.flags })
      assert.same({ ["-DWRONG"] = "wrong_output" }, reasons(result))
      assert.equal(search == "oa", result.o_base ~= nil and result.o_base.improvement_percent > 30)
    end)
  end

  it("says no gain, and rates identical programs once", function()
    local p = project.new()
    local result = p:tune("PEAK_FLAGS='-DSLOW -DUNUSED -DALSO_UNUSED'")
    assert.same({ "no_gain", {}, 1 }, { result.verdict, result.flags, result.speedup })
    local programs = {}
    for _, pair in ipairs(p:journal("pair")) do
      assert.not_equal(pair.reference, pair.program)
      programs[pair.program] = true
    end
    assert.is_true(require("pl.tablex").size(programs) <= 2) -- -DSLOW, and -O3 if its code differs
    expect.lacks(p:must("make").stdout, "-D")
  end)

  project.both_modes(
    it,
    "drops a flag that fails PEAK_CHECK or a reference workload, and takes the next best",
    function()
      local work = project.WORK_C
        :gsub(
          "#ifdef SLOW",
          [[
#if !defined HALF && !defined SHORT_ONLY && !defined FAST
    __attribute__((used)) static const char more[200] = {1};
#endif
#ifdef SHORT_ONLY
    rounds %%= 3500000;
#endif
%0]]
        )
        :gsub("!defined WRONG", "!defined SHORT_ONLY")
      local p = project.new({
        ["work.c"] = work,
        ["test.c"] = "int main(void) {\n#ifdef FAST\nreturn 1;\n#endif\n}\n",
        Makefile = project.RULES .. "check: test\n\t./test\nPEAK_CHECK = $(MAKE) check\n" .. project.INCLUDES,
      })
      local result = p:tune(project.BY_SIZE .. "PEAK_FLAGS='-DFAST -DSHORT_ONLY -DHALF' PEAK_REF='./prog 4000000'")
      assert.same({ "-DHALF" }, result.flags)
      assert.same({ ["-DFAST"] = "check_failed", ["-DSHORT_ONLY"] = "wrong_output" }, reasons(result))
    end
  )

  project.both_modes(it, "compares filtered output, written files and numbers within a tolerance", function()
    local p = project.new({
      ["main.c"] = [[
#include <stdio.h>
#include <unistd.h>
unsigned work(unsigned);
int main(void) {
    FILE *out = fopen("out.txt", "w");
    double drift = 1;
#ifdef FAST
    drift += 1e-9;
#endif
    fprintf(out, "%u\n", work(3000000) % 10);
    printf("pid %d\nvalue %.12f\n", getpid(), drift);
    return 10;
}]],
    })
    local comparing = "PEAK_FILTER='grep -v pid' PEAK_OUTPUTS=out.txt PEAK_TOLERANCE=1e-6"
    local result = p:tune(project.BY_SIZE .. "PEAK_FLAGS='-DWRONG -DFAST' " .. comparing)
    assert.same({ "-DFAST" }, result.flags)
    expect.contains(result.rejected[1].detail, "out.txt")
    assert.is_false(p:exists("out.txt"))
  end)

  it("gives two files of one name flags of their own", function()
    local flipped = project.WORK_C
      :gsub("unsigned work", "unsigned other")
      :gsub("defined FAST", "defined B")
      :gsub("ifdef SLOW", "ifdef A")
    local p = project.new({
      ["work.c"] = false,
      ["a/work.c"] = project.WORK_C:gsub("defined FAST", "defined A"):gsub("ifdef SLOW", "ifdef B"),
      ["b/work.c"] = flipped,
      ["main.c"] = '#include <stdio.h>\nunsigned work(unsigned), other(unsigned);\nint main(void) { printf("%u %u", work(2000000), other(2000000)); }',
      Makefile = project.RULES:gsub("work%.o", "a/work.o b/work.o") .. project.INCLUDES,
    })
    local result = p:tune("PEAK_FLAGS='-DA -DB'")
    assert.equal(2, #p:journal("heat")[1].files)
    assert.same({ {}, { ["a/work.c"] = { "-DA" }, ["b/work.c"] = { "-DB" } } }, { result.flags, result.files })
    local commands = p:must("make -s PEAK_VERBOSE=1").stdout
    expect.contains(commands, "a/work.c -DA\n", "b/work.c -DB\n", "main.c\n")
  end)

  it("recompiles only the hot source of a command with several, and ships the flags on all", function()
    -- This compiler plants the gain behind a flag of the catalogue, and is slow on the cold source.
    local p = project.new({
      ["../bin/cc"] = '#!/bin/sh\necho "$*" >>"$LOG"\ncase "$*" in *main.c*) sleep 0.4;; esac\n'
        .. 'case "$*" in *-ftracer*) exec gcc "$@" -DFAST;; esac\nexec gcc "$@"\n',
      Makefile = "CFLAGS = -O2\nprog: main.c work.c\n\t$(CC) $(CFLAGS) -o $@ $^\n" .. project.INCLUDES,
    })
    local others = ("abcdefghijlmoprsuvw"):gsub(".", " -f%0%%") .. " -ftree% -fth% -fno-s% -O% -m% -W% --param%"
    local make = ('LOG=%s/log PATH="%s/bin:$PATH" make'):format(p.top, p.top)
    local result, output = p:tune(("PEAK_WRITABLE=.. PEAK_EXCLUDE='%s'"):format(others), make)
    assert.same({ "improved", { "-ftracer" }, {} }, { result.verdict, result.flags, result.files }, output)
    assert.is_true(result.contributions[1].speedup > 2, output)
    -- A build of everything would start with main.c.
    assert.equal("work.c", p:read("../log"):match("%-c (%l+%.c) [^\n]*%-ftracer"))
  end)

  it("finds a gain though the machine stalls the first run that has it", function()
    local stall = '#ifdef FAST\n    repeats = mkdir(getenv("STALLED"), 0700) == 0 ? 40 : 1;\n#endif\n#ifdef SLOW'
    local p = project.new({ ["work.c"] = "#include <sys/stat.h>\n" .. project.WORK_C:gsub("#ifdef SLOW", stall) })
    local result = p:tune("PEAK_FLAGS=-DFAST PEAK_WRITABLE=..", ("STALLED=%s/stalled make"):format(p.top))
    assert.same({ { "-DFAST" }, true }, { result.flags, p:exists("../stalled") })
  end)

  it("does not ship a gain that depends on where the code lies", function()
    local p = project.new({
      ["work.c"] = [[
extern const char __executable_start[];
#ifdef SHIFT
__asm__(".section .text.unlikely,\"ax\"\n.skip 256\n.text");
#endif
unsigned work(unsigned rounds) {
    unsigned x = 0, lucky = (const char *)work - __executable_start == LUCKY;
    if (rounds == 0)
        return (const char *)work - __executable_start;
    for (unsigned i = 0; i < (lucky ? 1 : 3) * rounds; i++)
        __asm__ volatile("" : "+r"(x));
    return x;
}]],
    })
    local place = p:must("cc -O2 -DSHIFT -DLUCKY=4000 main.c work.c -o ../probe && ../probe 0").stdout:match("%d+")
    local result = p:tune("PEAK_FLAGS=-DSHIFT PEAK_RUN='./prog 9000000' CPPFLAGS=-DLUCKY=" .. place)
    assert.equal("no_gain", result.verdict)
    expect.contains(result.why, "lucky code placement")
  end)

  it("optimises size, and a printed metric, over several workloads", function()
    local p = project.new({
      ["main.c"] = "#include <stdio.h>\n#ifndef LEAN\nconst char table[50000] = {1};\n#endif\n#ifndef SCORE\n#define SCORE 10\n#endif\n"
        .. 'int main(void) { printf("score %d\\n", SCORE); }',
    })
    local flags = "PEAK_FLAGS='-DLEAN -DSCORE=30 -DSCORE=5' PEAK_TIMING=auto PEAK_FILTER='grep -v score' "
    local sized = p:tune(flags .. "PEAK_OBJECTIVE=size")
    assert.same({ "-DLEAN" }, sized.flags)
    assert.is_true(sized.speedup > 5 and sized.before.code_bytes - sized.after.code_bytes >= 50000)
    for objective, wanted in pairs({ ["max-metric"] = { "-DSCORE=30", 3 }, ["min-metric"] = { "-DSCORE=5", 2 } }) do
      p:must("rm peak-flags.mk")
      local result =
        p:tune(flags .. "PEAK_RUN_again='./prog 2' PEAK_METRIC='cut -d\" \" -f2' PEAK_OBJECTIVE=" .. objective)
      assert.same({ { wanted[1] }, wanted[2], 2 }, { result.flags, result.speedup, #result.workloads })
    end
  end)

  it("times alone when the workload waits", function()
    local result, output = project.new():tune("PEAK_FLAGS=-DSLOW PEAK_TIMING=auto PEAK_RUN='./prog; sleep 0.03'")
    assert.equal("alone", result.timing)
    expect.contains(output, "of its wall time")
  end)

  project.both_modes(it, "builds and compares named flag sets", function()
    local p = project.new({
      Makefile = project.RULES
        .. "PEAK_SET_fast = -DFAST\nPEAK_SET_bad = -DWRONG\nPEAK_SET_same = -DX\n"
        .. project.INCLUDES,
    })
    local places = p:must("make -s -j2 peak-build-fast peak-build-bad").stdout
    p:must("cc -O2 -DFAST main.c work.c -o ../wanted")
    assert.equal(p:code("../wanted"), p:code(places:match("[^\n]*set%-fast[^\n]*") .. "/prog"))
    assert.is_false(p:exists("prog"))
    local compared = p:must("make peak-compare").stdout
    assert.truthy(
      compared:find("fast[^\n]*to[^\n]*better")
        and compared:find("bad%s+wrong_output")
        and compared:find("same%s+same code"),
      compared
    )
  end)
end)

describe("make peak-tune stops early", function()
  after_each(project.remove_all)

  local cases = {
    { "when the baseline does not build", { ["main.c"] = "oops" }, "", "does not build", "oops" },
    { "when the baseline does not run", {}, "PEAK_RUN=./missing", "does not run", "missing" },
    { "when the baseline crashes", {}, "CPPFLAGS=-DCRASH", "does not run" },
    {
      "when nothing is compiled",
      { Makefile = "all:\n\ttrue\n" .. project.INCLUDES },
      "",
      "no compile was observed",
      "PEAK_GOAL",
    },
    { "when the workload runs other code", {}, "PEAK_RUN='cksum main.c'", "does not run the code just built" },
    {
      "when the budget is too small",
      {},
      "PEAK_RUN='sleep 5; ./prog' PEAK_BUDGET=4s",
      "too small to confirm",
      "PEAK_BUDGET",
    },
    {
      "when the output depends on when the program was built",
      { ["main.c"] = '#include <stdio.h>\nint main(void) { printf("%lld", NOW); }' },
      "PEAK_FLAGS=-DFAST CPPFLAGS='-DNOW=$$(date +%s%N)LL'",
      "differs between two builds",
    },
    {
      "when the workload cannot run twice",
      {},
      "PEAK_RUN='./prog && mkdir $(CURDIR)/.peak/out'",
      "File exists",
      "repeatable",
    },
    { "when PEAK_CHECK already fails", {}, "PEAK_CHECK=false", "PEAK_CHECK fails with the project's own flags" },
    { "when PEAK_OUTPUTS is not written", {}, "PEAK_OUTPUTS=nothing", "no workload writes" },
    { "when the fragment is someone else's", { ["peak-flags.mk"] = "MINE = 1\n" }, "", "not written by peak" },
    {
      "when the work space is too small",
      { ["big.h"] = ("x"):rep(1 << 20) },
      "PEAK_MAX_DISK=2M",
      "Raise PEAK_MAX_DISK",
    },
  }
  for _, case in ipairs(cases) do
    project.both_modes(it, case[1], function()
      local p = project.new(case[2])
      local before = p:listing()
      expect.refusal(p:run("make peak-tune " .. case[3]), table.unpack(case, 4))
      assert.equal(before, p:listing())
      assert.same({}, p:processes())
    end)
  end

  it("when a copy would write into the original tree", function()
    local p = project.new()
    p:write("Makefile", ("all:\n\tcd %s && $(CC) -O2 -o prog main.c work.c\n"):format(p.dir) .. project.INCLUDES)
    local before = p:listing()
    expect.refusal(p:run("make peak-tune PEAK_MOUNT=no"), "would write into the original tree", "Makefile")
    assert.equal(before, p:listing())
  end)

  project.both_modes(it, "when the build writes to a folder elsewhere", function()
    local p = project.new({ ["../elsewhere/keep"] = "" })
    p:write("Makefile", ("all:\n\t$(CC) -O2 -o %s/elsewhere/prog main.c work.c\n"):format(p.top) .. project.INCLUDES)
    expect.refusal(p:run("make peak-tune"), "would write into the original tree", "PEAK_ROOT")
    assert.is_false(p:exists("../elsewhere/prog"))
  end)

  project.both_modes(it, "when the program loads another copy of its library", function()
    local p = project.new({
      Makefile = "prog: main.c libwork.so\n\t$(CC) -O2 -o $@ main.c -L. -lwork\nlibwork.so: work.c\n\t$(CC) -O2 -shared -o $@ $<\n"
        .. project.INCLUDES,
    })
    p:must("mkdir ../system && cc -O2 -shared -o ../system/libwork.so work.c")
    expect.refusal(
      p:run("make peak-tune PEAK_RUN='LD_LIBRARY_PATH=../system ./prog'"),
      "system/libwork.so",
      "LD_LIBRARY_PATH"
    )
  end)
end)
