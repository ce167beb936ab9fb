-- Rates a batch of versions against a reference in one run of each workload.
local consultant = require("peak.rate.section.consultant")
local engine = require("peak.rate.section.engine")
local program = require("peak.rate.section.program")
local tablex = require("pl.tablex")

local batch = {}

---@class peak.Version a candidate's hot files, compiled
---@field id string equal for equal code
---@field templates string[]
---@field label string

---@class peak.BatchResult
---@field evals table<integer, peak.Eval> by place in the batch; none for one that got too few samples
---@field failed table<integer, boolean> crashed or hung
---@field errors table<peak.Section, number[]> the standard errors that each section gave
---@field contexts table<peak.Section, table<integer, peak.Eval>[]> under CBR, by context and place
---@field trouble string? why there are no ratings
---@field late boolean?
---@field sampled boolean? some section gave enough samples of the reference

---@param consultation peak.Consultation
---@param workload peak.Workload
---@param versions integer
---@param windows? integer
---@return peak.Script
---@return peak.Section[] those that it rates
---@return number # seconds that it adds to the run
function batch.script(consultation, workload, versions, windows)
  local script, extra_s = { sections = consultation.count, versions = versions, orders = {} }, 0
  local sections = tablex.filter(consultation.sections, function(section)
    return section.workload == workload.name
  end)
  for _, section in ipairs(sections) do
    local orders, each_s = consultant.orders(section, windows)
    script.orders[section.number], extra_s = orders, extra_s + (versions + 2) * each_s
  end
  return script, sections, extra_s
end

---@param section peak.Section
---@param turns peak.Turn[][] by version
---@param context? integer
---@return table<integer, peak.Eval>
local function rate_section(section, turns, context)
  local rate, evals = engine.methods[section.methods[1]](turns[1], section.findings, context), {}
  for place = 2, #turns do
    evals[place] = rate(turns[place])
  end
  return evals
end

---@param result peak.BatchResult
---@param sections peak.Section[]
---@param recording peak.Recording
---@param count integer versions
---@return table<integer, peak.Eval>
local function rate_workload(result, sections, recording, count)
  local parts, evals = {}, {}
  for _, section in ipairs(sections) do
    local turns = engine.by_version(recording.traces[section.number].turns, count)
    local rated = rate_section(section, turns)
    result.sampled = result.sampled or #turns[1] >= engine.FEWEST_SAMPLES
    result.errors[section], result.contexts[section] = {}, {}
    for place = 2, count do
      parts[place] = parts[place] or {}
      parts[place][#parts[place] + 1] = rated[place] and { share = section.share, eval = rated[place] }
      if not recording.failed[place] then
        table.insert(result.errors[section], rated[place] and rated[place].std_error or math.huge)
      end
    end
    for context in ipairs(section.methods[1] == "cbr" and section.findings.contexts or {}) do
      result.contexts[section][context] = rate_section(section, turns, context)
    end
  end
  for place = 2, count do
    evals[place] = (#sections == 0 or parts[place][1]) and engine.combine(parts[place] or {}) or nil
  end
  return evals
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param consultation peak.Consultation
---@param versions peak.Version[] the reference first
---@param seed integer varies the order of the turns
---@return peak.BatchResult
function batch.run(builder, runner, consultation, versions, seed)
  local result = { evals = {}, failed = {}, errors = {}, contexts = {} }
  local templates = tablex.imap(function(version)
    return version.templates
  end, versions)
  local id, why = program.build(builder, consultation.hosts, templates)
  if not id then
    result.trouble = tostring(why)
    return result
  end
  local by_workload = {}
  for i, workload in ipairs(runner.training) do
    local script, sections, extra_s = batch.script(consultation, workload, #versions)
    script.seed = seed << 32
    local run, recording = program.run(runner, id, workload, script, extra_s)
    for place, failed in pairs(recording.failed) do
      local died_in = place == recording.active and (run.status == "crashed" or run.status == "timed_out")
      result.failed[place] = result.failed[place] or failed or died_in or nil
    end
    result.trouble, result.late = program.trouble(run, recording), run.status == "unrated"
    if result.trouble then
      return result
    end
    by_workload[i] = rate_workload(result, sections, recording, #versions)
  end
  for place = 2, #versions do
    local evals = {}
    for _, rated in ipairs(by_workload) do
      evals[#evals + 1] = rated[place]
    end
    result.evals[place] = #evals == #by_workload and not result.failed[place] and engine.pool(evals) or nil
  end
  return result
end

return batch
