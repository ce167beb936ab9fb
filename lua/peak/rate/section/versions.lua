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
---@field templates string[]?
---@field by_section table<integer, peak.Version>? in their place: the version that each section runs
---@field label string

---@param subject peak.Candidate
---@return boolean # whether it is no more than flags for compiling, which a function can have for itself
function versions.suits(subject)
  return not tablex.find_if(subject, function(made)
    return made.stage ~= "compile" or made.traits.profile or made.traits.internal
  end)
end

---@param subject peak.Candidate
---@return peak.Candidate # the choices that act on the link alone, which sections cannot see
local function linked(subject)
  return tablex.filter(subject, function(made)
    return made.stage == "link"
  end)
end

---@param consultation peak.Consultation
---@param subject peak.Candidate
---@param reference peak.Candidate
---@return boolean # whether the code of the hot files is all that tells them apart
function versions.comparable(consultation, subject, reference)
  local is_beyond = tablex.find_if(subject, function(made)
    return made.traits.relinks_whole or made.traits.switches_compiler or made.traits.internal or made.traits.profile
  end)
  -- A loop that was made into a function has no counts.
  local lacks_counts = candidate.having(subject, "needs_training")
    and tablex.find_if(consultation.sections, function(section)
      return section.within
    end)
  return not is_beyond and not lacks_counts and candidate.key(linked(subject)) == candidate.key(linked(reference))
end

---@param builder peak.Builder
---@param consultation peak.Consultation
---@param subjects peak.Candidate[]
---@param reference peak.Candidate that they are to be rated against
---@return table<integer, peak.Version> # none for those that need whole runs
function versions.compile(builder, consultation, subjects, reference)
  local hosts, orders, places = consultation.hosts, {}, {}
  for i, subject in ipairs(subjects) do
    if versions.comparable(consultation, subject, reference) then
      places[i] = #orders
      for _, host in ipairs(hosts) do
        local own = tablex.filter(subject, function(made)
          return not made.traits.programs_only and (made.scope or host.file.path) == host.file.path
        end)
        table.insert(orders, { file = host.file, subject = own, sections = text.keys(host.place.sections) })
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

---@param by_section table<integer, peak.Version> for every section, from 0
---@return peak.Version # under which each section runs its own
function versions.join(by_section)
  local ids, labels, distinct = {}, {}, {}
  for number = 0, #by_section do
    local own = by_section[number]
    table.insert(ids, own.id)
    if not distinct[own.id] then
      table.insert(labels, own.label)
    end
    distinct[own.id] = true
  end
  return labels[2]
      and { id = text.digest(table.concat(ids)), by_section = by_section, label = table.concat(labels, " | ") }
    or by_section[0]
end

return versions
