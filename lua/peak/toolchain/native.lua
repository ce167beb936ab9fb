-- What -march=native means on this machine, as options that mean the same on any other.
-- Instruction sets are compared by the macros that the compiler defines, which GCC and Clang share.
local tablex = require("pl.tablex")
local text = require("peak.text")

local native = {}

---@class peak.Native
---@field words string[]
---@field tune string? the -mtune option for this CPU

---Arm's optional extensions: the end of a macro's name, and the word by which -mcpu turns it off.
local ARM_EXTENSIONS = {
  AES = "aes",
  ATOMICS = "lse",
  BF16_VECTOR_ARITHMETIC = "bf16",
  CRC32 = "crc",
  DOTPROD = "dotprod",
  FP16_VECTOR_ARITHMETIC = "fp16",
  MATMUL_INT8 = "i8mm",
  MEMORY_TAGGING = "memtag",
  RNG = "rng",
  SHA2 = "sha2",
  SHA3 = "sha3",
  SM4 = "sm4",
  SME = "sme",
  SVE = "sve",
  SVE2 = "sve2",
}

---@param compiler peak.Compiler
---@return string # the option by which it builds for the machine that it runs on
local function native_option(compiler)
  return compiler.arch == "aarch64" and "-mcpu=native" or "-march=native"
end

---@param compiler peak.Compiler
---@param options string[]
---@return table<string, boolean> # such as AVX2, SSE4_1 and SVE
local function macros(compiler, options)
  local argv = tablex.insertvalues({ compiler.path, "-dM", "-E", "-x", "c", "/dev/null" }, options)
  local pattern = compiler.arch == "aarch64" and "#define __ARM_FEATURE_([%w_]+) 1\n"
    or "#define __([%u%d][%u%d_]-)__ 1\n"
  local defined = {}
  for name in compiler:ask(argv).stdout:gmatch(pattern) do
    defined[name] = not name:match("^FP_FAST") and not name:match("^FLT") and not name:match("^GCC_") or nil
  end
  return defined
end

---@param compiler peak.Compiler
---@param prefix string
---@param names table<string, boolean>
---@return string[]
local function options_for(compiler, prefix, names)
  local guesses = {}
  for _, name in ipairs(text.keys(names)) do
    guesses[#guesses + 1] = prefix .. name:lower():gsub("(%d)_", "%1."):gsub("_", "-")
  end
  return compiler:accepted(guesses)
end

---GCC spells out what this CPU has beside its model's extensions. Clang names only the model.
---@param compiler peak.Compiler
---@param inner string the command that the driver would run
---@return peak.Native
local function resolve_arm(compiler, inner)
  local model = inner:match("%-target%-cpu (%S+)")
  local words = { inner:match("%-mcpu=%S+") or inner:match("%-march=%S+") or model and "-mcpu=" .. model }
  if not words[1] or words[1]:find("=native") then
    return { words = { "-mcpu=native" } }
  end
  local here, named = macros(compiler, { "-mcpu=native" }), macros(compiler, words)
  for _, name in ipairs(text.keys(ARM_EXTENSIONS)) do
    if here[name] ~= named[name] then
      words[1] = words[1] .. (here[name] and "+" or "+no") .. ARM_EXTENSIONS[name]
    end
  end
  return { words = words }
end

---@param compiler peak.Compiler
---@return peak.Native
function native.resolve(compiler)
  local said = compiler:ask({ compiler.path, native_option(compiler), "-###", "-E", "-x", "c", "/dev/null" }).stderr
  local inner = (said:match("[^\n]*cc1[^\n]*") or ""):gsub('"', "")
  if compiler.arch == "aarch64" then
    return resolve_arm(compiler, inner)
  end
  local arch = inner:match("%-march=(%S+)") or inner:match("%-target%-cpu (%S+)")
  local tune = inner:match("%-mtune=(%S+)") or inner:match("%-tune%-cpu (%S+)") or arch
  if not arch or arch == "native" then
    return { words = { "-march=native" } }
  end
  local words = { "-march=" .. arch, tune ~= arch and "-mtune=" .. tune or nil }
  local here, named = macros(compiler, { "-march=native" }), macros(compiler, words)
  tablex.insertvalues(words, options_for(compiler, "-m", tablex.difference(here, named)))
  tablex.insertvalues(words, options_for(compiler, "-mno-", tablex.difference(named, here)))
  return { words = words, tune = "-mtune=" .. tune }
end

---@param compiler peak.Compiler
---@param words string[] compiler arguments
---@return string[] # the instruction sets that they use and this CPU lacks
function native.missing(compiler, words)
  local machine_options = tablex.filter(words, function(word)
    return word:match("^%-m") and word ~= "-march=native" and word ~= "-mllvm" and not word:match("^%-mtune")
  end)
  if #machine_options == 0 then
    return {}
  end
  return text.keys(tablex.difference(macros(compiler, machine_options), macros(compiler, { native_option(compiler) })))
end

return native
