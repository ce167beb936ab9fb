-- Brings the code of the run-time libraries within the compiler's reach, and shortens the calls between libraries.
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local inventory = require("peak.toolchain.inventory")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")

---On this word, wrapper/runtime.sh has libstdc++ leave its strings to be instantiated in the project's code.
local OWN_STRINGS = "-DPEAK_OWN_STRINGS"
local WITHIN = "-fno-semantic-interposition -Wl,-Bsymbolic-functions"
---Each with the part that it usually saves of the time that is spent in it.
local RUN_TIMES = {
  { name = "libstdc++", file = "^libstdc%+%+", saves = 0.1 },
  { name = "libgfortran", file = "^libgfortran", saves = 0.02 },
}
local STRINGS_SAVE = 0.25

---@param flag string
---@param group string
---@param mean number the gain to expect
---@param about string
---@return peak.Factor
local function offered(flag, group, mean, about)
  return factor.new(flag, group, factor.STRONG, about, { prior = { mean = mean, deviation = 0.015 + mean } })
end

---The macro is internal to libstdc++, so peak looks whether this version still has it.
---@param compiler peak.Compiler
---@return boolean
local function can_own_strings(compiler)
  local source = "#include <bits/c++config.h>\n#undef _GLIBCXX_EXTERN_TEMPLATE\n#define _GLIBCXX_EXTERN_TEMPLATE -1\n"
    .. "#include <string>\nvoid grow(std::string &text) { text.append(text); }\n"
  for _, driver in ipairs(compiler.drivers) do
    if driver.language == "c++" and not compiler.own["-stdlib=libc++"] then
      return compiler:ask({ driver.path, "-x", "c++", "-S", "-o", "-", "-" }, source).stdout:find("_M_mutate%w*:")
        ~= nil
    end
  end
  return false
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param pattern string for the name of a run-time library's file
---@return string? # a library that needs it, among those that the project makes or loads, however indirectly
local function library_needing(project, compiler, pattern)
  local waiting, seen = tablex.copy(inventory.of(project).linked), {}
  tablex.insertvalues(waiting, inventory.read(project.base.root, inventory.libraries(project, compiler), true))
  for _, file in ipairs(waiting) do
    for _, name in ipairs(file.kind == "library" and file.needed or {}) do
      if name:find(pattern) then
        return path.basename(file.path)
      elseif not seen[name] and not name:match("^lib[cm]%.so") and not name:match("^ld%-") then
        seen[name] = compiler:ask({ compiler.path, "-print-file-name=" .. name }).stdout:match("[^\n]*")
        tablex.insertvalues(waiting, inventory.read(project.base.root, { seen[name] }, true))
      end
    end
  end
end

---@param project peak.Project
---@param run_time {file: string}
---@return boolean
local function is_loaded(project, run_time)
  return tablex.find_if(inventory.of(project).linked, function(file)
    return inventory.first(file.needed, { run_time.file })
  end) ~= nil
end

---A process with two copies of a run-time library has two sets of streams, units and handlers.
---@param project peak.Project
---@param compiler peak.Compiler
---@param run_time {name: string, file: string}
---@return string? # why it must stay shared
local function must_share(project, compiler, run_time)
  for _, file in ipairs(inventory.of(project).linked) do
    if inventory.first(file.imports, { "^dlm?open$" }) then
      return file.path .. " may load plugins"
    end
  end
  local library = library_needing(project, compiler, run_time.file)
  if library then
    return library .. " needs it too"
  elseif not compiler:accepts({ "-static-" .. run_time.name }, true) then
    return "its static version is not installed"
  end
end

---@param project peak.Project
---@return string? # why a library's calls of its own functions must still go through the loader
local function must_interpose(project)
  local called = {}
  for _, file in ipairs(inventory.of(project).linked) do
    if file.kind == "program" and not tablex.find(file.hardening, "pie") then
      return file.path .. " is not position-independent, so a function would have two addresses"
    end
  end
  local linked = inventory.read(project.base.root, project.products)
  for _, file in ipairs(linked) do
    for _, name in ipairs(file.overridable) do
      called[name] = file.path
    end
  end
  for _, file in ipairs(linked) do
    for _, name in ipairs(file.exports) do
      local library = called[name:match("^[^@]*")]
      if library and library ~= file.path then
        return ("%s overrides %s"):format(file.path, name)
      end
    end
  end
  local replaceable = inventory.first(text.keys(called), { "^[mc]alloc$", "^free$", "^_Z[nd][wal]" })
  return replaceable and ("%s defines %s"):format(called[replaceable], replaceable)
    or not next(called) and "no shared library calls its own functions through the loader"
    or nil
end

---@param project peak.Project
---@return string[] # the libraries that the project's links name; a link with any other may load a second run time
local function known_libraries(project)
  local names = { ["-lm"] = true }
  for _, step in ipairs(inventory.of(project).steps) do
    for _, flag in ipairs(step.link and options.group(step.arguments) or {}) do
      local name = flag:match("^%-l[%w_.+-]+$") or flag:match("^[^-]") and flag:match("[%w_.+-]+%.so[.%d]*$")
      tablex.update(names, tablex.makeset({ name }))
    end
  end
  return text.keys(names)
end

---@type peak.Lever
return {
  names = { "runtime" },
  offer = function(_, _, compiler, project, heat)
    local factors, reasons = {}, {}
    for _, run_time in ipairs(RUN_TIMES) do
      local share = factor.share_in(heat, run_time.file)
      if run_time.name == "libstdc++" and share ~= 0 and can_own_strings(compiler) then
        local about = "instantiates std::string in the project's own code, where it can be inlined"
        table.insert(factors, offered(OWN_STRINGS, "strings", STRINGS_SAVE * (share or 0), about))
      end
      local is_there = share ~= 0 and is_loaded(project, run_time)
      local reason = is_there and must_share(project, compiler, run_time)
      if reason then
        table.insert(reasons, ("%s stays shared, since %s"):format(run_time.name, reason))
      elseif is_there then
        local flag, about = "-static-" .. run_time.name, ("links %s into the programs"):format(run_time.name)
        table.insert(factors, offered(flag, flag, run_time.saves * (share or 0), about))
      end
    end
    local loads_library = tablex.find_if(inventory.of(project).linked, function(file)
      return file.kind == "library" and (not heat or tablex.find(heat.used, file.path))
    end)
    if loads_library and not compiler:own_with("binds_locally") then
      local reason = must_interpose(project)
      if reason then
        table.insert(reasons, "calls within libraries stay as they are, since " .. reason)
      else
        table.insert(factors, offered(WITHIN, "within", 0.02, "makes a shared library call its own functions directly"))
      end
    end
    local outside = factor.share_in(heat, "^lib.*%.so")
    if (outside ~= 0 or loads_library) and not compiler.own["-fplt"] and not compiler.own["-fno-plt"] then
      local direct = offered("-fno-plt", "plt", 0.04 * (outside or 0), "calls shared libraries without stubs")
      direct.on.traits.keeps_profile = true
      table.insert(factors, direct)
    end
    if not factors[1] then
      return nil, reasons[1] or "the workloads spend next to no time in shared libraries"
    end
    for _, why in ipairs(reasons) do
      progress.note("%s", why)
    end
    return factors
  end,
  needed = function(subject)
    local has_own = candidate.having(subject, "copies_run_time") or candidate.having(subject, "binds_locally")
    return (has_own or tablex.find(candidate.words(subject), OWN_STRINGS)) and "runtime" or nil
  end,
  safeguards = function(subject, project)
    return candidate.having(subject, "copies_run_time") and { safe_static = known_libraries(project) }
  end,
  caution = function(subject)
    local words, copied, sentences = tablex.makeset(candidate.words(subject)), {}, {}
    for _, run_time in ipairs(RUN_TIMES) do
      if words["-static-" .. run_time.name] then
        table.insert(copied, run_time.name)
      end
    end
    if words[OWN_STRINGS] and not words["-static-libstdc++"] then
      table.insert(copied, "libstdc++'s strings")
    end
    if copied[1] then
      local format = "the programs hold their own copy of %s: a security update reaches it only when they are rebuilt."
      table.insert(sentences, format:format(table.concat(copied, " and ")))
    end
    if candidate.having(subject, "binds_locally") then
      table.insert(sentences, "A library's calls of its own functions can no longer be overridden, as by LD_PRELOAD.")
    end
    return sentences[1] and table.concat(sentences, " ")
  end,
}
