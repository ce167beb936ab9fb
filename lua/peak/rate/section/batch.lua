-- Rates a batch of versions against a reference in one run of each workload. A section runs only the versions that
-- change its code, and each code once.
local consultant = require("peak.rate.section.consultant")
local engine = require("peak.rate.section.engine")
local lineups = require("peak.rate.section.lineup")
local program = require("peak.rate.section.program")
local schedules = require("peak.rate.section.schedule")
local tablex = require("pl.tablex")

local batch = {}

local NO_RATING, UNCHANGED = { log_ratio = 0, std_error = math.huge }, { log_ratio = 0, std_error = 0 }

---@class peak.BatchResult
---@field evals table<integer, peak.Eval> by place in the batch; none for one that got too few samples
---@field parts table<integer, table<string, peak.Eval>> by place, for each section and context
---@field failed table<integer, boolean> crashed or hung
---@field by_section table<peak.Section, peak.Eval[]> of the versions that did not fail
---@field trouble string? why there are no ratings
---@field late boolean?
---@field is_starved boolean? no section that ran gave enough samples of the reference

---@param section peak.Section
---@param turns peak.Turn[][] by place
---@param stand_ins integer[]
---@return table<integer, table<string, peak.Eval>> # by place; the first context stands for the section
local function rate_section(section, turns, stand_ins)
  local method, rated = section.methods[1], {}
  for context = 1, method == "cbr" and #section.findings.contexts or 1 do
    local part, rate = consultant.part(section, context), nil
    for place, stand_in in ipairs(stand_ins) do
      rated[place] = rated[place] or {}
      if stand_in == place and place > 1 then
        rate = rate or engine.over_placements(method, turns[1], section.findings, context)
        rated[place][part] = rate(turns[place])
      else
        rated[place][part] = stand_in == 1 and UNCHANGED or rated[stand_in][part]
      end
    end
  end
  return rated
end

---@param result peak.BatchResult
---@param sections peak.Section[] of one workload
---@param turns table<integer, peak.Turn[][]> by section and place; none for a section that did not run
---@param linking peak.Linking
---@param reference_gain fun(section: peak.Section): number
---@return table<integer, peak.Eval|false> # by place; false if no section that it changes could be rated
local function rate_workload(result, sections, turns, linking, reference_gain)
  local shares, is_rated, evals = {}, {}, {}
  for _, section in ipairs(sections) do
    local own = linking.stand_ins[section.number] or tablex.new(linking.versions, 1)
    result.by_section[section] = {}
    for place, parts in ipairs(rate_section(section, turns[section.number] or {}, own)) do
      local eval = parts[consultant.part(section)]
      result.parts[place], shares[place] = tablex.update(result.parts[place] or {}, parts), shares[place] or {}
      table.insert(shares[place], { share = section.share, gained = reference_gain(section), eval = eval or UNCHANGED })
      if own[place] > 1 then
        is_rated[place] = is_rated[place] or eval ~= nil
      end
      if own[place] == place and place > 1 and not result.failed[place] then
        table.insert(result.by_section[section], eval or NO_RATING)
      end
    end
  end
  for place, own in ipairs(shares) do
    evals[place] = is_rated[place] ~= false and engine.combine(own)
  end
  return evals
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param consultation peak.Consultation
---@param field peak.Version[] the reference first
---@param ledger peak.Ledger
---@return peak.BatchResult
function batch.run(builder, runner, consultation, field, ledger)
  local result = { evals = {}, parts = {}, failed = {}, by_section = {} }
  local linking = lineups.new(lineups.changed(consultation.sections, field), field)
  local id, why = program.build(builder, consultation.hosts, linking)
  if not id then
    result.trouble = tostring(why)
    return result
  end
  local function reference_gain(section)
    return (ledger:standing(field[1].id, consultant.part(section)) or NO_RATING).log_ratio
  end
  local by_workload = {}
  for i, workload in ipairs(runner.training) do
    local schedule, turns = schedules.new(runner, consultation, workload, linking), {}
    if schedule.sections[1] then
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
      for _, section in ipairs(schedule.sections) do
        turns[section.number] = engine.by_version(recording.traces[section.number].turns, #field)
        result.is_starved = result.is_starved ~= false and #turns[section.number][1] < engine.FEWEST_SAMPLES
      end
    end
    local sections = schedules.those_of(consultation.sections, workload)
    by_workload[i] = rate_workload(result, sections, turns, linking, reference_gain)
  end
  for place = 2, #field do
    local evals = {}
    for _, rated in ipairs(by_workload) do
      evals[#evals + 1] = rated[place] == nil and UNCHANGED or rated[place] or nil
    end
    if #evals == #by_workload and not result.failed[place] then
      result.evals[place] = engine.pool(evals)
    end
  end
  return result
end

return batch
