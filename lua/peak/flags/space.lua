-- The factors that may be searched in this project: the catalogue, less what the compiler refuses,
-- the user excludes or the project has decided for itself, plus what PEAK_ALLOW opens.
local candidate = require("peak.flags.candidate")
local native = require("peak.flags.native")
local tablex = require("pl.tablex")
local utils = require("pl.utils")

local space = {}

---@class peak.Switch -fNAME and -fno-NAME
---@field [1] string name
---@field [2] integer weight
---@field [3] string what it does when on
---@field on? boolean at -O2 and above
---@field profiled? boolean on whenever a profile is used
---@field yields_to? string a wider switch that decides this one too
---@field cxx? boolean

---@class peak.Choice an option with a few values, the likeliest first
---@field [1] string format
---@field [2] (string|integer)[] values
---@field [3] integer weight
---@field [4] string what it does
---@field whole? boolean

---@class peak.Catalogue
---@field switches peak.Switch[]
---@field choices peak.Choice[]

---@class peak.Factor
---@field name string
---@field group string factors of one group exclude each other
---@field off string[]
---@field on string[]
---@field default boolean its state at -O3
---@field own boolean its state under the project's flags
---@field profiled? boolean
---@field weight integer
---@field whole? boolean must be on every command, links too
---@field lever? boolean opened by PEAK_ALLOW
---@field about string

---@class peak.Space
---@field factors peak.Factor[]
---@field custom boolean PEAK_FLAGS in place of the catalogue
---@field notes string[] what was left out, and why

---With wider instruction sets the compiler would fuse multiply and add, which rounds differently.
space.NATIVE = "-march=native -ffp-contract=off"

---@param flag string
---@param group string
---@param weight integer
---@param about string
---@param whole? boolean
---@return peak.Factor
local function optional(flag, group, weight, about, whole)
  return {
    name = flag,
    group = group,
    off = {},
    on = { flag },
    default = false,
    own = false,
    weight = weight,
    about = about,
    whole = whole,
  }
end

---@param flag string
---@return string # the same for -fx, -fno-x and -fx=1
local function subject_of(flag)
  return flag:match("^%-%-param=([^=]*)")
    or flag:match("^%-mllvm %-([^=]*)")
    or flag:gsub("^%-[fm]no%-", "-f"):match("^%-.([^=]*)")
end

---@param settings peak.Settings
---@param flag string
---@return boolean
function space.is_excluded(settings, flag)
  for _, pattern in ipairs(settings.exclude) do
    local anchored = "^" .. utils.escape(pattern):gsub("%%%%", ".*") .. "$"
    for _, word in ipairs(candidate.words({ flag })) do
      if word:find(anchored) or word:gsub("=[^=]*$", ""):find(anchored) then
        return true
      end
    end
  end
  return false
end

---@param settings peak.Settings
---@param compiler peak.Compiler
---@return peak.Factor[]
local function levels(settings, compiler)
  local about = { O3 = "optimises hardest for speed", O2 = "optimises for speed", Os = "optimises for size" }
  about.O1, about.Oz = "optimises lightly", "optimises hardest for size"
  local factors = {}
  for _, name in ipairs(settings.objective == "size" and { "O3", "O2", "Os", "Oz", "O1" } or { "O3", "O2" }) do
    if compiler.level ~= "-" .. name and not compiler:has_own("^%-Ofast$") then
      factors[#factors + 1] = optional("-" .. name, "level", 5, about[name])
      factors[#factors].default = name == "O3"
    end
  end
  return factors
end

---@param compiler peak.Compiler
---@return string? # why the instruction set must stay as the project has it
function space.isa_obstacle(compiler)
  if compiler.arch ~= "x86_64" then
    return "peak knows the instruction sets of x86-64 only"
  end
  for _, flag in ipairs(require("peak.text").keys(compiler.own)) do
    local chooses = flag:match("^%-march=") or flag:match("^%-ms+e%d") or flag:match("^%-mavx") or flag:match("^%-mfma")
    local harmless = (flag == "-march=x86-64" or flag == "-msse2") and compiler.own[flag] == compiler.compiles
    if (chooses and not harmless) or (flag:match("^%-mno%-") and not flag:match("frame%-pointer")) then
      return ("the project chooses its own with %s"):format(flag)
    end
  end
end

---@param settings peak.Settings
---@param compiler peak.Compiler
---@param notes string[]
---@return peak.Factor[]
local function levers(settings, compiler, notes)
  local factors, obstacle = {}, space.isa_obstacle(compiler)
  for _, name in ipairs({ "native", "x86-64-v4", "x86-64-v3", "x86-64-v2" }) do
    local flag = "-march=" .. name .. (settings.allow["fast-math"] and "" or " -ffp-contract=off")
    local missing = settings.allow[name] and not obstacle and native.missing(compiler, { "-march=" .. name })
    if missing and #missing == 0 then
      factors[#factors + 1] = optional(flag, "isa", 5, "uses the instructions of that class of CPU")
    elseif settings.allow[name] then
      notes[#notes + 1] = ("%s is not tried: %s"):format(name, obstacle or ("this CPU lacks " .. assert(missing)[1]))
    end
  end
  for _, width in ipairs(#factors > 0 and { 256, 512, 128 } or {}) do
    factors[#factors + 1] = optional("-mprefer-vector-width=" .. width, "vector-width", 2, "sets the width of vectors")
  end
  local strict = compiler:has_own("^%-f[%l-]*math") or compiler:has_own("^%-ffp%-")
  if settings.allow["fast-math"] and strict then
    notes[#notes + 1] = ("fast-math is not tried: the project chooses its own with %s"):format(strict)
  elseif settings.allow["fast-math"] then
    factors[#factors + 1] = optional("-ffast-math", "math", 5, "gives up exact floating-point results")
    factors[#factors + 1] = optional("-fno-math-errno", "math", 3, "lets maths functions leave errno alone")
  end
  for _, factor in ipairs(factors) do
    factor.lever = true
  end
  return factors
end

---@param compiler peak.Compiler
---@return peak.Factor[]
local function from_catalogue(compiler)
  local catalogue = require("peak.flags." .. compiler.family) ---@type peak.Catalogue
  local gcc, factors = compiler.family == "gcc", {}
  local at_o3, at_own = gcc and compiler:switches_at("-O3") or {}, gcc and compiler:switches_at(compiler.level) or {}
  local has_cxx = tablex.find_if(compiler.drivers, function(driver)
    return driver.language == "c++"
  end)
  for _, switch in ipairs(catalogue.switches) do
    local name = switch[1]
    local overruled = switch.yields_to and compiler:has_own("^%-fno%-" .. utils.escape(switch.yields_to) .. "$")
    if (has_cxx or not switch.cxx) and not overruled then
      factors[#factors + 1] = {
        name = name,
        group = name,
        off = { "-fno-" .. name },
        on = { "-f" .. name },
        default = at_o3[name] or switch.on or false,
        own = at_own[name] or switch.on or false,
        profiled = switch.profiled,
        weight = switch[2],
        about = switch[3],
      }
    end
  end
  for _, choice in ipairs(catalogue.choices) do
    for i, value in ipairs(choice[2]) do
      local flag, weight = choice[1]:format(value), i == 1 and choice[3] or math.max(1, choice[3] - 2)
      factors[#factors + 1] = optional(flag, subject_of(flag), weight, choice[4], choice.whole)
    end
  end
  return factors
end

---@param settings peak.Settings
---@param compiler peak.Compiler
---@param notes string[]
---@return peak.Factor[]
local function standard(settings, compiler, notes)
  local decided, factors = {}, tablex.insertvalues(levels(settings, compiler), levers(settings, compiler, notes))
  local further = from_catalogue(compiler)
  local tune = compiler.arch == "x86_64" and compiler:native().tune
  if tune and tune ~= "-mtune=generic" and not compiler:has_own("^%-march=") then
    further[#further + 1] = optional(tune, "tune", 5, "schedules for that CPU, and still runs on any")
  end
  if settings.objective == "size" then
    local flag = "-ffunction-sections -fdata-sections -Wl,--gc-sections"
    further[#further + 1] = optional(flag, "gc-sections", 5, "leaves unused functions and data out", true)
  end
  for flag in pairs(compiler.own) do
    decided[flag:match("^%-[fm-]") and subject_of(flag) or ""] = true
  end
  for _, factor in ipairs(further) do
    factors[#factors + 1] = not decided[subject_of(factor.on[1])] and factor or nil
  end

  -- Each round probes one value of every option, since some may be given only once.
  local accepted, rounds, position = {}, {}, {}
  for _, factor in ipairs(factors) do
    position[factor.group] = (position[factor.group] or 0) + 1
    rounds[position[factor.group]] = tablex.insertvalues(rounds[position[factor.group]] or {}, factor.on)
  end
  for _, flags in ipairs(rounds) do
    tablex.update(accepted, tablex.makeset(compiler:accepted(flags)))
  end
  return tablex.filter(factors, function(factor)
    return accepted[factor.on[1]]
  end)
end

---@param flags string[]
---@return peak.Factor[]
local function custom(flags)
  local factors, seen = {}, {}
  for _, flag in ipairs(flags) do
    if not seen[flag] then
      local linking = flag:match("^%-flto") or flag:match("^%-Wl,") or flag:match("^%-static") or flag:match("^%-[lL]")
      local factor = optional(flag, flag, 5, "one of PEAK_FLAGS", linking and true)
      factors[#factors + 1], seen[flag], factor.default = factor, true, true
    end
  end
  return factors
end

---@param settings peak.Settings
---@param compiler peak.Compiler
---@return peak.Space
function space.of(settings, compiler)
  local result = { factors = {}, custom = settings.flags ~= nil, notes = {} }
  for _, factor in ipairs(settings.flags and custom(settings.flags) or standard(settings, compiler, result.notes)) do
    local on_barred = space.is_excluded(settings, factor.on[1])
    local off_barred = factor.off[1] and space.is_excluded(settings, factor.off[1])
    result.factors[#result.factors + 1] = not on_barred and not off_barred and factor or nil
  end
  return result
end

---@param factors peak.Factor[]
---@param flag string
---@return peak.Factor?
---@return string? # what the flag does
function space.factor_of(factors, flag)
  for _, factor in ipairs(factors) do
    if factor.on[1] == flag or factor.off[1] == flag then
      return factor, factor.on[1] == flag and factor.about or "turns off the pass that " .. factor.about
    end
  end
end

return space
