-- Chooses the sections. A survey run hooks every function of the hot files that is not tiny, those
-- that are usually inlined too, and the outermost ones that suit rating are taken.
local files = require("peak.files")
local program = require("peak.rate.section.program")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local control = require("peak.rate.section.control")
local text = require("peak.text")
local units = require("peak.rate.section.units")

local selector = {}

---A section is called this often, takes between these times, and has this share of the run.
local FEWEST_CALLS, SHORTEST_NS, LONGEST_NS, LEAST_SHARE = 100, 100, 25000000, 0.02
---Keeps functions whole, under their own names and the standard calling convention.
local SURVEY_FLAGS = assert(
  text.split([[-fno-inline-small-functions -fno-inline-functions -fno-inline-functions-called-once -fno-partial-inlining
  -fno-ipa-cp -fno-ipa-sra -fno-ipa-icf -fno-ipa-ra -fno-ipa-stack-alignment]])
)

---@class peak.Section
---@field name string
---@field file string
---@field workload string
---@field share number of the workload's time, what it calls included
---@field calls integer
---@field mean_ns number
---@field why string? it has this method, or none
---@field number integer? on the control; nil if it is not rated
---@field methods string[] those that apply and are not yet given up, cheapest first
---@field findings peak.Findings
---@field winners {context: string, flags: string, log_ratio: number}[]? under CBR, the best in each context

---@param entry string name or file:name
---@param file string
---@param name string
---@return boolean
local function is_named(entry, file, name)
  local wanted_file, wanted = entry:match("^(.*):([^:]*)$")
  return (wanted or entry) == name and (not wanted_file or wanted_file == file)
end

---The hot files and those that mention a function of PEAK_SECTIONS.
---@param project peak.Project
---@param heat peak.Heat
---@param entries string[] PEAK_SECTIONS
---@return peak.SectionFile[]
---@return string? # why one was left out
function selector.files(project, heat, entries)
  local chosen, obstacle = {}, nil
  local hot = tablex.makeset(tablex.imap(function(file)
    return file.path
  end, heat.files))
  for _, source in ipairs(project.sources) do
    local wanted = hot[source.path] ~= nil or #project.sources == 1
    for _, entry in ipairs(entries) do
      local name = entry:match("[%w_]*$")
      local code = is_named(entry, source.path, name) and files.read(project.trees:file(project.base, source.path))
      wanted = wanted or (code or ""):match("%f[%w_]" .. name .. "%s*%b()%s*{") ~= nil
    end
    if wanted then
      local file, why = units.file(project, source)
      chosen[#chosen + 1], obstacle = file, obstacle or (not file and why or nil)
    end
  end
  return chosen, obstacle
end

---@param trace peak.Trace
---@param named boolean
---@return string? # why it does not suit
local function unsuited(trace, named)
  local mean_ns = trace.total_ns / math.max(1, trace.calls)
  if trace.too_short or (not named and mean_ns < SHORTEST_NS) then
    return "one call is too short to time"
  elseif trace.calls < FEWEST_CALLS then
    return ("called only %d time%s"):format(trace.calls, trace.calls == 1 and "" or "s")
  elseif not named and trace.long_ns > trace.total_ns / 2 then
    return "its calls are too long to repeat for every version"
  end
end

---Each function's time outside the suitable ones that call it. A caller's time is taken to be
---spread evenly over its own callers.
---@param traces table<integer, peak.Trace>
---@param suits table<integer, boolean>
---@return table<integer, number>
function selector.outermost_ns(traces, suits)
  local outside = {}
  for _ = 1, 32 do
    for number, trace in pairs(traces) do
      local sum = 0
      for caller, ns in pairs(trace.callers) do
        local open = caller < 0 and 1
          or suits[caller] and 0
          or (outside[caller] or 0) / math.max(1, traces[caller].total_ns)
        sum = sum + ns * (caller >= 0 and traces[caller].calls == 0 and 1 or open)
      end
      outside[number] = sum
    end
  end
  return outside
end

---@param functions {name: string, file: string}[]
---@param traces table<integer, peak.Trace>
---@param wall_ns integer
---@param named boolean
---@return peak.Section[] # hottest first; those with `why` are not to be rated
local function choose(functions, traces, wall_ns, named)
  local suits, found, callees_ns = {}, {}, {}
  for number, trace in pairs(traces) do
    suits[number] = not unsuited(trace, named)
    for caller, ns in pairs(trace.callers) do
      callees_ns[caller] = (callees_ns[caller] or 0) + ns
    end
  end
  for number, ns in pairs(selector.outermost_ns(traces, suits)) do
    local trace, section = traces[number], tablex.copy(functions[number + 1])
    section.why, section.mean_ns = unsuited(trace, named), trace.total_ns / math.max(1, trace.calls)
    local outermost = ns / math.max(1, trace.total_ns)
    section.calls = section.why and trace.calls or math.ceil(trace.calls * outermost)
    section.share = outermost * (trace.total_ns - (section.why and callees_ns[number] or 0)) / wall_ns
    if section.why and not trace.too_short and section.mean_ns >= SHORTEST_NS then
      section.why = section.why .. "; its time is in a loop of its own, and a loop cannot be a section"
    elseif not section.why and section.calls < FEWEST_CALLS then
      section.why = "it runs inside another section, and is rated with it"
    end
    found[#found + 1] = (named or section.share >= LEAST_SHARE) and section or nil
  end
  table.sort(found, function(a, b)
    return a.share > b.share or (a.share == b.share and a.name < b.name)
  end)
  return found
end

---@param entries string[] PEAK_SECTIONS
---@param hot peak.SectionFile[]
---@param compiled peak.Compiled[]
---@return {name: string, file: string}[]
local function functions_of(entries, hot, compiled)
  local functions, all, seen = {}, {}, {}
  for i, file in ipairs(hot) do
    for _, name in ipairs(text.keys(compiled[i].unit and compiled[i].unit.functions or {})) do
      local wanted = #entries == 0
      for _, entry in ipairs(entries) do
        seen[entry] = seen[entry] or is_named(entry, file.path, name)
        wanted = wanted or is_named(entry, file.path, name)
      end
      all[#all + 1] = name
      if wanted and not name:find(".", 1, true) and #functions < control.MOST_SECTIONS then
        functions[#functions + 1] = { name = name, file = file.path }
      end
    end
  end
  for _, entry in ipairs(entries) do
    if not seen[entry] and #all > 0 then
      stop.because(
        "PEAK_SECTIONS names %s, which is no function of a C file that is compiled on its own. Did you mean %s?",
        entry,
        (text.nearest(entry:match("[^:]*$"), all))
      )
    end
  end
  return functions
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param hot peak.SectionFile[]
---@return peak.Section[]?
---@return string? why there are none
function selector.survey(builder, runner, hot)
  local named = #runner.settings.sections > 0
  local words = tablex.insertvalues({ named and "-fno-inline" or nil }, SURVEY_FLAGS)
  local orders = tablex.imap(function(file)
    return { file = file, words = words, sections = {} }
  end, hot)
  local compiled = units.compile(builder, orders, {})
  local functions = functions_of(runner.settings.sections, hot, compiled)
  local hosts, why = program.hosts(hot, compiled, functions)
  if not hosts then
    return nil, why
  end
  local id, problem = program.build(builder, hosts, {})
  if not id then
    return nil, tostring(problem)
  end
  local script, sections = { sections = #functions, versions = 0, orders = {} }, {}
  for number = 0, #functions - 1 do
    script.orders[number] = { method = "survey", window_ns = LONGEST_NS }
  end
  for _, workload in ipairs(runner.training) do
    local run, recording = program.run(runner, id, workload, script)
    if program.trouble(run, recording) then
      return nil, program.trouble(run, recording)
    end
    -- The hooks read the wall clock; durations are scaled to a core that nothing else is using.
    local busy = math.min(1, run.measured.cpu_ns / run.measured.wall_ns)
    for _, section in ipairs(choose(functions, recording.traces, run.measured.wall_ns, named)) do
      section.workload, section.mean_ns = workload.name, section.mean_ns * busy
      sections[#sections + 1] = section
    end
  end
  return sections
end

return selector
