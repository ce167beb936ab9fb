-- Decides whether a run behaved as the baseline's did: exit status, crashes, stdout and files.
local effects = require("peak.rate.effects")
local files = require("peak.files")
local google_benchmark = require("peak.rate.google_benchmark")
local private = require("peak.private")
local progress = require("peak.progress")
local stderr = require("peak.rate.stderr")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")

local output = {}

---Google Benchmark names itself within this much of its output.
local HEADING_BYTES = 1 << 16

---@class peak.Endings see cbin/lib/endings.h
---@field crashes integer
---@field signal integer
---@field errors integer
---@field stops integer

---@class peak.Measurement what peak-time prints, and where the run left its output
---@field wall_ns integer
---@field cpu_ns integer
---@field max_rss_kb integer
---@field faults integer
---@field status integer
---@field outcome string
---@field stdout_bytes integer
---@field stdout_digest string
---@field stderr_digest string
---@field endings peak.Endings? nil if it was not traced
---@field untimed_ns integer? of PEAK_BEFORE and PEAK_AFTER
---@field serves boolean? PEAK_BEFORE left a process running
---@field failed_in "before"|"after"? the run ended in that command
---@field discarded boolean? its stdout was only counted
---@field stdout string the file that holds it, up to the limit
---@field stderr string
---@field written table<string, string> the PEAK_OUTPUTS that it wrote, and their paths
---@field area peak.Area of its tree
---@field changed table<string, string> what else it changed there; see `changes.list`
---@field pipes table<string, string[]> see peak.Side
---@field env table<string, string>
---@field numbers table<string, peak.Number>? the varying ones, once it is judged; none from a text that was the same
---@field lessons integer? those of its workload when it was judged

---@class peak.Expected
---@field status integer
---@field digest string
---@field bytes integer of stdout
---@field endings peak.Endings?
---@field effects peak.Effects
---@field scope peak.WatchList? where its runs are looked at, if not everywhere
---@field folder string holds stdout, filtered, and the outputs by number
---@field written table<string, string>
---@field wall_s number
---@field cpu_s number
---@field untimed_s number
---@field serves boolean?
---@field max_rss_kb integer
---@field varying table<string, peak.Number> the first few of the numbers that are left out of each text
---@field only_varying boolean? no other number is compared
---@field varying_note string? what the user was told of them
---@field lessons integer how many times more of them were found
---@field is_google_benchmark boolean
---@field benchmarks string[]? those of Google Benchmark that rate a program
---@field gauges peak.Gauge[]? what rates it, if it runs for a fixed time
---@field reading peak.Reading? of the baseline's first run

---Pipes a run's stdout through one of the user's commands, in the tree where it ran.
---@param name string the setting
---@param run peak.Measurement
---@param to string
---@return integer status
function output.pipe(name, run, to)
  if uv.fs_stat(run.stdout).size < run.stdout_bytes then
    stop.because(
      "the workload prints too much for %s (%d MB). Pipe it through that command in PEAK_RUN itself.",
      name,
      run.stdout_bytes >> 20
    )
  end
  local argv = { "peak-time", "--timeout", "120", "--stdout", to, "--stderr", to .. ".err" }
  table.move(run.pipes[name], 1, #run.pipes[name], #argv + 1, argv)
  argv[#argv] = ("exec <%s; %s"):format(text.quote(run.stdout), argv[#argv])
  local status = tools.call(argv, { env = run.env, account = "run_s" })[1].status
  -- grep says 1 when it passes nothing on.
  if status > 1 then
    return status
  end
  return files.read(to .. ".err") ~= "" and status or 0
end

---@param settings peak.Settings
---@param run peak.Measurement
---@param is_google_benchmark boolean
---@return string? # the file to compare; nil if the filter failed
local function filtered(settings, run, is_google_benchmark)
  local from, to = run.stdout, run.stdout .. ".filtered"
  if settings.filter then
    if output.pipe("PEAK_FILTER", run, to) ~= 0 then
      return nil
    end
    from = to
  end
  if is_google_benchmark then
    files.write(to, google_benchmark.without_timings(files.read(from) or ""))
    from = to
  end
  return from
end

---@param path string
---@return string
local function beginning_of(path)
  local file <close> = io.open(path, "rb")
  return file and file:read(HEADING_BYTES) or ""
end

---@param rules peak.Rules
---@param run peak.Measurement
---@param folder string
---@param products string[]
---@return peak.Expected
function output.expect(rules, run, folder, products)
  local settings = rules.settings
  files.make_folder(folder)
  local is_google_benchmark = google_benchmark.recognises(beginning_of(run.stdout))
  local stdout, written = filtered(settings, run, is_google_benchmark), {}
  if not stdout then
    stop.because(
      "PEAK_FILTER failed. Correct the command.\n%s",
      text.tail(files.read(run.stdout .. ".filtered.err") or "")
    )
  end
  files.copy(assert(stdout), folder .. "/stdout")
  for i, name in ipairs(settings.outputs) do
    if run.written[name] then
      written[name] = folder .. "/" .. i
      files.copy(run.written[name], written[name])
    end
  end
  return {
    status = run.status,
    digest = run.stdout_digest,
    bytes = run.stdout_bytes,
    effects = effects.expect(run, folder, rules.max_output, products),
    folder = folder,
    written = written,
    wall_s = run.wall_ns / 1e9,
    cpu_s = run.cpu_ns / 1e9,
    untimed_s = (run.untimed_ns or 0) / 1e9,
    serves = run.serves,
    max_rss_kb = run.max_rss_kb,
    varying = {},
    lessons = 0,
    is_google_benchmark = is_google_benchmark,
  }
end

---@param expected peak.Expected
---@param workload string its name
function output.note_if_blind(expected, workload)
  local prints = uv.fs_stat(expected.folder .. "/stdout").size > 0
  if not (prints or next(expected.written) or effects.has_content(expected.effects)) then
    progress.note(
      "no output of %s is compared, only its exit status, so a wrong answer would pass. "
        .. "Have it print its result, or write it to a file.",
      workload
    )
  end
end

---Compares the baseline's copy of a text with another run's, and says where they differ.
---@alias peak.Comparer fun(name: string, expected: string, actual: string): string?

---The list of a text's varying numbers lies beside the baseline's copy, where jobs on other machines find it too.
---@param settings peak.Settings
---@param run peak.Measurement gets the values of those numbers
---@param on_learning? fun(found: table) if given, numbers that differ join the list, and it is told of each text
---@return peak.Comparer
local function comparer(settings, run, on_learning)
  run.numbers = {}
  return function(name, expected, actual)
    local argv = { "peak-same", "--varying", expected .. ".varying" }
    tablex.insertvalues(argv, { "--absolute", tostring(settings.abs_tolerance or 0) })
    if on_learning then
      table.insert(argv, "--learn")
    end
    local found = tools.call(tablex.insertvalues(argv, { expected, actual, tostring(settings.tolerance or 0) }))
    if not found.same then
      local excerpt = private.withhold((": '%s' in place of '%s'"):format(found.actual, found.expected))
      return ("%s, line %d%s"):format(name, found.line, excerpt)
    end
    for _, number in ipairs(found.numbers) do
      number.key, number.text, number.path = name .. ":" .. number.offset, name, expected
      run.numbers[number.key] = number
    end
    if on_learning then
      on_learning(found)
    end
  end
end

---@param settings peak.Settings
---@param expected peak.Expected
---@param run peak.Measurement
---@param difference peak.Comparer
---@return string?
local function stdout_difference(settings, expected, run, difference)
  if run.discarded then
    return run.stdout_bytes ~= expected.bytes and "stdout has another length" or nil
  elseif run.stdout_digest == expected.digest then
    return nil
  end
  local actual = filtered(settings, run, expected.is_google_benchmark)
  if not actual then
    return "PEAK_FILTER failed on its output"
  end
  local whole = uv.fs_stat(run.stdout).size == run.stdout_bytes
  return difference("stdout", expected.folder .. "/stdout", actual)
    or (not whole and "stdout differs beyond the part that is kept for comparing" or nil)
end

---@param settings peak.Settings
---@param expected peak.Expected
---@param run peak.Measurement
---@return "ok"|"crashed"|"timed_out"|"wrong_output" status
---@return string? detail
---@return boolean? in_text what differs is a line of text
---@return table<string, string>? effects those that differ, if nothing else does
function output.judge(settings, expected, run)
  if run.outcome == "timed_out" then
    return "timed_out", ("still running after %.1f s"):format(run.wall_ns / 1e9)
  elseif run.outcome == "out_of_memory" or run.outcome == "too_many_processes" then
    return "crashed", "stopped: " .. run.outcome:gsub("_", " ")
  elseif run.failed_in then
    return "crashed", ("PEAK_%s ended with status %d"):format(run.failed_in:upper(), run.status)
  elseif run.status ~= expected.status and run.status > 128 and run.status <= 128 + 64 then
    return "crashed", "signal " .. run.status - 128
  elseif run.endings and expected.endings and run.endings.crashes > expected.endings.crashes then
    return "crashed", ("signal %d inside the command"):format(run.endings.signal)
  elseif run.status ~= expected.status then
    return "wrong_output", ("exit status %d in place of %d"):format(run.status, expected.status)
  end
  run.lessons = expected.lessons
  local difference = comparer(settings, run)
  local detail = stdout_difference(settings, expected, run, difference)
  for _, name in ipairs(settings.outputs) do
    if expected.written[name] and run.written[name] then
      detail = detail or difference(name, expected.written[name], run.written[name])
    elseif (expected.written[name] or run.written[name]) and not detail then
      return "wrong_output", name .. (run.written[name] and " was written" or " was not written")
    end
  end
  if detail then
    return "wrong_output", detail, true
  end
  local differing = effects.differences(expected.effects, run, (expected.endings or {}).errors, difference)
  return differing and "wrong_output" or "ok", differing and differing[text.keys(differing)[1]], false, differing
end

---Leaves out of the comparison the numbers in which a run of the baseline differs from its first. A text that
---differs in anything else teaches nothing.
---@param settings peak.Settings
---@param expected peak.Expected
---@param run peak.Measurement of the baseline
---@return string? # where stdout or one of PEAK_OUTPUTS differs in more than numbers
function output.learn(settings, expected, run)
  local added, compared, varied = 0, 0, 0
  local difference = comparer(settings, run, function(found)
    added, compared = added + found.added, compared + found.compared
    varied = varied + math.min(1, found.varying)
  end)
  local detail = stdout_difference(settings, expected, run, difference)
  for name, path in pairs(expected.written) do
    if run.written[name] then
      detail = difference(name, path, run.written[name]) or detail
    end
  end
  local sifts_more = stderr.learn(expected.effects.stderr, run, difference)
  effects.differences(expected.effects, run, nil, difference)
  if added > 0 or sifts_more then
    tablex.update(expected.varying, run.numbers)
    expected.lessons = expected.lessons + 1
    local texts = tablex.size(expected.written) + tablex.size(expected.effects.known) + math.min(1, expected.bytes)
    texts = texts + (effects.has_stderr(expected.effects) and 1 or 0)
    expected.only_varying = compared == 0 and varied == texts
  end
  return detail
end

return output
