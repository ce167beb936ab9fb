-- What a fragment does with an allocator, and with several compilers.
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

-- Says how it was built. Whatever makes FAST true also makes it smaller, so that it pays.
local MAIN_C = [[
#include <stdio.h>
const char *work(void);
int main(void) { return puts(work()) < 0; }
]]
local WORK_C = [[
#ifdef __clang__
#define CC "clang"
#else
#define CC "gcc"
#endif
#if defined FAST
const char *work(void) { return CC " fast"; }
#elif defined MORE && defined __clang__
const char *work(void) { return CC " more"; }
#else
const char ballast[50000] = {1};
const char *work(void) { return CC " plain"; }
#endif
]]
local SETTINGS = "PEAK_RUN = ./prog | wc -l\nPEAK_OBJECTIVE = size\nPEAK_FLAGS = -DUNUSED\n"

local function identity(compiler)
  local said = shell.run(compiler .. " -v").stderr
  return said:match("%l+ version %d+") .. " " .. said:match("Target: ([^-]*)")
end

local function seed(compiler, variables)
  return ("peak_format := 2\npeak_compiler := %s\n%s\n"):format(identity(compiler), variables)
end

local function new(rules, fragment)
  local makefile = rules .. SETTINGS .. project.INCLUDES
  return project.new({ ["main.c"] = MAIN_C, ["work.c"] = WORK_C, Makefile = makefile, ["peak-flags.mk"] = fragment })
end

-- What the program says after that make, and how many warnings the make gave.
local function built(p, make)
  local made = p:must(make .. " >../log && ./prog")
  return made.stdout:gsub("\n", ""), select(2, made.stderr:gsub("peak: ", ""))
end

describe("an allocator", function()
  after_each(project.remove_all)

  -- A metric that counts the library's name in the program, so that nothing is timed.
  local REWARD = "PEAK_RUN='./prog; grep -ao libmimalloc prog; true' PEAK_FILTER='head -1' PEAK_METRIC='wc -l'"
    .. " PEAK_OBJECTIVE=max-metric PEAK_TIMING=auto"
  local objects = "all: prog libwork.so\nlibwork.so: work.o ; $(CC) $(CFLAGS) -shared -o $@ $^\n"
  it("is linked into programs only, and only where it is installed", function()
    local p = new("CFLAGS = -O2 -fPIC\n" .. objects .. "prog: main.o work.o ; $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^\n")
    local _, output = p:tune(REWARD .. " PEAK_ALLOW=malloc")
    expect.contains(output, "peak memory")
    assert.same({ "gcc plain", 0 }, { built(p, "make -j2") })
    expect.contains(p:must("readelf -d prog").stdout, "libmimalloc")
    expect.lacks(p:must("readelf -d libwork.so").stdout, "libmimalloc")
    assert.equal("gcc plain", (built(p, "rm prog && make LDFLAGS=-static")))

    p:must("sed -i 's/:= mimalloc/:= absentmalloc/' peak-flags.mk")
    assert.same({ "gcc plain", 1 }, { built(p, "make -j2") })
    expect.refusal(p:run("make peak-verify"), "libabsentmalloc is not installed")
  end)
end)

describe("a fragment for two compilers", function()
  after_each(project.remove_all)

  local rules = "CC = gcc\n" .. project.RULES

  it("keeps GCC's block when it is tuned with Clang", function()
    local p = new(rules)
    p:tune("PEAK_FLAGS=-DFAST")
    local header = p:read("peak-flags.mk"):match("#   compiler.-\npeak_flags := %-DFAST\n")
    p:tune("CC=clang PEAK_FLAGS=-DMORE")
    expect.contains(p:read("peak-flags.mk"), header)
    assert.same({ "gcc fast", 0 }, { built(p, "make -B") })
    assert.same({ "clang more", 0 }, { built(p, "make -B CC=clang") })
    expect.contains(p:must("make peak-verify CC=clang").stdout, "verified")
    expect.refusal(p:run("make peak-tune PEAK_FRAGMENT=second.mk"), "includes peak-flags.mk", "only one fragment")

    p:must("sed -i '/^peak_compiler :=/d; /^peak_flags :=/d' peak-flags.mk")
    assert.same({ "gcc plain", 1 }, { built(p, "make -B") })
    assert.same({ "clang more", 0 }, { built(p, "make -B CC=clang") })
  end)

  it("switches compilers, unless CC is given, the build is for debugging or the other is missing", function()
    local tagged = "\npeak_compiler@x := %s\npeak_switch@x := clang clang++\npeak_flags@x := -DMORE"
    local p = new(rules, seed("gcc", "peak_flags := -DFAST" .. tagged:format(identity("clang"))))
    p:tune("")
    assert.same({ "clang more", 0 }, { built(p, "make -j2") })
    p:must("make -q")
    assert.same({ "gcc fast", 0 }, { built(p, "make -B CC=gcc") })
    p:must("make -q")
    assert.same({ "gcc plain", 0 }, { built(p, "make PEAK_TUNED=no") })
    assert.same({ "gcc plain", 0 }, { built(p, "make CFLAGS=-O0") })
    expect.contains(p:must("make peak-list PEAK_ALLOW=compiler CC=gcc").output, "you gave CC, and it stands")

    p:must("sed -i 's/:= clang clang++/:= absent-clang absent-clang++/' peak-flags.mk")
    assert.same({ "gcc fast", 1 }, { built(p, "make -j2") })
    p:must("sed -i '/^peak_compiler :=/d; /^peak_flags :=/d' peak-flags.mk")
    assert.same({ "gcc plain", 1 }, { built(p, "make -j2") })
    expect.refusal(p:run("make peak-verify"), "absent-clang is not installed")
  end)
end)

describe("link-time optimisation", function()
  after_each(project.remove_all)

  it("leaves a build the same in any folder, though its link has no CFLAGS", function()
    local p = new("CFLAGS = -O2 -g -ffile-prefix-map=$(CURDIR)=.\nprog: main.o work.o ; $(CC) $(LDFLAGS) -o $@ $^\n")
    assert.same({ "-flto" }, p:tune("PEAK_FLAGS=-flto").flags)
    p:must(
      "mkdir ../other && cp *.c Makefile peak-flags.mk ../other && make && make -C ../other && cmp prog ../other/prog"
    )
  end)
end)

describe("the stored fragment of format 2", function()
  after_each(project.remove_all)

  it("is read whole, and builds with each of its blocks", function()
    local sample = require("pl.utils").readfile("tests/formats/fragment-2.mk")
    local blocks = require("peak.deliver.read")("tests/formats/fragment-2.mk").blocks
    local spell = require("peak.toolchain.candidate").spell
    -- Format 2 names sources from the project's folder, and they are read back as seen from the file's.
    assert.same(
      { flags = { "-DFAST" }, files = { ["../../main.c"] = { "-DONLY" } }, malloc = "mimalloc" },
      spell(blocks[1].candidate)
    )
    assert.same(
      { "@clang14", "clang version 14 x86_64", { "-DMORE" }, { "pgo" } },
      { blocks[2].tag, blocks[2].compiler, spell(blocks[2].candidate).flags, blocks[2].allow }
    )
    for _, compiler in ipairs({ "gcc", "clang" }) do
      sample = sample:gsub(":= " .. compiler .. " version [^\n]*", ":= " .. identity(compiler))
    end
    local p = new("CC = gcc\n" .. project.RULES, sample)
    assert.same({ "gcc fast", 0 }, { built(p, "make") })
    expect.contains(p:read("../log"), "-DONLY", "-lmimalloc")
    assert.same({ "clang more", 0 }, { built(p, "make -B CC=clang") })
  end)
end)
