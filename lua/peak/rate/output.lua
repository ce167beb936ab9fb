-- Decides whether a run behaved as the baseline's did: exit status, crashes, stdout and files.
local effects = require("peak.rate.effects")
local files = require("peak.files")
local progress = require("peak.progress")
local stop = require("peak.stop")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")

local output = {}

---@class peak.Endings see cbin/lib/endings.h
---@field crashes integer
---@field signal integer
---@field errors integer
---@field stops integer

---@class peak.Measurement what peak-time prints, and where the run left its output
---@field wall_ns integer
---@field cpu_ns integer
---@field max_rss_kb integer
---@field status integer
---@field outcome string
---@field stdout_bytes integer
---@field stdout_digest string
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
---@return string? # the file to compare; nil if the filter failed
local function filtered(settings, run)
  local to = run.stdout .. ".filtered"
  return not settings.filter and run.stdout or output.pipe("PEAK_FILTER", run, to) == 0 and to or nil
end

---@param rules peak.Rules
---@param run peak.Measurement
---@param folder string
---@param products string[]
---@return peak.Expected
function output.expect(rules, run, folder, products)
  local settings = rules.settings
  files.make_folder(folder)
  local stdout, written = filtered(settings, run), {}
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
  }
end

---@param expected peak.Expected
---@param workload string its name
function output.note_if_blind(expected, workload)
  local prints = uv.fs_stat(expected.folder .. "/stdout").size > 0
  if not (prints or next(expected.written) or effects.has_content(expected.effects)) then
    progress.note(
      "no output of %s is compared, only its exit status, so a wrong answer would pass. "
        .. "Have it print its result, or write it to a file; add 2>&1 if it goes to stderr.",
      workload
    )
  end
end

---@param settings peak.Settings
---@param name string
---@param expected string
---@param actual string
---@return string? # where they differ
local function difference(settings, name, expected, actual)
  local found = tools.call({ "peak-same", expected, actual, tostring(settings.tolerance or 0) })
  return not found.same
      and ("%s, line %d: '%s' in place of '%s'"):format(name, found.line, found.actual, found.expected)
    or nil
end

---@param settings peak.Settings
---@param expected peak.Expected
---@param run peak.Measurement
---@return string?
local function stdout_difference(settings, expected, run)
  if run.discarded then
    return run.stdout_bytes ~= expected.bytes and "stdout has another length" or nil
  elseif run.stdout_digest == expected.digest then
    return nil
  end
  local actual = filtered(settings, run)
  if not actual then
    return "PEAK_FILTER failed on its output"
  end
  local whole = uv.fs_stat(run.stdout).size == run.stdout_bytes
  return difference(settings, "stdout", expected.folder .. "/stdout", actual)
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
  local detail = stdout_difference(settings, expected, run)
  for _, name in ipairs(settings.outputs) do
    if expected.written[name] and run.written[name] then
      detail = detail or difference(settings, name, expected.written[name], run.written[name])
    elseif (expected.written[name] or run.written[name]) and not detail then
      return "wrong_output", name .. (run.written[name] and " was written" or " was not written")
    end
  end
  if detail then
    return "wrong_output", detail, true
  end
  local differing = effects.differences(expected.effects, run, (expected.endings or {}).errors, function(...)
    return difference(settings, ...)
  end)
  return differing and "wrong_output" or "ok", differing and differing[text.keys(differing)[1]], false, differing
end

---@param settings peak.Settings
---@param run peak.Measurement
---@return table<string, number>? # by setting
---@return string? problem
function output.metrics(settings, run)
  local values = {}
  for _, name in ipairs(text.keys(settings.metrics or {})) do
    local to = run.stdout .. ".metric"
    local status = output.pipe(name, run, to)
    local printed = files.read(to) or ""
    values[name] = status == 0 and tonumber(printed)
    if not (values[name] and values[name] > 0 and values[name] < math.huge) then
      local said = (printed .. files.read(to .. ".err")):sub(1, 200):match("^%s*(.-)%s*$")
      return nil, ("%s printed '%s', not one positive number"):format(name, said)
    end
  end
  return values
end

return output
