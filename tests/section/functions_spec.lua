local attribute = require("peak.toolchain.attribute")
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local functions = require("peak.search.functions")
local project = require("support.project")

describe("the search for each function", function()
  local flags = {}
  for order, flag in ipairs({ "-fa", "-fb", "-fc", "-fidle" }) do
    flags[order] = choice.flag(flag, { order = order })
  end

  -- A rater of functions whose `effects` add up.
  local function scripted(list)
    local rater = { functions = list, width = 24, runs = 0 }
    local function gain(tuned, subject)
      local sum = 0
      for _, made in ipairs(functions.in_force(subject, tuned.file)) do
        sum = sum + (tuned.effects[made.id] or 0.002)
      end
      return sum
    end
    function rater.promising()
      return flags
    end
    function rater.rate(batch, reference)
      local results = {}
      for i, subject in ipairs(batch) do
        results[i] = {}
        for _, tuned in ipairs(list) do
          results[i][tuned] = { log_ratio = gain(tuned, subject) - gain(tuned, reference), std_error = 0.004 }
        end
      end
      rater.runs = rater.runs + 1
      return results
    end
    return rater
  end

  local f = { name = "f", file = "x.c", share = 0.4, effects = { ["-fa"] = -0.2, ["-fb"] = 0.2, ["-fc"] = 0.1 } }
  local g = { name = "g", file = "y.c", share = 0.4, effects = { ["-fa"] = 0.4, ["-fb"] = -0.3 } }
  local h = { name = "h", file = "y.c", share = 0.2, effects = { ["-fa"] = -0.1, ["-fb"] = 0.1 } }

  local function describe_wishes(wishes)
    local lines = {}
    for i, wish in ipairs(wishes) do
      lines[i] = wish.name .. " " .. attribute.spell(wish.add, wish.drop, "-O2"):match('%((".*")')
    end
    return lines
  end

  it("gives each file its best version, and names the function that wants another, in shared runs", function()
    local rater = scripted({ f, g, h })
    local joined, wishes = functions.search(rater, { flags[1] }, { "x.c", "y.c" })
    assert.equal("-fb (x.c) -fc (x.c) -fa (y.c)", candidate.describe(joined))
    assert.same({ 'g "-fa"', 'h "-fno-a", "-fb"' }, describe_wishes(wishes))
    assert.equal(3, rater.runs)
  end)

  it("leaves it all to attributes where files cannot have flags of their own", function()
    local joined, wishes = functions.search(scripted({ f, g }), { flags[1], flags[4] }, {})
    assert.equal("-fa -fidle", candidate.describe(joined))
    assert.same({ 'f "-fno-a", "-fb", "-fc"' }, describe_wishes(wishes))
  end)

  it("undoes a level or a -fno- flag in an attribute, and leaves out what none can hold", function()
    local drop = { choice.flag("-O3"), choice.flag("-fno-tree-pre"), choice.flag("-falign-loops=32") }
    local add = { choice.flag("--param=max-unroll-times=4"), choice.flag("-DFAST") }
    assert.equal('__attribute__((optimize("-O2", "-ftree-pre")))', attribute.spell(add, drop, "-O2"))
    assert.is_nil(attribute.spell(add, {}, "-O2"))
  end)
end)

describe("the patch of function attributes", function()
  after_each(project.remove_all)

  it("is offered when one flag helps one function of a file and hurts another, and applies", function()
    -- The compiler knows that x + 1 > x unless -fwrapv is given.
    local source = [[
#include <stdio.h>
#define SPIN(rounds) for (int i = 0; i < (rounds); i++) __asm__ volatile("imul %0, %0" : "+r"(idle))
static int likes(int x) { int idle = x; SPIN(__builtin_constant_p(x + 1 > x) ? 24000 : 4000); return x % 7; }
static int
hates(int x) { int idle = x; SPIN(__builtin_constant_p(x + 1 > x) ? 12000 : 48000); return x % 5; }
int main(int argc, char **argv)
{
    int sum = argc;
    for (int i = 0; i < 3000; i++)
        sum += likes(sum) + hates(sum);
    printf("%d\n", sum);
}
]]
    local made = project.new({ ["main.c"] = source, ["work.c"] = false })
    made:write("Makefile", "CFLAGS = -O2\nprog: main.o\n\t$(CC) -o $@ $^\n" .. project.INCLUDES)
    local result, output = made:tune("PEAK_FLAGS=-fwrapv PEAK_RATING=mbr PEAK_BUDGET=5m")
    assert.same({ "no_gain", source }, { result.verdict, made:read("main.c") }, output)
    assert.is_true(assert(result.patch, output).speedup > 1.3)
    made:must(output:match("to have them: ([^\n]*)") .. " && make")
    assert.equal(source:gsub("static int likes", '__attribute__((optimize("-fwrapv")))\n%0'), made:read("main.c"))
  end)
end)

describe("rating functions with little time left", function()
  it("compiles only the candidates that it can also run, and says so", function()
    local function sampled(left_s)
      local count, rater = 0, { consultation = { sections = {} }, whole = { clock = {} } }
      function rater.whole.clock.left()
        return left_s
      end
      function rater.batch_s(_, candidates)
        return 20 + 10 * candidates
      end
      rater.batch_within = require("peak.rate.section.rater").batch_within
      function rater.sample(_, batch)
        count = #batch
        return {}
      end
      require("peak.progress").notes = {}
      require("peak.rate.section.functions").rater(rater).rate({ {}, {}, {} }, {})
      return { count, table.concat(require("peak.progress").notes):match("no time") }
    end
    assert.same({ { 3 }, { 2, "no time" }, { 0, "no time" } }, { sampled(50), sampled(45), sampled(25) })
  end)
end)
