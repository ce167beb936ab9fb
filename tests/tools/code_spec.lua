local project = require("support.project")
local shell = require("support.shell")

local SOURCE = [[
volatile int datum = DATUM;
static int hidden(void) { return datum + STEP; }
int main(void) { return hidden(); }
]]

-- A 64-bit program that no compiler's version can change, with its first `count` sections.
local function elf_file(count)
  local function section(type, flags, address, offset, size)
    return ("<I4I4I8I8I8I8I4I4I8I8"):pack(0, type, flags, address, offset, size, 0, 0, 1, 0)
  end
  return ("<c16I2I2I4I8I8I8I4I2I2I2I2I2I2"):pack("\127ELF\2\1\1", 2, 62, 1, 0, 0, 88, 0, 64, 0, 0, 64, count, 0)
    .. "codecodedatadatanotenote"
    .. section(0, 0, 0, 0, 0)
    .. section(1, 6, 0x1000, 64, 8) -- instructions
    .. section(1, 3, 0x2000, 72, 8) -- data
    .. section(8, 3, 0x3000, 80, 4096) -- zeroed data
    .. section(7, 2, 0x4000, 80, 8) -- a note
end

describe("peak-code", function()
  local p

  local function code(name, option)
    local result = shell.tool(("peak-code %s %s"):format(option or "", shell.quote(p.dir .. "/" .. name)))
    assert.equal(0, result.status)
    return result.json[1]
  end

  setup(function()
    p = project.new({ ["a.c"] = SOURCE })
    p:must("cc -DDATUM=1 -DSTEP=1 a.c -o plain && cc -g -DDATUM=1 -DSTEP=1 a.c -o debug && strip plain -o stripped")
    p:must("cc -DDATUM=2 -DSTEP=1 a.c -o data && cc -DDATUM=1 -DSTEP=2 a.c -o step")
  end)
  teardown(project.remove_all)

  it("sees through debug information and the build ID", function()
    local plain, debug = code("plain"), code("debug")
    assert.not_equal(plain.digest, debug.digest)
    assert.same({ plain.code, plain.image, plain.bytes }, { debug.code, debug.image, debug.bytes })
  end)

  it("tells changed data from changed instructions", function()
    assert.equal(code("plain").code, code("data").code)
    assert.not_equal(code("plain").image, code("data").image)
    assert.not_equal(code("plain").code, code("step").code)
  end)

  it("lists functions with the sizes that nm gives, and none once stripped", function()
    local sizes = {}
    for _, item in ipairs(code("plain", "--functions").functions) do
      sizes[item.name] = item.size
    end
    local symbols = p:must("nm -S plain").stdout
    assert.equal(tonumber(symbols:match("(%x+) t hidden"), 16), sizes.hidden)
    assert.equal(tonumber(symbols:match("(%x+) T main"), 16), sizes.main)
    assert.is_nil(sizes.datum)
    assert.same({}, code("stripped", "--functions").functions)
  end)

  it("measures a 32-bit program by what it loads, so that stripping it gains nothing", function()
    p:must("cc -m32 -g -DDATUM=1 -DSTEP=1 a.c -o narrow && strip narrow -o narrow-stripped")
    local full, stripped = code("narrow", "--functions"), code("narrow-stripped")
    assert.same({ full.code, full.image, full.bytes }, { stripped.code, stripped.image, stripped.bytes })
    local loaded = 0
    for name, size in p:must("objdump -hw narrow").stdout:gmatch("%d+ (%S+) +(%x+) [^\n]*CONTENTS, ALLOC") do
      loaded = loaded + (name:match("^%.note") and 0 or tonumber(size, 16))
    end
    assert.equal(loaded, full.bytes)
    local sizes = {}
    for _, item in ipairs(full.functions) do
      sizes[item.name] = item.size
    end
    assert.equal(tonumber(p:must("nm -S narrow").stdout:match("(%x+) t hidden"), 16), sizes.hidden)
  end)

  it("gives other files a digest alone", function()
    local cut = p:read("plain"):sub(1, 5000)
    for name, content in pairs({ ['say "é"\n'] = SOURCE, empty = "", cut = cut }) do
      p:write(name, content)
      local found = code(name, "--functions")
      assert.same({ path = p.dir .. "/" .. name, digest = found.digest:match("^%x+$") }, found)
    end
  end)

  it("digests with XXH3, to a file's last byte", function()
    p:write("-abc", "abc")
    local found = p:must(shell.quote(shell.root) .. "/build/bin/peak-code -abc").stdout
    assert.equal('[{"path":"-abc","digest":"78af5f94892f3950"}]\n', found)
    p:write("x", ("a"):rep(200000) .. "x")
    p:write("y", ("a"):rep(200000) .. "y")
    assert.not_equal(code("x").digest, code("y").digest)
  end)

  it("counts the instructions and initialised data, but no zeroed data or notes", function()
    p:write("stored", elf_file(5))
    assert.equal(16, code("stored").bytes)
  end)

  it("leaves a program without section headers to its digest", function()
    p:write("bare", elf_file(0))
    assert.is_nil(code("bare").image)
  end)

  it("gives what it cannot read no digest", function()
    assert.same({ { path = "missing" }, { path = "cbin" } }, shell.tool("peak-code missing cbin").json)
  end)
end)
