-- How peak chooses to configure and build, from what a source folder holds.
local project = require("support.project")
local settings = require("peak.tune.settings")
local uv = require("luv")

local function choose(contents, given, prepare)
  local p = project.new(require("pl.tablex").merge({ Makefile = false }, contents, true))
  p:must(prepare or "true")
  local exported, before = "", uv.cwd()
  for name, value in pairs(type(given) == "table" and given or { RUN = given }) do
    exported = ("%s<peak-setting PEAK_%s command line>%s"):format(exported, name, value)
  end
  uv.os_setenv("_PEAK_HOST_GOAL", "")
  uv.chdir(p.dir)
  local ok, chosen = pcall(settings.parse, exported)
  uv.chdir(before)
  uv.os_unsetenv("_PEAK_HOST_GOAL")
  assert(ok, chosen)
  return { chosen.configure or false, chosen.build or false }, chosen
end

local CMAKE = 'cmake_minimum_required(VERSION 3.10)\nproject(p NONE)\noption(BENCH "" OFF)\n'
local PRESETS = [[{"version": 4, "include": ["cmake/base.json"], "configurePresets": [
  {"name": "dev", "inherits": "base", "cacheVariables": {"CMAKE_BUILD_TYPE": "Debug"}},
  {"name": "asan", "inherits": ["fast", "base"]},
  {"name": "windows", "inherits": "fast", "condition": {"type": "const", "value": false}},
  {"name": "profile", "inherits": "base", "cacheVariables": {"CMAKE_BUILD_TYPE": "RelWithDebInfo"}},
  {"name": "ship", "inherits": ["fast", "base"]}]}]]
local BASE = [[{"version": 4, "configurePresets": [
  {"name": "base", "hidden": true, "binaryDir": "${sourceDir}/out/${presetName}"},
  {"name": "fast", "hidden": true, "cacheVariables": {"CMAKE_BUILD_TYPE": {"type": "STRING", "value": "Release"}}}]}]]
local WITH_PRESETS = { ["CMakeLists.txt"] = CMAKE, ["CMakePresets.json"] = PRESETS, ["cmake/base.json"] = BASE }
local RELEASE = { "cmake -B build -DCMAKE_BUILD_TYPE=Release", "cmake --build build" }
local AUTOCONF = { configure = "#!/bin/sh\n", ["configure.ac"] = "", ["Makefile.in"] = "" }

describe("the build that peak chooses", function()
  after_each(project.remove_all)

  for name, case in pairs({
    ["is make where a Makefile builds by itself"] = {
      { Makefile = project.RULES, ["CMakeLists.txt"] = CMAKE },
      "./prog",
      { false, false },
    },
    ["is CMake behind a Makefile that only calls it"] = {
      { Makefile = "all:\n\tcmake -B build\n", ["CMakeLists.txt"] = CMAKE },
      "build/prog",
      RELEASE,
    },
    ["is CMake behind a configure that only calls it"] = {
      { configure = '#!/bin/sh\nmkdir build && cd build && "$CMAKE" ..\n', ["CMakeLists.txt"] = CMAKE },
      "build/prog",
      RELEASE,
    },
    ["builds PEAK_GOAL, in the folder that the workload names"] = {
      { ["CMakeLists.txt"] = CMAKE },
      { RUN = "./_build/prog", GOAL = "prog" },
      { "cmake -B _build -DCMAKE_BUILD_TYPE=Release", "cmake --build _build --target prog" },
    },
    ["takes the usable release preset"] = {
      WITH_PRESETS,
      "build/prog",
      { "cmake -B build --preset ship", "cmake --build build" },
    },
    ["takes the preset in whose folder the workload looks"] = {
      WITH_PRESETS,
      "out/profile/prog",
      { "cmake -B out/profile --preset profile", "cmake --build out/profile" },
    },
    ["keeps the options of a build folder of CMake's, but optimises"] = {
      { ["CMakeLists.txt"] = CMAKE },
      "cd obj && ./prog",
      { "cmake -B obj -G Ninja -DBENCH=ON -DCMAKE_BUILD_TYPE=Release", "cmake --build obj" },
      "cmake -B obj -G Ninja -DBENCH=ON -DCMAKE_BUILD_TYPE=Debug",
    },
    ["keeps the options of a build folder of Meson's"] = {
      { ["meson.build"] = "project('p')\n", ["CMakeLists.txt"] = CMAKE },
      "build/prog",
      { "meson setup build -Dwerror=true --buildtype=release", "ninja -C build" },
      "meson setup build -Dwerror=true",
    },
    ["keeps the optimised build type of a Meson project"] = {
      { ["meson.build"] = "project('p', default_options: ['buildtype=debugoptimized'])\n" },
      "build/prog",
      { "meson setup build", "ninja -C build" },
    },
    ["runs configure in build/ for a script that looks there"] = {
      { configure = AUTOCONF.configure, ["configure.ac"] = "", bench = "#!/bin/sh\nbuild/prog\n" },
      "./bench",
      { "mkdir -p build && cd build && ../configure", "make -C build" },
    },
    ["runs configure again in place, with its options"] = {
      { ["configure.ac"] = "AC_INIT([p],[1])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n", ["Makefile.in"] = "all:\n" },
      "./prog",
      { "./configure --enable-x 'A=b c'", false },
      "autoconf && ./configure --enable-x 'A=b c'",
    },
    ["makes a missing configure, past a stub of a makefile"] = {
      { ["configure.ac"] = "", ["Makefile.am"] = "", GNUmakefile = "abort:\n" },
      "src/prog",
      { "autoreconf -fi && ./configure", false },
    },
    ["runs a project's own configure, which writes what its Makefile includes"] = {
      { configure = "true\n", Makefile = "include config.mak\nall:\n" },
      "build/prog",
      { "sh ./configure", false },
    },
    ["follows PEAK_CONFIGURE with CMake"] = {
      WITH_PRESETS,
      { CONFIGURE = "cmake --preset=dev" },
      { "cmake --preset=dev", "cmake --build out/dev" },
    },
    ["follows PEAK_CONFIGURE with Meson"] = {
      {},
      { CONFIGURE = "meson setup --buildtype release b" },
      { "meson setup --buildtype release b", "ninja -C b" },
    },
    ["is left to PEAK_BUILD"] = { AUTOCONF, { BUILD = "./build.sh" }, { false, "./build.sh" } },
  }) do
    it(name, function()
      assert.same(case[3], (choose(case[1], case[2], case[4])))
    end)
  end

  it("decides which kind of result is written", function()
    assert.equal("peak-flags.cmake", select(2, choose(WITH_PRESETS, "build/prog")).fragment)
    assert.equal("peak-flags.ini", select(2, choose({ ["meson.build"] = "" }, "build/prog")).fragment)
  end)
end)
