-- Each row of the table of hazards in docs/correctness.md: what a choice could change that no workload shows.
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

local BY_SIZE = "PEAK_OBJECTIVE=size PEAK_TIMING=auto "
-- Only link-time optimisation can drop this from a program.
local BALLAST = "const char unused[30000] = {1};\n"
local PUTS = "int puts(const char *), printf(const char *, ...);\n"

local function new(rules, contents)
  contents.Makefile = "CFLAGS = -O2\nCXXFLAGS = -O2\nFFLAGS = -O2\n" .. rules .. "\n" .. project.INCLUDES
  contents["work.c"] = contents["work.c"] or false
  return project.new(contents)
end

-- Builds with those flags as a variant is built, and returns the folder.
local function variant(p, flags, more)
  return p:must(("make -s peak-build-x PEAK_SET_x='%s' %s"):format(flags, more or "")).stdout:match("([^\n]+)\n$")
end

local function linkage(file)
  return shell.tool("peak-linkage " .. shell.quote(file)).json[1]
end

-- Returns settings, and a statement for main(), that plant a gain where the C expression `marker` holds.
local function rewarding(marker)
  return (
    [[PEAK_OBJECTIVE=min-metric PEAK_TIMING=auto PEAK_FLAGS=-DNOTHING PEAK_FILTER='grep -v cost' ]]
    .. [[PEAK_METRIC="sed -n 's/^cost //p'" ]]
  ),
    ('printf("cost %%d\\n", %s ? 1 : 5);'):format(marker)
end

describe("link-time optimisation", function()
  after_each(project.remove_all)

  for _, cc in ipairs({ "gcc", "clang" }) do
    it("reaches into archives that hold plain and reproducible code, with " .. cc, function()
      local p = new("CC = " .. cc .. [[

prog: main.o libk.a thin.a ; $(CC) $(CFLAGS) -o $@ main.o -L . -lk thin.a
libk.a: a/part.o b/part.o ; rm -f $@; $(AR) qcs $@ $^
thin.a: last.o ; rm -f $@; $(AR) qcsT $@ $^]], {
        ["main.c"] = PUTS .. 'int a(void), b(void), c(void); int main(void) { printf("%d\\n", a() + b() + c()); }',
        ["a/part.c"] = "const char unused_a[30000] = {1}; int a(void) { return 1; }",
        ["b/part.c"] = "const char unused_b[30000] = {1}; int b(void) { return 20; }",
        ["last.c"] = BALLAST .. "int c(void) { return 300; }",
      })
      local result, output = p:tune(BY_SIZE .. "PEAK_FLAGS=-flto")
      assert.same({ "-flto" }, result.flags, output)
      assert.equal("321\n", p:must("make -s && ./prog").stdout)
      expect.lacks(p:must("nm prog").stdout, "unused")
      assert.is_false(linkage(p.dir .. "/libk.a").bytecode)
      p:must("mv libk.a first.a && touch a/part.c b/part.c && make -s && cmp libk.a first.a")

      -- An edit reaches the program, and so does an object that was changed after it was compiled.
      assert.equal("341\n", p:must("sed -i s/20/40/ b/part.c && make -s && ./prog").stdout)
      p:must("sed s/300/500/ last.c | " .. cc .. " -c -x c - -o last.o && make -s")
      assert.equal("541\n", p:must("./prog").stdout)
      assert.equal("4\n", p:must("find .peak-state/twins* -type f | wc -l").stdout)
    end)
  end

  it("confirms the program that ships where a link finds no twin of an object", function()
    local lean = "#ifndef LEAN\n__attribute__((used)) static " .. BALLAST .. "#endif\n"
    local p = new("prog: main.o libk.a ; $(CC) -o $@ main.o -Wl,libk.a\nlibk.a: k.o ; $(AR) rcs $@ $^", {
      ["main.c"] = lean .. "const char more[9000] = {1}; int k(void); int main(void) { return k(); }",
      ["k.c"] = lean:gsub("30000", "5000") .. "int k(void) { return 0; }",
    })
    local result, output = p:tune(BY_SIZE .. "PEAK_FLAGS='-flto -DLEAN'")
    assert.same({ "-flto", "-DLEAN" }, result.flags, output)
    assert.is_true(result.after.code_bytes < 5000, output)
  end)

  it("keeps the order of constructors and named sections, --wrap, symbol versions and wiping", function()
    local function registering(name)
      return ('void add(const char *); static int done = (add("%s"), 1);'):format(name)
    end
    local function entry(name)
      return ('__attribute__((used, section("table"))) static const char *entry = "%s";'):format(name)
    end
    local p = new(
      [[
all: prog libv.so
prog: main.o one.o two.o three.o four.o real.o wipe.o fixed.o rest.o ; $(CXX) -Wl,--wrap=real -o $@ $^
libv.so: v.c ; $(CC) $(CFLAGS) -shared -fPIC -Wl,--version-script=map -o $@ $<
fixed.o: CFLAGS += -ffixed-rbx
extra: five.o six.o add.o ; $(CXX) -o $@ $^]],
      {
        ["main.c"] = PUTS .. [[
extern const char *__start_table[], *__stop_table[];
int real(void), __real_real(void); void wipe(char *);
int __wrap_real(void) { return __real_real() + 1; }
int main(void) {
  for (const char **at = __start_table; at < __stop_table; at++) puts(*at);
  char key[8]; wipe(key);
  printf("%d\n", real());
}]],
        ["one.cc"] = registering("one")
          .. '\nextern "C" int puts(const char *); void add(const char *name) { puts(name); }',
        ["two.cc"] = registering("two"),
        ["three.c"] = entry("three"),
        ["four.c"] = entry("four"),
        ["five.cc"] = registering("five"),
        ["six.cc"] = registering("six"),
        ["add.cc"] = "#include <cstdio>\nvoid add(const char *name) { puts(name); }\nint main() {}",
        ["real.c"] = "int real(void) { return 1; }",
        ["wipe.c"] = "void wipe(char *key) { __builtin_memset(key, 0, 8); }",
        ["fixed.c"] = "int fixed(void) { return 1; }",
        ["rest.c"] = BALLAST,
        ["v.c"] = 'int old(void) { return 1; }\n__asm__(".symver old,api@V1");',
        map = "V1 { global: api; local: *; };",
      }
    )
    local result, output = p:tune(BY_SIZE .. "PEAK_FLAGS=-flto PEAK_GOAL=prog")
    assert.same({ "-flto" }, result.flags, output)
    expect.contains(output, "one.cc, two.cc, since their constructors", "four.c, three.c, since", "v.c, since")
    assert.equal("one\ntwo\nthree\nfour\n2\nfive\nsix\n", p:must("make -s all extra && ./prog && ./extra").stdout)
    expect.contains(p:must("nm prog && nm -D libv.so").stdout, " T wipe", " T fixed", "api@V1")
    expect.contains(p:must("make peak-list CFLAGS= CXXFLAGS=").stderr, "left untuned: four.c, three.c")
    local verify = "make peak-verify PEAK_GOAL=prog " .. BY_SIZE
    p:must(verify)
    p:write("rest.c", BALLAST .. PUTS .. '__attribute__((constructor)) static void start(void) { puts("rest"); }')
    expect.refusal(p:run(verify), "verify failed", "rest.o")
  end)

  it("may drop a library's unused function, with its call of one that a client can override", function()
    local p = new(
      "all: prog libdemo.so\nprog: main.o ; $(CC) -o $@ $<\nlibdemo.so: lib.c ; $(CC) $(CFLAGS) -shared -fPIC -o $@ $<",
      {
        ["main.c"] = BALLAST .. "int main(void) {}",
        ["lib.c"] = 'int api(void) { return 1; }\n__attribute__((visibility("hidden"))) int idle(void) { return api() + 1; }',
      }
    )
    local result, output = p:tune(BY_SIZE .. "PEAK_FLAGS=-flto")
    assert.same({ "-flto" }, result.flags, output)
  end)

  it("is refused where files disagree on a type, even if the project silences warnings", function()
    local p = new("prog: main.o other.o ; $(CXX) $(CXXFLAGS) -w -Werror -o $@ $^", {
      ["main.c"] = false,
      ["main.cc"] = "struct Point { int x; }; int size(Point *); Point here; int main() { return size(&here); }",
      ["other.cc"] = "extern " .. BALLAST .. "struct Point { float x, y; }; int size(Point *p) { return !p; }",
    })
    local result, output = p:tune(BY_SIZE .. "PEAK_FLAGS=-flto")
    assert.equal("no_gain", result.verdict, output)
    assert.matches("dropping %-flto[^\n]*disagree on a type[^\n]*Point", output)
  end)

  it("under Clang gets the -mllvm options at the link", function()
    local step = "x = x * %d + t[(x >> %d) & 255]; if (x & %d) t[x & 255]++;\n"
    local body = ""
    for i = 0, 13 do
      body = body .. step:format(2 * i + 3, i % 7 + 1, 1 << i)
    end
    local p = new("CC = clang\nprog: main.o big.o ; $(CC) $(CFLAGS) -o $@ $^", {
      ["main.c"] = "unsigned big(unsigned); int main(int n, char **v) { return big(n) + big(**v); }",
      ["big.c"] = "unsigned t[256]; unsigned big(unsigned x) {\n" .. body .. "return x; }",
    })
    expect.contains(p:must(("nm %s/prog"):format(variant(p, "-flto"))).stdout, " big")
    expect.lacks(p:must(("nm %s/prog"):format(variant(p, "-flto -mllvm -inline-threshold=2000"))).stdout, " big")
  end)
end)

describe("the last digits", function()
  after_each(project.remove_all)

  it("of Fortran do not come from libmvec, or from an inlined MATMUL, unless fast-math is allowed", function()
    local p = new("prog: main.o ; gfortran -o $@ $^\n%.o: %.f90 ; gfortran $(FFLAGS) -c $<", {
      ["main.c"] = false,
      ["main.f90"] = [[
use ieee_features
real(8), allocatable :: a(:), m(:, :)
a = [(i * 1d-4, i = 1, 1000 + command_argument_count())]
m = reshape(a, [3, 3])
a = exp(a)
print *, sum(a), matmul(m, m)
end]],
    })
    local function imports(...)
      return table.concat(linkage(variant(p, "-O3", ...) .. "/prog").imports, " ")
    end
    expect.lacks(imports(), "_ZGV")
    expect.contains(imports("PEAK_ALLOW=fast-math"), "_ZGV")
    expect.contains(imports("FFLAGS="), "_gfortran_matmul")
    expect.contains(p:must("make peak-list FFLAGS=-O3").stderr, "left untuned: main.f90", "libmvec")
  end)

  it("stay where the project's own build fuses, sets the rounding mode or keeps excess precision", function()
    local p = new("prog: main.o fused.o split.o mode.o copy.o ; $(CC) $(CFLAGS) -o $@ $^ -lm", {
      ["main.c"] = "int main(void) {}",
      ["fused.c"] = "#ifdef TUNED\nint was_tuned;\n#endif\ndouble fused(double a, double b) { return a * b + 1; }",
      ["split.c"] = "#ifndef TUNED\n__attribute__((noipa))\n#endif\nstatic double product(double a) { return a * a; }\n"
        .. "double split(double a) { return product(a) + 1; }",
      ["mode.c"] = "#include <fenv.h>\n#ifdef TUNED\nint was_tuned_too;\n#endif\nvoid up(void) { fesetround(FE_UPWARD); }",
      ["copy.c"] = "#ifdef TUNED\nint was_tuned_also;\n#endif\nunsigned long strlen(const char *s) { return *s != 0; }",
    })
    local own = "CFLAGS='-O2 -mfma'"
    local tree = variant(p, "-DTUNED", own)
    expect.lacks(p:must(("nm %s/prog"):format(tree)).stdout, "was_tuned")
    local code = p:must(("objdump -d %s/split.o"):format(tree)).stdout
    assert.same({ "vmulsd" }, { code:match("vmulsd"), code:match("vfm") or code:match("call") })
    expect.contains(
      p:must(("nm %s/prog"):format(variant(p, "-DTUNED", own .. " PEAK_TOLERANCE=1e-9"))).stdout,
      "was_tuned\n"
    )
    expect.contains(p:must("make peak-list CFLAGS='-O2 -m32'").stderr, "fused.c, split.c, since they keep excess")
  end)
end)

describe("the verdict", function()
  after_each(project.remove_all)

  it("lists the warnings that the choices bring, and no others", function()
    local p = new("prog: main.o ; $(CC) -o $@ $^", {
      ["main.c"] = "#warning old\n#ifdef LEAN\n#warning new\n#else\n" .. BALLAST .. "#endif\nint main(void) {}",
    })
    local _, output = p:tune(BY_SIZE .. "PEAK_FLAGS=-DLEAN")
    assert.matches("peak: improved.*new warning: main.c:3:2: warning: #warning new", output)
    expect.lacks(output, "#warning old")
  end)
end)

describe("an allocator", function()
  after_each(project.remove_all)

  it("keeps bad_alloc in a plugin, errno, and the refusal of what the machine cannot hold", function()
    local settings, cost = rewarding('dlsym(RTLD_DEFAULT, "mi_version")')
    local p = new(
      [[
all: prog plugin.so
prog: main.o ; $(CC) -o $@ $^
plugin.so: plugin.cc ; $(CXX) $(CXXFLAGS) -shared -fPIC -o $@ $<]],
      {
        ["main.c"] = "#include <dlfcn.h>\n#include <errno.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
          .. ("int main(int n, char **v) { %s\n"):format(cost)
          .. [[
  if (n == 1) return 0;
  for (int bits = 45; bits < 64; bits += 18) { errno = 0; void *p = malloc(1ul << bits); printf("%p %d\n", p, errno); }
  printf("%p\n", realloc(realloc(malloc(n), 99 * n), n - 2));
  ((void (*)(void))dlsym(dlopen("./plugin.so", RTLD_NOW), "run"))();
}]],
        ["plugin.cc"] = '#include <cstdio>\n#include <new>\nextern "C" void run() {\n'
          .. 'try { char *volatile p = new char[1ul << 56]; } catch (std::bad_alloc &) { puts("refused"); } }',
      }
    )
    local before = p:must("make -s && ./prog all | grep -v cost").stdout
    expect.contains(before, "refused")
    local result, output = p:tune(settings .. "PEAK_ALLOW=malloc PEAK_EXCLUDE='-O% -ljemalloc%'")
    assert.equal("mimalloc", result.malloc, output)
    assert.equal("cost 1\n" .. before, p:must("make -s && ./prog all").stdout)
    expect.contains(p:must("LD_PRELOAD=libc.so.6 ./prog all").stdout, "refused")
    expect.lacks(table.concat(linkage(p.dir .. "/plugin.so").needed, " "), "malloc")
  end)

  it("is not tried where the project has its own, or relies on the C library's", function()
    local p =
      new("prog: main.o ; $(CC) -o $@ $^ $(LIBS)", { ["main.c"] = "#include <malloc.h>\nint main(void) { CALL; }" })
    p:write("../quota.c", "void *malloc(unsigned long n) { return 0; }")
    p:must("cc -shared -fPIC -o ../libquota.so ../quota.c")
    local function listed(arguments)
      return p:must("make peak-list PEAK_ALLOW=malloc " .. arguments).stdout
    end
    expect.contains(listed("CPPFLAGS=-DCALL= LIBS='-L$(CURDIR)/.. -lquota'"), "libquota.so defines malloc")
    expect.contains(listed("CPPFLAGS=-DCALL='malloc_stats\\(\\)'"), "main.c uses malloc_stats")
    p:write("load.h", "#define MODE RTLD_DEEPBIND")
    expect.contains(listed("CPPFLAGS=-DCALL="), "load.h uses RTLD_DEEPBIND")
  end)
end)

describe("another compiler", function()
  after_each(project.remove_all)

  local settings, cost = rewarding("IS_CLANG")
  local MAIN_C = PUTS .. "#ifdef __clang__\n#define IS_CLANG 1\n#else\n#define IS_CLANG 0\n#endif\n"
  settings = settings .. "PEAK_ALLOW=compiler PEAK_COMPILERS=clang"

  it("keeps what a client may override, and names the run-time library that it brings", function()
    local p = new(
      [[
all: prog libdemo.so
prog: main.c ; $(CC) $(CFLAGS) -o $@ $< -Wl,--as-needed -lm
libdemo.so: lib.c ; $(CC) $(CFLAGS) -shared -fPIC -o $@ $<]],
      {
        ["main.c"] = MAIN_C
          .. ("int main(void) { %s }\n"):format(cost)
          .. "double f(double x) { return IS_CLANG ? __builtin_sin(x) : x; }",
        ["lib.c"] = "int hook(void) { return 1; } int api(void) { return hook(); }",
        ["../client.c"] = "int api(void); int hook(void) { return 0; } int main(void) { return api(); }",
      }
    )
    local result, output = p:tune(settings)
    assert.equal("improved", result.verdict, output)
    expect.contains(output, "also needs libm.so.6")
    assert.matches("requires +libm.so.6", p:read("peak-flags.mk"))
    p:must("make -s && gcc ../client.c -L. -ldemo -o ../client && LD_LIBRARY_PATH=. ../client")
  end)

  it("may leave out a library's copy of an inline function", function()
    local p = new(
      [[
all: prog libdemo.a
prog: main.o ; $(CC) -o $@ $<
libdemo.a: api.o ; ar rcs $@ $<]],
      {
        ["main.c"] = MAIN_C .. ("int main(void) { %s }"):format(cost),
        ["api.cc"] = "#ifndef __clang__\n__attribute__((noinline))\n#endif\n"
          .. "inline int twice(int x) { return 2 * x; }\nint api(int x) { return twice(x); }",
      }
    )
    local result, output = p:tune(settings)
    assert.equal("improved", result.verdict, output)
  end)

  it("is refused if it renames a template that a library exports", function()
    local p = new(
      [[
all: prog libdemo.so
prog: main.o ; $(CC) -o $@ $<
libdemo.so: api.cc ; $(CXX) $(CXXFLAGS) -shared -fPIC -o $@ $<]],
      {
        ["main.c"] = MAIN_C .. ("int main(void) { %s }"):format(cost),
        ["api.cc"] = "#include <type_traits>\ntemplate <class T>\n"
          .. "typename std::enable_if<std::is_integral<T>::value, T>::type twice(T x) { return 2 * x; }\n"
          .. "template int twice<int>(int);",
      }
    )
    local result, output = p:tune(settings)
    assert.equal("no_gain", result.verdict, output)
    assert.matches("libdemo.so no longer exports the weak symbol _Z5twice", output)
  end)
end)

describe("a library", function()
  after_each(project.remove_all)

  it("built with fast-math leaves the arithmetic of its host alone", function()
    local p = new("lib.so: lib.o ; $(CC) $(CFLAGS) -shared -o $@ $^", {
      ["main.c"] = PUTS .. 'int f(void); int main(void) { volatile double d = 1e-310; printf("%g", d * f()); }',
      ["lib.c"] = "int f(void) { return 1; }",
    })
    local tree = variant(p, "-ffast-math", "PEAK_ALLOW=fast-math")
    assert.equal("1e-310", p:must(("cc main.c %s/lib.so -o host && ./host"):format(tree)).stdout)
  end)

  it("keeps the layout of the types in its headers under other instructions, but not of its private ones", function()
    local lane = "#ifdef __AVX__\n#define LANE 32\n#else\n#define LANE 16\n#endif\n"
      .. ("#ifndef __SSE4_2__\n__attribute__((used)) static %s#endif\n"):format(BALLAST)
    local shape = "typedef struct { int id; _Alignas(LANE) float at[8]; } shape;\n"
    local first = "int first(shape *s) { return s->at[0]; }"
    local p = new("prog: main.o libshape.a ; $(CC) -o $@ $^\nlibshape.a: shape.o ; $(AR) rcs $@ $^", {
      ["main.c"] = "int first(void *); int main(int n, char **v) { return n > 1 && first(v); }",
      ["shape.c"] = '#include "../shape.h"\n' .. first,
      ["../shape.h"] = lane .. shape,
    })
    local result, output = p:tune(BY_SIZE .. "PEAK_ALLOW=native PEAK_FLAGS=-DNOTHING")
    assert.matches("dropping %-march=native[^\n]*the type shape gets another layout", output)
    assert.same({}, result.flags)

    p:must("mv ../shape.h . && sed -i 's,[.][.]/,,' shape.c")
    assert.matches("%-march=native[^\n]* %-mno%-avx ", p:must("make peak-list PEAK_ALLOW=native").stdout)
    p:write("shape.c", lane .. shape .. first)
    expect.lacks(p:must("make peak-list PEAK_ALLOW=native").stdout, "-mno-avx ")
  end)
end)
