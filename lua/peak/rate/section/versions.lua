-- Turns candidates into versions of the hot files.
local candidate = require("peak.toolchain.candidate")
local program = require("peak.rate.section.program")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")
local units = require("peak.rate.section.units")

local versions = {}

---@class peak.Code what a section runs: its file and the hot files that it can call, compiled one way
---@field id string equal for equal code
---@field templates table<integer, string> by host
---@field ids table<integer, string> by host: the id of the part of it that a section there would run

---@class peak.Version
---@field id string equal if every section runs equal code
---@field by_section table<integer, peak.Code>
---@field label string

---@alias peak.Assignment table<integer, peak.Candidate> by section; one that is absent keeps the project's own flags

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

---@param hosts peak.Host[]
---@param compiled table<integer, peak.Compiled> by host, for all that the first can call
---@param first integer
---@return peak.Code?
local function code_of(hosts, compiled, first)
  local templates, why, compiled_well = program.version(hosts, compiled)
  if not templates then
    return compiled_well and progress.note("some flags are rated by whole runs: %s", why) or nil
  end
  local ids = {}
  for i in pairs(compiled) do
    ids[i] = text.digest(table.concat(tablex.imap(function(other)
      return compiled[other].unit.id
    end, hosts[i].reach)))
  end
  return { id = ids[first], templates = templates, ids = ids }
end

---@param host peak.Host
---@param subject peak.Candidate
---@return peak.Compilation
local function order_for(host, subject)
  local own = tablex.filter(subject, function(made)
    return not made.traits.programs_only and (made.scope or host.file.path) == host.file.path
  end)
  return { file = host.file, subject = own, sections = text.keys(host.place.sections) }
end

---@param assignment peak.Assignment
---@return string
local function label_of(assignment)
  local labels = {}
  for _, number in ipairs(text.keys(assignment)) do
    local label = candidate.describe(assignment[number])
    labels[#labels + 1] = not tablex.find(labels, label) and label or nil
  end
  return table.concat(labels, " | ")
end

---A file is compiled only as some section can call it.
---@param builder peak.Builder
---@param consultation peak.Consultation
---@param assignments table<integer, peak.Assignment>
---@return table<integer, peak.Version> # none for those that need whole runs
function versions.assign(builder, consultation, assignments)
  local hosts, orders, wanted = consultation.hosts, {}, {}
  for _, i in ipairs(text.keys(assignments)) do
    for first, host in ipairs(hosts) do
      local by_subject = {} -- the sections of a file mostly get the same one
      for _, number in pairs(host.place.sections) do
        local subject = assignments[i][number] or candidate.NONE
        if not by_subject[subject] then
          by_subject[subject] = { version = i, sections = {}, host = first, after = #orders }
          table.insert(wanted, by_subject[subject])
          for _, other in ipairs(host.reach) do
            table.insert(orders, order_for(hosts[other], subject))
          end
        end
        table.insert(by_subject[subject].sections, number)
      end
    end
  end
  local compiled, codes, found = units.compile(builder, orders, consultation.known), {}, {}
  for _, want in ipairs(wanted) do
    local own = {}
    for place, other in ipairs(hosts[want.host].reach) do
      own[other] = compiled[want.after + place]
    end
    local code = code_of(hosts, own, want.host)
    codes[want.version] = codes[want.version] or {}
    for _, number in ipairs(want.sections) do
      codes[want.version][number] = code
    end
  end
  for i, by_section in pairs(codes) do
    local ids = tablex.imap(function(number)
      return by_section[number].id
    end, text.keys(by_section))
    if #ids == consultation.count then
      found[i] = { id = text.digest(table.concat(ids)), by_section = by_section, label = label_of(assignments[i]) }
    end
  end
  return found
end

---@param builder peak.Builder
---@param consultation peak.Consultation
---@param subjects peak.Candidate[] each for every section
---@param reference peak.Candidate that they are to be rated against
---@return table<integer, peak.Version> # none for those that need whole runs
function versions.compile(builder, consultation, subjects, reference)
  local assignments = {}
  for i, subject in ipairs(subjects) do
    assignments[i] = versions.comparable(consultation, subject, reference) and {} or nil
    for number = 0, assignments[i] and consultation.count - 1 or -1 do
      assignments[i][number] = subject
    end
  end
  return versions.assign(builder, consultation, assignments)
end

---@param version peak.Version
---@return peak.Version # the same code under other ids, so that it is linked and timed a second time
function versions.twin(version)
  local by_section = tablex.map(function(code)
    return { id = text.digest(code.id), templates = code.templates, ids = tablex.map(text.digest, code.ids) }
  end, version.by_section)
  return { id = text.digest(version.id), by_section = by_section, label = version.label }
end

return versions
