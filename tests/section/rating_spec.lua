-- Sections through make. -DFAST makes the section four times faster; the limits are far looser,
-- since a busy machine shrinks the share of so short a run that the section seems to have.
local project = require("support.project")

local WORK_C = [[
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>
static unsigned history[64];
#ifdef EXTRA
static volatile unsigned extra;
#endif
static unsigned spin(unsigned rounds)
{
    unsigned repeats = 4, x = 0;
#if defined FAST || defined WRONG
    repeats = 1;
#endif
#ifdef CRASH
    *(volatile int *)0 = 0;
#endif
#ifdef HANG
    for (;;) __asm__ volatile("");
#endif
#ifdef EXTRA
    extra++;
    repeats *= 2; /* so that no luck can make it pay */
#endif
    while (repeats--) {
        x = 1;
        for (unsigned i = 0; i < rounds; i++) {
            x = x * 1664525u + 1013904223u;
            __asm__ volatile("" : "+r"(x));
        }
    }
#ifdef WRONG
    x++;
#endif
    return x;
}
double work(unsigned rounds, double scale, int a, int b, int c, int d, int e, int on_stack, ...)
{
    static unsigned calls;
    va_list more;
    va_start(more, on_stack);
    double last = va_arg(more, double);
    va_end(more);
    history[++calls % 64] += spin(rounds) % 1000;
    return scale * history[calls % 64] + a + b + c + d + e + on_stack + last;
}
]]

local function main_c(rounds, more)
  return ([[
#include <stdio.h>
double work(unsigned, double, int, int, int, int, int, int, ...);
int main(void)
{
    double sum = 0;
    for (int i = 0; i < 2000; i++) {
        sum += work(%s, 0.5, 1, 2, 3, 4, 5, i, 0.25);
        %s
    }
    printf("%%.2f\n", sum);
}
]]):format(rounds, more or "")
end

local function with_sections(rounds, more)
  return project.new({ ["work.c"] = WORK_C, ["main.c"] = main_c(rounds, more) })
end

local function gain_of(made, flags)
  for _, record in ipairs(made:journal("section_rating")) do
    if record.flags == flags then
      return math.exp(record.log_ratio)
    end
  end
end

describe("rating by sections", function()
  after_each(project.remove_all)

  for method, rounds in pairs({ cbr = "i % 2 ? 4000 : 2000", mbr = "2000 + i", avg = "3000" }) do
    it("finds a planted gain by " .. method, function()
      local made = with_sections(rounds)
      local result = made:tune("PEAK_FLAGS=-DFAST PEAK_SEARCH=be PEAK_RATING=" .. method)
      assert.same({ "improved", { "-DFAST" } }, { result.verdict, result.flags })
      assert.same(
        { "work", "work.c", method },
        { result.sections[1].name, result.sections[1].file, result.sections[1].rating }
      )
      assert.is_true(gain_of(made, "-DFAST") > 1.1)
      assert.equal(method == "cbr" and "-DFAST" or nil, ((result.sections[1].winners or {})[2] or {}).flags)
      assert.is_nil(made:must("make -s && nm prog").stdout:find("peak"))
    end)
  end

  it("goes from method to method as each is imprecise, does not fit, or is contradicted by whole runs", function()
    -- The analysis cannot see this loop, whose length spans a factor of 256.
    local hidden = [[
double work(unsigned rounds, double scale, int a, int b, int c, int d, int e, int on_stack, ...)
{
#ifdef FAST
    rounds /= 4;
#endif
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds));
    return scale + a + b + c + d + e + on_stack;
}
]]
    -- What -DFAST saves in the section, it loses three times over outside.
    local outside = '\n#ifdef FAST\nfor (int j = 0; j < 60000; j++) __asm__ volatile("");\n#endif\n'
    local main = main_c("400u << (i * i * 2654435761u >> 16) % 9", outside)
    local result, output =
      project.new({ ["work.c"] = hidden, ["main.c"] = main }):tune("PEAK_FLAGS=-DFAST PEAK_SECTIONS=work")
    assert.matches("CBR did not converge on work; going on to MBR", output)
    assert.matches("MBR does not fit %(VAR [%d.]+%) on work; going on to RBR", output)
    -- On a quiet machine whole runs contradict RBR; on a busy one it does not get that far.
    assert.matches("RBR di[^\n]* on work; going on to WHL", output)
    assert.same({ "no_gain", "whl" }, { result.verdict, result.sections[1].rating })
  end)

  it("times no version again when a run is resumed", function()
    local made, arguments = with_sections("3000"), "PEAK_FLAGS=-DFAST PEAK_SEARCH=be PEAK_RATING=cbr"
    made:tune(arguments)
    local journal, rated = made:read(".peak/journal.jsonl"), #made:journal("section_rating")
    local cut = assert(journal:match('^(.*\n)[^\n]*"search_cost"'))
    made:write(".peak/journal.jsonl", cut)
    made:must("rm peak-flags.mk")
    assert.same({ "-DFAST" }, made:tune(arguments).flags)
    assert.is_true(rated > 0)
    assert.same({ 2, rated }, { #made:journal("start"), #made:journal("section_rating") })
  end)

  it("repeats no output under RBR, and loses only the versions that fail", function()
    local made = with_sections("3000", 'if (i % 150 == 0) { printf("%d\\n", i); fflush(stdout); }')
    local result, output =
      made:tune("PEAK_FLAGS='-DFAST -DCRASH -DHANG -DWRONG -DEXTRA' PEAK_SEARCH=random PEAK_RATING=rbr")
    local reasons = {}
    for _, rejection in ipairs(result.rejected) do
      reasons[table.concat(rejection.flags, " ")] = rejection.reason
    end
    assert.same({ ["-DCRASH"] = "crashed", ["-DHANG"] = "timed_out", ["-DWRONG"] = "wrong_output" }, reasons)
    assert.same({ "-DFAST" }, result.flags)
    assert.is_true(gain_of(made, "-DFAST") > 1.1)
    assert.matches("static data differ", output)
    assert.same({}, made:processes())
  end)
end)
