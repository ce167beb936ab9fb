-- A profile as a folder of files: the counts, the script that gives them to the compiler, and a record of what they
-- were made from. In the work folder a profile is named by its content, and is just as it will be committed.
local candidate = require("peak.toolchain.candidate")
local counts = require("peak.toolchain.counts")
local files = require("peak.files")
local gcov = require("peak.toolchain.gcov")
local languages = require("peak.toolchain.languages")
local path = require("pl.path")
local profdata = require("peak.toolchain.profdata")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")

local profiles = {}

---Where the profile is committed, beside the fragment.
profiles.FOLDER = "peak-profile"
---The start of the names that ask for an instrumented build, in the place of a profile's id.
profiles.TRAINING = "training"
---The compilers' own suffixes are in many a .gitignore and `make clean`, so the counts have another.
local SCRIPT, FUNCTIONS, CLANG = "apply.sh", "functions.counts", "clang.counts"
local SOURCES, FLAGS = "sources.txt", "flags.txt"
local NAMES = { SCRIPT, FUNCTIONS, CLANG, SOURCES, FLAGS }
local KEEP_ALL = "# Made by peak. All of this folder belongs in the repository."
local FOR_GIT =
  { [".gitignore"] = KEEP_ALL .. "\n!*\n", [".gitattributes"] = KEEP_ALL .. "\n* -text\n*.counts -diff -merge\n" }
---A profile is stale once it lacks this share of what the training runs execute.
local STALE_SHARE = 0.1

---@param project peak.Project
---@param id string
---@return string
function profiles.folder(project, id)
  return project.trees.work .. "/profiles/" .. id
end

---@param subject peak.Candidate
---@return string? # its profile's id, or its training's name
function profiles.name_in(subject)
  local made = (candidate.having(subject, "needs_training") or {})[1]
  return made and made.value --[[@as string?]]
end

---@param subject peak.Candidate
---@return boolean # whether it asks for an instrumented build
function profiles.is_training(subject)
  return (profiles.name_in(subject) or ""):find(profiles.TRAINING, 1, true) ~= nil
end

---@param compiler peak.Compiler
---@param for_training boolean
---@return string # apply.sh, whose last line calls the function that its arguments name
function profiles.script(compiler, for_training)
  local parts = { "common", compiler.family }
  if for_training then
    table.insert(parts, compiler.family .. "-training")
  end
  for i, part in ipairs(parts) do
    local file = ("%s/lua/peak/toolchain/apply/%s.sh"):format(tools.home, part)
    parts[i] = assert(files.read(file)):gsub("\r", ""):gsub("# shellcheck[^\n]*\n", "")
  end
  return table.concat(parts) .. '\n"$@"\n'
end

---A source that the build generates, or takes from outside the project, may be anywhere in a later build.
---@param project peak.Project
---@param name string a source's path from the result's folder
---@return string # its name in a profile
function profiles.name_of(project, name)
  local file = path.normpath(path.abspath(project.result_dir) .. "/" .. name)
  local key = files.within(file, project.trees.root)
  local is_generated = not key
    or project.built[key]
    or (project.build_dir ~= project.trees.subdir and files.within(key, project.build_dir))
  return (is_generated or not files.kind(file)) and "*/" .. path.basename(name) or name
end

---@param file string
---@return string # line ends do not count, as git may convert them
local function digest_of(file)
  return text.digest(((files.read(file) or ""):gsub("\r\n", "\n")))
end

---Records the flags that a profile was trained under, and a digest of each source and header of the project.
---@param project peak.Project
---@param folder string
---@param subject peak.Candidate
local function describe(project, folder, subject)
  local trees, names, lines = project.trees, {}, {}
  for _, entry in ipairs(trees.survey.entries) do
    local header = entry.role == "source" and assert(languages.of(entry.path)).name:match("header$")
    local in_peak = files.within(trees.root .. "/" .. entry.path, tools.home) and files.within(tools.home, trees.root)
    names[entry.path] = header and not in_peak and not project.built[entry.path] or nil
  end
  for _, source in ipairs(project.sources) do
    names[source.key] = not project.built[source.key] or nil
  end
  for i, name in ipairs(text.keys(names)) do
    local digest = digest_of(path.abspath(name, project.base.root))
    lines[i] = ("%s %s\n"):format(digest, path.relpath(path.abspath(name, trees.root)))
  end
  files.write(folder .. "/" .. SOURCES, table.concat(lines))
  local flags = {}
  for _, made in ipairs(subject) do
    if not made.field then
      table.insert(flags, ("%s\t%s\n"):format(made.scope or "*", made.id))
    end
  end
  files.write(folder .. "/" .. FLAGS, table.concat(flags))
end

---Flags that joined after the training may change a function's control flow, so they cannot be used to compare.
---@param folder string
---@return peak.Candidate? # the flags that it was trained under; the first release did not record them
function profiles.trained_under(folder)
  local spelt, recorded = { flags = {}, files = {} }, files.read(folder .. "/" .. FLAGS)
  for scope, flag in (recorded or ""):gmatch("([^\t\r\n]+)\t([^\r\n]+)") do
    if scope ~= "*" then
      spelt.files[scope] = spelt.files[scope] or {}
    end
    if text.split(flag) then
      table.insert(spelt.files[scope] or spelt.flags, flag)
    end
  end
  return recorded and candidate.parse(spelt)
end

---@param folder string
---@return string[] # the sources that changed after it was made
function profiles.changed(folder)
  local changed = {}
  for digest, name in (files.read(folder .. "/" .. SOURCES) or ""):gmatch("(%x+) ([^\r\n]+)") do
    if digest_of(name) ~= digest then
      table.insert(changed, name)
    end
  end
  return changed
end

---Fragments of formats 1 and 2 have the compiler's own file of counts for each object, which the wrapper cannot use.
---@param folder string
---@return string[] # their names, if the folder is of that kind
function profiles.by_object(folder)
  local names = files.list(folder)
  if tablex.find(names, SCRIPT) or tablex.find(names, FUNCTIONS) then
    return {}
  end
  return tablex.filter(names, function(name)
    return tablex.find({ ".counts", ".gcda", ".profdata" }, path.extension(name))
  end)
end

---@param folder string
---@return string[] # the names of the files there that peak wrote, and so may replace
function profiles.own_files(folder)
  local names = {}
  for _, name in ipairs(text.keys(FOR_GIT)) do
    if (files.read(folder .. "/" .. name) or ""):sub(1, #KEEP_ALL) == KEEP_ALL then
      table.insert(names, name)
    end
  end
  if names[1] or files.kind(folder .. "/" .. SOURCES) then
    local own = tablex.makeset(tablex.insertvalues(profiles.by_object(folder), NAMES))
    for _, name in ipairs(files.list(folder)) do
      if own[name] then
        table.insert(names, name)
      end
    end
  end
  return names
end

---@param folder string
---@return table<string, true> # the functions that have counts there; what follows a dot names a clone or a part
function profiles.ran(folder)
  local names = {}
  for _, counted in ipairs(counts.functions(files.read(folder .. "/" .. FUNCTIONS) or "")) do
    names[counted.name:match("[^.]*")] = true
  end
  return names
end

---Counts by object do not name their functions, so only their control flows can be compared.
---@param compiler peak.Compiler
---@param folder string
---@return table<string, true> # what counts.lost_share takes
local function counted_in(compiler, folder)
  local spelt, kept = files.read(folder .. "/" .. FUNCTIONS), {}
  for _, counted in ipairs(counts.functions(spelt or "")) do
    kept[counted.key] = true
  end
  for _, name in ipairs(profiles.by_object(folder)) do
    local file = folder .. "/" .. name
    tablex.update(kept, tablex.makeset(compiler.family == "gcc" and gcov.flows(file) or profdata.flows(compiler, file)))
  end
  return kept
end

---@param compiler peak.Compiler
---@param old string a profile's folder
---@param fresh string one that was just trained under the same flags
---@return string? # why the old one no longer fits
function profiles.staleness(compiler, old, fresh)
  local lost = counts.lost_share(counted_in(compiler, old), files.read(fresh .. "/" .. FUNCTIONS) or "")
  local changed = profiles.changed(old)
  local cause = changed[1] and table.concat(changed, ", ", 1, math.min(3, #changed)) or "the build or the workloads"
  local format = "the profile is stale: after changes to %s, it misses %.0f%% of what the training runs execute"
  return lost >= STALE_SHARE and format:format(cause, 100 * lost) or nil
end

---@param compiler peak.Compiler
---@param folder string
---@return string? # nil unless the folder holds a whole profile
local function id_of(compiler, folder)
  local names, digests = { SCRIPT, FUNCTIONS, FLAGS }, {}
  if compiler.family == "clang" then
    table.insert(names, CLANG)
  end
  for _, name in ipairs(names) do
    if not files.kind(folder .. "/" .. name) then
      return nil
    end
  end
  for i, file in ipairs(tools.code(folder, names)) do
    digests[i] = file.path .. (file.digest or "")
  end
  return text.digest(table.concat(digests))
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param id string
---@return boolean # whether the work folder still holds it, undamaged
function profiles.is_sound(project, compiler, id)
  local folder = profiles.folder(project, id)
  return (files.read(folder .. "/" .. SOURCES) or "") ~= "" and id_of(compiler, folder) == id
end

---Copies a profile in the form that is committed.
---@param from string? nil for a folder that only holds others
---@param to string
function profiles.commit(from, to)
  files.make_folder(to)
  for _, name in ipairs(from and profiles.own_files(from) or {}) do
    files.copy(from .. "/" .. name, to .. "/" .. name)
  end
  for name, content in pairs(FOR_GIT) do
    files.write(to .. "/" .. name, content)
  end
end

---@param project peak.Project
---@return string # an empty folder, in which a profile is put together
local function new_draft(project)
  local draft = profiles.folder(project, "draft")
  files.remove(draft)
  files.make_folder(draft)
  return draft
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param draft string
---@return string? # its id; nil if it is not whole
local function keep(project, compiler, draft)
  local id = id_of(compiler, draft)
  if id then
    files.remove(profiles.folder(project, id))
    files.rename(draft, profiles.folder(project, id))
  end
  return id
end

---Copies a committed profile into the work folder.
---@param project peak.Project
---@param compiler peak.Compiler
---@param folder string
---@return string? # its id; nil unless the folder holds a whole profile that the wrapper can use
function profiles.adopt(project, compiler, folder)
  local draft = new_draft(project)
  profiles.commit(folder, draft)
  return keep(project, compiler, draft)
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param subject peak.Candidate that it was trained under
---@param trained peak.Trained
---@return string? # its id
---@return string? # why it could not be written
function profiles.save(project, compiler, subject, trained)
  local draft, names = new_draft(project), {}
  for _, source in ipairs(project.sources) do
    names[profiles.name_of(project, path.relpath(path.abspath(source.path), path.abspath(project.result_dir)))] = true
  end
  profiles.commit(nil, draft)
  files.write(draft .. "/" .. SCRIPT, profiles.script(compiler, false))
  files.write(draft .. "/" .. FUNCTIONS, counts.spell(trained.sources, text.keys(names)))
  describe(project, draft, subject)
  local problem = trained.listing and profdata.write(compiler, trained.listing, draft .. "/" .. CLANG)
  if problem then
    return nil, problem
  end
  return keep(project, compiler, draft)
end

---@param project peak.Project
---@param compiler peak.Compiler Clang
---@param id string a profile's
---@param raw string a folder of counts that were taken after inlining by that profile
---@return string? # the id of a profile with both
---@return string? # why it could not be written
function profiles.extend(project, compiler, id, raw)
  local listing, problem = profdata.listing(compiler, raw, profiles.folder(project, id) .. "/" .. CLANG)
  local draft = new_draft(project)
  profiles.commit(profiles.folder(project, id), draft)
  problem = problem or profdata.write(compiler, assert(listing), draft .. "/" .. CLANG)
  if problem then
    return nil, problem
  end
  return keep(project, compiler, draft)
end

return profiles
