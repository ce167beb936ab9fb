-- Reads a project's configure presets, and ranks them by how well they suit tuning.
local files = require("peak.files")
local json = require("dkjson")
local path = require("pl.path")
local process = require("peak.process")
local tablex = require("pl.tablex")
local uv = require("luv")

local cmake_presets = {}

local RANK_OF_BUILD_TYPE = { release = 1, relwithdebinfo = 2, [""] = 3, minsizerel = 4 }
---Presets that check the code, or are meant for another machine's job.
local SPECIAL_PURPOSES =
  { "[amtb]san", "saniti[sz]", "cov", "fuzz", "tidy", "lint", "debug", "%f[%w]ci%f[%W]", "cross" }

---@class peak.Preset
---@field name string
---@field folder string? where it builds, if that is inside the project
---@field build_type string empty if it sets none
---@field generator string
---@field rank integer? the lower the better; nil if it does not suit

---@param file string
---@param found table<string, table> gets the presets by name
---@param seen table<string, true> the files read so far
local function read_file(file, found, seen)
  local content = not seen[file] and json.decode(files.read(file) or "")
  seen[file] = true
  if type(content) ~= "table" then
    return -- CMake itself says what is wrong with it
  end
  for _, included in ipairs(content.include or {}) do
    read_file(path.normpath(path.join(files.parent(file), included)), found, seen)
  end
  for _, preset in ipairs(content.configurePresets or {}) do
    found[preset.name] = preset
  end
end

---A preset's own value wins, and then that of its first parent that has one.
---@param all table<string, table>
---@param name string
---@param get fun(preset: table): any
---@return any
local function inherited(all, name, get)
  local preset = all[name] or {}
  local value = get(preset)
  for _, parent in ipairs(type(preset.inherits) == "table" and preset.inherits or { preset.inherits }) do
    value = value or inherited(all, parent, get)
  end
  return value
end

---@param all table<string, table>
---@param name string
---@return peak.Preset
local function describe(all, name)
  local build_type = inherited(all, name, function(preset)
    local value = (preset.cacheVariables or {}).CMAKE_BUILD_TYPE
    return type(value) == "table" and value.value or value
  end) or ""
  local generator = inherited(all, name, function(preset)
    return preset.generator
  end) or ""
  local folder = inherited(all, name, function(preset)
    return preset.binaryDir
  end)
  local here = uv.cwd()
  local macros = { sourceDir = here, sourceDirName = path.basename(here), presetName = name, generator = generator }
  macros.hostSystemName, macros.sourceParentDir = "Linux", files.parent(here)
  folder = folder and files.within(path.abspath((folder:gsub("%${(%a+)}", macros))), here)
  local is_special = tablex.find_if(SPECIAL_PURPOSES, function(pattern)
    return name:lower():find(pattern)
  end)
  return {
    name = name,
    folder = folder,
    build_type = build_type,
    generator = generator,
    rank = not is_special and RANK_OF_BUILD_TYPE[build_type:lower()] or nil,
  }
end

---CMake says which are usable, since it knows their conditions and generators, and refuses a file with a cycle.
---@return peak.Preset[] # those of the project in the current folder, in the order in which it lists them
function cmake_presets.list()
  local all, seen, presets = {}, {}, {}
  read_file("CMakePresets.json", all, seen)
  read_file("CMakeUserPresets.json", all, seen)
  local listing = next(all) and process.run({ "cmake", "--list-presets" }).stdout or ""
  for name in listing:gmatch('\n%s+"([^"\n]+)"') do
    table.insert(presets, describe(all, name))
  end
  return presets
end

---@param presets peak.Preset[]
---@return peak.Preset? # the first of the best rank
function cmake_presets.best(presets)
  local best
  for _, preset in ipairs(presets) do
    if preset.rank and (not best or preset.rank < best.rank) then
      best = preset
    end
  end
  return best
end

return cmake_presets
