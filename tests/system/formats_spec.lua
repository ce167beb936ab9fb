-- Results of format 2, as the release that wrote them left them, for each build system.
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

local SAMPLES = shell.quote(shell.root .. "/tests/formats/release-2")

describe("a result of format 2", function()
  after_each(project.remove_all)

  for system, case in pairs({
    make = { file = "peak-flags.mk", build = "make -s", program = "./prog", cost = 1, include = "-f Makefile" },
    cmake = {
      file = "peak-flags.cmake",
      configure = "cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release",
      cost = 1,
    },
    meson = {
      file = "peak-flags.ini",
      configure = "meson setup build --buildtype=release --native-file peak-flags.ini",
      cost = 3,
    },
  }) do
    it("for " .. system .. " is verified, and rewritten with the same choices", function()
      local p = project.new({ Makefile = false, ["main.c"] = false, ["work.c"] = false, ["notes"] = "" })
      p:must(("cp -r %s/%s/. %s/main.c %s/settings.mk ."):format(SAMPLES, system, SAMPLES, SAMPLES))
      local program = case.program or "build/prog"
      local make = ("make %s -f settings.mk -f %s PEAK_RUN=%s"):format(
        case.include or "",
        shell.quote(project.PEAK_MK),
        program
      )
      if case.configure then
        make = make .. (" PEAK_CONFIGURE='%s' PEAK_BUILD='ninja -C build'"):format(case.configure)
      end
      expect.contains(p:must(make .. " peak-verify").stdout, "verified")

      local result, output = p:tune("PEAK_FLAGS=-DUNUSED", make)
      assert.same(
        { "kept", { "-DFAST" }, case.cost == 1 },
        { result.verdict, result.flags, result.profile ~= nil },
        output
      )
      assert.matches("peak_format[ :=]+3", p:read(case.file))
      local build = case.build or case.configure .. " && ninja -C build"
      expect.contains(p:must(("{ %s; } >&2 && %s"):format(build, program)).stdout, "cost " .. case.cost)
    end)
  end
end)
