-- Builds that CMake, configure or Meson write, tuned from the source folder.
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

local SIZED = [[
int work(void)
{
#ifndef SMALL
    static const volatile char ballast[9000] = {1};
    return ballast[0];
#endif
    return 1;
}
]]
local MAIN = '#include <stdio.h>\nint work(void);\nint main(void) { printf("%d\\n", work()); }\n'

local function new(contents)
  return project.new(
    require("pl.tablex").merge({ Makefile = false, ["main.c"] = MAIN, ["work.c"] = SIZED }, contents, true)
  )
end

local function make(configure, build, run)
  local settings = { PEAK_CONFIGURE = configure, PEAK_BUILD = build, PEAK_RUN = run or "build/prog" }
  local command = "make -f " .. shell.quote(project.PEAK_MK) .. " PEAK_OBJECTIVE=size PEAK_FLAGS=-DSMALL"
  for name, value in pairs(settings) do
    command = ("%s %s=%s"):format(command, name, shell.quote(value))
  end
  return command
end

local function is_tuned(p, file)
  return not p:must("nm " .. file).stdout:find("ballast")
end

local CMAKE = {
  ["CMakeLists.txt"] = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_subdirectory(lib)\n"
    .. "add_executable(prog main.c)\ntarget_link_libraries(prog work)\n",
  ["lib/CMakeLists.txt"] = "add_library(work SHARED ../work.c)\n",
}

describe("a generated build", function()
  after_each(project.remove_all)

  it("of CMake with Ninja and a shared library is tuned without mounts, and so is a clone", function()
    local p = new(CMAKE)
    local configure = "cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release"
    p:must(configure)
    local refused = p:run("cd build && " .. make(nil, nil, "./prog") .. " peak-tune PEAK_MOUNT=no")
    expect.refusal(refused, "make -C " .. p.dir, "PEAK_RUN='cd build && ./prog'")

    -- Every variant must load the library of the copy that it runs in.
    local run = 'build/prog && ldd build/prog | grep -c "$$PWD/build"'
    local tune = make(configure, "cmake --build build", run) .. " PEAK_MOUNT=no"
    local result, output = p:tune("", tune)
    assert.same({ "improved", { "-DSMALL" } }, { result.verdict, result.flags }, output)
    expect.contains(output, "end CMakeLists.txt with `include(peak-flags.cmake OPTIONAL)`")
    assert.is_false(p:exists("build/prog"))
    p:write("peak-flags.cmake", (p:read("peak-flags.cmake"):gsub("set%(peak_flags ", "set(peak_flags.work.c ")))

    p:must("echo 'include(peak-flags.cmake OPTIONAL)' >>CMakeLists.txt")
    expect.contains(p:must(tune .. " peak-verify").output, "verified")
    p:must("mkdir '../a clone' && cp -r CMakeLists.txt *.c *.cmake lib '../a clone'")
    p:must("cmake -S '../a clone' -B ../b && cmake --build ../b")
    assert.is_true(is_tuned(p, "../b/lib/libwork.so"))
    assert.equal("", p:must("cmake --build ../b | grep Building; true").stdout)
    for _, option in ipairs({ "-DPEAK_TUNED=no", "-DCMAKE_BUILD_TYPE=Debug" }) do
      p:must(("cmake ../b -DPEAK_TUNED=yes -DCMAKE_BUILD_TYPE=Release %s && cmake --build ../b"):format(option))
      assert.is_false(is_tuned(p, "../b/lib/libwork.so"), option)
    end
    expect.contains(p:must("CC=clang cmake -B ../c && cmake --build ../c").output, "building untuned")
    assert.is_false(is_tuned(p, "../c/lib/libwork.so"))
  end)

  it("of automake is tuned out of tree, and the result survives make dist and distcheck", function()
    local p = new({
      ["configure.ac"] = "AC_INIT([p],[1])\nAM_INIT_AUTOMAKE([-Wall -Werror foreign no-dependencies])\nAC_PROG_CC\n"
        .. "AC_CONFIG_FILES([Makefile sub/Makefile])\nAC_OUTPUT\n",
      ["Makefile.am"] = "SUBDIRS = sub\n-include $(top_srcdir)/peak-flags.mk\n",
      ["sub/Makefile.am"] = "bin_PROGRAMS = prog\nprog_SOURCES = main.c work.c\n"
        .. "check-local:\n\t! nm prog | grep ballast\n",
    })
    p:must("mv *.c sub && autoreconf -i")
    local configure = "mkdir build && cd build && ../configure"
    local result, output = p:tune("", make(configure, "make -C build", "build/sub/prog"))
    assert.equal("improved", result.verdict, output)
    expect.contains(output, "Commit peak-flags.mk.")
    p:must(configure .. " && make distcheck")
    expect.contains(p:must("tar tf build/p-1.tar.gz").stdout, "p-1/peak-flags.mk")
  end)

  it("of Meson gets a native file", function()
    local p = new({ ["meson.build"] = "project('p', 'c')\nexecutable('prog', 'main.c', 'work.c')\n" })
    local result, output = p:tune("PEAK_MOUNT=no", make("meson setup build", "ninja -C build"))
    assert.equal("improved", result.verdict, output)
    expect.contains(output, "add `--native-file peak-flags.ini` to `meson setup`")
    p:must("meson setup build --native-file peak-flags.ini && ninja -C build")
    assert.is_true(is_tuned(p, "build/prog"))
    p:must("sed -i s/-DSMALL/-DOTHER/ peak-flags.ini && ninja -C build")
    assert.is_false(is_tuned(p, "build/prog"))
    p:must("sed -i s/-DOTHER/-DSMALL/ peak-flags.ini && CC=clang meson setup ../c --native-file peak-flags.ini")
    expect.contains(p:must("ninja -C ../c").output, "building untuned")
    assert.is_false(is_tuned(p, "../c/prog"))
  end)

  it("of any other kind has its flags printed", function()
    local p = new({ ["build.sh"] = "#!/bin/sh -e\ncc -O2 -c main.c\ncc -O2 -c work.c\ncc -o prog main.o work.o\n" })
    local result, output = p:tune("", make(nil, "./build.sh", "./prog"))
    assert.equal("improved", result.verdict, output)
    expect.contains(output, "every compile and link command: -DSMALL")
    assert.is_false(p:exists("peak-flags.mk"))
    expect.refusal(
      p:run(make("echo lacking >&2; false", "./build.sh") .. " peak-tune"),
      "PEAK_CONFIGURE fails",
      "lacking"
    )
  end)
end)
