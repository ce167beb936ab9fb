-- The levers that reach past the project's own code: huge pages, the run-time libraries and vector maths.
local candidate = require("peak.toolchain.candidate")
local expect = require("support.expect")
local files = require("peak.files")
local machine = require("peak.machine")
local malloc = require("peak.toolchain.levers.malloc")
local project = require("support.project")

local function new(rules, contents)
  contents.Makefile = "CFLAGS = -O2\nCXXFLAGS = -O2\n" .. rules .. "\n" .. project.INCLUDES
  contents["work.c"], contents["main.c"] = false, contents["main.c"] or false
  return project.new(contents)
end

local function variant(p, flags)
  return p:must(("make -s peak-build-x PEAK_SET_x='%s'"):format(flags)).stdout:match("([^\n]+)\n$")
end

-- The program prints its own cost, so that the gain is exact.
local BY_COST = [[PEAK_OBJECTIVE=min-metric PEAK_TIMING=alone PEAK_FLAGS=-DNOTHING PEAK_FILTER='grep -v cost' ]]
  .. [[PEAK_METRIC="sed -n 's/^cost //p'" ]]

describe("huge pages", function()
  after_each(function()
    machine.root = ""
    project.remove_all()
  end)

  it("are asked for by the program itself, where the workload has many page faults", function()
    local p = new("prog: main.o ; $(CC) -o $@ $^", {
      ["main.c"] = [[
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(void) {
  volatile char *heap = malloc(24 << 20);
  for (int i = 0; i < 24 << 20; i += 4096) heap[i] = 1;
  char line[200];
  int cost = 5;
  for (FILE *maps = fopen("/proc/self/smaps", "r"); fgets(line, sizeof line, maps);)
    if (!strncmp(line, "VmFlags", 7) && strstr(line, " hg")) cost = 1;
  printf("cost %d\n", cost);
}]],
    })
    local result, output = p:tune(BY_COST .. "PEAK_ALLOW=malloc")
    if not (files.read("/sys/kernel/mm/transparent_hugepage/enabled") or ""):match("%[[am]") then
      return assert.is_nil(result.malloc, output)
    end
    assert.matches("%+hugepages$", result.malloc or output)
    expect.contains(output, "peak memory", "With 'never' it is lost")
    expect.contains(p:read("peak-flags.mk"), "transparent_hugepage")
    assert.equal("cost 1\n", p:must("make -s && env -i ./prog").stdout)
  end)

  it("are refused for a large rise in memory, and do not apply where they are turned off", function()
    local huge, plain = candidate.parse({ malloc = "mimalloc+hugepages" }), candidate.parse({ malloc = "mimalloc" })
    assert.equal("peak memory rises from 100 MiB to 130 MiB", malloc.overspends(huge, 100 << 10, 130 << 10))
    assert.is_nil(malloc.overspends(huge, 100 << 10, 120 << 10))
    assert.is_nil(malloc.overspends(huge, 10 << 10, 20 << 10))
    assert.is_nil(malloc.overspends(plain, 100 << 10, 130 << 10))
    machine.root = project.new({ ["sys/kernel/mm/transparent_hugepage/enabled"] = "always madvise [never]\n" }).dir
    local compiler = { accepts = type }
    assert.matches("huge pages are turned off", malloc.unmet(huge, compiler))
    assert.is_nil(malloc.unmet(plain, compiler))
  end)
end)

describe("the runtime lever", function()
  after_each(project.remove_all)

  it("copies libstdc++ into programs, says what that means, and keeps it shared beside unknown libraries", function()
    local p = new(
      [[
prog: main.o ; $(CXX) -Wl,-z,now -o $@ $^
other: main.o ; $(CXX) -o $@ $^ -lpthread]],
      {
        ["main.cc"] = [[
#include <cstdio>
#include <dlfcn.h>
#include <exception>
#include <string>
int main(int n, char **v) {
  std::string text;
  for (int i = 0; i < 700000; i++) text.replace(0, text.size(), *v, 1 + i % 3);
  Dl_info found;
  printf("cost %d\n", dladdr((void *)std::terminate, &found) && std::string(found.dli_fname) == *v ? 1 : 5);
}]],
      }
    )
    local result, output = p:tune(BY_COST .. "PEAK_ALLOW=runtime PEAK_EXCLUDE='-O% -DPEAK% -fno-plt'")
    assert.same({ "-static-libstdc++" }, result.flags, output)
    expect.contains(output, "a security update reaches it only when they are rebuilt")
    expect.contains(p:read("peak-flags.mk"), "security")
    assert.equal("cost 1\ncost 5\n", p:must("make -s prog other && ./prog && ./other").stdout)
    expect.contains(p:must("readelf -d prog").stdout, "NOW PIE")
  end)

  it("instantiates strings in the project, after the macros that a source defines", function()
    local p = new("CXXFLAGS += -MD\nprog: main.o ; $(CXX) -o $@ $^\n-include main.d", {
      ["main.cc"] = "#define _FILE_OFFSET_BITS 64\n#include <string>\n"
        .. "#ifndef __USE_FILE_OFFSET64\n#error\n#endif\n"
        .. "int main(int, char **v) { std::string text(*v); return text.append(*v).empty(); }",
    })
    local tree = variant(p, "-DPEAK_OWN_STRINGS")
    expect.lacks(p:must(("%s/prog && nm -u %s/prog"):format(tree, tree)).stdout, "basic_string")
    assert.matches("c%+%+config.h:\n", p:read(tree .. "/main.d"))
    expect.contains(p:must("make -s && nm -u prog").stdout, "basic_string")
  end)

  it("orders strings as before, and calls memcmp only if their first characters are equal", function()
    local rules = "all: prog prog98 prog20\nprog98: STD = -std=c++98\nprog20: STD = -std=c++20\n"
      .. "prog prog98 prog20: main.cc ; $(CXX) $(CXXFLAGS) $(STD) -Wall -Werror -Wl,--wrap=memcmp -o $@ $<"
    local p = new(rules, {
      ["main.cc"] = [[
#include <cstdio>
#include <string>
#if __cplusplus >= 201703L
static_assert(std::string_view("ab") < std::string_view("b"));
#endif
volatile int calls;
extern "C" int __real_memcmp(const void *, const void *, size_t);
extern "C" int __wrap_memcmp(const void *a, const void *b, size_t n) { calls = calls + 1; return __real_memcmp(a, b, n); }
int main(int count, char **words) {
  for (int i = 1; i + 1 < count; i += 2) {
    int order = std::string(words[i]).compare(std::string(words[i + 1]));
    std::printf("%d ", (order > 0) - (order < 0));
  }
  std::printf("%d", calls);
}]],
    })
    local folder = variant(p, "-DPEAK_OWN_STRINGS")
    for _, name in ipairs({ "prog", "prog98", "prog20" }) do
      assert.equal("-1 1 -1 0 1 2", p:must(("%s/%s a b é z '' a ab ab ac ab"):format(folder, name)).stdout)
    end
  end)

  it("makes calls within a library direct, unless the project overrides one; and minds plugins", function()
    local p = new(
      [[
prog: main.o libdemo.so ; $(CXX) -o $@ main.o -L. -ldemo -Wl,-rpath,'$$ORIGIN'
libdemo.so: lib.cc ; $(CXX) $(CXXFLAGS) -shared -fPIC -o $@ $<]],
      {
        ["main.cc"] = "#ifdef OVERRIDES\nint hook() { return 0; }\n#endif\nint api(); int main() { return api(); }",
        ["lib.cc"] = "int *held; int hook() { return !(held = new int); } int api() { return hook(); }",
      }
    )
    local listed = p:must("make peak-list PEAK_ALLOW=runtime")
    expect.contains(listed.output, "-Bsymbolic-functions", "libstdc++ stays shared, since libdemo.so needs it too")
    local tree = variant(p, "-fno-semantic-interposition -Wl,-Bsymbolic-functions")
    expect.lacks(p:must(("readelf -rW %s/libdemo.so"):format(tree)).stdout, "hook")

    p:write("lib.cc", "#include <dlfcn.h>\nvoid *load() { return dlopen(0, 0); }\n" .. p:read("lib.cc"))
    listed = p:must("make peak-list PEAK_ALLOW=runtime CPPFLAGS=-DOVERRIDES")
    expect.contains(listed.output, "prog overrides _Z4hookv", "libdemo.so may load plugins")
    expect.lacks(listed.stdout, "-Bsymbolic")
  end)
end)

describe("fast-math", function()
  after_each(project.remove_all)

  it("lets Clang call the vector functions of the C library", function()
    local p = new("CC = clang\nprog: main.o ; $(CC) -o $@ $^ -lm", {
      ["main.c"] = "#include <math.h>\ndouble a[99];\n"
        .. "int main(int n, char **v) { for (int i = 0; i < 64 * n; i++) a[i] = exp(a[i]); return a[n] != 1; }",
    })
    expect.contains(p:must("make peak-list PEAK_ALLOW=fast-math").stdout, "-fveclib=libmvec")
    local tree = variant(p, "-ffast-math -fveclib=libmvec")
    expect.contains(p:must(("%s/prog && nm -u %s/prog"):format(tree, tree)).stdout, "_ZGV")
  end)
end)

describe("twins", function()
  after_each(project.remove_all)

  -- Returns the project, built as its user would with the result.
  local function tuned(file, script, configure, with_result, settings)
    local p = project.new({
      Makefile = false,
      [file] = script,
      ["k.c"] = "const char unused[30000] = {1}; int k(void) { return 1; }",
      ["main.c"] = [[
#include <dlfcn.h>
#include <stdio.h>
int k(void);
int main(void) {
  int one = k();
  printf("cost %d\n", 9 - 3 * __builtin_constant_p(one) - 3 * !!dlsym(RTLD_DEFAULT, "mi_version"));
}]],
    })
    local building = ("PEAK_CONFIGURE='%s' PEAK_BUILD='ninja -C build' PEAK_RUN=build/prog "):format(configure)
    p:tune(building .. settings .. " PEAK_FLAGS=-flto PEAK_BUDGET=5m", "make -f " .. project.PEAK_MK)
    p:must(configure .. with_result .. " && ninja -C build")
    expect.lacks(p:must("readelf -SW build/libk.a").stdout, ".gnu.lto_")
    return p
  end

  it("work under CMake", function()
    local script = "cmake_minimum_required(VERSION 3.19)\nproject(p C)\nadd_library(k STATIC k.c)\n"
      .. "add_executable(prog main.c)\ntarget_link_libraries(prog k)\ninclude(peak-flags.cmake OPTIONAL)\n"
    local configure = "cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo"
    local p = tuned("CMakeLists.txt", script, configure, "", "PEAK_OBJECTIVE=size PEAK_FILTER='tr -d 0-9'")
    assert.equal("cost 6\n", p:must("build/prog").stdout)
  end)

  it("and the allocator's glue work under Meson, which indents the wrapper", function()
    local script =
      "project('p', 'c')\nexecutable('prog', 'main.c', link_with: static_library('k', 'k.c', install: true))"
    local configure = "meson setup build --buildtype=debugoptimized"
    local settings = BY_COST .. "PEAK_ALLOW=malloc PEAK_EXCLUDE='-O% -ljemalloc%'"
    local p = tuned("meson.build", script, configure, " --native-file peak-flags.ini", settings)
    assert.equal("cost 3\n", p:must("build/prog").stdout)
  end)
end)
