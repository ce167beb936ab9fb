-- The same program: what is compared with no setting, in runs and in builds.
local expect = require("support.expect")
local project = require("support.project")

-- Compares flag sets, each named for its macro. Size needs the fewest runs.
local function compare(p, macros, arguments)
  local sets = macros:gsub("%S+", "PEAK_SET_%0=-D%0")
  return p:must(("make peak-compare PEAK_TIMING=auto PEAK_OBJECTIVE=size %s %s"):format(sets, arguments or "")).output
end

describe("a run", function()
  after_each(project.remove_all)

  local MAIN_C = [[
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#define IS(macro) (#macro[0] == '1')
#define ON(macro) IS(macro)
static void put(const char *name, const char *mode, int value) {
    FILE *file = fopen(name, mode);
    fprintf(file, "%d\n", value);
    fclose(file);
}
int main(void) {
    int answer = 42 + ON(CACHED);
    FILE *cache = fopen("cache", "r");
    if (!cache || fscanf(cache, "%d", &answer) != 1)
        put("cache", "w", answer);
    put("new/deep/result", "w", ON(FILE_));
    put("data/ledger.txt", "a", ON(LEDGER));
    put("pid.log", "w", getpid());
    if (ON(EXTRA))
        put("extra", "w", 0);
    if (remove("input") != 0)
        return 1;
    printf("%d\n", answer);
    fflush(stdout);
    if (ON(ABORTS))
        abort();
    return ON(FAILS) + 0 * ON(HARMLESS);
}]]

  project.both_modes(it, "is judged by its files and its inner processes, and starts from the same files", function()
    local p = project.new({ ["main.c"] = MAIN_C, input = "", ["data/ledger.txt"] = "0\n" })
    local output = compare(
      p,
      "CACHED FILE_ LEDGER EXTRA ABORTS FAILS HARMLESS",
      "PEAK_RUN='mkdir new new/deep && cp prog copy && ./prog | cat'"
    )
    for _, line in ipairs({
      "CACHED%s+wrong_output[^\n]*43",
      "FILE_%s+wrong_output[^\n]*new/deep/result, line 1",
      "LEDGER%s+wrong_output[^\n]*data/ledger.txt, line 2",
      "EXTRA%s+wrong_output[^\n]*extra was written",
      "ABORTS%s+crashed[^\n]*signal 6",
      "FAILS%s+wrong_output[^\n]*status",
      "HARMLESS%s+same code",
      "not compared[^\n]*: pid.log line 1",
    }) do
      assert.matches(line, output)
    end
    expect.lacks(output, "a wrong answer may pass")
  end)

  it("gets its own copy of a shared data file that it writes, in a tree too large to watch whole", function()
    local p = project.new({ ["main.c"] = MAIN_C, input = "", ["data/ledger.txt"] = "0\n" })
    p:must("cd data && seq -f %g.txt 600 | xargs touch")
    local output = compare(p, "LEDGER", "PEAK_RUN='mkdir -p new/deep; ./prog'")
    assert.matches("LEDGER%s+wrong_output[^\n]*data/ledger.txt, line 2", output)
    assert.equal("0\n", p:read("data/ledger.txt"))
  end)

  it(
    "stops comparing a file when the baseline is late to show that it varies, and says that nothing is left",
    function()
      local p =
        project.new({ ["main.c"] = "#ifndef N\n#define N 0\n#endif\nint main(void) { return N > 1; }\nint n = N;" })
      -- The count is kept where peak does not look, and reaches the log only after calibration's five runs.
      p:write("run", '#!/bin/sh\n./prog; echo >>"$1"; n=$(wc -l <"$1"); echo $((n > 5 ? n : 0)) >log\n')
      local output = compare(p, "N", "PEAK_RUN='./run $(CURDIR)/.peak/count'")
      expect.contains(output, "not compared: log line 1", "a wrong answer may pass")
      expect.lacks(output, "wrong_output")
    end
  )

  it("has its files outside the project compared, and leaves them as they were", function()
    local p, away = project.new({ ["main.c"] = MAIN_C, input = "" }), project.new({ kept = "mine", moved = "mine" })
    p:write(
      "run",
      [[#!/bin/sh
cd "$1" && [ ! -d new ] && mkdir new new/deep data && ln -s kept link && : >input || exit
[ -e there ] || mv moved there
echo ran >>history
"$OLDPWD/prog" >/dev/null; rm pid.log
]]
    )
    local output = compare(p, "CACHED HARMLESS", ("PEAK_RUN='./run %s'"):format(away.dir))
    assert.matches("CACHED%s+wrong_output[^\n]*cache, line 1", output)
    assert.matches("HARMLESS%s+same code", output)
    assert.equal("Makefile kept main.c moved work.c\n", away:must("LC_ALL=C ls | xargs").stdout)
  end)

  it("has its stderr compared wherever the baseline repeats it", function()
    local p = project.new({
      ["main.c"] = [[
#include <stdio.h>
#include <time.h>
#ifndef ERRORS
#define ERRORS 3
#endif
int main(void) {
#ifdef CHATTY
    fputs("a warning\n", stderr);
#endif
#ifdef HARMLESS
    __asm__ volatile("nop");
#endif
    fprintf(stderr, "%d errors in %ld ticks\n", ERRORS, (long)clock());
}
]],
      -- Each run logs under a new name, and one line more than the last.
      noisy = '#!/bin/sh\nmktemp -u >&2; echo step >>"$1"; cat "$1" >&2; exec ./prog\n',
    })
    local sets = "PEAK_OBJECTIVE=size PEAK_SET_a=-DERRORS=0 PEAK_SET_b=-DHARMLESS PEAK_SET_c=-DCHATTY"
    local output = p:must("make peak-compare " .. sets).output
    assert.matches("\n  a%s+wrong_output[^\n]*stderr, line 1", output)
    assert.matches("\n  c%s+wrong_output[^\n]*a warning", output)
    assert.not_matches("\n  b%s+wrong_output", output)
    output = p:must("make peak-compare PEAK_RUN='./noisy $(CURDIR)/.peak/steps' " .. sets).output
    assert.matches("\n  a%s+wrong_output[^\n]*0 errors", output)
    assert.not_matches("\n  b%s+wrong_output", output)
    expect.contains(output, "lines of stderr that come and go")
  end)

  it("that prints or forks much is still judged in full, once for each program", function()
    local main = "#include <stdio.h>\nint main(void) {\n#ifdef LATE\nputchar(49);\n#else\nputchar(48);\n#endif\n"
      .. "#ifdef TRAPS\nfflush(0); __builtin_trap();\n#endif\n}"
    local run = "head -c 17000000 /dev/zero; for i in $$(seq 20); do ./prog; done; true"
    local output = compare(project.new({ ["main.c"] = main }), "LATE TRAPS", ("PEAK_RUN='%s'"):format(run))
    assert.matches("LATE%s+wrong_output[^\n]*stdout", output)
    assert.matches("TRAPS%s+crashed", output)
  end)
end)

describe("the winner's build", function()
  after_each(project.remove_all)

  it("must make the default goal, and keep symbols and generated files", function()
    -- Each macro saves code. All but LEAN do some harm that the workload does not show.
    local tables = ("GOAL SYMBOL TABLE LEAN "):gsub("(%S+) ", "#ifndef %1\nconst char no_%1[9000] = {1};\n#endif\n")
    local p = project.new({
      ["main.c"] = tables .. 'int puts(const char *);\nint main(void) { puts("same"); }',
      ["tool.c"] = "#ifdef GOAL\nint missing(void);\n#else\n#define missing() 0\n#endif\nint main(void) { return missing(); }",
      ["lib.c"] = 'int old(void) { return 1; }\n#ifndef SYMBOL\n__asm__(".symver old,api@V1");\n#endif',
      ["gen.c"] = "int main(void) {\n#ifdef TABLE\nreturn 1;\n#endif\n}",
      versions = "V1 { global: api; local: *; };",
      Makefile = [[
CFLAGS = -O2
all: prog tool libdemo.so
prog: main.o table.txt ; $(CC) $(CFLAGS) -Wl,-Map=link.map -o $@ $<
table.txt: gen.c ; $(CC) $(CFLAGS) -o gen $< && { ./gen; echo $$? >$@; rm gen; }
libdemo.so: lib.c ; $(CC) $(CFLAGS) -shared -fPIC -Wl,--version-script=versions -o $@ $<
PEAK_GOAL = prog
]] .. project.INCLUDES,
    })
    local edit = "timeout 60 sh -c 'until [ -e .peak/journal.jsonl ]; do sleep 0.1; done; echo >>lib.c; touch gen.c'"
    local result, output = p:tune(
      "PEAK_BUDGET=5m PEAK_OBJECTIVE=size PEAK_TIMING=auto PEAK_FLAGS='-DGOAL -DSYMBOL -DTABLE -DLEAN'",
      edit .. " & make"
    )
    assert.same({ "-DLEAN" }, result.flags, output)
    for _, line in ipairs({
      "%-DGOAL[^\n]*default goal fails[^\n]*undefined reference to `missing'",
      "%-DSYMBOL[^\n]*libdemo.so no longer exports the symbol api@V1",
      "%-DTABLE[^\n]*another table.txt",
      "not compared[^\n]*link.map",
      "peak: lib.c changed during the run",
    }) do
      assert.matches(line, output)
    end
  end)

  it("may change a date, and the link map of C++ that shares a template between files", function()
    local template = "template <class T> __attribute__((noinline)) T triple(T x) { return 3 * x; }\n"
    local p = project.new({
      ["a.cc"] = template .. "int b(int);\nint main(int n, char **) { return triple(n) - b(n); }",
      ["b.cc"] = template .. "#ifndef LEAN\nchar ballast[30000] = {1};\n#endif\nint b(int n) { return triple(n); }",
      Makefile = "CXXFLAGS = -Os\nprog: a.o b.o ; $(CXX) -Wl,-Map=link.map -o $@ $^ && date +%N >built.txt\n"
        .. project.INCLUDES,
    })
    local result, output = p:tune("PEAK_OBJECTIVE=size PEAK_TIMING=auto PEAK_FLAGS=-DLEAN")
    assert.same({ "-DLEAN" }, result.flags, output)
    assert.matches("every build changes them: built.txt\n", output)
    assert.matches("any change of code changes them: link.map\n", output)
  end)

  it("may make the weak symbols of C++ strong by link-time optimisation, but exports no more", function()
    local p = project.new({
      ["main.c"] = "#ifndef MORE\nconst char used[9000] __attribute__((used)) = {1};\n#endif\nint main(void) {}",
      ["unused.c"] = "const char unused[30000] = {1};",
      ["lib.cc"] = "struct Shape { virtual int sides() { return 0; } };\nShape *make() { return new Shape; }\n"
        .. '#ifdef MORE\nextern "C" int more() { return 1; }\n#endif',
      Makefile = [[
CFLAGS = -O2
all: prog libdemo.so
prog: main.o unused.o ; $(CC) $(CFLAGS) -o $@ $^
libdemo.so: lib.cc ; $(CXX) $(CFLAGS) -shared -fPIC -o $@ $<
PEAK_GOAL = prog
]] .. project.INCLUDES,
    })
    local result, output = p:tune("PEAK_BUDGET=5m PEAK_OBJECTIVE=size PEAK_TIMING=auto PEAK_FLAGS='-flto -DMORE'")
    assert.same({ "-flto" }, result.flags, output)
    assert.matches("%-DMORE[^\n]*libdemo.so also exports the symbol more", output)
  end)
end)
