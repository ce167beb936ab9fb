-- The lines of a fragment for make that deliver what is no flag: a profile, an allocator, another compiler.
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local commands = require("peak.toolchain.commands")
local files = require("peak.files")
local fill = require("peak.deliver.template")
local fragments = require("peak.deliver.fragment")
local levers = require("peak.toolchain.levers")
local lines = require("peak.deliver.lines")
local path = require("pl.path")
local profiles = require("peak.toolchain.profile")
local tablex = require("pl.tablex")
local targets = require("peak.deliver.targets")
local text = require("peak.text")

local delivery = {}

---@param block peak.Block
---@return "gcc"|"clang"
local function family_of(block)
  return block.compiler:match("%S*")
end

---@param block peak.Block
---@return boolean # whether its profile must be copied before anything is compiled
function delivery.is_staged(block)
  return block.profile ~= nil and family_of(block) == "gcc"
end

---@param project peak.Project
---@return string
local function path_lines(project)
  local root = path.relpath(project.trees.root):gsub("^$", ".")
  local build, folders = ("$(realpath %s)"):format(root), targets.sub_makes(project)
  local from_below = ("$(if $(filter %s,$(subst $(_peak_source)/,,$(CURDIR))),$(_peak_source),%s)"):format(
    table.concat(folders, " "),
    build
  )
  -- Make may be started in a sub-make's folder; any other is the top of a build outside the tree.
  return fill(
    "paths",
    { build = folders[1] and root == "." and #from_below < lines.WIDTH - 50 and from_below or build }
  )
end

---@param project peak.Project
---@param block peak.Block
---@param name string the fragment's
---@return string
local function profile_lines(project, block, name)
  local tag, staged, bytes = block.tag, delivery.is_staged(block), profiles.bytes(block.profile)
  local id = (block.profile_id or ""):gsub("%W", "")
  local place = staged and "$(call _peak.word,$(CURDIR))/.peak-state/profile/" .. id
    or ("$(_peak.folder%s)/default.counts"):format(tag)
  local root = "$(call _peak.word,$(_peak_build))"
  local words = profiles.using(project, { family = family_of(block) }, block.profile, root, place)
  return fill("profile", {
    tag = tag,
    folder = path.normpath(fragments.profile_folder(name, tag)),
    bytes = bytes > 0 and tostring(bytes) or "none",
    stage = staged and fill("stage", { tag = tag, id = id }),
    use = table.concat(lines.pack(words, ("_peak.use%s += %%s"):format(tag)), "\n"),
  })
end

---@param project peak.Project
---@param block peak.Block
---@return string[] # options that keep the folder's name out of what a link compiles, as the project does elsewhere
local function link_maps(project, block)
  local words = {}
  if family_of(block) == "gcc" and candidate.having(block.candidate, "relinks_whole") then
    for _, map in ipairs(commands.maps_that_links_lack(project)) do
      local inside = files.within(map.from, project.base.seen)
      if inside and inside:match("^[%w_./+-]+$") then
        local from = ("$(call _peak.word,$(abspath $(_peak_build)/%s))"):format(inside)
        table.insert(words, map.format:format(from, lines.escape(text.quote(map.to))))
      end
    end
  end
  return words
end

---@param project peak.Project
---@param block peak.Block
---@return string[] # make text for the words that go before its flags
function delivery.words(project, block)
  return tablex.insertvalues(
    block.profile and { ("$(_peak.use%s)"):format(block.tag) } or {},
    link_maps(project, block)
  )
end

---@param project peak.Project
---@param all peak.Block[]
---@param name string the fragment's
---@return string? # what both ways need
function delivery.common(project, all, name)
  local result, has_paths = {}, false
  for _, block in ipairs(all) do
    if delivery.words(project, block)[1] and not has_paths then
      has_paths = true
      table.insert(result, path_lines(project))
    end
    if block.profile then
      table.insert(result, profile_lines(project, block, name))
    end
    if block.switch then
      table.insert(result, fill("switch", { tag = block.tag }))
    end
  end
  return result[1] and table.concat(result, "\n")
end

---@param block peak.Block
---@return boolean
function delivery.has_allocator(block)
  return candidate.having(block.candidate, "programs_only") ~= nil
end

---@param name string or a variable that holds it
---@return string # the option that links that allocator
function delivery.allocator_option(name)
  return levers.answers("spell", choice.valued("malloc", name))[1][1]
end

---@param project peak.Project
---@return string # defines $(call _peak.malloc,NAME,COMPILER,FLAGS)
function delivery.allocator_by_variables(project)
  local programs = {}
  for _, step in ipairs(tablex.filter(project.steps, commands.links_program)) do
    programs[step.target:match("[%w_.+@-]*$")] = true
  end
  local listed = lines.pack(text.keys(programs), "_peak.programs := %s", "_peak.programs += %s")
  return fill("malloc", { programs = table.concat(listed, "\n"), link = delivery.allocator_option("$1") })
end

---@param project peak.Project
---@param block peak.Block
---@return string
local function shim_switch(project, block)
  -- Any other name, such as a cross compiler's, is the user's choice.
  local names = { c = {}, cxx = { ["*,c++"] = true, ["*,g++"] = true } }
  for _, step in ipairs(project.steps) do
    names[commands.is_cxx(step) and "cxx" or "c"]["*," .. lines.escape(text.quote(step.called))] = true
  end
  local c, cxx = table.concat(text.keys(names.c), "|"), table.concat(text.keys(names.cxx), "|")
  return fill("shim-switch", { tag = block.tag, c = c ~= "" and c or "*,cc", cxx = cxx })
end

---@param project peak.Project
---@param all peak.Block[]
---@return string # shell lines before the blocks
---@return table<peak.Block, string> # and within each
function delivery.by_shim(project, all)
  local before, within, switches = {}, {}, false
  for _, block in ipairs(all) do
    if block.switch then
      switches = true
      table.insert(before, shim_switch(project, block))
    end
  end
  if tablex.find_if(all, delivery.has_allocator) then
    table.insert(before, fill("shim-malloc", { no_program = table.concat(commands.NO_PROGRAM, "|") }))
  end
  for _, block in ipairs(all) do
    local own, name = {}, ("$(strip $(value peak_malloc%s))"):format(block.tag)
    if switches and not block.switch then
      table.insert(own, '[ -z "$$lacks" ] || warn cc "building with the flags for $$cc"')
    end
    if delivery.has_allocator(block) then
      table.insert(own, ('lib=%s; [ -n "$$links" ] && [ -n "$$lib" ] && has $$lib &&'):format(name))
      table.insert(own, ('  set -- %s "$$@"'):format(delivery.allocator_option("$$lib")))
    end
    within[block] = table.concat(own, "\n  ")
  end
  return table.concat(before, "\n"), within
end

return delivery
