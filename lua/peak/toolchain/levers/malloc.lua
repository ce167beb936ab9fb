-- Another allocator, linked into programs, and perhaps told to back the heap with huge pages. A library must leave
-- that decision to the program that loads it.
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local commands = require("peak.toolchain.commands")
local factor = require("peak.toolchain.factor")
local files = require("peak.files")
local inventory = require("peak.toolchain.inventory")
local machine = require("peak.machine")
local path = require("pl.path")
local tablex = require("pl.tablex")
local text = require("peak.text")

---Each with the part that it usually saves of the time that may be allocation.
local ALLOCATORS = { { name = "mimalloc", saves = 0.3 }, { name = "jemalloc", saves = 0.15 } }
---It may come before any object that calls it, where the linker would drop it as not needed.
local LINK = "-Wl,--push-state,--no-as-needed,-l%s,--pop-state"
---With less of the time in allocation, no gain could be shown.
local LEAST_SHARE = 0.02
---Ends the name of an allocator that asks for huge pages.
local HUGE = "+hugepages"
local HUGE_SETTING = "/sys/kernel/mm/transparent_hugepage/enabled"
---A workload with fewer page faults touches under 16 MiB, which the TLB nearly covers with small pages.
local LEAST_FAULTS = 4096
---What a page fault costs, with the TLB misses that a page brings later.
local FAULT_S = 2e-6
---Huge pages are refused if peak memory grows by more than this share and this much as well.
local MOST_GROWTH, FREE_GROWTH_KB = 0.25, 16 << 10
local ALLOCATING = { "^[mc]alloc$", "^realloc$", "^free$", "^memalign$", "^posix_memalign$", "^aligned_alloc$" }
---Functions whose callers rely on the C library's own allocator, and how.
local RELIANCES = {
  {
    names = { "^mallinfo2?$", "^malloc_info$", "^malloc_stats$", "^mtrace$", "^mcheck", "^mprobe$", "^__%l+_hook$" },
    how = "which reports on the C library's allocator alone",
  },
  {
    names = { "^__libc_[mc]alloc$", "^__libc_realloc$", "^__libc_free$", "^__libc_memalign$", "^pvalloc$" },
    how = "whose blocks another allocator cannot free",
  },
  { names = { "^dlmopen$" }, how = "whose plugins would keep the C library's allocator" },
  { names = { "^seccomp_load$" }, how = "whose filter may forbid another allocator's system calls" },
}

---@param subject peak.Candidate
---@return string? name of the library
---@return boolean? huge it asks for huge pages
local function allocator_of(subject)
  local value = (candidate.at(subject, nil, "malloc") or {}).value --[[@as string?]]
  return value and value:match("^[^+]*"), value and value:sub(-#HUGE) == HUGE
end

---@return string # always, madvise or never
local function huge_setting()
  return (files.read(machine.root .. HUGE_SETTING) or ""):match("%[(%l+)%]") or "never"
end

---@param heat peak.Heat?
---@return number? # the share of the time that huge pages may save; nil if they cannot help
local function paging_share(heat)
  local faults = heat and (heat.faults or { count = 0 })
  if huge_setting() == "never" or (faults and faults.count < LEAST_FAULTS) then
    return nil
  end
  return faults and math.min(0.3, faults.per_s * FAULT_S) or 0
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

---Looks at all that the project builds, whichever program loads it, and at the libraries that it links to.
---@param compiler peak.Compiler
---@param project peak.Project
---@return string? # why the allocator must stay
local function reliance(compiler, project)
  local stock = inventory.of(project)
  local own = tablex.insertvalues(tablex.copy(stock.units), stock.linked)
  local libraries = inventory.read(project.base.root, inventory.libraries(project, compiler), true)
  for _, file in ipairs(tablex.insertvalues(tablex.copy(own), libraries)) do
    local defined = inventory.first(file.exports, ALLOCATING)
    if defined then
      return ("%s defines %s itself"):format(file.source and file.source.path or path.basename(file.path), defined)
    end
  end
  for _, file in ipairs(own) do
    for _, row in ipairs(RELIANCES) do
      local called = inventory.first(file.imports, row.names)
      if called then
        return ("%s uses %s, %s"):format(file.source and file.source.path or file.path, called, row.how)
      end
    end
  end
  local deep = inventory.file_with(project, "source", { "RTLD_DEEPBIND" })
  return deep and ("%s uses RTLD_DEEPBIND, whose plugins would keep the C library's allocator"):format(deep)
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
  elseif heat and heat.functions[1] and allocation_share(heat) < LEAST_SHARE and not paging_share(heat) then
    return ("under %.0f%% of the time is spent in allocation"):format(100 * LEAST_SHARE)
  end
  return reliance(compiler, project)
end

---An allocator has its own `operator new`, which a library or a plugin would get too.
---@param project peak.Project
---@param compiler peak.Compiler
---@return boolean
local function may_run_cxx(project, compiler)
  local loads = tablex.find_if(inventory.of(project).linked, function(file)
    return tablex.find(file.imports, "dlopen") or inventory.first(file.needed, { "c%+%+" })
  end)
  local others = tablex.find_if(inventory.libraries(project, compiler), function(library)
    return not project.built[files.within(library, project.base.root)]
  end)
  return (compiler.languages["c++"] or loads or others) ~= nil
end

---@type peak.Lever
return {
  names = { "malloc" },
  offer = function(_, _, compiler, project, heat)
    local problem, factors = obstacle(compiler, project, heat), {}
    if problem then
      return nil, problem
    end
    local allocating, paging = heat and allocation_share(heat) or 0, paging_share(heat)
    for _, allocator in ipairs(ALLOCATORS) do
      ---@param value string
      ---@param mean number
      ---@param about string
      local function offer(value, mean, about)
        local fields = { prior = { mean = mean, deviation = 0.02 + mean } }
        table.insert(factors, factor.new(choice.valued("malloc", value), "malloc", factor.STRONG, about, fields))
      end
      if is_installed(compiler, allocator.name) then
        offer(allocator.name, allocator.saves * allocating, "replaces malloc")
        if paging then
          offer(allocator.name .. HUGE, allocator.saves * allocating + paging, "replaces malloc, and uses huge pages")
        end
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
  safeguards = function(subject, project, compiler)
    return allocator_of(subject) and may_run_cxx(project, compiler) and { safe_malloc = { "c++" } } or nil
  end,
  requires = function(subject)
    local name = allocator_of(subject)
    return name and ("lib%s where the programs run; a machine without it builds without it"):format(name)
  end,
  caution = function(subject)
    local format = "the gain from huge pages was measured with '%s' in %s. With 'never' it is lost, and with "
      .. "'always' the project's own build has part of it."
    return select(2, allocator_of(subject)) and format:format(huge_setting(), HUGE_SETTING) or nil
  end,
  overspends = function(subject, before_kb, after_kb)
    if
      select(2, allocator_of(subject)) and after_kb - before_kb > math.max(FREE_GROWTH_KB, MOST_GROWTH * before_kb)
    then
      return ("peak memory rises from %d MiB to %d MiB"):format(before_kb // 1024, after_kb // 1024)
    end
  end,
  unmet = function(subject, compiler)
    local name, huge = allocator_of(subject)
    if name and not is_installed(compiler, name) then
      return ("lib%s is not installed (package lib%s-dev)"):format(name, name)
    elseif huge and huge_setting() == "never" then
      return ("huge pages are turned off in %s"):format(HUGE_SETTING)
    end
  end,
}
