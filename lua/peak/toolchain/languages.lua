-- The kinds of source file, from the table that the C tools share.
local languages = {}

---@class peak.Language
---@field name string for a compiled language, what the compiler's -x calls it
---@field suffixes string[] each with its dot
---@field compiled boolean whether peak tunes it
---@field fortran true?

---@type peak.Language[] sorted by name
languages.all = {}

---@type table<string, peak.Language>
local by_suffix = {}

for line in io.lines((debug.getinfo(1, "S").source:gsub("^@(.*)lua$", "%1def"))) do
  local name, suffixes, compiled, fortran = line:match('^LANGUAGE%("(.-)", "(.-)", (%l+), (%l+)%)')
  if name then
    local language = { name = name, suffixes = {}, compiled = compiled == "true", fortran = fortran == "true" or nil }
    for suffix in suffixes:gmatch("%S+") do
      table.insert(language.suffixes, suffix)
      by_suffix[suffix] = language
    end
    table.insert(languages.all, language)
  end
end

---@param path string
---@return peak.Language? # nil if it is no source
function languages.of(path)
  return by_suffix[path:match("%.[^./]+$")]
end

---@param path string
---@return boolean # whether it is named as the files are in which gfortran keeps a module's interface
function languages.is_module(path)
  return path:find("%.s?mod$") ~= nil
end

return languages
