-- One back end for each build system that can take a result. The fragment's suffix says which reads it.
local generated = require("peak.project.generated")

local backends = {}

---@class peak.Draft all that goes into a result
---@field project peak.Project
---@field own peak.Compiler the project's
---@field subject peak.Candidate
---@field variables peak.Variable[]
---@field claim peak.Claim
---@field name string the file's
---@field placing peak.Placing

---@class peak.Backend
---@field read fun(name: string): peak.Fragment? nil if there is none
---@field serves fun(project: peak.Project): boolean whether this build can be made to read the file
---@field render fun(draft: peak.Draft): string
---@field unreached string the usual cause, and the remedy, where a command does not go through the wrapper
---@field engage fun(project: peak.Project, tree: peak.Tree, name: string, deadline: number): string[]?,
---peak.BuildOutcome? has a copy read the fragment, as the user is told to. Gives arguments for make, or the outcome
---of configuring if that failed.
---@field instruction fun(project: peak.Project, name: string): string how to have the build read it
---@field reminder? string what else to do after a new result
---@field lacks? table<string, true> the levers that it cannot carry

local BY_READER = {
  make = require("peak.deliver.make"),
  CMake = require("peak.deliver.cmake"),
  Meson = require("peak.deliver.meson"),
}

---@param name string the fragment's
---@return peak.Backend
function backends.of(name)
  return BY_READER[(generated.reader(name) or { name = "make" }).name]
end

return backends
