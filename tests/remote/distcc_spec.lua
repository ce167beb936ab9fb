local cores = require("support.cores")
local expect = require("support.expect")
local project = require("support.project")
local servers = require("remote.servers")

describe("builds on distcc", function()
  before_each(cores.use_all)
  local missing = servers.missing("distcc1", "distcc2")
  if missing then
    return pending(missing)
  end
  local first, second = servers.read("distcc1/address"):match("%S+"), servers.read("distcc2/address"):match("%S+")
  local honest = servers.read("distcc2/cc")

  -- Without headers, so that Clang can compile what GCC has preprocessed.
  local PORTABLE = { ["work.c"] = (project.WORK_C:gsub("#include[^\n]*", "")) }

  local function make(hosts)
    return ("DISTCC_DIR=$PWD/.. DISTCC_HOSTS='%s' make -j4"):format(hosts)
  end

  local function compiles(host)
    return servers.read(host .. "/compiles")
  end

  -- The second host compiles the first probe properly, and then does `action` to everything.
  local function turn_after_probe(action)
    local note = servers.folder .. "/distcc2/compiles"
    local script = '#!/bin/sh\necho "$*" >>%s\n[ "$(wc -l <%s)" -gt 1 ] || exec /usr/bin/cc "$@"\n%s\n'
    servers.write("distcc2/cc", script:format(note, note, action))
  end

  -- Builds one flag set; returns what was printed, and the code of the program.
  local function build(p, flags, command)
    local result = p:must(("%s peak-build-x PEAK_SET_x='%s'"):format(command, flags))
    return result.output, p:code(p:must("find $(cat .peak/annex)/trees -name prog").stdout:match("[^\n]+"))
  end

  local function local_code(flags)
    return select(2, build(project.new(), flags, "make"))
  end

  -- Rates -DFAST, which must come out better; returns what was printed.
  local function compare(command)
    local output =
      project.new(PORTABLE):must(command .. " peak-compare PEAK_SET_x=-DFAST PEAK_RUN='./prog 1500000'").output
    expect.contains(output, "compiling through distcc", "pairs: better")
    return output
  end

  before_each(function()
    os.remove(servers.folder .. "/distcc1/compiles")
    os.remove(servers.folder .. "/distcc2/compiles")
  end)

  after_each(function()
    servers.write("distcc2/cc", honest)
    servers.control("start distcc2")
    project.remove_all()
  end)

  it("makes the same code as this machine", function()
    local output, code = build(project.new(), "-DFAST -funroll-loops", make(first))
    expect.contains(output, "compiling through distcc, 4 at once")
    assert.equal(2, select(2, compiles("distcc1"):gsub("%-funroll%-loops", "")))
    assert.equal(local_code("-DFAST -funroll-loops"), code)
  end)

  it("takes hosts from make's command line, and compiles C++", function()
    local p = project.new({
      ["main.c"] = false,
      ["work.c"] = false,
      ["main.cc"] = "int main() { return 0; }\n",
      Makefile = "prog: main.o\n\tcc -o $@ $^\nCXX = cc\n" .. project.INCLUDES,
    })
    build(p, "-funroll-loops", "DISTCC_DIR=$PWD/.. make DISTCC_HOSTS=" .. first)
    expect.contains(compiles("distcc1"), "-funroll-loops", ".ii")
  end)

  it("sends what native means here, never the word", function()
    build(project.new(), "-march=native", make(first))
    expect.contains(compiles("distcc1"), "-march=")
    expect.lacks(compiles("distcc1"), "native")
  end)

  it("keeps profiles and link-time optimisation on this machine", function()
    for _, flag in ipairs({ "-flto", "-fprofile-generate" }) do
      expect.contains(build(project.new(), flag, make(first)), "compiling through distcc")
      expect.lacks(compiles("distcc1"), flag)
    end
  end)

  it("leaves out a host with another compiler, by name", function()
    servers.write("distcc2/cc", honest:gsub("/usr/bin/cc", "clang"))
    local output, code = build(project.new(), "-funroll-loops", make(second .. " " .. first))
    expect.contains(output, "distcc host " .. second .. " is left out: its compiler is", "clang version")
    expect.lacks(compiles("distcc2"), "-funroll-loops")
    expect.contains(compiles("distcc1"), "-funroll-loops")
    assert.equal(local_code("-funroll-loops"), code)
  end)

  it("leaves out a host whose compiler has the same version but other defaults", function()
    servers.write("distcc2/cc", honest:gsub("/usr/bin/cc", "%0 -fstack-protector-all"))
    expect.contains(build(project.new(), "-DFAST", make(second)), "makes other code", "no distcc host can be used")
  end)

  it("keeps out of the cache what a host sends after its compiler has changed", function()
    turn_after_probe('exec clang "$@"')
    local p = project.new(PORTABLE)
    local _, code = build(p, "-funroll-loops", make(second))
    expect.contains(compiles("distcc2"), "-funroll-loops")
    assert.equal(local_code("-funroll-loops"), code)
    assert.equal(1, p:run("grep -r 'clang version' .peak/cache").status)
  end)

  it("drops a host that changes in mid-run", function()
    turn_after_probe('exec clang "$@"')
    expect.contains(compare(make(second)), "distcc host " .. second .. " is left out: its compiler is")
  end)

  it("blames no flag for a host that dies, but still finds a flag that breaks the build", function()
    turn_after_probe(("kill -9 -$(cat %s/distcc2/pid)"):format(servers.folder))
    local p = project.new()
    local result, output =
      p:tune("PEAK_FLAGS='-DFAST -DBREAK' PEAK_RUN='./prog 6000000'", make(second .. "/1 " .. first))
    expect.contains(output, "distcc host " .. second .. "/1 is left out")
    assert.same({ "-DFAST" }, result.flags, output)
    assert.equal(1, #result.rejected)
    assert.same({ "-DBREAK" }, result.rejected[1].flags)
    assert.same({}, p:processes())
  end)

  it("compiles here when a host hangs", function()
    turn_after_probe(
      '[ "$(wc -l <"${0%cc}compiles")" = 2 ] && while grep -q sleep "$0"; do sleep 1; done\nexec /usr/bin/cc "$@"'
    )
    compare(make(second) .. " -j2")
    assert.is_true(select(2, compiles("distcc2"):gsub("\n", "")) >= 3)
  end)

  it("compiles here when no host answers", function()
    servers.control("stop distcc2")
    expect.contains(build(project.new(), "-DFAST", make(second)), "Connection refused", "no distcc host can be used")
  end)
end)
