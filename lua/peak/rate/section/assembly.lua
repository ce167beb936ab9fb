-- Rewrites GCC's x86-64 assembly so that many versions of a file can live in one program.
-- The host is the file as the program knows it, with a hook in front of each section. A version has
-- its own copy of every function, and no variables: it uses the host's.
local tablex = require("pl.tablex")
local text = require("peak.text")

local assembly = {}

---@class peak.Datum
---@field writable boolean
---@field size string
---@field initial string[] the directives that give its first value

---@class peak.Unit one file, compiled one way
---@field id string equal for equal assembly of one file
---@field lines string[]
---@field owners table<integer, string> the datum that a line defines
---@field data table<string, peak.Datum>
---@field functions table<string, boolean> those defined
---@field aliases table<string, boolean> those among them that are other names of a function
---@field global table<string, "strong"|"weak"> weak: as C++ makes inline functions, in every file that needs them
---@field startup table<integer, boolean> lines that register a constructor or destructor
---@field template string? the version, for `assembly.copy`
---@field why string? there can be no version

---A small loop's speed depends on where it lies, most of all within a cache line. So a version is timed at each of the
---four 16-byte positions there, which also differ by some lines.
assembly.PLACEMENTS = 4
local SHIFT_BYTES = 5 * 64 + 16

local IS_VALUE = {}
for name in ("byte value long quad zero string ascii base64 short octa"):gmatch("%S+") do
  IS_VALUE["." .. name] = true
end
local IS_ATTRIBUTE = { [".globl"] = true, [".weak"] = true, [".local"] = true, [".type"] = true, [".size"] = true }
local IS_TEXT = { [".string"] = true, [".ascii"] = true, [".section"] = true, [".file"] = true, [".ident"] = true }

---@param section string a directive's operands
---@return boolean
local function is_writable(section)
  return not section:match("^%.data%.rel%.ro") and section:match('^[^,]*,%s*"%a*w') ~= nil
end

---@param source string
---@param id string
---@return peak.Unit
function assembly.parse(source, id)
  local unit = { id = id, lines = {}, owners = {}, data = {}, functions = {}, global = {}, startup = {} }
  unit.aliases = {}
  local section, open, objects, sizes = "", nil, {}, {}
  for line in source:gmatch("[^\n]+") do
    local number = #unit.lines + 1
    local directive, operands = line:match("^%s+(%.%w+)%s*(.*)$")
    local name, label = operands and operands:match("^[%w_.]+"), line:match("^([%w_.]+):")
    unit.lines[number], open = line, IS_VALUE[directive] and open or nil
    if open then
      table.insert(unit.data[open].initial, (line:gsub("%.LC%d+", ".LC")))
    elseif directive == ".section" then
      section = operands
    elseif directive == ".text" or directive == ".data" or directive == ".bss" then
      section = directive .. (directive == ".text" and ',"ax"' or ',"aw"')
    elseif directive == ".globl" or directive == ".weak" then
      unit.global[name] = directive == ".weak" and "weak" or unit.global[name] or "strong"
    elseif directive == ".type" then
      objects[name] = operands:match("[@_]object$") ~= nil
    elseif directive == ".size" then
      sizes[name] = operands:match("%d+$")
    elseif directive == ".comm" then
      local size = operands:match(",(%d+)")
      unit.data[name] = { writable = true, size = size, initial = { "\t.zero\t" .. size } }
      unit.owners[number], unit.global[name] = name, not unit.lines[number - 1]:match("^%s+%.local") and "strong" or nil
    elseif objects[label] then
      open, unit.data[label] = label, { writable = is_writable(section), size = sizes[label], initial = {} }
    elseif objects[label] == false or (directive == ".set" and unit.functions[operands:match("[%w_.]+$")]) then
      unit.functions[label or name], unit.aliases[label or name] = true, not label
    end
    unit.owners[number] = unit.owners[number] or open
    unit.startup[number] = IS_VALUE[directive]
      and (section:match("^%.%a+_array") or section:match("^%.[cd]tors"))
      and true
  end
  return unit
end

---@param unit peak.Unit
---@param other peak.Unit
---@param mentioned table<string, boolean> in `unit`
---@return boolean
local function may_call(unit, other, mentioned)
  for name in pairs(other.functions) do
    if other.global[name] and mentioned[name] and not unit.functions[name] then
      return true
    end
  end
  return unit == other or mentioned["*"] == true
end

---@param units peak.Unit[]
---@return integer[][] # for each, those whose code it can get to. A call through a pointer may go to any.
function assembly.reaches(units)
  local calls = {}
  for i, unit in ipairs(units) do
    local mentioned = {}
    for _, line in ipairs(unit.lines) do
      mentioned["*"] = mentioned["*"] or (line:match("^%s+call%s+%*") ~= nil and not line:find("@", 1, true))
      for name in line:gmatch("[%w_.]+") do
        mentioned[name] = true
      end
    end
    calls[i] = {}
    for j, other in ipairs(units) do
      calls[i][j] = may_call(unit, other, mentioned) or nil
    end
  end
  for through in ipairs(units) do -- Warshall's closure
    for _, called in ipairs(calls) do
      tablex.update(called, called[through] and calls[through] or {})
    end
  end
  return tablex.imap(text.keys, calls)
end

---GCC numbers a function's statics, and the number may change with the flags.
---@param unit peak.Unit
---@param name string
---@return string[]
local function namesakes(unit, name)
  local found, stem = {}, name:match("^(.+)%.%d+$")
  for other in pairs(stem and unit.data or { [name] = unit.data[name] }) do
    found[#found + 1] = (not stem or other:match("^(.+)%.%d+$") == stem) and other or nil
  end
  table.sort(found, function(a, b)
    return #a < #b or (#a == #b and a < b)
  end)
  return found
end

---Pairs the version's data with the host's. A constant that differs, or holds addresses, stays apart.
---@param unit peak.Unit
---@param host peak.Unit
---@return table<string, string>? by the version's name
---@return string? why they cannot share their data
function assembly.match_data(unit, host)
  local matched = {}
  for _, name in ipairs(text.keys(unit.data)) do
    local datum, own, theirs, twin = unit.data[name], namesakes(unit, name), namesakes(host, name), nil
    for i, other in ipairs(#own == #theirs and own or {}) do
      twin = other == name and theirs[i] or twin
    end
    local initial = table.concat(datum.initial)
    local equal = twin and host.data[twin].size == datum.size and table.concat(host.data[twin].initial) == initial
    if unit.global[name] == "weak" then
      matched[name] = twin
    elseif datum.writable or unit.global[name] then
      if not equal or (datum.writable and not host.data[twin].writable) then
        return nil, ("its static data differ from the baseline's (%s)"):format(name)
      end
      matched[name] = twin
    elseif equal and not initial:match("%.quad%s+[%a_.]") then
      matched[name] = twin
    end
  end
  return matched
end

---@param alias string
---@param name string
---@return string
local function export(alias, name)
  return ("\t.globl %s\n\t.hidden %s\n\t.set %s,%s"):format(alias, alias, alias, name)
end

---The linker keeps one group of each name, so a copy of an inline function needs a name of its own.
---@param line string
---@param unit peak.Unit
---@param suffix string
---@return string
local function own_group(line, unit, suffix)
  local head, group = line:match("^(%s+%.section%s.*,)([%w_.]+),comdat$")
  return head and not unit.data[group] and ("%s%s.peak.%s,comdat"):format(head, group, suffix) or line
end

---@class peak.Joint how a file is joined to the others
---@field file integer its number among the hot files
---@field sections table<string, integer> the file's sections, numbered from 0 across all files
---@field exported table<string, "strong"|"weak"> the global functions of the hot files that it can call

---Where a section of code is first entered, a copy's shift goes in. The compiler's own alignments follow it, and hold.
---@param line string
---@param entered table<string, boolean> added to
---@return string?
local function shift_after(line, entered)
  local name = line:match("^%s+(%.text)%s*$") or line:match("^%s+%.section%s+(%.text[%w_.]*)")
  if not name or entered[name] then
    return nil
  end
  entered[name] = true
  -- From the start of a page, equal code meets the caches and predictors alike.
  return ("\t.balign %d\n\t.skip \2"):format((name == ".text" or name == ".text.hot") and 4096 or 64)
end

---@param unit peak.Unit
---@param host peak.Unit
---@param place peak.Joint
---@return string? # with \1 for a copy's number, and \2 for its shift
---@return string? why there can be none
function assembly.version(unit, host, place)
  local shared, why = assembly.match_data(unit, host)
  if not shared then
    return nil, why
  end
  local renamed, entered = {}, {}
  local out = { "\t.text", shift_after("\t.text", entered) }
  for name, binding in pairs(place.exported) do
    if not unit.functions[name] and host.functions[name] and host.global[name] == "strong" then
      return nil, ("it does not define %s"):format(name)
    end
    renamed[name] = binding == "strong" and not unit.data[name] and name .. ".peak.\1" or nil
  end
  for name in pairs(unit.functions) do
    renamed[name] = unit.global[name] and name .. ".peak.\1" or nil
  end
  for name, twin in pairs(shared) do
    renamed[name] = not host.global[twin] and ("%s.peak.data%d"):format(twin, place.file) or nil
  end
  for number, line in ipairs(unit.lines) do
    local head, word, operands = line:match("^(%s+(%S+))(.*)$")
    local subject = IS_ATTRIBUTE[word] and operands:match("[%w_.]+") or unit.owners[number]
    if not shared[subject] and not unit.startup[number] then
      out[#out + 1] = IS_TEXT[word] and own_group(line, unit, place.file .. ".\1")
        or (head or "") .. (operands or line):gsub("[%%@]?[%w_.]+", renamed)
      out[#out + 1] = shift_after(line, entered)
    end
  end
  for _, name in ipairs(text.keys(place.sections)) do
    if not unit.functions[name] then
      return nil, ("it does not define %s"):format(name)
    end
    out[#out + 1] = export(("peak.section%d.\1"):format(place.sections[name]), renamed[name] or name)
  end
  return table.concat(out, "\n") .. "\n"
end

---@param template string from `assembly.version`
---@param number integer among the program's copies
---@param placement integer from 0
---@return string
function assembly.copy(template, number, placement)
  return (template:gsub("[\1\2]", { ["\1"] = tostring(number), ["\2"] = tostring(placement * SHIFT_BYTES) }))
end

---Turns the calls that -fsanitize-coverage=trace-pc puts in every block into counters.
---@param version string
---@param first integer the number of its first counter
---@return string
---@return integer # the number after its last
function assembly.count_blocks(version, first)
  if not version:find("__sanitizer_cov_trace_pc", 1, true) then
    return version, first
  end
  local counted = version:gsub("call%s+%*?__sanitizer_cov_trace_pc[^\n]*", function()
    first = first + 1
    return ("incq peak_section_blocks+%d(%%rip)"):format(8 * (first - 1))
  end)
  return counted, first
end

-- The data are a `struct hook` of cbin/section/dispatch.c.
local HOOK = [[
	.text
	.balign 16
NAME:
	jmp *.Lpeak_hookNUMBER(%rip)
.Lpeak_enterNUMBER:
	lea .Lpeak_hookNUMBER(%rip), %r11
	jmp peak_section_enter
	.data
	.balign 8
.Lpeak_hookNUMBER:
	.quad .Lpeak_enterNUMBER, .Lpeak_control, peak_section_blocks, NUMBER, NAME.peak.host]]

---@param unit peak.Unit
---@param place peak.Joint
---@param program {copies: (fun(section: integer): integer[]), blocks: integer, control: string}
---@return string
function assembly.host(unit, place, program)
  local out = {}
  for number, line in ipairs(unit.lines) do
    local defined, owner = line:match("^([%w_.]+):") or line:match("^%s+%.size%s+([%w_.]+)"), unit.owners[number]
    if place.sections[defined] then
      line = line:match(":$") and defined .. ".peak.host:" or ""
    elseif owner and (tonumber(unit.data[owner].size) or 0) >= 16 then
      -- A version that is vectorised may assume more alignment than the host gave.
      line = defined and "\t.balign 64\n" .. line
        or line:gsub("^(%s+%.comm%s.*,)(%d+)$", function(head, alignment)
          return head .. math.max(64, tonumber(alignment) or 0)
        end)
    end
    out[#out + 1] = own_group(line, unit, place.file .. ".host")
  end
  for _, name in ipairs(text.keys(unit.data)) do
    out[#out + 1] = not unit.global[name] and export(("%s.peak.data%d"):format(name, place.file), name) or nil
  end
  for _, name in ipairs(text.keys(place.sections)) do
    out[#out + 1] = HOOK:gsub("%u+", { NAME = name, NUMBER = place.sections[name] })
    for _, copy in ipairs(program.copies(place.sections[name])) do
      out[#out + 1] = ("\t.quad peak.section%d.%d"):format(place.sections[name], copy)
    end
  end
  out[#out + 1] = ("\t.hidden peak_section_blocks\n\t.comm peak_section_blocks,%d,8"):format(8 * program.blocks + 8)
  out[#out + 1] = ("\t.section .rodata\n.Lpeak_control:\n\t.byte %s,0\n"):format(
    table.concat({ program.control:byte(1, -1) }, ",")
  )
  return table.concat(out, "\n")
end

return assembly
