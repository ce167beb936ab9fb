-- A choice is the unit that peak searches, rejects, minimises, reports and delivers. What other code
-- needs to know about one is data here, so nothing outside toolchain/ reads the text of a flag.
local options = require("peak.toolchain.options")
local tablex = require("pl.tablex")
local text = require("peak.text")

local choice = {}

---@class peak.Choice never changed in place
---@field id string for a flag, shell text for the words that stand or fall together: "-O3", "-mllvm -x"
---@field words string[] compiler arguments
---@field stage "toolchain"|"compile"|"link" all but compile must be on every command
---@field scope string? the source that it is made for; nil: all
---@field traits table<string, true?> those of options.def, and internal, and those in VALUED
---@field group string choices of one group exclude each other
---@field order number commands list choices in this order
---@field factor peak.Factor? what offered it
---@field field string? where the journal keeps `value`
---@field value (string|integer)?

---@param flag string shell text
---@param fields? table
---@return peak.Choice
function choice.flag(flag, fields)
  local words, traits = assert(text.split(flag)), {}
  for _, word in ipairs(words) do
    tablex.update(traits, options.traits(word))
  end
  local made = { id = flag, words = words, stage = traits.link and "link" or "compile", traits = traits, group = flag }
  return tablex.update(made, fields or { order = math.huge })
end

---Choices that are no flags. Those that are internal serve measurement, and are never delivered.
local VALUED = {
  hot = { id = "on the hot files only", stage = "toolchain", traits = { confines = true }, order = 1e9 },
  compiler = { id = "CC=%s", stage = "toolchain", traits = { switches_compiler = true }, order = -5 },
  malloc = { id = "-l%s", stage = "link", traits = { programs_only = true }, order = -4 },
  profile = { id = "-fprofile-use", stage = "toolchain", traits = { needs_training = true }, order = -3 },
  layout = { id = "padding", stage = "link", traits = { internal = true }, order = -2 },
  objects = { id = "object", stage = "compile", traits = { internal = true }, order = -1 },
}

---@param field "hot"|"compiler"|"malloc"|"profile"|"layout"|"objects"
---@param value (string|integer)? sources, with commas between; a command; a library; a profile's id; a padding for
---the code; a replaced object
---@param scope? string
---@return peak.Choice
function choice.valued(field, value, scope)
  local id = VALUED[field].id:format(value)
  local own = { id = id, words = {}, group = field, field = field, value = value, scope = scope }
  return tablex.merge(VALUED[field], own, true)
end

return choice
