-- Spells a candidate out as the words that peak-cc adds to each command.
local commands = require("peak.toolchain.commands")
local files = require("peak.files")
local levers = require("peak.toolchain.levers")
local process = require("peak.process")
local tablex = require("pl.tablex")

---Bytes of padding for the first layouts. They cover the four 16-byte positions in a cache line, and
---move code across lines, predictor sets and pages. Each later four lie so many lines further on.
local PADDINGS, FURTHER = { 1040, 2336, 3440, 5696 }, 7 * 64

---An object of nothing but padding, in the section that linkers place before all other code.
---@param work string
---@param compiler peak.Compiler
---@param layout integer
---@return string
local function padding_object(work, compiler, layout)
  local object = ("%s/tmp/padding-%d"):format(work, layout)
  if not files.kind(object) then
    local source = '.section .text.unlikely,"axR",%%progbits\n.skip %d\n.section .note.GNU-stack,"",%%progbits\n'
    local argv = { compiler.path, "-c", "-x", "assembler", "-", "-o", object, table.unpack(compiler.target_options) }
    local bytes = PADDINGS[(layout - 1) % #PADDINGS + 1] + (layout - 1) // #PADDINGS * FURTHER
    process.run(argv, { stdin = source:format(bytes) })
  end
  return object
end

---@param subject peak.Candidate
---@param project peak.Project
---@param own peak.Compiler
---@param tree peak.Tree
---@return table<string, string[]> # by the keys of cbin/lib/plan.h
return function(subject, project, own, tree)
  local compiler = own:under(subject)
  local plan = { all = {} }
  for _, made in ipairs(subject) do
    local source = made.scope and (project.source_at[made.scope] or { key = made.scope }).key
    local words = levers.answers("spell", made, compiler, project, tree)[1] or made.words
    if made.field == "layout" then
      plan.link = {
        padding_object(project.trees.work, own, made.value --[[@as integer]]),
      }
    elseif made.field == "objects" then
      plan["object " .. source] = { made.value }
    elseif made.traits.switches_compiler then
      plan.drivers = words
    elseif made.traits.programs_only then
      for _, step in ipairs(tablex.filter(project.steps, commands.links_program)) do
        plan["link " .. step.output] = words
      end
    else
      local key = source and "source " .. source or "all"
      plan[key] = tablex.insertvalues(plan[key] or {}, words)
    end
  end
  return tablex.map(function(words)
    return compiler:resolve(words)
  end, plan)
end
