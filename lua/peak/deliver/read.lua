-- Reads a fragment of any format back, hand edits included. Make obeys every line, so one that
-- this file cannot follow is an error: peak would otherwise judge, or overwrite, other flags than make uses.
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local fragment = require("peak.deliver.fragment")
local options = require("peak.toolchain.options")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local KNOWN = tablex.makeset({ "format", "compiler", "target", "native", "flags", "profile", "malloc", "switch" })
---These are written anew for a block that stays.
local IMPLIED = tablex.makeset({ "format", "compiler", "target" })
local CONDITIONS = tablex.makeset({ "ifeq", "ifneq", "ifdef", "ifndef" })

---@class peak.Line
---@field number integer
---@field text string without its comment
---@field header string[] the header's comments since the line before

---@param content string
---@return peak.Line[] # continuations joined; comments and blank lines left out
local function logical_lines(content)
  local result, number, held, header = {}, 0, "", {}
  for line in (content:gsub("^\239\187\191", "") .. "\n"):gmatch("([^\n]-)\r?\n") do
    number, held = number + 1, held .. line
    if #held:match("\\*$") % 2 == 1 then
      held = held:sub(1, -2) .. " "
    else
      if held:match("^%s*[^%s#]") then
        result[#result + 1] = { number = number, text = held:match("^%s*(.-)%s*$"), header = header }
        header = {}
      elseif held:match("^#   ") then
        table.insert(header, held:match("^.*%S"))
      end
      held = ""
    end
  end
  return result
end

---@param value string
---@param tag string
---@param native string
---@return string? # nil if it refers to any other variable
local function expand(value, tag, native)
  value = value:gsub("(\\*)#", function(slashes)
    return slashes:sub(1, #slashes // 2) .. (#slashes % 2 == 1 and "#" or "\0")
  end)
  value = value:match("^[^\0]*"):gsub("%$%$", "\0"):gsub("%$[({]peak_native" .. tag .. "[)}]", function()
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

---@class peak.Written one block's lines
---@field tag string
---@field values table<string, string> by variable, without peak_ and the tag
---@field lines table<string, string>[]
---@field header string[]

---@param name string
---@param line peak.Line
---@param written table<string, peak.Written> by tag; added to
---@param conditional boolean
---@return peak.Written? # nil if the line sets no variable of a fragment
local function assign(name, line, written, conditional)
  local variable, operator, value = line.text:match("^peak_([^%s:=]-)%s*([:+?]?:?=)(.*)$")
  if not variable then
    return nil
  end
  local tag = variable:match("^%l+(@[%w_]+)") or ""
  local block = written[tag] or { tag = tag, values = {}, lines = {}, header = {} }
  written[tag], variable = block, variable:gsub("^(%l+)" .. tag, "%1")
  value = expand(assert(value), tag, block.values.native or "")
  if not KNOWN[variable] and not variable:match("^flags%.[%w_./+,-]+$") then
    refuse(name, line, "that is no variable of a fragment")
  elseif not value or conditional then
    refuse(name, line, value and "it is under a condition" or "it refers to another variable")
  elseif not text.split(value) then
    refuse(name, line, "a quote is left open")
  elseif (variable == "malloc" or variable == "switch") and not value:match("^[%w%s_./+-]*$") then
    refuse(name, line, "that is no plain name")
  end
  local before = block.values[variable]
  block.values[variable] = before and (operator == "+=" and before .. " " .. value or operator == "?=" and before)
    or value
  if not IMPLIED[variable] then
    table.insert(block.lines, { variable = variable, text = line.text })
  end
  return block
end

---@param name string
---@param all peak.Line[]
---@param format integer
---@return table<string, peak.Written> by tag
---@return string mechanism
local function follow(name, all, format)
  local written, mechanism, header, depth = {}, {}, {}, 0
  local opening = format == 1 and "^ifndef _peak_read" or "^ifeq %(extra%-prereqs,"
  for _, line in ipairs(all) do
    local block, word = assign(name, line, written, depth > 1), line.text:match("^%l*")
    tablex.insertvalues(header, line.header)
    if block and line.text:match("^peak_compiler") then
      block.header, header = header, {}
    elseif not block and (depth > 0 or (not mechanism[1] and line.text:match(opening))) then
      mechanism[#mechanism + 1] = line.text
      depth = depth + (CONDITIONS[word] and 1 or word == "endif" and -1 or 0)
      if format == 1 and line.text:match("^%a[^=]*%f[%w_]peak_flags[^=]*=") then
        refuse(name, line, "it is not a plain assignment")
      end
    elseif not block then
      refuse(name, line, "it is not an assignment of flags")
    end
  end
  return written, table.concat(mechanism, "\n")
end

---@param name string
---@param written peak.Written
---@param format integer
---@return peak.Block
local function block_of(name, written, format)
  local values = written.values
  local subject = { files = {}, malloc = (values.malloc or ""):match("%S+") }
  for _, variable in ipairs(text.keys(values)) do -- as the fragment adds them, where two lines name one file
    local flags = variable:match("^flags") and options.group(assert(text.split(values[variable])))
    for file in (variable:match("^flags%.(.*)") or ""):gmatch("[^,]+") do
      subject.files[file] = tablex.insertvalues(subject.files[file] or {}, flags)
    end
    subject.flags = variable == "flags" and flags or subject.flags
  end
  local compiler = table.concat(assert(text.split((values.compiler or "") .. " " .. (values.target or ""))), " ")
  local block = fragment.found("\n" .. table.concat(written.header, "\n"), format, candidate.parse(subject), compiler)
  block.tag, block.header, block.lines = written.tag, written.header, written.lines
  block.switch, block.profile_id = (values.switch or ""):match("%S+"), (values.profile or ""):match("%S+")
  block.profile = block.profile_id and fragment.profile_folder(name, written.tag)
  return block
end

---@param name string the fragment's
---@return peak.Fragment? # with its first block; nil if there is none
return function(name)
  local content = files.read(name) or ""
  local format = fragment.format_of(name, content, "[\n\191]%s*peak_format%s*:?=%s*(%d+)")
  if not format then
    return nil
  end
  local written, mechanism = follow(name, logical_lines(content), format)
  fragment.need_unedited(name, content, mechanism)
  local blocks = {}
  for _, tag in ipairs(text.keys(written)) do
    -- A block is deleted by deleting its lines, but peak_format stays.
    if written[tag].values.compiler or written[tag].lines[1] or tablex.size(written) == 1 then
      table.insert(blocks, block_of(name, written[tag], format))
    end
  end
  return tablex.merge(blocks[1], { content = content, blocks = blocks }, true)
end
