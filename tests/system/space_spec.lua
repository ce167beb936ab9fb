local expect = require("support.expect")
local project = require("support.project")

describe("make peak-list", function()
  after_each(project.remove_all)

  it("leaves out what the project has decided or the user excludes", function()
    local p = project.new()
    local all = p:must("make peak-list").stdout
    expect.contains(
      all,
      "-O3",
      "-funroll-loops",
      "-ftree-loop-vectorize",
      "-flto",
      "--param=max-unroll-times",
      "-falign-loops"
    )
    expect.lacks(all, "math")
    local own = "CFLAGS='-O3 -fno-unroll-loops -fno-tree-vectorize -falign-loops=8' PEAK_EXCLUDE='--param% -flto'"
    local fewer = p:must("make peak-list " .. own).stdout
    for _, flag in ipairs({ "  -O3", "-funroll-", "-ftree-loop-vectorize", "  -flto", "--param", "-falign-loops" }) do
      expect.lacks(fewer, flag)
    end
    expect.contains(p:must("make peak-list PEAK_ALLOW=fast-math").stdout, "-ffast-math")
  end)

  it("guards or leaves out the flags to whose hazards the project is exposed", function()
    local p = project.new({
      ["wave.c"] = "double _Complex wave;",
      Makefile = "CFLAGS = -O2\nprog: main.o libwork.a ; $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^\n"
        .. "libwork.a: work.o wave.o ; $(AR) rc $@ $^\nlibwork.so: work.o ; $(CC) -shared -o $@ $^\n"
        .. project.INCLUDES,
    })
    local listed = p:must("make peak-list PEAK_ALLOW=x86-64-v3").stdout
    expect.contains(listed, "-flto=auto", "-fno-plt")
    expect.lacks(listed, "sibling")
    local product =
      "void f(double *restrict r, double *a) { r[0] = a[0]*a[2] - a[1]*a[3]; r[1] = a[0]*a[3] + a[1]*a[2]; }"
    local isa = listed:match("  (%-march=.-)%s+uses") or ""
    expect.lacks(p:must(("echo '%s' | cc -O3 %s -S -o - -x c -"):format(product, isa)).stdout, "vfm")

    p:write("extra.ld", "SECTIONS { .extra : { work.o(.extra) } } INSERT AFTER .text;")
    local exposed = p:must("make peak-list PEAK_GOAL='prog libwork.so' LDFLAGS=-Wl,-T,extra.ld")
    expect.lacks(exposed.stdout, "-flto=")
    expect.lacks(exposed.stdout, "-fno-plt")
    expect.contains(exposed.stderr, "linker script", "lazy binding")

    p:write("wave.c", "typedef float wide __attribute__((vector_size(32))); wide twice(wide x) { return x + x; }")
    expect.contains(p:must("make peak-list PEAK_ALLOW=x86-64-v2").stderr, "wave.c passes wide vectors by value")
  end)

  it("probes each flag against the compiler in use", function()
    local p = project.new({ ["../bin/cc"] = '#!/bin/sh\ncase "$*" in *-ftracer*) exit 1;; esac\nexec gcc "$@"\n' })
    local listed = p:must('PATH="$PWD/../bin:$PATH" make peak-list').stdout
    expect.lacks(listed, "-ftracer")
    expect.contains(listed, "-fgcse")
    expect.contains(p:must("make peak-list CC=clang").stdout, "clang version", "-fslp-vectorize", "-inline-threshold")
  end)

  it("says so when the compiler cannot optimise at link time", function()
    local p = project.new({ ["../bin/cc"] = '#!/bin/sh\ncase "$*" in *-flto*) exit 1;; esac\nexec gcc "$@"\n' })
    expect.contains(p:must('PATH="$PWD/../bin:$PATH" make peak-list').stderr, "-flto=auto is not tried", "LTO plugin")
    expect.lacks(p:must("make peak-list").stderr, "LTO plugin")
  end)
end)
