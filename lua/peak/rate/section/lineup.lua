-- Which code is linked for a batch of versions, and which of it each section runs. Equal code is linked and timed once.
local assembly = require("peak.rate.section.assembly")
local tablex = require("pl.tablex")
local text = require("peak.text")

local lineups = {}

---@class peak.Lineup a version is known by its place in the batch
---@field versions integer
---@field placements integer copies of each code
---@field timed table<integer, integer[]> by section, the places that it runs; none if it is left alone

---@class peak.Linking: peak.Lineup, peak.Linkable
---@field by_section table<integer, integer[]> by section and place: which of that code it runs
---@field stand_ins table<integer, integer[]> by section and place: the first place that has the same code there

---@param sections peak.Section[]
---@param count integer
---@return peak.Lineup # the dearest for so many versions, in which each changes every section
function lineups.full(sections, count)
  local timed = {}
  for _, section in ipairs(sections) do
    timed[section.number] = tablex.range(1, count)
  end
  return { versions = count, placements = assembly.PLACEMENTS, timed = timed }
end

---@param sections peak.Section[]
---@param field peak.Version[]
---@return peak.Section[] # those whose code is not the same in all
function lineups.changed(sections, field)
  return tablex.filter(sections, function(section)
    return tablex.find_if(field, function(version)
      return version.by_section[section.number].id ~= field[1].by_section[section.number].id
    end)
  end)
end

---@param sections peak.Section[] that are to run the versions
---@param field peak.Version[]
---@param placements? integer
---@return peak.Linking
function lineups.new(sections, field, placements)
  local self = { versions = #field, placements = placements or assembly.PLACEMENTS }
  self.templates, self.by_section, self.stand_ins, self.timed = {}, {}, {}, {}
  local is_listed, index_of = {}, {}
  for _, section in ipairs(sections) do -- one that serves several workloads is listed for each
    is_listed[section.number] = true
  end
  local numbers = tablex.keys(is_listed)
  -- Code that calls into many files comes first, since the sections in those can use it too.
  table.sort(numbers, function(a, b)
    local more = tablex.size(field[1].by_section[a].ids) - tablex.size(field[1].by_section[b].ids)
    return more > 0 or (more == 0 and a < b)
  end)
  for _, number in ipairs(numbers) do
    local indexes, stand_ins, first_with = {}, {}, {}
    for place, version in ipairs(field) do
      local code = version.by_section[number]
      if not index_of[code.id] then
        table.insert(self.templates, code.templates)
        for _, id in pairs(code.ids) do
          index_of[id] = index_of[id] or #self.templates
        end
      end
      local index = index_of[code.id]
      first_with[index] = first_with[index] or place
      indexes[place], stand_ins[place] = index, first_with[index]
    end
    self.by_section[number], self.stand_ins[number] = indexes, stand_ins
    self.timed[number] = text.keys(tablex.makeset(stand_ins))
  end
  return self
end

return lineups
