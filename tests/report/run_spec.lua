-- The report of real runs.
local cores = require("support.cores")
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")
local xml = require("pl.xml")

local function commands(p, make)
  p:must(make .. " peak-report")
  local found = {}
  for reason, command in p:read(".peak/report.html"):gmatch('badge worse">(.-)<.-"reproduce">(.-)</pre>') do
    found[reason] = xml.xml_unescape(command)
  end
  return found
end

describe("the report of a real run", function()
  after_each(project.remove_all)

  it("gives the times, and says which function gained and why", function()
    cores.use_all()
    local p = project.new({
      ["main.c"] = "#include <stdio.h>\nunsigned char cells[4096];\nvoid add(int, int);\nint main(void) {\n"
        .. '    for (int i = 0; i < 10000; i++) add(4093, i);\n    printf("%d", cells[9]);\n}\n',
      ["work.c"] = "extern unsigned char cells[];\nvoid add(int count, int step) {\n"
        .. "    for (int i = 0; i < count; i++) cells[i] += step;\n}\n",
      Makefile = project.RULES:gsub("O2", "O1") .. project.INCLUDES,
    })
    local result, printed = p:tune("PEAK_FLAGS=-O3 PEAK_REF=./prog")
    assert.near(result.speedup, result.before.seconds / result.after.seconds, 0.01)
    local hottest = result.functions[1]
    assert.same({ "add", { vectorises = { "work.c:3" } } }, { hottest.name, hottest.changes })
    assert.is_true(hottest.before.seconds > 2 * hottest.after.seconds)
    local headline = assert(printed:match("peak: (improved: [%d.]+ ms %-> [%d.]+ ms, .-on the reference input[^\n]*)"))
    expect.contains(p:read(".peak/summary.md"), headline, "now vectorised at work.c:3", "PEAK_FLAGS=-O3")
    expect.contains(p:read(".peak/summary.md"), "- Compiler: gcc version", "- CPU: ", "| `PEAK_REF` | `./prog` |")
    local header = p:read("peak-flags.mk")
    assert.near(result.reference.speedup, tonumber(header:match("([%d.]+) %b() on the reference input")), 0.001)
    local settings = require("peak.deliver.read")(p.dir .. "/peak-flags.mk").settings
    assert.same({ "PEAK_FLAGS=-O3 PEAK_TIMING=shared PEAK_BUDGET=90s" }, settings)
    p:must("make peak-report")
    expect.contains(p:read(".peak/report.html"), "now vectorised at work.c:3")
  end)

  it("has commands that reproduce each kind of failure", function()
    -- Only the exact text of QUOTED, with its space, quote, dollar and hash, changes the output.
    local p = project.new({
      ["main.c"] = '#include <string.h>\n#ifndef QUOTED\n#define QUOTED ""\n#endif\n'
        .. project.MAIN_C:gsub("    return 0;", [[    puts(strcmp(QUOTED, "it's $x #1") ? "" : "planted");%0]]),
      Makefile = project.RULES .. [[
PEAK_FLAGS = -DBREAK -DCRASH -DFAST '-DQUOTED="it'\''s $$x \#1"'
PEAK_RUN = ./prog
PEAK_TIMING = shared
PEAK_BUDGET = 90s
PEAK_CHECK = $(MAKE) check
check: prog
	@if cmp -s work.o fast.ref; then echo planted check failure; exit 1; fi
]],
    })
    p:must("ln -s " .. shell.quote(shell.root) .. " ../peak")
    p:must("cc -O2 -DFAST -c work.c -o fast.ref")
    local make = "make -f Makefile -f ../peak/peak.mk"
    local _, printed = p:tune("", make)
    local _, lines = p:read(".peak/journal.jsonl"):gsub("\n", "")
    assert.equal(lines, #require("peak.journal").latest(p.dir .. "/.peak"), "the reader refused a sound record")
    local found = commands(p, make)
    expect.contains(xml.xml_unescape(p:read(".peak/report.html")), printed:match("peak: (no gain: [^\n]*)"))
    expect.contains(p:must(found["build failed"]).stdout, "build_failed", "planted build failure")
    expect.contains(p:must(found["crashed"]).stdout, "crashed")
    expect.contains(p:must(found["wrong output"]).stdout, "wrong_output", "planted")
    local check = p:run(found["check failed"])
    assert.equal(2, check.status)
    expect.contains(check.stdout, "planted check failure")
    p:must((found["check failed"]:gsub("PEAK_SET_bad=%-DFAST", "PEAK_SET_bad=-DSLOW")))
  end)

  it("reproduces a hang and a failing profile under the user's own make options", function()
    -- The workload prints whether its program was built with a profile.
    local planted = "override CFLAGS += -frecord-gcc-switches\nPEAK_RUN = ./prog; grep -c fprofile-use prog; true\n"
    local p = project.new({ Makefile = false, ["build.mk"] = project.RULES .. planted .. project.INCLUDES })
    p:tune("PEAK_FLAGS=-DHANG PEAK_ALLOW=pgo", "cd .. && make -C project -f build.mk")
    local found, fragment = commands(p, "make -f build.mk"), p:read("peak-flags.mk")
    expect.contains(p:must("cd .. && " .. found["timed out"]).stdout, "timed_out")
    expect.contains(p:must("cd .. && " .. found["wrong output"]).stderr, "dropping -fprofile-use: wrong output")
    assert.equal(fragment, p:read("peak-flags.mk"))
    assert.same(found, commands(p, "make -f build.mk"))
  end)

  it("can be made while peak-tune holds the lock, and after it is killed", function()
    local p = project.new()
    p:must([[
      setsid make peak-tune >log 2>&1 &
      for _ in $(seq 600); do grep -qs '"kind":"level"' .peak/journal.jsonl && break; sleep 0.1; done
      make peak-report && mv .peak/report.html during.html
      kill -9 -$! && printf '{"format":1,"kind":"be' >>.peak/journal.jsonl && make peak-report]])
    for _, page in ipairs({ "during.html", ".peak/report.html" }) do
      expect.contains(p:read(page), "No verdict yet", "./prog", "work.c", "Both builds of a pair ran at once")
    end
  end)
end)
