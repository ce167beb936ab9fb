-- Rates a batch of versions against a reference in one run of each workload.
local assembly = require("peak.rate.section.assembly")
local consultant = require("peak.rate.section.consultant")
local engine = require("peak.rate.section.engine")
local program = require("peak.rate.section.program")
local schedules = require("peak.rate.section.schedule")
local tablex = require("pl.tablex")

local batch = {}

local NO_RATING = { log_ratio = 0, std_error = math.huge }

---@class peak.BatchResult
---@field evals table<integer, peak.Eval> by place in the batch; none for one that got too few samples
---@field parts table<integer, table<string, peak.Eval>> by place, for each section and context
---@field failed table<integer, boolean> crashed or hung
---@field by_section table<peak.Section, peak.Eval[]> of the versions that did not fail
---@field trouble string? why there are no ratings
---@field late boolean?
---@field sampled boolean? some section gave enough samples of the reference

---@param section peak.Section
---@param turns peak.Turn[][] by version
---@return table<integer, table<string, peak.Eval>> # by place; the first context stands for the section
local function rate_section(section, turns)
  local method, rated = section.methods[1], {}
  for context = 1, method == "cbr" and #section.findings.contexts or 1 do
    local rate = engine.over_placements(method, turns[1], section.findings, context)
    for place = 2, #turns do
      rated[place] = rated[place] or {}
      rated[place][consultant.part(section, context)] = rate(turns[place])
    end
  end
  return rated
end

---@param result peak.BatchResult
---@param sections peak.Section[]
---@param recording peak.Recording
---@param reference_gain fun(section: peak.Section): number
---@return table<integer, peak.Eval> # by place
local function rate_workload(result, sections, recording, reference_gain)
  local count, shares, evals = #recording.failed, {}, {}
  for _, section in ipairs(sections) do
    local turns = engine.by_version(recording.traces[section.number].turns, count)
    result.sampled, result.by_section[section] = result.sampled or #turns[1] >= engine.FEWEST_SAMPLES, {}
    for place, parts in pairs(rate_section(section, turns)) do
      local eval = parts[consultant.part(section)]
      result.parts[place], shares[place] = tablex.update(result.parts[place] or {}, parts), shares[place] or {}
      if eval then
        table.insert(shares[place], { share = section.share, gained = reference_gain(section), eval = eval })
      end
      if not recording.failed[place] then
        table.insert(result.by_section[section], eval or NO_RATING)
      end
    end
  end
  for place = 2, count do
    if #sections == 0 or shares[place][1] then
      evals[place] = engine.combine(shares[place] or {})
    end
  end
  return evals
end

---@param versions peak.Version[]
---@param count integer sections
---@return string[][] # the code that they consist of, each once
---@return peak.Lineup
local function line_up(versions, count)
  local templates, index_of, by_section = {}, {}, {}
  for number = 0, count - 1 do
    by_section[number] = {}
    for place, version in ipairs(versions) do
      local own = version.by_section and version.by_section[number] or version
      if not index_of[own.id] then
        table.insert(templates, own.templates)
        index_of[own.id] = #templates
      end
      by_section[number][place] = index_of[own.id]
    end
  end
  return templates, { placements = assembly.PLACEMENTS, by_section = by_section }
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param consultation peak.Consultation
---@param versions peak.Version[] the reference first
---@param ledger peak.Ledger
---@return peak.BatchResult
function batch.run(builder, runner, consultation, versions, ledger)
  local result = { evals = {}, parts = {}, failed = {}, by_section = {} }
  local id, why = program.build(builder, consultation.hosts, line_up(versions, consultation.count))
  if not id then
    result.trouble = tostring(why)
    return result
  end
  local function reference_gain(section)
    return (ledger:standing(versions[1].id, consultant.part(section)) or NO_RATING).log_ratio
  end
  local by_workload = {}
  for i, workload in ipairs(runner.training) do
    local schedule = schedules.new(runner, consultation, workload, #versions)
    schedule.script.seed = ledger.runs << 32
    local run, recording = program.run(runner, id, workload, schedule.script, schedule.extra_s)
    for place, failed in pairs(recording.failed) do
      local died_in = place == recording.active and (run.status == "crashed" or run.status == "timed_out")
      result.failed[place] = result.failed[place] or failed or died_in
    end
    result.trouble, result.late = program.trouble(run, recording), run.status == "unrated"
    if result.trouble then
      return result
    end
    by_workload[i] = rate_workload(result, schedule.sections, recording, reference_gain)
  end
  for place = 2, #versions do
    local evals = {}
    for _, rated in ipairs(by_workload) do
      evals[#evals + 1] = rated[place]
    end
    if #evals == #by_workload and not result.failed[place] then
      result.evals[place] = engine.pool(evals)
    end
  end
  return result
end

return batch
