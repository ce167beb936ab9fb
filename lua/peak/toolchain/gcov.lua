-- Reads what GCC's training leaves: the list of each compile's functions, and the data file with their counters.
-- Counters that hold values which the program saw are left behind: divisors, the sizes of copies, and addresses.
local files = require("peak.files")

local gcov = {}

---Tags of records, from GCC's gcov-io.h and gcov-counter.def. apply/gcc.sh writes the same.
local FUNCTION, SUMMARY, VALUES, CALLS = 0x01000000, 0xa1000000, 0x01a70000, 0x01a90000
local KINDS = {
  [0x01a10000] = "arcs", -- how often an edge of the control flow was taken
  [0x01a30000] = "quotients", -- how often the quotient of a remainder was 0, 1 or more
  [0x01a50000] = "powers", -- how often its divisor was a power of two
  [0x01af0000] = "order", -- the function's place in the order of first calls
}

---@param file string
---@return fun(): integer?, string # each record's tag and body
local function records(file)
  local bytes = files.read(file) or ""
  -- The version is four letters, such as B22* for 12.2. From 12 on, lengths are in bytes and the header is longer.
  local is_new = bytes:sub(7, 8):reverse() >= "B2"
  local unit, at = is_new and 1 or 4, is_new and 17 or 13
  return function()
    if at + 7 > #bytes then
      return nil, ""
    end
    local tag, length, start = string.unpack("<I4i4", bytes, at)
    at = start + unit * math.max(0, length)
    -- A negative length stands for counters that are all zero.
    return tag, length < 0 and ("\0"):rep(-length * unit) or bytes:sub(start, at - 1)
  end
end

---@param body string
---@param format string of one number, for string.unpack
---@return integer[]
local function numbers_in(body, format)
  local values, size = {}, string.packsize(format)
  for at = 1, #body - size + 1, size do
    table.insert(values, (string.unpack(format, body, at)))
  end
  return values
end

---@param symbol string
---@return integer # the id of a function that other files can see: the CRC-32 of its name, less the top bit
local function public_id(symbol)
  local crc = 0
  for at = 1, #symbol + 1 do
    crc = crc ~ ((symbol:byte(at) or 0) << 24)
    for _ = 1, 8 do
      crc = ((crc << 1) ~ ((crc >> 31) * 0x04c11db7)) & 0xffffffff
    end
  end
  return math.max(1, crc & 0x7fffffff)
end

---@param name string
---@param flow string
---@return peak.Counted
local function uncounted(name, flow)
  return { name = name, flow = flow, total = 0, counters = {}, calls = {}, value_sites = 0 }
end

---@param file string as `list_functions` of apply/gcc.sh prints it
---@return peak.Counted[] # without counts
---@return table<integer, peak.Counted> # the same, by the id that this compile gave them
local function read_list(file)
  local functions, by_id = {}, {}
  for name, flow, id in (files.read(file) or ""):gmatch("\n(%S+) (%d+) (%d+)") do
    table.insert(functions, uncounted(name, flow))
    by_id[tonumber(id)] = functions[#functions]
  end
  return functions, by_id
end

---@param values integer[] for each indirect call: its count, the number of targets, and each one's id and count
---@param target_of fun(id: integer): string?
---@return table<string, integer>[]
local function read_calls(values, target_of)
  local calls, at = {}, 1
  while values[at + 1] do
    local site, last = { [""] = math.abs(values[at]) }, at + 1 + 2 * values[at + 1]
    for i = at + 2, math.min(last, #values) - 1, 2 do
      local target = target_of(values[i])
      if target then
        site[target] = values[i + 1]
      end
    end
    table.insert(calls, site)
    at = math.max(last, at + 1) + 1
  end
  return calls
end

---A call's target is an id if the function is public, and a name if it is a static one of the same source. The id of
---another source's static function depends on how that source is compiled, so it is of no use later.
---@param file string
---@param unit peak.CountedSource gains its counts. An extern inline function is not in its list, and goes by its id
---@param by_id table<integer, peak.Counted> the unit's
---@param names table<integer, string> of the functions of all sources
---@return boolean # whether each function has the control flow that the list gives
local function read_data(file, unit, by_id, names)
  ---@param id integer
  ---@return string?
  local function target_of(id)
    if names[id] and public_id(names[id]) == id then
      return tostring(id)
    end
    return by_id[id] and by_id[id].name
  end
  local fits, current = true, nil
  for tag, body in records(file) do
    if tag == SUMMARY and #body >= 8 then
      unit.summary = numbers_in(body, "<I4")
    elseif tag == FUNCTION and #body >= 12 then
      local id, _, flow = string.unpack("<I4I4I4", body)
      current = by_id[id]
      if not current then
        current = uncounted(tostring(id), tostring(flow))
        table.insert(unit.functions, current)
      end
      fits, current.flow = fits and current.flow == tostring(flow), tostring(flow)
    elseif current and tag == CALLS then
      current.calls = read_calls(numbers_in(body, "<i8"), target_of)
    elseif current and tag == VALUES then -- laid out as calls are
      current.value_sites = #read_calls(numbers_in(body, "<i8"), function() end)
    elseif current and KINDS[tag] and #body > 0 then
      current.counters[KINDS[tag]] = numbers_in(body, "<i8")
    end
  end
  for _, counted in ipairs(unit.functions) do
    for _, count in ipairs(counted.counters.arcs or {}) do
      counted.total = counted.total + count
    end
  end
  return fits
end

---@param folder string a compile's
---@return string? # its data file, whose name repeats the object's path if that is absolute
function gcov.data_in(folder)
  for _, name in ipairs(files.list(folder)) do
    local file = folder .. "/" .. name
    local found = files.kind(file) == "directory" and gcov.data_in(file) or name:match("%.gcda$") and file
    if found then
      return found
    end
  end
end

---@param compiler peak.Compiler
---@return fun(compile: peak.Compile): string? # the size up to which it inlined functions before it counted
local function inlining_limits(compiler)
  local known = {}
  return function(compile)
    local argv = { compiler.path, "-Q", "--help=params" }
    for word in (files.read(compile.folder .. "/arguments") or ""):gmatch("[^\n]+") do
      if word:match("^%-O") or word:match("^%-%-param=early%-inlining%-insns=") then
        table.insert(argv, word)
      end
    end
    local key = table.concat(argv, " ")
    known[key] = known[key] or { compiler:ask(argv).stdout:match("early%-inlining%-insns=%S*%s+(%d+)") }
    return known[key][1]
  end
end

---@param compiler peak.Compiler
---@param compiles peak.Compile[]
---@return peak.CountedSource[]
---@return boolean # whether the counts fit the compiles that will use them
function gcov.read(compiler, compiles)
  local units, ids, names, fits, limit_of = {}, {}, {}, true, inlining_limits(compiler)
  for i, compile in ipairs(compiles) do
    units[i] = { source = compile.sources[1], inlining = limit_of(compile) }
    units[i].twin = read_list(compile.folder .. "/twin")
    units[i].functions, ids[i] = read_list(compile.folder .. "/functions")
    for id, counted in pairs(ids[i]) do
      names[id] = counted.name
    end
  end
  for i, compile in ipairs(compiles) do
    local data = gcov.data_in(compile.folder)
    fits = (not data or read_data(data, units[i], ids[i], names)) and fits
  end
  return units, fits
end

---@param file string a data file
---@return string[] # the control flows of its functions
function gcov.flows(file)
  local flows = {}
  for tag, body in records(file) do
    if tag == FUNCTION and #body >= 12 then
      table.insert(flows, tostring((string.unpack("<I4", body, 9))))
    end
  end
  return flows
end

return gcov
