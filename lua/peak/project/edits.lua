-- Notices that the user has changed a source or makefile since the copies were made.
local files = require("peak.files")
local progress = require("peak.progress")
local text = require("peak.text")
local uv = require("luv")

local edits = {}

---A file that was only touched, or that a make of the user's has generated again, is no edit.
---@param project peak.Project
---@return string[]
local function edited(project)
  local trees, compiled, names = project.trees, {}, {}
  for _, source in ipairs(project.sources) do
    compiled[source.key] = true
  end
  for _, entry in ipairs(trees.survey.entries) do
    local name, before = entry.path, entry.stat.ctime
    if (entry.role == "source" or entry.role == "makefile" or compiled[name]) and not project.built[name] then
      local now = (uv.fs_lstat(trees.root .. "/" .. name) or {}).ctime or {}
      local touched = now.sec ~= before.sec or now.nsec ~= before.nsec
      if touched and files.read(trees.root .. "/" .. name) ~= files.read(trees.snapshot.root .. "/" .. name) then
        table.insert(names, name)
      end
    end
  end
  return names
end

---@param project peak.Project
function edits.note(project)
  local names = edited(project)
  if names[1] then
    progress.note(
      "%s changed during the run, and the result is for the sources as they were. Check it with `make peak-verify`.",
      text.some(names)
    )
  end
end

return edits
