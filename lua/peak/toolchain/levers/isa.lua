-- Wider instruction sets, which tie the program to a class of CPU.
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local machine = require("peak.machine")
local native = require("peak.toolchain.native")
local text = require("peak.text")

---@param compiler peak.Compiler
---@return string? # why the instruction set must stay as the project has it
local function obstacle(compiler)
  if compiler.arch ~= "x86_64" then
    return "peak knows the instruction sets of x86-64 only"
  end
  for _, flag in ipairs(text.keys(compiler.own)) do
    local chooses = flag:match("^%-march=") or flag:match("^%-ms+e%d") or flag:match("^%-mavx") or flag:match("^%-mfma")
    local harmless = (flag == "-march=x86-64" or flag == "-msse2") and compiler.own[flag] == compiler.compiles
    if (chooses and not harmless) or (flag:match("^%-mno%-") and not flag:match("frame%-pointer")) then
      return "the project chooses its own with " .. flag
    end
  end
end

---@param subject peak.Candidate
---@return string? # the class of CPU that it builds for
local function arch_of(subject)
  return table.concat(candidate.words(subject), " "):match("%-march=(%S+)")
end

---@type peak.Lever
return {
  names = { "native", "x86-64-v4", "x86-64-v3", "x86-64-v2" },
  advised = 3,
  builds = 1,
  offer = function(name, allow, compiler)
    local problem = obstacle(compiler)
    local missing = not problem and name ~= "native" and native.missing(compiler, { "-march=" .. name })[1]
    if problem or missing then
      return nil, problem or ("this CPU lacks " .. missing)
    end
    -- With these instructions the compiler would fuse multiply and add, which rounds differently.
    local flag = "-march=" .. name .. (allow["fast-math"] and "" or " -ffp-contract=off")
    local factors = { factor.new(flag, "isa", factor.STRONG, "uses the instructions of that class of CPU") }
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
    elseif (named:find("%-march=") or named:find("%-mtune=")) and cpu ~= machine.cpu_model() then
      return ("the flags belong to another CPU, %s; this is %s"):format(cpu, machine.cpu_model())
    end
  end,
}
