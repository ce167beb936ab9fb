local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

local DEBUG_GOAL = "debug: CFLAGS += -O0\ndebug: prog\n"

-- Whether work.o, as make left it, was compiled with -DFAST.
local function is_tuned(p, compile)
  p:must(("%s -c work.c -o ../plain.o && %s -DFAST -c work.c -o ../fast.o"):format(compile, compile))
  local code = p:code("work.o")
  assert(code == p:code("../plain.o") or code == p:code("../fast.o"), "work.o was not built by " .. compile)
  return code == p:code("../fast.o")
end

describe("the committed fragment", function()
  after_each(project.remove_all)

  it("rebuilds on change and leaves other builds alone", function()
    local rules = project.RULES
    local p = project.new({ Makefile = rules .. DEBUG_GOAL .. project.INCLUDES })
    p:tune(project.BY_SIZE .. "PEAK_FLAGS=-DFAST")
    p:write("Makefile", rules .. DEBUG_GOAL .. "include peak-flags.mk\n")
    p:must("rm -rf .peak && make")
    assert.is_true(is_tuned(p, "cc -O2"))
    p:must("make -q")

    p:write("peak-flags.mk", (p:read("peak-flags.mk"):gsub(":= %-DFAST", ":= -DIDLE")))
    p:must("make")
    assert.is_false(is_tuned(p, "cc -O2"))
    p:write("peak-flags.mk", (p:read("peak-flags.mk"):gsub(":= %-DIDLE", ":= -DFAST")))

    for flags, make in pairs({
      ["-O0"] = "make debug",
      ["-g"] = "make CFLAGS=-g",
      ["-O1 -fsanitize=undefined"] = "make work.o CFLAGS='-O1 -fsanitize=undefined'",
    }) do
      p:must("rm -f *.o prog && " .. make)
      assert.is_false(is_tuned(p, "cc " .. flags), make)
    end

    local said = p:must("rm -f *.o && make -j2 CC=clang").stderr
    assert.is_false(is_tuned(p, "clang -O2"))
    assert.equal(1, select(2, said:gsub("building untuned", "")), said)
  end)

  it("keeps a user's text as text", function()
    local p = project.new()
    p:write(
      "settings.mk",
      "PEAK_FLAGS = '-DFAST=\"a\\#b $$(touch x) `c`, '\\''d'\\'' \\\\\"'\ndefine PEAK_RUN\n./prog \\\n  3000000 # $$(info oops)\ntrue '\\'\nendef\n"
    )
    local result = p:tune(project.BY_SIZE .. "-f Makefile -f settings.mk")
    assert.same({ "-DFAST=\"a#b $(touch x) `c`, 'd' \\\\\"" }, result.flags)
    expect.lacks(p:must("make").output, "oops")
    assert.is_true(is_tuned(p, "cc -O2"))
    assert.is_false(p:exists("x"))
    p:must("make -f Makefile -f settings.mk peak-verify " .. project.BY_SIZE)
  end)

  it("is verified, kept while it pays, and replaced when beaten or stale", function()
    local more =
      "#if !defined HALF && !defined FAST\n__attribute__((used)) static const char more[200] = {1};\n#endif\n"
    local work, includes = project.WORK_C .. more, "PEAK_OBJECTIVE = size\n" .. project.INCLUDES
    local p = project.new({ ["work.c"] = work, Makefile = project.RULES .. includes })
    expect.refusal(p:run("make peak-verify"), "there is no peak-flags.mk")
    p:tune("PEAK_FLAGS=-DHALF")
    local committed = p:read("peak-flags.mk")
    expect.contains(p:must("make peak-verify").stdout, "verified")
    expect.refusal(p:run("make peak-verify CC=clang"), "another compiler")

    p:write("main.c", project.MAIN_C .. "/* edited */\n")
    local kept = p:tune("PEAK_FLAGS='-DHALF -DUNUSED'")
    assert.same({ "kept", { "-DHALF" } }, { kept.verdict, kept.flags })
    assert.equal(committed, p:read("peak-flags.mk"))
    assert.same({ "-DFAST" }, p:tune("PEAK_FLAGS='-DHALF -DFAST'").flags)

    p:write("Makefile", project.RULES .. "work.o: CFLAGS += -O1\n" .. includes)
    expect.refusal(p:run("make peak-verify"), "not tuned: work.c", "no longer pay")
    p:write("Makefile", project.RULES .. includes:gsub("%-include peak%-flags.mk", ""))
    expect.refusal(p:run("make peak-verify"), "does not include peak-flags.mk")
    p:write("Makefile", project.RULES .. includes)
    p:write("work.c", "#ifdef FAST\n#define WRONG\n#endif\n" .. work)
    expect.refusal(p:run("make peak-verify"), "change the output")
    p:write("work.c", "#ifdef FAST\n#undef FAST\n#define SLOW\n#endif\n" .. work)
    expect.refusal(p:run("make peak-verify"), "no longer pay")
    assert.equal("no_gain", p:tune().verdict)
    expect.contains(p:read("peak-flags.mk"), "\npeak_flags :=\n")
  end)

  it("states its CPU requirement, and is refused on another CPU", function()
    local p = project.new({ ["work.c"] = "#ifdef __SSE4_2__\n#define FAST\n#endif\n" .. project.WORK_C })
    local result = p:tune(project.BY_SIZE .. "PEAK_FLAGS=-march=native")
    assert.same({ "-march=native" }, result.flags)
    local fragment = p:read("peak-flags.mk")
    expect.contains(fragment, "requires", "peak_native := -march=")
    expect.lacks(p:must("make PEAK_VERBOSE=1").stdout, "=native")
    p:write("peak-flags.mk", (fragment:gsub("(#%s+CPU%s+)", "%1Other ")))
    expect.refusal(p:run("make peak-verify"), "another CPU")

    expect.lacks(p:must("make peak-list").stdout, "-march")
    expect.contains(p:must("make peak-list PEAK_ALLOW=native").stdout, "-march=native -ffp-contract=off")
    expect.contains(p:must("make peak-list PEAK_ALLOW=native CPPFLAGS=-mno-sse4.1").stdout, "native is not tried")
  end)
end)

-- The sample's `rm -rf` is never run as root.
describe("a fragment of format 1", function()
  after_each(project.remove_all)

  local function project_with(edit)
    local version = shell.run("cc -dumpversion").stdout:match("%d+")
    local sample = require("pl.utils").readfile("tests/formats/fragment-1.mk")
    local p = project.new({
      ["peak-flags.mk"] = edit((sample:gsub("(peak_compiler := gcc version )%d+", "%1" .. version))),
      Makefile = project.RULES .. project.INCLUDES:gsub("%-include [^\n]*peak%.mk", "include ../peak/peak.mk"),
    })
    p:must(
      ("mkdir ../peak && cd %s && cp -r --parents peak.mk lua build/bin %s/peak"):format(shell.quote(shell.root), p.top)
    )
    local root = shell.run("id -u").stdout == "0\n"
    p:must(root and "chmod -R a+rX .. && chown -R 65534 ." or "true")
    return p, (root and "setpriv --reuid=65534 --regid=65534 --clear-groups " or "") .. "make"
  end

  it("is verified with a warning, and rewritten with the same flags though they are kept", function()
    local p, make = project_with(function(sample)
      return sample:gsub("peak_flags := %-DFAST", "%0\npeak_flags.main.c := -DIDLE") .. "peak_flags += -DMORE\n"
    end)
    expect.contains(p:must(make .. " peak-verify").output, "verified", "rm -rf", "make peak-tune")
    local result, output = p:tune("PEAK_FLAGS=-DUNUSED", make)
    assert.same(
      { "kept", { "-DFAST", "-DMORE" }, { ["main.c"] = { "-DIDLE" } } },
      { result.verdict, result.flags, result.files }
    )
    expect.contains(output, "Commit peak-flags.mk")
    expect.contains(
      p:read("peak-flags.mk"),
      "peak_format := 3",
      "peak_flags := -DFAST -DMORE",
      "peak_flags.main.c := -DIDLE"
    )
    expect.lacks(p:read("peak-flags.mk"), "rm -")
    p:must(make)
    assert.is_true(is_tuned(p, "cc -O2"))
  end)

  it("is rewritten even when it holds no flags", function()
    local p, make = project_with(function(sample)
      return (sample:gsub("peak_flags := %-DFAST", "peak_flags :="))
    end)
    assert.equal("no_gain", p:tune("PEAK_FLAGS=-DUNUSED", make).verdict)
    expect.lacks(p:read("peak-flags.mk"), "rm -")
    assert.equal("", p:must(make .. " -s CC=clang").output)
    expect.contains(p:must("echo 'peak_flags += -DFAST' >>peak-flags.mk && PEAK_VERBOSE=1 " .. make).stdout, "-DFAST")
  end)
end)
