-- summary.md: the verdict for a pull request. Text from the user or a compiler never becomes markup.
local figures = require("peak.report.figures")
local tablex = require("pl.tablex")
local text = require("peak.text")

local markdown = {}

---@param words string
---@return string
local function plain(words)
  return (words:gsub("%s+", " "):gsub("[\\`*_%[%]<&|~$@#!]", "\\%0"))
end

---@param words string
---@param least integer
---@return string # more backticks than any run of them in `words`
local function fence(words, least)
  for run in words:gmatch("`+") do
    least = math.max(least, #run + 1)
  end
  return ("`"):rep(least)
end

---@param words string
---@return string # for a table's cell
local function code(words)
  local mark, gap = fence(words, 1), words:find("`") and " " or ""
  return mark .. gap .. words:gsub("%s+", " "):gsub("|", "\\|") .. gap .. mark
end

---@param heads string[]
---@param rows string[][] of markup
---@return string # empty without rows
local function grid(heads, rows)
  local lines = tablex.imap(function(cells)
    return "| " .. table.concat(cells, " | ") .. " |"
  end, tablex.insertvalues({ heads, tablex.new(#heads, "---") }, rows))
  return #rows > 0 and table.concat(lines, "\n") or ""
end

---@param lines string[]
---@return string
local function block(lines)
  local body = table.concat(lines, "\n")
  return body ~= "" and ("%s\n%s\n%s"):format(fence(body, 3), body, fence(body, 3)) or ""
end

---@param gain peak.Gain
---@return string # with the number of pairs behind it, unless it is exact
local function evidence(gain)
  if not figures.is_meaningful(gain) or gain.interval[1] == gain.interval[2] then
    return figures.gain(gain)
  end
  return ("%s, %s%d pairs"):format(figures.gain(gain), figures.is_rough(gain) and "rough: " or "", gain.pairs)
end

---@param result table
---@return string
local function circumstances(result)
  local with, items = result.measured_with or {}, {}
  for _, fact in ipairs({
    { result.compiler and "Compiler before" or "Compiler", with.compiler },
    { "CPU", with.cpu },
    { "Figures", figures.basis(result) },
  }) do
    if fact[2] then
      table.insert(items, ("- %s: %s"):format(fact[1], plain(fact[2])))
    end
  end
  return table.concat(items, "\n")
end

---@param result table
---@return string
local function workloads(result)
  local gains = {}
  for _, workload in ipairs(result.verdict ~= "no_gain" and result.workloads or {}) do
    gains[workload.name] = evidence(workload)
  end
  return grid(
    { "Workload", "Command", "Used for", "Gain" },
    tablex.imap(function(workload)
      local use = workload.reference and "reference" or "training"
      return { code(workload.name), code(workload.command), use, gains[workload.name] or "none" }
    end, (result.measured_with or {}).workloads or {})
  )
end

---@param result table
---@return string
local function metrics(result)
  return grid(
    { "Metric", "Before", "After", "Gain" },
    tablex.imap(function(metric)
      local before, after = figures.metric_values(result, metric.name)
      return { code(metric.name), before, after, evidence(metric) }
    end, result.verdict ~= "no_gain" and result.metrics or {})
  )
end

---@param result table
---@return string
local function contributions(result)
  return grid(
    { "Choice", "Files", "Adds" },
    tablex.imap(function(part)
      local everywhere = result.hot and "as above" or "all"
      return { code(part.flag), part.files and code(table.concat(part.files, ", ")) or everywhere, evidence(part) }
    end, result.contributions)
  )
end

---@param result table
---@return string
local function levers(result)
  return grid(
    { "Lever", "Outcome", "Gain", "" },
    tablex.imap(function(lever)
      local remark = figures.memory(lever, result) or (lever.reason or ""):match("[^\n]*")
      return {
        code(lever.name),
        lever.outcome:gsub("_", " "),
        lever.speedup and evidence(lever) or "",
        plain(remark),
      }
    end, result.levers or {})
  )
end

---@param result table
---@return string
local function functions(result)
  return grid(
    { "Time in (one sampled run of each)", "Before", "After", "The compiler's remarks" },
    tablex.imap(function(row)
      local name = row.own and code(row.name) or plain(row.name)
      return { name, figures.spent(row.before), figures.spent(row.after), plain(figures.changes(row)) }
    end, result.functions or {})
  )
end

---@param result table
---@return string
local function notes(result)
  local items = tablex.copy(result.notes or {})
  for _, rejection in ipairs(result.rejected) do
    table.insert(
      items,
      ("%s was rejected: %s"):format(table.concat(rejection.flags, " "), rejection.reason:gsub("_", " "))
    )
  end
  table.insert(items, result.unexplained)
  return table.concat(
    tablex.imap(function(item)
      return "- " .. plain(item:match("[^\n]*"))
    end, items),
    "\n"
  )
end

---@param result table as in result.json
---@return string
function markdown.render(result)
  local gained = result.verdict ~= "no_gain"
  local blocks = {
    "### Compiler flags tuned by peak",
    ("**%s**"):format(plain(figures.headline(result))),
    plain(figures.caution(result) or ""),
    block(figures.flag_lines(result)),
    circumstances(result),
    workloads(result),
    metrics(result),
    contributions(result),
    levers(result),
    functions(result),
    grid({ "Cost", "Before", "After", "Change" }, gained and figures.costs(result) or {}),
    notes(result),
    ("peak tried %s in %.0f s, with these settings:"):format(text.count(result.variants, "variant"), result.seconds),
    block({ table.concat(result.settings or {}, " ") }),
  }
  return table.concat(
    tablex.filter(blocks, function(part)
      return part ~= ""
    end),
    "\n\n"
  ) .. "\n"
end

return markdown
