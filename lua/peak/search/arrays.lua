-- The orthogonal arrays in oa_data/. One of N rows has N - 1 columns.
local files = require("peak.files")
local tools = require("peak.tools")

local arrays = {}

---@return integer[] # numbers of rows, rising
function arrays.sizes()
  local sizes = {}
  for _, name in ipairs(files.list(tools.home .. "/oa_data")) do
    sizes[#sizes + 1] = math.tointeger(tonumber(name:match("^oa%-(%d+)%.txt$")))
  end
  return sizes
end

---@param size integer
---@return integer[][]
function arrays.load(size)
  local rows = {}
  for line in io.lines(("%s/oa_data/oa-%03d.txt"):format(tools.home, size)) do
    local row = {}
    for level in line:gsub("#.*", ""):gmatch("[01]") do
      row[#row + 1] = level == "1" and 1 or 0
    end
    rows[#rows + 1] = row[1] and row or nil
  end
  return rows
end

return arrays
