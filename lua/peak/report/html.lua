-- Builds HTML and SVG. A plain string is always text and is escaped; only what this file returns is
-- markup, so no flag, path or compiler message can become part of the page's structure.
local text = require("peak.text")
local xml = require("pl.xml")

local html = {}

---@class peak.Markup
---@field markup string

---@alias peak.Content string|number|boolean|table|nil text, markup or a list of them; false is nothing

local markup_kind = {}

---@param trusted string
---@return peak.Markup
function html.raw(trusted)
  return setmetatable({ markup = trusted }, markup_kind)
end

---@param content peak.Content
---@return string
function html.render(content)
  if type(content) ~= "table" then
    return content and xml.xml_escape(tostring(content)) or ""
  elseif getmetatable(content) == markup_kind then
    return content.markup
  end
  local parts = {}
  for i, key in ipairs(text.keys(content)) do -- a list may have holes
    parts[i] = html.render(content[key])
  end
  return table.concat(parts)
end

---@param selector string a tag's name, perhaps followed by `.class`
---@param content? peak.Content
---@param attributes? table<string, string|number>
---@return peak.Markup
function html.tag(selector, content, attributes)
  local name, class = selector:match("^(%w+)%.?(.*)$")
  local opening = { name, class ~= "" and ('class="%s"'):format(class) or nil }
  for _, key in ipairs(text.keys(attributes or {})) do
    opening[#opening + 1] = ('%s="%s"'):format(key, html.render(assert(attributes)[key]))
  end
  return html.raw(("<%s>%s</%s>"):format(table.concat(opening, " "), html.render(content), name))
end

---@param columns {[1]: peak.Content, [2]: string?}[] heading and class of each
---@param rows peak.Content[][]
---@return peak.Markup
function html.table(columns, rows)
  local head, body = {}, {}
  for i, column in ipairs(columns) do
    head[i] = html.tag("th." .. (column[2] or ""), column[1], { scope = "col" })
  end
  for r, row in ipairs(rows) do
    local cells = {}
    for i, column in ipairs(columns) do
      cells[i] = html.tag("td." .. (column[2] or ""), row[i])
    end
    body[r] = { html.tag("tr", cells), "\n" }
  end
  return html.tag("table", { html.tag("thead", html.tag("tr", head)), html.tag("tbody", body) })
end

---@param content peak.Content
---@return peak.Markup
function html.note(content)
  return html.tag("p.note", content)
end

---A label with a smaller remark under it.
---@param label peak.Content
---@param remark peak.Content
---@return peak.Content
function html.remarked(label, remark)
  return { label, remark and html.tag("small", remark) }
end

---@param id string
---@param title string
---@param content peak.Content
---@return peak.Content
function html.section(id, title, content)
  return { html.tag("section", { html.tag("h2", title), content }, { id = id }), "\n" }
end

return html
