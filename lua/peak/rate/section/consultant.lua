-- Decides whether to rate by sections, and by which method each: the cheapest that applies, in the
-- order CBR, MBR, RBR. Whatever stands in the way ends in whole runs (WHL), with the reason.
local files = require("peak.files")
local probe = require("peak.rate.section.probe")
local program = require("peak.rate.section.program")
local progress = require("peak.progress")
local selector = require("peak.rate.section.selector")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local units = require("peak.rate.section.units")

local consultant = {}

---Under `auto`, a run must take this long, and the sections must cover this much of it.
local SHORTEST_RUN_S, LEAST_COVERAGE = 2, 0.5

---@class peak.Consultation
---@field why string? whole runs are used, for this reason
---@field wanted boolean sections would save time, or are asked for
---@field listed peak.Section[] the hot functions, rated or not
---@field sections peak.Section[] those rated
---@field hosts peak.Host[]
---@field count integer sections on the control
---@field known table<string, peak.Compiled>

---@param compiler peak.Compiler
---@param objective string
---@return string?
local function obstacle(compiler, objective)
  if objective ~= "time" then
    return "the objective is not time"
  elseif compiler.family ~= "gcc" then
    return "sections need GCC"
  elseif not compiler.arch:match("^x86.64") or compiler:own_with("target") or not files.kind(program.runtime()) then
    return "sections need x86-64"
  elseif compiler:own_with("relinks_whole") or compiler:own_with("sanitizer") then
    return "the project uses link-time optimisation or a sanitizer"
  end
end

---Why sections would not save time, judging by what is known already.
---@param runner peak.Runner
---@param heat peak.Heat
---@return string?
local function no_saving(runner, heat)
  local run_s, compile_s = 0, 0
  for _, workload in ipairs(runner.training) do
    run_s = run_s + runner.expected[workload.name].wall_s / #runner.training
  end
  for _, file in ipairs(heat.files) do
    compile_s = compile_s + file.compile_s
  end
  if run_s < math.max(SHORTEST_RUN_S, compile_s / 2) then
    return ("a run takes %.1f s and compiling the hot files %.1f s, so sections would save little"):format(
      run_s,
      compile_s
    )
  end
end

---@param section peak.Section
---@param context? integer under CBR; the first stands for the section
---@return string # the name under which its ratings are kept
function consultant.part(section, context)
  return ("%s %s:%s %d"):format(section.workload, section.file, section.symbol, context or 1)
end

---@alias peak.Remember fun(name: string, measure: fun(): any, string?): any, string?

---@param builder peak.Builder
---@param runner peak.Runner
---@param heat peak.Heat
---@param remembered peak.Remember
---@param result peak.Consultation
---@return string? # why there is nothing to rate
local function find_sections(builder, runner, heat, remembered, result)
  local hot, left_out = selector.files(builder.project, heat, runner.settings.sections)
  if #hot == 0 then
    return left_out or "the profile shows no hot file"
  end
  progress.phase("finding sections")
  local listed, why = remembered("sections", function()
    return selector.survey(builder, runner, hot)
  end)
  local numbers, distinct = {}, {}
  result.listed = tablex.deepcopy(listed or {})
  for _, section in ipairs(result.listed) do
    local label = section.file .. ":" .. section.symbol
    section.methods = {}
    if not section.why then
      distinct[#distinct + 1] = not numbers[label] and section or nil
      numbers[label] = numbers[label] or #distinct - 1
      section.number, result.sections[#result.sections + 1] = numbers[label], section
    end
  end
  if #distinct == 0 then
    local first = result.listed[1]
    return why or left_out or (first and ("%s is no section: %s"):format(first.name, first.why)) or "no function is hot"
  end
  local orders = selector.hosts(builder, hot, distinct)
  hot = tablex.imap(function(order)
    return order.file
  end, orders)
  local hosts, problem = program.hosts(hot, units.compile(builder, orders, result.known), distinct)
  result.hosts, result.count = hosts or {}, #distinct
  return problem
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param remembered peak.Remember
---@param result peak.Consultation
---@param explain boolean
local function find_methods(builder, runner, remembered, result, explain)
  local rating, all, why = runner.settings.rating, nil, nil
  if explain or (rating ~= "rbr" and rating ~= "avg") then
    all, why = remembered("methods", function()
      return probe.run(builder, runner, result.hosts, result.sections)
    end)
  end
  for i, section in ipairs(result.sections) do
    local findings = all and all[i] or { cbr = why, mbr = why }
    local applies = { cbr = findings.contexts, mbr = findings.averages, rbr = true, avg = rating == "avg" }
    section.findings = findings
    section.methods = tablex.filter({ "cbr", "mbr", "rbr", "avg" }, function(method)
      return applies[method] and (rating == method or rating == "auto" or rating == "whl")
    end)
    local reasons = { findings.cbr and "CBR: " .. findings.cbr }
    reasons[#reasons + 1] = section.methods[1] ~= "cbr" and findings.mbr and "MBR: " .. findings.mbr or nil
    section.why = reasons[1] and table.concat(reasons, "; ") or "PEAK_RATING asks for it"
  end
  local first = result.sections[1]
  result.sections = tablex.filter(result.sections, function(section)
    return section.methods[1] ~= nil
  end)
  if #result.sections == 0 then
    result.why = ("for %s, %s"):format(first.name, first.findings[rating])
  end
end

---@param runner peak.Runner
---@param result peak.Consultation
---@return string? # why the sections cannot stand for the whole run
function consultant.too_little(runner, result)
  local covered, settings = 0, runner.settings
  for _, section in ipairs(result.sections) do
    covered = covered + section.share / #runner.training
  end
  if covered == 0 or (settings.rating == "auto" and #settings.sections == 0 and covered < LEAST_COVERAGE) then
    return ("the sections that can be rated cover only %.0f%% of the time"):format(100 * covered)
  end
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param heat peak.Heat
---@param journal peak.Journal
---@param explain? boolean look at the sections even where they would not be used
---@return peak.Consultation
function consultant.consult(builder, runner, heat, journal, explain)
  local settings, result = runner.settings, { listed = {}, sections = {}, hosts = {}, count = 0, known = {} }
  ---@type peak.Remember
  local function remembered(name, measure)
    local key = name .. " " .. table.concat(settings.sections, " ")
    for _, record in ipairs(journal:recall("section_profile")) do
      if record.key == key then
        return record.value, record.why
      end
    end
    local value, why = measure()
    if runner.clock:left() > 0 then
      journal:add("section_profile", { key = key, value = value, why = why })
    end
    return value, why
  end
  local unwanted = settings.rating == "whl" and "PEAK_RATING asks for it"
    or (settings.rating == "auto" and #settings.sections == 0 and no_saving(runner, heat) or nil)
  result.wanted = not unwanted
  result.why = not explain and unwanted
    or obstacle(builder.compiler, settings.objective)
    or find_sections(builder, runner, heat, remembered, result)
  unwanted = unwanted or (not result.why and consultant.too_little(runner, result) or nil)
  if not result.why and (explain or not unwanted) then
    find_methods(builder, runner, remembered, result, explain or false)
  end
  if result.why and settings.rating ~= "auto" and settings.rating ~= "whl" then
    stop.because(
      "PEAK_RATING=%s does not apply: %s. Use PEAK_RATING=auto; `make peak-sections` then explains its choice.",
      settings.rating,
      result.why
    )
  end
  result.why = result.why or unwanted
  return result
end

---@param result peak.Consultation
---@return table[] # as result.json lists them
function consultant.describe(result)
  return tablex.imap(function(section)
    return {
      name = section.name,
      file = section.file,
      workload = section.workload,
      share = section.share,
      calls = section.calls,
      rating = not result.why and section.methods[1] or "whl",
      why = (section.methods[1] or not section.why) and result.why or section.why,
      winners = section.winners,
    }
  end, result.listed)
end

return consultant
