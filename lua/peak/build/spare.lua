-- Finds the commands that the workloads have no need of: those for other programs, such as tests, and for archives
-- that no needed program links. The search leaves their products as the baseline built them.
local files = require("peak.files")
local path = require("pl.path")
local process = require("peak.process")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")

---@param project peak.Project
---@param step peak.Step a link
---@param libraries table<string, string[]> the built ones, by the name that -l takes
---@return string[] # the built files that it may read
local function inputs_of(project, step, libraries)
  local inputs, folder = {}, path.abspath(step.dir, project.base.seen)
  for i, word in ipairs(step.arguments) do
    tablex.insertvalues(inputs, libraries[word == "-l" and step.arguments[i + 1] or word:match("^%-l:?(.+)")] or {})
    for part in word:gmatch("[^,=]+") do
      local name = files.within(path.abspath(part, folder), project.base.seen)
      name = name and files.within(files.resolve(project.base.root .. "/" .. name), project.base.root)
      if type(project.built[name]) == "string" and name ~= step.output then
        table.insert(inputs, name)
      end
    end
  end
  return inputs
end

---An archive names its members without their folders, and libtool may put lt1- in front.
---@param project peak.Project
---@param archive string
---@param objects table<string, string[]> the built ones, by file name
---@return string[]? # those that may be its members; nil if one is unknown
local function members_of(project, archive, objects)
  local listing, members = process.run({ "ar", "t", project.base.root .. "/" .. archive }), {}
  for member in listing.stdout:gmatch("[^\n]+") do
    local alike = objects[path.basename(member)] or objects[path.basename(member):gsub("^lt%d+%-", "")]
    if not alike then
      return nil
    end
    tablex.insertvalues(members, alike)
  end
  return (listing.status == 0 or archive:match("%.la$")) and members or nil
end

---@param project peak.Project
---@return table<string, peak.Step[]> made_by by file; a copy of a linked file counts as that
---@return table<string, string[]> libraries
---@return table<string, string[]> objects
local function index(project)
  local made_by, libraries, objects, by_image = {}, {}, {}, {}
  for _, step in ipairs(project.steps) do
    made_by[step.output or ""] = tablex.insertvalues(made_by[step.output or ""] or {}, { step })
  end
  for _, name in ipairs(text.keys(project.built)) do
    local file = path.basename(name)
    local stem = file:match("^lib(.+)%.a$") or file:match("^lib(.-)%.so[.%d]*$")
    if stem and project.built[name] ~= true then
      libraries[stem] = tablex.insertvalues(libraries[stem] or {}, { name })
      libraries[file] = libraries[stem]
    elseif project.built[name] == "object" then
      objects[file] = tablex.insertvalues(objects[file] or {}, { name })
    end
  end
  local programs = tools.code(project.base.root, project.products)
  for _, file in ipairs(programs) do
    by_image[file.image or ""] = made_by[file.path] or by_image[file.image or ""]
  end
  for _, file in ipairs(programs) do
    made_by[file.path] = made_by[file.path] or file.image and by_image[file.image]
  end
  return made_by, libraries, objects
end

---@param project peak.Project
---@param used string[] the products that the workloads load
---@return table<peak.Step, true> # empty where the way from the sources to those products is not plain
return function(project, used)
  local made_by, libraries, objects = index(project)
  local needed, seen, waiting = {}, {}, tablex.copy(used)
  while waiting[1] do
    local name = table.remove(waiting)
    if not seen[name] then
      seen[name] = true
      local members = project.built[name] == "archive" and members_of(project, name, objects)
      if not (members or made_by[name]) then
        return {}
      end
      tablex.insertvalues(waiting, members or {})
      for _, step in ipairs(made_by[name] or {}) do
        needed[step] = true
        tablex.insertvalues(waiting, step.link and inputs_of(project, step, libraries) or {})
      end
    end
  end
  local spare = {}
  for _, step in ipairs(project.steps) do
    -- A step whose output is gone was renamed or consumed, so nothing shows where it went.
    if not project.built[step.output] and not step.header and not step.link then
      return {}
    end
    spare[step] = not (needed[step] or step.header) and project.built[step.output] and true or nil
  end
  return spare
end
