-- Another allocator, linked into programs. A library must leave that decision to the program that loads it.
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local commands = require("peak.toolchain.commands")
local factor = require("peak.toolchain.factor")
local tablex = require("pl.tablex")
local text = require("peak.text")

local ALLOCATORS = { "mimalloc", "jemalloc" }
---It may come before any object that calls it, where the linker would drop it as not needed.
local LINK = "-Wl,--push-state,--no-as-needed,-l%s,--pop-state"
---With less of the time in allocation, no gain could be shown.
local LEAST_SHARE = 0.02

---@param subject peak.Candidate
---@return string?
local function allocator_of(subject)
  return (candidate.at(subject, nil, "malloc") or {}).value --[[@as string?]]
end

---@param compiler peak.Compiler
---@param name string
---@return boolean
local function is_installed(compiler, name)
  return compiler:accepts({ LINK:format(name) }, true)
end

---The C library's inner functions seldom have names, so all of it counts, as do the kernel's page faults.
---@param heat peak.Heat
---@return number # the most that allocation can take of the time
local function allocation_share(heat)
  local share = 1 - heat.own_share
  for _, place in ipairs(heat.elsewhere or {}) do
    local is_other = place.name:match("^lib.*%.so")
      and not place.name:match("^libc[.+-]")
      and not place.name:match("^libstdc")
    share = share - (is_other and place.share or 0)
  end
  return share
end

---@param compiler peak.Compiler
---@param project peak.Project
---@param heat peak.Heat?
---@return string? # why no allocator can help
local function obstacle(compiler, project, heat)
  local own = compiler:own_with("sanitizer")
  for _, flag in ipairs(text.keys(compiler.own)) do
    own = own or flag:match("^%-l.*malloc.*")
  end
  if own then
    return "the project chooses its own with " .. own
  elseif not tablex.find_if(project.steps, commands.links_program) then
    return "the build links no program that loads the C library"
  elseif heat and heat.functions[1] and allocation_share(heat) < LEAST_SHARE then
    return ("under %.0f%% of the time is spent in allocation"):format(100 * LEAST_SHARE)
  end
end

---@type peak.Lever
return {
  names = { "malloc" },
  advised = 1,
  builds = 0.2,
  offer = function(_, _, compiler, project, heat)
    local problem, factors = obstacle(compiler, project, heat), {}
    if problem then
      return nil, problem
    end
    for _, name in ipairs(ALLOCATORS) do
      if is_installed(compiler, name) then
        table.insert(factors, factor.new(choice.valued("malloc", name), "malloc", factor.STRONG, "replaces malloc"))
      end
    end
    if #factors == 0 then
      return nil, "no allocator is installed (packages libmimalloc-dev and libjemalloc-dev)"
    end
    return factors
  end,
  needed = function(subject)
    return allocator_of(subject) and "malloc"
  end,
  requires = function(subject)
    local name = allocator_of(subject)
    return name and ("lib%s where the programs run; a machine without it builds without it"):format(name)
  end,
  unmet = function(subject, compiler)
    local name = allocator_of(subject)
    if name and not is_installed(compiler, name) then
      return ("lib%s is not installed (package lib%s-dev)"):format(name, name)
    end
  end,
}
