-- Turns candidates into versions of the hot files.
local assembly = require("peak.rate.section.assembly")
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
      for _, number in pairs(host.place.sections) do
        table.insert(wanted, { version = i, section = number, host = first, after = #orders })
        for _, other in ipairs(host.reach) do
          table.insert(orders, order_for(hosts[other], assignments[i][number] or candidate.NONE))
        end
      end
    end
  end
  local compiled, codes, found = units.compile(builder, orders, consultation.known), {}, {}
  for _, want in ipairs(wanted) do
    local own = {}
    for place, other in ipairs(hosts[want.host].reach) do
      own[other] = compiled[want.after + place]
    end
    codes[want.version] = codes[want.version] or {}
    codes[want.version][want.section] = code_of(hosts, own, want.host)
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

---@class peak.Linking
---@field templates table<integer, string>[] the code to link, each once
---@field lineup peak.Lineup
---@field stand_ins table<integer, integer[]> by section and place: the first place that has the same code there

---@param field peak.Version[]
---@param numbers integer[] the sections that are to run them
---@param keeps_twins? boolean equal code is linked and timed once for each version
---@return peak.Linking
function versions.line_up(field, numbers, keeps_twins)
  local templates, index_of, by_section, stand_ins = {}, {}, {}, {}
  -- Code that calls into many files comes first, since the sections in those can use it too.
  numbers = tablex.copy(numbers)
  table.sort(numbers, function(a, b)
    local more = tablex.size(field[1].by_section[a].ids) - tablex.size(field[1].by_section[b].ids)
    return more > 0 or (more == 0 and a < b)
  end)
  for _, number in ipairs(numbers) do
    local first_with = {}
    by_section[number], stand_ins[number] = {}, {}
    for place, version in ipairs(field) do
      local code, mark = version.by_section[number], keeps_twins and place or ""
      if not index_of[code.id .. mark] then
        table.insert(templates, code.templates)
        for _, id in pairs(code.ids) do
          index_of[id .. mark] = index_of[id .. mark] or #templates
        end
      end
      local index = index_of[code.id .. mark]
      first_with[index] = first_with[index] or place
      by_section[number][place], stand_ins[number][place] = index, first_with[index]
    end
  end
  local lineup = { placements = assembly.PLACEMENTS, by_section = by_section }
  return { templates = templates, lineup = lineup, stand_ins = stand_ins }
end

return versions
