-- What the objects and the linked files of the plain build offer and need. Hazards are found here, in what the
-- compiler made, since the text of a source hides them behind macros and headers.
local files = require("peak.files")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")

local inventory = {}

---Libraries that come with the C compiler, and share no type and no allocator with a project.
local C_SYSTEM = tablex.makeset({ "c", "m", "dl", "rt", "pthread", "util", "gcc", "gcc_s", "atomic", "gomp" })
local OTHER_RUN_TIMES = tablex.makeset({ "stdc++", "stdc++fs", "c++", "c++abi", "gfortran", "quadmath" })

---@class peak.Linkage what peak-linkage prints; its --help describes the fields
---@field path string
---@field kind "object"|"archive"|"library"|"program"
---@field exports string[]
---@field copies string[]
---@field overridable string[]
---@field imports string[]
---@field needed string[]
---@field sections string[]
---@field hardening string[]
---@field bytecode boolean
---@field constructors integer
---@field destructors integer
---@field shared string[]
---@field state string[]

---@class peak.Named a source, which need not be one of PEAK_GOAL's
---@field key string relative to the root of a tree
---@field path string relative to the project's folder

---@class peak.Object: peak.Linkage a source's object, or what its command linked if it left none; without the names
---that only C++ has
---@field source peak.Named
---@field step peak.Step
---@field file string its absolute path, for as long as its tree is not used again
---@field may_fuse boolean? its command may fuse multiply and add; `rounding.examine` sets this and the next two
---@field fuses boolean?
---@field uses_x87 boolean?

---@class peak.Inventory
---@field steps peak.Step[] of PEAK_GOAL, and of the default goal once that is built
---@field units peak.Object[]
---@field linked peak.Linkage[] without the names that only C++ has

---@param folder string
---@param paths string[]
---@param c_only? boolean
---@return peak.Linkage[] # of those that are ELF files or archives
function inventory.read(folder, paths, c_only)
  return tablex.filter(tools.on_files("peak-linkage", folder, paths, c_only and "--c-only" or nil), function(file)
    return file.kind
  end)
end

---@param project peak.Project
---@param key string
---@return peak.Named
function inventory.named(project, key)
  return { key = key, path = path.relpath(path.abspath(key, project.trees.root), uv.cwd()) }
end

---@param step peak.Step
---@param index integer of one of its sources
---@return string # the file that holds that source's code
local function object_of(step, index)
  local part = step.parts and step.parts[index] and step.parts[index].object
  return part or step.output or ("%s/%s.o"):format(step.dir, path.basename(step.sources[index]):gsub("%.[^.]*$", ""))
end

---@param found peak.Inventory
---@param project peak.Project
---@param tree peak.Tree
---@param steps peak.Step[] that ran there with the project's own flags
function inventory.add(found, project, tree, steps)
  local origins, linked = {}, {}
  for _, step in ipairs(steps) do
    table.insert(found.steps, step)
    if step.link and step.output then
      table.insert(linked, step.output)
    end
    for index, key in ipairs(step.sources) do
      local object = object_of(step, index)
      local origin = { source = inventory.named(project, key), step = step, file = path.abspath(object, tree.root) }
      origins[object] = tablex.insertvalues(origins[object] or {}, { origin })
    end
  end
  for _, object in ipairs(inventory.read(tree.root, text.keys(origins), true)) do
    for _, origin in ipairs(origins[object.path]) do
      table.insert(found.units, tablex.merge(object, origin, true))
    end
  end
  tablex.insertvalues(found.linked, inventory.read(tree.root, linked, true))
end

---@type table<peak.Project, peak.Inventory>
local known = setmetatable({}, { __mode = "k" })

---@param project peak.Project
---@return peak.Inventory
function inventory.of(project)
  if not known[project] then
    local found = { steps = {}, units = {}, linked = {} }
    inventory.add(found, project, project.base, project.steps)
    known[project] = found
  end
  return known[project]
end

---@param names string[]
---@param patterns string[]
---@return string? # the first name that one of them matches
function inventory.first(names, patterns)
  for _, name in ipairs(names) do
    for _, pattern in ipairs(patterns) do
      if name:find(pattern) then
        return name
      end
    end
  end
end

---@param project peak.Project
---@param patterns string[]
---@return string? # the first argument of a link that matches one
function inventory.link_with(project, patterns)
  for _, step in ipairs(inventory.of(project).steps) do
    local line = step.link and " " .. table.concat(step.arguments, " ") .. " " or ""
    for _, pattern in ipairs(patterns) do
      if line:find(pattern) then
        return line:match(pattern):match("%S.*%S")
      end
    end
  end
end

---@param project peak.Project
---@param role "source"|"makefile"
---@param patterns string[]
---@return string? # the first such file that has one of them
function inventory.file_with(project, role, patterns)
  for _, entry in ipairs(project.trees.survey.entries) do
    local is_script = entry.path:match("CMakeLists%.txt$") or entry.path:match("meson%.build$")
    local content = (is_script and "makefile" or entry.role) == role
      and files.read(project.trees.snapshot.root .. "/" .. entry.path)
    if content and inventory.first({ content }, patterns) then
      return entry.path
    end
  end
end

---@param project peak.Project
---@param step peak.Step
---@param name string a path, as the command has it
---@return string # where peak finds that file
local function locate(project, step, name)
  local seen = path.abspath(name, project.base.seen .. "/" .. step.dir)
  local inside = files.within(seen, project.base.seen)
  return inside and project.base.root .. "/" .. inside or seen
end

---@param project peak.Project
---@param compiler peak.Compiler
---@return string[] # the paths of the libraries that links name, but for the compiler's own
function inventory.libraries(project, compiler)
  local found, installed = {}, {}
  for _, step in ipairs(inventory.of(project).steps) do
    local flags, folders = step.link and options.group(step.arguments) or {}, {}
    for _, flag in ipairs(flags) do
      tablex.insertvalues(folders, { flag:match("^'?%-L([^']*)") })
    end
    for _, flag in ipairs(flags) do
      local name, place = flag:match("^'?%-l([^']*)"), nil
      if name and not C_SYSTEM[name] and not OTHER_RUN_TIMES[name] then
        local file = name:match("^:(.*)") or ("lib%s.so"):format(name)
        for _, folder in ipairs(folders) do
          local shared = locate(project, step, folder .. "/" .. file)
          place = place or path.exists(shared) or path.exists((shared:gsub("%.so$", ".a")))
        end
        if not place and not installed[file] then
          installed[file] = compiler:ask({ compiler.path, "-print-file-name=" .. file }).stdout:match("[^\n]*")
        end
        found[place or installed[file]] = true
      elseif flag:match("^[^-].*%.so[.%d]*$") or flag:match("^[^-].*%.a$") then
        found[locate(project, step, flag)] = true
      end
    end
  end
  return text.keys(found)
end

return inventory
