-- Holds the commands of a build to the equation: tuned command = the project's own command + the declared choices.
local observe = require("peak.project.observe")
local tablex = require("pl.tablex")
local text = require("peak.text")
local utils = require("pl.utils")
local workspaces = require("peak.build.workspace")

local equation = {}

---Of a long command, this many words are shown on each side of the first that differs.
local CONTEXT_WORDS = 12
---An input of a link, in whose place wrapper/twins.sh has put the same code as bytecode.
local TWIN = "/twins[/-][%w-]+/[^/]+/"

---@class peak.Mismatch
---@field step peak.Step the baseline's, or else one that the baseline lacks
---@field problem string
---@field own boolean? it is in the project's own words

---@param words string[]
---@param project peak.Project
---@return string[] # as they would be in the user's tree
local function in_original(words, project)
  local copy = not project.trees.mounted and project.trees:top(project.base):gsub("[^/]*$", "")
  return tablex.imap(function(word)
    return copy and word:gsub(utils.escape(copy) .. "[^/]+", "") or word
  end, words)
end

---@param project peak.Project
---@param steps peak.Step[] as a build logged them
---@param tree peak.Tree where it ran
---@return table<peak.Step, peak.Step> # for each step of the baseline, the same one of that build
---@return peak.Step[] # the others
function equation.pair(project, steps, tree)
  local waiting, paired, others = {}, {}, {}
  for _, step in ipairs(steps) do
    if observe.counts(step, tree) then
      waiting[workspaces.step_key(step)] = tablex.insertvalues(waiting[workspaces.step_key(step)] or {}, { step })
    end
  end
  for _, own in ipairs(project.steps) do
    local alike, words = waiting[workspaces.step_key(own)] or {}, in_original(own.arguments, project)
    local equal = tablex.find_if(alike, function(step)
      return tablex.deepcompare(in_original(step.arguments, project), words)
    end)
    paired[own] = table.remove(alike, equal or 1)
  end
  for _, key in ipairs(text.keys(waiting)) do
    tablex.insertvalues(others, waiting[key])
  end
  return paired, others
end

---@param wanted string[]
---@param got string[]
---@param loose table<integer, true> places at which any word will do
---@return integer? # the first place at which they differ
local function first_difference(wanted, got, loose)
  for i = 1, math.max(#wanted, #got) do
    local is_twin = wanted[i] and got[i] and got[i]:find(TWIN)
    if wanted[i] ~= got[i] and not (loose[i] and got[i]) and not is_twin then
      return i
    end
  end
end

---@param wanted string[]
---@param got string[]
---@param loose table<integer, true>
---@return integer? # the place of the first word that is missing, where `got` may have more
local function first_missing(wanted, got, loose)
  local at = 0
  for i, word in ipairs(wanted) do
    at = loose[i] and at or tablex.find(got, word, at + 1)
    if not at then
      return i
    end
  end
end

---@param step peak.Step
---@param words string[]
---@param at integer
---@return string
local function shown(step, words, at)
  local from, to = math.max(1, at - CONTEXT_WORDS), math.min(#words, at + CONTEXT_WORDS)
  local middle = text.join(table.move(words, from, to, 1, {}))
  return ("%s %s%s%s"):format(step.called, from > 1 and "... " or "", middle, to < #words and " ..." or "")
end

---@param step peak.Step
---@return string
local function name_of(step)
  return step.output or step.sources[1]
end

---@class peak.WantedCommands
---@field commands table<peak.Step, peak.Command> as the measured build, which had no result, ran each step
---@field loosely boolean? for a result of an earlier format, which puts its flags among the project's own

---@param project peak.Project
---@param own peak.Step
---@param ran peak.Step
---@param all peak.WantedCommands
---@param loose table<integer, true>
---@return peak.Mismatch?
local function compare(project, own, ran, all, loose)
  local wanted = all.commands[own]
  local expected = in_original(wanted.arguments, project)
  tablex.insertvalues(expected, in_original(all.loosely and {} or wanted.added, project))
  local got = tablex.insertvalues(in_original(ran.arguments, project), in_original(ran.added, project))
  local at = (all.loosely and first_missing or first_difference)(expected, got, loose)
  if at then
    local format = "the command for %s differs:\n    expected: %s\n    but ran:  %s%s"
    local why = ran.why and ("\n    The wrapper left it alone: %s."):format(ran.why) or ""
    local problem = format:format(name_of(own), shown(own, expected, at), shown(ran, got, at), why)
    return { step = own, problem = problem, own = at <= math.max(#wanted.arguments, #ran.arguments) }
  elseif not all.loosely and wanted.compiler:match("[^/]*$") ~= ran.compiler:match("[^/]*$") then
    return {
      step = own,
      problem = ("%s was built by %s, and not by %s"):format(name_of(own), ran.compiler, wanted.compiler),
    }
  end
end

---@class peak.Unsteady what differs between two plain builds, such as a date or a temporary name
---@field words table<peak.Step, table<integer, true>> by place
---@field steps table<peak.Step, true> those that differ in more than that
---@field others integer how many commands the second has that the first lacks

---@type peak.Unsteady
equation.STEADY = { words = {}, steps = {}, others = 0 }

---@param project peak.Project
---@param steps peak.Step[] of a second build without the result
---@param tree peak.Tree
---@return peak.Unsteady
function equation.unsteady(project, steps, tree)
  local paired, others = equation.pair(project, steps, tree)
  local found = { words = {}, steps = {}, others = #others }
  for _, own in ipairs(project.steps) do
    local first, second = in_original(own.arguments, project), in_original((paired[own] or {}).arguments or {}, project)
    found.words[own], found.steps[own] = {}, #first ~= #second or nil
    for i, word in ipairs(first) do
      found.words[own][i] = word ~= second[i] or nil
    end
  end
  return found
end

---@param project peak.Project
---@param steps peak.Step[] of a build from clean sources, with the result
---@param tree peak.Tree
---@param wanted peak.WantedCommands
---@param unsteady peak.Unsteady
---@return peak.Mismatch? # the first, in the order of the baseline's build
function equation.check(project, steps, tree, wanted, unsteady)
  local paired, others = equation.pair(project, steps, tree)
  local in_order = tablex.copy(project.steps)
  table.sort(in_order, function(a, b)
    return a.start_ns < b.start_ns
  end)
  for _, own in ipairs(in_order) do
    local mismatch = paired[own] and compare(project, own, paired[own], wanted, unsteady.words[own] or {})
    if not paired[own] then
      local format = "the command for %s did not run:\n    expected: %s"
      mismatch = { step = own, own = true, problem = format:format(name_of(own), shown(own, own.arguments, 1)) }
    end
    if mismatch and not unsteady.steps[own] then
      return mismatch
    end
  end
  if #others > unsteady.others then
    local format = "a command ran that the project's own build lacks:\n    %s"
    return { step = others[1], own = true, problem = format:format(shown(others[1], others[1].arguments, 1)) }
  end
end

return equation
