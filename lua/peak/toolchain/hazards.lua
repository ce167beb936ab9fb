-- Flags that can change more than speed, in ways that a workload need not show. Each hazard is a trait in
-- options.def. Where a project is exposed to one, its choices get a companion that removes it, or are left out.
-- Those that can be met file by file are in safeguards.lua.
local choice = require("peak.toolchain.choice")
local inventory = require("peak.toolchain.inventory")
local layouts = require("peak.toolchain.layouts")
local process = require("peak.process")
local progress = require("peak.progress")
local rounding = require("peak.toolchain.rounding")
local safeguards = require("peak.toolchain.safeguards")
local tablex = require("pl.tablex")
local text = require("peak.text")

local hazards = {}

---Moves or changes nearly every function, and the meaning of none; -Os ignores the alignment.
---Not -fpatchable-function-entry, with which GCC 12 cannot link C++ templates.
hazards.HARMLESS = choice.flag("-falign-functions=256 -fno-omit-frame-pointer")

local COMPLEX_PRODUCT =
  "void f(double *restrict r, double *a, double *b) { r[0] = a[0]*b[0] - a[1]*b[1]; r[1] = a[0]*b[1] + a[1]*b[0]; }"
local COMPLEX_NAMES =
  { "_Complex", "complex%s*<", "double complex", "float complex", "%f[%w]imag%f[%W]", "[.>]im%f[%W]", "complex%s*[(*]" }
local LAYOUT_MARKS = { "__AVX", "__SSE[34]", "__BIGGEST_ALIGNMENT__", "__ARM_FEATURE_SVE", "<Eigen/", "simd[/>]" }
local LAZY_LINKS = { " %-shared ", "%-z[ ,]?lazy", "%-%-unresolved%-symbols", "%-%-warn%-unresolved" }

---@class peak.Hazard
---@field trait string
---@field exposure fun(project: peak.Project, compiler: peak.Compiler, flag: string): string? why it matters here
---@field companion string? removes it
---@field silent boolean? nothing is lost by leaving the flag out

---@type peak.Hazard[]
local HAZARDS = {
  {
    trait = "drops_tail_calls",
    silent = true,
    exposure = function(_, compiler)
      return compiler.level ~= "-O0" and compiler.level ~= "-O1" and "deep recursion could overflow the stack" or nil
    end,
  },
  {
    trait = "binds_at_load",
    exposure = function(project)
      local lazy = not inventory.link_with(project, { "%-z[ ,]?now" }) and inventory.link_with(project, LAZY_LINKS)
      return lazy and ("what is linked with %s may rely on lazy binding"):format(lazy) or nil
    end,
  },
  {
    trait = "relinks_whole",
    exposure = function(project)
      local script = inventory.link_with(project, { "[ ,]%-T[ ,]?[^ ,=]*%.[^ ,]+", "%-%-script[=, ][^ ,]+" })
      return script and ("the linker script in %s may place code by the names of its objects"):format(script) or nil
    end,
  },
  {
    trait = "relinks_whole",
    exposure = function(project, compiler, flag)
      local needs = project.by_hand and safeguards.of(project, compiler:under({}), { choice.flag(flag) })
      return needs and (needs.twins or needs.lto[1]) and "only a result file could keep it from doing harm" or nil
    end,
  },
  {
    trait = "adds_fma",
    exposure = function(project)
      for _, step in ipairs(inventory.of(project).steps) do
        if (step.messages or ""):find("AVX%w* vector[^\n]*%-Wpsabi") then
          return ("%s passes wide vectors by value, and would take them in other registers"):format(step.sources[1])
        end
      end
    end,
  },
  {
    trait = "adds_fma",
    companion = "-mno-avx",
    exposure = function(project, compiler, flag)
      -- This takes a while, so where only another project's headers could be at fault it is left to the winner's check.
      local deadline = process.now() + 10 + 2 * project.compile_s
      local name = inventory.file_with(project, "source", LAYOUT_MARKS)
        and layouts.are_shared(project, compiler:under({}))
        and layouts.changed(project, compiler:resolve(assert(text.split(flag))), deadline)
      return name and ("the type %s would get another layout than other code expects"):format(name) or nil
    end,
  },
  {
    trait = "adds_fma",
    companion = "-mno-fma -mno-avx512f",
    exposure = function(project, compiler, flag)
      local is_exact = flag:find("-ffp-contract=off", 1, true) or not project.allow["fast-math"]
      local words = compiler:resolve(assert(text.split(flag .. " -ffp-contract=off")))
      local exposed = is_exact
        and rounding.fuses(compiler, COMPLEX_PRODUCT, words)
        and inventory.file_with(project, "source", COMPLEX_NAMES)
      return exposed and "complex products would round otherwise" or nil
    end,
  },
}

---Answers, by compiler and then by hazard and flag: a space is asked for more than once.
---@type table<peak.Compiler, table<string, string|false>>
local answered = setmetatable({}, { __mode = "k" })

---@param index integer of a hazard
---@param project peak.Project
---@param compiler peak.Compiler
---@param flag string
---@return string?
local function exposure(index, project, compiler, flag)
  local answers, key = answered[compiler] or {}, index .. flag
  if answers[key] == nil then
    answered[compiler], answers[key] = answers, HAZARDS[index].exposure(project, compiler, flag) or false
  end
  return answers[key] or nil
end

---@param made peak.Choice not yet in any candidate
---@param project peak.Project
---@param compiler peak.Compiler
---@return string? # a danger that no companion removes
---@return boolean? silent
local function make_safe(made, project, compiler)
  for index, hazard in ipairs(HAZARDS) do
    local danger = made.traits[hazard.trait] and exposure(index, project, compiler, made.id)
    local joined = danger and hazard.companion and made.id .. " " .. hazard.companion
    if joined and compiler:accepts({ joined }) and not exposure(index, project, compiler, joined) then
      progress.note("%s goes with %s, or else %s", hazard.companion, made.words[1], danger)
      made.id, made.words = joined, choice.flag(joined).words
    elseif danger then
      return danger, hazard.silent
    end
  end
end

---@param factors peak.Factor[] their choices get the companions that they need
---@param project peak.Project
---@param compiler peak.Compiler
---@param asked? boolean the user has named them, so they are tried all the same
---@return peak.Factor[] # those to search
function hazards.apply(factors, project, compiler, asked)
  return tablex.filter(factors, function(made)
    for _, side in ipairs({ made.on, made.off }) do
      local danger, silent = make_safe(side, project, compiler)
      if danger and asked then
        progress.note("%s is tried as you ask, but %s", side.id, danger)
      elseif danger and not silent then
        local under = compiler.stand_ins and " under " .. compiler:identity() or ""
        progress.note("%s is not tried%s: %s", side.id, under, danger)
      end
      if danger and not asked then
        return false
      end
    end
    return true
  end)
end

return hazards
