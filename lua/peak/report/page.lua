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
  gains.workloads,
  gains.flags,
  gains.costs,
  gains.cross_checks,
  evidence.rejected,
  gains.levers,
  evidence.history,
  evidence.rank_tests,
  evidence.hot,
  evidence.noise,
}

---@param story peak.Story
---@return peak.Markup
local function circumstances(story)
  local start, items = story.start, {}
  local variants = story.result and story.result.variants or story.variants
  local resumed = story.runs > 1 and (" over %d runs"):format(story.runs)
  for _, fact in ipairs({
    { "Compiler", start.compiler },
    { "CPU", start.cpu },
    {
      "Search",
      { start.search or "a search", ", ", variants, " variants in ", text.duration(story.seconds), resumed },
    },
    { "Objective", start.objective },
    { "Started", start.time and os.date("!%Y-%m-%d %H:%M UTC", start.time) },
    { "Seed", start.seed },
  }) do
    items[#items + 1] = fact[2] and tag("div", { tag("dt", fact[1]), tag("dd", fact[2]) }) or nil
  end
  return tag("dl", items)
end

---@param story peak.Story
---@return string
function page.render(story)
  local title = { "Compiler flags for ", story.start.project or "this project" }
  local body =
    { tag("header", { tag("p.quiet", "peak report"), tag("h1", title) }), gains.verdict(story), circumstances(story) }
  for _, part in ipairs(PARTS) do
    body[#body + 1] = part(story)
  end
  local style = assert(files.read(tools.home .. "/lua/peak/report/style.css"))
  return DOCUMENT:format(html.render(title), style, html.render(tag("main", body)))
end

return page
