local cores = require("support.cores")
local json = require("dkjson")
local project = require("support.project")

local SPIN = [[
#include <stdio.h>
static unsigned spin(unsigned x)
{
    for (unsigned i = 0; i < 8000; i++) {
        x = x * 1664525u + 1013904223u;
        __asm__ volatile("" : "+r"(x));
    }
    return x;
}
]]

local function single(source)
  local rules = "CFLAGS = -O2 -pthread\nprog: main.o\n\t$(CC) $(CFLAGS) -o $@ $^\n"
  return project.new({ ["main.c"] = SPIN .. source, ["work.c"] = false, Makefile = rules .. project.INCLUDES })
end

-- The sections and methods for which peak-consistency got ratings, AVG aside.
local function rated_rows(made)
  local rows = {}
  for _, row in ipairs(json.decode(made:read(".peak/consistency.json")).sections) do
    if row.rating ~= "avg" and row.windows[1].ratings > 0 then
      table.insert(rows, row.name .. " " .. row.rating)
    end
  end
  table.sort(rows)
  return rows
end

describe("the consultant", function()
  after_each(project.remove_all)

  it("refuses a forced method where the time is in one long call", function()
    local result = project.new():run("make peak-tune PEAK_FLAGS=-DFAST PEAK_RATING=rbr")
    assert.are_not.equal(0, result.status)
    assert.matches(
      "PEAK_RATING=rbr does not apply: work is no section: called only 1 time, and none of its loops",
      result.output
    )
  end)

  it("takes the loop of a long call for a section, and finds its context", function()
    local made = single([[
int main(int argc, char **argv)
{
    unsigned x = 1, rounds = 8000 * argc;
    for (int step = 0; step < 2000; step++, rounds ^= 1024)
        for (unsigned i = 0; i < rounds; i++) {
            x = x * 1664525u + 1013904223u;
            __asm__ volatile("" : "+r"(x));
        }
    printf("%u\n", x);
}
]])
    local before = made:listing()
    assert.matches("^main_loop_14 %(main.c%): CBR.* 2000 calls.*rounds=8000", made:must("make -s peak-sections").stdout)
    assert.matches("main_loop_14 %(rounds=%d+%) +CBR", made:must("make -s peak-consistency PEAK_RATING=cbr").stdout)
    local contexts = {}
    for _, row in ipairs(json.decode(made:read(".peak/consistency.json")).sections) do
      contexts[row.context] = row.windows[5].ratings
      assert.near(0, row.windows[1].mean, 1e-9) -- the ideal rating is the mean of all
    end
    assert.same({ ["rounds=8000"] = 6, ["rounds=6976"] = 6 }, contexts)
    assert.equal(before, made:listing())
  end)

  it("puts versions of C++ side by side, with templates, virtual calls and exceptions", function()
    local header = [[
struct Source { virtual unsigned next(unsigned x) { return x + 1; } };
inline unsigned &calls() { static unsigned count; return count; }
template <int N> __attribute__((noinline)) unsigned spin(unsigned x)
{
    for (int i = 0; i < N; i++) { x = x * 1664525u + 1013904223u; __asm__ volatile("" : "+r"(x)); }
    return x + calls()++;
}
struct Mixer : Source { Mixer(); unsigned next(unsigned) override; unsigned salt; };
]]
    local made = project.new({
      ["mixer.h"] = header,
      ["mixer.cc"] = [[
#include "mixer.h"
Mixer::Mixer() : salt(3) {}
unsigned Mixer::next(unsigned x) { try { if (x % 99 == 0) throw 1; } catch (int) { x++; } return spin<60000>(x) + salt; }
]],
      ["prog.cc"] = [[
#include "mixer.h"
extern "C" int printf(const char *, ...);
namespace { unsigned stir(unsigned x) { return spin<60000>(x) ^ spin<20000>(x); } }
int main() { Source *s = new Mixer; unsigned x = 1; for (int i = 0; i < 200; i++) x = stir(s->next(x)); printf("%u\n", x); }
]],
      Makefile = "CXXFLAGS = -O2\nprog: prog.o mixer.o\n\t$(CXX) -o $@ $^\n" .. project.INCLUDES,
    })
    made:must("make peak-consistency PEAK_RATING=mbr PEAK_SECTIONS='Mixer::next prog.cc:stir'")
    assert.same({ "Mixer::next mbr", "stir mbr" }, rated_rows(made))
  end)

  it("re-executes Fortran whose modules are in a folder of their own, and writes none there", function()
    local made = project.new({
      ["mods/.keep"] = "",
      ["mixer.f90"] = [[
module mixer
  integer :: calls = 0
contains
  subroutine mix(values)
    real, intent(inout) :: values(:)
    integer, save :: turn = 0
    integer :: i
    do i = 2, size(values)
      values(i) = values(i - 1) / 2 + mod(i + turn, 3)
    end do
    turn = turn + 1
    calls = calls + 1
  end subroutine
end module
]],
      ["prog.f90"] = "use mixer\nreal :: v(60000) = 1\ndo i = 1, 200\ncall mix(v)\nend do\nprint *, sum(v), calls\nend\n",
      Makefile = "prog: prog.o mixer.o\n\tgfortran -o $@ $^\nprog.o: mixer.o\n%.o: %.f90\n\tgfortran -O2 -Jmods -c $<\n"
        .. project.INCLUDES,
    })
    local before = made:listing()
    assert.matches("^mix %(mixer.f90%): MBR", made:must("make -s peak-sections").stdout)
    made:must("make peak-consistency PEAK_RATING=rbr")
    assert.same({ { "mix rbr" }, before }, { rated_rows(made), made:listing() })
  end)

  it("does not re-execute a section that writes on every call", function()
    local made = single([[
static unsigned report(unsigned x) { x = spin(x); printf("%u\n", x); fflush(stdout); return x; }
int main(void) { unsigned x = 1; for (int i = 0; i < 1000; i++) x = report(x); }
]])
    local result = made:run("make peak-tune PEAK_FLAGS=-O1 PEAK_RATING=rbr")
    assert.matches("rbr does not apply: report gave too few samples; a call that makes a system call", result.output)
  end)

  it("leaves threads to whole runs", function()
    cores.use_all()
    local made = single([[
#include <pthread.h>
static void *run(void *x) { for (int i = 0; i < 1000; i++) *(unsigned *)x = spin(*(unsigned *)x); return x; }
int main(void)
{
    unsigned a = 1, b = 2;
    pthread_t other;
    pthread_create(&other, 0, run, &a);
    run(&b);
    pthread_join(other, 0);
    printf("%u\n", a + b);
}
]])
    assert.matches("%(WHL%): several threads", made:must("make peak-sections").stdout)
  end)

  it("finds an inlined section that recurses and is left by longjmp, and gives its consistency", function()
    local made = single([[
#include <setjmp.h>
static jmp_buf out;
static unsigned state = 1;
static void descend(int depth)
{
    state = spin(state);
    if (state % 50 == 0)
        longjmp(out, 1);
    if (depth > 0)
        descend(depth - 1);
    state++;
}
int main(void)
{
    for (volatile int i = 0; i < 1500; i++)
        if (!setjmp(out))
            descend(2);
    printf("%u\n", state);
}
]])
    assert.matches("^descend %(main.c%): [MR]BR", made:must("make -s peak-sections").stdout)
    made:must("make peak-consistency PEAK_RATING=rbr")
    local row = json.decode(made:read(".peak/consistency.json")).sections[1]
    assert.same({ "descend", "rbr", 10 }, { row.name, row.rating, row.windows[1].size })
    assert.is_true(row.windows[1].ratings > 1)
    assert.matches("Did you mean spin%?", made:run("make peak-sections PEAK_SECTIONS=spim").output)
    assert.matches("^spin %(main.c%)", made:must("make -s peak-sections PEAK_SECTIONS=main.c:spin").stdout)
  end)
end)
