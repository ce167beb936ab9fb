-- Levers offer the choices that need the user's leave, in PEAK_ALLOW. Each is one file in levers/.
-- A candidate may switch compilers. `compiler:under(candidate)` gives the one in force for it, which has a catalogue
-- of its own; flags and a profile that were chosen under one compiler mean nothing under another.
local files = require("peak.files")
local tablex = require("pl.tablex")

local levers = {}

---@class peak.Workshop what a lever may use to prepare a choice
---@field project peak.Project
---@field compiler peak.Compiler the project's own
---@field journal peak.Journal
---@field heat peak.Heat?
---@field build fun(subject: peak.Candidate): peak.Build
---@field train fun(program: peak.Program): string? runs the training workloads; says what went wrong

---@class peak.Lever
---@field names string[] the words of PEAK_ALLOW that open it
---@field changes_output boolean? so PEAK_ALLOW=all leaves it closed
---@field prior? fun(heat: peak.Heat): peak.Prior what its main choices are expected to gain, unless their factors say
---@field offer fun(name: string, allow: table<string, boolean>, compiler: peak.Compiler, project: peak.Project,
---heat: peak.Heat?): peak.Factor[]?, string? the first is its main choice; or else why there are none
---@field needed fun(subject: peak.Candidate): string? the name that opens one of these choices
---@field prepare? fun(subject: peak.Candidate, workshop: peak.Workshop): peak.Candidate?, string? makes it buildable
---@field paragraph? fun(subject: peak.Candidate): string its file in build/wrapper/, if that is not its first name
---@field environment? fun(subject: peak.Candidate, project: peak.Project): table<string, string>? variables that its
---paragraph needs while a variant is built
---@field safeguards? fun(subject: peak.Candidate, project: peak.Project, compiler: peak.Compiler): table? the words of
---the variables that its paragraph needs to keep the program the same, by name
---@field requires? fun(subject: peak.Candidate): string? what a machine needs to build or run the program
---@field caution? fun(subject: peak.Candidate): string? what the summary and the result must say of its choices
---@field overspends? fun(subject: peak.Candidate, before_kb: integer, after_kb: integer): string? why they are not
---worth that rise in peak memory
---@field unmet? fun(subject: peak.Candidate, compiler: peak.Compiler, cpu: string?): string? why choices that were
---made on that CPU do not apply here, under the compiler in force

---@type peak.Lever[]
levers.all = {}
---@type string[]
levers.names = {}
---What PEAK_ALLOW=all stands for.
---@type string[]
levers.harmless = {}
for _, name in ipairs(files.list((debug.getinfo(1, "S").source:gsub("^@(.*)%.lua$", "%1")))) do
  local lever = require("peak.toolchain.levers." .. name:gsub("%.lua$", ""))
  table.insert(levers.all, lever)
  tablex.insertvalues(levers.names, lever.names)
  if not lever.changes_output then
    table.insert(levers.harmless, lever.names[1])
  end
end

---@param name string a word of PEAK_ALLOW
---@return peak.Lever
function levers.named(name)
  return levers.all[tablex.find_if(levers.all, function(lever)
    return tablex.find(lever.names, name)
  end)]
end

---@param question "needed"|"environment"|"safeguards"|"requires"|"caution"|"overspends"|"unmet"
---@param ... any
---@return any[] # the answers of the levers that have one
function levers.answers(question, ...)
  local answers = {}
  for _, lever in ipairs(levers.all) do
    local answer = lever[question] and lever[question](...)
    if answer then
      table.insert(answers, answer)
    end
  end
  return answers
end

return levers
