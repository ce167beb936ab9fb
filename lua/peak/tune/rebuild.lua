-- Builds all that a plain `make` would with a candidate's flags, and holds the result against the plain build.
local artifacts = require("peak.build.artifacts")
local candidate = require("peak.toolchain.candidate")
local diagnose = require("peak.build.diagnosis")
local hazards = require("peak.toolchain.hazards")
local progress = require("peak.progress")
local process = require("peak.process")
local tablex = require("pl.tablex")
local text = require("peak.text")

local rebuild = {}

---The most of the budget that the default goal may take to build. Every trial takes about as long again.
local DEFAULT_GOAL_SHARE = 0.15
---Builds that show which generated files differ through no fault of a flag: a date, and a link map or disk image.
---The first comes from the cache, and the second compiles everything.
local CONTROLS = {
  { subject = candidate.NONE, cause = "every build" },
  { subject = { hazards.HARMLESS }, cause = "any change of code" },
}

---@class peak.Rebuild
---@field builder peak.Builder
---@field plain peak.Artifacts
---@field default_goal boolean? it is not PEAK_GOAL, and builds with the project's own flags
---@field steady table<string, true> generated files that some flags change, but harmless ones do not
---@field whole_builds number what the default goal adds, in builds of PEAK_GOAL, since flags slow both alike
---@field seconds number what else a trial is expected to take, besides the link
local Rebuild = {}
Rebuild.__index = Rebuild

---@param builder peak.Builder
---@param budget_s number
---@return peak.Rebuild
function rebuild.open(builder, budget_s)
  local project, self =
    builder.project, setmetatable({ builder = builder, whole_builds = 0, seconds = 0, steady = {} }, Rebuild)
  local tree = project.base
  if project.make.goals[1] and not project.make.build_command then
    local workspace, deadline = builder:settle(), process.now() + DEFAULT_GOAL_SHARE * budget_s
    local copy = workspace:lend(true)
    local outcome = workspace:default_goal(candidate.NONE, copy, deadline)
    if outcome.ok then
      tree, self.default_goal, self.whole_builds = copy, true, outcome.seconds / project.build_s
    elseif outcome.late then
      progress.note("the flags are not tried on the default goal, which takes too long to build. Raise PEAK_BUDGET.")
    else
      progress.note("the flags are not tried on the default goal, which fails without them: %s", diagnose(outcome.log))
    end
  end
  self.plain = artifacts.of(project, tree)
  project.makes_archives = project.makes_archives or self.plain.has_archive
  if self:is_needed() then
    local uncached_s = math.max(0, project.build_s - project.compile_s / builder.clock.costs.cores)
    local clean_s = next(self.plain.generated) and project.make.configure_s + uncached_s or 0
    self.seconds = project.trees.clone_s + clean_s
  end
  return self
end

---@return boolean # false where the workloads have shown all that there is to see
function Rebuild:is_needed()
  return self.default_goal or next(self.plain.exports) ~= nil or next(self.plain.generated) ~= nil
end

---Generated files take a build from clean sources, since a rule need not name the tool that it runs.
---@param subject peak.Candidate
---@return peak.Tree?
---@return {status: peak.Status, detail: string?}? # if it was not built
function Rebuild:build(subject)
  local workspace, deadline = self.builder:settle(), self.builder.clock:ends_at()
  local tree, failure = workspace:built_tree(subject, next(self.plain.generated) ~= nil, deadline)
  local outcome = tree and self.default_goal and workspace:default_goal(subject, tree, deadline)
  if outcome and outcome.late then
    return nil, { status = "unrated" }
  elseif outcome and not outcome.ok then
    return nil, { status = "build_differs", detail = "the default goal fails: " .. diagnose(outcome.log) }
  end
  return tree, failure
end

---@param changed string[]
---@return string? # the first that is still compared
function Rebuild:suspect(changed)
  return tablex.filter(changed, function(name)
    return self.plain.generated[name]
  end)[1]
end

---@param changed string[]
---@return string? name of one that the flags are to blame for
---@return boolean? late
function Rebuild:blame(changed)
  for _, control in ipairs(CONTROLS) do
    local name = self:suspect(changed)
    if not name or self.steady[name] then
      return name
    end
    local tree, failure = self:build(control.subject)
    if failure and failure.status == "unrated" then
      return nil, true
    end
    local excused = tree and artifacts.changed_files(self.plain, tree) or {}
    for _, file in ipairs(excused) do
      self.plain.generated[file], self.builder.project.follow_code[file] = nil, true
    end
    if excused[1] then
      progress.note("generated, but not compared, since %s changes them: %s", control.cause, text.some(excused))
    end
  end
  local name = self:suspect(changed)
  if name then
    self.steady[name] = true
  end
  return name
end

---@param subject peak.Candidate
---@return {status: peak.Status, detail: string?}
function Rebuild:try(subject)
  if not self:is_needed() then
    return { status = "ok" }
  end
  local tree, failure = self:build(subject)
  if not tree then
    return assert(failure)
  end
  local detail = artifacts.symbol_difference(self.plain, tree, candidate.having(subject, "relinks_whole") ~= nil)
  local changed = artifacts.changed_files(self.plain, tree)
  if not detail and changed[1] then
    local name, late = self:blame(changed)
    if late then
      return { status = "unrated" }
    end
    detail = name and ("the build generates another %s"):format(name)
  end
  return { status = detail and "build_differs" or "ok", detail = detail }
end

return rebuild
