-- What compiler options take and affect, from the table that the C tools share.
local tablex = require("pl.tablex")
local text = require("peak.text")

local options = {}

---@type {name: string, is_prefix: boolean, traits: string}[]
local rows = {}
for line in io.lines((debug.getinfo(1, "S").source:gsub("^@(.*)lua$", "%1def"))) do
  local name, star, traits = line:match('^OPTION%("(.-)(%*?)", (.*)%)')
  if name then
    table.insert(rows, { name = name, is_prefix = star == "*", traits = traits:lower() })
  end
end

---@type table<string, table<string, true>>
local known = {}

---@param word string one compiler argument
---@return table<string, true> # the traits of options.def in lower case; shared, so never change it
function options.traits(word)
  if not known[word] then
    local traits, found = {}, { traits = "" }
    for _, row in ipairs(rows) do
      if row.name == (row.is_prefix and word:sub(1, #row.name) or word) then
        found = row
      end
    end
    for trait in found.traits:gmatch("[%l_]+") do
      traits[trait] = true
    end
    if word ~= found.name then -- the value is in the word
      traits.takes_value, traits.joins_value = nil, nil
    end
    known[word] = traits
  end
  return known[word]
end

---@param words string[]
---@param fortran boolean? the command compiles Fortran
---@return string[] # less the options that are for other languages
function options.fitting(words, fortran)
  return tablex.filter(words, function(word)
    return not options.traits(word)[fortran and "not_fortran" or "fortran"]
  end)
end

---@param folder string
---@param words string[] of a command that compiles Fortran
---@return string[] # that write modules to `folder`, and still read those in the command's own
function options.with_modules_in(folder, words)
  local reading = tablex.imap(function(word)
    return (word:gsub("^%-J", "-I"))
  end, words)
  return tablex.insertvalues(reading, { "-J", folder })
end

---Groups compiler arguments into flags: shell text for the words that stand or fall together.
---@param words string[]
---@return string[]
function options.group(words)
  local flags, i = {}, 1
  while i <= #words do
    local word, following = words[i], words[i + 1]
    local traits = options.traits(word)
    if following and traits.joins_value then
      flags[#flags + 1], i = text.quote(word .. (word:match("^%-%-") and "=" or "") .. following), i + 2
    else
      local last = following and traits.takes_value and i + 1 or i
      while traits.adds_fma and words[last + 1] and options.traits(words[last + 1]).stops_fma do
        last = last + 1
      end
      flags[#flags + 1], i = text.join(tablex.sub(words, i, last)), last + 1
    end
  end
  return flags
end

return options
