-- How a fragment tells one language's commands from another's. Fortran appears only in the fragment of a
-- project that has some.
local candidate = require("peak.toolchain.candidate")
local languages = require("peak.toolchain.languages")
local options = require("peak.toolchain.options")
local tablex = require("pl.tablex")
local text = require("peak.text")

local sources = {}

---@param project peak.Project
---@return string[] # the suffixes of its Fortran sources
---@return boolean # whether it has others
local function fortran_suffixes(project)
  local found, others = {}, false
  for _, source in ipairs(project.sources) do
    if (languages.of(source.key) or {}).fortran then
      found[source.key:match("%.[^.]*$")] = true
    else
      others = true
    end
  end
  return text.keys(found), others
end

---@param project peak.Project
---@return string # make patterns for the sources that get flags
function sources.tuned(project)
  local suffixes = {}
  for _, language in ipairs(languages.all) do
    if language.compiled and not language.fortran then
      tablex.insertvalues(suffixes, language.suffixes)
    end
  end
  return "%" .. table.concat(tablex.insertvalues(suffixes, (fortran_suffixes(project))), " %")
end

---@param project peak.Project
---@return string # make patterns for those that recipes may compile with the same variables, but that get none
function sources.foreign(project)
  return fortran_suffixes(project)[1] and "%.s %.S %.asm %.cu" or "%.s %.S %.asm %.f %.f90 %.F %.F90 %.cu"
end

---@class peak.Unfit the words of a result that some of the project's commands must not get
---@field suffixes string[] of its Fortran
---@field for_fortran string[]
---@field for_others string[]

---@param project peak.Project
---@param subjects peak.Candidate[]
---@return peak.Unfit? # nil if there are none
function sources.unfit(project, subjects)
  local suffixes, others = fortran_suffixes(project)
  local for_fortran, for_others = {}, {}
  for _, subject in ipairs(subjects) do
    for _, word in ipairs(candidate.words(subject)) do
      for_fortran[word] = options.traits(word).not_fortran
      for_others[word] = others and options.traits(word).fortran or nil
    end
  end
  if suffixes[1] and (next(for_fortran) or next(for_others)) then
    return { suffixes = suffixes, for_fortran = text.keys(for_fortran), for_others = text.keys(for_others) }
  end
end

---@param unfit peak.Unfit
---@return string # a make variable that holds those for the command at hand
function sources.unfit_variable(unfit)
  return ("_peak.unfit = $(if $(filter %%%s,$< $^),%s,%s)"):format(
    table.concat(unfit.suffixes, " %"),
    table.concat(unfit.for_fortran, " "),
    table.concat(unfit.for_others, " ")
  )
end

---@param unfit peak.Unfit
---@return string # lines of the shim that take them off its arguments
function sources.unfit_script(unfit)
  return ([[

  unfit='%s'; for word; do case $$word in (*%s) unfit='%s';; esac; done
  for word; do shift; case " $$unfit " in (*" $${word:--} "*) ;; (*) set -- "$$@" "$$word";; esac; done
  ]]):format(
    table.concat(unfit.for_others, " "),
    table.concat(unfit.suffixes, "|*"),
    table.concat(unfit.for_fortran, " ")
  )
end

return sources
