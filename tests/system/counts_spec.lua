-- Which functions keep their counts, and what the counts hold. A function that has them is in a section named
-- .text.hot, and the link adds ballast unless some object has one, so that a profile pays in size.
local cores = require("support.cores")
local expect = require("support.expect")
local project = require("support.project")
local tablex = require("pl.tablex")
local utils = require("pl.utils")

local STEP_H = [[
static __attribute__((noinline)) unsigned step(unsigned x) { return x % 3 ? x * 5 + 1 : x / 3 + 7; }
]]
-- GCC inlines `spread` before it counts at -O3, and afterwards at -O2.
local WORK_C = [[
#include <stdlib.h>
#include <string.h>
#include "step.h"
unsigned mix(unsigned x);
static unsigned spread(unsigned x) { if (x & 8) return mix(x); return (x >> 3) + x * 9 - (x << 7); }
static unsigned (*volatile chosen)(unsigned) = step;
unsigned rare(unsigned x) { return spread(x) + 1; }
unsigned work(unsigned rounds) {
    static char from[40000], to[40000];
    unsigned x = 1, key = getenv("KEY") ? atoi(getenv("KEY")) : 7;
    memcpy(to, from, key % 40000);
    for (unsigned i = 0; i < rounds; i++)
        x = chosen(spread(x) % key);
    return x + to[x % 9];
}
]]
local MIX_C = "unsigned mix(unsigned x) { while (x % 5 > 2) x = x / 5 + 1; return x + 3; }\n"
local LINK_SH = [[
readelf -SW $(find . -name '*.o') | grep -q text.hot || set -- "$@" "${0%/*}/ballast.s"
exec "$@"
]]
local SOURCES = {
  ["step.h"] = STEP_H,
  ["work.c"] = WORK_C,
  ["mix.c"] = MIX_C,
  ["link.sh"] = LINK_SH,
  ["ballast.s"] = '.text\n.zero 50000\n.section .note.GNU-stack,""\n',
}
local SETTINGS = "PEAK_OBJECTIVE=size PEAK_FLAGS=-DUNUSED PEAK_ALLOW=pgo "
local RULES = [[
CFLAGS = -O2 -ffunction-sections -Wall -Werror
prog: main.o work.o mix.o ; sh ./link.sh $(CC) $(LDFLAGS) -o $@ $^
by-hand: ; $(CC) $(CFLAGS) $(WORDS)
]]

local function new(contents, rules)
  local all = tablex.merge(SOURCES, { Makefile = RULES .. (rules or "") .. project.INCLUDES }, true)
  return project.new(tablex.merge(all, contents, true))
end

local function tune(p, arguments, make)
  local result, output = p:tune(SETTINGS .. (arguments or ""), make)
  assert.same({ "improved", "peak-profile" }, { result.verdict, result.profile }, output)
  return output
end

-- The functions of some objects that were compiled as hot, in order.
local function hot_in(p, objects)
  local names = {}
  for name in p:must("readelf -SW " .. objects).stdout:gmatch(" %.text%.hot%.(%S+)") do
    table.insert(names, name)
  end
  table.sort(names)
  return table.concat(names, " ")
end

local function warnings_in(result)
  return select(2, result.output:gsub("peak%-refresh", ""))
end

for _, cc in ipairs({ "gcc", "clang" }) do
  describe("the counts of " .. cc, function()
    local p, hot

    -- Compiles with these words, and returns the hot functions of `objects`.
    local function by_hand(words, objects)
      assert.equal("", p:must(("make -s by-hand WORDS='%s'"):format(words)).output, words)
      return hot_in(p, objects)
    end

    lazy_setup(function()
      p = new({}, "CC = " .. cc .. "\n")
      tune(p, "", "KEY=987654323 make")
      hot = by_hand("-c work.c", "work.o")
      expect.contains(hot, "step")
    end)
    after_each(function()
      for _, name in ipairs({ "step.h", "work.c", "mix.c" }) do
        p:write(name, SOURCES[name])
      end
    end)
    lazy_teardown(project.remove_all)

    it("hold neither a divisor nor the size of a copy", function()
      local listing = p:read("peak-profile/functions.counts")
      if cc == "clang" then
        listing = p:must("llvm-profdata merge --text -o - peak-profile/clang.counts").stdout
        expect.contains(listing, "IPVK_MemOPSize:\n1\n# NumValueSites:\n1\n0\n")
      end
      expect.contains(listing, "2000000")
      expect.lacks(listing, "987654323")
      expect.lacks(listing, tostring(987654323 % 40000))
    end)

    it("keep the target of an indirect call", function()
      expect.contains(p:must("objdump -dr --disassemble=work work.o").stdout, "step")
    end)

    it("do not depend on how the source and the object are named", function()
      p:must("mkdir -p out/1.1")
      assert.equal(hot, by_hand("-c ./out/../work.c -o out/1.1/other.o -pipe -MMD", "out/1.1/other.o"))
      assert.equal(hot, by_hand("-c $(CURDIR)/work.c -o $(CURDIR)/out/w.o -g -gsplit-dwarf", "out/w.o"))
      assert.same({ true, true }, { p:exists("out/1.1/other.d"), p:exists("out/w.dwo") })
      assert.equal(hot, by_hand("-c main.c work.c mix.c", "work.o"))
      assert.equal(hot, by_hand("-c work.c -O3", "work.o"))
      p:write("out/unity.c", ('#include "%s/mix.c"\n#include "%s/work.c"\n'):format(p.dir, p.dir))
      local unity = p:must("make -s by-hand WORDS='-c out/unity.c'")
      assert.is_true(warnings_in(unity) == 1 or hot_in(p, "unity.o"):find("step") ~= nil)
      p:must("mv work.c step.h out")
      assert.equal(hot, by_hand("-c out/work.c", "work.o"))
    end)

    it("are applied alike by the shell and the tools of BusyBox, which leave no file behind", function()
      p:must(
        "mkdir -p ../bin ../tmp && for t in sh awk od sed find tr; do ln -sf $(command -v busybox) ../bin/$t; done"
      )
      p:must("rm -f work.o && make -s work.o && mv work.o ../usual.o")
      local built = p:must(("PATH=%s/bin:$PATH TMPDIR=%s/tmp make -s work.o"):format(p.top, p.top))
      assert.equal("", built.output .. p:must("cmp work.o ../usual.o && ls -A ../tmp").output)
    end)

    it("outlast any edit of other functions", function()
      local additions = {
        "\n\n/* A comment */\n",
        "static inline int unused_N(int x) { return x ? x + N : 0; }\n",
        "int public_N(int x) { while (x > N) x /= 3; return x; }\n",
        "int variable_N = N;\n",
      }
      math.randomseed(20)
      local serial = 0
      local function some()
        serial = serial + 1
        return (additions[math.random(#additions)]:gsub("N", serial))
      end
      for _ = 1, 5 do
        p:write("step.h", some() .. some() .. STEP_H .. some())
        local edited = WORK_C:gsub("return spread%(x%) %+ 1;", "return x > 4 ? spread(x) : 1;")
        p:write("work.c", (edited:gsub("\nunsigned work", "\n" .. some():gsub("static inline ", "") .. "%0")))
        assert.equal(hot, by_hand("-c work.c", "work.o"))
      end
    end)

    it("do not break the compiler when divisions and indirect calls are added", function()
      local more = ("x += x / (x | 1) + x %% (x | 2); "):rep(20)
      p:write("step.h", (STEP_H:gsub("{ return", "{ " .. more .. "return")))
      p:must("make -s work.o")
      local hook = "extern unsigned (*const hook)(unsigned) __attribute__((const));\n"
      p:write("mix.c", hook .. MIX_C:gsub("x %+ 3", "hook(hook(x))"))
      p:must("make -s by-hand WORDS='-w -c mix.c'")
    end)

    it("are reported as lost once in each build", function()
      p:write("step.h", (STEP_H:gsub("{ return", "{ while (x %% 7 == 0 && x) x /= 7; return")))
      p:write("mix.c", (MIX_C:gsub("{ while", "{ while (x %% 7 == 0 && x) x /= 7; while")))
      for _ = 1, 2 do
        local built = p:must("rm -f *.o && make -s -j2")
        assert.equal(1, warnings_in(built), built.output)
        expect.contains(built.stderr, "lost their counts")
      end
      assert.equal(hot:gsub("step ?", ""), hot_in(p, "work.o"))

      p:write("step.h", (STEP_H:gsub("step", "renamed")))
      p:write("work.c", (WORK_C:gsub("= step", "= renamed")))
      expect.contains(p:must("make -s work.o").stderr, "work.c lost their counts (step)")
      expect.contains(p:must("mv mix.c blend.c && make -s by-hand WORDS='-c blend.c'").stderr, "mix.c is gone")
    end)
  end)

  describe("training with " .. cc, function()
    after_each(project.remove_all)

    it("loses no count to threads, and needs only some sources", function()
      cores.use_all()
      local threads = [[
#include <pthread.h>
unsigned mix(unsigned x);
static void *run(void *unused) { for (unsigned i = 0; i < 500000; i++) mix(0); return unused; }
int main(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], 0, run, 0);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);
}
]]
      local p = new({ ["main.c"] = threads }, "CC = " .. cc .. "\n")
      tune(p, "PEAK_KEEP=main.c")
      local listing = p:read("peak-profile/functions.counts")
      assert.equal("2000000", listing:match("function mix %d+ (%d+)"))
      expect.lacks(listing, "main.c")
    end)
  end)
end

describe("training", function()
  after_each(project.remove_all)

  -- `work` calls a public function of its own file, which GCC inlines only without -fPIC.
  local TWINS = [[
all: prog work-twin.o
work.o: CFLAGS += %s
work-twin.o: work.c ; $(CC) $(CFLAGS) %s -c -o $@ $<
PEAK_GOAL = all
]]
  for which, flags in pairs({ static = { "-fPIC", "" }, shared = { "", "-fPIC" } }) do
    it("counts for the " .. which .. " twin of an object, which no workload runs", function()
      local source = "unsigned half(unsigned x) { return x & 1 ? x * 3 : x / 2; }\n" .. STEP_H
      source = source .. "unsigned work(unsigned n) { unsigned x = n; while (n--) x = step(half(x)); return x; }\n"
      local p = new({ ["work.c"] = source }, TWINS:format(table.unpack(flags)))
      expect.lacks(tune(p), "gets no profile")
      assert.equal("", p:must("make -s all").output)
      expect.contains(hot_in(p, "work.o"), "step work")
      expect.contains(hot_in(p, "work-twin.o"), "step work")
      assert.equal(2, select(2, p:read("peak-profile/functions.counts"):gsub("function work ", "")))
    end)
  end

  it("is repeated with all passes for a compiler that counts differently without them", function()
    local cc1 = '#!/bin/sh\ncase "$*" in *-fdisable-rtl*) set -- "$@" -fno-early-inlining ;; esac\n'
      .. 'exec "$(gcc -print-prog-name=cc1)" "$@"\n'
    local source = WORK_C:gsub("static unsigned spread", "static inline unsigned spread"):gsub("%(x >> 3%)[^;]*", "x")
    local p = new({ ["odd/cc1"] = cc1, ["work.c"] = source }, "CFLAGS += -Bodd/\n")
    expect.contains(tune(p), "do not fit a normal compile")
    assert.equal("", p:must("make -s").output)
    expect.contains(hot_in(p, "work.o"), "work")
  end)

  it("gives each copy of a function that Clang's link inlines its own counts", function()
    -- Each call of `pick` always goes one way, and both together go each way half the time.
    local pick = "volatile unsigned sink;\n"
      .. "unsigned pick(unsigned which, unsigned x) { if (which) sink = step(x); else sink += step(x + 1); return sink; }\n"
    local source = "volatile unsigned yes = 1, no = 0;\nunsigned pick(unsigned, unsigned);\n"
      .. "unsigned work(unsigned n) { unsigned x = 1; while (n--) x = pick(no, pick(yes, x)); return x; }\n"
    local link =
      LINK_SH:gsub("readelf.-||", "{ cat mix.o; llvm-dis -o - mix.o 2>&-; } | grep -qaE 'text.hot|entry_count' ||")
    local contents = { ["work.c"] = source, ["mix.c"] = STEP_H .. pick, ["link.sh"] = link }
    local p = new(contents, "CC = clang\nLDFLAGS = -Wl,--fatal-warnings\n")
    tune(p)
    p:must("sed -i 's/^peak_flags :=/& -flto=full -DPEAK_CONTEXT_PROFILE/' peak-flags.mk && make -s")
    local first = p:code("prog")
    p:must("make peak-refresh PEAK_OBJECTIVE=size && make -s")
    assert.are_not.equal(first, p:code("prog"))
    p:must("mkdir ../clone && cp -r Makefile *.[chs] *.sh peak-* ../clone && make -s -C ../clone")
    assert.equal(p:code("prog"), p:code("../clone/prog"))

    p:write("work.c", (source:gsub("x = 1;", "%0 while (x < n / 9) x += pick(x, x);")))
    for _, words in ipairs({ "", "LDFLAGS=" }) do
      local built = p:must("rm -f prog work.o && make -s " .. words)
      assert.matches("^peak: hot functions in work.c lost their counts[^\n]*\n$", built.output)
    end
  end)

  it("takes the llvm-profdata of its Clang, and reports that tool's own failure", function()
    local tool = '#!/bin/sh\ncase "$*" in *--version) echo "LLVM version %s.0.0"; exit ;; esac\n'
      .. "echo 'error: planted failure' >&2; exit 1\n"
    local p = new({}, "CC = clang\n")
    local real = p:must("command -v clang").stdout:match("[^\n]+")
    local named =
      '#!/bin/sh\n[ "$1" != -print-prog-name=llvm-profdata ] || exec echo "${0%%/*}/llvm-profdata"\nexec %s "$@"\n'
    p:write("../bin/clang", named:format(real))
    p:write("../bin/llvm-profdata", tool:format(3))
    local make = ("PATH=%s/bin:$PATH make"):format(p.top)
    expect.contains(tune(p, "", make), "llvm-profdata is not of Clang")

    p:write("../bin/llvm-profdata", tool:format(p:must("clang -dumpversion").stdout:match("%d+")))
    local _, output = p:tune(SETTINGS, "rm -r .peak peak-flags.mk peak-profile && " .. make)
    expect.contains(output, "llvm-profdata failed: error: planted failure")
    expect.lacks(output, "_exit")
  end)
end)

describe("counts from Ninja", function()
  after_each(project.remove_all)

  local CMAKE = [[
cmake_minimum_required(VERSION 3.19)
project(p C CXX Fortran)
add_compile_options(-ffunction-sections)
configure_file(mix.c generated/mixer.c COPYONLY)
add_executable(prog main.c work.cpp kernel.F90 ${CMAKE_BINARY_DIR}/generated/mixer.c)
set_property(TARGET prog PROPERTY RULE_LAUNCH_LINK "sh ${CMAKE_SOURCE_DIR}/link.sh")
include(peak-flags.cmake OPTIONAL)
]]
  local WORK_CPP = [[
extern "C" { unsigned mix(unsigned); void kernel_(unsigned *); }
namespace { template <class T> __attribute__((noinline)) T twist(T x) { return x % 3 ? mix(x) : x + 1; } }
extern "C" unsigned work(unsigned n) { unsigned x = 1; while (n--) x = twist(x), kernel_(&x); return x; }
]]
  local KERNEL = "subroutine kernel(x)\n  integer :: x\n  do while (mod(x, 4) == 3)\n    x = x / 4\n  end do\nend\n"

  it("serve Fortran, C++ and a generated source under make, in another folder and configuration", function()
    local p = new({
      Makefile = false,
      ["CMakeLists.txt"] = CMAKE,
      ["work.cpp"] = WORK_CPP,
      ["kernel.F90"] = KERNEL,
      ["tune.mk"] = "PEAK_CONFIGURE = cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo\n"
        .. ("PEAK_BUILD = cmake --build build\nPEAK_RUN = build/prog\ninclude %s\n"):format(project.PEAK_MK),
    })
    tune(p, "", "make -f tune.mk")
    local built = p:must("cmake -B ../out -DCMAKE_BUILD_TYPE=Release && cmake --build ../out")
    assert.equal(0, warnings_in(built), built.output)
    expect.contains(hot_in(p, "$(find ../out/CMakeFiles/prog.dir -name '*.o')"), "twist", "kernel_", "mix", "work")

    p:write("mix.c", (MIX_C:gsub("{ while", "{ while (x %% 7 == 0 && x) x /= 7; while")))
    p:write("kernel.F90", (KERNEL:gsub("x = x / 4", "if (x > 9) print *, x\n%0")))
    for _ = 1, 2 do
      built = p:must("cmake --build ../out --clean-first -j2")
      assert.equal(1, warnings_in(built), built.output)
    end
  end)
end)

describe("a profile that was stored with a fragment of format 2", function()
  after_each(project.remove_all)

  it("still builds, is verified until it is stale, and is rewritten", function()
    local source = STEP_H .. "unsigned work(unsigned n) { unsigned x = 1; while (n--) x = step(x); return x; }\n"
    local p = new({ ["work.c"] = source, ["peak-profile/sources.txt"] = "0 work.c\n", ["peak-profile/flags.txt"] = "" })
    p:must("gcc -O2 -fprofile-generate -c main.c work.c && gcc -fprofile-generate *.o && ./a.out")
    p:must("for f in *.gcda; do mv $f peak-profile/${f%.gcda}.counts; done; rm *.o a.out")
    -- The fragment checks the size of the counts, and its checksum would show an edit of that.
    p:must("cd peak-profile && rm main.counts && truncate -s 260 work.counts")
    local version = p:must("gcc -dumpfullversion").stdout:match("%d+%.%d+") .. " " .. p:must("uname -m").stdout
    local stored = utils.readfile("tests/formats/fragment-2-profile.mk")
    p:write("peak-flags.mk", (stored:gsub("(peak_compiler := gcc version )[^\n]*\n", "%1" .. version)))
    p:must("make")
    expect.contains(hot_in(p, "work.o"), "step")
    expect.contains(p:must("make peak-verify PEAK_OBJECTIVE=size").stdout, "verified")

    p:write("work.c", (source:gsub("{ return", "{ while (x %% 7 == 0 && x) x /= 7; return")))
    expect.refusal(p:run("make peak-verify PEAK_OBJECTIVE=size"), "stale", "make peak-refresh")

    p:write("work.c", source)
    p:write("peak-profile/README", "The user's own.\n")
    local result, output = p:tune(SETTINGS)
    assert.same({ "kept", "peak-profile" }, { result.verdict, result.profile }, output)
    expect.contains(output, "Commit peak-profile/ too")
    assert.equal("README apply.sh flags.txt functions.counts sources.txt\n", p:must("cd peak-profile; echo *").stdout)
    assert.equal("", p:must("make -s").output)
    expect.contains(hot_in(p, "work.o"), "step")
  end)
end)
