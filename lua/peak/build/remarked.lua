-- Builds a candidate once more for the compiler's remarks. Only the hot files are compiled; the cache has the rest.
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local remarks = require("peak.toolchain.remarks")
local tablex = require("pl.tablex")

local remarked = {}

---@param hot peak.HotFile[]
---@return string[] # the keys of a build's plan that reach them
local function plan_keys(hot)
  local keys = {}
  for i, file in ipairs(hot) do
    if not file.alone then
      return { "compile" }
    end
    keys[i] = "source " .. file.key
  end
  return keys[1] and keys or { "compile" }
end

---@param builder peak.Builder
---@param subject peak.Candidate
---@param hot peak.HotFile[]
---@return number # the wall time to expect of `remarked.build`
function remarked.seconds(builder, subject, hot)
  local project, hot_s = builder.project, 0
  for _, file in ipairs(hot) do
    hot_s = hot_s + file.compile_s
  end
  local share = plan_keys(hot)[1] == "compile" and 1 or hot_s / project.compile_s
  local compile_s = (builder.known[candidate.key(subject)] or {}).compile_s or project.compile_s
  local _, relink_s = builder:costs(subject)
  return relink_s + share * compile_s
end

---@param builder peak.Builder
---@param subject peak.Candidate
---@param hot peak.HotFile[]
---@param deadline number
---@return peak.Remark[]? # nil if the build failed or was cut short
function remarked.build(builder, subject, hot, deadline)
  local workspace, family = builder:settle(), builder.compiler:under(subject).family
  local slot, words = workspace:slot(1), remarks.WORDS[family]
  local job = workspace:job(subject, slot.tree)
  for _, key in ipairs(plan_keys(hot)) do
    job.plan[key] = tablex.insertvalues(tablex.copy(job.plan[key] or {}), words.compile)
  end
  if candidate.having(subject, "relinks_whole") or builder.compiler:own_with("relinks_whole") then
    job.plan.link = words.link
  end
  job.serial, slot.spoiled = true, true -- two compilers at once would mix their lines
  workspace:invalidate(slot, subject, job.plan)
  if builder.project.make:run({ job }, deadline)[1].ok then
    return remarks.read(family, files.read(slot.tree.scratch .. "/output") or "")
  end
end

return remarked
