-- tuned command = the project's own command + the declared choices, over projects that are made up from the ways in
-- which real ones set their flags. A stand-in for the compiler records the commands.
local expect = require("support.expect")
local project = require("support.project")
local recorder = require("support.recorder")
local tablex = require("pl.tablex")

local function pick(ways, seed)
  math.randomseed(seed)
  return tablex.filter(ways, function()
    return math.random(3) == 1
  end)
end

local function joined(ways, field)
  local parts = {}
  for _, way in ipairs(ways) do
    table.insert(parts, way[field])
  end
  return table.concat(parts, field == "text" and "\n" or " ")
end

-- What the choices -DFAST, and -DONE for a.c, make of the project's own commands.
local function with_choices(commands)
  local tuned = tablex.imap(function(command)
    local is_held = command:match(".* %-O(%w)") ~= "2" and command:find(" %-c ") or command:find("%-fsanitize=")
    return is_held and command or command .. " -DFAST" .. ((command .. " "):find("[ /]a%.c ") and " -DONE" or "")
  end, commands)
  table.sort(tuned)
  return tuned
end

local function check(p, build, name, result, about)
  local use = recorder.install(p)
  local function commands(switch)
    p:must(("rm -rf ../work && cp -r . ../work && cd ../work && %s%s"):format(use, build:format(switch)))
    return recorder.commands(p)
  end
  local own = commands("")
  assert.is_true(#own >= 3, about)
  p:write(name, result)
  assert.same(with_choices(own), commands(""), about)
  assert.same(own, commands("PEAK_TUNED=no"), about)
end

local MAKE_WAYS = {
  { text = "CFLAGS += -DGLOBAL" },
  { text = "override CFLAGS += -DOVERRIDE" },
  { text = "a.o: CFLAGS += -DTARGET" },
  { text = "prog: CFLAGS += -DINHERITED" },
  { text = "%.o: CFLAGS += -DPATTERN" },
  { text = "b%.o b.%: private CPPFLAGS = -DPRIVATE" },
  { text = "b.o: override CFLAGS += -O1" },
  { text = "EARLY := $(CFLAGS)\nb.o: b.c ; $(CC) $(EARLY) -c -o $@ $<" },
  { text = "export CFLAGS" },
  { text = "CC = gcc -std=c99" },
  { text = "CC := $(CURDIR)/../bin/gcc" },
  { text = "SUB = CFLAGS='$(CFLAGS) -DPASSED' CC='$(CC)'" },
  { text = "MAKEOVERRIDES =" },
  { text = ".SECONDARY:\n.DELETE_ON_ERROR:\n.ONESHELL:" },
  { text = "LDFLAGS += -Wl,-z,now\nCPPFLAGS += -DWORDS='\"one two\"'" },
  { text = "PROBE := $(shell $(CC) -c -x c /dev/null -o /dev/null && echo -DPROBED)\nCFLAGS += $(PROBE)" },
  { arguments = "CFLAGS='-O2 -DGIVEN'" },
  { arguments = "CC=gcc" },
  { arguments = "-j3" },
  { arguments = "-e" },
  { environment = "CFLAGS='-O2 -DSHELL'" },
  { environment = "CPPFLAGS=-D_FORTIFY_SOURCE=2 LDFLAGS=-Wl,-z,relro" },
}
local MAKEFILE = [[
CFLAGS ?= -O2
prog: a.o b.o sub ; $(CC) $(CFLAGS) $(LDFLAGS) -o $@ a.o b.o sub/c.o
.PHONY: sub
sub: ; $(MAKE) -C sub $(SUB)
%s
-include peak-flags.mk
]]

local CMAKE_WAYS = {
  { text = 'string(APPEND CMAKE_C_FLAGS " -DGLOBAL")' },
  { text = "target_compile_definitions(part INTERFACE USED)" },
  { text = 'target_compile_options(prog PRIVATE "$<$<COMPILE_LANGUAGE:C>:-DEXPRESSION>")' },
  { text = "set_source_files_properties(b.c PROPERTIES COMPILE_FLAGS -O1)" },
  { text = "target_compile_options(part PRIVATE -fsanitize=undefined)" },
  { text = "target_link_options(prog PRIVATE -static)" },
  { text = "set_target_properties(prog PROPERTIES C_COMPILER_LAUNCHER env)" },
  { text = "set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE nice)" },
  { arguments = "-DCMAKE_C_FLAGS=-DGIVEN" },
  { arguments = "-G Ninja" },
  { environment = "CFLAGS=-DSHELL LDFLAGS=-Wl,-z,now" },
}
local CMAKE_LISTS = [[
cmake_minimum_required(VERSION 3.19)
set(CMAKE_C_COMPILER_FORCED ON)
project(p C)
add_subdirectory(sub)
add_executable(prog a.c b.c)
target_link_libraries(prog part)
%s
include(peak-flags.cmake OPTIONAL)
]]

local function new(contents)
  local sources = { ["a.c"] = "", ["b.c"] = "", ["sub/c.c"] = "", ["main.c"] = false, ["work.c"] = false }
  return project.new(tablex.update(sources, contents))
end

describe("the commands of a tuned build are the project's own and the choices", function()
  after_each(project.remove_all)

  it("under make, over seeds", function()
    local result = recorder.result("peak-flags.mk") .. "peak_flags.a.c := -DONE\n"
    for seed = 1, 30 do
      local ways = pick(MAKE_WAYS, seed)
      local p = new({ Makefile = MAKEFILE:format(joined(ways, "text")), ["sub/Makefile"] = "CFLAGS ?= -O2\nc.o:\n" })
      local build = ("%s make %s %%s"):format(joined(ways, "environment"), joined(ways, "arguments"))
      check(p, build, "peak-flags.mk", result, build .. "\n" .. p:read("Makefile"))
    end
  end)

  it("under CMake, over seeds", function()
    local result = recorder.result("peak-flags.cmake"):gsub("\n#\n", "\nset(peak_flags.a.c -DONE)%0", 1)
    for seed = 1, 5 do
      local ways = pick(CMAKE_WAYS, seed)
      local p = new({
        ["CMakeLists.txt"] = CMAKE_LISTS:format(joined(ways, "text")),
        ["sub/CMakeLists.txt"] = "add_library(part c.c)\n",
      })
      local build = "%s %%s cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo %s && cmake --build build"
      build = build:format(joined(ways, "environment"), joined(ways, "arguments"))
      check(p, build, "peak-flags.cmake", result, build .. "\n" .. p:read("CMakeLists.txt"))
    end
  end)

  it("under Meson, with default_options and a packager's flags", function()
    local result = recorder.result("peak-flags.ini"):gsub("\n#\n", "\npeak_flags.a.c = ['-DONE']%0", 1)
    local p = new({
      ["meson.build"] = "project('p', 'c', default_options: ['c_args=-DOWN', 'buildtype=debugoptimized'])\n"
        .. "held = static_library('held', 'sub/c.c', override_options: ['optimization=1'])\n"
        .. "executable('prog', 'a.c', 'b.c', link_with: held)\n",
      ["peak-flags.ini"] = "",
    })
    local build = "LDFLAGS=-Wl,-z,now CC=cc %s meson setup build --native-file peak-flags.ini && ninja -C build"
    check(p, build, "peak-flags.ini", result, build)
  end)
end)

describe("the wrapper", function()
  after_each(project.remove_all)

  it("lets the decisions of a command stand", function()
    local choices = "peak_flags := -O3 -funroll-loops -flto\npeak_keep := b.c sub/%\n"
    local p = new({ Makefile = "all: ; $(COMMAND)\n" .. "include peak-flags.mk\n" })
    p:write("peak-flags.mk", recorder.result("peak-flags.mk") .. choices)
    local use = recorder.install(p)
    for command, added in pairs({
      ["cc -O2 -c a.c"] = " -O3 -funroll-loops -flto",
      ["cc -o prog a.o"] = " -O3 -funroll-loops -flto",
      ["cc -O2 -x c-header a.h"] = " -O3 -funroll-loops -flto",
      ["cc -Ofast -c a.c"] = " -funroll-loops -flto",
      ["cc -O2 -fno-lto -c a.c"] = " -O3 -funroll-loops",
      ["cc -O2 -fno-unroll-loops -c a.c"] = " -O3 -flto",
      ["cc -O2 -O1 -c a.c"] = "",
      ["cc -g -c a.c"] = "",
      ["cc -O0 -o prog a.o"] = "",
      ["cc -O2 -m32 -c a.c"] = "",
      ["cc -O2 --target=aarch64-linux-gnu -c a.c"] = "",
      ["cc -O2 -fsanitize=address -c a.c"] = "",
      ["cc -O2 --coverage -c a.c"] = "",
      ["cc -O2 -c start.s"] = "",
      ["cc -O2 -c conftest.c"] = "",
      ["cc -O2 -c b.c"] = "",
      ["cc -O2 -c sub/../sub/c.c"] = "",
    }) do
      p:must(("%smake COMMAND='%s'"):format(use, command))
      assert.same({ command .. added }, recorder.commands(p))
    end
    local said = p:must(use .. "make -s PEAK_VERBOSE=1 COMMAND='cc -O2 -c a.c; cc -O1 -c a.c'").output
    expect.contains(said, "cc -O2 -c a.c -O3 -funroll-loops -flto\n", "cc -O1 -c a.c # untuned: level -O1\n")
  end)

  it("runs before a launcher, so that a cache sees the choices", function()
    local p = project.new({ Makefile = "CC = ccache cc\n" .. project.RULES .. "-include peak-flags.mk\n" })
    local make = "CCACHE_DIR=$PWD/../ccache make -s"
    p:must(make)
    local plain = p:code("work.o")
    p:write("peak-flags.mk", recorder.result("peak-flags.mk"))
    p:must(make)
    assert.not_equal(plain, p:code("work.o"))
    p:must(make .. " PEAK_TUNED=no")
    assert.equal(plain, p:code("work.o"))
  end)
end)
