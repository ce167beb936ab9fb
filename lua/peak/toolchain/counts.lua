-- What a profile counted in each function, to tell whether it covers the code that runs.
local files = require("peak.files")
local path = require("pl.path")
local tablex = require("pl.tablex")
local utils = require("pl.utils")

local counts = {}

---Tags of the records in a .gcda file, from GCC's gcov-io.h.
local FUNCTION, ARCS = 0x01000000, 0x01a10000
---A function in the text form of Clang's profile: its name, the hash of its control flow, and its counters.
local LLVM_RECORD = "([^\n]+)\n# Func Hash:\n(%d+)\n[^\n]*\n%d+\n# Counter Values:\n([%d\n]*%d)"

---@class peak.Counted
---@field key string the same for as long as the compiler would apply its counts: its name and control flow
---@field place string for GCC, the object without its suffix; for Clang, the function's symbol
---@field count number of all its counters

---@param compiler peak.Compiler
---@return string # the program that reads Clang's profiles
function counts.llvm_tool(compiler)
  return (compiler:ask({ compiler.path, "-print-prog-name=llvm-profdata" }).stdout:match("[^\n]*"))
end

---@param compiler peak.Compiler
---@param file string
---@param found peak.Counted[] added to
local function read_gcda(compiler, file, found)
  -- From GCC 12 on, the header has a fourth word, and lengths are in bytes.
  local is_new, bytes, object =
    tonumber(compiler.version:match("%d+")) >= 12, files.read(file) or "", path.basename(file)
  local at, current = is_new and 17 or 13, nil
  while at + 7 <= #bytes do
    local tag, length, start = string.unpack("=I4i4", bytes, at)
    -- A negative length stands for counters that are all zero.
    local body = bytes:sub(start, start - 1 + math.max(0, length) * (is_new and 1 or 4))
    if tag == FUNCTION and #body >= 12 then
      local id, _, flow = string.unpack("=I4I4I4", body)
      current = { key = ("%s %x %x"):format(object, id, flow), place = object:gsub("%.gcda$", ""), count = 0 }
      table.insert(found, current)
    elseif tag == ARCS and current then
      for i = 1, #body - 7, 8 do
        local low, high = string.unpack("=I4I4", body, i)
        current.count = current.count + low + high * 2.0 ^ 32
      end
    end
    at = start + #body
  end
end

---@param compiler peak.Compiler
---@param file string
---@param found peak.Counted[] added to
local function read_profdata(compiler, file, found)
  local listing = compiler:ask({ counts.llvm_tool(compiler), "merge", "--text", "-o", "-", file }).stdout
  for name, hash, values in listing:gmatch(LLVM_RECORD) do
    local count = 0
    for value in values:gmatch("%d+") do
      count = count + tonumber(value)
    end
    table.insert(found, { key = name .. " " .. hash, place = name:match("[^:;]*$"), count = count })
  end
end

---@param compiler peak.Compiler
---@param folder string
---@return peak.Counted[] # the functions that ran
function counts.read(compiler, folder)
  local found = {}
  for _, name in ipairs(files.list(folder)) do
    local reader = ({ [".gcda"] = read_gcda, [".profdata"] = read_profdata })[path.extension(name)]
    if reader then
      reader(compiler, folder .. "/" .. name, found)
    end
  end
  return tablex.filter(found, function(counted)
    return counted.count > 0
  end)
end

---@param old peak.Counted[]
---@param fresh peak.Counted[] of the sources as they are now
---@return number # the share of what runs now for which the old profile has nothing
function counts.lost_share(old, fresh)
  local kept, lost, total = {}, 0, 0
  for _, counted in ipairs(old) do
    kept[counted.key] = true
  end
  for _, counted in ipairs(fresh) do
    lost, total = lost + (kept[counted.key] and 0 or counted.count), total + counted.count
  end
  return lost / math.max(1, total)
end

---@param compiler peak.Compiler
---@param all peak.Counted[]
---@param hot peak.HotFunction
---@return boolean # false only if it surely left no counts
function counts.covers(compiler, all, hot)
  local pattern = "^" .. utils.escape(hot.name:match("[^.]*")) .. "$"
  if compiler.family == "gcc" then
    -- Objects are named w, prog-w, src#w or w.c after their source.
    pattern = hot.file and utils.escape((path.splitext(path.basename(hot.file)))) .. "[^#]*$" or ""
  end
  for _, counted in ipairs(all) do
    if counted.place:find(pattern) then
      return true
    end
  end
  return false
end

return counts
