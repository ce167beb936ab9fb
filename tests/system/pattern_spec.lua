-- A project may set flags by pattern, and neither peak's builds nor its result may lose them.
local expect = require("support.expect")
local project = require("support.project")

local SOURCES = {
  ["work.c"] = "#ifndef FAST\nconst char ballast[9000] = {1};\n#endif\n"
    .. "unsigned work(unsigned n) {\n#ifdef CHECK\nreturn n;\n#endif\nreturn 0; }\n",
  Makefile = project.RULES .. "wo%.o: CFLAGS += -DCHECK\nPEAK_OBJECTIVE = size\n" .. project.INCLUDES,
}

describe("flags that are set by pattern", function()
  after_each(project.remove_all)

  it("stay in the baseline and in the tuned build", function()
    local p = project.new(SOURCES)
    assert.equal("improved", p:tune().verdict)
    assert.equal("3000000\n", p:must("make -s && ./prog").stdout)
  end)

  it("fail peak-verify if a committed fragment drops them, though it holds no flags", function()
    local p = project.new(SOURCES)
    p:write("peak-flags.mk", "peak_format := 2\npeak_flags :=\nifeq (extra-prereqs,extra-prereqs)\n%: private override CFLAGS +=\nendif\n")
    expect.refusal(p:run("make peak-verify"), "changes the build")
  end)
end)
