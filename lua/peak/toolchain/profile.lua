-- A profile as a folder of files, with a list of the sources that it was made from, and the options
-- that name it. A profile is named by its content, so the object cache can tell two apart.
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local path = require("pl.path")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")

local profiles = {}

---Where the profile is committed, beside the fragment; and the one file of Clang's.
profiles.FOLDER, profiles.MERGED = "peak-profile", "default.profdata"
local SOURCES = "sources.txt"

---@param project peak.Project
---@param id string
---@return string
function profiles.folder(project, id)
  return project.trees.work .. "/profiles/" .. id
end

---GCC ties a static function's profile to its file's path, unless told to number the functions.
---@param project peak.Project
---@return string?
local function portable_ids(project)
  for _, step in ipairs(project.steps) do
    for _, word in ipairs(step.arguments) do
      if #step.sources > 0 and word:match("^/") and (languages.of(word) or {}).compiled then
        return "--param=profile-func-internal-id=1"
      end
    end
  end
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param folder string
---@param root string the top of the tree, to which GCC's file names are made relative
---@return string[]
function profiles.generating(project, compiler, folder, root)
  local naming = compiler.family == "gcc" and { "-fprofile-prefix-path=" .. root, portable_ids(project) } or {}
  return { "-fprofile-generate=" .. folder, table.unpack(naming) }
end

---The warnings are off so that a build with -Werror survives an edit.
---@param project peak.Project
---@param compiler peak.Compiler
---@param folder string
---@param root string
---@return string[]
function profiles.using(project, compiler, folder, root)
  if compiler.family == "clang" then
    local quiet = { "-Wno-backend-plugin", "-Wno-profile-instr-unprofiled", "-Wno-profile-instr-out-of-date" }
    return { "-fprofile-use=" .. folder .. "/" .. profiles.MERGED, table.unpack(quiet) }
  end
  local rest = { "-fprofile-correction", "-Wno-missing-profile", "-Wno-coverage-mismatch", portable_ids(project) }
  return { "-fprofile-use=" .. folder, "-fprofile-prefix-path=" .. root, table.unpack(rest) }
end

---@param file string
---@return string # line ends do not count, as git may convert them
local function digest_of(file)
  return text.digest(((files.read(file) or ""):gsub("\r\n", "\n")))
end

---Writes one line for each source and header of the project.
---@param project peak.Project
---@param folder string
function profiles.list_sources(project, folder)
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
end

---@param folder string a committed profile
---@return string? # why it no longer fits the sources
function profiles.staleness(folder)
  local stale = {}
  for digest, name in (files.read(folder .. "/" .. SOURCES) or ""):gmatch("(%x+) ([^\r\n]+)") do
    stale[#stale + 1] = digest_of(name) ~= digest and name or nil
  end
  return stale[1]
    and ("the profile is stale: %s changed after it was made"):format(table.concat(stale, ", ", 1, math.min(3, #stale)))
end

---@param folder string
---@return string? # nil if the folder holds no profile
local function id_of(folder)
  local names, digests = files.list(folder), {}
  table.remove(names, tablex.find(names, SOURCES) or #names + 1)
  for i, file in ipairs(tools.code(folder, names)) do
    digests[i] = file.path .. (file.digest or "")
  end
  return names[1] and text.digest(table.concat(digests))
end

---@param project peak.Project
---@param id string
---@return boolean # whether the work folder still holds it, undamaged
function profiles.is_sound(project, id)
  local folder = profiles.folder(project, id)
  return (files.read(folder .. "/" .. SOURCES) or "") ~= "" and id_of(folder) == id
end

---Copies a profile into the work folder.
---@param project peak.Project
---@param folder string
---@return string? # its id; nil if the folder holds no profile
function profiles.adopt(project, folder)
  local id = id_of(folder)
  if id then
    files.make_folder(project.trees.work .. "/profiles")
    files.copy_folder(folder, profiles.folder(project, id))
  end
  return id
end

---@param folder string
---@return boolean # whether peak wrote it, and so may replace it
function profiles.is_ours(folder)
  return files.kind(folder .. "/" .. SOURCES) ~= nil
end

return profiles
