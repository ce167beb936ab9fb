-- The verdict for the terminal, in about a dozen lines.
local candidate = require("peak.toolchain.candidate")
local figures = require("peak.report.figures")
local tablex = require("pl.tablex")
local text = require("peak.text")

local summary = {}

local MOST_LISTED = 5
---A candidate that was this much faster, and yet was not confirmed, is worth another run.
local PROMISING = 1.05

---@param lever {outcome: string}
---@return boolean
local function is_allowed(lever)
  return lever.outcome ~= "not_allowed"
end

---@param lever table one of the result's levers
---@param result table
---@return string
local function lever_line(lever, result)
  local gain, remark =
    lever.speedup and ", " .. figures.weighed(lever, result), figures.memory(lever, result) or lever.reason
  return ("%s %s%s%s"):format(
    lever.name,
    lever.outcome:gsub("_", " "),
    gain or "",
    remark and ": " .. remark:match("[^\n]*") or ""
  )
end

---@param contributions {flag: string, speedup: number?}[]
---@return table[] # a sorted copy
local function largest_first(contributions)
  local sorted = tablex.copy(contributions)
  table.sort(sorted, function(a, b)
    local first, second = a.speedup or 1, b.speedup or 1
    return first > second or (first == second and a.flag < b.flag)
  end)
  return sorted
end

---@param items string[]
---@return string
local function abridged(items)
  local more = #items > MOST_LISTED and ("; %d more in result.json"):format(#items - MOST_LISTED) or ""
  return table.concat(items, "; ", 1, math.min(#items, MOST_LISTED)) .. more
end

---@param result table
---@param delivery peak.Delivery
---@return string
local function next_step(result, delivery)
  local name = delivery.fragment
  if delivery.by_hand then
    local added = "No file was written. Add to the end of every compile and link command: " .. delivery.by_hand
    return delivery.by_hand == "" and "Leave the build as it is." or added
  elseif delivery.withheld then
    return ("%s is untouched, as PEAK_WRITE=no asks."):format(name)
  elseif result.verdict == "kept" then
    local upgraded = ("Commit %s: it was written again, with the same choices.%s"):format(
      name,
      result.profile and (" Commit %s/ too."):format(result.profile) or ""
    )
    return delivery.written and upgraded or ("Nothing to commit: %s is untouched."):format(name)
  elseif result.verdict == "no_gain" then
    local best = result.unconfirmed
    local is_promising = best and best.speedup > PROMISING
    local again = " The best candidate looked faster: run the same command again, or with a larger PEAK_BUDGET."
    return ("%s holds no flags; commit it only if it was committed before.%s"):format(
      name,
      is_promising and again or ""
    )
  end
  return ("Commit %s%s%s.%s"):format(
    name,
    result.profile and " and " .. result.profile .. "/" or "",
    delivery.instruction and ", and " .. delivery.instruction or "",
    delivery.reminder and " " .. delivery.reminder or ""
  )
end

---@param result table
---@param delivery peak.Delivery
---@return string
function summary.text(result, delivery)
  local lines = { "peak: " .. figures.headline(result) }
  ---@param label string
  ---@param items string[]
  local function add(label, items)
    lines[#lines + 1] = #items > 0 and ("  %-10s %s"):format(label, abridged(items)) or nil
  end
  add("caution", { figures.caution(result) })
  for i, part in ipairs(tablex.sub(largest_first(result.contributions), 1, MOST_LISTED)) do
    local more = i == MOST_LISTED
      and #result.contributions > i
      and ("%d more in the fragment"):format(#result.contributions - i)
    add(
      i == 1 and "flags" or "",
      { candidate.label(part.flag, part.files) .. ": " .. figures.weighed(part, result), more or nil }
    )
  end
  if result.verdict == "kept" and #result.contributions == 0 then
    add("flags", { candidate.describe(candidate.parse(result)) })
  end
  local gains, checks, levels, rejected, advice = {}, {}, {}, {}, {}
  for _, workload in ipairs(#result.workloads > 1 and result.verdict ~= "no_gain" and result.workloads or {}) do
    gains[#gains + 1] = ("%s %s"):format(workload.name, figures.weighed(workload, result))
  end
  for _, check in ipairs({ { "shared", "sharing a core" }, { "solo", "solo" }, { "padded", "code shifted" } }) do
    local shown = result[check[1]]
      and result.verdict == "improved"
      and (check[1] ~= "shared" or result.timing == "alone")
    checks[#checks + 1] = shown and check[2] .. " " .. figures.weighed(result[check[1]], result) or nil
  end
  for i, level in ipairs(result.levels) do
    levels[i] = level.flag .. " " .. (level.pairs == 0 and "same code" or figures.weighed(level, result))
  end
  levels[#levels + 1] = result.o_base
    and ("the result takes %.1f%% less time than O_base"):format(result.o_base.improvement_percent)
  for i, rejection in ipairs(result.rejected) do
    rejected[i] = ("%s (%s)"):format(
      candidate.label(table.concat(rejection.flags, " "):sub(1, 80), rejection.files),
      rejection.reason:gsub("_", " ")
    )
  end
  for i, item in ipairs(result.advice) do
    local gain = item.speedup and "would add " .. figures.weighed(item, result)
    advice[i] = ("PEAK_ALLOW=%s %s"):format(item.allow, gain or ("not rated: " .. item.note))
  end
  add("workloads", gains)
  add(
    "metrics",
    tablex.imap(function(metric)
      return metric.name .. " " .. figures.weighed(metric, result)
    end, result.verdict ~= "no_gain" and result.metrics or {})
  )
  add("checks", checks)
  add("compare", levels)
  add("rejected", rejected)
  for i, lever in ipairs(tablex.filter(result.levers or {}, is_allowed)) do
    add(i == 1 and "levers" or "", { lever_line(lever, result) })
  end
  add("advice", advice)
  for i, note in ipairs(result.notes or {}) do
    add(i == 1 and "notes" or "", { note:match("[^\n]*") })
  end
  local effort = ("%s, %s in %s"):format(
    result.search,
    text.count(result.variants, "variant"),
    text.duration(result.seconds)
  )
  add("search", { effort, figures.basis(result) })
  lines[#lines + 1] = next_step(result, delivery)
  return table.concat(lines, "\n") .. "\n"
end

return summary
