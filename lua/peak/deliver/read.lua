-- Reads a fragment of any format back, hand edits included. Make obeys every line, so one that
-- this file cannot follow is an error: peak would otherwise judge, or overwrite, other flags than make uses.
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local fragment = require("peak.deliver.fragment")
local options = require("peak.toolchain.options")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

---@class peak.Fragment
---@field content string
---@field format integer
---@field candidate peak.Candidate without its profile
---@field profile string? the folder
---@field compiler string as `fragment.compiler_name` gives it
---@field cpu string?
---@field speedup number?

local KNOWN = tablex.makeset({ "format", "compiler", "target", "native", "flags", "profile" })
local CONDITIONS = tablex.makeset({ "ifeq", "ifneq", "ifdef", "ifndef" })

---@class peak.Line
---@field number integer
---@field text string without its comment

---@param content string
---@return peak.Line[] # continuations joined; comments and blank lines left out
local function logical_lines(content)
  local result, number, held = {}, 0, ""
  for line in (content:gsub("^\239\187\191", "") .. "\n"):gmatch("([^\n]-)\r?\n") do
    number, held = number + 1, held .. line
    if #held:match("\\*$") % 2 == 1 then
      held = held:sub(1, -2) .. " "
    else
      if held:match("^%s*[^%s#]") then
        result[#result + 1] = { number = number, text = held:match("^%s*(.-)%s*$") }
      end
      held = ""
    end
  end
  return result
end

---@param value string
---@param native string
---@return string? # nil if it refers to any other variable
local function expand(value, native)
  value = value:gsub("(\\*)#", function(slashes)
    return slashes:sub(1, #slashes // 2) .. (#slashes % 2 == 1 and "#" or "\0")
  end)
  value = value:match("^[^\0]*"):gsub("%$%$", "\0"):gsub("%$[({]peak_native[)}]", function()
    return native
  end)
  return not value:find("$", 1, true) and value:gsub("%z", "$") or nil
end

---@param name string the file's
---@param line peak.Line
---@param problem string
local function refuse(name, line, problem)
  stop.because(
    "%s, line %d: peak cannot read back `%s`: %s. Keep to lines such as `peak_flags += -O3`, and put any other make "
      .. "text in your Makefile.",
    name,
    line.number,
    line.text:sub(1, 80),
    problem
  )
end

---@param name string
---@param all peak.Line[]
---@param format integer
---@return table<string, string> values by variable, without peak_
---@return string[] order in which they were first set
---@return string mechanism
local function follow(name, all, format)
  local values, order, mechanism, depth = {}, {}, {}, 0
  local opening = format == 1 and "^ifndef _peak_read" or "^ifeq %(extra%-prereqs,"
  for _, line in ipairs(all) do
    local variable, operator, value = line.text:match("^peak_([^%s:=]-)%s*([:+?]?:?=)(.*)$")
    local word = line.text:match("^%l*")
    if variable then
      value = expand(value, values.native or "")
      if not KNOWN[variable] and not variable:match("^flags%.[%w_./+,-]+$") then
        refuse(name, line, "that is no variable of a fragment")
      elseif not value or depth > 1 then
        refuse(name, line, value and "it is under a condition" or "it refers to another variable")
      elseif not text.split(value) then
        refuse(name, line, "a quote is left open")
      end
      order[#order + 1] = not values[variable] and variable or nil
      local before = values[variable]
      values[variable] = before and (operator == "+=" and before .. " " .. value or operator == "?=" and before)
        or value
    elseif depth > 0 or (not mechanism[1] and line.text:match(opening)) then
      mechanism[#mechanism + 1] = line.text
      depth = depth + (CONDITIONS[word] and 1 or word == "endif" and -1 or 0)
      if format == 1 and line.text:match("^%a[^=]*%f[%w_]peak_flags[^=]*=") then
        refuse(name, line, "it is not a plain assignment")
      end
    else
      refuse(name, line, "it is not an assignment of flags")
    end
  end
  return values, order, table.concat(mechanism, "\n")
end

---@param name string the fragment's
---@return peak.Fragment? # nil if there is none
return function(name)
  local content = files.read(name) or ""
  local format = fragment.format_of(name, content, "[\n\191]%s*peak_format%s*:?=%s*(%d+)")
  if not format then
    return nil
  end
  local values, order, mechanism = follow(name, logical_lines(content), format)
  fragment.need_unedited(name, content, mechanism)

  local subject = { files = {} }
  table.sort(order) -- as the fragment adds them, where two lines name one file
  for _, variable in ipairs(order) do
    local flags = variable:match("^flags") and options.group(assert(text.split(values[variable])))
    for file in (variable:match("^flags%.(.*)") or ""):gmatch("[^,]+") do
      subject.files[file] = tablex.insertvalues(subject.files[file] or {}, flags)
    end
    subject.flags = variable == "flags" and flags or subject.flags
  end
  local compiler = table.concat(assert(text.split((values.compiler or "") .. " " .. (values.target or ""))), " ")
  local found = fragment.found(content, format, candidate.parse(subject), compiler)
  found.profile = (values.profile or ""):find("%S") and fragment.profile_folder(name) or nil
  return found
end
