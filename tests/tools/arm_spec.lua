-- `native` on AArch64. Clang's real back end for it answers, with a chosen CPU in the place of the machine's own.
local native = require("peak.toolchain.native")
local rounding = require("peak.toolchain.rounding")
local shell = require("support.shell")
local text = require("peak.text")

local function compiler_on(cpu, driver_says)
  return {
    path = "clang",
    arch = "aarch64",
    ask = function(_, argv, stdin)
      local line = text.join(argv):gsub("%-mcpu=native", "-mcpu=" .. cpu)
      return driver_says and line:find("-###", 1, true) and { stderr = driver_says }
        or shell.run(line .. " --target=aarch64-linux-gnu", stdin)
    end,
  }
end

describe("native on AArch64", function()
  it("names the model under Clang, less the extensions that this machine lacks", function()
    assert.same({ "-mcpu=neoverse-n1" }, native.resolve(compiler_on("neoverse-n1")).words)
    assert.same({ "-mcpu=neoverse-v1+nosve" }, native.resolve(compiler_on("neoverse-v1+nosve")).words)
  end)

  it("keeps what GCC's driver spells out", function()
    local function resolved(word)
      local said = (' cc1 -E -quiet /dev/null -mlittle-endian "-mabi=lp64" "%s" -dumpbase null\n'):format(word)
      return native.resolve(compiler_on("neoverse-n1+crypto", said)).words
    end
    assert.same({ "-mcpu=neoverse-n1+crypto" }, resolved("-mcpu=neoverse-n1+crypto"))
    assert.matches("^%-march=armv8%-a%+crc[+%w]*%+lse", resolved("-march=armv8-a+crc")[1])
  end)

  it("tells a fused multiply and add from that of integers", function()
    local function fuses(type)
      local source = ("double f(%s a, %s b, %s c) { return (%s)a * b + c; }"):format(table.unpack(type))
      return rounding.fuses(compiler_on("generic"), source, { "-ffp-contract=fast" })
    end
    assert.is_true(fuses({ "double", "double", "double", "double" }))
    assert.is_false(fuses({ "int", "int", "long", "long" }))
  end)

  it("tells what another machine lacks", function()
    assert.same({}, native.missing(compiler_on("neoverse-v1"), { "-mcpu=neoverse-n1" }))
    assert.matches("SVE", table.concat(native.missing(compiler_on("neoverse-n1"), { "-mcpu=neoverse-v1" }), " "))
  end)
end)
