-- Fills in the make text of make/.
local files = require("peak.files")
local tools = require("peak.tools")

---@param name string
---@param values? table<string, string|false|nil> no text leaves the placeholder's line out
---@return string
return function(name, values)
  local template = assert(files.read(("%s/lua/peak/deliver/make/%s.mk"):format(tools.home, name))):gsub("\r", "")
  local filled = template:gsub("{{([%l_]+)}}", function(key)
    return assert(values)[key] or ""
  end)
  return (filled:gsub("\n%s*\n", "\n"):gsub("\n$", ""))
end
