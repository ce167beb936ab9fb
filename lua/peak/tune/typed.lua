-- A setting as the user typed it, for what is committed or shared. Make keeps that text, unless the setting was
-- assigned with := or the shell expanded it first. Then it is looked up in the makefiles, or at least cleared of
-- private values.
local files = require("peak.files")
local private = require("peak.private")
local stringx = require("pl.stringx")
local utils = require("pl.utils")

---@param typed string
---@param value string
---@return boolean # whether the one could expand to the other
local function fits(typed, value)
  local marked = typed:gsub("%$%$", "\1"):gsub("%$%b()", "\0"):gsub("%$%b{}", "\0"):gsub("%$.", "\0"):gsub("\1", "$")
  local at = 1
  for i, literal in ipairs(stringx.split(marked, "\0")) do
    local first, last = value:find(stringx.strip(literal), at, true)
    if not first or (i == 1 and first > 1) then
      return false
    end
    at = last + 1
  end
  return at > #value or marked:sub(-1) == "\0"
end

---@param name string
---@param value string
---@return string? # the last assignment to it, with what was appended, that could give the value
local function assignment(name, value)
  local sofar, found = "", nil
  for makefile in (os.getenv("_PEAK_MAKEFILES") or ""):gmatch("%S+") do
    for line in (files.read(makefile) or ""):gsub("%s*\\\r?\n%s*", " "):gmatch("[^\r\n]+") do
      local operator, right = line:match("^[%l ]*" .. utils.escape(name) .. "%s*([:+?]*)=%s*(.*)$")
      if operator then
        right = right:gsub("%f[\\#]#.*", ""):gsub("\\#", "#")
        sofar = stringx.strip(operator == "+" and sofar .. " " .. right or right)
        found = fits(sofar, value) and sofar or found
      end
    end
  end
  return found
end

---@param name string
---@param flavor string as make's function of that name says, then the setting's origin
---@param kept string what make's `value` function gives
---@return string
return function(name, flavor, kept)
  local was_expanded = flavor == "simple file" or flavor == "simple override"
  return private.unexpanded(was_expanded and assignment(name, kept) or kept)
end
