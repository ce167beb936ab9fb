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
    for _, flag in ipairs({ "  -O3", "-funroll-", "-ftree-loop-vectorize", "-flto", "--param", "-falign-loops" }) do
      expect.lacks(fewer, flag)
    end
    expect.contains(p:must("make peak-list PEAK_ALLOW=fast-math").stdout, "-ffast-math")
  end)

  it("probes each flag against the compiler in use", function()
    local p = project.new({ ["../bin/cc"] = '#!/bin/sh\ncase "$*" in *-ftracer*) exit 1;; esac\nexec gcc "$@"\n' })
    local listed = p:must('PATH="$PWD/../bin:$PATH" make peak-list').stdout
    expect.lacks(listed, "-ftracer")
    expect.contains(listed, "-fgcse")
    expect.contains(p:must("make peak-list CC=clang").stdout, "clang version", "-fslp-vectorize", "-inline-threshold")
  end)
end)
