-- The committed fragment as a candidate, and the reasons it may no longer apply.
local blocks = require("peak.deliver.blocks")
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local edition = require("peak.deliver.edition")
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local guard = require("peak.rate.guard")
local levers = require("peak.toolchain.levers")
local path = require("pl.path")
local profiles = require("peak.toolchain.profile")
local progress = require("peak.progress")
local proof = require("peak.deliver.proof")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local committed = {}

---@class peak.Committed
---@field candidate peak.Candidate
---@field claimed number? the speed-up in its header
---@field migrates boolean its format is old; the upgrade keeps all its flags, so they are not trimmed
---@field arrives fun(): boolean builds through the fragment, to see that it still delivers

---@param subject peak.Candidate
---@param id? string none asks for a new one
---@return peak.Candidate
function committed.with_profile(subject, id)
  return candidate.with(subject, { choice.valued("profile", id) })
end

---@param block peak.Block
---@return boolean
function committed.has_flags(block)
  return (block.candidate[1] or block.profile or block.switch) ~= nil
end

---Fragments set the same variables, so a build cannot read two.
---@param project peak.Project
---@param name string
local function refuse_second(project, name)
  local other = (files.read(project.base.scratch .. "/other") or ""):match("^%s*(.-)%s*$")
  if other ~= "" and path.basename(other) ~= path.basename(name) then
    local format = "the Makefile includes %s, and a build can have only one fragment. It holds a block for each "
    stop.because(format .. "compiler, so set PEAK_FRAGMENT=%s and do not include %s.", other, other, name)
  end
end

---Unless PEAK_ALLOW is given, opens the levers that the fragment was made with.
---@param fragment peak.Fragment?
---@param settings peak.Settings
---@param compiler peak.Compiler
---@return peak.Fragment? # with its block in force
function committed.open(fragment, settings, compiler)
  refuse_second(compiler.project, settings.fragment)
  fragment = fragment and blocks.in_force(fragment, compiler)
  if fragment and not next(settings.allow) then
    local subject = fragment.profile and committed.with_profile(fragment.candidate) or fragment.candidate
    for _, name in ipairs(fragment.allow or levers.answers("needed", subject)) do
      settings.allow[name] = tablex.find(levers.names, name) and true
    end
    if next(settings.allow) then
      local open = table.concat(text.keys(settings.allow), " ")
      progress.say(
        "PEAK_ALLOW is '%s', as when %s was made. PEAK_ALLOW=none closes all levers.",
        open,
        settings.fragment
      )
    end
  end
  return fragment
end

---@param fragment peak.Fragment
---@param builder peak.Builder
---@return string? # why its flags do not apply here
function committed.misfit(fragment, builder)
  local compiler = builder.compiler:under(fragment.candidate)
  if blocks.major(fragment.compiler) ~= compiler:identity() then
    local names, lacking = {}, ""
    for i, block in ipairs(fragment.blocks or { fragment }) do
      names[i] = block.compiler
      if block.switch and not compiler:named(block.switch) then
        lacking = (", and %s is not installed"):format(block.switch)
      end
    end
    local format = "the flags belong to another compiler, %s; this is %s for %s%s"
    return format:format(table.concat(names, " or "), compiler.banner, compiler.arch, lacking)
  end
  for _, made in ipairs(fragment.candidate) do
    if made.scope and not builder.project.source_at[made.scope] then
      return ("the flags for %s do not reach the compiler: the build no longer compiles it"):format(made.scope)
    end
  end
  return levers.answers("unmet", fragment.candidate, compiler, fragment.cpu)[1]
end

---To tell whether a profile is stale, it trains another and compares the functions that the two have counted.
---@param fragment peak.Fragment that fits
---@param builder peak.Builder
---@param prepare peak.Prepare
---@param thorough boolean even if no source has changed, since the build's commands may have
---@return peak.Candidate? # its flags, with any profile
---@return string? # why the profile is no use
function committed.candidate(fragment, builder, prepare, thorough)
  local subject, project, folder = fragment.candidate, builder.project, fragment.profile
  if not folder then
    return subject
  end
  local compiler = builder.compiler:under(subject)
  local id, flags = profiles.adopt(project, compiler, folder), profiles.trained_under(folder)
  if not (id or profiles.by_object(folder)[1]) then
    return nil, ("the profile in %s is missing"):format(path.normpath(folder))
  elseif id and not (thorough and flags) and not profiles.changed(folder)[1] then
    return committed.with_profile(subject, id)
  end
  local beside = { candidate.at(subject, nil, "compiler") }
  table.insert(beside, candidate.at(subject, nil, "hot"))
  local trained = flags and candidate.with(flags, beside) or subject
  local fresh, problem = prepare(committed.with_profile(trained))
  if not fresh then
    return nil, "the profile cannot be checked: " .. problem
  end
  local fresh_id = assert(candidate.spell(fresh).profile)
  problem = profiles.staleness(compiler, folder, profiles.folder(project, fresh_id))
  -- The wrapper cannot use counts that an older format kept by object, so the fresh ones take their place.
  return not problem and committed.with_profile(subject, id or fresh_id) or nil, problem
end

---@param fragment peak.Fragment? gets its `problem`
---@param settings peak.Settings
---@param rater peak.Whole
---@param prepare peak.Prepare
---@param trial peak.Trial
---@param budget peak.Budget
---@return peak.Committed? # the flags to beat
function committed.incumbent(fragment, settings, rater, prepare, trial, budget)
  local builder = rater.builder
  if not fragment or (#fragment.candidate == 0 and not fragment.profile) then
    return nil
  elseif
    fragment.blocks and blocks.major(fragment.compiler) ~= builder.compiler:under(fragment.candidate):identity()
  then
    return progress.say("%s has no flags for this compiler yet; those for others will stay", settings.fragment)
  end
  local subject, problem, outdated = nil, committed.misfit(fragment, builder), nil
  if not problem then
    subject, outdated = committed.candidate(fragment, builder, prepare, false)
    problem = outdated
  end
  if outdated and settings.allow.pgo then
    progress.say("%s, so it is trained again", outdated)
    subject, problem = prepare(committed.with_profile(fragment.candidate))
  end
  local tried = subject and trial(subject)
  if tried and guard.is_failure(tried.status) then
    problem = "they now fail: " .. (tried.detail or tried.status)
  elseif tried and tried.status ~= "ok" then
    progress.note("there was no time to check that the committed flags still work")
  end
  fragment.problem = problem or outdated
  if problem or not subject then
    return progress.note("the committed flags will be replaced: %s", problem)
  end
  budget:tell({ confirmations = 2 })
  local migrates = fragment.format < fragments.FORMAT
  return {
    candidate = subject,
    claimed = fragment.speedup,
    migrates = migrates,
    arrives = function()
      -- An old format is rewritten in any case, and is better not run.
      local arrives = not outdated
        and (migrates or proof.run(rater, subject, edition.committed(fragment, settings.fragment)).ok)
      if not arrives and not outdated then
        progress.say("the committed fragment no longer delivers its flags, so it is written again")
      end
      return arrives
    end,
  }
end

return committed
