local expect = require("support.expect")
local project = require("support.project")

describe("peak.mk as a guest", function()
  after_each(project.remove_all)

  local include = "include " .. project.PEAK_MK .. "\n"
  local host = "first:\n\t@echo $@ $(notdir $(LAST)) $(MAKEFILE_LIST) $(SHELL); env | grep -i '^_*peak' || true\n"
  local last = "LAST := $(lastword $(MAKEFILE_LIST))\n"

  for place, makefile in pairs({
    ["at the top"] = include .. last .. host,
    ["at the bottom"] = last .. host .. include,
    ["twice"] = include .. last .. host .. include,
  }) do
    it("leaves the default goal, MAKEFILE_LIST and the environment alone " .. place, function()
      local p = project.new({ Makefile = "export\nunexport LAST\n" .. makefile })
      local before = p:listing()
      local made = p:must("make --warn-undefined-variables")
      assert.equal("first Makefile Makefile /bin/sh\n", made.output)
      assert.equal(before, p:listing())
      assert.is_false(p:exists(".peak"))
    end)
  end

  it("works under the host's shell, recipe prefix and .ONESHELL", function()
    local p = project.new({ Makefile = ".RECIPEPREFIX = >\n.ONESHELL:\nSHELL = /bin/false\nall:\n>true\n" .. include })
    expect.contains(p:must("make peak-help").stdout, "peak-tune", "PEAK_BUDGET", "(auto)")
  end)

  it("runs from a folder whose name has spaces and brackets", function()
    local p = project.new({ Makefile = "all:\n" })
    p:must(
      ("mkdir '../my peak [1]' && cp -r %s/peak.mk %s/lua '../my peak [1]'"):format(
        project.PEAK_MK:match("(.*)/"),
        project.PEAK_MK:match("(.*)/")
      )
    )
    expect.contains(p:must("make -f Makefile -f '../my peak [1]/peak.mk' peak-help").stdout, "peak-tune")
  end)

  it("does not tune under -n, -q or -t", function()
    local p = project.new()
    p:run("make -n peak-tune; make -q peak-tune; make -t peak-tune")
    assert.is_false(p:exists(".peak"))
  end)

  it("names the package when Lua is missing", function()
    expect.refusal(project.new():run("make peak-tune PEAK_LUA=no-such-lua"), "no-such-lua is missing", "lua5.4")
  end)

  it("names the packages when Lua's libraries are missing", function()
    local result = project.new():run("LUA_PATH=/none/?.lua LUA_CPATH=/none/?.so make peak-tune")
    expect.refusal(result, "lua-dkjson lua-luv lua-penlight")
  end)

  it("names the package when GSL is missing for its tools", function()
    local p = project.new({ Makefile = project.RULES .. "include vendor/peak.mk\n" })
    p:must(
      ("mkdir vendor && cd %s && cp -r peak.mk Makefile lua cbin %s/vendor"):format(
        project.PEAK_MK:match("(.*)/"),
        p.dir
      )
    )
    p:write("../bin/cc", '#!/bin/sh\necho "fatal error: gsl/gsl_cdf.h: No such file or directory" >&2; exit 1\n')
    local before = p:listing()
    expect.refusal(p:run('PATH="$PWD/../bin:$PATH" make peak-list'), "libgsl-dev")
    assert.equal(before, p:listing())
  end)

  it("refuses unknown settings and bad values, naming the nearest valid one", function()
    local p = project.new()
    expect.refusal(p:run("make peak-tune PEAK_BUGDET=1m"), "PEAK_BUGDET", "PEAK_BUDGET")
    expect.refusal(p:run("make peak-tune PEAK_SEARCH=randm"), "Did you mean random?")
    expect.refusal(p:run("make peak-tune PEAK_RUN="), "PEAK_RUN is not set")
    expect.refusal(p:run("make peak-build-fsat PEAK_SET_fast=-O3"), "peak-build-fast")
    p:must("make PEAK_BUGDET=1m")
  end)

  it("removes only a work folder that it made", function()
    local p = project.new({ ["notes/keep"] = "mine" })
    expect.refusal(p:run("make peak-clean PEAK_WORK_DIR=notes"), "not made by peak")
    expect.refusal(p:run("make peak-list PEAK_WORK_DIR=notes"), "did not make")
    expect.refusal(p:run("make peak-clean PEAK_WORK_DIR=."), "not made by peak")
    assert.equal("mine", p:read("notes/keep"))
    p:must("git init -q . && make peak-list")
    expect.lacks(p:must("git status --short").stdout, ".peak")
    p:must("make peak-clean")
    assert.is_false(p:exists(".peak"))
  end)

  it("leaves the user's files and folder when it cleans, and says so", function()
    local p = project.new({ [".peak-state/stamp"] = "" })
    p:must("mkdir scratch && make peak-list PEAK_WORK_DIR=scratch")
    p:must("cd scratch && mkdir shim && touch applied warned notes.txt")
    expect.contains(p:must("make peak-clean PEAK_WORK_DIR=scratch").stderr, "left in", "notes.txt")
    assert.equal("notes.txt\n", p:must("ls scratch").stdout)
    p:must("rm scratch/notes.txt && make peak-clean PEAK_WORK_DIR=scratch && rmdir scratch")
    assert.is_true(p:exists(".peak-state/stamp"))
  end)

  it("keeps a fragment's state out of its copies", function()
    local p = project.new({ [".peak-state/stamp"] = "", ["lib/.peak-state/stamp"] = "", ["lib/kept"] = "" })
    local copy = p:must("make -s peak-build-a PEAK_SET_a=-DFAST").stdout:match("[^\n]+")
    assert.equal("./lib/kept\n", p:must(("cd %s && find . -name stamp -o -name kept"):format(copy)).stdout)
  end)
end)
