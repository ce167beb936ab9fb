-- The committed fragment as a candidate, and the reasons it may no longer apply.
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local fragments = require("peak.deliver.fragment")
local guard = require("peak.rate.guard")
local levers = require("peak.toolchain.levers")
local profiles = require("peak.toolchain.profile")
local progress = require("peak.progress")
local publish = require("peak.deliver.publish")

local committed = {}

---@class peak.Committed
---@field candidate peak.Candidate
---@field claimed number? the speed-up in its header
---@field arrives fun(): boolean builds through the fragment, to see that it still delivers

---@param fragment peak.Fragment
---@param project peak.Project
---@param compiler peak.Compiler
---@return peak.Candidate? # nil if it has no flags, or they do not apply
---@return string? # why they do not
function committed.candidate(fragment, project, compiler)
  local subject = fragment.candidate
  if #subject == 0 and not fragment.profile then
    return nil
  elseif fragment.compiler ~= fragments.compiler_name(compiler, fragment.profile ~= nil) then
    local format = "the flags belong to another compiler, %s; this is %s for %s"
    return nil, format:format(fragment.compiler, compiler.banner, compiler.arch)
  end
  local problem = levers.ask("unmet", subject, compiler, fragment.cpu)
  for _, made in ipairs(subject) do
    if made.scope and not project.source_at[made.scope] then
      problem = ("the flags for %s do not reach the compiler: the build no longer compiles it"):format(made.scope)
    end
  end
  if fragment.profile and not problem then
    local id = profiles.adopt(project, compiler, fragment.profile)
    subject = candidate.with(subject, { choice.valued("profile", id) })
    problem = not id and ("the profile in %s is missing"):format(fragment.profile)
      or profiles.changed(fragment.profile)[1]
        and ("the profile is stale: %s changed after it was made"):format(profiles.changed(fragment.profile)[1])
  end
  return not problem and subject or nil, problem
end

---@param fragment peak.Fragment?
---@param name string its file's
---@param builder peak.Builder
---@param trial peak.Trial
---@param budget peak.Budget
---@return peak.Committed? # the flags to beat
function committed.incumbent(fragment, name, builder, trial, budget)
  if not fragment then
    return nil
  end
  local subject, problem = committed.candidate(fragment, builder.project, builder.compiler)
  local tried = subject and trial(subject)
  problem = tried and guard.is_failure(tried.status) and "they now fail: " .. (tried.detail or tried.status) or problem
  if problem or not subject then
    return problem and progress.note("the committed flags will be replaced: %s", problem)
  end
  budget:tell({ confirmations = 2 })
  return {
    candidate = subject,
    claimed = fragment.speedup,
    arrives = function()
      -- An old format is rewritten in any case, and is better not run.
      local proof = fragment.format < fragments.FORMAT or publish.prove(builder, subject, name, fragment.content).ok
      if not proof then
        progress.say("the committed fragment no longer delivers its flags, so it is written again")
      end
      return proof
    end,
  }
end

return committed
