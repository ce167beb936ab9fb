-- make peak-consistency: Pan and Eigenmann's Table 1. The project's own flags are rated against a
-- second copy of themselves, so that every departure from 1 is the method's error.
local batch = require("peak.rate.section.batch")
local budgets = require("peak.tune.budget")
local candidate = require("peak.toolchain.candidate")
local consultant = require("peak.rate.section.consultant")
local engine = require("peak.rate.section.engine")
local files = require("peak.files")
local json = require("dkjson")
local program = require("peak.rate.section.program")
local stats = require("peak.stats")
local stop = require("peak.stop")
local stringx = require("pl.stringx")
local tablex = require("pl.tablex")
local versions = require("peak.rate.section.versions")

local WINDOWS = { 10, 20, 40, 80, 160 }
---RBR re-executes enough for this many ratings at the largest window, where the run is long enough.
local RATINGS = 6

---@param section peak.Section
---@param method string
---@param turns peak.Turn[]
---@return table # a row of the table
local function row_of(section, method, turns)
  local findings = section.findings
  local sides = engine.by_version(
    tablex.filter(turns, function(turn)
      return method ~= "cbr" or findings.context_of[turn.turn + 1] == 1
    end),
    2
  )
  local row = { name = section.name, file = section.file, rating = method, calls = section.calls, windows = {} }
  for i, size in ipairs(WINDOWS) do
    local errors, samples = {}, math.min(#sides[1], #sides[2])
    for first = 1, samples - size + 1, math.max(size, samples // 100) do
      local last = first + size - 1
      local reference = (method == "rbr" or method == "cbr") and sides[1] or tablex.sub(sides[1], first, last)
      local eval = engine.methods[method](reference, findings)(tablex.sub(sides[2], first, last))
      errors[#errors + 1] = eval and math.exp(eval.log_ratio) - 1
    end
    row.windows[i] = { size = size, ratings = #errors }
    if #errors > 1 then
      row.windows[i].mean, row.windows[i].deviation = stats.moments(errors), stats.deviation(errors)
    end
  end
  return row
end

---@param runner peak.Runner
---@param consultation peak.Consultation
---@param id string
---@param replay boolean
---@param rows table[] added to
local function measure(runner, consultation, id, replay, rows)
  local rating = runner.settings.rating
  for _, section in ipairs(consultation.sections) do
    section.methods = { replay and "rbr" or "avg" }
  end
  for _, workload in ipairs(runner.training) do
    local script, sections, extra_s = batch.script(consultation, workload, 2, RATINGS * (WINDOWS[#WINDOWS] + 10))
    local run, recording = program.run(runner, id, workload, script, 4 * extra_s)
    if program.trouble(run, recording) then
      stop.because("sections cannot be rated: %s. Use PEAK_RATING=whl.", program.trouble(run, recording))
    end
    for _, section in ipairs(sections) do
      local applies = { cbr = section.findings.contexts, mbr = section.findings.averages, avg = true, rbr = true }
      for _, method in ipairs(replay and { "rbr" } or { "cbr", "mbr", "avg" }) do
        if applies[method] and (rating == method or rating == "auto" or rating == "whl") then
          rows[#rows + 1] = row_of(section, method, recording.traces[section.number].turns)
        end
      end
    end
  end
end

---@param rows table[]
local function print_table(rows)
  print("Rating error x 100: mean (standard deviation), by window size. A dash: too few samples.")
  local width = #"section"
  for _, row in ipairs(rows) do
    width = math.max(width, #row.name)
  end
  local format = "%s  %-6s %10s" .. (" %14s"):rep(#WINDOWS)
  print(format:format(stringx.ljust("section", width), "method", "calls", table.unpack(WINDOWS)))
  for _, row in ipairs(rows) do
    local cells = tablex.imap(function(window)
      return window.mean and ("%.2f (%.2f)"):format(100 * window.mean, 100 * window.deviation) or "-"
    end, row.windows)
    print(format:format(stringx.ljust(row.name, width), row.rating:upper(), row.calls, table.unpack(cells)))
  end
end

---@param settings peak.Settings
return function(settings)
  require("peak.tune.settings").need_workload(settings)
  local budget = budgets.new(settings.budget, { unlimited = true })
  local builder = require("peak.tune.observe")(settings, budget)
  local _, runner, heat, journal = require("peak.tune.calibrate").all("consistency", settings, builder, budget)
  local consultation = consultant.consult(builder, runner, heat, journal, true)
  local hosts, rows = consultation.hosts, {}
  if #hosts == 0 then
    stop.because("there is no section to rate: %s. See `make peak-sections`.", consultation.why)
  end
  local own = assert(versions.compile(builder, consultation, { candidate.NONE })[1]).templates
  local id, why = program.build(builder, hosts, { own, own })
  if not id then
    stop.because("sections cannot be rated: %s. Use PEAK_RATING=whl.", why)
  end
  for _, replay in ipairs({ false, true }) do
    if settings.rating == "auto" or settings.rating == "whl" or replay == (settings.rating == "rbr") then
      measure(runner, consultation, assert(id), replay, rows)
    end
  end
  print_table(rows)
  files.write(builder.store.work .. "/consistency.json", json.encode({ sections = rows }, { indent = true }) .. "\n")
end
