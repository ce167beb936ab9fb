-- Sets a search its problem: the factors, the files worth recompiling, and where to report.
local candidate = require("peak.flags.candidate")
local compiler = require("peak.flags.compiler")
local pgo = require("peak.project.pgo")
local placement = require("peak.search.placement")
local progress = require("peak.progress")
local tablex = require("pl.tablex")

local problem = {}

---A file with this share of the hot time gets flags of its own; below it, its effects drown in noise.
local OWN_SCOPE_SHARE = 0.15
---If the hot files take this much of the compiling anyway, flags may as well go on every file.
local HOT_ENOUGH_TO_SKIP = 0.75
---About the largest function that a compiler inlines unasked.
local INLINABLE_BYTES = 600

---Sources that the project compiles without optimisation while it optimises the rest: a decision.
---@param session peak.Session
---@return table<string, boolean>
local function kept_unoptimised(session)
  local keys = {}
  for _, step in ipairs(session.compiler.level ~= "-O0" and session.project.steps or {}) do
    local on_purpose = compiler.level_of(step) == "-O0" and tablex.find(step.arguments, "-O0")
    for _, key in ipairs(on_purpose and step.sources or {}) do
      keys[key] = true
    end
  end
  return keys
end

---@class peak.Division
---@field hot string[]? nil: flags go on every command
---@field scopes peak.Scope[]
---@field confined boolean flags must not spread beyond `hot`
---@field note string? why files cannot have flags of their own
---@field must_spread boolean? flags are tried on `hot`, but can only ship on every command

---@param session peak.Session
---@return peak.Division
function problem.divide(session)
  local project, pinned = session.project, kept_unoptimised(session)
  local everything = { scopes = { { share = 1, cost = 1 } }, confined = false }
  local ranked = session.settings.objective ~= "size" and session.heat.files or {}
  if #ranked == 0 and next(pinned) then
    ranked = tablex.imap(function(source)
      return tablex.merge(source, { share = 0 }, true)
    end, project.sources)
  end
  ranked = tablex.filter(ranked, function(file)
    return not pinned[file.key]
  end)
  local hot, hot_s, total = {}, 0, 0
  for i, file in ipairs(ranked) do
    if not file.alone then
      everything.note = file.path .. " shares a command with other sources, or has a name that make cannot hold"
    end
    hot[i], hot_s, total = file.path, hot_s + file.compile_s, total + file.share
  end
  local links_whole, rating_s = session.compiler:has_own("^%-flto"), 2 * session:round_s(session.training)
  everything.note = links_whole and "the project uses link-time optimisation" or everything.note
  local saves_time = hot_s < HOT_ENOUGH_TO_SKIP * project.compile_s
  if everything.note and saves_time and not links_whole and not session.settings.flags then
    local scopes = { { files = hot, share = 1, cost = rating_s + hot_s } }
    return { hot = hot, scopes = scopes, confined = false, note = everything.note, must_spread = true }
  elseif everything.note or #hot == 0 or #project.sources == 1 then
    return everything
  end

  local scopes, rest = {}, { files = {}, share = 0, cost = rating_s }
  for _, file in ipairs(ranked) do
    local scope = file.share >= OWN_SCOPE_SHARE * total and total > 0 and { files = {}, share = 0, cost = rating_s }
      or rest
    scopes[#scopes + 1] = #scope.files == 0 and scope or nil
    scope.files[#scope.files + 1] = file.path
    scope.share, scope.cost = scope.share + math.max(file.share, 0.001), scope.cost + file.compile_s
  end
  local confined = next(pinned) ~= nil and not session.settings.flags
  -- A user's own flags may be macros, which every file must see alike unless shown otherwise.
  local spread = not confined and (session.settings.flags or not saves_time)
  if spread and #scopes == 1 then
    return everything
  end
  return { hot = not spread and hot or nil, scopes = scopes, confined = confined }
end

---Whether link-time inlining is likely to pay. Without a profile, it may.
---@param session peak.Session
---@return boolean
local function calls_across_files(session)
  local heat, share = session.heat, 0
  for _, hot_function in ipairs(heat.functions) do
    share = share + ((hot_function.size or 0) <= INLINABLE_BYTES and hot_function.share or 0)
  end
  return #heat.files == 0 or (#heat.files > 1 and share >= 0.1 * heat.own_share)
end

---@param session peak.Session
---@return (fun(on: peak.Candidate): string?)?
local function trainer(session)
  local obstacle = session.settings.allow.pgo and pgo.obstacle(session.project, session.compiler)
  if obstacle then
    progress.say("pgo is not tried: %s", obstacle)
  end
  return session.settings.allow.pgo
      and not obstacle
      and function(on)
        local id, why = pgo.train(session, on, session.rater.deadline)
        if why then
          progress.say("pgo is not tried: %s", why)
        end
        return id
      end
    or nil
end

---@param session peak.Session
---@param space peak.Space
---@param division peak.Division
---@param rater peak.Guard
---@param seeds peak.Candidate[]
---@param lead fun(best: peak.Candidate, log_ratio: number)
---@return peak.Problem
function problem.pose(session, space, division, rater, seeds, lead)
  local settings = session.settings
  local run_key = ("%s %s %s %d"):format(settings.search, settings.budget, settings.seed, #space.factors)
  return {
    factors = space.factors,
    custom = space.custom,
    rater = rater,
    floor = not space.custom and session.compiler.level == "-O0" and { "-O1" } or {},
    hot = division.hot,
    confined = division.confined,
    calls_across_files = calls_across_files(session),
    anchor = not space.custom and settings.objective ~= "size" and placement.ANCHOR or nil,
    scopes = division.scopes,
    seeds = tablex.imap(candidate.copy, seeds),
    train = trainer(session),
    lead = lead,
    note = function(kind, fields)
      session.journal:add(kind, fields)
    end,
    decide = function(name, value)
      return session:once("decision", run_key .. " " .. name, function()
        return { value = value }
      end).value
    end,
  }
end

return problem
