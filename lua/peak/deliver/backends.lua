-- One back end for each build system that can take a result. The fragment's suffix says which reads it.
local generated = require("peak.project.generated")

local backends = {}

---@class peak.Backend
---@field read fun(name: string): peak.Fragment? nil if there is none
---@field ways fun(project: peak.Project, placing: peak.Placing?): string[] those that may work, best first
---@field render fun(project: peak.Project, compiler: peak.Compiler, subject: peak.Candidate, claim: peak.Claim,
---name: string, way: string, placing: peak.Placing): string
---@field engage fun(project: peak.Project, tree: peak.Tree, name: string, deadline: number): string[]?,
---peak.BuildOutcome? has a copy read the fragment, as the user is told to. Gives arguments for make, or the outcome
---of configuring if that failed.
---@field instruction fun(project: peak.Project, name: string): string how to have the build read it
---@field reminder? string what else to do after a new result
---@field lacks? table<string, true> what it cannot carry: levers by name, and "files" for per-file flags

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
