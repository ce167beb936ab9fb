-- The back end for Meson: a native file. That can hold no condition and no path into the sources,
-- so it has flags for all files and nothing else, and is used only where the user names it.
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local PREFIXES = { c = "c", ["c++"] = "cpp" }
local OPENING = "# Compiler flags tuned by peak. Commit this file, and give it to `meson setup --native-file`."

---@param word string
---@return string
local function quote(word)
  return "'" .. word:gsub("[\\']", "\\%0") .. "'"
end

---@param value string
---@return string[]? # nil unless it is an array of strings
local function array_of(value)
  local words = {}
  local rest = value:gsub("\\\\", "\1"):gsub("\\'", "\2"):gsub("'(.-)'", function(word)
    table.insert(words, (word:gsub("[\1\2]", { ["\1"] = "\\", ["\2"] = "'" })))
    return ""
  end)
  return rest:match("^%[[%s,]*%]%s*$") and words or nil
end

---@param name string
---@return peak.Fragment?
local function read(name)
  local content = files.read(name) or ""
  local format = fragments.format_of(name, content, "peak_format%s*=%s*(%d+)")
  if not format then
    return nil
  end
  local flags
  for line in content:gsub("\r", ""):gsub("\n[ \t]+", " "):gmatch("[^\n]+") do
    local key, value = line:match("^([%w_]+)%s*=%s*(.-)%s*$")
    local words = key == "peak_flags" and array_of(value)
    flags = words or flags
    if key and not (words or key == "peak_format" or key == "peak_compiler" or value == "peak_flags") then
      stop.because("%s: peak cannot read back `%s`. Edit only peak_flags, an array of strings.", name, line:sub(1, 80))
    end
  end
  local subject = candidate.parse({ flags = options.group(flags or {}) })
  return fragments.found(content, format, subject, content:match("peak_compiler%s*=%s*'(.-)'") or "")
end

---@type peak.Backend
return {
  read = read,
  lacks = { files = true, pgo = true, compiler = true, malloc = true },
  ways = function()
    return { "native-file" }
  end,
  render = function(_, compiler, subject, claim)
    local words = compiler:resolve(candidate.spell(subject, true).flags)
    local result = tablex.insertvalues(fragments.header(OPENING, compiler, subject, claim), {
      "[constants]",
      "peak_format = " .. fragments.FORMAT,
      "peak_compiler = " .. quote(compiler:identity()),
      ("peak_flags = [%s]"):format(table.concat(tablex.imap(quote, words), ", ")),
      "",
      "[built-in options]",
    })
    local prefixes = {}
    for language in pairs(words[1] and compiler.languages or {}) do
      prefixes[PREFIXES[language] or "fortran"] = true
    end
    for _, prefix in ipairs(text.keys(prefixes)) do
      local fitting = options.fitting(words, prefix == "fortran")
      local list = #fitting == #words and "peak_flags"
        or ("[%s]"):format(table.concat(tablex.imap(quote, fitting), ", "))
      tablex.insertvalues(result, { prefix .. "_args = " .. list, prefix .. "_link_args = " .. list })
    end
    return table.concat(result, "\n") .. "\n"
  end,
  engage = function(project, tree, name, deadline)
    local option = " --native-file " .. text.quote(path.abspath(name))
    local command = (project.make.configure_command or "") .. " "
    local _, at = command:find("%f[%w]meson%s+setup%f[%s]")
    at = at or select(2, command:find("%f[%w]meson%f[%s]")) or #command
    return nil, project.make:configure({ tree }, deadline, nil, command:sub(1, at) .. option .. command:sub(at + 1))
  end,
  instruction = function(_, name)
    return ("add `--native-file %s` to `meson setup`"):format(name)
  end,
  reminder = "Meson reads it only for a new build folder, or under `meson setup --wipe`.",
}
