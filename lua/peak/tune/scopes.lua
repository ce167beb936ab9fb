-- Divides the sources into the scopes that a search gives flags of their own.
local tablex = require("pl.tablex")

local scopes = {}

---A file with this share of the hot time gets flags of its own; below it, its effects drown in noise.
local OWN_SCOPE_SHARE = 0.15
---If the hot files take this much of the compiling anyway, flags may as well go on every file.
local HOT_ENOUGH_TO_SKIP = 0.75

---@class peak.Scope files that get their flags together
---@field files string[]? nil: every command
---@field share number of the run time
---@field cost number relative cost of compiling them and rating the result

---@class peak.Division
---@field scopes peak.Scope[]
---@field hot string[]? the files to which flags are confined; nil: every command
---@field must_spread boolean? flags are tried on `hot`, but can only ship on every command
---@field obstacle string? why files cannot have flags of their own
---@field untuned number the share of the project's own time in sources that get no choices

---@param project peak.Project
---@param compiler peak.Compiler
---@param ranked peak.HotFile[] hottest first; all may be tuned
---@param custom boolean the flags are the user's own
---@param rating_s number
---@return table # a peak.Division, but for `untuned`
local function divide(project, compiler, ranked, custom, rating_s)
  local everything = { scopes = { { share = 1, cost = 1 } } }
  local hot, hot_s, total = {}, 0, 0
  for i, file in ipairs(ranked) do
    if not file.alone then
      everything.obstacle = project.lacks.files and "this build system cannot be handed any"
        or file.path
          .. " shares a command or a precompiled header with other sources, or has a name that make cannot hold"
    end
    hot[i], hot_s, total = file.path, hot_s + file.compile_s, total + (file.share or 0)
  end
  local saves_time = hot_s < HOT_ENOUGH_TO_SKIP * project.compile_s
  if compiler:own_with("relinks_whole") then
    return tablex.update(everything, { obstacle = "the project uses link-time optimisation" })
  elseif everything.obstacle and saves_time and not custom then
    local one = { files = hot, share = 1, cost = rating_s + hot_s }
    return { hot = hot, scopes = { one }, obstacle = everything.obstacle, must_spread = true }
  elseif everything.obstacle or #hot == 0 or #project.sources == 1 then
    return everything
  end

  local divided, rest = {}, { files = {}, share = 0, cost = rating_s }
  for _, file in ipairs(ranked) do
    local scope = total > 0 and file.share >= OWN_SCOPE_SHARE * total and { files = {}, share = 0, cost = rating_s }
      or rest
    divided[#divided + 1] = #scope.files == 0 and scope or nil
    table.insert(scope.files, file.path)
    scope.share, scope.cost = scope.share + math.max(file.share or 0, 0.001), scope.cost + file.compile_s
  end
  -- A user's own flags may be macros, which every file must see alike unless shown otherwise.
  local spread = custom or not saves_time
  return spread and #divided == 1 and everything or { hot = not spread and hot or nil, scopes = divided }
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param heat {files: peak.HotFile[], own_share: number}
---@param custom boolean the flags are the user's own
---@param rating_s number
---@return peak.Division
function scopes.divide(project, compiler, heat, custom, rating_s)
  local tuned, untuned = {}, 0
  for _, file in ipairs(heat.files) do
    if project.source_at[file.path].untuned then
      untuned = untuned + file.share / heat.own_share
    else
      table.insert(tuned, file)
    end
  end
  return tablex.update(divide(project, compiler, tuned, custom, rating_s), { untuned = math.min(1, untuned) })
end

return scopes
