-- Where the last digits of a result depend on how the code was optimised. An object that already fuses a multiply and
-- an add, or keeps excess precision, does so in places that any flag can move.
local inventory = require("peak.toolchain.inventory")
local options = require("peak.toolchain.options")
local tablex = require("pl.tablex")
local text = require("peak.text")

local rounding = {}

local MULTIPLY_ADD = "double f(double a, double b, double c) { return a * b + c; }"
---As x86, AArch64 with its vector extensions, RISC-V and POWER spell them.
local FUSED = { "%sv?fn?m[as][du][db]", "%sfn?c?ml[as]%s", "%sfn?m[as][db]%s", "%sx[sv]n?m[as][du][db]" }
local X87 = { "%sfmul", "%sfadd", "%sfsub", "%sfdiv" }

---@param compiler peak.Compiler
---@param source string C
---@param words string[]
---@return string # its assembly
local function compiled(compiler, source, words)
  local argv = tablex.insertvalues({ compiler.path, "-O3", "-S", "-o", "-", "-x", "c", "-" }, words)
  return compiler:ask(argv, source).stdout
end

---@param compiler peak.Compiler
---@param source string C
---@param words string[]
---@return boolean # whether it compiles to a fused multiply and add
function rounding.fuses(compiler, source, words)
  return inventory.first({ compiled(compiler, source, words) }, FUSED) ~= nil
end

---@param step peak.Step
---@return string[] # its options that decide which instructions compute a sum of products
local function deciding_words(step)
  return tablex.filter(step.arguments, function(word)
    local traits = options.traits(word)
    return traits.floating_point
      or (traits.target and not traits.takes_value)
      or (word:match("^%-m") and word ~= "-mllvm")
      or word:match("^%-std=c%d")
  end)
end

---Finds which of two hazards an object's command has, and whether its code has met it: in the fields `may_fuse`,
---`fuses` and `uses_x87`. The object's file must still be there.
---@param units peak.Object[]
---@param compiler peak.Compiler the project's own
function rounding.examine(units, compiler)
  local samples, objdump = {}, nil
  for _, unit in ipairs(units) do
    local words = deciding_words(unit.step)
    local key = text.join(words)
    samples[key] = samples[key] or compiled(compiler, MULTIPLY_ADD, words)
    local may_use_x87 = samples[key]:find("%sfmull?%s+[%d(]") ~= nil
    unit.may_fuse = inventory.first({ samples[key] }, FUSED) ~= nil
    if unit.may_fuse or may_use_x87 then
      objdump = objdump or compiler:ask({ compiler.path, "-print-prog-name=objdump" }).stdout:match("[^\n]*")
      local listed = compiler:ask({ objdump, "-d", "--no-show-raw-insn", unit.file })
      local has = listed.status ~= 0 or inventory.first({ listed.stdout }, unit.may_fuse and FUSED or X87) ~= nil
      unit.fuses, unit.uses_x87 = unit.may_fuse and has, may_use_x87 and has
    end
  end
end

return rounding
