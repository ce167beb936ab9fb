-- What peak knows of the tools that generate a build: how to recognise their sources and their
-- build folders.
local files = require("peak.files")
local path = require("pl.path")
local tablex = require("pl.tablex")
local text = require("peak.text")
local uv = require("luv")

local generated = {}

---@class peak.Generator
---@field name string
---@field source string the file that it reads
---@field traces string[] what it leaves in a build folder; the first marks one
---@field fragment? string the result's usual name, unless that is make's
---@field stand_in? string text for such a file that sets nothing
---@field origin fun(folder: string): string? where the sources of a build folder are

---@param folder string
---@param name string
---@return string? # a variable of CMake's cache
function generated.cmake_variable(folder, name)
  return (files.read(folder .. "/CMakeCache.txt") or ""):match("\n" .. name .. ":%u+=([^\r\n]*)")
end

---@type peak.Generator[]
local GENERATORS = {
  {
    name = "CMake",
    source = "CMakeLists.txt",
    traces = { "CMakeCache.txt", "CMakeFiles" },
    fragment = "peak-flags.cmake",
    stand_in = 'if(DEFINED ENV{_PEAK_SLOT})\n  file(WRITE "$ENV{_PEAK_SLOT}/included" "")\nendif()\n',
    origin = function(folder)
      return generated.cmake_variable(folder, "CMAKE_HOME_DIRECTORY")
    end,
  },
  {
    name = "Meson",
    source = "meson.build",
    traces = { "meson-private" },
    fragment = "peak-flags.ini",
    stand_in = "",
    origin = function(folder)
      return (files.read(folder .. "/meson-info/meson-info.json") or ""):match('"source": "(.-)"')
    end,
  },
  {
    name = "configure",
    source = "configure",
    traces = { "config.status", "config.cache" },
    origin = function(folder)
      local named = (files.read(folder .. "/config.status") or ""):match("\nsrcdir='(.-)'")
      return named and path.abspath(named, folder)
    end,
  },
}

---@param folder string
---@return peak.Generator? # the one whose build folder it is
function generated.by(folder)
  for _, generator in ipairs(GENERATORS) do
    if files.kind(folder .. "/" .. generator.traces[1]) then
      return generator
    end
  end
end

---@param fragment string its name
---@return peak.Generator? # the one that reads it; nil for make
function generated.reader(fragment)
  for _, generator in ipairs(GENERATORS) do
    if generator.fragment and path.extension(generator.fragment) == path.extension(fragment) then
      return generator
    end
  end
end

---@param place string absolute
---@param is_folder boolean
---@return boolean # whether an earlier configuration left it, so that a fresh copy of the sources has none
function generated.is_stale(place, is_folder)
  for _, generator in ipairs(GENERATORS) do
    if tablex.find(generator.traces, path.basename(place)) then
      return true
    end
  end
  local generator = is_folder and generated.by(place)
  return generator and not files.kind(place .. "/" .. generator.source) or false
end

---@param commands string PEAK_CONFIGURE and PEAK_BUILD
---@return string? # the file to write, beside the generator's own, unless it is for make
function generated.fragment(commands)
  local words = text.split((commands:gsub("[;&|()]", " "))) or {}
  for _, generator in ipairs(GENERATORS) do
    local is_called = tablex.find_if(words, function(word)
      local is_folder = word:find("/") and files.kind(word) == "directory"
      return path.basename(word):match("^%l*") == generator.name:lower() and not is_folder
    end)
    if generator.fragment and is_called then
      for _, word in ipairs({ ".", table.unpack(words) }) do
        local folder = word:gsub("^%-S", "")
        if folder ~= "" and files.kind(folder .. "/" .. generator.source) then
          return path.normpath(folder .. "/" .. generator.fragment)
        end
      end
      return generator.fragment
    end
  end
end

---@return peak.Generator?
---@return string? # its build folder, if this is one or holds one
local function nearest()
  local here = uv.cwd()
  for _, name in ipairs({ ".", table.unpack(files.list(here)) }) do
    local folder = path.normpath(here .. "/" .. name)
    local generator = generated.by(folder)
    if generator and (name == "." or generator.origin(folder) == here) then
      return generator, folder
    end
  end
  for _, generator in ipairs(GENERATORS) do
    if files.kind(generator.source) then
      return generator
    end
  end
end

---@param name string
---@param value string
---@return string # for make's command line
local function assignment(name, value)
  return name .. "=" .. text.quote((value:gsub("%$", "$$")))
end

---@param settings peak.Settings
---@return string? # the command that tunes this project from its sources; nil if it is not generated, or is so tuned
function generated.remedy(settings)
  local generator, folder = nearest()
  if not generator or settings.configure then
    return nil
  end
  local here = uv.cwd()
  local source = folder and generator.origin(folder) or here
  local peak_mk = path.abspath(os.getenv("_PEAK_FILE") or "peak.mk")
  local words = { "make -C", text.quote(source), "-f", text.quote(peak_mk), "peak-tune" }
  local inside = source ~= here and (files.within(here, source) or "build")
  for _, workload in ipairs(settings.workloads) do
    table.insert(
      words,
      assignment(workload.name, (inside and ("cd %s && "):format(text.quote(inside)) or "") .. workload.command)
    )
  end
  local advice = "To have peak run %s in each copy, use this command:\n    %s"
  return advice:format(generator.name, table.concat(words, " "))
end

return generated
