-- The committed fragment as a candidate, and the reasons it may no longer apply.
local candidate = require("peak.flags.candidate")
local fragment = require("peak.deliver.fragment")
local machine = require("peak.machine")
local native = require("peak.flags.native")
local pgo = require("peak.project.pgo")
local tablex = require("pl.tablex")

local committed = {}

---@param session peak.Session
---@param read peak.Fragment
---@return string?
local function wrong_cpu(session, read)
  local flags = tablex.imap(function(part)
    return part.flag
  end, candidate.parts(read.candidate))
  local missing = native.missing(session.compiler, candidate.words(flags))
  if #missing > 0 then
    return ("the flags belong to another CPU: this one lacks %s"):format(table.concat(missing, ", "))
  end
  -- An ISA level suits any CPU that has it; a named model's flags were chosen for that model.
  local words = table.concat(flags, " "):gsub("%-march=x86%-64%S*", "")
  if (words:find("%-march=") or words:find("%-mtune=")) and read.cpu ~= machine.cpu_model() then
    return ("the flags belong to another CPU, %s; this is %s"):format(read.cpu, machine.cpu_model())
  end
end

---@param session peak.Session
---@param read peak.Fragment
---@return peak.Candidate? # nil if it has no flags, or they do not apply
---@return string? # why they do not
function committed.candidate(session, read)
  local subject = candidate.copy(read.candidate)
  if candidate.is_empty(subject) and not read.profile then
    return nil
  elseif read.compiler ~= fragment.compiler_name(session.compiler, read.profile ~= nil) then
    local format = "the flags belong to another compiler, %s; this is %s for %s"
    return nil, format:format(read.compiler, session.compiler.banner, session.compiler.arch)
  end
  local problem = wrong_cpu(session, read)
  if problem then
    return nil, problem
  end
  for file in pairs(subject.files) do
    local compiled = tablex.find_if(session.project.sources, function(source)
      return source.path == file
    end)
    if not compiled then
      return nil, ("the flags for %s do not reach the compiler: the build no longer compiles it"):format(file)
    end
  end
  if read.profile then
    local stale = pgo.stale_sources(read.profile)
    subject.profile = pgo.adopt(session.project, read.profile)
    if not subject.profile then
      return nil, ("the profile in %s is missing"):format(read.profile)
    elseif #stale > 0 then
      return nil,
        ("the profile is stale: %s changed after it was made"):format(table.concat(stale, ", ", 1, math.min(3, #stale)))
    end
  end
  return subject
end

---Whether fresh runs show that the flags have stopped paying. Noise alone cannot show that: the
---whole interval must lie under PEAK_MIN_GAIN, or include no gain and lie far under the claim.
---@param gain peak.Estimate
---@param min_gain number
---@param claimed number?
---@return boolean
function committed.stopped_paying(gain, min_gain, claimed)
  return gain.high < math.log(1 + min_gain)
    or gain.high <= 0
    or (gain.low <= 0 and gain.high < math.log(claimed or 1) / 2)
end

return committed
