-- Another installed GCC or Clang in the place of the project's.
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local commands = require("peak.toolchain.commands")
local factor = require("peak.toolchain.factor")
local files = require("peak.files")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")

---The weight and the prior of a compiler that has a newer one of its family beside it.
local OLDER, OLDER_PRIOR = 2, { mean = -0.04, deviation = 0.03 }

---@param project peak.Project
---@return string? # why the compiler must stay
local function obstacle(project)
  local given = commands.given(project)
  return given and ("you gave %s, and it stands"):format(given)
end

---@param compiler peak.Compiler
---@return number?
local function major(compiler)
  return tonumber(compiler.version:match("%d+"))
end

---@param project peak.Project
---@return string[] # names with a version first, since those mean the same on another machine
local function on_path(project)
  local versioned, plain = {}, {}
  for folder in (project.make.call.run_env.PATH or ""):gmatch("[^:]+") do
    for _, name in ipairs(files.list(folder)) do
      local family, version = name:match("^(%l+)%-?([%d.]*)$")
      if family == "gcc" or family == "clang" then
        (version == "" and plain or versioned)[name] = true
      end
    end
  end
  return tablex.insertvalues(text.keys(versioned), text.keys(plain))
end

---@param own peak.Compiler
---@param project peak.Project
---@return {command: string, compiler: peak.Compiler}[] # one of each major version; the other family's newest first
local function rivals(own, project)
  local found, seen = {}, { [own:identity()] = true }
  for _, command in ipairs(own.listed or on_path(project)) do
    local other = own:named(command)
    if other and other.arch == own.arch and not seen[other:identity()] then
      seen[other:identity()] = true
      table.insert(found, { command = command, compiler = other })
    elseif own.listed and not (other and other.arch == own.arch) then
      local format =
        "%s of PEAK_COMPILERS is not tried: it is no installed GCC or Clang for %s and this project's languages"
      progress.note(format, command, own.arch)
    end
  end
  table.sort(found, function(a, b)
    if a.compiler.family ~= b.compiler.family then
      return b.compiler.family == own.family
    end
    return major(a.compiler) > major(b.compiler)
  end)
  return found
end

---@type peak.Lever
return {
  names = { "compiler" },
  prior = function()
    return { mean = -0.01, deviation = 0.06 }
  end,
  offer = function(_, _, compiler, project)
    local own, factors, families = compiler:under(candidate.NONE), {}, {}
    local problem = obstacle(project)
    if problem then
      return nil, problem
    end
    for i, rival in ipairs(rivals(own, project)) do
      local family = rival.compiler.family
      local is_older = family == own.family and major(rival.compiler) < major(own)
      local weight = (families[family] or is_older) and not own.listed and OLDER or factor.STRONG
      local about = ("compiles with %s %s"):format(family, rival.compiler.version)
      local fields = { prior = weight == OLDER and OLDER_PRIOR or nil }
      factors[i], families[family] =
        factor.new(choice.valued("compiler", rival.command), "compiler", weight, about, fields), true
    end
    if #factors == 0 then
      return nil, "no other GCC or Clang is " .. (own.listed and "in PEAK_COMPILERS" or "on PATH")
    end
    return factors
  end,
  needed = function(subject)
    return candidate.having(subject, "switches_compiler") and "compiler"
  end,
  requires = function(subject)
    local switch = candidate.at(subject, nil, "compiler")
    return switch and ("%s, which runs in the place of the project's compiler unless you give CC"):format(switch.value)
  end,
}
