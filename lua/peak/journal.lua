-- The journal: one line of JSON for each event, appended as it happens and never changed.
-- A `start` record names a context (sources, compiler, CPU, workloads), and the records after it
-- belong to that context. docs/formats.md lists the kinds.
local files = require("peak.files")
local json = require("dkjson")
local process = require("peak.process")
local stop = require("peak.stop")

local journal = {}

local FORMAT = 1

---@class peak.Record: table
---@field kind string
---@field format integer
---@field seconds number since its run started

---@class peak.Journal
---@field path string
---@field started number
---@field earlier peak.Record[] from earlier runs in the same context
local Journal = {}
Journal.__index = Journal

---Calls `visit` on each whole record. A line torn by a kill or a full disk is passed over.
---@param path string
---@param visit fun(record: peak.Record)
local function scan(path, visit)
  local file <close> = io.open(path, "rb")
  for line in file and file:lines() or function() end do
    local ok, record = pcall(json.decode, line)
    if ok and type(record) == "table" and type(record.kind) == "string" and math.type(record.format) then
      if record.format > FORMAT then
        stop.because("%s was written by a newer peak. Upgrade peak, or run `make peak-clean`.", path)
      end
      visit(record)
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
  end)
  return records
end

---@param work string
---@return string
local function path_in(work)
  return work .. "/journal.jsonl"
end

---Every record in the context of the last `make peak-tune`, finished or not.
---@param work string
---@return peak.Record[]
function journal.latest(work)
  local context
  scan(path_in(work), function(record)
    context = record.kind == "start" and record.goal == "tune" and record.context or context
  end)
  return context and records_in(path_in(work), context) or {}
end

---@param work string
---@param started number
---@param start table the fields of the `start` record, `context` among them
---@return peak.Journal
function journal.open(work, started, start)
  local path = path_in(work)
  local self = setmetatable({ path = path, started = started, earlier = records_in(path, start.context) }, Journal)
  local file <close> = io.open(path, "rb")
  if file and file:seek("end", -1) and file:read(1) ~= "\n" then
    files.write(path, "\n", "ab")
  end
  self:add("start", start)
  return self
end

---@param kind string
---@param fields table
function Journal:add(kind, fields)
  local record = { format = FORMAT, kind = kind, seconds = math.floor((process.now() - self.started) * 100) / 100 }
  for key, value in pairs(fields) do
    record[key] = value
  end
  files.write(self.path, json.encode(record, { keyorder = { "format", "kind", "seconds" } }) .. "\n", "ab")
end

---@param kind string
---@return peak.Record[]
function Journal:recall(kind)
  local found = {}
  for _, record in ipairs(self.earlier) do
    found[#found + 1] = record.kind == kind and record or nil
  end
  return found
end

return journal
