-- The search on real builds. Sizes are exact, so nothing here depends on timing.
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

local WORK_C = [[
#ifndef SMALL
__attribute__((used)) static const char ballast[20000] = {1};
#endif
#ifndef SMALLER
__attribute__((used)) static const char more_ballast[10000] = {1};
#endif
unsigned work(unsigned rounds) { return rounds; }
]]

local LEVER = [[
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
return {
  names = { "diet" },
  offer = function()
    return { factor.new("-DSMALL", "diet", factor.STRONG, "leaves the ballast out") }
  end,
  needed = function(subject)
    return require("pl.tablex").find(candidate.words(subject), "-DSMALL") and "diet"
  end,
}
]]

local function new(includes)
  local settings = "PEAK_OBJECTIVE = size\nPEAK_TIMING = auto\n"
  return project.new({ ["work.c"] = WORK_C, Makefile = project.RULES .. settings .. (includes or project.INCLUDES) })
end

describe("tuning again", function()
  after_each(project.remove_all)

  it("takes out a committed flag that PEAK_EXCLUDE names, and keeps the other", function()
    local p, flags = new(), "PEAK_FLAGS='-DSMALL -DSMALLER' "
    local first = p:tune(flags)
    assert.same({ "-DSMALL", "-DSMALLER" }, first.flags)
    for _, part in ipairs(first.contributions) do
      assert.is_true(part.interval[1] > 1.3, part.flag)
    end
    local second, output = p:tune(flags .. "PEAK_EXCLUDE=-DSMALL")
    assert.same({ "improved", { "-DSMALLER" } }, { second.verdict, second.flags })
    expect.contains(output, "now rules out -DSMALL")
  end)
end)

describe("a variant", function()
  after_each(project.remove_all)

  it("can link a tool that the build makes from the program's objects, runs and removes", function()
    local rules = "CFLAGS = -O2\nprog: main.o work.o table ; $(CC) $(CFLAGS) -o $@ main.o work.o\n"
      .. "table: main.o work.o ; $(CC) $(CFLAGS) -o tool $^ && ./tool 1 >$@ && rm tool\n"
    local p = project.new({ Makefile = rules .. project.INCLUDES })
    local compared = p:must("make peak-compare PEAK_OBJECTIVE=size PEAK_TIMING=auto PEAK_SET_counted=-fprofile-arcs")
    expect.contains(compared.stdout, "worse")
  end)
end)

describe("a winner with a profile", function()
  after_each(project.remove_all)

  it("is checked, confirmed and proved without compiling it again", function()
    -- The metric rewards the profile, which changes the code of work.c, so that nothing is timed.
    local p = project.new({
      ["../bin/as"] = '#!/bin/sh\ngrep -hs "file.*work.c" -- "$@" >>"$LOG"\nexec /usr/bin/as "$@"\n',
      ["reward.sh"] = "cat >/dev/null; objdump -dj .text prog | sed -n '/<work>:/,/^$/p' | wc -l\n",
    })
    local settings = "PEAK_ALLOW=pgo PEAK_SEARCH=none PEAK_EXCLUDE='-O% -flto%' PEAK_FLAGS=-g0 PEAK_WRITABLE=.. "
      .. "PEAK_OBJECTIVE=max-metric PEAK_METRIC='sh reward.sh' PEAK_TIMING=auto"
    p:must(('LOG=%s/log PATH="%s/bin:$PATH" make peak-tune %s 2>>../log'):format(p.top, p.top, settings))
    assert.is_true(p:exists("peak-profile"), p:read("../log"))
    local searching, shipping = p:read("../log"):match("peak: searching(.-)peak: checking(.*)peak: rating each")
    expect.contains(searching, '"work.c"')
    expect.lacks(shipping, '"work.c"')
  end)
end)

describe("a lever that is added as one file", function()
  after_each(project.remove_all)

  it("is offered, tried, shipped and reported, and goes when it is no longer allowed", function()
    local p = new("PEAK_RUN = ./prog\ninclude ../peak/peak.mk\n-include peak-flags.mk\n")
    local root = shell.quote(shell.root)
    p:must(
      ("mkdir ../peak && cp -R %s/lua %s/peak.mk %s/VERSION ../peak && ln -s %s/build ../peak"):format(
        root,
        root,
        root,
        root
      )
    )
    p:write("../peak/lua/peak/toolchain/levers/diet.lua", LEVER)
    expect.contains(p:must("make peak-help").stdout, "diet")

    local result, output = p:tune("PEAK_ALLOW=diet PEAK_SEARCH=none PEAK_EXCLUDE='-O% -flto%'")
    assert.same({ "-DSMALL" }, result.flags)
    expect.contains(output, "diet kept", "this will take about 10m")
    expect.contains(p:must("make PEAK_VERBOSE=1").output, "-DSMALL")
    assert.is_true(result.variants <= 2, result.variants)

    assert.equal("no_gain", p:tune("PEAK_ALLOW=none PEAK_SEARCH=none PEAK_EXCLUDE='-O% -flto%'").verdict)
    expect.lacks(p:read("peak-flags.mk"), "-DSMALL")
  end)
end)
