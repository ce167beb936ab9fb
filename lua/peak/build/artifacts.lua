-- What a build leaves that flags must not change: the symbols of its libraries and programs, and the
-- files that it generates.
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local survey = require("peak.project.survey")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")

local artifacts = {}

---What build tools and compilers note down for themselves.
local BOOKKEEPING = {
  "%f[^/\0]%.",
  "%f[^/\0]CMakeFiles/",
  "%f[^/\0]meson%-",
  "%.[dP]$",
  "%.deps?$",
  "%.ii?$",
  "%.lai$",
  "%.log$",
  "%.s?mod$",
  "%.[gp]ch$",
}

---@class peak.Artifacts by path
---@field exports table<string, string[]>
---@field generated table<string, string> digests
---@field has_archive boolean? one that any compiler can link

---@param name string
---@return string
local function stem(name)
  return (name:gsub("%.[^/]*$", ""))
end

---@param project peak.Project
---@return number # the time of day at which PEAK_CONFIGURE, which gets no flags, had written all its files
local function configured_at(project)
  local first_ns = math.huge
  for _, step in ipairs(project.steps) do
    first_ns = math.min(first_ns, step.start_ns)
  end
  local seconds, microseconds = uv.gettimeofday()
  return project.make.configure_command and seconds + microseconds / 1e6 - (uv.hrtime() - first_ns) / 1e9 or 0
end

---A file that lies beside an object, under its name, is the compiler's own account of that object.
---@param root string
---@param built table<string, string|true> the kind of those that are compiled
---@param since number
---@return string[]
local function generated_among(root, built, since)
  local object_stems = {}
  for name, kind in pairs(built) do
    object_stems[stem(name)] = object_stems[stem(name)] or kind == "object"
  end
  return tablex.filter(text.keys(built), function(name)
    local stat, beside_object = uv.fs_lstat(root .. "/" .. name), object_stems[stem(name)] and not languages.of(name)
    local noted = tablex.find_if(BOOKKEEPING, function(pattern)
      return name:find(pattern)
    end)
    return built[name] == true and files.mtime(stat) >= since and not (beside_object or noted)
  end)
end

---@param project peak.Project
---@param tree peak.Tree the baseline's, or a copy of it in which more was built
---@return peak.Artifacts
function artifacts.of(project, tree)
  local built = tablex.copy(project.built)
  if tree ~= project.base then
    files.walk(tree.root, function(name, stat)
      if stat.type == "file" and not files.kind(project.base.root .. "/" .. name) then
        built[name] = survey.compiled_kind(tree.root .. "/" .. name) or true
      end
    end)
  end
  local linked, found = {}, { exports = {}, generated = {} }
  for name, kind in pairs(built) do
    if not files.kind(tree.root .. "/" .. name) then
      built[name] = nil
    elseif kind == "program" or kind == "archive" then
      table.insert(linked, name)
    end
  end
  for _, file in ipairs(tools.code(tree.root, linked, "--exports")) do
    if file.exports and file.exports[1] then
      found.exports[file.path], found.has_archive = file.exports, found.has_archive or not file.image
    end
  end
  for _, file in ipairs(tools.code(tree.root, generated_among(tree.root, built, configured_at(project)))) do
    found.generated[file.path] = file.digest
  end
  return found
end

---C++ shares inline functions, templates and their types as weak symbols, which are not counted. Link-time
---optimisation keeps one of each and makes it strong, so that it looks new.
---@param plain peak.Artifacts
---@param tree peak.Tree
---@param relinked boolean the tree was built with link-time optimisation
---@return string? # how the symbols there differ
function artifacts.symbol_difference(plain, tree, relinked)
  for _, file in ipairs(tools.code(tree.root, text.keys(plain.exports), "--exports")) do
    local before, now = tablex.makeset(plain.exports[file.path]), tablex.makeset(file.exports or {})
    local lost = text.keys(tablex.difference(before, now))[1]
    local gained = tablex.filter(text.keys(tablex.difference(now, before)), function(name)
      return not (relinked and name:find("^_Z"))
    end)[1]
    if not file.digest then
      return file.path .. " is no longer built"
    elseif lost and not file.image then
      return ("another compiler could no longer link the symbol %s from %s"):format(lost, file.path)
    elseif lost then
      return ("%s no longer exports the symbol %s"):format(file.path, lost)
    elseif gained and file.path:match("%.so[.%d]*$") then
      return ("%s also exports the symbol %s"):format(file.path, gained)
    end
  end
end

---@param plain peak.Artifacts
---@param tree peak.Tree
---@return string[] # the generated files that differ there
function artifacts.changed_files(plain, tree)
  local changed = {}
  for _, file in ipairs(tools.code(tree.root, text.keys(plain.generated))) do
    if file.digest ~= plain.generated[file.path] then
      table.insert(changed, file.path)
    end
  end
  return changed
end

return artifacts
