-- The section rater by itself, on real programs: a script takes the place of `make peak-sections`.
local json = require("dkjson")
local project = require("support.project")

local DRIVER = [[
#!/usr/bin/env lua5.4
if arg[2] ~= "peak-sections" then
  os.exit(0)
end
package.loaded["peak.command.sections"] = function(settings)
  local candidate, tablex = require("peak.toolchain.candidate"), require("pl.tablex")
  local budget = require("peak.tune.budget").new(settings.budget, { unlimited = true })
  local builder = require("peak.tune.observe")(settings, budget)
  local whole, runner, heat, journal = require("peak.tune.calibrate").all("sections", settings, builder, budget)
  BEFORE
  local rater = assert(require("peak.rate.section.rater").new(whole, builder, runner, heat, journal))
  function whole.rate(_, subjects)
    return tablex.imap(function()
      return { status = "unrated", detail = "left to whole runs" }
    end, subjects)
  end
  local function with(subject, ...)
    return candidate.with(subject, candidate.parse({ flags = { ... } }))
  end
  print(require("dkjson").encode((function()
    BODY
  end)()))
end
assert(loadfile(arg[1], "t", setmetatable({ arg = { [0] = arg[1], arg[2] } }, { __index = _G })))()
]]

-- `before` runs before the sections are found, and `body` after.
local function drive(made, arguments, body, before)
  made:write("../driver", (DRIVER:gsub("B%u+", { BODY = body, BEFORE = before or "" })))
  return (json.decode(made:must(("make -s peak-sections PEAK_LUA=%s/driver %s"):format(made.top, arguments)).stdout))
end

local SPIN = '#define SPIN(n) for (unsigned i = (n); i > 0; i--) __asm__ volatile("imul %0, %0" : "+r"(x))\n'
local MAIN_C = [[
#include <stdio.h>
unsigned work(unsigned);
int main(void)
{
    unsigned sum = 0;
    for (int i = 0; i < 4000; i++)
        sum += work(i);
    printf("%u\n", sum);
}
]]

describe("versions of a section", function()
  after_each(project.remove_all)

  it("are rated alike if only their place in a cache line differs, and a long run ends early", function()
    local work = SPIN
      .. [[
#ifndef NOPS
#define NOPS 0
#endif
#define TEXT(n) #n
#define SKIP(n) __asm__ volatile(".fill " TEXT(n) ", 1, 0x90")
unsigned work(unsigned x)
{
    unsigned long here;
    SKIP(NOPS);
    __asm__ volatile("lea 0(%%rip), %0" : "=r"(here));
#ifdef FAST
    SPIN(here & 48 ? 1000 : 3000);
#else
    SPIN(here & 48 ? 4000 : 12000);
#endif
    return 1;
}
]]
    local made = project.new({ ["work.c"] = work, ["main.c"] = MAIN_C })
    local calls = drive(
      made,
      "PEAK_RATING=avg PEAK_SECTIONS=work",
      [[
      local program, calls = require("peak.rate.section.program"), {}
      local run = program.run
      function program.run(...)
        local ran, recording = run(...)
        table.insert(calls, recording.traces[0].calls)
        return ran, recording
      end
      local function by_sections(...)
        rater:rate(tablex.imap(function(flag)
          return with({}, flag)
        end, { ... }), {}, { runs = 1 })
      end
      by_sections("-DNOPS=16", "-DNOPS=32", "-DNOPS=48")
      require("peak.rate.section.schedule").LONG_RUN_S = 0
      by_sections("-DFAST")
      rater.consultation.sections[1].methods = { "rbr" }
      by_sections("-DNOPS=80")
      return calls
    ]]
    )
    -- At one placement, a version with more nops would be three times faster or slower than the reference.
    local records = made:journal("section_rating")
    for i, gain in ipairs({ 1, 1, 1, 4, 1 }) do
      assert.near(math.log(gain), select(2, next(records[i].parts)).log_ratio, math.log(1.5))
    end
    assert.same({ 3, 4000 }, { #calls, calls[1] })
    assert.is_true(calls[2] < 1000 and calls[3] < 4000)
  end)

  it("are profiled for their contexts in the first part of a long run, and rated there", function()
    local work = SPIN
      .. "#ifndef LOAD\n#define LOAD 8000\n#endif\nunsigned work(unsigned x)\n{\n    SPIN(LOAD);\n    return 1;\n}\n"
    local made = project.new({ ["work.c"] = work, ["main.c"] = MAIN_C })
    local samples, gain = table.unpack(drive(
      made,
      "PEAK_RATING=cbr PEAK_SECTIONS=work",
      [[
      local rating = rater:rate({ with({}, "-DLOAD=2000") }, {}, { runs = 1 })[1]
      return { rater.consultation.sections[1].findings.contexts[1].samples, rating.log_ratio }
    ]],
      'require("peak.rate.section.schedule").LONG_RUN_S = 0'
    ))
    assert.equal(1200, samples)
    assert.is_true(gain > math.log(2), gain)
  end)

  it("are eliminated for each function of a file on its own, in the same runs", function()
    local work = SPIN
      .. [[
#ifndef A
#define A 0
#endif
#ifndef B
#define B 0
#endif
unsigned first(unsigned x) { SPIN(4000 * (1 + 3 * A) * (2 - B)); return 1; }
unsigned second(unsigned x) { SPIN(4000 * (1 + 3 * B) * (2 - A)); return 2; }
]]
    local main = MAIN_C:gsub("unsigned work", "unsigned first(unsigned), second")
      :gsub("work%(i%)", "first(i) + second(i)")
    local found = drive(
      project.new({ ["work.c"] = work, ["main.c"] = main }),
      "PEAK_RATING=cbr PEAK_SECTIONS='first second' PEAK_FLAGS='-DA -DB'",
      [[
      local space = require("peak.tune.levers").open(settings, builder, heat)({})
      local brief = { factors = space.factors, floor = {}, functions = rater:by_function(), lead = print }
      brief.rater = require("peak.rate.guard").new(whole, print)
      local found, rate_apart = {}, brief.functions.rate_apart
      function brief.functions.rate_apart(batch, references)
        for tuned, subject in pairs(references) do
          found[tuned.name] = candidate.describe(subject)
        end
        return rate_apart(batch, references)
      end
      require("peak.search.ie")(brief)
      found.runs = rater.sampler.ledger.runs
      return found
    ]]
    )
    assert.same({ "-DB", "-DA" }, { found.first, found.second })
    assert.is_true(found.runs <= 4) -- two rounds, of one run or two
  end)

  it("run only in the sections that can call the file that differs", function()
    local function source(name, body)
      local head = SPIN .. "#ifndef LOAD\n#define LOAD 8000\n#endif\nunsigned inner(unsigned);\n"
      return ("%sunsigned %s(unsigned x)\n{\n    %s\n}\n"):format(head, name, body)
    end
    local made = project.new({
      Makefile = project.RULES:gsub("work%.o", "outer.o inner.o apart.o") .. project.INCLUDES,
      ["outer.c"] = source("outer", "SPIN(2000);\n    return inner(x) + 1;"),
      ["inner.c"] = source("inner", "SPIN(LOAD);\n    return 1;"),
      ["apart.c"] = source("apart", "SPIN(LOAD);\n    return 2;"),
      ["main.c"] = MAIN_C:gsub("unsigned work", "unsigned outer(unsigned), apart")
        :gsub("work%(i%)", "outer(i) + apart(i)"),
    })
    local lineups = drive(
      made,
      "PEAK_RATING=rbr PEAK_SECTIONS='outer apart'",
      [[
      local program, lineups = require("peak.rate.section.program"), {}
      local run = program.run
      function program.run(runner, id, workload, script, ...)
        for _, section in ipairs(rater.consultation.sections) do
          lineups[section.name] = script.orders[section.number].lineup
        end
        return run(runner, id, workload, script, ...)
      end
      local fast = { "-DLOAD=500" }
      rater:sample(tablex.imap(candidate.parse, {
        { files = { ["inner.c"] = fast } },
        { files = { ["apart.c"] = fast } },
        { flags = fast },
      }), {}, 1)
      return lineups
    ]]
    )
    assert.same({ outer = { 1, 2 }, apart = { 1, 3 } }, lineups)
    local gains = {}
    for i, record in ipairs(made:journal("section_rating")) do
      gains[i] = {}
      for part, eval in pairs(record.parts) do
        gains[i][part:match(":(%l+)")] = eval.log_ratio
      end
    end
    assert.is_true(gains[1].outer > math.log(2) and gains[2].apart > math.log(2))
    assert.same({ 0, 0 }, { gains[1].apart, gains[2].outer })
    assert.same({ outer = gains[1].outer, apart = gains[2].apart }, gains[3])
  end)

  it("are compiled by the wrapper: with the profile, for this CPU, and beside a choice for the link", function()
    local work = SPIN
      .. [[
unsigned work(unsigned x)
{
#if defined FAST && defined __SSE3__
    SPIN(2000);
#else
    SPIN(8000);
#endif
    return 1;
}
]]
    local found = drive(
      project.new({ ["work.c"] = work, ["main.c"] = MAIN_C }),
      "PEAK_RATING=cbr PEAK_ALLOW='pgo native'",
      [[
      local untrained = { require("peak.toolchain.choice").valued("profile") }
      local prepare = require("peak.tune.levers").preparer(builder, runner, journal, heat)
      local base = with(assert(prepare(with(untrained, "-march=native"))), "-Wl,-O1")
      local compiled = require("peak.rate.section.versions").compile(builder, rater.consultation, { base }, base)
      return {
        ratings = rater:rate({ with(base, "-DFAST"), with(base, "-Wl,-z,now") }, base, { runs = 1 }),
        code = table.concat(compiled[1].by_section[0].templates),
      }
    ]]
    )
    assert.matches("%.section%s+%.text%.hot", found.code) -- where GCC puts a function that its counts show to be hot
    assert.is_true(found.ratings[1].log_ratio > math.log(1.1))
    assert.equal("left to whole runs", found.ratings[2].detail)
  end)
end)
