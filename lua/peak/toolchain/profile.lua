-- A profile as a folder of files, with a record of what it was made from, and the options that name it.
-- A profile is named by its content, so the object cache can tell two apart.
local candidate = require("peak.toolchain.candidate")
local counts = require("peak.toolchain.counts")
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local path = require("pl.path")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")

local profiles = {}

---Where the profile is committed, beside the fragment.
profiles.FOLDER = "peak-profile"
local SOURCES, FLAGS = "sources.txt", "flags.txt"
---The compilers' suffixes are in many a .gitignore and `make clean`, so a committed profile has its own.
profiles.SUFFIXES = { gcc = ".gcda", clang = ".profdata" }
local COMMITTED = ".counts"
local KEEP_ALL = "# Made by peak. All of this folder belongs in the repository."
---A profile is stale once it lacks this share of what the training runs execute.
local STALE_SHARE = 0.1

---@param project peak.Project
---@param id string
---@return string
function profiles.folder(project, id)
  return project.trees.work .. "/profiles/" .. id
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
function profiles.describe(project, folder, subject)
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

---@param compiler peak.Compiler
---@param old string a profile's folder
---@param fresh string one that was just trained under the same flags
---@return string? # why the old one no longer fits
function profiles.staleness(compiler, old, fresh)
  local lost, changed =
    counts.lost_share(counts.read(compiler, old), counts.read(compiler, fresh)), profiles.changed(old)
  local cause = changed[1] and table.concat(changed, ", ", 1, math.min(3, #changed)) or "the build or the workloads"
  local format = "the profile is stale: after changes to %s, it misses %.0f%% of what the training runs execute"
  return lost >= STALE_SHARE and format:format(cause, 100 * lost) or nil
end

---@param folder string
---@return string[] # its files of counts, under either suffix
local function counts_in(folder)
  return tablex.filter(files.list(folder), function(name)
    return path.extension(name) == COMMITTED or tablex.find(tablex.values(profiles.SUFFIXES), path.extension(name))
  end)
end

---@param folder string
---@return string? # nil if the folder holds no profile
local function id_of(folder)
  local names, digests = counts_in(folder), {}
  for i, file in ipairs(tools.code(folder, names)) do
    digests[i] = file.path .. (file.digest or "")
  end
  if files.kind(folder .. "/" .. FLAGS) then
    table.insert(digests, digest_of(folder .. "/" .. FLAGS))
  end
  return names[1] and text.digest(table.concat(digests))
end

---@param from string
---@param to string
---@param suffix string for the files of counts
local function copy(from, to, suffix)
  files.make_folder(to)
  for _, name in ipairs(counts_in(from)) do
    files.copy(from .. "/" .. name, to .. "/" .. path.splitext(name) .. suffix)
  end
  for _, name in ipairs({ SOURCES, FLAGS }) do
    if files.kind(from .. "/" .. name) then
      files.copy(from .. "/" .. name, to .. "/" .. name)
    end
  end
end

---@param project peak.Project
---@param id string
---@return boolean # whether the work folder still holds it, undamaged
function profiles.is_sound(project, id)
  local folder = profiles.folder(project, id)
  return (files.read(folder .. "/" .. SOURCES) or "") ~= "" and id_of(folder) == id
end

---Copies a profile, committed or not, into the work folder.
---@param project peak.Project
---@param compiler peak.Compiler
---@param folder string
---@return string? # its id; nil if the folder holds no profile
function profiles.adopt(project, compiler, folder)
  local draft = profiles.folder(project, "draft")
  files.remove(draft)
  copy(folder, draft, profiles.SUFFIXES[compiler.family])
  local id = id_of(draft)
  if id then
    files.remove(profiles.folder(project, id))
    files.rename(draft, profiles.folder(project, id))
  end
  return id
end

---Copies a profile in the form that is committed: NAME.counts, which GCC reads only as NAME.gcda.
---@param from string? nil for a folder that only holds others
---@param to string
function profiles.commit(from, to)
  files.make_folder(to)
  if from then
    copy(from, to, COMMITTED)
  end
  files.write(to .. "/.gitignore", KEEP_ALL .. "\n!*\n")
end

---@param folder string
---@return string[] # the names of the files there that peak wrote, and so may replace
function profiles.own_files(folder)
  local has_record = files.kind(folder .. "/" .. SOURCES) ~= nil
  local names = has_record and tablex.insertvalues(counts_in(folder), { SOURCES, FLAGS }) or {}
  if (files.read(folder .. "/.gitignore") or ""):sub(1, #KEEP_ALL) == KEEP_ALL then
    table.insert(names, ".gitignore")
  end
  return names
end

return profiles
