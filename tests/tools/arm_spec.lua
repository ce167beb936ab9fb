-- `native` on AArch64. Clang's real back end for it answers, with a chosen CPU in the place of the machine's own.
local native = require("peak.toolchain.native")
local shell = require("support.shell")
local text = require("peak.text")

local function compiler_on(cpu, driver_says)
  return {
    path = "clang",
    arch = "aarch64",
    ask = function(_, argv)
      local line = text.join(argv):gsub("%-mcpu=native", "-mcpu=" .. cpu)
      return driver_says and line:find("-###", 1, true) and { stderr = driver_says }
        or shell.run(line .. " --target=aarch64-linux-gnu")
    end,
  }
end

describe("native on AArch64", function()
  it("names the model under Clang, less the extensions that this machine lacks", function()
    assert.same({ "-mcpu=neoverse-n1" }, native.resolve(compiler_on("neoverse-n1")).words)
    assert.same({ "-mcpu=neoverse-v1+nosve" }, native.resolve(compiler_on("neoverse-v1+nosve")).words)
  end)

  it("keeps what GCC's driver spells out", function()
    local said =
      ' /usr/lib/gcc/aarch64-linux-gnu/12/cc1 -E /dev/null -mlittle-endian "-mabi=lp64" "-mcpu=neoverse-n1+crypto"\n'
    assert.same({ "-mcpu=neoverse-n1+crypto" }, native.resolve(compiler_on("neoverse-n1+crypto", said)).words)
  end)

  it("tells what another machine lacks", function()
    assert.same({}, native.missing(compiler_on("neoverse-v1"), { "-mcpu=neoverse-n1" }))
    assert.matches("SVE", table.concat(native.missing(compiler_on("neoverse-n1"), { "-mcpu=neoverse-v1" }), " "))
  end)
end)
