-- Cost follows the hot code: what is left as the baseline built it, and what is made only once.
local expect = require("support.expect")
local project = require("support.project")
local recorder = require("support.recorder")

local LOGGING_GCC = '#!/bin/sh\necho "$*" >>"$LOG"\nexec /usr/bin/gcc "$@"\n'
local BALLAST = "#ifndef FAST\n__attribute__((used)) static const char ballast[9000] = {1};\n#endif\n"
local WITH_LOG = 'LOG="$PWD/../log" PATH="$PWD/../bin:$PATH" make PEAK_WRITABLE=..'

describe("the hot code", function()
  after_each(project.remove_all)

  it("alone gets the flags under peak_hot, which peak reads back", function()
    local p = project.new({
      ["main.c"] = BALLAST:gsub("ifndef", "ifdef") .. project.MAIN_C,
      ["work.c"] = BALLAST .. project.WORK_C,
    })
    p:write("peak-flags.mk", recorder.result("peak-flags.mk") .. "peak_hot := work.c\n")
    local result = p:tune("PEAK_OBJECTIVE=size PEAK_FLAGS=-DIDLE")
    assert.same({ { "-DFAST" }, { "work.c" } }, { result.flags, result.hot })
    local commands = p:must("make -s PEAK_VERBOSE=1").stdout
    expect.contains(commands, "main.c\n", "work.c -DFAST\n", "work.o -DFAST\n")
  end)

  it("is optimised at link time only in the programs that are run, and in libraries", function()
    local rules = "CC = gcc\nCFLAGS = -O2 -fPIC\nall: prog other libwork.so\nprog other: main.o lib.a ; $(CC) -o $@ $^\n"
      .. "libwork.so: work.o ; $(CC) -shared -o $@ $^\nlib.a: work.o ; ar rcs $@ $^\n"
    local p = project.new({
      Makefile = rules .. project.INCLUDES,
      ["main.c"] = BALLAST:gsub("ifndef", "ifdef") .. project.MAIN_C,
      ["work.c"] = BALLAST .. "const char only_a_link_drops[9000] = {1};\n" .. project.WORK_C,
    })
    p:write("peak-flags.mk", recorder.result("peak-flags.mk") .. "peak_flags += -flto\npeak_hot := work.c\n")
    local result, output = p:tune("PEAK_OBJECTIVE=size PEAK_FLAGS=-DIDLE")
    assert.same({ "work.c" }, result.hot, output)
    expect.contains(output, "no workload runs other")
    local commands = p:must("make -s PEAK_VERBOSE=1").stdout
    for name, is_optimised in pairs({ prog = true, ["libwork%.so"] = true, other = false }) do
      assert.equal(is_optimised, commands:match("%-o " .. name .. " [^\n]*"):find("-flto", 1, true) ~= nil, commands)
    end
    assert.equal(p:must("./prog 9").stdout, p:must("./other 9").stdout)
    expect.contains(p:must("make peak-verify PEAK_OBJECTIVE=size").stdout, "verified")
  end)

  it("alone is instrumented, though the link also compiles a cold source", function()
    local p = project.new({
      Makefile = "CC = gcc\nCFLAGS = -O2\nprog: main.c work.o ; $(CC) $(CFLAGS) -o $@ $^\n" .. project.INCLUDES,
      ["work.c"] = BALLAST .. project.WORK_C,
    })
    p:write("peak-flags.mk", recorder.result("peak-flags.mk") .. "peak_hot := work.c\npeak_profile := lost\n")
    -- As in a fresh clone, no peak-tune has run here.
    expect.contains(p:must("make peak-refresh PEAK_OBJECTIVE=size").stdout, "improved")
    expect.contains(p:read("peak-profile/functions.counts"), "work.c")
    expect.lacks(p:read("peak-profile/functions.counts"), "main.c")
  end)

  it("is found in a program that the build strips", function()
    local p = project.new({ Makefile = project.RULES .. "\tstrip $@\n" .. project.INCLUDES })
    local result = p:tune("PEAK_FLAGS=-DFAST PEAK_RUN='./prog 16000000'") -- the tuned run must last until it is sampled
    assert.same({ "work.c" }, { p:journal("heat")[1].files[1].path })
    expect.contains(result.unexplained, "the build strips the result")
  end)

  it("is all that a variant builds, though the goal has other programs; those are checked once", function()
    local rules = "CC = gcc\nCFLAGS = -O2\nall: prog test\nprog: main.o lib.a\ntest: test.o lib.a\n"
      .. "prog test: ; $(CC) -o $@ $^\nlib.a: work.o ; ar rcs $@ $^\n"
    local p = project.new({
      Makefile = rules .. project.INCLUDES,
      ["work.c"] = "#if !defined FAST && !defined BEST\nconst char ballast[9000] = {1};\n#endif\n"
        .. "#ifndef BEST\nconst char more[900] = {1};\n#endif\nunsigned work(unsigned n) { return n; }\n",
      ["test.c"] = "#ifdef BEST\n#error not for the test\n#endif\nint main(void) { return 0; }\n",
      ["../bin/gcc"] = LOGGING_GCC,
    })
    p:write("work.c", (p:read("work.c"):gsub("const char", "__attribute__((used)) static %0")))
    local result = p:tune("PEAK_OBJECTIVE=size PEAK_FLAGS='-DFAST -DBEST -DA -DB'", WITH_LOG)
    local log = p:read("../log")
    assert.is_true(log:find("work%.c[^\n]*%-DA") ~= nil, log)
    assert.is_nil(log:find("test%.[co][^\n]*%-DA"), log)
    assert.is_nil(require("pl.tablex").find(result.flags, "-DBEST"))
    assert.equal("improved", result.verdict)
    p:must("make")
  end)
end)
