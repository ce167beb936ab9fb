-- The parts of the report that say how the search went, and on what machine.
local chart = require("peak.report.chart")
local figures = require("peak.report.figures")
local html = require("peak.report.html")
local reproduce = require("peak.report.reproduce")
local tablex = require("pl.tablex")
local text = require("peak.text")

local evidence = {}

local tag = html.tag

---Longer tables fold the rest away.
local MOST_SHOWN = 10
local SIGNIFICANCE = 0.05
---A deviation from fewer pairs is mostly chance.
local LEAST_PAIRS = 10

---@param columns table[]
---@param rows peak.Content[][]
---@return peak.Content
local function folded_table(columns, rows)
  local rest = tablex.sub(rows, MOST_SHOWN + 1, math.max(#rows, MOST_SHOWN))
  return {
    html.table(columns, tablex.sub(rows, 1, MOST_SHOWN)),
    #rest > 0 and tag("details", { tag("summary", #rest .. " more"), html.table(columns, rest) }),
  }
end

---@param timeline peak.Timeline
---@return peak.Content
function evidence.history(timeline)
  local result, rows = timeline.result, {}
  local confirmed = result and result.verdict ~= "no_gain" and result.pairs > 0 and result.speedup or nil
  for i, lead in ipairs(timeline.leads) do
    rows[i] = { ("%.0f s"):format(lead.seconds), text.gain(math.log(lead.speedup)), tag("code", lead.flags) }
  end
  local columns = { { "After", "number" }, { "Rated", "number" }, { "Flags" } }
  return #rows > 0
    and html.section("history", "Best so far", {
      html.note({
        "The search's own figures, which are optimistic: it keeps whatever was luckiest. ",
        confirmed and "The dashed line is the confirmed gain.",
      }),
      chart.history(timeline.leads, timeline.seconds, confirmed),
      tag("details", { tag("summary", "Each step"), html.table(columns, rows) }),
      timeline.o_base
        and html.note(
          ("The result takes %.1f%% less time than O_base."):format(100 * (1 - math.exp(-timeline.o_base.log_ratio)))
        ),
    })
end

---@param tests peak.RankTest[]
---@return peak.Content
local function rank_table(tests)
  local sorted, rows = tablex.copy(tests), {}
  table.sort(sorted, function(a, b)
    return a.p < b.p or (a.p == b.p and a.name < b.name)
  end)
  for i, test in ipairs(sorted) do
    local finding = test.p >= SIGNIFICANCE and tag("span.quiet", "unclear")
      or (test.z < 0 and tag("b.better", "helps") or tag("b.worse", "hurts"))
    local p = test.p < 0.001 and "<0.001" or ("%.3f"):format(test.p)
    rows[i] = { tag("code", test.name), ("%g"):format(test.rank_sum), ("%+.2f"):format(test.z), p, finding }
  end
  return folded_table(
    { { "Flag" }, { "Rank sum", "number" }, { "z", "number" }, { "p", "number" }, { "Finding" } },
    rows
  )
end

---@param timeline peak.Timeline
---@return peak.Content
function evidence.rank_tests(timeline)
  local rounds = {}
  for i, round in ipairs(timeline.rank_tests) do
    rounds[#rounds + 1] = #round.tests > 0
        and { tag("h3", { "Round ", i, round.rows and { ": ", round.rows, " builds" } }), rank_table(round.tests) }
      or nil
  end
  return html.section("ranks", "Mann-Whitney tests", #rounds > 0 and {
    html.note(
      "Builds with a flag are ranked against those without; a negative z means that it helps. "
        .. "At the 5% level, one idle flag in twenty is marked by chance."
    ),
    rounds,
  } or html.note("None: this search has not ranked enough builds to test a flag."))
end

---@param heading string
---@param items table[]
---@param label fun(item: table): peak.Content
---@return peak.Content
local function share_table(heading, items, label)
  local rows = {}
  for i, item in ipairs(items) do
    rows[i] =
      { label(item), item.share and ("%.1f%%"):format(100 * item.share), item.share and chart.share(item.share) }
  end
  return #rows > 0 and folded_table({ { heading }, { "Time", "number narrow" }, { "", "meter" } }, rows)
end

---@param timeline peak.Timeline
---@return peak.Content
function evidence.functions(timeline)
  local result, rows, largest = timeline.result or {}, {}, 0
  local listed = result.functions or {}
  for _, row in ipairs(listed) do
    largest = math.max(largest, row.before.seconds or row.before.share, row.after.seconds or row.after.share)
  end
  for i, row in ipairs(listed) do
    local changes = figures.changes(row)
    local bars = tablex.imap(function(side)
      return tag("div." .. side, chart.share((row[side].seconds or row[side].share) / largest))
    end, { "before", "after" })
    local label = html.remarked(row.own and tag("code", row.name) or row.name, changes ~= "" and changes)
    rows[i] = { label, figures.spent(row.before), figures.spent(row.after), bars }
  end
  local columns = { { "Time in" }, { "Before", "number" }, { "After", "number" }, { "", "meter" } }
  return result.functions
    and html.section("functions", "What got faster", {
      #rows > 0 and {
        html.note(
          "One sampled training run of each build, and the compiler's own remarks. "
            .. "The time of an inlined function moves to its caller."
        ),
        html.table(columns, rows),
      },
      result.unexplained and html.note({ "Left out: ", result.unexplained, "." }),
    })
end

---@param timeline peak.Timeline
---@return peak.Content
function evidence.notes(timeline)
  local items = tablex.imap(function(note)
    return tag("li", note)
  end, (timeline.result or {}).notes or {})
  return #items > 0 and html.section("notes", "Notes", tag("ul", items))
end

---@param timeline peak.Timeline
---@return peak.Content
function evidence.hot(timeline)
  local heat = timeline.heat or { files = {}, functions = {} }
  local tables = {
    share_table("File", heat.files, function(file)
      return tag("code", file.path)
    end),
    share_table("Function", heat.functions, function(item)
      return { tag("code", item.name), " ", tag("span.quiet", item.file) }
    end),
    share_table("Section, and how it is rated", timeline.sections, function(section)
      local name = { tag("code", section.name), " ", tag("span.quiet", section.file), " " }
      return html.remarked({ name, section.rating and tag("span.badge", section.rating) }, section.why)
    end),
  }
  local own = heat.functions[1]
    and ("%.0f%% of the training time is spent in the project's own code, as built with its own flags."):format(
      100 * heat.own_share
    )
  return html.section("hot", "Where the time goes", { html.note(own or "There is no profile."), tables })
end

---@param timeline peak.Timeline
---@return peak.Content
function evidence.rejected(timeline)
  local items = {}
  for i, flags in ipairs(text.keys(timeline.rejected)) do
    local rejection = timeline.rejected[flags]
    local only_on = text.keys(rejection.candidate and rejection.candidate.files or {})
    items[i] = tag("article", {
      tag("h3", { tag("code", flags), " ", tag("span.badge worse", (rejection.reason:gsub("_", " "))) }),
      rejection.detail and tag("p.detail", rejection.detail),
      #only_on > 0
        and html.note({ "Seen on ", table.concat(only_on, ", "), "; the command applies it to every file." }),
      tag("pre.reproduce", reproduce.command(timeline.start.make or "make", rejection)),
    })
  end
  local lead = #items > 0
    and "Each command shows the failure again. A changed output can point to undefined behaviour in the program."
  return html.section(
    "rejected",
    "Rejected flags",
    { html.note(lead or "None: no flag was found to break anything."), items }
  )
end

---@param timeline peak.Timeline
---@return peak.Content
function evidence.noise(timeline)
  local timing, errors, squares = timeline.timing, timeline.errors, 0
  if not timing then
    return html.section("noise", "The machine's noise", html.note("Not measured yet."))
  end
  for _, value in ipairs(errors) do
    squares = squares + value ^ 2
  end
  local deviation = math.sqrt(squares / #errors)
  local spread
  if #errors < LEAST_PAIRS then
    spread = html.note("Too few pairs were run to tell how much they vary.")
  elseif deviation < 1e-9 then
    spread = html.note("Every pair of the same two builds gave the same ratio.")
  else
    spread = {
      tag("p", { "A pair of runs deviates by ", tag("b", figures.percent(deviation)), "." }),
      chart.spread(errors, deviation),
      html.note(("How far each of %d pairs lies from the mean of the same two builds."):format(#errors)),
    }
  end
  local how = timing.mode == "shared" and "Both builds of a pair ran at once on one core"
    or "The builds of a pair ran one after the other"
  return html.section("noise", "The machine's noise", { tag("p", { how, " (", timing.reason, ")." }), spread })
end

return evidence
