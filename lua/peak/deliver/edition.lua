-- Puts a candidate into a result: the file's text, and the profiles that stand beside it.
local backends = require("peak.deliver.backends")
local blocks = require("peak.deliver.blocks")
local candidate = require("peak.toolchain.candidate")
local choices = require("peak.build.choices")
local commands = require("peak.toolchain.commands")
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local path = require("pl.path")
local profiles = require("peak.toolchain.profile")
local progress = require("peak.progress")
local tablex = require("pl.tablex")

local edition = {}

---No result is longer than this, so no longer file is read to see whether it is one.
local MOST_RESULT_BYTES = 1 << 20

---@param fragment (peak.Fragment|{blocks: peak.Block[]})?
---@return table<string, string> # the folders of its profiles, each by itself
function edition.folders(fragment)
  local folders = {}
  for _, block in ipairs(fragment and (fragment.blocks or { fragment }) or {}) do
    if block.profile then
      folders[block.profile] = block.profile
    end
  end
  return folders
end

---@param fragment peak.Fragment
---@param name string its file's
---@return peak.Edition
function edition.committed(fragment, name)
  return { name = name, content = fragment.content, format = fragment.format, profiles = edition.folders(fragment) }
end

---@param name string
---@return boolean # whether a result beside it, for another build system say, has its profile at the top of the folder
function edition.has_neighbour(name)
  local folder = files.parent(name)
  return tablex.find_if(files.list(folder), function(other)
    local file = folder .. "/" .. other
    local is_small = other ~= path.basename(name) and path.isfile(file) and path.getsize(file) < MOST_RESULT_BYTES
    local content = is_small and files.read(file) or ""
    return content:find("^# Compiler flags tuned by peak") and content:find("peak_profile[ :=%[']+%x+['%])]*%s*\n")
  end) ~= nil
end

---@param name string
---@param tag string
---@return string? # where in the folder of profiles that block's goes; nil: at the top
local function subfolder_for(name, tag)
  local own = edition.has_neighbour(name) and path.basename(name):gsub("^%W+", "") .. tag:gsub("@", "-")
  return own or tag:match("@(.*)")
end

---@param builder peak.Builder
---@param subject peak.Candidate
---@param claim peak.Claim
---@param name string
---@param before peak.Fragment? with its block in force
---@return peak.Edition
---@return string? # the folder of the candidate's profile
function edition.compose(builder, subject, claim, name, before)
  local project, own = builder.project, builder.compiler
  local placing, id = blocks.place(before, own, subject), candidate.spell(subject).profile
  local variables, subfolder =
    choices.lines(project, own:under(subject), subject), id and subfolder_for(name, placing.tag)
  if placing.switch and not candidate.having(subject, "switches_compiler") then
    table.insert(variables, 2, { name = "switch", words = { placing.switch, commands.cxx_of(placing.switch) } })
  end
  for _, variable in ipairs(variables) do
    if variable.name == "profile" then
      table.insert(variable.words, subfolder)
    end
  end
  local draft = { project = project, own = own, subject = subject, claim = claim, name = name }
  draft.variables, draft.placing = variables, placing
  local made = { name = name, content = backends.of(name).render(draft), format = fragments.FORMAT }
  made.profiles = edition.folders({ blocks = placing.others })
  for _, block in ipairs(placing.others) do
    if block.profile and profiles.by_object(block.profile)[1] then
      local format = "the profile for %s has an older form, and is not used until `make peak-refresh` runs with it"
      progress.note(format, block.compiler)
    end
  end
  local folder, staged = id and fragments.profile_folder(name, subfolder), project.trees.annex .. "/tmp/staged"
  if id and folder then
    files.remove(staged)
    profiles.commit(profiles.folder(project, id), staged)
    made.profiles[folder] = staged
  end
  return made, folder and path.normpath(folder)
end

return edition
