-- Holds the programs, libraries and archives of a tuned build against the plain ones, as other code meets them.
local candidate = require("peak.toolchain.candidate")
local inventory = require("peak.toolchain.inventory")
local remarks = require("peak.toolchain.remarks")
local tablex = require("pl.tablex")
local text = require("peak.text")

local interface = {}

---@class peak.Scrutiny what the rules need to know of a candidate
---@field has fun(trait: string): boolean
---@field own_family string
---@field own_sections table<string, true> those that the project's objects have

---@param before string[]
---@param now string[]
---@return string[] # those of `before` that are not there now
local function missing(before, now)
  return text.keys(tablex.difference(tablex.makeset(before), tablex.makeset(now)))
end

---@param symbols string[]
---@return (string|false)[] # for each instance of a template of the project's, the name without any arguments
local function templates_of(symbols)
  return tablex.imap(function(name)
    local bare = name:gsub("%b<>", ""):gsub("%[abi:[%w_]+%]", "")
    return name:find("<", 1, true) and not bare:find("std::", 1, true) and not bare:find("__gnu_cxx::") and bare
      or false
  end, symbols[1] and remarks.names(symbols) or {})
end

---@param before string[]
---@param now string[]
---@return string[] # the instances that are gone, where the same template has a new one
local function renamed(before, now)
  local gone, has_new, found = missing(before, now), tablex.makeset(templates_of(missing(now, before))), {}
  for i, template in ipairs(templates_of(gone)) do
    if template and has_new[template] then
      table.insert(found, gone[i])
    end
  end
  return found
end

---@param file peak.Linkage
---@return string[] # compilers differ in what they turn on unasked
local function protections(file)
  local found = tablex.copy(file.hardening)
  if inventory.first(file.imports, { "^__stack_chk_fail" }) then
    table.insert(found, "stack protector")
  end
  if inventory.first(file.imports, { "^__%l+_chk$" }) then
    table.insert(found, "_FORTIFY_SOURCE")
  end
  return found
end

---@param file peak.Linkage
---@return boolean
local function has_clients(file)
  return file.kind ~= "program" or tablex.find(file.exports, "main") ~= nil
end

---Each rule gives the names that differ, and `says` what that means, of a file and the first name.
---@type {says: string, find: fun(before: peak.Linkage, now: peak.Linkage, it: peak.Scrutiny): string[]?}[]
local RULES = {
  {
    says = "%s holds %s, which no other compiler can link",
    find = function(before, now)
      return now.kind == "archive" and now.bytecode and not before.bytecode and { "bytecode" } or nil
    end,
  },
  {
    -- Unless it is linked with -rdynamic, a program exports only what its libraries ask for.
    says = "%s no longer exports the symbol %s",
    find = function(before, now, it)
      if has_clients(before) or not it.has("copies_run_time") then
        return missing(before.exports, tablex.insertvalues(tablex.copy(now.exports), now.copies))
      end
    end,
  },
  {
    -- Copies of inline functions come and go with inlining, and a client makes its own. Every compiler keeps the
    -- templates that a source asks for by name, but another may spell their symbols differently.
    says = "%s no longer exports the weak symbol %s",
    find = function(before, now, it)
      if it.has("switches_compiler") and has_clients(before) then
        return renamed(before.copies, tablex.insertvalues(tablex.copy(now.copies), now.exports))
      end
    end,
  },
  {
    -- Link-time optimisation keeps one copy of each weak C++ symbol and makes it strong, so that it looks new.
    says = "%s also exports the symbol %s",
    find = function(before, now, it)
      return tablex.filter(missing(now.exports, before.exports), function(name)
        return now.kind == "library" and not (it.has("relinks_whole") and name:find("^_Z"))
      end)
    end,
  },
  {
    -- Within one file, Clang promises no such thing. GCC keeps the promise when it links too, but there it drops unused
    -- functions, and their calls go with them.
    says = "%s no longer lets a client override %s",
    find = function(before, now, it)
      local is_promised = it.own_family == "gcc" or it.has("relinks_whole")
      local is_gcc_link = it.own_family == "gcc" and it.has("relinks_whole") and not it.has("switches_compiler")
      if is_promised and not is_gcc_link and not it.has("binds_locally") then
        return missing(before.overridable, now.overridable)
      end
    end,
  },
  {
    says = "%s loses its section %s",
    find = function(before, now, it)
      return tablex.filter(missing(before.sections, now.sections), function(name)
        return it.own_sections[name]
      end)
    end,
  },
  {
    says = "%s loses its hardening: %s",
    find = function(before, now, it)
      if it.has("switches_compiler") or it.has("copies_run_time") or it.has("binds_locally") then
        return missing(protections(before), protections(now))
      end
    end,
  },
  {
    says = "%s gains %s, which would change the arithmetic of any process that loads it",
    find = function(before, now, it)
      local gains = now.kind == "library" and now.constructors > before.constructors
      return gains and it.has("flushes_to_zero") and not it.has("switches_compiler") and { "a constructor" } or nil
    end,
  },
}

---@param plain table<string, peak.Linkage> by path
---@param tree peak.Tree in which `subject` is built
---@param subject peak.Candidate
---@param own peak.Compiler
---@return string? difference
---@return string[] libraries that it needs at run time, and that the plain build does not
function interface.compare(plain, tree, subject, own)
  local it, found, needed_before, needed_now = { own_family = own.family, own_sections = {} }, {}, {}, {}
  function it.has(trait)
    return candidate.having(subject, trait) ~= nil
  end
  for _, unit in ipairs(inventory.of(own.project).units) do
    tablex.update(it.own_sections, tablex.makeset(unit.sections))
  end
  for _, file in ipairs(inventory.read(tree.root, text.keys(plain))) do
    found[file.path] = file
  end
  for _, name in ipairs(text.keys(plain)) do
    if not found[name] then
      return name .. " is no longer built", {}
    end
    for _, rule in ipairs(RULES) do
      local first = (rule.find(plain[name], found[name], it) or {})[1]
      if first then
        return rule.says:format(name, first), {}
      end
    end
    tablex.insertvalues(needed_before, plain[name].needed)
    tablex.insertvalues(needed_now, found[name].needed)
  end
  return nil,
    tablex.filter(missing(needed_now, needed_before), function(name)
      return not name:match("^ld%-") -- every process has the loader
    end)
end

return interface
