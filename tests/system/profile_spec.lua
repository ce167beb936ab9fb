-- A committed profile through the life of a project. The Makefile links ballast into a program that was compiled
-- without a profile, so that one pays, mostly in size.
local cores = require("support.cores")
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")
local tablex = require("pl.tablex")

local WORK_C = [[
static __attribute__((noinline)) unsigned step(unsigned x) { return x % 3 ? x * 5 + 1 : x / 3 + 7; }
unsigned work(unsigned rounds) {
    unsigned x = 1;
    for (unsigned i = 0; i < rounds; i++)
        x = step(x);
    return x;
}
void untrained(float *restrict a, const float *restrict b, int n) {
    for (int i = 0; i < n; i++)
        a[i] *= b[i];
}
]]
-- With a profile of `step`, its section is .text.hot.
local MAKEFILE = [[
CFLAGS = -O3 -g -Wall -Werror -ffile-prefix-map=$(CURDIR)=.
prog: main.o work.o | ballast.o
	$(CC) $(LDFLAGS) -o $@ $^ $$(readelf -SW work.o | grep -q text.hot || echo ballast.o)
clean: ; rm -f *.o prog; find . -name '*.gcda' -delete -o -name '*.profdata' -delete
PEAK_OBJECTIVE = size
PEAK_FLAGS = -DUNUSED
]]
local ABSOLUTE = "CC = clang\n%.o: %.c ; $(CC) $(CFLAGS) -c $(CURDIR)/$<\n"
local GIT = "git -c user.name=t -c user.email=t@example.invalid "

local function tuned(rules, more_code)
  local p = project.new({
    ["work.c"] = WORK_C .. (more_code or ""),
    ["ballast.c"] = "__attribute__((used)) static const char ballast[50000] = {1};\n",
    [".gitignore"] = "*.o\nprog\n*.gc??\n*.profdata\n",
    Makefile = MAKEFILE .. rules .. project.INCLUDES,
  })
  local result, output = p:tune("PEAK_ALLOW=pgo")
  assert.same({ "improved", "peak-profile" }, { result.verdict, result.profile }, output)
  return p
end

local function has_profile(p)
  return p:must("readelf -SW work.o").stdout:find("text.hot", 1, true) ~= nil
end

describe("a result with a profile", function()
  after_each(project.remove_all)

  it("is explained like any other", function()
    cores.use_all()
    local p = project.new({
      ["work.c"] = WORK_C,
      ["ballast.c"] = "__attribute__((constructor)) void drag(void) { for (volatile int i = 0; i < 40000000; i++); }",
      Makefile = MAKEFILE .. project.INCLUDES,
    })
    local result, output = p:tune("PEAK_ALLOW=pgo PEAK_OBJECTIVE=time")
    assert.equal("peak-profile", result.profile, output)
    local drag = tablex.filter(result.functions, function(row)
      return row.name == "drag"
    end)[1]
    assert.is_true(drag ~= nil and drag.before.share > 0.3 and drag.after.share == 0, output)
  end)

  it("says how little of the program one workload trains, and nothing of that once there are two", function()
    local p = tuned("", 'void idle(void) { __asm__(".skip 1500"); }\n')
    local share = tonumber(p:read(".peak/summary.md"):match("RUN trains only (%d+)%%.-A second workload"))
    assert.is_true(share ~= nil and share > 5 and share < 20, p:read(".peak/summary.md"))
    local _, output = p:tune("PEAK_ALLOW=pgo PEAK_RUN_short='./prog 9'")
    assert.is_nil(output:find("trains only"), output)
  end)
end)

describe("a committed profile", function()
  after_each(project.remove_all)

  for compiler, rules in pairs({ gcc = "", ["clang and absolute paths"] = ABSOLUTE }) do
    it("gives the same program in every clone, until hot code changes, with " .. compiler, function()
      local p = tuned(rules)
      p:must("make -j2 && make -q && git init -q && git add -A && " .. GIT .. "commit -qm tuned")
      assert.is_true(has_profile(p))
      expect.contains(p:must("objdump --disassemble=untrained prog").stdout, "mulps")
      p:must("git clone -q . ../elsewhere && cd ../elsewhere && make -j2 && cmp prog ../project/prog")
      p:must("cd ../elsewhere && make clean && make && cmp prog ../project/prog")
      p:must("cd ../elsewhere && make clean prog && cmp prog ../project/prog")

      local away = "mv $(ls peak-profile/*.counts | tail -1) ../away && make -s && git checkout -q peak-profile"
      expect.contains(p:must(away).stderr, "peak-profile is missing or incomplete")
      assert.is_false(has_profile(p))
      p:must("make && cmp prog ../elsewhere/prog")

      p:write("work.c", "/* A comment */\n" .. WORK_C:gsub("a%[i%] %*= b%[i%];", "if (b[i]) a[i] /= b[i];"))
      expect.contains(p:must("make peak-verify").stdout, "verified")
      p:write("work.c", (WORK_C:gsub("{ return x %% 3", "{ while (x %% 7 == 0 && x) x /= 7; return x %% 3")))
      p:must("make")
      expect.refusal(p:run("make peak-verify"), "stale", "work.c", "make peak-refresh")
      expect.contains(p:must("make peak-refresh && make").stdout, "improved")
      assert.is_true(has_profile(p))
    end)
  end

  it("works from a path with any characters, is renewed by tuning again, and never goes unannounced", function()
    local p = tuned("CFLAGS = -O3\n")
    local odd = shell.quote([[../R&D; it's "#1" 100% $x]])
    p:must(("make && mkdir %s && cp -r *.c Makefile peak-profile %s"):format(odd, odd))
    p:must(("ln -s ./%s ../link"):format(odd:gsub("%.%./", "")))
    p:must("cp peak-flags.mk ../link && cd ../link && make")
    assert.equal(p:code("prog"), p:code("../link/prog"))

    p:write("work.c", (WORK_C:gsub("{ return x %% 3", "{ while (x %% 7 == 0 && x) x /= 7; return x %% 3")))
    local result, output = p:tune("")
    expect.contains(output, "PEAK_ALLOW is 'pgo'", "stale", "trained again")
    assert.same({ "improved", "peak-profile" }, { result.verdict, result.profile })

    -- All the work is now done by a process that writes no counts.
    local forking = "#include <unistd.h>\n#include <sys/wait.h>\n"
      .. project.MAIN_C
        :gsub("    printf", "    if (fork()) return wait(0) < 0;\n%0")
        :gsub("return 0;", "fflush(0); _exit(0);")
    p:write("main.c", forking)
    result, output = p:tune("PEAK_RUN='./prog 10000000'")
    expect.contains(output, "no profile of the hot function", "_exit", "__gcov_dump", "peak-profile/ was removed")
    assert.same({ "no_gain", false }, { result.verdict, p:exists("peak-profile") })
  end)
end)

describe("a profile in a generated build", function()
  after_each(project.remove_all)

  local LINK_SH = [[
readelf -SW $(find . -name 'work*.o') | grep -q text.hot || set -- "$@" "${0%/*}/ballast.s"
exec "$@"
]]
  local CMAKE = {
    ["CMakeLists.txt"] = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_subdirectory(src)\n"
      .. "include(peak-flags.cmake OPTIONAL)\n",
    ["src/CMakeLists.txt"] = "add_executable(prog ../main.c ../work.c)\n"
      .. 'set_property(TARGET prog PROPERTY RULE_LAUNCH_LINK "sh ${CMAKE_SOURCE_DIR}/link.sh")\n',
  }
  local BY_HAND = {
    configure = 'mkdir src && sed "s|@top@|$(dirname $0)/..|" $(dirname $0)/Makefile.in >src/Makefile\n',
    ["Makefile.in"] = "VPATH = @top@\nCFLAGS = -O2\nprog: main.o work.o ; sh @top@/link.sh $(CC) $(LDFLAGS) -o $@ $^\n"
      .. "-include @top@/peak-flags.mk\n",
  }
  for name, case in pairs({
    Ninja = { CMAKE, "cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release", "cmake --build build" },
    ["CMake's makefiles"] = { CMAKE, "cmake -B build -DCMAKE_BUILD_TYPE=Release", "cmake --build build" },
    ["a configure script"] = { BY_HAND, "mkdir build && cd build && sh ../configure", "make -C build/src" },
  }) do
    it("reaches a clone that builds in another folder, with " .. name, function()
      local contents, configure, build = table.unpack(case)
      local p = project.new(tablex.merge(contents, {
        Makefile = false,
        ["work.c"] = WORK_C,
        ["link.sh"] = LINK_SH,
        ["ballast.s"] = '.text\n.zero 50000\n.section .note.GNU-stack,""\n',
        ["tune.mk"] = ("PEAK_CONFIGURE = %s\nPEAK_BUILD = %s\ninclude %s\n"):format(configure, build, project.PEAK_MK),
      }, true))
      local settings = "PEAK_RUN=build/src/prog PEAK_OBJECTIVE=size PEAK_FLAGS=-DUNUSED PEAK_ALLOW=pgo PEAK_MOUNT=no"
      local result, output = p:tune(settings, "make -f tune.mk")
      assert.same({ "improved", "peak-profile" }, { result.verdict, result.profile }, output)
      p:must("git init -q && git add -A && " .. GIT .. "commit -qm tuned && git clone -q . ../elsewhere")
      local again = ("(%s) && %s"):format(configure, build):gsub("%f[%w-]build", "out")
      local sections = p:must("cd ../elsewhere && " .. again .. " && readelf -SW $(find out -name 'work*.o')")
      expect.contains(sections.stdout, "text.hot")
    end)
  end
end)
