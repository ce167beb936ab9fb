-- The profile run for CBR and MBR. Every run of a workload samples the same invocations, so their
-- contexts and block counts are taken once, here, and the versions that are timed carry no counters.
local components = require("peak.rate.section.components")
local files = require("peak.files")
local program = require("peak.rate.section.program")
local schedules = require("peak.rate.section.schedule")
local syntax = require("peak.rate.section.syntax")
local tablex = require("pl.tablex")
local text = require("peak.text")
local units = require("peak.rate.section.units")

local probe = {}

local MOST_VARIABLES, MOST_CONTEXTS = 32, 12
---The samples that the most important context, or each component, needs in one run.
local FEWEST_SAMPLES = 50

---@class peak.Context
---@field label string such as "n=64"
---@field share number of the section's time
---@field samples integer

---A copy of the source in which each section reports its context variables on entry.
---@param source string
---@param host peak.Host
---@param analyses table<integer, peak.Analysis>
---@return string?
local function with_notes(source, host, analyses)
  local numbers = tablex.filter(tablex.values(host.place.sections), function(number)
    return #(analyses[number].variables or {}) > 0
  end)
  table.sort(numbers, function(a, b)
    return analyses[a].body > analyses[b].body
  end)
  for _, number in ipairs(numbers) do
    local calls, brace = {}, analyses[number].body + 1
    for i, variable in ipairs(analyses[number].variables) do
      local value = (variable.real and "peak_section_bits(%s)" or "(long)%s"):format(variable.text)
      local guard = variable.guard ~= "" and variable.guard or "1"
      calls[i] = ("peak_section_note(%d, %d, %s ? %s : 0);"):format(number, i - 1, guard, value)
    end
    source = source:sub(1, brace) .. table.concat(calls) .. source:sub(brace + 1)
  end
  local declarations = "void peak_section_note(long, long, long); static __inline__ long peak_section_bits(double d)"
    .. "{ long l; __builtin_memcpy(&l, &d, 8); return l; }\n#line 1\n"
  return numbers[1] and declarations .. source
end

---Groups the invocations by context. Variables that never change are no part of it.
---@param turns peak.Turn[]
---@param variables {text: string, real: boolean}[]
---@return peak.Context[] # the most important first
---@return table<integer, integer> # each turn's context
function probe.contexts(turns, variables)
  local varies, contexts, by_label, context_of, total_ns = {}, {}, {}, {}, 0
  for _, turn in ipairs(turns) do
    total_ns = total_ns + turn.ns
    for i in ipairs(variables) do
      varies[i] = varies[i] or turn.notes[i] ~= turns[1].notes[i]
    end
  end
  for _, turn in ipairs(turns) do
    local values = {}
    for i, variable in ipairs(variables) do
      local value = variable.real and ("d"):unpack(("i8"):pack(turn.notes[i] or 0)) or turn.notes[i] or 0
      values[#values + 1] = varies[i] and ("%s=%s"):format(variable.text, value) or nil
    end
    local label = values[1] and table.concat(values, " ") or "every call"
    if not by_label[label] then
      by_label[label] = { label = label, share = 0, samples = 0 }
      contexts[#contexts + 1] = by_label[label]
    end
    local context = by_label[label]
    context.share, context.samples, context_of[turn.turn] =
      context.share + turn.ns / total_ns, context.samples + 1, context
  end
  table.sort(contexts, function(a, b)
    return a.share > b.share or (a.share == b.share and a.label < b.label)
  end)
  local rank = tablex.index_map(contexts)
  for turn, context in pairs(context_of) do
    context_of[turn] = rank[context]
  end
  return contexts, context_of
end

---@class peak.Findings in a form that the journal can hold: lists by turn start at turn 0
---@field cbr string why it applies, or not
---@field mbr string
---@field contexts peak.Context[]? nil if CBR does not apply
---@field context_of integer[]?
---@field averages number[]? nil if MBR does not apply
---@field counts integer[][]?
---@field part number? of the turns, from the first on, that all this is known of; all unless given

---@param by_turn table<integer, any>
---@return any[]
local function as_list(by_turn)
  local list = {}
  for turn = 0, math.max(0, table.unpack(tablex.keys(by_turn))) do
    list[turn + 1] = by_turn[turn] or false
  end
  return list
end

---@param turns peak.Turn[]
---@param analysis peak.Analysis
---@return peak.Findings
local function conclude(turns, analysis)
  local findings = { cbr = analysis.why, mbr = ("its blocks make more than %d components"):format(components.MOST) }
  if analysis.variables then
    local contexts, context_of = probe.contexts(turns, analysis.variables)
    findings.cbr = ("it has %d context%s"):format(#contexts, #contexts == 1 and "" or "s")
    if #contexts > MOST_CONTEXTS or #contexts == 0 or contexts[1].samples < FEWEST_SAMPLES then
      findings.cbr = findings.cbr .. ", too many for its calls"
    else
      findings.contexts, findings.context_of = contexts, as_list(context_of)
    end
  end
  local model = components.find(turns)
  if model then
    findings.mbr = ("its blocks make %d component%s"):format(#model.averages + 1, model.averages[1] and "s" or "")
    if #turns < FEWEST_SAMPLES * (#model.averages + 1) then
      findings.mbr = findings.mbr .. ", too many for its calls"
    else
      findings.averages, findings.counts = model.averages, as_list(model.counts)
    end
  end
  return findings
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param hosts peak.Host[]
---@param sections peak.Section[] those to be rated
---@return peak.Findings[]? # for each section
---@return string? why there are none
function probe.run(builder, runner, hosts, sections)
  local project, analyses, orders, count = builder.project, {}, {}, 0
  for i, host in ipairs(hosts) do
    for name, number in pairs(host.place.sections) do
      analyses[number], count = syntax.context(builder, host.file, name), count + 1
      if #(analyses[number].variables or {}) > MOST_VARIABLES then
        analyses[number] = { why = "it has too many context variables" }
      end
    end
    local source = host.file.text or files.read(project.trees:file(project.base, host.file.path))
    orders[i] = {
      file = host.file,
      words = { "-fsanitize-coverage=trace-pc", "-fno-optimize-sibling-calls" },
      sections = text.keys(host.place.sections),
      copy = with_notes(source or "", host, analyses),
    }
  end
  local version, why = program.version(hosts, units.compile(builder, orders, {}))
  if not version then
    return nil, "the profile version is unusable: " .. why
  end
  local id, blocks = program.build(builder, hosts, { templates = { version } })
  if not id then
    return nil, tostring(blocks)
  end
  local findings = {}
  for _, workload in ipairs(runner.training) do
    local script, part = schedules.for_probe(runner, sections, workload, count)
    script.blocks = blocks --[[@as integer]]
    local run, recording = program.run(runner, id, workload, script)
    if program.trouble(run, recording) then
      return nil, program.trouble(run, recording)
    end
    for i, section in ipairs(sections) do
      if section.workload == workload.name then
        findings[i] = conclude(recording.traces[section.number].turns, analyses[section.number])
        findings[i].part = part
      end
    end
  end
  return findings
end

return probe
