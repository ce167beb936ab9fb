-- `make -f peak.mk peak-tune PEAK_RUN=...` in a source folder, with nothing else set.
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

local MAKE = "make -f " .. shell.quote(project.PEAK_MK) .. " PEAK_OBJECTIVE=size PEAK_FLAGS=-DSMALL"
local MAIN =
  '#ifndef SMALL\nconst char ballast[9000] = {1};\n#endif\nint puts(const char *);\nint main() { puts("7"); }\n'

local function new(contents)
  return project.new(require("pl.tablex").merge({ Makefile = false, ["main.c"] = MAIN }, contents, true))
end

describe("the first command", function()
  after_each(project.remove_all)

  for system, case in pairs({
    CMake = {
      files = {
        ["CMakeLists.txt"] = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\n"
          .. "if(BENCH)\nadd_executable(prog main.c)\nendif()\n",
        ["CMakePresets.json"] = [[{"version": 3, "configurePresets": [{"name": "release", "generator": "Ninja",
          "cacheVariables": {"BENCH": "ON", "CMAKE_BUILD_TYPE": "Release"}}]}]],
      },
      build = "cmake -B build --preset release && cmake --build build",
    },
    Meson = {
      files = { ["meson.build"] = "project('p', 'c')\nexecutable('prog', 'main.c')\n" },
      build = "meson setup build --buildtype=release $OPTION && ninja -C build",
    },
    Autoconf = {
      files = {
        ["configure.ac"] = "AC_INIT([p],[1])\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
        ["Makefile.in"] = "VPATH = @srcdir@\nCFLAGS = -O2\nprog: main.o ; $(CC) -o $@ $^\n",
      },
      prepare = "autoconf",
      build = "mkdir build && cd build && ../configure && make",
    },
  }) do
    it(("tunes a project of %s, says how it built it, and ends with the line to add"):format(system), function()
      local p = new(case.files)
      p:must(case.prepare or "true")
      local result, output = p:tune("PEAK_RUN=build/prog", MAKE)
      assert.equal("improved", result.verdict, output)
      expect.contains(result.notes[1], "this project is built with " .. system)
      assert.is_false(p:exists("build"))

      local file, line = output:match("end (%S+) with `(.-)`")
      if file then
        p:write(file, p:read(file) .. line .. "\n")
      end
      p:must(("OPTION='%s'; %s"):format(output:match("add `(.-)` to `meson setup`") or "", case.build))
      expect.lacks(p:must("nm build/prog").stdout, "ballast")
    end)
  end

  it("builds with the Makefile when the settings are in a file of their own", function()
    local p = new({ Makefile = "CFLAGS = -O2\nbin: main.o ; $(CC) -o $@ $^\n" })
    p:write("tune.mk", "PEAK_RUN = ./bin\n")
    assert.equal("improved", p:tune("-f tune.mk", MAKE).verdict)
    expect.refusal(p:run(MAKE .. " peak-tune PEAK_RUN=build/bin"), "does not run", "The build made bin.")
  end)

  it("says so in a folder with nothing to build", function()
    expect.refusal(new({}):run(MAKE .. " peak-tune PEAK_RUN=./prog"), "no Makefile, configure", "PEAK_BUILD")
  end)
end)
