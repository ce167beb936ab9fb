-- The baseline is the user's own build, and a result is written only once a fresh checkout has reproduced it.
local expect = require("support.expect")
local project = require("support.project")
local recorder = require("support.recorder")
local shell = require("support.shell")
local tablex = require("pl.tablex")

local BALLAST = "#ifndef FAST\n__attribute__((used)) static const char ballast[9000] = {1};\n#endif\n"
local WORK_C = BALLAST .. "unsigned work(unsigned n) {\n#ifdef CHECK\nreturn n;\n#endif\nreturn 0; }\n"
local TAIL = "PEAK_OBJECTIVE = size\n" .. project.INCLUDES

local function new(rules, contents, name)
  return project.new(tablex.update({ ["work.c"] = WORK_C, Makefile = rules .. TAIL }, contents or {}), name)
end

local function is_tuned(p, file)
  return not p:must("nm " .. file).stdout:find("ballast")
end

describe("the baseline", function()
  after_each(project.remove_all)

  it("keeps flags that are set by pattern, as the tuned build does", function()
    local p = new(project.RULES .. "wo%.o: CFLAGS += -DCHECK\n")
    assert.equal("improved", p:tune().verdict)
    assert.equal("2000000\n", p:must("make -s && ./prog").stdout)
  end)

  it("has a vendored result in force, and ignores PEAK_TUNED in the shell", function()
    local p =
      new("CFLAGS = -O2\nprog: main.o sub ; $(CC) -o $@ main.o lib/work.o\n.PHONY: sub\nsub: ; $(MAKE) -C lib\n", {
        ["lib/work.c"] = WORK_C,
        ["lib/Makefile"] = "CFLAGS = -O2\nwork.o:\ninclude peak-flags.mk\n",
        ["lib/peak-flags.mk"] = recorder.result("peak-flags.mk"),
      })
    local result, output = p:tune("PEAK_FLAGS=-DFAST", "PEAK_TUNED=no make")
    assert.equal("no_gain", result.verdict)
    expect.contains(output, "not tuned: lib/work.c", "a result of its own")
  end)

  it("builds what a stamp file of an earlier build hides", function()
    local rules = "CFLAGS = -O2\nprog: main.o done ; $(CC) -o $@ main.o work.o\ndone: ; $(MAKE) work.o && date >$@\n"
    local p = new(rules)
    p:must("make")
    assert.equal("improved", p:tune().verdict)
  end)

  it("names the variables of the environment that gave it flags, and not their values", function()
    local p = new(project.RULES)
    p:tune("PEAK_FLAGS=-DFAST", "CPPFLAGS=-DPRIVATE UNUSED=-Dother make")
    expect.contains(p:read("peak-flags.mk"), "built with CPPFLAGS from the environment")
    expect.lacks(p:read("peak-flags.mk"), "PRIVATE")
  end)
end)

describe("the proof", function()
  after_each(project.remove_all)

  it("fails peak-verify on a result that drops a flag of the project's, and shows the command", function()
    local p = new(project.RULES .. "wo%.o: CFLAGS += -DCHECK\n")
    local mechanism = "ifeq (extra-prereqs,extra-prereqs)\n%: private override CFLAGS +=\nendif\n"
    p:write("peak-flags.mk", "peak_format := 2\npeak_flags :=\n" .. mechanism)
    local refused = p:run("make peak-verify")
    expect.refusal(
      refused,
      "changes the build",
      "expected: cc -O2 -DCHECK -c -o work.o",
      "but ran:  cc -O2 -c -o work.o"
    )
  end)

  it("says before the search that the result would change a command or a generated file", function()
    local p = new(project.RULES .. "work.o: CFLAGS += $(if $(peak_format),-DSEEN)\n")
    local refused = p:run("make peak-tune PEAK_FLAGS=-DFAST")
    expect.refusal(refused, "even if it held no choices", "but ran:  cc -O2 -DSEEN")
    expect.lacks(refused.stderr, "searching")
    p:write("Makefile", project.RULES .. "main.o: notes.txt\nnotes.txt: ; echo '$(peak_format)' >$@\n" .. TAIL)
    expect.refusal(p:run("make peak-tune PEAK_FLAGS=-DFAST"), "generates another notes.txt")
  end)

  it("allows for what differs in every build", function()
    local p =
      new(project.RULES .. "work.o: CFLAGS += -DNOW=$(shell date +%N)\nmain.o: now.txt\nnow.txt: ; date +%N >$@\n")
    assert.equal("improved", p:tune().verdict)
  end)

  it("names a compiler that no result can reach", function()
    local p = new("prog: main.c work.c ; " .. shell.run("command -v gcc").stdout:match("%S+") .. " -O2 -o $@ $^\n")
    expect.refusal(p:run("make peak-tune PEAK_FLAGS=-DFAST"), "no source can be tuned", "Use $(CC)")
  end)

  it("names an ExternalProject before the search, and keeps link-time optimisation from a target without it", function()
    local p = new("", {
      ["dep/CMakeLists.txt"] = "cmake_minimum_required(VERSION 3.19)\nproject(d C)\nadd_library(d d.c)\n",
      ["dep/d.c"] = "int d;\n",
      ["CMakeLists.txt"] = "cmake_minimum_required(VERSION 3.19)\nproject(p C)\ninclude(ExternalProject)\n"
        .. 'ExternalProject_Add(dep SOURCE_DIR ${CMAKE_SOURCE_DIR}/dep INSTALL_COMMAND "")\n'
        .. "add_executable(prog main.c work.c)\nadd_executable(other main.c work.c)\n"
        .. "set_target_properties(other PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)\ninclude(peak-flags.cmake OPTIONAL)\n",
    })
    local configure = "cmake -B build -DCMAKE_BUILD_TYPE=Release"
    local _, output =
      p:tune(("PEAK_FLAGS=-DFAST PEAK_RUN=build/prog PEAK_CONFIGURE='%s' PEAK_BUILD='make -C build'"):format(configure))
    assert.matches("not tuned: dep/d.c, [^\n]*ExternalProject.*peak: searching", output)
    p:write("peak-flags.cmake", (p:read("peak-flags.cmake"):gsub("peak_flags %-DFAST", "%0 -flto")))
    local said = p:must(configure .. " && make -C build prog other PEAK_VERBOSE=1").output
    assert.matches("prog.dir/work.c.o [^\n]*%-DFAST %-flto\n", said)
    assert.matches("other.dir/work.c.o [^\n]*%-DFAST\n", said)
  end)

  it("rebuilds a precompiled header with the flags of its users", function()
    local rules = "CC = clang\npch.h.pch: pch.h ; $(CC) $(CFLAGS) -x c-header -o $@ $<\n"
      .. "%.o: %.c pch.h.pch ; $(CC) $(CFLAGS) -include-pch pch.h.pch -c $<\n"
    local p =
      new(project.RULES .. rules, { ["pch.h"] = BALLAST, ["work.c"] = "unsigned work(unsigned n) { return n; }\n" })
    p:must("make")
    assert.equal("improved", p:tune().verdict)
    p:must("make")
    assert.is_true(is_tuned(p, "prog"))
    p:must("make PEAK_TUNED=no")
    assert.is_false(is_tuned(p, "prog"))
  end)

  project.both_modes(it, "holds in a folder of any name", function()
    local p = new(project.RULES, nil, [[a:b $x it's "#1"/p]])
    assert.equal("improved", p:tune().verdict)
    p:must("make && make peak-verify")
    assert.is_true(is_tuned(p, "prog"))
  end)
end)

describe("writing the result", function()
  after_each(project.remove_all)

  it("keeps PEAK_KEEP for later runs, and says that git ignores the file", function()
    local p = new(project.RULES, { ["main.c"] = BALLAST .. project.MAIN_C, [".gitignore"] = "*.mk\n" })
    p:must("git init -q")
    expect.contains(
      select(2, p:tune("PEAK_FLAGS=-DFAST PEAK_KEEP=ma%")),
      "git ignores peak-flags.mk",
      "not tuned: main.c"
    )
    assert.equal("kept", p:tune().verdict)
    p:must("make")
    assert.same({ false, true }, { is_tuned(p, "main.o"), is_tuned(p, "work.o") })
    assert.equal("improved", p:tune("PEAK_FLAGS=-DFAST PEAK_KEEP=").verdict)
  end)

  it("keeps the block that another run wrote meanwhile", function()
    local p = new(project.RULES, { ["../other.mk"] = recorder.result("peak-flags.mk") })
    local other = "until [ -e .peak/journal.jsonl ]; do sleep 0.02; done; cp ../other.mk peak-flags.mk; touch ../done"
    local check = "PEAK_CHECK='until [ -e %s/done ]; do sleep 0.02; done' PEAK_WRITABLE=.."
    p:must(("(%s) & make peak-tune CC=clang PEAK_FLAGS=-DFAST %s"):format(other, check:format(p.top)))
    assert.matches("peak_compiler := gcc .*peak_compiler@clang", p:read("peak-flags.mk"))
  end)
end)
