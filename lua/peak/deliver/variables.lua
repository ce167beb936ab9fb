-- The variables of a result, as the readers of all three build systems find them, and the block that they describe.
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local variables = {}

local KNOWN = tablex.makeset(assert(text.split([[format compiler target native flags profile malloc switch keep level
  usual hot hot_programs targets build_type safe_flags safe_fortran safe_no_lto safe_untuned safe_twins safe_malloc
  safe_static]])))

---@param variable string without peak_ and its block's tag
---@return boolean
function variables.is_known(variable)
  return KNOWN[variable] ~= nil or variable:match("^flags%.[%w_./+,%%-]+$") ~= nil
end

---Before format 3, sources were named from the project's folder, and not from the result's.
---@param name string the result's
---@param format integer
---@param variable string
---@return string # as the present format has it
function variables.upgrade(name, format, variable)
  local sources = format < 3 and variable:match("^flags%.(.*)")
  if not sources then
    return variable
  end
  return "flags."
    .. sources:gsub("[^,]+", function(source)
      return path.relpath(path.abspath(source), path.abspath(files.parent(name)))
    end)
end

---@param name string the result's
---@param format integer
---@param values table<string, string> shell text, by variable
---@param header string the block's comments
---@param tag? string
---@return peak.Fragment
function variables.block(name, format, values, header, tag)
  ---@param variable string
  ---@return string[]
  local function words(variable)
    return assert(text.split(values[variable] or ""))
  end
  local spelt = { flags = options.group(words("flags")), files = {}, malloc = words("malloc")[1] }
  spelt.hot = words("hot")[1] and table.concat(words("hot"), ",")
  for _, variable in ipairs(text.keys(values)) do -- as the wrapper adds them, where two lines name one file
    for file in (variable:match("^flags%.(.*)") or ""):gmatch("[^,]+") do
      spelt.files[file] = tablex.insertvalues(spelt.files[file] or {}, options.group(words(variable)))
    end
  end
  local compiler = table.concat(tablex.insertvalues(words("compiler"), words("target")), " ")
  local block, profile = fragments.found(header, format, candidate.parse(spelt), compiler), words("profile")
  block.tag, block.switch, block.keep = tag or "", words("switch")[1], words("keep")
  if profile[2] and not profile[2]:match("^%w[%w_.+-]*$") then
    stop.because("%s: peak_profile names no folder of peak's, but '%s'. Undo the edit.", name, profile[2])
  end
  block.profile = profile[1]
    and fragments.profile_folder(name, profile[2] or format < 3 and block.tag:match("@(.*)") or nil)
  return block
end

return variables
