-- make peak-consistency: Pan and Eigenmann's Table 1. The project's own flags are rated again and again through one
-- run. Under RBR they are rated against a second copy, so the ideal rating is 1; otherwise it is the ratings' mean.
local budgets = require("peak.tune.budget")
local candidate = require("peak.toolchain.candidate")
local consultant = require("peak.rate.section.consultant")
local engine = require("peak.rate.section.engine")
local files = require("peak.files")
local json = require("dkjson")
local lineups = require("peak.rate.section.lineup")
local program = require("peak.rate.section.program")
local schedules = require("peak.rate.section.schedule")
local stats = require("peak.stats")
local stop = require("peak.stop")
local stringx = require("pl.stringx")
local tablex = require("pl.tablex")
local versions = require("peak.rate.section.versions")

local WINDOWS = { 10, 20, 40, 80, 160 }
---RBR re-executes enough for this many ratings at the largest window, where the run is long enough.
local RATINGS = 6
---Windows are spread over the run, and there are about this many at most.
local MOST_RATINGS = 100

---@param method string
---@param turns peak.Turn[]
---@param findings peak.Findings
---@param size integer
---@return number[] # the error of each window's rating, by the paper's equation 8
local function errors_of(method, turns, findings, size)
  local sides, ratings = engine.by_version(turns, 2), {}
  local own = sides[method == "rbr" and 2 or 1]
  local against = method == "rbr" and engine.over_placements(method, sides[1], findings)
  for first = 1, #own - size + 1, math.max(size, #own // MOST_RATINGS) do
    local window = tablex.sub(own, first, first + size - 1)
    if against then
      local eval = against(window)
      ratings[#ratings + 1] = eval and math.exp(eval.log_ratio)
    else
      ratings[#ratings + 1] = engine.time(method, window, findings)
    end
  end
  local ideal = (against or #ratings == 0) and 1 or stats.moments(ratings)
  return tablex.imap(function(rating)
    return rating / ideal - 1
  end, ratings)
end

---@param section peak.Section
---@param method string
---@param turns peak.Turn[]
---@return table[] # rows of the table: under CBR, one for each context
local function rows_of(section, method, turns)
  local findings, rows = section.findings, {}
  for number, context in ipairs(method == "cbr" and findings.contexts or { {} }) do
    local row = { name = section.name, file = section.file, rating = method, calls = section.calls, windows = {} }
    local own = tablex.filter(turns, function(turn)
      return method ~= "cbr" or findings.context_of[turn.turn + 1] == number
    end)
    for i, size in ipairs(WINDOWS) do
      local errors = errors_of(method, own, findings, size)
      row.windows[i] = { size = size, ratings = #errors }
      if #errors > 1 then
        row.windows[i].mean, row.windows[i].deviation = stats.moments(errors), stats.deviation(errors)
      end
    end
    rows[number], row.context = row, context.label
  end
  return rows
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param consultation peak.Consultation
---@param replay boolean
---@param rows table[] added to
local function measure(builder, runner, consultation, replay, rows)
  local rating, sections = runner.settings.rating, consultation.sections
  local own = assert(versions.compile(builder, consultation, { candidate.NONE }, candidate.NONE)[1])
  local linking = replay and lineups.new(sections, { own, versions.twin(own) }) or lineups.new(sections, { own }, 1)
  local id, why = program.build(builder, consultation.hosts, linking)
  if not id then
    stop.because("sections cannot be rated: %s. Use PEAK_RATING=whl.", why)
  end
  for _, section in ipairs(sections) do
    section.methods = { replay and "rbr" or "avg" }
  end
  for _, workload in ipairs(runner.training) do
    local schedule = schedules.new(runner, consultation, workload, linking, RATINGS * (WINDOWS[#WINDOWS] + 10))
    local run, recording = program.run(runner, assert(id), workload, schedule.script, 4 * schedule.extra_s)
    if program.trouble(run, recording) then
      stop.because("sections cannot be rated: %s. Use PEAK_RATING=whl.", program.trouble(run, recording))
    end
    for _, section in ipairs(schedule.sections) do
      local applies = { cbr = section.findings.contexts, mbr = section.findings.averages, avg = true, rbr = true }
      for _, method in ipairs(replay and { "rbr" } or { "cbr", "mbr", "avg" }) do
        if applies[method] and (rating == method or rating == "auto" or rating == "whl") then
          tablex.insertvalues(rows, rows_of(section, method, recording.traces[section.number].turns))
        end
      end
    end
  end
end

---@param row table
---@return string
local function title_of(row)
  return row.context and ("%s (%s)"):format(row.name, row.context) or row.name
end

---@param rows table[]
local function print_table(rows)
  print("Rating error x 100: mean (standard deviation), by window size. A dash: too few samples.")
  local width = #"section"
  for _, row in ipairs(rows) do
    width = math.max(width, #title_of(row))
  end
  local format = "%s  %-6s %10s" .. (" %14s"):rep(#WINDOWS)
  print(format:format(stringx.ljust("section", width), "method", "calls", table.unpack(WINDOWS)))
  for _, row in ipairs(rows) do
    local cells = tablex.imap(function(window)
      return window.mean and ("%.2f (%.2f)"):format(100 * window.mean, 100 * window.deviation) or "-"
    end, row.windows)
    print(format:format(stringx.ljust(title_of(row), width), row.rating:upper(), row.calls, table.unpack(cells)))
  end
end

---@param settings peak.Settings
return function(settings)
  require("peak.tune.settings").need_workload(settings)
  local budget = budgets.new(settings.budget, { unlimited = true })
  local builder = require("peak.tune.observe")(settings, budget)
  local _, runner, heat, journal = require("peak.tune.calibrate").all("consistency", settings, builder, budget)
  local consultation = consultant.consult(builder, runner, heat, journal, true)
  local rows = {}
  if #consultation.hosts == 0 then
    stop.because("there is no section to rate: %s. See `make peak-sections`.", consultation.why)
  end
  for _, replay in ipairs({ false, true }) do
    if settings.rating == "auto" or settings.rating == "whl" or replay == (settings.rating == "rbr") then
      measure(builder, runner, consultation, replay, rows)
    end
  end
  print_table(rows)
  files.write(builder.store.work .. "/consistency.json", json.encode({ sections = rows }, { indent = true }) .. "\n")
end
