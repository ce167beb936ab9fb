-- Finds, among the candidates that are built already, those that can show what a choice gains without another build.
local candidate = require("peak.toolchain.candidate")
local tablex = require("pl.tablex")

local witnesses = {}

---@class peak.Witness two candidates that differ by one choice
---@field with peak.Candidate
---@field without peak.Candidate

---@class peak.Witnesses
---@field built peak.Candidate[] in order; others add to it
---@field own_best peak.Candidate so far, under the project's compiler
---@field defended table<string, peak.Contest> the choices that have shown their gain on fresh runs, by id
---@field losers table<string, peak.Contest> what is left without several choices, where that was a loss, by key
local Witnesses = {}
Witnesses.__index = Witnesses

---@param built peak.Candidate[]
---@return peak.Witnesses
function witnesses.new(built)
  return setmetatable({ built = built, own_best = candidate.NONE, defended = {}, losers = {} }, Witnesses)
end

---@param subject peak.Candidate
---@return string
local function compiler_of(subject)
  return candidate.key(candidate.having(subject, "switches_compiler") or {})
end

---@param subject peak.Candidate
---@return string # the same whichever profile it has, since each is trained under the other choices
local function choices_of(subject)
  return candidate.key(tablex.imap(function(made)
    return made.traits.needs_training and { id = made.id } or made
  end, subject))
end

---@param best peak.Candidate
function Witnesses:lead(best)
  self.own_best = compiler_of(best) == "" and best or self.own_best
end

---The other choices were made for the winner's compiler, so that one is held against the best for the project's.
---@param part peak.Candidate
---@param winner peak.Candidate
---@return peak.Witness? # the latest, and under the winner's compiler if there is such a one
function Witnesses:find(part, winner)
  if part[1].traits.switches_compiler then
    return { with = winner, without = self.own_best }
  end
  local by_choices, found = { [""] = candidate.NONE }, {}
  for _, built in ipairs(self.built) do
    by_choices[choices_of(built)] = built
  end
  for _, with in ipairs(self.built) do
    local without = by_choices[choices_of(candidate.without(with, part))]
    if without and #without < #with then
      found[compiler_of(with) == compiler_of(winner)] = { with = with, without = without }
    end
  end
  return found[true] or found[false]
end

---@param subject peak.Candidate
---@return peak.Candidate # as much of it as is built
function Witnesses:within(subject)
  local most = candidate.NONE
  for _, built in ipairs(self.built) do
    local fits = #candidate.without(built, subject) == 0 and compiler_of(built) == compiler_of(subject)
    most = fits and #built >= #most and built or most
  end
  return most[1] and most or compiler_of(subject) ~= "" and self.own_best or most
end

return witnesses
