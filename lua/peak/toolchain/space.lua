-- The factors that may be searched in this project: the catalogue, less what the compiler refuses,
-- the user excludes or the project has decided for itself, plus what PEAK_ALLOW opens.
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local factor = require("peak.toolchain.factor")
local hazards = require("peak.toolchain.hazards")
local levers = require("peak.toolchain.levers")
local progress = require("peak.progress")
local safeguards = require("peak.toolchain.safeguards")
local tablex = require("pl.tablex")
local utils = require("pl.utils")

local space = {}

---@class peak.Switch -fNAME and -fno-NAME
---@field [1] string name
---@field [2] integer weight
---@field [3] string what it does when on
---@field on? boolean at -O2 and above, where the compiler cannot say
---@field profiled? boolean on whenever a profile is used
---@field yields_to? string a wider switch that decides this one too
---@field cxx? boolean
---@field fortran? boolean

---@class peak.Valued an option with a few values, the likeliest first
---@field [1] string format
---@field [2] (string|integer)[] values
---@field [3] integer weight
---@field [4] string what it does
---@field under_lto? boolean it does nothing without link-time optimisation
---@field across_files? boolean its first value may pay only with link-time optimisation
---@field cxx? boolean

---@class peak.Catalogue
---@field switches peak.Switch[]
---@field choices peak.Valued[]
---@field early string[] the options that act before a profile's counters are placed, and so change what it fits

---@class peak.Space
---@field factors peak.Factor[]
---@field custom boolean PEAK_FLAGS in place of the catalogue
---@field levels peak.Factor[] those among them that are -O levels, the highest first
---@field levers peak.Factor[] the main choices of the levers that are allowed
---@field obstacles table<string, string> why such a lever offers none, by its name
---@field whole_program peak.Choice? link-time optimisation
---@field yardsticks table<string, peak.Candidate> -O2 and -O3, which are rated whatever is searched
---@field floor peak.Candidate without which no flag has an effect
---@field lowest peak.Candidate the least optimising level

local LEVELS = {
  { "-O3", "optimises hardest for speed" },
  { "-O2", "optimises for speed" },
  { "-Os", "optimises for size", for_size = true },
  { "-Oz", "optimises hardest for size", for_size = true },
  { "-O1", "optimises lightly", for_size = true },
}

---@param flag string
---@return string # the same for -fx, -fno-x and -fx=1
local function subject_of(flag)
  return flag:match("^%-%-param=([^=]*)")
    or flag:match("^%-mllvm %-([^=]*)")
    or flag:gsub("^%-[fm]no%-", "-f"):match("^%-.([^= ]*)")
end

---@param patterns string[] PEAK_EXCLUDE
---@param made peak.Choice?
---@return boolean
function space.is_excluded(patterns, made)
  for _, pattern in ipairs(patterns) do
    local anchored = "^" .. utils.escape(pattern):gsub("%%%%", ".*") .. "$"
    -- -lmimalloc also names that allocator with huge pages.
    for _, word in ipairs(made and (made.words[1] and made.words or { made.id, made.id:match("^[^+]*") }) or {}) do
      if word:find(anchored) or word:gsub("=[^=]*$", ""):find(anchored) then
        return true
      end
    end
  end
  return false
end

---@param compiler peak.Compiler
---@param for_size boolean
---@return peak.Factor[]
local function from_catalogue(compiler, for_size)
  local catalogue = require("peak.toolchain." .. compiler.family) ---@type peak.Catalogue
  local at_o3, at_own, factors = compiler:switches_at("-O3"), compiler:switches_at(compiler.level), {}
  for _, switch in ipairs(catalogue.switches) do
    local name = switch[1]
    local fits = (compiler.languages["c++"] or not switch.cxx) and (compiler.fortran or not switch.fortran)
    if fits and not compiler.own["-fno-" .. (switch.yields_to or "")] then
      local fields = { name = name, off = "-fno-" .. name, profiled = switch.profiled }
      fields.default, fields.own = at_o3[name] or false, at_own[name] or false
      if switch.on ~= nil then
        fields.default, fields.own = switch.on, switch.on
      end
      table.insert(factors, factor.new("-f" .. name, name, switch[2], switch[3], fields))
    end
  end
  for _, option in ipairs(catalogue.choices) do
    for i, value in ipairs((compiler.languages["c++"] or not option.cxx) and option[2] or {}) do
      local flag, weight = option[1]:format(value), i == 1 and option[3] or math.max(1, option[3] - 2)
      table.insert(factors, factor.new(flag, subject_of(flag), weight, option[4]))
      factors[#factors].on.traits.under_lto = option.under_lto
      factors[#factors].on.traits.across_files = i == 1 and option.across_files or nil
    end
  end
  local tune = compiler.arch == "x86_64" and compiler:native().tune
  if tune and tune ~= "-mtune=generic" and not compiler:own_with("binds_cpu") then
    table.insert(factors, factor.new(tune, "tune", factor.STRONG, "schedules for that CPU, and still runs on any"))
  end
  if for_size then
    local flag = "-ffunction-sections -fdata-sections -Wl,--gc-sections"
    table.insert(factors, factor.new(flag, "gc-sections", factor.STRONG, "leaves unused functions and data out"))
  end
  local decided = {}
  for flag in pairs(compiler.own) do
    decided[flag:match("^%-[fm-]") and subject_of(flag) or ""] = true
  end
  local early = tablex.makeset(catalogue.early)
  for _, side in ipairs(factor.choices(factors)) do
    side.traits.keeps_profile = not early[side.group] or nil
  end
  return tablex.filter(factors, function(made)
    return not decided[subject_of(made.on.id)]
  end)
end

---Each round probes one value of every option, since some may be given only once.
---@param factors peak.Factor[]
---@param compiler peak.Compiler
---@return peak.Factor[]
local function accepted(factors, compiler)
  local works, rounds, position = {}, {}, {}
  for _, made in ipairs(factors) do
    position[made.group] = (position[made.group] or 0) + 1
    rounds[position[made.group]] = tablex.insertvalues(rounds[position[made.group]] or {}, { made.on.id })
  end
  for _, flags in ipairs(rounds) do
    tablex.update(works, tablex.makeset(compiler:accepted(flags)))
  end
  local whole = factors[tablex.find_if(factors, function(made)
    return made.on.traits.relinks_whole
  end)]
  if whole and not works[whole.on.id] then
    progress.note("%s is not tried: %s cannot link with it. Install its LTO plugin.", whole.on.id, compiler:identity())
  end
  return tablex.filter(factors, function(made)
    return works[made.on.id]
  end)
end

---@param settings peak.Settings
---@param compiler peak.Compiler
---@param project peak.Project
---@param heat peak.Heat?
---@return peak.Factor[]
---@return table<string, string> obstacles
local function from_levers(settings, compiler, project, heat)
  local factors, obstacles = {}, {}
  for _, lever in ipairs(levers.all) do
    for _, name in ipairs(lever.names) do
      if settings.allow[name] then
        local offered, obstacle = lever.offer(name, settings.allow, compiler, project, heat)
        local excluded = offered
          and not tablex.find_if(offered, function(made)
            return made.weight == factor.STRONG and not space.is_excluded(settings.exclude, made.on)
          end)
          and space.is_excluded(settings.exclude, offered[1].on)
        obstacles[name] = excluded and "PEAK_EXCLUDE names it" or obstacle
        for _, made in ipairs(offered or {}) do
          local only_links = made.on.stage == "link" and not made.on.traits.binds_locally
          made.lever, made.on.traits.keeps_profile = name, made.on.traits.keeps_profile or only_links or nil
          table.insert(factors, made)
        end
      end
    end
  end
  return factors, obstacles
end

---@param factors peak.Factor[]
---@param patterns string[] PEAK_EXCLUDE
---@return peak.Factor[] # each once
local function allowed(factors, patterns)
  local seen = {}
  return tablex.filter(factors, function(made)
    local is_new = not seen[made.on.id]
    seen[made.on.id] = true
    return is_new and not space.is_excluded(patterns, made.on) and not space.is_excluded(patterns, made.off)
  end)
end

---@param settings peak.Settings
---@param compiler peak.Compiler
---@param project peak.Project
---@param heat? peak.Heat
---@return peak.Space
function space.of(settings, compiler, project, heat)
  local light, for_size = { choice.flag("-O1", { group = "level", order = 0 }) }, settings.objective == "size"
  local opened, obstacles = from_levers(settings, compiler, project, heat)
  local result, levels = { custom = settings.flags ~= nil, obstacles = obstacles, yardsticks = {} }, {}
  result.lowest = result.custom and {} or light
  result.floor = compiler.level == "-O0" and result.lowest or {}
  for _, level in ipairs(LEVELS) do
    local made = factor.new(level[1], "level", factor.STRONG, level[2], { default = level == LEVELS[1] })
    if not level.for_size and not space.is_excluded(settings.exclude, made.on) then
      result.yardsticks[level[1]] = compiler.level == level[1] and {} or { made.on }
    end
    if (for_size or not level.for_size) and compiler.level ~= level[1] and not compiler.own["-Ofast"] then
      table.insert(levels, made)
    end
  end
  local flags = tablex.filter(opened, function(made)
    return made.on.stage == "compile"
  end)
  result.factors = settings.flags
      and tablex.imap(function(flag)
        return factor.new(flag, flag, factor.STRONG, "one of PEAK_FLAGS", { default = true })
      end, settings.flags)
    or accepted(tablex.insertvalues(tablex.insertvalues(levels, flags), from_catalogue(compiler, for_size)), compiler)
  result.factors = hazards.apply(allowed(result.factors, settings.exclude), project, compiler, result.custom)
  safeguards.note(project, compiler:under(candidate.NONE), candidate.NONE)
  factor.choices(result.factors)

  result.levels = tablex.filter(result.factors, function(made)
    return made.group == "level"
  end)
  result.levers = tablex.filter(hazards.apply(allowed(opened, settings.exclude), project, compiler), function(made)
    return made.weight == factor.STRONG or made.on.stage ~= "compile"
  end)
  local whole = not result.custom
    and tablex.find_if(result.factors, function(made)
      return made.on.traits.relinks_whole
    end)
  result.whole_program = whole and result.factors[whole].on or nil
  result.factors = tablex.filter(result.factors, function(made)
    return whole or not made.on.traits.under_lto
  end)
  return result
end

return space
