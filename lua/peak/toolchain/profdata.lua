-- Reads what Clang's training leaves, and makes the file that Clang compiles with. Only llvm-profdata can do either.
-- The sizes of copies, which are values that the program saw, are left behind.
local files = require("peak.files")
local path = require("pl.path")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")

local profdata = {}

---The start of a function in the text form of a profile: its name, the hash of its control flow, and its counters.
local RECORD = "([^\n]+)\n# Func Hash:\n(%d+)\n[^\n]*\n%d+\n# Counter Values:\n([%d\n]*%d)"
---Where a function's sizes start, with the number of places that have them. They run to the next comment or blank line.
local SIZES = "(# ValueKind = IPVK_MemOPSize:\n%d+\n# NumValueSites:\n)(%d+)\n%d[%d:\n]-\n([\n#])"
---What Clang says of each function when it is given a profile that has none.
local UNKNOWN = "([^\n]*): no profile data available for function (%S+) Hash = (%d+)"

---@type table<peak.Compiler, string|false>
local tools = {}

---@param compiler peak.Compiler
---@return string? # the llvm-profdata of its version. Another refuses its raw profiles, or writes what it cannot read
function profdata.tool(compiler)
  if tools[compiler] ~= nil then
    return tools[compiler] or nil
  end
  local major = compiler.version:match("%d+")
  local named = compiler:ask({ compiler.path, "-print-prog-name=llvm-profdata" }).stdout:match("[^\n]*")
  local beside = files.parent(files.resolve(compiler.path)) .. "/llvm-profdata"
  tools[compiler] = false
  for _, tool in ipairs({ named, beside, "llvm-profdata-" .. major }) do
    local about = compiler:ask({ tool, "merge", "--version" })
    if not tools[compiler] and (about.stdout or ""):match("LLVM version (%d+)") == major then
      tools[compiler] = tool
    end
  end
  if tools[compiler] and tools[compiler] ~= named and files.kind(named) then
    progress.say("%s is not of Clang %s, so peak uses %s.", named, major, tools[compiler])
  end
  return tools[compiler] or nil
end

---@param compiler peak.Compiler
---@param arguments string[]
---@return string? # why it failed
local function merge(compiler, arguments)
  local tool = assert(profdata.tool(compiler))
  local run = compiler:ask(tablex.insertvalues({ tool, "merge" }, arguments))
  if run.status ~= 0 then
    return ("%s failed: %s"):format(tool, (run.stderr:gsub("%s+$", ""):gsub("\n", "; ")))
  end
end

---@param compiler peak.Compiler
---@param listing string a profile in text form
---@param file string
---@return string? # why it could not be written
function profdata.write(compiler, listing, file)
  files.write(file .. ".txt", listing)
  local problem = merge(compiler, { "-o", file, file .. ".txt" })
  files.remove(file .. ".txt")
  return problem
end

---A function that never ran is left out, so that Clang does not take it for cold.
---@param compiler peak.Compiler
---@param folder string of raw profiles
---@param earlier? string a profile to add them to
---@return string? # their sum in text form, without values
---@return string? # why there is none
function profdata.listing(compiler, folder, earlier)
  if not files.list(folder)[1] then
    return ""
  end
  local file = folder .. ".txt"
  local problem = merge(compiler, { "--text", "--sparse", "-o", file, folder, earlier })
  if problem then
    return nil, problem
  end
  return (
    assert(files.read(file)):gsub(SIZES, function(start, sites, following)
      return start .. sites .. "\n" .. ("0\n"):rep(tonumber(sites) --[[@as integer]]) .. following
    end)
  )
end

---@param listing string
---@return table<string, number> # the sum of each function's counts, by "FILE NAME HASH"; a public one has no FILE
local function totals_in(listing)
  local totals = {}
  for name, hash, values in listing:gmatch(RECORD) do
    local file, symbol = name:match("^(.*)[:;](.*)$")
    local key = ("%s %s %s"):format(file or "", symbol or name, hash)
    totals[key] = 0
    for value in values:gmatch("%d+") do
      totals[key] = totals[key] + tonumber(value)
    end
  end
  return totals
end

---@param compiler peak.Compiler
---@param file string a profile as Clang reads it
---@return string[] # the control flows of its functions
function profdata.flows(compiler, file)
  local flows, tool = {}, profdata.tool(compiler)
  for _, flow in (tool and compiler:ask({ tool, "merge", "--text", "-o", "-", file }).stdout or ""):gmatch(RECORD) do
    table.insert(flows, flow)
  end
  return flows
end

---@param compiles peak.Compile[]
---@param listing string
---@return peak.CountedSource[]
function profdata.read(compiles, listing)
  local totals, units = totals_in(listing), {}
  for _, compile in ipairs(compiles) do
    local by_file = {}
    for _, source in ipairs(compile.sources) do
      by_file[path.basename(source)] = { source = source, functions = {} }
    end
    for said, name, hash in (files.read(compile.folder .. "/functions") or ""):gmatch(UNKNOWN) do
      local file = path.basename((said:gsub("^warning: ", "")))
      local total = totals[("%s %s %s"):format(file, name, hash)] or totals[(" %s %s"):format(name, hash)] or 0
      local unit = by_file[#compile.sources == 1 and path.basename(compile.sources[1]) or file]
      if unit then
        table.insert(unit.functions, { name = name, flow = hash, total = total })
      end
    end
    for _, file in ipairs(text.keys(by_file)) do
      table.insert(units, by_file[file])
    end
  end
  return units
end

return profdata
