-- The back end for Meson: a native file, which names the wrapper as each compiler.
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local hook = require("peak.deliver.hook")
local lines = require("peak.deliver.lines")
local path = require("pl.path")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local variables = require("peak.deliver.variables")

local OPENING = "# Compiler flags tuned by peak. Commit this file, and give it to `meson setup --native-file`."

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
  local plain, values = content:gsub("\r", ""), {}
  local hook_at = plain:find("\n_peak_start") or #plain + 1
  fragments.need_unedited(name, content, plain:sub(hook_at))
  for line in plain:sub(1, hook_at):gsub("\n[ \t]+", " "):gmatch("[^\n]+") do
    local key, value = line:match("^([^#;%s=]+)%s*=%s*(.-)%s*$")
    local variable = key and key:match("^peak_(.*)")
    -- Format 2 has the compiler as one string, and hands the flags to Meson's own options.
    local words = variable and (array_of(value) or variable == "compiler" and array_of("[" .. value .. "]"))
    if words and variables.is_known(variable) then
      values[variable] = text.join(words)
    elseif key and variable ~= "format" and not (format < 3 and key:match("_args$")) then
      stop.because(
        "%s: peak cannot read back `%s`. Keep to arrays such as peak_flags = ['-O3'].",
        name,
        line:sub(1, 80)
      )
    end
  end
  return variables.block(name, format, values, content)
end

---@param draft peak.Draft
---@return string
local function render(draft)
  local compiler = draft.own:under(draft.subject)
  local result = fragments.header(OPENING, compiler, draft.subject, draft.claim)
  tablex.insertvalues(result, { "[constants]", "peak_format = " .. fragments.FORMAT })
  for _, variable in ipairs(draft.variables) do
    local items = tablex.imap(function(word)
      return "'" .. word .. "',"
    end, compiler:resolve(variable.words))
    local name = "peak_" .. variable.name .. (variable.sources and "." .. variable.sources or "")
    table.insert(result, table.concat(lines.pack(items, name .. " = [%s", "  %s"), "\n"):gsub(",$", "") .. "]")
  end
  return fragments.join(result, hook.with_wrapper("meson.ini", draft))
end

---@type peak.Backend
return {
  read = read,
  lacks = { compiler = true },
  serves = function()
    return true
  end,
  render = render,
  unreached = "Meson does not run that compiler itself, or has it from a cross file or a later native file",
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
