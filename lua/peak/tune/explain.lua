-- The last stage: where the time went before and after, and what the compiler now does in those functions.
-- It changes no verdict, so each part is left out, with its reason, when the budget has no room for it.
local candidate = require("peak.toolchain.candidate")
local hot = require("peak.project.hot")
local progress = require("peak.progress")
local remarked = require("peak.build.remarked")
local remarks = require("peak.toolchain.remarks")
local tablex = require("pl.tablex")

local explain = {}

---A function is listed if it has this many samples before or after; fewer give no meaningful share.
local LEAST_SAMPLES = 10
local LEAST_SHARE, MOST_LISTED = 0.01, 12
---Sampling slows a run, by up to this much.
local SAMPLING_COST = 1.5

---@class peak.FunctionRow a function, or a place outside the project such as a library
---@field name string
---@field own boolean? the project compiles it
---@field before {share: number}
---@field after {share: number}
---@field changes table<string, string[]>?

---@param row peak.FunctionRow
---@return number
local function weight(row)
  return math.max(row.before.share, row.after.share)
end

---@param profiles table<"before"|"after", {spots: peak.Spot[], samples: integer}>
---@return peak.FunctionRow[] # hottest first
function explain.rows(profiles)
  local rows, listed = {}, {}
  for side, profile in pairs(profiles) do
    local names = remarks.names(tablex.imap(function(spot)
      return spot.name or "-"
    end, profile.spots))
    for i, spot in ipairs(profile.spots) do
      local own = spot.product and spot.name and true
      local name = own and names[i] or spot.place
      rows[name] = rows[name] or { name = name, own = own, before = { share = 0 }, after = { share = 0 } }
      local share = math.min(1, rows[name][side].share + spot.share)
      rows[name][side].share = share
      if share >= LEAST_SHARE and share * profile.samples >= LEAST_SAMPLES then
        listed[name] = rows[name]
      end
    end
  end
  listed = tablex.values(listed)
  table.sort(listed, function(a, b)
    return weight(a) > weight(b) or (weight(a) == weight(b) and a.name < b.name)
  end)
  return table.move(listed, 1, math.min(#listed, MOST_LISTED), 1, {})
end

---@param rows peak.FunctionRow[] they get their `changes`
---@param subject peak.Candidate
---@param builder peak.Builder
---@param files peak.HotFile[]
---@param budget peak.Budget
---@return string? # why they do not
local function add_changes(rows, subject, builder, files, budget)
  local needed_s = remarked.seconds(builder, candidate.NONE, files) + remarked.seconds(builder, subject, files)
  local allowed_s = math.min(budget:left(), budget:share("remarks"))
  if needed_s > allowed_s then
    return ("the compiler's remarks would take %.0f s more than PEAK_BUDGET allows"):format(
      math.ceil(needed_s - allowed_s)
    )
  end
  local after = remarked.build(builder, subject, files, budget:ends_at())
  local before = after and remarked.build(builder, candidate.NONE, files, budget:ends_at())
  if not (before and after) then
    return "the build for the compiler's remarks failed or ran out of time"
  end
  for _, row in ipairs(rows) do
    row.changes = row.own and remarks.changes(row.name, before, after) or nil
  end
end

---@param spots peak.Spot[]
---@return boolean # whether most of the project's own time lies in code without names
local function is_stripped(spots)
  local named, unnamed = 0, 0
  for _, spot in ipairs(spots) do
    if spot.product and spot.name then
      named = named + spot.share
    elseif spot.product then
      unnamed = unnamed + spot.share
    end
  end
  return unnamed > named
end

---@param subject peak.Candidate
---@param rater peak.Whole
---@param files peak.HotFile[]
---@param budget peak.Budget
---@return peak.FunctionRow[]
---@return string? # what is missing, and why
local function findings(subject, rater, files, budget)
  local builder, runner = rater.builder, rater.runner
  local affordable = budget:left() >= SAMPLING_COST * runner:round_s(runner.training)
  local program = affordable and builder:build({ subject }, true)[1].program
  if not program then
    return {}, "PEAK_BUDGET left no time to profile the result"
  end
  local before, after = hot.sample(runner, builder.store.baseline.id), hot.sample(runner, program.id)
  if not (before and after) then
    return {}, "the result could not be profiled"
  end
  if is_stripped(after.spots) then
    return {}, "the build strips the result, so its functions cannot be told apart"
  end
  local rows = explain.rows({ before = before, after = after })
  if #rows == 0 then
    return rows, "a run is too short to tell where its time goes"
  end
  return rows, add_changes(rows, subject, builder, files, budget)
end

---Adds a `functions` record to the journal, unless there is no result or it is not about time spent.
---@param subject peak.Candidate the result
---@param rater peak.Whole
---@param heat peak.Heat
---@param budget peak.Budget
function explain.run(subject, rater, heat, budget)
  if #subject > 0 and rater.runner.settings.objective ~= "size" then
    progress.phase("explaining")
    local rows, missing = findings(subject, rater, heat.files, budget)
    rater.journal:add("functions", { functions = rows, missing = missing })
  end
end

return explain
