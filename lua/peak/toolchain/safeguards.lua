-- What goes with a candidate so that the program stays the same. Safeguards are no choices: they follow from the
-- project and the candidate, whoever proposed it, and the wrapper's paragraphs apply them.
local candidate = require("peak.toolchain.candidate")
local constructors = require("peak.toolchain.constructors")
local files = require("peak.files")
local inventory = require("peak.toolchain.inventory")
local languages = require("peak.toolchain.languages")
local progress = require("peak.progress")
local rounding = require("peak.toolchain.rounding")
local tablex = require("pl.tablex")
local text = require("peak.text")

local safeguards = {}

local ROUNDING_REMEDY =
  ", and any flag may change the last digits. To tune them, set PEAK_TOLERANCE or allow fast-math."
local FENV = { "^fe[gs]et%l+$", "^fe%l+except$", "^feupdateenv$", "^_gfortran_ieee_procedure_", "^__ieee_%l+_MOD_" }
local LOOPS_AS_CALLS = { "^mem[cms][poe][yvt]e?$", "^strlen$", "^calloc$" }
---Not `wipe_`, as Fortran spells it, where nothing secret is kept.
local WIPES =
  { "wipe$", "wipe_?%w", "cleanse", "zeroi[sz]e", "memzero", "secure_?zero", "secure_?memset", "explicit_bzero" }
---In a source that was never built, only the text can tell.
local MAY_START_EARLY = { "structor%f[%W]", "section_*%s*%(", "%.symver" }
---Signs in a build's own files that some goal, built or not, hands objects to a tool that is no compiler.
local HANDS_ON = {
  "%$[({]AR[)}]",
  "%f[%w]ar%s+%-?%a*[qr]%a*%s",
  "%$[({]LD[)}]",
  "%sld%s+%-r",
  "objcopy",
  "OBJCOPY[)}]",
  "add_library%s*%(",
  "%f[%w_]library%s*%(",
  "static_library%s*%(",
}

---@class peak.Situation
---@field project peak.Project
---@field own peak.Compiler
---@field family string of the compiler that builds the candidate
---@field lto boolean the candidate brings link-time optimisation
---@field switched boolean
---@field fast_math boolean the user or the project has given up exact results
---@field exact boolean and no tolerance is set either

---@param list "imports"|"exports"|"sections"
---@param patterns string[]
---@return fun(units: peak.Object[]): peak.Object[]
local function with_name(list, patterns)
  return function(units)
    return tablex.filter(units, function(unit)
      return inventory.first(unit[list], patterns)
    end)
  end
end

---@param field string as `rounding.examine` sets it
---@return fun(units: peak.Object[]): peak.Object[]
local function marked(field)
  return function(units)
    return tablex.filter(units, function(unit)
      return unit[field]
    end)
  end
end

---@param units peak.Object[]
---@param project peak.Project
---@return peak.Object[]
local function wrapped(units, project)
  local patterns = {}
  for _, step in ipairs(inventory.of(project).steps) do
    local line = step.link and table.concat(step.arguments, ","):gsub("%-Xlinker,", ""):gsub("%-Wl,", "") or ""
    for name in line:gmatch("%-wrap[=,]([%w_]+)") do
      if name:match("^_Z[^nd]") then -- the inventory does not tell which object has a name of C++
        return units
      end
      tablex.insertvalues(patterns, { "^" .. name .. "$", "^__wrap_" .. name .. "$" })
    end
  end
  return tablex.filter(units, function(unit)
    return patterns[1] and (unit.kind ~= "object" or inventory.first(unit.exports, patterns))
  end)
end

---@param units peak.Object[]
---@return peak.Object[]
local function reserving(units)
  return tablex.filter(units, function(unit)
    local is_fortran = (languages.of(unit.source.key) or {}).fortran -- whose -ffixed-form is another matter
    return not is_fortran and inventory.first(unit.step.arguments, { "^%-ffixed%-", "^%-fcall%-[us]" })
  end)
end

---@param units peak.Object[]
---@param project peak.Project
---@return {source: peak.Named}[] # of goals that peak did not build
local function unexamined(units, project)
  local seen, found = {}, {}
  for _, unit in ipairs(units) do
    seen[unit.source.key] = true
  end
  for _, entry in ipairs(units[1] and project.trees.survey.entries or {}) do
    local language = entry.role == "source" and not seen[entry.path] and languages.of(entry.path)
    if language and language.compiled and not language.fortran and entry.path:match("^[%w_./+-]+$") then
      local content = files.read(project.trees.snapshot.root .. "/" .. entry.path) or ""
      if language.name == "c++" or inventory.first({ content }, MAY_START_EARLY) then
        table.insert(found, { source = inventory.named(project, entry.path) })
      end
    end
  end
  return found
end

---@param it peak.Situation
---@return boolean
local function contractions_move(it)
  -- Clang fuses within an expression as it parses, whatever the flags; GCC fuses what its passes leave adjacent.
  return it.exact and (it.own.family == "gcc" or it.switched) and not it.own.own["-ffp-contract=fast"]
end

---@class peak.Exemption sources that are spared link-time optimisation, or all choices
---@field from "lto"|"all"
---@field find fun(units: peak.Object[], project: peak.Project): {source: peak.Named}[]
---@field when? fun(it: peak.Situation): boolean
---@field because string? nil: not worth a note

---@type peak.Exemption[]
local EXEMPTIONS = {
  { from = "lto", find = constructors.ordered, because = "their constructors must run in the order of the link" },
  { from = "lto", find = with_name("sections", { "." }), because = "it would reorder their named sections" },
  { from = "lto", find = with_name("exports", { "@" }), because = "it would drop their symbol versions" },
  { from = "lto", find = with_name("imports", { "@" }), because = "it would drop their symbol versions" },
  { from = "lto", find = wrapped, because = "it would defeat the linker's --wrap" },
  { from = "lto", find = with_name("exports", WIPES), because = "it could remove their wiping of memory" },
  { from = "lto", find = reserving, because = "it would forget the registers that their commands set aside" },
  { from = "lto", find = unexamined },
  {
    from = "all",
    find = with_name("sections", { "." }),
    when = function(it)
      return it.switched or it.own.level == "-O0"
    end,
    because = "the entries of their named sections would change places",
  },
  {
    from = "all",
    find = with_name("exports", LOOPS_AS_CALLS),
    because = "they define functions of the C library, whose loops a compiler may turn into calls of themselves",
  },
  {
    from = "all",
    find = with_name("imports", FENV),
    when = function(it)
      return it.exact
    end,
    because = "they set or test the floating-point state around their arithmetic" .. ROUNDING_REMEDY,
  },
  {
    from = "all",
    find = with_name("imports", { "^_ZGV%l" }),
    when = function(it)
      return it.exact
    end,
    because = "some of their results come from the vector functions of libmvec" .. ROUNDING_REMEDY,
  },
  {
    from = "all",
    find = marked("fuses"),
    when = contractions_move,
    because = "the project's own build fuses multiply and add in them" .. ROUNDING_REMEDY,
  },
  {
    from = "all",
    find = marked("uses_x87"),
    when = function(it)
      return it.exact
    end,
    because = "they keep excess precision in the x87's registers" .. ROUNDING_REMEDY,
  },
}

---@class peak.Exposure what holds for every candidate
---@field examined integer units so far
---@field sources table<peak.Exemption, peak.Named[]>
---@field may_fuse boolean
---@field hands_on_objects boolean to an archive, or to a tool that edits them
---@field has_library boolean a shared one

---@type table<peak.Project, peak.Exposure>
local known = setmetatable({}, { __mode = "k" })

---Looks at the objects that are new in the inventory, while their files are there.
---@param project peak.Project
---@param own peak.Compiler
---@return peak.Exposure
function safeguards.examine(project, own)
  local stock = inventory.of(project)
  local before = known[project]
  if before and before.examined == #stock.units then
    return before
  end
  rounding.examine(tablex.sub(stock.units, (before and before.examined or 0) + 1), own)
  local found = { examined = #stock.units, sources = {}, may_fuse = marked("may_fuse")(stock.units)[1] ~= nil }
  for _, exemption in ipairs(EXEMPTIONS) do
    found.sources[exemption] = tablex.imap(function(unit)
      return unit.source
    end, exemption.find(stock.units, project))
  end
  found.hands_on_objects = inventory.file_with(project, "makefile", HANDS_ON) ~= nil
  found.has_library = tablex.find_if(stock.linked, function(file)
    return file.kind == "library"
  end) ~= nil
  known[project] = found
  return found
end

---@param project peak.Project
---@param own peak.Compiler
---@param subject peak.Candidate
---@return peak.Situation
local function situation_of(project, own, subject)
  local fast_math = project.allow["fast-math"]
    or candidate.having(subject, "flushes_to_zero")
    or own:own_with("flushes_to_zero")
  return {
    project = project,
    own = own,
    family = own:under(subject).family,
    lto = candidate.having(subject, "relinks_whole") ~= nil and not own:own_with("relinks_whole"),
    switched = candidate.having(subject, "switches_compiler") ~= nil,
    fast_math = fast_math and true or false,
    exact = not fast_math and not project.has_tolerance,
  }
end

---@param it peak.Situation
---@return fun(): peak.Exemption?, peak.Named[] # those that apply, each with its sources
local function exemptions(it)
  local found = safeguards.examine(it.project, it.own)
  return coroutine.wrap(function()
    for _, exemption in ipairs(EXEMPTIONS) do
      local applies = (exemption.from == "all" or it.lto) and (not exemption.when or exemption.when(it))
      if applies and found.sources[exemption][1] then
        coroutine.yield(exemption, found.sources[exemption])
      end
    end
  end)
end

---@class peak.Safeguards
---@field flags string[] for each command that gets a choice
---@field fortran string[] likewise, where it compiles Fortran
---@field lto peak.Named[] sources that stay out of link-time optimisation
---@field all peak.Named[] sources that get no choice
---@field twins boolean objects hold plain code, and links take their bytecode from elsewhere

---@param project peak.Project
---@param own peak.Compiler
---@param subject peak.Candidate
---@return peak.Safeguards
function safeguards.of(project, own, subject)
  local result = { flags = {}, fortran = {}, lto = {}, all = {}, twins = false }
  local changes_code = tablex.find_if(subject, function(made)
    return not made.traits.internal and not made.traits.programs_only
  end)
  if not changes_code then
    return result
  end
  local it, found = situation_of(project, own, subject), safeguards.examine(project, own)
  for exemption, sources in exemptions(it) do
    tablex.insertvalues(result[exemption.from], sources)
  end
  -- Clang can link bytecode only with -flto, which a command with a spared source does not get.
  local spares = result.lto[1] or result.all[1] or project.keep[1]
  result.twins = it.lto and (project.makes_archives or found.hands_on_objects or it.family == "clang" and spares ~= nil)
  if found.may_fuse and contractions_move(it) then
    table.insert(result.flags, "-ffp-contract=off")
  end
  -- GCC lets a client override what a library exports. Clang does so only between files, until it links them as one.
  local binds = candidate.having(subject, "binds_locally") or own:own_with("binds_locally")
  if found.has_library and it.family == "clang" and (own.family == "gcc" or it.lto) and not binds then
    tablex.insertvalues(result.flags, { "-fsemantic-interposition", "-Qunused-arguments" })
  end
  if own.fortran and not it.fast_math then
    table.insert(result.fortran, "-nostdinc")
  end
  -- From -O1, gfortran inlines MATMUL, which rounds differently, and skips calls whose result it does not need.
  if own.fortran and own.level == "-O0" and not own.own["-ffrontend-optimize"] then
    table.insert(result.fortran, "-fno-frontend-optimize")
  end
  return result
end

---Stands for any candidate that keeps the compiler.
local ANY = candidate.parse({ flags = { "-O3" } })

---@param project peak.Project
---@param own peak.Compiler
---@return peak.Named[] # the sources that no candidate reaches
function safeguards.always_spared(project, own)
  return safeguards.of(project, own, ANY).all
end

---@param project peak.Project
---@param own peak.Compiler
---@return string # changes when the settings change the safeguards, and so what a stored program was built with
function safeguards.digest(project, own)
  local found = safeguards.of(project, own, ANY)
  return ("%s %s %d"):format(text.join(found.flags), text.join(found.fortran), #found.all)
end

---Says which sources are spared, and why.
---@param project peak.Project
---@param own peak.Compiler
---@param subject peak.Candidate
function safeguards.note(project, own, subject)
  for exemption, sources in exemptions(situation_of(project, own, subject)) do
    local names = {}
    for _, source in ipairs(sources) do
      names[source.path] = true
    end
    if exemption.because then
      local spared = exemption.from == "lto" and "left out of link-time optimisation" or "left untuned"
      progress.note("%s: %s, since %s", spared, text.some(text.keys(names)), exemption.because)
    end
  end
end

return safeguards
