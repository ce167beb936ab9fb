-- Chooses the sections. A survey run hooks every function of the hot files that is not tiny, those
-- that are usually inlined too, and the outermost ones that suit rating are taken.
local files = require("peak.files")
local program = require("peak.rate.section.program")
local symbols = require("peak.rate.section.symbols")
local syntax = require("peak.rate.section.syntax")
local tablex = require("pl.tablex")
local text = require("peak.text")
local units = require("peak.rate.section.units")

local selector = {}

---A section is called this often, takes between these times, and has this share of the run.
local FEWEST_CALLS, SHORTEST_NS, LONGEST_NS, LEAST_SHARE = 100, 100, 25000000, 0.02
---In a long run a call may be longer, as long as the run has time for so many.
local LONG_CALLS_IN_A_RUN = 200
---The share of a run in long calls that pays for a second survey, of their loops.
local LOOP_SHARE = 0.2
---Keeps functions whole, under their own names and the standard calling convention.
local SURVEY_FLAGS = assert(
  text.split([[-fno-inline-small-functions -fno-inline-functions -fno-inline-functions-called-once -fno-partial-inlining
  -fno-ipa-cp -fno-ipa-sra -fno-ipa-icf -fno-ipa-ra -fno-ipa-stack-alignment]])
)

---@class peak.Section: peak.Function
---@field workload string
---@field share number of the workload's time, what it calls included
---@field calls integer
---@field mean_ns number
---@field why string? it has this method, or none
---@field long boolean? its calls are too few or too long, so its time is in its loops
---@field number integer? on the control; nil if it is not rated
---@field methods string[] those that apply and are not yet given up, cheapest first
---@field findings peak.Findings
---@field winners {context: string, flags: string, log_ratio: number}[]? under CBR, the best in each context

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
      local in_file, name = symbols.parse(entry)
      local code = (in_file or source.path) == source.path and files.read(project.trees:file(project.base, source.path))
      wanted = wanted or (code or ""):match("%f[%w_]" .. name:match("[%w_]*$") .. "%s*%b()%s*{") ~= nil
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

---@param functions peak.Function[]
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
      section.long = true
    elseif not section.why and section.calls < FEWEST_CALLS then
      section.why = "it runs inside another section, and is rated with it"
    end
    found[#found + 1] = ((named and not section.within) or section.share >= LEAST_SHARE) and section or nil
  end
  table.sort(found, function(a, b)
    return a.share > b.share or (a.share == b.share and a.name < b.name)
  end)
  return found
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param hot peak.SectionFile[]
---@return peak.Section[]?
---@return string? why there are none
local function survey(builder, runner, hot)
  local named = #runner.settings.sections > 0
  local orders = tablex.imap(function(file)
    local words = tablex.insertvalues({ named and file.language == "c" and "-fno-inline" or nil }, SURVEY_FLAGS)
    return { file = file, words = words, sections = {} }
  end, hot)
  local compiled = units.compile(builder, orders, {})
  local functions = symbols.wanted(runner.settings.sections, hot, compiled)
  local hosts, why = program.hosts(hot, compiled, functions)
  if not hosts then
    return nil, why
  end
  local id, problem = program.build(builder, hosts, { templates = {} })
  if not id then
    return nil, tostring(problem)
  end
  local script, sections = { sections = #functions, versions = 0, orders = {} }, {}
  for _, workload in ipairs(runner.training) do
    local expected = runner.expected[workload.name]
    local longest_ns = math.max(LONGEST_NS, math.floor(1e9 * expected.wall_s / LONG_CALLS_IN_A_RUN))
    for number = 0, #functions - 1 do
      script.orders[number] = { method = "survey", window_ns = longest_ns }
    end
    local run, recording = program.run(runner, id, workload, script)
    if program.trouble(run, recording) then
      return nil, program.trouble(run, recording)
    end
    -- The hooks take time and read the wall clock, so durations are scaled to the baseline on a core of its own.
    local scale = math.min(1, 1e9 * math.min(expected.cpu_s, expected.wall_s) / run.measured.wall_ns)
    for _, section in ipairs(choose(functions, recording.traces, run.measured.wall_ns, named)) do
      section.workload, section.mean_ns = workload.name, section.mean_ns * scale
      sections[#sections + 1] = section
    end
  end
  return sections
end

---@param builder peak.Builder
---@param hot peak.SectionFile[]
---@param wanted peak.Section[] loops, or functions all of whose loops are meant
---@return peak.SectionFile[] # with those made into functions
---@return string? # why some are not
local function outline(builder, hot, wanted)
  local copies, why = {}, nil
  for i, file in ipairs(hot) do
    local names = selector.symbols_in(file, wanted)
    local made = names[1] and syntax.outline(builder, file, names) or {}
    copies[i], why = tablex.merge(file, { text = made.text, loops = made.loops }, true), why or made.why
  end
  return copies, why
end

---@param file peak.SectionFile
---@param sections peak.Section[]
---@return string[] # of those in the file, sorted
function selector.symbols_in(file, sections)
  local found = {}
  for _, section in ipairs(sections) do
    found[section.symbol] = section.file == file.path or found[section.symbol] or nil
  end
  return text.keys(found)
end

---@param sections peak.Section[]
---@param counts fun(section: peak.Section): any
---@return number share
---@return peak.Section[] # those that count
local function share_of(sections, counts)
  local found, share = tablex.filter(sections, counts), 0
  for _, section in ipairs(found) do
    share = share + section.share
  end
  return share, found
end

---Where much of the time is in long calls, a second survey takes their loops for functions.
---@param builder peak.Builder
---@param runner peak.Runner
---@param hot peak.SectionFile[]
---@return peak.Section[]?
---@return string? why there are none
function selector.survey(builder, runner, hot)
  local function is_rated(section)
    return not section.why
  end
  local sections, why = survey(builder, runner, hot)
  local long_share, long = share_of(sections or {}, function(section)
    return section.long
  end)
  if not sections or long_share < LOOP_SHARE * #runner.training then
    return sections, why
  end
  local copies, obstacle = outline(builder, hot, long)
  local with_loops
  if tablex.find_if(copies, function(file)
    return next(file.loops or {})
  end) then
    with_loops, obstacle = survey(builder, runner, copies)
  end
  if with_loops and share_of(with_loops, is_rated) > share_of(sections, is_rated) + LEAST_SHARE then
    return with_loops
  end
  for _, section in ipairs(long) do
    section.why = ("%s, and none of its loops is one (%s)"):format(
      section.why,
      obstacle or "too few calls, or too short"
    )
  end
  return sections
end

---How to compile the hosts. In C a declaration keeps a section out of line; in other languages the
---survey's flags must, as they did when it was found.
---@param builder peak.Builder
---@param hot peak.SectionFile[]
---@param sections peak.Section[] those to be rated
---@return peak.Compilation[]
function selector.hosts(builder, hot, sections)
  local loops = tablex.filter(sections, function(section)
    return section.within
  end)
  return tablex.imap(function(file)
    return {
      file = file,
      words = file.language == "c" and {} or SURVEY_FLAGS,
      sections = selector.symbols_in(file, sections),
    }
  end, (outline(builder, hot, loops)))
end

return selector
