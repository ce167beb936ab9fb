-- result.json: the verdict, and what the journal holds about the run that reached it.
local candidate = require("peak.flags.candidate")
local files = require("peak.files")
local journal = require("peak.journal")
local json = require("dkjson")
local machine = require("peak.machine")
local process = require("peak.process")
local space = require("peak.flags.space")
local tablex = require("pl.tablex")
local text = require("peak.text")

local record = {}

local KEY_ORDER = assert(text.split([[format verdict speedup interval pairs flags files profile search timing variants
  seconds sections rejected name flag reason]]))

---@param value number
---@return number
local function rounded(value)
  return math.floor(value * 1e5 + 0.5) / 1e5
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

---@param confirmation peak.Confirmation
---@return table[]
function record.workloads(confirmation)
  return tablex.imap(function(workload)
    return record.gain(workload.gain, { name = workload.name, reference = workload.reference })
  end, confirmation.workloads)
end

---@param session peak.Session
---@param subject peak.Candidate
---@return table?
local function costs_of(session, subject)
  local build = session.builder.known[candidate.key(subject)]
  return build
    and build.program
    and {
      code_bytes = build.program.bytes,
      max_rss_kb = session.rater.memory_kb[build.program.id],
      compile_s = rounded(build.compile_s or 0),
    }
end

---Adds the findings of the run in progress.
---@param result table
---@param work string
local function add_findings(result, work)
  for _, entry in ipairs(journal.latest(work)) do
    if entry.kind == "start" then
      result.history, result.rejected, result.levels, result.advice, result.sections = {}, {}, {}, {}, {}
    elseif entry.kind == "best" then
      local flags, by_file = candidate.to_json(entry.candidate)
      table.insert(
        result.history,
        { seconds = entry.seconds, speedup = rounded(math.exp(entry.log_ratio)), flags = flags, files = by_file }
      )
    elseif entry.kind == "rejected" then
      table.insert(
        result.rejected,
        { flags = candidate.words(entry.flags), reason = entry.reason, detail = entry.detail }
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
    elseif entry.kind == "sections" then
      result.sections = entry.sections
    elseif entry.kind == "o_base" then
      result.o_base = { improvement_percent = rounded(100 * (1 - math.exp(-entry.log_ratio))) }
    end
  end
end

---@param session peak.Session
---@param outcome peak.Verdict
---@param contributions peak.Contribution[]
---@param factors peak.Factor[]
---@return table
function record.write(session, outcome, contributions, factors)
  local settings, confirmation = session.settings, outcome.confirmation or { workloads = {} }
  local shipped = outcome.verdict ~= "no_gain" and confirmation.gain
  local result =
    assert(record.gain(shipped or { mean = 0, low = 0, high = 0, n = 0 }, { format = 1, verdict = outcome.verdict }))
  result.flags, result.files = candidate.to_json(outcome.candidate)
  local seconds, spent = process.now() - session.started, process.spent
  tablex.update(result, {
    profile = outcome.candidate.profile and require("peak.project.pgo").FOLDER,
    why = outcome.why,
    objective = settings.objective,
    search = settings.search,
    timing = confirmation.timing or session.timing.mode,
    noise = rounded(session.rater:noise()),
    variants = session.rater.variants,
    seconds = math.floor(seconds * 10) / 10,
    spent = tablex.map(
      rounded,
      { build_s = spent.build_s, run_s = spent.run_s, own_s = seconds - spent.build_s - spent.run_s }
    ),
    memory_kb = machine.own_memory_kb(),
    delivery = outcome.delivery,
    workloads = confirmation.gain and record.workloads(confirmation) or {},
    reference = record.gain(confirmation.reference),
    shared = record.gain(confirmation.shared),
    solo = record.gain(confirmation.solo),
    padded = record.gain(confirmation.padded),
    unconfirmed = not shipped and record.gain(confirmation.gain) or nil,
    before = costs_of(session, candidate.new()),
    after = costs_of(session, outcome.candidate),
    contributions = tablex.imap(function(part)
      local about = part.flag == "-fprofile-use" and "lays out and inlines code by the training profile"
        or select(2, space.factor_of(factors, part.flag))
      return record.gain(part.gain, { flag = part.flag, files = part.files, about = about })
    end, contributions),
  })
  add_findings(result, session.work)
  session.journal:add("result", { result = result })
  files.replace(session.work .. "/result.json", json.encode(result, { indent = true, keyorder = KEY_ORDER }) .. "\n")
  return result
end

return record
