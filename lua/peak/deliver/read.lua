-- Reads a fragment of any format back, hand edits included. Make obeys every line, so one that
-- this file cannot follow is an error: peak would otherwise judge, or overwrite, other flags than make uses.
local files = require("peak.files")
local fragment = require("peak.deliver.fragment")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local variables = require("peak.deliver.variables")

---These are written anew for a block that stays.
local IMPLIED = tablex.makeset({ "format", "compiler", "target", "keep", "targets" })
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
---@param format integer
---@param line peak.Line
---@param written table<string, peak.Written> by tag; added to
---@param conditional boolean
---@return peak.Written? # nil if the line sets no variable of a fragment
local function assign(name, format, line, written, conditional)
  local variable, operator, value = line.text:match("^peak_([^%s:=]-)%s*([:+?]?:?=)(.*)$")
  if not variable then
    return nil
  end
  local tag = variable:match("^[%l_]+(@[%w_]+)") or ""
  local block = written[tag] or { tag = tag, values = {}, lines = {}, header = {} }
  written[tag], variable = block, variables.upgrade(name, format, (variable:gsub("^([%l_]+)" .. tag, "%1")))
  local spelt = ("peak_%s %s%s"):format(variable:gsub("^[%l_]+", "%0" .. tag), operator, value)
  if format < 3 and variable == "profile" and tag ~= "" then -- the folder went without saying
    spelt = spelt .. " " .. tag:sub(2)
  end
  value = expand(assert(value), tag, block.values.native or "")
  if not variables.is_known(variable) then
    refuse(name, line, "that is no variable of a fragment")
  elseif not value or conditional then
    refuse(name, line, value and "it is under a condition" or "it refers to another variable")
  elseif not text.split(value) then
    refuse(name, line, "a quote is left open")
  elseif (variable == "malloc" or variable == "switch") and not value:match("^[%w%s_./+~-]*$") then
    refuse(name, line, "that is no plain name")
  end
  local before = block.values[variable]
  block.values[variable] = before and (operator == "+=" and before .. " " .. value or operator == "?=" and before)
    or value
  if not IMPLIED[variable] then
    table.insert(block.lines, { variable = variable, text = spelt })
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
  local opening, is_shell = format == 1 and "^ifndef _peak_read" or "^ifn?eq .*extra%-prereqs,", false
  for _, line in ipairs(all) do
    local word = line.text:match("^%l*")
    is_shell = (is_shell and word ~= "endef") or (depth > 0 and word == "define")
    local block = not is_shell and assign(name, format, line, written, depth > 1)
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
    local own = written[tag]
    local has_choice = tablex.find_if(own.lines, function(line)
      return not (line.variable == "level" or line.variable == "usual" or line.variable:match("^safe_"))
    end)
    if own.values.compiler or has_choice or tablex.size(written) == 1 then
      local block = variables.block(name, format, own.values, "\n" .. table.concat(own.header, "\n"), tag)
      table.insert(blocks, tablex.update(block, { header = own.header, lines = own.lines }))
    end
  end
  local keep = text.split(written[""].values.keep or "")
  return tablex.merge(blocks[1], { content = content, blocks = blocks, keep = keep }, true)
end
