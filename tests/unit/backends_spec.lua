-- The file for each build system, rendered for a made-up result and read back.
local backends = require("peak.deliver.backends")
local candidate = require("peak.toolchain.candidate")
local drafts = require("support.drafts")
local expect = require("support.expect")
local project = require("support.project")

local ODD = [['-DTEXT="a> b"']]

local function render(p, name, spelt)
  p:write(name, drafts.render(name, candidate.parse(spelt), "./prog"))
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

  for _, name in ipairs({ "peak-flags.mk", "peak-flags.cmake", "peak-flags.ini" }) do
    it(name .. " is read back with all its choices", function()
      local p = project.new()
      local spelt =
        { flags = { "-O3", ODD }, files = { ["work.c"] = { "-DFAST" } }, malloc = "jemalloc", hot = "a.c,b.c" }
      render(p, name, spelt)
      assert.same(spelt, read(p, name))
      p:write(name, (p:read(name):gsub("\n", "\r\n")))
      assert.same(spelt, read(p, name))
    end)
  end

  it("CMake is read back with hand edits, and refused with those that peak cannot follow", function()
    local p, name = project.new(), "peak-flags.cmake"
    render(p, name, { flags = { "-O3" } })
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

  it("Meson is refused with edits that peak cannot follow", function()
    local p, name = project.new(), "peak-flags.ini"
    render(p, name, { flags = { "-O3" } })
    local written = p:read(name)
    p:write(name, (written:gsub("%['%-O3'%]", "%0 + more")))
    refused(p, name, "cannot read back `peak_flags")
    p:write(name, written .. "ar = 'gcc-ar'\n")
    refused(p, name, "were edited")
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
