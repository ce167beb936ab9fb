-- Lists the files that can go into a variant, so that a stored program is reused only while all are the same.
-- A variant may read what the baseline does not, so every #include counts, whatever condition surrounds it.
-- The system's own headers and libraries count through the baseline's program.
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local path = require("pl.path")
local text = require("peak.text")
local uv = require("luv")

local inputs = {}

---The directives of C, Fortran and the assembler that name a file.
local DIRECTIVES = {
  "include[_%l]*%s*[<\"']([^>\"'\n]+)",
  "INCLUDE%s*[\"']([^\"'\n]+)",
  'embed%s*[<"]([^>"\n]+)',
  'incbin%s*\\?"([^"\\\n]+)',
}
local SEARCH_OPTIONS = { "-I", "-iquote", "-isystem", "-idirafter" }
---Larger files are data, in which no directive is looked for.
local MOST_BYTES = 32 << 20

---@param project peak.Project
---@param name string as the baseline's commands spell it
---@param folder string absolute; where they start from
---@return string? # where that file can be read now, if it exists
local function locate(project, name, folder)
  local trees, place = project.trees, path.normpath(path.join(folder, name))
  local top = trees:top(project.base)
  if trees.mounted and not files.within(place, top) then
    local own = uv.fs_stat(top .. place)
    place = own and own.size > 0 and top .. place or place
  end
  return (uv.fs_stat(place) or {}).type == "file" and place or nil
end

---@param step peak.Step
---@return string[] folders that it searches for headers
---@return string[] # the words that may name a file, such as a linker script or a forced header
local function named_by(step)
  local folders, words = {}, {}
  for i, argument in ipairs(step.arguments) do
    for _, option in ipairs(SEARCH_OPTIONS) do
      if argument:sub(1, #option) == option then
        table.insert(folders, argument == option and step.arguments[i + 1] or argument:sub(#option + 1))
      end
    end
    for word in argument:gmatch("[^,=@]+") do
      table.insert(words, (word:gsub("^%-T", "")))
    end
  end
  return folders, words
end

---@param project peak.Project
---@return string[] # where they can be read, in order
function inputs.of(project)
  local base, found, queue, searched = project.base, {}, {}, {}
  ---@param place string?
  local function add(place)
    if place and not found[place] then
      found[place] = true
      table.insert(queue, place)
    end
  end
  for _, entry in ipairs(project.trees.survey.entries) do
    add(entry.role == "source" and locate(project, entry.path, base.seen) or nil)
  end
  for name in pairs(project.built) do
    add(languages.of(name) and locate(project, name, base.seen) or nil)
  end
  for _, step in ipairs(project.steps) do
    local start, folders, words = path.join(base.seen, step.dir), named_by(step)
    for _, folder in ipairs(folders) do
      searched[path.normpath(path.join(start, folder))] = true
    end
    for _, word in ipairs(words) do
      local place = locate(project, word, start)
      -- What the compiler made follows from the rest, and a log or a map may differ each time.
      local name = place and files.within(place, base.root)
      add(place and (not project.built[name] or word:match("%.lds?$")) and place or nil)
    end
  end

  local folders, looked_up, top = text.keys(searched), {}, project.trees:top(base)
  for _, place in ipairs(queue) do
    local content = uv.fs_stat(place).size <= MOST_BYTES and files.read(place) or ""
    local beside = files.parent(project.trees.mounted and files.within(place, top) and place:sub(#top + 1) or place)
    for _, directive in ipairs(content:find("\0", 1, true) and {} or DIRECTIVES) do
      for name in content:gmatch(directive) do
        add(locate(project, name, beside))
        for _, folder in ipairs(looked_up[name] and {} or folders) do
          add(locate(project, name, folder))
        end
        looked_up[name] = true
      end
    end
  end
  return text.keys(found)
end

return inputs
