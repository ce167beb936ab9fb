-- Turns candidates into versions of the hot files.
local candidate = require("peak.toolchain.candidate")
local program = require("peak.rate.section.program")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")
local units = require("peak.rate.section.units")

local versions = {}

---@class peak.Version a candidate's hot files, compiled
---@field id string equal for equal code
---@field templates string[]
---@field label string

---@param subject peak.Candidate
---@return boolean # whether it is no more than flags for compiling
function versions.suits(subject)
  return not tablex.find_if(subject, function(made)
    return made.stage ~= "compile" or made.traits.profile or made.traits.internal
  end)
end

---@param builder peak.Builder
---@param consultation peak.Consultation
---@param subjects peak.Candidate[]
---@return table<integer, peak.Version> # none for those that need whole runs
function versions.compile(builder, consultation, subjects)
  local hosts, orders, places = consultation.hosts, {}, {}
  for i, subject in ipairs(subjects) do
    if versions.suits(subject) then
      local spelt = candidate.spell(subject, true)
      places[i] = #orders
      for _, host in ipairs(hosts) do
        local words = tablex.insertvalues(tablex.copy(spelt.flags), spelt.files[host.file.path] or {})
        local sections = text.keys(host.place.sections)
        table.insert(orders, { file = host.file, words = builder.compiler:resolve(words), sections = sections })
      end
    end
  end
  local compiled, found = units.compile(builder, orders, consultation.known), {}
  for i, place in pairs(places) do
    local own, label = tablex.sub(compiled, place + 1, place + #hosts), candidate.describe(subjects[i])
    local templates, why, compiled_well = program.version(hosts, own)
    if templates then
      local ids = tablex.imap(function(one)
        return one.unit.id
      end, own)
      found[i] = { id = text.digest(table.concat(ids)), templates = templates, label = label }
    elseif compiled_well then
      progress.note("some flags are rated by whole runs: %s", why)
    end
  end
  return found
end

return versions
