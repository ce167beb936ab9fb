-- Keeps what is private out of all that is committed or shared: values from the environment, home paths, and
-- what the user's programs print. The terminal shows them; a file gets the public form of the same text.
local tablex = require("pl.tablex")
local uv = require("luv")

local private = {}

---A shorter value, or a plain word, would match text that has nothing to do with its variable.
local SHORTEST_VALUE, SHORTEST_SECRET, LONGEST_PLAIN_WORD = 6, 3, 12
local SECRET_NAMES = { "TOKEN", "SECRET", "PASS", "KEY", "CREDENTIAL", "AUTH" }
---Variables that name a tool or a locale, or are peak's own settings.
local PUBLIC_NAMES = { "^_$", "^_?PEAK_", "^MAKE", "^MFLAGS$", "^OLDPWD$", "^SHELL$", "^TERM$", "^LANG", "^LC_" }
tablex.insertvalues(PUBLIC_NAMES, { "^CC$", "^CXX$", "^FC$" })
---The fields of a record or result that hold sentences or commands.
local PROSE = tablex.makeset({ "detail", "message", "missing", "note", "notes", "reason", "unexplained", "why" })

---@class peak.PrivateValue
---@field name string
---@field value string

local variables ---@type peak.PrivateValue[]? longest value first
local withheld = {} ---@type table<string, true>

---@param name string
---@param patterns string[]
---@return boolean
local function matches(name, patterns)
  return tablex.find_if(patterns, function(pattern)
    return name:find(pattern)
  end) ~= nil
end

---@param name string
---@param value string
---@return boolean
local function is_private(name, value)
  if not name:match("^[%a_][%w_]*$") or matches(name, PUBLIC_NAMES) then
    return false
  elseif matches(name:upper(), SECRET_NAMES) then
    return #value >= SHORTEST_SECRET
  end
  return #value >= SHORTEST_VALUE and not (value:match("^[%l_]+$") and #value <= LONGEST_PLAIN_WORD)
end

---Make's own environment counts, since a Makefile may export names of sources too. Of what make adds, only a
---variable with the name of a secret does.
---@return peak.PrivateValue[]
local function read_variables()
  local names = {}
  for name, value in pairs(uv.os_environ()) do
    if matches(name:upper(), SECRET_NAMES) and is_private(name, value) then
      names[value] = name
    end
  end
  local file <close> = io.open(("/proc/%d/environ"):format(uv.os_getppid()), "rb")
  for name, value in (file and file:read("a") or ""):gmatch("([^=\0]*)=([^\0]*)\0") do
    if is_private(name, value) then
      names[value] = name
    end
  end
  names[uv.cwd()] = names[uv.cwd()] or "CURDIR"
  for _, home in ipairs({ os.getenv("HOME") or "/", (uv.os_get_passwd() or {}).homedir or "/" }) do
    names[home:gsub("/+$", "")], names[uv.fs_realpath(home) or ""] = "HOME", "HOME"
  end
  names[""], names["/"] = nil, nil
  local found = {}
  for value, name in pairs(names) do
    table.insert(found, { name = name, value = value })
  end
  table.sort(found, function(a, b)
    return #a.value > #b.value or (#a.value == #b.value and a.value < b.value)
  end)
  return found
end

---@param words string
---@param value string
---@return integer? # where it first stands. A path is not the middle of another, as /root is of /opt/rootfs.
local function position_of(words, value)
  local at = words:find(value, 1, true)
  while at and value:match("^/") and words:find("^[%w_-]", at + #value) do
    at = words:find(value, at + 1, true)
  end
  return at
end

---@param words string
---@param spell_plain fun(part: string): string
---@param spell_name fun(name: string): string
---@return string # with the name of each variable in place of its value
local function respell(words, spell_plain, spell_name)
  variables = variables or read_variables()
  for _, variable in ipairs(words ~= "" and variables or {}) do
    local at = position_of(words, variable.value)
    if at then
      return respell(words:sub(1, at - 1), spell_plain, spell_name)
        .. spell_name(variable.name)
        .. respell(words:sub(at + #variable.value), spell_plain, spell_name)
    end
  end
  return words ~= "" and spell_plain(words) or ""
end

---Marks the part of a message that quotes a program of the user's.
---@param excerpt string with the punctuation that joins it to the message
---@return string # the same
function private.withhold(excerpt)
  withheld[excerpt] = excerpt:find("%S") and true or nil
  return excerpt
end

---@param words string
---@return string # with $(NAME) for each private value
function private.unexpanded(words)
  return respell(words, tostring, function(name)
    return "$(" .. name .. ")"
  end)
end

---@param word string
---@param quote fun(part: string): string
---@return string # a shell word that gives `word` in the same environment
function private.shell_word(word, quote)
  return word == "" and quote(word)
    or respell(word, quote, function(name)
      return name == "CURDIR" and '"$PWD"' or '"${' .. name .. '}"'
    end)
end

---@param message string
---@return string # without what was withheld, and unexpanded
function private.public(message)
  local quoted = tablex.filter(tablex.keys(withheld), function(excerpt)
    return message:find(excerpt, 1, true)
  end)
  table.sort(quoted, function(a, b)
    return #a > #b
  end)
  for _, excerpt in ipairs(quoted) do
    message = message:gsub(excerpt:gsub("%W", "%%%0"), "")
  end
  -- A copy's path ends in the project's own.
  message = message:gsub("/[^%s'\"]*/peak%-%d+%-%x+/trees/%w+/", "/")
  return private.unexpanded(message)
end

---@param value any
---@param is_prose? any
---@return any # a copy in which every message is public
function private.public_fields(value, is_prose)
  if type(value) ~= "table" then
    return is_prose and type(value) == "string" and private.public(value) or value
  end
  local copy = setmetatable({}, getmetatable(value))
  for key, inner in pairs(value) do
    copy[key] = private.public_fields(inner, PROSE[key] or (is_prose and type(key) == "number"))
  end
  return copy
end

return private
