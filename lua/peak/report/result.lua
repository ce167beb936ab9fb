-- result.json and summary.md: the verdict, and what the journal holds about the run that reached it.
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local json = require("dkjson")
local machine = require("peak.machine")
local markdown = require("peak.report.markdown")
local private = require("peak.private")
local process = require("peak.process")
local progress = require("peak.progress")
local stringx = require("pl.stringx")
local tablex = require("pl.tablex")
local text = require("peak.text")
local values = require("peak.report.values")

local record = {}

local KEY_ORDER = assert(text.split([[format verdict speedup interval pairs flags files profile search timing variants
  seconds sections rejected name flag reason]]))

---@param value number
---@return number
local function rounded(value)
  return math.floor(value * 1e5 + 0.5) / 1e5
end

---@param log_ratio number
---@return number
local function percent_saved(log_ratio)
  return rounded(100 * (1 - math.exp(-log_ratio)))
end

---@param estimate peak.Estimate?
---@param fields? table
---@return table? # `fields`, with speedup, interval and pairs if there is an estimate
function record.gain(estimate, fields)
  if not estimate then
    return fields
  end
  local interval = { rounded(math.exp(estimate.low)), rounded(math.exp(estimate.high)) }
  return tablex.merge(
    fields or {},
    { speedup = rounded(math.exp(estimate.mean)), interval = interval, pairs = estimate.n },
    true
  )
end

---@param confirmation peak.Comparison
---@return table[]
function record.workloads(confirmation)
  return tablex.imap(function(workload)
    return record.gain(workload.gain, { name = workload.name, reference = workload.reference })
  end, confirmation.workloads)
end

---Adds the findings of the run in progress.
---@param result table
---@param records peak.Record[]
local function add_findings(result, records)
  for _, entry in ipairs(records) do
    if entry.kind == "start" then
      result.measured_with = { compiler = entry.compiler, cpu = entry.cpu, workloads = entry.workloads }
      result.history, result.rejected, result.levels, result.advice, result.sections = {}, {}, {}, {}, {}
      result.levers, result.functions, result.unexplained, result.patch = {}, nil, nil, nil
    elseif entry.kind == "best" then
      local best = candidate.spell(candidate.parse(entry.candidate), true)
      table.insert(result.history, {
        seconds = entry.seconds,
        speedup = rounded(math.exp(entry.log_ratio)),
        flags = best.flags,
        files = best.files,
      })
    elseif entry.kind == "rejected" then
      local flags, scopes = text.split(table.concat(entry.flags, " ")), text.keys((entry.candidate or {}).files or {})
      table.insert(
        result.rejected,
        { flags = flags, files = scopes[1] and scopes, reason = entry.reason, detail = entry.detail }
      )
    elseif entry.kind == "level" then
      table.insert(
        result.levels,
        record.gain(entry.gain, {
          flag = entry.flag,
          workloads = record.workloads(entry --[[@as table]]),
        })
      )
    elseif entry.kind == "advice" then
      table.insert(result.advice, record.gain(entry.gain, { allow = entry.allow, note = entry.note }))
    elseif entry.kind == "lever" then
      local fields = { name = entry.name, outcome = entry.outcome, reason = entry.reason }
      table.insert(result.levers, record.gain(entry.gain, fields))
    elseif entry.kind == "functions" then
      result.functions, result.unexplained = entry.functions, entry.missing
    elseif entry.kind == "sections" then
      result.sections = entry.sections
    elseif entry.kind == "patch" then
      result.patch = record.gain(entry.gain, { file = entry.file })
    elseif entry.kind == "o_base" then
      result.o_base = { improvement_percent = percent_saved(entry.log_ratio) }
      result.o_base.reference_improvement_percent = entry.on_reference and percent_saved(entry.on_reference)
    end
  end
end

---An old result must not pass for that of a run which then fails.
---@param work string
function record.withdraw(work)
  os.remove(work .. "/result.json")
  os.remove(work .. "/summary.md")
  os.remove(work .. "/functions.patch")
end

---@param decision peak.Verdict
---@param contributions peak.Contribution[]
---@param delivery peak.Delivery
---@param settings peak.Settings
---@param rater peak.Whole
---@param log peak.Journal
---@return table # for the terminal, with what the files withhold
function record.write(decision, contributions, delivery, settings, rater, log)
  local comparison, work = decision.comparison or { workloads = {} }, files.parent(log.path)
  local shipped, spelt = decision.verdict ~= "no_gain" and comparison.gain, candidate.spell(decision.candidate, true)
  local seconds, spent = process.now() - log.started, process.spent
  local result = assert(record.gain(shipped or { mean = 0, low = 0, high = 0, n = 0 }, {
    format = 1,
    verdict = decision.verdict,
    flags = spelt.flags,
    files = spelt.files,
    profile = delivery.profile,
    hot = spelt.hot and stringx.split(spelt.hot, ","),
    compiler = spelt.compiler,
    malloc = spelt.malloc,
    why = decision.why,
    objective = settings.objective,
    search = settings.search,
    settings = settings.decisive,
    timing = comparison.timing or rater.timing.mode,
    noise = rounded(rater:noise()),
    variants = rater.variants,
    seconds = math.floor(seconds * 10) / 10,
    spent = tablex.map(
      rounded,
      tablex.merge(spent, { own_s = math.max(0, seconds - spent.build_s - spent.run_s) }, true)
    ),
    memory_kb = machine.own_memory_kb(),
    delivery = delivery.written and #decision.candidate > 0 and "wrapper" or nil,
    notes = progress.notes,
    workloads = comparison.gain and record.workloads(comparison) or {},
    metrics = tablex.imap(function(metric)
      return record.gain(metric.gain, { name = metric.name })
    end, comparison.metrics or {}),
    unconfirmed = not shipped and record.gain(comparison.gain) or nil,
    before = rater:footprint(candidate.NONE),
    after = rater:footprint(decision.candidate),
    contributions = tablex.imap(function(part)
      return record.gain(part.gain, { flag = part.flag, files = part.files, about = part.about })
    end, contributions),
  }))
  for _, name in ipairs({ "reference", "shared", "solo", "padded" }) do
    result[name] = record.gain(comparison[name])
  end
  local records, builder = log:read(), rater.builder
  add_findings(result, records)
  values.add(result, records, {
    before = builder.store.baseline.id,
    after = ((builder.known[candidate.key(decision.candidate)] or {}).program or {}).id,
    training = tablex.makeset(tablex.imap(function(workload)
      return workload.name
    end, rater.runner.training)),
  })
  local public = private.public_fields(result)
  log:add("result", { result = public })
  files.replace(work .. "/result.json", json.encode(public, { indent = true, keyorder = KEY_ORDER }) .. "\n")
  files.replace(work .. "/summary.md", markdown.render(public))
  return result
end

return record
