-- The CMake and Meson files, rendered for a made-up result and then given to the real tools' readers.
local backends = require("peak.deliver.backends")
local candidate = require("peak.toolchain.candidate")
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

require("peak.tools").home = shell.root

local COMPILER = { family = "gcc", banner = "gcc", languages = { c = true } }
function COMPILER.identity(_, with_profile)
  local version = shell.run("cc -dumpfullversion").stdout:match(with_profile and "%d+%.%d+" or "%d+")
  return ("gcc version %s %s"):format(version, shell.run("cc -dumpmachine").stdout:match("[^-]+"))
end
function COMPILER.resolve(_, words)
  return words
end
function COMPILER.debug_marks()
  return { "-O0" }
end

local ODD = [['-DTEXT="a> b"']]

local function render(p, name, spelt, way)
  local observed = { trees = { root = p.dir, work = p.dir }, base = { root = p.dir }, build_dir = ".", steps = {} }
  observed.sources = { { key = "main.c" }, { key = "work.c" } }
  local claim = { workloads = {}, objective = "time" }
  p:write(name, backends.of(name).render(observed, COMPILER, candidate.parse(spelt), claim, name, way))
end

local function read(p, name)
  return candidate.spell(backends.of(name).read(p.dir .. "/" .. name).candidate)
end

local function refused(p, name, phrase)
  local ok, problem = pcall(read, p, name)
  assert.is_false(ok)
  expect.contains(problem.message, phrase)
end

describe("the result for", function()
  after_each(project.remove_all)

  it("CMake carries per-file flags, a profile and an allocator past a library's own options", function()
    local p = project.new({
      ["CMakeLists.txt"] = "cmake_minimum_required(VERSION 3.10)\nproject(p C)\nadd_library(work SHARED work.c)\n"
        .. "target_compile_options(work PUBLIC -O1)\nadd_executable(prog main.c)\ntarget_link_libraries(prog work)\n"
        .. "include(peak-flags.cmake OPTIONAL)\n",
      ["profiles/abc/work.gcda"] = "data",
      ["peak-profile/work.counts"] = "data",
    }, "a project")
    local spelt =
      { flags = { "-O3", ODD }, files = { ["work.c"] = { "-DFAST" } }, malloc = "mimalloc", profile = "abc" }
    render(p, "peak-flags.cmake", spelt, "sources")
    spelt.profile = nil
    assert.same(spelt, read(p, "peak-flags.cmake"))

    local commands = {}
    for line in p:must("cmake -B build -G Ninja >&2 && ninja -C build -t commands").stdout:gmatch("[^\n]+") do
      commands[line:match(" %-o %S-([%w.]+) ")] = line
    end
    assert.matches("%-O1 .*%-fprofile%-use=.*%-O3 ", commands["main.c.o"])
    expect.contains(commands["main.c.o"], [[-DTEXT=\"a> b\"]])
    expect.contains(commands["work.c.o"], "-DFAST", "env -u PWD ")
    expect.lacks(commands["main.c.o"], "-DFAST")
    expect.contains(commands.prog, "-lmimalloc", "-O3")
    expect.lacks(commands["libwork.so"], "mimalloc")
    assert.equal("data", p:read("build/CMakeFiles/peak-profile/abc/work.gcda"))

    p:must("rm peak-profile/* && sed -i s/mimalloc/absent/ peak-flags.cmake")
    expect.contains(p:must("cmake build").output, "peak-profile is missing", "libabsent cannot be linked")
  end)

  it("CMake is read back with hand edits, and refused with those that peak cannot follow", function()
    local p, name = project.new(), "peak-flags.cmake"
    render(p, name, { flags = { "-O3" } }, "targets")
    local written = p:read(name)
    local function edit(line)
      p:write(name, (written:gsub("\n#\n", "\n" .. line .. "%0"):gsub("\n", "\r\n")))
    end
    edit('LIST(APPEND peak_flags # why\n  -g "-DA -DB")\nstring(APPEND peak_flags " -DC")')
    assert.same({ "-O3", "-g", "-DA", "-DB", "-DC" }, read(p, name).flags)
    for _, line in ipairs({ "set(peak_flags ${MINE})", "if(UNIX)", "set(peak_flag -O2)", "set(peak_flags -O2" }) do
      edit(line)
      refused(p, name, "cannot read back `" .. line)
    end
    p:write(name, written .. "add_compile_options(-g)\n")
    refused(p, name, "were edited")
  end)

  it("Meson is read back", function()
    local p, name = project.new(), "peak-flags.ini"
    render(p, name, { flags = { "-O3", ODD } })
    assert.same({ "-O3", ODD }, read(p, name).flags)
    p:write(name, (p:read(name):gsub("c_args = peak_flags", "%0 + ['-g']")))
    refused(p, name, "cannot read back `c_args")
  end)

  it("each build system is named after the commands, beside its top file", function()
    local p = project.new({ ["cmake/Find.cmake"] = "", ["port/cmake/CMakeLists.txt"] = "" })
    local uv = require("luv")
    local before = uv.cwd()
    local generated = require("peak.project.generated")
    uv.chdir(p.dir)
    finally(function()
      uv.chdir(before)
    end)
    assert.equal("peak-flags.cmake", generated.fragment("mkdir b && cd b;cmake .."))
    assert.equal("port/cmake/peak-flags.cmake", generated.fragment("/usr/bin/cmake3 -Sport/cmake -B b"))
    assert.equal("peak-flags.ini", generated.fragment("meson setup b ninja -C b"))
    assert.is_nil(generated.fragment("./configure make -C port/cmake"))
  end)
end)
