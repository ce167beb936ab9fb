-- Spells choices as GCC's `optimize` attribute, which gives them to one function.
local tablex = require("pl.tablex")

local attribute = {}

---@param word string
---@param level string the project's own
---@return string? # the flag that undoes it
local function opposite(word, level)
  local no, name = word:match("^%-f(no%-)(.*)"), word:match("^%-f([^=]*)$")
  return word:match("^%-O") and level or (name and "-f" .. (no and name:sub(4) or "no-" .. name))
end

---@param add peak.Choice[]
---@param drop peak.Choice[] that the function's file has, and it is not to have
---@param level string the project's own
---@return string? # nil if it can hold none of them: it takes levels and -f flags only
function attribute.spell(add, drop, level)
  local words, replaced = {}, {}
  for _, made in ipairs(add) do
    replaced[made.group] = true
  end
  for _, made in ipairs(drop) do
    for _, word in ipairs(made.words) do
      words[#words + 1] = not replaced[made.group] and opposite(word, level) or nil
    end
  end
  for _, made in ipairs(add) do
    tablex.insertvalues(
      words,
      tablex.filter(made.words, function(word)
        return word:match("^%-[Of][%w=:-]*$")
      end)
    )
  end
  return words[1] and ('__attribute__((optimize("%s")))'):format(table.concat(words, '", "'))
end

return attribute
