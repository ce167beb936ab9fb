-- The file through which an instrumented program gets its orders and reports its timings.
-- cbin/section/control.h defines the layout.
local files = require("peak.files")
local uv = require("luv")

local control = {}

control.MOST_SECTIONS = 1024
local MOST_VERSIONS, HEADER_WORDS, ORDER_WORDS, RECORD_WORDS = 64, 10, 21, 9
---Of a section's words, those that are written here; the program counts in the rest.
local GIVEN_WORDS = 14
local ORDERS_AT = 8 * (HEADER_WORDS + MOST_VERSIONS)
local WORDS_AT = ORDERS_AT + 8 * ORDER_WORDS * control.MOST_SECTIONS
local CAPACITY = 4 << 20
local METHODS = { survey = 1, probe = 2, turns = 3, replay = 4 }

---@class peak.Orders
---@field method "survey"|"probe"|"turns"|"replay"
---@field spacing? integer invocations in a turn; under replay, nanoseconds between windows
---@field window_ns? integer
---@field cpu_clock? boolean
---@field lineup? integer[] the versions that take part; the first alone unless given
---@field enough? integer turns or windows; the program ends when every section has had them

---@class peak.Script
---@field sections integer
---@field versions integer
---@field placements? integer copies of each version
---@field blocks? integer
---@field seed? integer
---@field may_stop? boolean the orders have `enough`
---@field orders table<integer, peak.Orders> by section, from 0

---@class peak.Turn the last invocation of a turn, or a re-executed window
---@field turn integer
---@field version integer
---@field placement integer from 0
---@field ns integer
---@field turn_calls integer
---@field turn_ns integer
---@field notes integer[] values of the context variables
---@field counts table<integer, integer> by block

---@class peak.Trace
---@field calls integer
---@field total_ns integer
---@field too_short boolean
---@field long_ns integer in a survey, the time in calls longer than `window_ns`
---@field callers table<integer, integer> its time by the nearest hooked caller; -1: none
---@field turns peak.Turn[]

---@class peak.Recording
---@field threaded boolean
---@field overflowed boolean
---@field stopped boolean the program was ended once it had its samples
---@field active integer the version that was running when the program ended, or 0
---@field failed table<integer, boolean> versions that crashed or hung when re-executed
---@field traces table<integer, peak.Trace> by section

---@param path string
---@param script peak.Script
function control.write(path, script)
  local header = ("i8")
    :rep(5)
    :pack(CAPACITY, script.sections, script.placements or 1, script.seed or 0, script.blocks or 0)
  local parts = { header, ("\0"):rep(ORDERS_AT - #header) }
  for section = 0, script.sections - 1 do
    local orders = script.orders[section] or {}
    local method, clock, lineup = METHODS[orders.method] or 0, orders.cpu_clock and 1 or 0, orders.lineup or { 1 }
    local given = ("i8")
      :rep(6)
      :pack(method, orders.spacing or 1, orders.window_ns or 0, clock, orders.enough or 0, #lineup)
    parts[#parts + 1] = ("c" .. 8 * ORDER_WORDS):pack(given .. string.char(table.unpack(lineup)))
  end
  files.write(path, table.concat(parts))
  local descriptor = assert(uv.fs_open(path, "r+", 0))
  assert(uv.fs_ftruncate(descriptor, WORDS_AT + 8 * CAPACITY))
  uv.fs_close(descriptor)
end

---@param words string
---@param traces table<integer, peak.Trace>
local function read_records(words, traces)
  local at = 1
  while at + 8 * RECORD_WORDS - 1 <= #words do
    local length, section, turn, version, placement, ns, calls, turn_ns, notes, from = ("i8")
      :rep(RECORD_WORDS)
      :unpack(words, at)
    if length < RECORD_WORDS or at + 8 * length - 1 > #words or not traces[section] then
      return
    end
    local record = { turn = turn, version = version, placement = placement, ns = ns, notes = {}, counts = {} }
    record.turn_calls, record.turn_ns = calls, turn_ns
    for i = 1, notes do
      record.notes[i], from = ("i8"):unpack(words, from)
    end
    at = at + 8 * length
    for pair = from, at - 16, 16 do
      local block, count = ("i8i8"):unpack(words, pair)
      record.counts[block] = count
    end
    local turns = traces[section].turns
    turns[#turns + 1] = ns > 0 and record or nil
  end
end

---@param path string
---@param script peak.Script
---@return peak.Recording
function control.read(path, script)
  local file <close> = assert(io.open(path, "rb"))
  local head, count = file:read(WORDS_AT), script.sections
  local used, _, threaded, active, stopped = ("i8i8i8i8i8"):unpack(head, 41)
  local recording =
    { threaded = threaded ~= 0, overflowed = used > CAPACITY, active = active, failed = {}, traces = {} }
  recording.stopped = stopped ~= 0
  for version = 1, script.versions do
    recording.failed[version] = ("i8"):unpack(head, 8 * (HEADER_WORDS + version) + 1) ~= 0
  end
  local matrix = script.versions == 0 and file:read(8 * count * (count + 1))
  for section = 0, count - 1 do
    local calls, total_ns, too_short, long_ns = ("i8i8i8i8"):unpack(
      head,
      ORDERS_AT + 8 * (ORDER_WORDS * section + GIVEN_WORDS) + 1
    )
    local trace =
      { calls = calls, total_ns = total_ns, too_short = too_short ~= 0, long_ns = long_ns, callers = {}, turns = {} }
    for caller = -1, matrix and calls > 0 and count - 1 or -2 do
      local ns = ("i8"):unpack(matrix or "", 8 * ((caller + 1) * count + section) + 1)
      trace.callers[caller] = ns > 0 and ns or nil
    end
    recording.traces[section] = trace
  end
  read_records(file:read(8 * math.min(used, CAPACITY)) or "", recording.traces)
  return recording
end

return control
