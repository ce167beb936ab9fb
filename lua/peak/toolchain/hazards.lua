-- Flags that can change more than speed, in ways that a workload need not show. Each hazard is a trait in
-- options.def. Where a project is exposed to one, its choices get a companion that removes it, or are left out.
local choice = require("peak.toolchain.choice")
local files = require("peak.files")
local options = require("peak.toolchain.options")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")

local hazards = {}

---Moves or changes nearly every function, and the meaning of none; -Os ignores the alignment.
---Not -fpatchable-function-entry, with which GCC 12 cannot link C++ templates.
hazards.HARMLESS = choice.flag("-falign-functions=256 -fno-omit-frame-pointer")

local MULTIPLY_ADD = "double f(double a, double b, double c) { return a * b + c; }"
local COMPLEX_PRODUCT =
  "void f(double *restrict r, double *a, double *b) { r[0] = a[0]*b[0] - a[1]*b[1]; r[1] = a[0]*b[1] + a[1]*b[0]; }"
local COMPLEX_NAMES =
  { "_Complex", "complex%s*<", "double complex", "float complex", "%f[%w]imag%f[%W]", "[.>]im%f[%W]", "complex%s*[(*]" }
---Options of objcopy that edit an object's symbols.
local SYMBOL_EDITS = { "%-%-redefine%-sym", "%-%-localize%-", "%-%-weaken", "%-%-keep%-global", "%-%-prefix%-sym" }

---@param project peak.Project
---@param role "source"|"makefile"
---@param patterns string[]
---@return string? # the first such file that has one of them
local function file_with(project, role, patterns)
  for _, entry in ipairs(project.trees.survey.entries) do
    local content = entry.role == role and files.read(project.trees.snapshot.root .. "/" .. entry.path) or ""
    for _, pattern in ipairs(patterns) do
      if content:find(pattern) then
        return entry.path
      end
    end
  end
end

---@param project peak.Project
---@param patterns string[]
---@return string? # the first argument of a link that matches one
local function link_with(project, patterns)
  for _, step in ipairs(project.steps) do
    local line = step.link and " " .. table.concat(step.arguments, " ") .. " " or ""
    for _, pattern in ipairs(patterns) do
      if line:find(pattern) then
        return line:match(pattern):match("%S.*%S")
      end
    end
  end
end

---@param compiler peak.Compiler
---@param source string C
---@param flags string
---@return boolean # whether it compiles to a fused multiply and add
local function fuses(compiler, source, flags)
  local argv = tablex.insertvalues({ compiler.path, "-O3", "-S", "-o", "-", "-x", "c", "-" }, assert(text.split(flags)))
  return compiler:ask(argv, source).stdout:find("%s[vx]?[fs]n?m[as][du][db]") ~= nil
end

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
      local lazy = not link_with(project, { "%-z[ ,]?now" })
        and link_with(project, { " %-shared ", "%-z[ ,]?lazy", "%-%-unresolved%-symbols", "%-%-warn%-unresolved" })
      return lazy and ("what is linked with %s may rely on lazy binding"):format(lazy) or nil
    end,
  },
  {
    trait = "hides_code",
    exposure = function(project)
      local wraps, edits = link_with(project, { "%-%-wrap%f[%W]" }), file_with(project, "makefile", SYMBOL_EDITS)
      local versions = link_with(project, { " %-shared " })
        and not file_with(project, "source", { "symver_*%s*%(" })
        and file_with(project, "source", { '"%s*%.symver' })
      return (wraps and "it defeats the linker's --wrap")
        or (edits and ("objcopy, in %s, could not edit the objects' symbols"):format(edits))
        or (versions and ("it drops the symbol versions of %s"):format(versions))
        or nil
    end,
  },
  {
    trait = "hides_code",
    companion = "-ffat-lto-objects",
    exposure = function(project)
      return project.makes_archives and "no other compiler could link the project's archives" or nil
    end,
  },
  {
    trait = "adds_fma",
    companion = "-mno-fma -mno-avx512f",
    exposure = function(project, compiler, flag)
      -- Without -ffp-contract=off, the user has allowed other rounding.
      local exposed = flag:find("-ffp-contract=off", 1, true) and fuses(compiler, COMPLEX_PRODUCT, flag)
      return exposed and file_with(project, "source", COMPLEX_NAMES) and "complex products would round otherwise" or nil
    end,
  },
}

---@param made peak.Choice not yet in any candidate
---@param project peak.Project
---@param compiler peak.Compiler
---@return string? # a danger that no companion removes
---@return boolean? silent
local function make_safe(made, project, compiler)
  for _, hazard in ipairs(HAZARDS) do
    local has_companion = hazard.companion and made.id:find(hazard.companion, 1, true)
    local danger = made.traits[hazard.trait] and not has_companion and hazard.exposure(project, compiler, made.id)
    local joined = danger and hazard.companion and made.id .. " " .. hazard.companion
    if joined and compiler:accepts({ joined }) then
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

---Where the project's own build fuses, any flag can move a contraction, and no companion keeps them in place.
---@param project peak.Project
---@param compiler peak.Compiler
function hazards.note_contraction(project, compiler)
  local own = tablex.filter(text.keys(compiler.own), function(flag)
    local traits = options.traits(flag:match("%S*"))
    return traits.adds_fma
      or traits.floating_point
      or traits.target
      or flag:match("^%-std=c%d")
      or flag:match("^%-mno%-")
  end)
  if fuses(compiler, MULTIPLY_ADD, table.concat(own, " ")) and file_with(project, "source", { "double", "float" }) then
    progress.note(
      "this build fuses multiply and add, so tuned flags may change the last digits on other inputs. "
        .. "To rule that out, add -ffp-contract=off to the project's own flags."
    )
  end
end

return hazards
