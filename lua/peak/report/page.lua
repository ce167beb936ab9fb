-- Puts the report together: one file with no script, whose content policy forbids any request.
local evidence = require("peak.report.evidence")
local files = require("peak.files")
local gains = require("peak.report.gains")
local html = require("peak.report.html")
local text = require("peak.text")
local tools = require("peak.tools")

local page = {}

local tag = html.tag

local DOCUMENT = [[
<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<style>
%s</style>
</head>
<body>
%s
</body>
</html>
]]

---In the order of a reviewer's questions. A part with nothing to say returns false.
local PARTS = {
  evidence.notes,
  gains.workloads,
  gains.flags,
  gains.levers,
  evidence.functions,
  gains.costs,
  gains.cross_checks,
  evidence.rejected,
  evidence.history,
  evidence.rank_tests,
  evidence.hot,
  evidence.noise,
}

---@param timeline peak.Timeline
---@return peak.Markup
local function circumstances(timeline)
  local start, items = timeline.start, {}
  local variants = timeline.result and timeline.result.variants or timeline.variants
  local settings = timeline.result and timeline.result.settings
  local resumed = timeline.runs > 1 and (" over %d runs"):format(timeline.runs)
  for _, fact in ipairs({
    { "Compiler", start.compiler },
    { "CPU", start.cpu },
    {
      "Search",
      {
        start.search or "a search",
        ", ",
        text.count(variants, "variant"),
        " in ",
        text.duration(timeline.seconds),
        resumed,
      },
    },
    { "Objective", start.objective },
    { "Started", start.time and os.date("!%Y-%m-%d %H:%M UTC", start.time) },
    { "Seed", start.seed },
    { "Settings", settings and settings[1] and tag("code", table.concat(settings, " ")) },
  }) do
    items[#items + 1] = fact[2] and tag("div", { tag("dt", fact[1]), tag("dd", fact[2]) }) or nil
  end
  return tag("dl", items)
end

---@param timeline peak.Timeline
---@return string
function page.render(timeline)
  local title = { "Compiler flags for ", timeline.start.project or "this project" }
  local body = {
    tag("header", { tag("p.quiet", "peak report"), tag("h1", title) }),
    gains.verdict(timeline),
    circumstances(timeline),
  }
  for _, part in ipairs(PARTS) do
    body[#body + 1] = part(timeline)
  end
  local style = assert(files.read(tools.home .. "/lua/peak/report/style.css"))
  return DOCUMENT:format(html.render(title), style, html.render(tag("main", body)))
end

return page
