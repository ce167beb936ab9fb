-- A fragment for make holds a block of flags for each compiler that it was tuned with. This file says which
-- block a build uses, and which blocks stay beside a new one.
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local choices = require("peak.build.choices")
local commands = require("peak.toolchain.commands")
local tablex = require("pl.tablex")

local blocks = {}

---@class peak.Block
---@field tag string ends the names of its variables: empty for the first, then such as @clang19
---@field compiler string as `Compiler:identity` gives it
---@field candidate peak.Candidate without its profile and its switch
---@field switch string? the command that runs in the place of the project's compiler
---@field profile string? the folder
---@field keep string[]? patterns, from the result's folder
---@field header string[]? its comments
---@field lines table<string, string>[]? its assignments: `variable` and `text`
---@field cpu string?
---@field speedup number?
---@field settings string[]? those that made it, as shell text
---@field allow string[]? PEAK_ALLOW as it was

---@class peak.Fragment: peak.Block the file, and the block in force; its candidate has the switch if that acts
---@field content string
---@field format integer
---@field blocks peak.Block[]? all of them, where the build system can have several
---@field problem string? why the block in force is no use, once that is known

---@param identity string
---@return string # without the minor version
function blocks.major(identity)
  return (identity:gsub("%.%d+", "", 1))
end

---@param block {candidate: peak.Candidate, switch: string?, profile: string?}
---@return peak.Candidate # with its switch, and a profile yet to be named
function blocks.whole(block)
  local subject = candidate.with(block.candidate, { block.switch and choice.valued("compiler", block.switch) })
  return candidate.with(subject, { block.profile and choice.valued("profile") })
end

---@param all peak.Block[]
---@param compiler peak.Compiler
---@return peak.Block?
local function block_for(all, compiler)
  return tablex.filter(all, function(block)
    return blocks.major(block.compiler) == compiler:identity()
  end)[1]
end

---Decides as the fragment does.
---@param fragment peak.Fragment
---@param own peak.Compiler
---@return peak.Fragment # with the block that a plain make uses here, or else with one that it does not. Its
---candidate names sources as the project does.
function blocks.in_force(fragment, own)
  local all = fragment.blocks or {}
  local chosen, switch = block_for(all, own), nil
  for _, block in ipairs(all) do
    local other = block ~= chosen and block.switch and not commands.given(own.project) and own:named(block.switch)
    if other and block_for({ block }, other) then
      chosen, switch = block, choice.valued("compiler", block.switch)
    end
  end
  chosen = chosen or fragment
  local file = { content = fragment.content, format = fragment.format, blocks = fragment.blocks, keep = fragment.keep }
  file.candidate = candidate.with(choices.in_project(own.project, chosen.candidate), { switch })
  return tablex.merge(chosen, file, true)
end

---@param block peak.Block
---@return peak.Block # for those who choose its compiler themselves; its gain was over another
local function without_switch(block)
  local kept = tablex.copy(block)
  kept.switch = nil
  kept.lines = tablex.filter(block.lines, function(line)
    return line.variable ~= "switch"
  end)
  kept.header = tablex.filter(block.header, function(line)
    return not line:match("^#%s+speed%-up") and not line:find(block.switch .. ",", 1, true)
  end)
  return kept
end

---@class peak.Placing where a new block goes
---@field tag string
---@field switch string?
---@field others peak.Block[] those that stay

---@param before peak.Fragment? with its block in force
---@param own peak.Compiler
---@param subject peak.Candidate
---@return peak.Placing
function blocks.place(before, own, subject)
  local all, compiler = before and before.blocks or {}, own:under(subject)
  local replaced, switch = block_for(all, compiler), candidate.spell(subject).compiler
  local was_switched = before and candidate.having(before.candidate, "switches_compiler")
  local was_in_force = before and (was_switched or block_for({ before }, own))
  local others, tags = {}, {}
  for _, block in ipairs(all) do
    local has_failed = before and was_in_force and block.tag == before.tag and (before.problem or #subject == 0)
    if block ~= replaced and not has_failed then
      table.insert(others, block.switch and (switch or was_switched) and without_switch(block) or block)
      tags[block.tag] = true
    end
  end
  local tag = "@" .. compiler.family .. compiler.version:match("%d+")
  tag = not tags[""] and "" or tags[tag] and tag .. "_" .. compiler.arch:gsub("%W", "_") or tag
  -- Tuning with that compiler given as CC does not undo the team's switch to it.
  switch = switch or (replaced and not was_switched and replaced.switch) or nil
  return { tag = replaced and replaced.tag or tag, switch = switch, others = others }
end

return blocks
