-- What is committed or shared holds nothing private, and the project never meets peak's copies.
local expect = require("support.expect")
local project = require("support.project")

local QUICK = "PEAK_OBJECTIVE=size PEAK_FLAGS='-DLEAN -DWRONG' "
local BALLAST = "#ifndef LEAN\nconst char table[50000] = {1};\n#endif\n"
local SHARED = "peak-flags.mk .peak/summary.md .peak/report.html .peak/result.json .peak/journal.jsonl"

describe("what is shared", function()
  after_each(project.remove_all)

  local PRINTS_A_RECORD = BALLAST
    .. [[
#include <stdio.h>
int main(void) {
#ifdef WRONG
    putchar(' ');
#endif
#ifdef UNTESTED
    return 0;
#endif
    return puts("Jane Roe,positive") < 0;
}
]]

  it("holds commands as they were typed, and no value, home path or line of output", function()
    local p = project.new({
      ["main.c"] = PRINTS_A_RECORD,
      ["../home/pin"] = "from-a-file",
      Makefile = project.RULES
        .. "PEAK_RUN = ./prog $(SHORT) $(HOME)/input\n"
        .. "PEAK_RUN_early := ./prog $(SHORT) # a comment\nPEAK_RUN_early += \\\n  $(shell cat ~/pin)\n"
        .. "PEAK_EXCLUDE = -D$(SHORT)\n"
        .. project.INCLUDES,
    })
    local env = ("export HOME=%s/home SHORT=z9z API_TOKEN=hunter SERVER=db7.corp; "):format(p.top)
    local expanded = ' PEAK_REF="./prog $API_TOKEN $SERVER $HOME/x" DB_PASSWORD=typed-here -I "$HOME/mk"'
    local check = " PEAK_CHECK='cat ~/pin; ! grep -q -a -e LEAN prog && [ $$(wc -c <prog) -gt 50000 ]'"
    local result, output = p:tune(QUICK .. expanded, env .. "make")
    assert.same({ "-DLEAN" }, result.flags)
    expect.contains(output, "Jane Roe")
    expect.contains(result.rejected[1].detail, "stdout, line 1")
    expect.contains(
      p:read("peak-flags.mk"),
      "./prog $(SHORT) $(HOME)/input",
      "./prog $(SHORT) $(shell cat ~/pin)",
      "./prog $(API_TOKEN) $(SERVER) $(HOME)/x",
      "-D$(SHORT)"
    )
    local function expect_clean(names)
      p:must("make -s peak-report")
      local secrets = "-e z9z -e hunter -e db7.corp -e typed-here -e from-a-file -e Roe -e " .. p.top
      assert.equal("", p:run(("grep -o -F %s %s 2>&1"):format(secrets, names)).stdout)
    end
    expect_clean(SHARED)
    expect.contains(p:read(".peak/report.html"), "${API_TOKEN}")

    -- The committed flags now fail, first a check and then the comparison.
    expect.contains(p:run(env .. "make peak-verify PEAK_OBJECTIVE=size" .. check).output, "from-a-file")
    expect_clean(".peak/verify.json")
    p:write("main.c", (PRINTS_A_RECORD:gsub("ifdef WRONG", "ifdef LEAN")))
    expect.contains(table.concat(p:tune(QUICK, env .. "make").notes), "they now fail: stdout, line 1")
    expect_clean(SHARED)
  end)

  it("spells a compiler in the home folder with ~, and notices its upgrade", function()
    local p = project.new({
      ["main.c"] = "#ifndef __clang__\n" .. BALLAST .. "#endif\n" .. project.MAIN_C,
    })
    p:must("mkdir ../home && ln -s $(command -v clang) ../home/clang")
    local make = ("HOME=%s/home make"):format(p.top)
    local settings = "PEAK_OBJECTIVE=size PEAK_FLAGS=-DIDLE PEAK_ALLOW=compiler PEAK_COMPILERS="
      .. p.top
      .. "/home/clang"
    assert.equal("~/clang", p:tune(settings, make).compiler)
    p:must(make .. " -s prog peak-report && grep -q 'clang version' prog")
    assert.equal("", p:run(("grep -l -F %s %s 2>&1"):format(p.top, SHARED)).stdout)

    p:must("rm peak-flags.mk prog *.o && mv ../home/clang ../home/old")
    local upgraded = [[
#!/bin/sh
case "$*" in *.c*|*.o*) exec "$HOME/old" -DWRONG "$@";; esac
"$HOME/old" "$@" 2>&1 | sed 's/clang version [0-9.]*/& (patched)/' >&2
]]
    p:write("../home/clang", upgraded)
    assert.equal("wrong_output", p:tune(settings, make).rejected[1].reason)
  end)
end)

describe("peak's copies", function()
  after_each(project.remove_all)

  local function annexes(p)
    return p:must("ls ../temporary").stdout
  end

  it("are private and out of the project, also after kill -9, and go with the project", function()
    local p, other = project.new({ ["../temporary/.keep"] = "" }), project.new()
    local make = ("TMPDIR=%s/temporary make PEAK_MAX_DISK=50M "):format(p.top)
    local sources = "find -L . -name '*.[cho]' -o -name Makefile | sort"
    local before = p:must(sources).stdout
    local function kill_a_run()
      p:must(
        ("%s setsid make peak-tune PEAK_MAX_DISK=50M PEAK_RUN='touch .peak/running; sleep 60' &\n"):format(
          make:match("%S+")
        )
          .. "for _ in $(seq 1200); do [ -e .peak/running ] || sleep 0.05; done\n"
          .. [[
        rm .peak/running; env kill -9 -- -$! $(pgrep -P $!); wait $!; true]]
      )
    end
    kill_a_run()
    assert.equal(before, p:must(sources).stdout)
    assert.equal("700\n", p:must("ls $(cat .peak/annex)/trees/base >&2 && stat -c %a $(cat .peak/annex)").stdout)
    p:must(make .. "peak-clean")
    assert.equal("", annexes(p))

    p:must(make .. "peak-list")
    assert.equal("", annexes(p))
    local built = p:must(make .. "-s peak-build-a PEAK_SET_a=-DFAST").stdout:match("[^\n]+")
    assert.equal(before, p:must(sources).stdout)
    other:must(make .. "peak-list")
    assert.is_true(p:exists(built .. "/prog"))
    p:must("rm -r .peak")
    other:must(make .. "peak-list")
    assert.equal("", annexes(p))
  end)

  it("lie in a work folder that starts with ~", function()
    local p = project.new({ ["../home/.keep"] = "" })
    local built = p:must(("HOME=%s/home make -s peak-build-a PEAK_SET_a= 'PEAK_WORK_DIR=~/work'"):format(p.top)).stdout
    expect.contains(built, p.top .. "/home/work/trees/")
    assert.is_false(p:exists("~"))
    expect.refusal(p:run("make peak-list 'PEAK_ROOT=~no-such-user/x'"), "PEAK_ROOT", "nobody's home")
  end)
end)

describe("a stored program", function()
  after_each(project.remove_all)

  it("is built again when a file changes that only its flags read", function()
    local main = BALLAST
      .. '#ifdef LEAN\n#include "%s"\n#else\n#define ANSWER 1\n#endif\nint main(void) { return ANSWER; }\n'
    for header, edited in pairs({ ["made.h"] = "../include/answer.def", ["answer.def"] = "../include/answer.def" }) do
      local p = project.new({
        ["main.c"] = main:format(header),
        [edited] = "#define ANSWER 2\n",
        Makefile = project.RULES:gsub("%-O2", "-O2 -I../include")
          .. "main.o: made.h\nmade.h: ; cat $(OUTSIDE)/answer.def >$@\n"
          .. project.INCLUDES,
      })
      local tune = ("PEAK_OBJECTIVE=size PEAK_FLAGS=-DLEAN OUTSIDE=%s/include"):format(p.top)
      assert.equal("wrong_output", p:tune(tune).rejected[1].reason)
      p:write(edited, "#define ANSWER 1\n")
      assert.same({ "-DLEAN" }, p:tune(tune).flags, header)
    end
  end)
end)
