-- What a build leaves that flags must not change: how its libraries and programs meet other code, and the
-- files that it generates.
local files = require("peak.files")
local inventory = require("peak.toolchain.inventory")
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
---@field linked table<string, peak.Linkage> programs, libraries and archives
---@field generated table<string, string> digests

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
  local linked, found = {}, { linked = {}, generated = {} }
  for name, kind in pairs(built) do
    if not files.kind(tree.root .. "/" .. name) then
      built[name] = nil
    elseif kind == "program" or kind == "archive" then
      table.insert(linked, name)
    end
  end
  for _, file in ipairs(inventory.read(tree.root, linked)) do
    found.linked[file.path] = file
  end
  for _, file in ipairs(tools.code(tree.root, generated_among(tree.root, built, configured_at(project)))) do
    found.generated[file.path] = file.digest
  end
  return found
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
