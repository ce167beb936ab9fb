-- Levers offer the choices that need the user's leave, in PEAK_ALLOW. Each is one file in levers/.
local files = require("peak.files")
local tablex = require("pl.tablex")

local levers = {}

---@class peak.Workshop what a lever may use to prepare a choice
---@field project peak.Project
---@field compiler peak.Compiler
---@field journal peak.Journal
---@field build fun(subject: peak.Candidate): peak.Build
---@field train fun(program: peak.Program): string? runs the training workloads; says what went wrong

---@class peak.Lever
---@field names string[] the words of PEAK_ALLOW that open it
---@field advised boolean? when its first name is not allowed, it is rated once to say what it would add
---@field builds number? whole builds that rating it takes
---@field offer fun(name: string, allow: table<string, boolean>, compiler: peak.Compiler, project: peak.Project):
---peak.Factor[]?, string? the first is its main choice; or else why there are none
---@field prepare? fun(subject: peak.Candidate, workshop: peak.Workshop): peak.Candidate?, string? makes it buildable
---@field spell? fun(made: peak.Choice, compiler: peak.Compiler, project: peak.Project, tree: peak.Tree): string[]?
---the arguments for one of its choices, where they are not simply its words
---@field requires? fun(subject: peak.Candidate): string? what a machine needs to run the program
---@field unmet? fun(subject: peak.Candidate, compiler: peak.Compiler, cpu: string?): string? why choices that were
---made on that CPU do not apply here

---@type peak.Lever[]
levers.all = {}
---@type string[]
levers.names = {}
for _, name in ipairs(files.list((debug.getinfo(1, "S").source:gsub("^@(.*)%.lua$", "%1")))) do
  table.insert(levers.all, (require("peak.toolchain.levers." .. name:gsub("%.lua$", ""))))
  tablex.insertvalues(levers.names, levers.all[#levers.all].names)
end

---@param question "spell"|"requires"|"unmet"
---@param ... any
---@return any # the first answer that any lever gives
function levers.ask(question, ...)
  for _, lever in ipairs(levers.all) do
    local answer = lever[question] and lever[question](...)
    if answer then
      return answer
    end
  end
end

return levers
