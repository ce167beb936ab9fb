-- What -march=native means on this machine, as options that mean the same on any other.
-- Instruction sets are compared by the macros that the compiler defines, which GCC and Clang share.
local tablex = require("pl.tablex")
local text = require("peak.text")

local native = {}

---@class peak.Native
---@field words string[]
---@field tune string? the -mtune option for this CPU

---@param compiler peak.Compiler
---@param options string[]
---@return table<string, boolean> # such as AVX2 and SSE4_1
local function macros(compiler, options)
  local argv = tablex.insertvalues({ compiler.path, "-dM", "-E", "-x", "c", "/dev/null" }, options)
  local defined = {}
  for name in compiler:ask(argv).stdout:gmatch("#define __([%u%d][%u%d_]-)__ 1\n") do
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

---@param compiler peak.Compiler
---@return peak.Native
function native.resolve(compiler)
  local said = compiler:ask({ compiler.path, "-march=native", "-###", "-E", "-x", "c", "/dev/null" }).stderr
  local inner = (said:match("[^\n]*cc1[^\n]*") or ""):gsub('"', "")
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
    return word:match("^%-m") and word ~= "-mllvm" and not word:match("^%-mtune")
  end)
  if #machine_options == 0 then
    return {}
  end
  return text.keys(tablex.difference(macros(compiler, machine_options), macros(compiler, { "-march=native" })))
end

return native
