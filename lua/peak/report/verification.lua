-- verify.json: how `make peak-verify` ended, written however it ends.
local files = require("peak.files")
local json = require("dkjson")
local private = require("peak.private")
local record = require("peak.report.result")
local stop = require("peak.stop")
local tablex = require("pl.tablex")

local verification = {}

local KEY_ORDER = { "format", "verified", "status", "message", "fragment", "name", "speedup", "interval", "pairs" }
---The exit status of an error in peak itself.
local BUG = 70

---@class peak.Verification hold it in a <close> variable
---@field path string
---@field fields table
local Verification = {}
Verification.__index = Verification

---@param work string
---@param fragment string its name
---@return peak.Verification
function verification.begin(work, fragment)
  local path = work .. "/verify.json"
  os.remove(path) -- an old outcome must not pass for that of a run that is killed
  return setmetatable({ path = path, fields = { format = 1, fragment = fragment } }, Verification)
end

---@param comparison peak.Comparison
---@param level number of its intervals
---@param claimed number? the speed-up in the fragment's header
function Verification:measured(comparison, level, claimed)
  if comparison.gain then
    local more = { level = level, claimed = claimed, workloads = record.workloads(comparison) }
    more.reference = record.gain(comparison.reference)
    tablex.update(self.fields, record.gain(comparison.gain, more))
  end
end

---@param message string
function Verification:pass(message)
  self.fields.message = message
  print("peak: " .. message)
end

---@param raised any
function Verification:__close(raised)
  local fields = self.fields
  fields.verified, fields.status = not raised, 0
  if raised then
    fields.message, fields.status = tostring(raised), stop.is_stop(raised) and raised.status or BUG
  end
  fields.fragment = private.unexpanded(fields.fragment)
  fields = private.public_fields(fields)
  files.replace(self.path, json.encode(fields, { indent = true, keyorder = KEY_ORDER }) .. "\n")
end

return verification
