-- The functions of the hot files that could be sections, under the names that their authors know.
local control = require("peak.rate.section.control")
local process = require("peak.process")
local stop = require("peak.stop")
local stringx = require("pl.stringx")
local tablex = require("pl.tablex")
local text = require("peak.text")

local symbols = {}

---@class peak.Function
---@field symbol string in the assembly
---@field name string
---@field file string
---@field within string? it is a loop of this function

---@param entry string of PEAK_SECTIONS: name or file:name
---@return string? file
---@return string name
function symbols.parse(entry)
  local file, name = entry:match("^([^:]+):([^:].*)$")
  return file, name or entry
end

---@param entry string
---@param found peak.Function
---@return boolean
local function is_named(entry, found)
  local file, name = symbols.parse(entry)
  local own = "::" .. (found.within or found.name:gsub("%b<>", ""))
  return stringx.endswith(own, "::" .. name) and (file or found.file) == found.file
end

---@param language string
---@param list string[] symbols
---@return string[]
local function demangle(language, list)
  if language == "c++" then
    local names = process.run({ "c++filt", "--no-params" }, { stdin = table.concat(list, "\n") }).stdout
    return stringx.splitlines((names:gsub("%(anonymous namespace%)::", "")))
  end
  return tablex.imap(function(symbol)
    return language == "fortran" and (symbol:match("_MOD_(.*)") or symbol:match("(.*)_$")) or symbol
  end, list)
end

---@param file peak.SectionFile
---@param unit peak.Unit
---@return peak.Function[]
local function functions_of(file, unit)
  -- A dot marks the compiler's own clones. Fortran has no way to keep a private procedure in every version.
  local list = tablex.filter(text.keys(unit.functions), function(symbol)
    local lasts = unit.global[symbol] or file.language ~= "fortran"
    return lasts and not unit.aliases[symbol] and not symbol:find(".", 1, true)
  end)
  local names, found = demangle(file.language, list), {}
  for i, symbol in ipairs(list) do
    found[i] = { symbol = symbol, name = names[i] or symbol, file = file.path, within = (file.loops or {})[symbol] }
  end
  return found
end

---@param entries string[] PEAK_SECTIONS; all functions if it is empty
---@param hot peak.SectionFile[]
---@param compiled peak.Compiled[] one for each file
---@return peak.Function[]
function symbols.wanted(entries, hot, compiled)
  local all = {}
  for i, file in ipairs(hot) do
    if not compiled[i].unit then
      return {}
    end
    tablex.insertvalues(all, functions_of(file, compiled[i].unit))
  end
  local named = {}
  for _, entry in ipairs(entries) do
    local matches = tablex.filter(all, function(found)
      return is_named(entry, found)
    end)
    if #matches == 0 and #all > 0 then
      local names = tablex.imap(function(found)
        return found.name
      end, all)
      stop.because(
        "PEAK_SECTIONS names %s, which is no function of a file that is compiled on its own. Did you mean %s?",
        entry,
        (text.nearest(select(2, symbols.parse(entry)), names))
      )
    end
    tablex.update(named, tablex.makeset(matches))
  end
  local wanted = tablex.filter(all, function(found)
    return #entries == 0 or named[found]
  end)
  return table.move(wanted, 1, math.min(#wanted, control.MOST_SECTIONS), 1, {})
end

return symbols
