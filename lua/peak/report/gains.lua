-- The parts of the report that say what was gained: the verdict, the workloads, the flags, the costs.
local chart = require("peak.report.chart")
local figures = require("peak.report.figures")
local html = require("peak.report.html")
local record = require("peak.report.result")
local tablex = require("pl.tablex")
local text = require("peak.text")

local gains = {}

local tag = html.tag

---@class peak.GainRow
---@field label peak.Content
---@field gain peak.Gain
---@field words string? in place of the figure

---@param heading peak.Content
---@param rows peak.GainRow[]
---@param scale? peak.Axis
---@return peak.Markup
local function gain_table(heading, rows, scale)
  scale = scale
    or chart.gain_axis(tablex.imap(function(row)
      return figures.is_meaningful(row.gain) and row.gain or {}
    end, rows))
  local cells, measured = {}, false
  for _, row in ipairs(rows) do
    measured = measured or (row.gain.pairs or 0) > 0
  end
  for i, row in ipairs(rows) do
    local words = row.words or row.gain.pairs == 0 and "same code" or figures.gain(row.gain)
    local figure, interval = words:match("^(%S+%%) %((.*)%)$")
    local is_rough = figures.is_rough(row.gain)
    local basis = figure and ("%s, %s%d\u{A0}pairs"):format(interval, is_rough and "rough: " or "", row.gain.pairs)
    local shown = figure and html.remarked(tag(is_rough and "span.quiet" or "b", figure), basis)
    local bar = measured and chart.gain(scale, figures.is_meaningful(row.gain) and row.gain or {}, words)
    cells[i] = { row.label, shown or tag("span.quiet", words), bar }
  end
  local labels = measured and chart.gain_labels(scale)
  local columns = { { heading, "label" }, { "Gain, 95% interval", "figure" }, { labels, "plot" } }
  return tag("div.gains", html.table(columns, cells))
end

---@param timeline peak.Timeline
---@return peak.Content
function gains.verdict(timeline)
  local result, lead = timeline.result, timeline.leads[#timeline.leads]
  if not result then
    local so_far = lead
      and ("Its best so far rates %s, which is optimistic until it is confirmed:"):format(
        text.gain(math.log(lead.speedup))
      )
    return tag("section.verdict unfinished", {
      tag("p.big", "No verdict yet"),
      tag("p.headline", { "unfinished: the run is in progress or was interrupted. ", so_far or "It has no best yet." }),
      lead and tag("pre", lead.flags),
      html.note({
        "If it was interrupted, ",
        tag("code", (timeline.start.make or "make") .. " peak-tune"),
        " resumes it.",
      }),
      timeline.earlier
        and html.note({ "The last finished run on these sources said ", figures.headline(timeline.earlier) }),
    }, { id = "verdict" })
  end
  local measured = result.verdict ~= "no_gain" and result.pairs > 0
  local big = measured and figures.ratio(result, result.objective)
  local lines, caution = figures.flag_lines(result), figures.caution(result)
  return tag("section.verdict " .. result.verdict, {
    tag("p.big", big or result.verdict == "kept" and "Flags kept" or "No gain"),
    tag("p.headline", figures.headline(result)),
    caution and tag("p.caution", caution),
    #lines > 0 and tag("pre", table.concat(lines, "\n")),
    measured
      and html.note(
        ("From %d fresh pairs of runs that played no part in the search: %s."):format(
          result.pairs,
          figures.basis(result)
        )
      ),
  }, { id = "verdict" })
end

---@param workloads table[]?
---@param name string
---@return table
local function named(workloads, name)
  for _, workload in ipairs(workloads or {}) do
    if workload.name == name then
      return workload
    end
  end
  return {}
end

---@param timeline peak.Timeline
---@return peak.Content
function gains.workloads(timeline)
  local result, groups, all = timeline.result, {}, {}
  local own = html.remarked("Your own flags", timeline.start.level and tag("code", timeline.start.level))
  local last = result and result.verdict == "no_gain" and html.remarked("Best candidate", "not written")
    or tag("b", "Result")
  for i, workload in ipairs(timeline.start.workloads or {}) do
    local rows = { { label = own, gain = {}, words = "baseline" } }
    for _, flag in ipairs({ "-O2", "-O3" }) do
      local rated = named((timeline.levels[flag] or {}).workloads, workload.name)
      rows[#rows + 1] = { label = tag("code", flag), gain = record.gain(rated.gain, {}) }
    end
    rows[#rows + 1] = { label = last, gain = named(result and result.workloads, workload.name) }
    for _, row in ipairs(rows) do
      all[#all + 1] = row.gain
    end
    groups[i] = rows
  end
  local scale, content = chart.gain_axis(all), {}
  for i, workload in ipairs(timeline.start.workloads or {}) do
    content[i] = {
      tag("h3", { workload.name, " ", tag("span.badge", workload.reference and "never searched on" or "training") }),
      tag("p.command", tag("code", workload.command)),
      gain_table("Build", groups[i], scale),
    }
  end
  local overruled = result and result.shared and result.timing == "alone"
  local note = overruled and html.note("Measured on a shared core. Solo runs disagreed, and gave the verdict's figure.")
  return #content > 0 and html.section("workloads", "Each workload", { note, content })
end

---@param timeline peak.Timeline
---@return peak.Content
function gains.flags(timeline)
  local rows = {}
  for i, part in ipairs(timeline.result and timeline.result.contributions or {}) do
    local label = { tag("code", part.flag), part.files and { " on ", table.concat(part.files, ", ") } }
    rows[i] = { label = html.remarked(label, part.about), gain = part }
  end
  return #rows > 0
    and html.section("flags", "What each flag contributes", {
      html.note("The result against the result without that flag. Flags interact, so the figures need not add up."),
      gain_table("Flag", rows),
    })
end

local CROSS_CHECKS = {
  { "unconfirmed", "Best candidate", "not written" },
  { "shared", "Sharing a core", "both builds at once, by CPU time" },
  { "solo", "Solo runs", "one build at a time, by the wall clock" },
  { "padded", "Code shifted", "a gain from lucky placement vanishes here" },
  { "reference", "Reference workloads", "inputs that the search never saw" },
}

---@param timeline peak.Timeline
---@return peak.Content
function gains.cross_checks(timeline)
  local rows = {}
  for _, check in ipairs(CROSS_CHECKS) do
    local gain = timeline.result and timeline.result[check[1]]
    rows[#rows + 1] = gain and { label = html.remarked(check[2], check[3]), gain = gain } or nil
  end
  return #rows > 0 and html.section("checks", "Cross-checks", gain_table("Measured again", rows))
end

---A journal from before levers had outcomes has only the advice.
---@param timeline peak.Timeline
---@return table[] # as in result.json
local function lever_outcomes(timeline)
  return (timeline.result or {}).levers
    or tablex.imap(function(name)
      local advice = timeline.advice[name]
      return record.gain(advice.gain, { name = name, outcome = "not_allowed", reason = advice.note })
    end, text.keys(timeline.advice))
end

---@param timeline peak.Timeline
---@return peak.Content
function gains.levers(timeline)
  local rows = {}
  for i, lever in ipairs(lever_outcomes(timeline)) do
    local badge = tag(lever.outcome == "kept" and "span.badge better" or "span.badge", (lever.outcome:gsub("_", " ")))
    local remark = figures.memory(lever, timeline.result or {}) or lever.reason
    rows[i] = { label = html.remarked({ tag("code", "PEAK_ALLOW=" .. lever.name), " ", badge }, remark), gain = lever }
  end
  return #rows > 0
    and html.section("levers", "Levers", {
      html.note("What each opt-in adds, or would add, to the best build without it."),
      gain_table("Lever", rows),
    })
end

---@param timeline peak.Timeline
---@return peak.Content
function gains.costs(timeline)
  local rows = figures.costs(timeline.result or {})
  local columns = { { "Cost" }, { "Before", "number" }, { "After", "number" }, { "Change", "number" } }
  return #rows > 0 and html.section("costs", "What it costs", html.table(columns, rows))
end

return gains
