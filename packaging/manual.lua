-- Fills in the man page, from stdin to stdout. The settings come from the table that peak reads them
-- by, so the two cannot differ.
local settings = require("peak.tune.settings")

---@param words string
---@return string
local function roff(words)
  return "\\&" .. words:gsub("\\", "\\e"):gsub("%-", "\\-")
end

local entries = {}
for i, spec in ipairs(settings.specs) do
  local name = "PEAK_" .. spec[1] .. (spec[1] == "SET" and "_<name>" or "")
  local default = (spec.default or "") ~= "" and (" (default: %s)"):format(spec.default) or ""
  entries[i] = (".TP\n.B %s\n%s"):format(name, roff(spec[3] .. default))
end
local page = io.read("a"):gsub("@(%u+)@", { VERSION = arg[1], SETTINGS = table.concat(entries, "\n") })
assert(io.write(page))
assert(io.stdout:flush())
