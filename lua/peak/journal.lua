-- The journal: one line of JSON for each event, appended as it happens and never changed.
-- A `start` record names a context (sources, compiler, CPU, workloads), and the records after it
-- belong to that context. The report is made from it, so it holds only the public form of any text.
-- docs/formats.md lists the kinds.
local files = require("peak.files")
local json = require("dkjson")
local private = require("peak.private")
local process = require("peak.process")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local journal = {}

local FORMAT = 1
local OWN_FORMAT = ('^{"format":%d,'):format(FORMAT)

---@class peak.Record: table
---@field kind string
---@field format integer
---@field seconds number since its run started
---@field [string] any as SHAPES says for its kind

---@class peak.Journal
---@field context string
---@field path string
---@field started number
---@field earlier peak.Record[] from earlier runs in the same context
---@field by_kind table<string, peak.Record[]> those of them that have been recalled
---@field reading_s number what reading them took
local Journal = {}
Journal.__index = Journal

---@alias peak.Shape table|fun(value: any): any a test, or the shapes of an object's fields

---@param value any
---@param shape peak.Shape
---@return boolean
local function fits(value, shape)
  if type(shape) == "function" then
    return shape(value) and true or false
  end
  for name, inner in pairs(shape) do
    if type(value) ~= "table" or not fits(value[name], inner) then
      return false
    end
  end
  return true
end

---@param shape peak.Shape
---@return peak.Shape
local function maybe(shape)
  return function(value)
    return value == nil or fits(value, shape)
  end
end

---@param shape peak.Shape of each item
---@param key_type? "string" for an object; else a list without holes
---@return peak.Shape
local function each(shape, key_type)
  return function(value)
    if type(value) ~= "table" then
      return false
    end
    for key, item in pairs(value) do
      local placed = type(key) == (key_type or "number") and (key_type or key == 1 or value[key - 1] ~= nil)
      if not placed or not fits(item, shape) then
        return false
      end
    end
    return true
  end
end

---@param ... string
---@return peak.Shape
local function among(...)
  local choices = tablex.makeset({ ... })
  return function(value)
    return choices[value]
  end
end

---@param low number
---@param high number
---@param whole? boolean
---@return peak.Shape
local function between(low, high, whole)
  return function(value)
    return type(value) == "number" and value >= low and value <= high and (not whole or math.type(value) == "integer")
  end
end

---@param value any
---@return boolean
local function words(value)
  return type(value) == "string"
end

---@param value any
---@return string[]?
local function shell_text(value)
  return words(value) and text.split(value) or nil
end

local amount, cost, count = between(0, 1e300), between(1e-300, 1e300), between(0, 2 ^ 53, true)
local logarithm, share, few = between(-700, 700), between(0, 1.001), between(1, 4096, true)
local failure = among("build_failed", "build_differs", "crashed", "timed_out", "wrong_output", "check_failed")
local candidate = {
  flags = each(shell_text),
  files = each(each(shell_text), "string"),
  compiler = maybe(words),
  malloc = maybe(words),
  profile = maybe(words),
  layout = maybe(count),
  objects = maybe(each(words, "string")),
}
local estimate = { mean = logarithm, low = logarithm, high = logarithm, n = count }
local step = { name = words, size = maybe(few), runs = maybe(few), layout = maybe(between(0, 4, true)) }
local costs = maybe(each(amount, "string"))
local spent = { share = share, seconds = maybe(amount) }
local functions = each({ name = words, before = spent, after = spent, changes = maybe(each(each(words), "string")) })

---@param fields table
---@return peak.Shape # those fields, and either all of a gain as result.json spells it, or none
local function with_gain(fields)
  return function(value)
    return fits(value, fields)
      and (value.speedup == nil or fits(value, { speedup = amount, interval = { amount, amount }, pairs = count }))
      and (value.speedup == nil or #value.interval == 2)
  end
end

local cross_check = maybe(with_gain({ speedup = amount }))

---What readers rely on in each kind of record. Further fields and other kinds pass as they are.
---@type table<string, peak.Shape>
local SHAPES = {
  start = {
    context = words,
    time = maybe(between(0, 2 ^ 36, true)),
    make = maybe(words),
    workloads = maybe(each({ name = words, command = words })),
  },
  heat = {
    key = words,
    used = each(words),
    own_share = share,
    elsewhere = maybe(each({ name = words, share = share, functions = each(words) })),
    runnable = maybe(each(amount, "string")),
    faults = maybe({ count = count, per_s = amount }),
    files = each({ path = words, key = words, share = share, compile_s = amount }),
    functions = each({ name = words, file = maybe(words), share = share }),
  },
  timing = {
    key = words,
    mode = among("shared", "alone"),
    reason = words,
    lanes = between(1, 4096, true),
    noise = amount,
  },
  build = function(record)
    local outcome = record.status == "ok" and { program = { id = words, code = words, bytes = count } }
      or { status = failure, program = maybe(among()) }
    return fits(record, { candidate = candidate, detail = maybe(words), compile_s = maybe(amount) })
      and fits(record, outcome)
  end,
  pair = {
    program = words,
    reference = words,
    workload = words,
    method = words,
    series = maybe(words),
    costs = { cost, cost },
    max_rss_kb = { amount, amount },
    metrics = maybe(each({ cost, cost }, "string")),
    wall_s = maybe({ cost, cost }),
  },
  failure = { program = words, status = failure, detail = words },
  profile = { key = words, id = words },
  decision = function(record)
    local is_array = words(record.key) and record.key:match(" oa %d+$")
    return words(record.key)
      and record.value ~= nil
      and (not record.key:match(" step %x*$") or fits(record.value, step))
      and (not is_array or fits(record.value, { rows = count, runs = count }))
  end,
  level = { flag = words, gain = estimate, workloads = each({ name = words, gain = estimate }) },
  best = { candidate = candidate, log_ratio = logarithm },
  rejected = { flags = each(shell_text), reason = failure, detail = maybe(words), candidate = maybe(candidate) },
  rank_test = { tests = each({ name = words, rank_sum = amount, z = between(-1e9, 1e9), p = share }) },
  o_base = { log_ratio = logarithm },
  advice = { allow = words, gain = maybe(estimate), note = maybe(words) },
  lever = { name = words, outcome = words, gain = maybe(estimate), reason = maybe(words) },
  sections = { sections = each({ name = words, share = maybe(share) }) },
  functions = { functions = functions, missing = maybe(words) },
  result = {
    result = with_gain({
      verdict = among("improved", "kept", "no_gain"),
      speedup = amount,
      flags = each(words),
      files = each(each(words), "string"),
      noise = maybe(amount),
      workloads = maybe(each(with_gain({ name = words }))),
      contributions = maybe(each(with_gain({ flag = words, files = maybe(each(words)) }))),
      reference = cross_check,
      shared = cross_check,
      solo = cross_check,
      padded = cross_check,
      unconfirmed = cross_check,
      levers = maybe(each(with_gain({ name = words, outcome = words, reason = maybe(words) }))),
      functions = maybe(functions),
      settings = maybe(each(words)),
      notes = maybe(each(words)),
      before = costs,
      after = costs,
    }),
  },
}

---Calls `visit` on each whole record. A line torn by a kill or a full disk is passed over, and so is
---one that lacks what its kind needs. After a damaged `start` nothing has a context until the next.
---Decoding is slow, so the records of other contexts are passed over unread.
---@param path string
---@param visit fun(record: peak.Record): boolean whether it wants the records up to the next `start`
local function scan(path, visit)
  local file <close>, is_wanted = io.open(path, "rb"), false
  for line in file and file:lines() or function() end do
    local may_start = line:find('"start"', 1, true) or line:find('"context"', 1, true)
    local ok, record = pcall(json.decode, (is_wanted or may_start or not line:find(OWN_FORMAT)) and line or "")
    local framed = ok and fits(record, { kind = words, format = count })
    if framed and record.format > FORMAT then
      stop.because("%s was written by a newer peak. Upgrade peak, or run `make peak-clean`.", path)
    elseif framed and fits(record.seconds, between(0, 1e9)) and fits(record, SHAPES[record.kind] or {}) then
      is_wanted = visit(record)
    elseif line:find('"kind":"start"', 1, true) or line:find('"context":', 1, true) then
      is_wanted = visit({ format = FORMAT, kind = "start", seconds = 0 })
    end
  end
end

---@param path string
---@param context string
---@return peak.Record[]
local function records_in(path, context)
  local records, inside = {}, false
  scan(path, function(record)
    if record.kind == "start" then
      inside = record.context == context
    end
    records[#records + 1] = inside and record or nil
    return inside
  end)
  return records
end

---@param work string
---@return string
local function path_in(work)
  return work .. "/journal.jsonl"
end

---@return peak.Record[] # all in its context, those of this run too
function Journal:read()
  return records_in(self.path, self.context)
end

---Every record in the context of the last `make peak-tune`, finished or not.
---@param work string
---@return peak.Record[]
function journal.latest(work)
  local context
  scan(path_in(work), function(record)
    context = record.kind == "start" and record.goal == "tune" and record.context or context
    return false
  end)
  return context and records_in(path_in(work), context) or {}
end

---@param start table
---@return table # with its commands as they were typed
local function public_start(start)
  local public = tablex.copy(start)
  public.workloads = start.workloads
    and tablex.imap(function(workload)
      return { name = workload.name, command = workload.typed, reference = workload.reference }
    end, start.workloads)
  local make = start.make and text.split(start.make)
  public.make = make and table.concat(tablex.imap(private.shell_word, make, text.quote), " ")
  return public
end

---@param work string
---@param started number
---@param start table the fields of the `start` record, `context` among them
---@return peak.Journal
function journal.open(work, started, start)
  local path, opened = path_in(work), process.now()
  local self = setmetatable({ path = path, started = started, earlier = records_in(path, start.context) }, Journal)
  self.context, self.by_kind, self.reading_s = start.context, {}, process.now() - opened
  local file <close> = io.open(path, "rb")
  if file and file:seek("end", -1) and file:read(1) ~= "\n" then
    files.write(path, "\n", "ab")
  end
  self:add("start", public_start(start))
  return self
end

---@param kind string
---@param fields table
function Journal:add(kind, fields)
  local record = { format = FORMAT, kind = kind, seconds = math.floor((process.now() - self.started) * 100) / 100 }
  for key, value in pairs(private.public_fields(fields)) do
    record[key] = value
  end
  files.write(self.path, json.encode(record, { keyorder = { "format", "kind", "seconds" } }) .. "\n", "ab")
end

---@param kind string
---@return peak.Record[]
function Journal:recall(kind)
  self.by_kind[kind] = self.by_kind[kind]
    or tablex.filter(self.earlier, function(record)
      return record.kind == kind
    end)
  return self.by_kind[kind]
end

---The fields of an earlier record with this key, or else those that `measure` returns, recorded.
---@param kind string
---@param key string
---@param measure fun(): table
---@return any
function Journal:once(kind, key, measure)
  local fields
  for _, record in ipairs(self:recall(kind)) do
    fields = record.key == key and record or fields
  end
  if not fields then
    fields = tablex.merge(measure(), { key = key }, true)
    self:add(kind, fields)
  end
  return fields
end

return journal
