-- Asks GCC or Clang what it inlined and vectorised, and reads the answer. None of these options changes the code.
local process = require("peak.process")
local stringx = require("pl.stringx")
local tablex = require("pl.tablex")
local text = require("peak.text")

local remarks = {}

---@class peak.Remark functions are named by their stems
---@field within string the function
---@field inlined string? the function that was inlined there
---@field loop string? the file and line of a loop that was vectorised there

local CLANG_PASSES = "inline|loop-vectorize"
-- -fopt-info would not say which function holds a loop; the vectoriser's dump has the same remarks under a heading.
local GCC = { "-fopt-info-inline-optimized", "-fdump-tree-vect-optimized=stderr" }

---By family: the words that print remarks when compiling, and when optimising at link time.
remarks.WORDS = {
  gcc = { compile = GCC, link = GCC },
  clang = {
    compile = {
      "-fsave-optimization-record",
      "-foptimization-record-file=-",
      "-foptimization-record-passes=" .. CLANG_PASSES,
    },
    link = { "-Wl,-plugin-opt=opt-remarks-filename=-", "-Wl,-plugin-opt=opt-remarks-passes=" .. CLANG_PASSES },
  },
}

---@param symbols string[]
---@return string[] # as in the source: without a clone's suffix, mangling or parameters
function remarks.names(symbols)
  local originals = tablex.imap(function(symbol)
    return (symbol:gsub("%.[%w_.]+$", ""))
  end, symbols)
  return stringx.splitlines(process.run({ "c++filt", "-p" }, { stdin = table.concat(originals, "\n") .. "\n" }).stdout)
end

---At link time GCC gives a name without its class or module, so only the last part can be matched.
---@param name string
---@return string
function remarks.stem(name)
  local bare = name:gsub("%(anonymous namespace%)", ""):gsub("%b<>", ""):gsub("%(.*", ""):gsub("^__.*_MOD_", "")
  return bare:match("[^%s:*&]*$")
end

---@param file string
---@param line string
---@return string
local function place(file, line)
  return file:match("[^/]*$") .. ":" .. line
end

---@param output string
---@return peak.Remark[] # named by symbol
local function from_gcc(output)
  local found, heading = {}, nil
  for line in output:gmatch("[^\n]+") do
    heading = line:match("^;; Function .-%((%S+), funcdef_no") or heading
    local callee, caller = line:match("optimized:%s+Inlin%a+ (.-)/%d+ into (.-)/%d+")
    local file, number = line:match("^(.-):(%d+):%d+: optimized: loop vectorized")
    if callee then
      table.insert(found, { within = caller, inlined = callee })
    elseif file and heading then
      table.insert(found, { within = heading, loop = place(file, number) })
    end
  end
  return found
end

---@param output string
---@return peak.Remark[] # named by symbol
local function from_clang(output)
  local found = {}
  for record in output:gmatch("%-%-%- !Passed(\n.-\n)%.%.%.\n") do
    local within, callee = record:match("\nFunction: +'?([^'\n]+)"), record:match("%- Callee: +'?([^'\n]+)")
    local file, number = record:match("\nDebugLoc: +{ File: '?(.-)'?,%s+Line: (%d+)")
    if within and callee then
      table.insert(found, { within = within, inlined = callee })
    elseif within and file and record:find("\nName: +Vectorized\n") then
      table.insert(found, { within = within, loop = place(file, number) })
    end
  end
  return found
end

---@param family "gcc"|"clang"
---@param output string all that a build printed
---@return peak.Remark[]
function remarks.read(family, output)
  local found, symbols = (family == "gcc" and from_gcc or from_clang)(output), {}
  for i, remark in ipairs(found) do
    symbols[2 * i - 1], symbols[2 * i] = remark.within, remark.inlined or "-"
  end
  local stems = tablex.imap(remarks.stem, remarks.names(symbols))
  for i, remark in ipairs(found) do
    remark.within, remark.inlined = stems[2 * i - 1], remark.inlined and stems[2 * i]
  end
  return found
end

---@param found peak.Remark[]
---@param field string
---@param where table<string, string>
---@return table<string, true> # the values of that field, in the remarks that agree with `where`
local function values(found, field, where)
  local set, key, wanted = {}, next(where)
  for _, remark in ipairs(found) do
    if remark[field] and (not key or remark[key] == wanted) then
      set[remark[field]] = true
    end
  end
  return set
end

---A loop that only moved, with the function that held it, is no change.
---@param name string a function's
---@param before peak.Remark[]
---@param after peak.Remark[]
---@return table<string, string[]> # as in result.json's `functions`; without the lists that are empty
function remarks.changes(name, before, after)
  local here, itself, changes = { within = remarks.stem(name) }, { inlined = remarks.stem(name) }, {}
  for key, sets in pairs({
    inlines = { values(after, "inlined", here), values(before, "inlined", here) },
    no_longer_inlines = { values(before, "inlined", here), values(after, "inlined", here) },
    inlined_into = { values(after, "within", itself), values(before, "within", itself) },
    no_longer_inlined_into = { values(before, "within", itself), values(after, "within", itself) },
    vectorises = { values(after, "loop", here), values(before, "loop", {}) },
    no_longer_vectorises = { values(before, "loop", here), values(after, "loop", {}) },
  }) do
    local list = text.keys(tablex.difference(sets[1], sets[2]))
    changes[key] = list[1] and list
  end
  return changes
end

return remarks
