-- Wider instruction sets, which tie the program to a class of CPU.
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local inventory = require("peak.toolchain.inventory")
local machine = require("peak.machine")
local native = require("peak.toolchain.native")
local text = require("peak.text")

local CHOOSING = { "^%-march=", "^%-mcpu=", "^%-ms+e%d", "^%-mavx", "^%-mfma", "^%-mgeneral%-regs" }

---@param compiler peak.Compiler
---@param name string
---@return string? # why the instruction set must stay as the project has it
local function obstacle(compiler, name)
  if compiler.arch ~= "x86_64" and name ~= "native" then
    return "the project is built for " .. compiler.arch
  elseif compiler.arch ~= "x86_64" and compiler.arch ~= "aarch64" then
    return "peak knows the instruction sets of x86-64 and AArch64 only"
  end
  for _, flag in ipairs(text.keys(compiler.own)) do
    local chooses = inventory.first({ flag }, CHOOSING)
    local harmless = (flag == "-march=x86-64" or flag == "-msse2") and compiler.own[flag] == compiler.compiles
    if (chooses and not harmless) or (flag:match("^%-mno%-") and not flag:match("frame%-pointer")) then
      return "the project chooses its own with " .. flag
    end
  end
end

---@param subject peak.Candidate
---@return string? # the class of CPU that it builds for
local function arch_of(subject)
  local words = table.concat(candidate.words(subject), " ")
  return words:match("%-march=(%S+)") or words:match("%-mcpu=(%S+)")
end

---@type peak.Lever
return {
  names = { "native", "x86-64-v4", "x86-64-v3", "x86-64-v2" },
  prior = function()
    return { mean = 0, deviation = 0.03 }
  end,
  offer = function(name, allow, compiler)
    local problem = obstacle(compiler, name)
    local missing = not problem and name ~= "native" and native.missing(compiler, { "-march=" .. name })[1]
    if problem or missing then
      return nil, problem or ("this CPU lacks " .. missing)
    end
    local flag, about = "-march=" .. name, "uses the instructions of that class of CPU"
    if compiler.arch == "aarch64" then -- which fuses multiply and add on every CPU, so the safeguards see to that
      return { factor.new(flag, "isa", factor.STRONG, about) }
    end
    -- With these instructions the compiler would fuse multiply and add, which rounds differently.
    local factors = { factor.new(flag .. " -ffp-contract=off", "isa", factor.STRONG, about) }
    if allow["fast-math"] then
      table.insert(factors, factor.new(flag, "isa", factor.STRONG, about .. ", and fuses multiply and add"))
    end
    for _, width in ipairs({ 256, 512, 128 }) do
      table.insert(
        factors,
        factor.new("-mprefer-vector-width=" .. width, "vector-width", 2, "sets the width of vectors")
      )
    end
    return factors
  end,
  needed = function(subject)
    local arch = arch_of(subject)
    return arch and (arch:match("^x86%-64%-v[234]$") or "native")
  end,
  requires = function(subject)
    local arch = arch_of(subject)
    local needs = arch == "native" and "the instruction sets in peak_native" or arch
    return needs and ("a CPU with %s; the program will not run on others"):format(needs)
  end,
  unmet = function(subject, compiler, cpu)
    local words = candidate.words(subject)
    local missing = native.missing(compiler, words)
    -- An ISA level suits any CPU that has it; a named model's flags were chosen for that model.
    local named = table.concat(words, " "):gsub("%-march=x86%-64%S*", "")
    if missing[1] then
      return "the flags belong to another CPU: this one lacks " .. table.concat(missing, ", ")
    elseif inventory.first({ named }, { "%-march=", "%-mcpu=", "%-mtune=" }) and cpu ~= machine.cpu_model() then
      return ("the flags belong to another CPU, %s; this is %s"):format(cpu, machine.cpu_model())
    end
  end,
}
