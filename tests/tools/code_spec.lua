local project = require("support.project")
local shell = require("support.shell")
local text = require("peak.text")

local SOURCE = [[
volatile int datum = DATUM;
static int hidden(void) { return datum + STEP; }
int main(void) { return hidden(); }
]]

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

  it("gives other files a digest alone, the one that Lua computes", function()
    local cut = p:read("plain"):sub(1, 5000)
    for name, content in pairs({ ['say "é"\n'] = SOURCE, empty = "", cut = cut }) do
      p:write(name, content)
      assert.same({ path = p.dir .. "/" .. name, digest = text.digest(content) }, code(name, "--functions"))
    end
  end)

  it("gives what it cannot read no digest", function()
    assert.same({ { path = "missing" }, { path = "cbin" } }, shell.tool("peak-code missing cbin").json)
  end)
end)
