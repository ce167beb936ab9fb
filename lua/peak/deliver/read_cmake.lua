-- Reads a CMake fragment back, hand edits included. As for make, a line that this file cannot follow is an error.
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local variables = require("peak.deliver.variables")

---The first and last lines of the mechanism.
local MECHANISM = "()\nset%(PEAK_TUNED .*\n_peak_tune%(%)()"

---@param content string
---@param at integer just after the opening bracket
---@return string[]? arguments nil if they hold a variable, or more than words and quoted strings
---@return integer after the closing bracket
local function arguments_at(content, at)
  local words, word, quoted = {}, nil, false
  while at <= #content do
    local char = content:sub(at, at)
    if char == "\\" then
      word, at = (word or "") .. content:sub(at + 1, at + 1), at + 1
    elseif content:match("^%$%u*[{<]", at) or (char == "(" and not quoted) or (char == '"' and word and not quoted) then
      break
    elseif char == '"' then
      word, quoted = word or "", not quoted
    elseif quoted or not char:match("[%s;#)]") then
      word = (word or "") .. (char == ";" and " " or char)
    else
      words[#words + 1], word = word, nil
      if char == ")" then
        return words, at + 1
      end
      at = char == "#" and content:match("^[^\n]*()", at) or at
    end
    at = at + 1
  end
  return nil, at
end

---@param name string
---@param format integer
---@param content string without the mechanism
---@return table<string, string> # shell text by variable, without peak_
local function follow(name, format, content)
  local values, at = {}, content:find("%S")
  while at do
    local after = content:match("^#[^\n]*()", at)
    if not after then
      local command, opened = content:match("^(%a+)[ \t]*%(()", at)
      local words
      words, after = arguments_at(content, opened or #content + 1)
      command, words = (command or ""):lower(), words or {}
      local appends = (command == "list" or command == "string") and table.remove(words, 1) == "APPEND"
      local variable = variables.upgrade(name, format, (table.remove(words, 1) or ""):match("^peak_(.*)") or "")
      local value = table.concat(words, " ")
      local is_plain = (appends or command == "set") and text.split(value) and not tablex.find(words, "CACHE")
      if not is_plain or not variables.is_known(variable) then
        stop.because(
          "%s: peak cannot read back `%s`. Keep to lines such as `list(APPEND peak_flags -O3)` above the checksum, "
            .. "and put any other CMake text in your CMakeLists.txt.",
          name,
          content:match("^[^\n]*", at):sub(1, 80)
        )
      end
      values[variable] = (appends and values[variable] or "") .. (command == "list" and " " or "") .. value
    end
    at = content:find("%S", after)
  end
  return values
end

---@param name string the fragment's
---@return peak.Fragment? # nil if there is none
return function(name)
  local content = files.read(name) or ""
  local format = fragments.format_of(name, content, "set%s*%(%s*peak_format%s+(%d+)")
  if not format then
    return nil
  end
  local plain = content:gsub("^\239\187\191", ""):gsub("\r", "")
  local from, to = plain:match(MECHANISM)
  fragments.need_unedited(name, content, from and plain:sub(from) or "")
  return variables.block(name, format, follow(name, format, to and plain:sub(1, from) or plain), content)
end
