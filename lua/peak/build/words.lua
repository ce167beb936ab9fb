-- What peak-cc is told about one build: the wrapper to run, and what it must add or allow for itself.
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local process = require("peak.process")
local profiles = require("peak.toolchain.profile")
local tablex = require("pl.tablex")
local wrapper = require("peak.build.wrapper")

---Bytes of padding for the first layouts. They cover the four 16-byte positions in a cache line, and
---move code across lines, predictor sets and pages. Each later four lie so many lines further on.
local PADDINGS, FURTHER = { 1040, 2336, 3440, 5696 }, 7 * 64

---Linkers keep what a note refers to, even under --gc-sections. The section flag for that needs binutils 2.36.
local PADDING = [[
.section .text.unlikely,"ax",%%progbits
0: .skip %d
.section .note.peak,"a",%%note
.balign 4
.long 0, 4, 0, 0b - .
.section .note.GNU-stack,"",%%progbits
]]

---An object of nothing but padding, in the section that linkers place before all other code.
---@param annex string
---@param compiler peak.Compiler
---@param layout integer
---@return string
local function padding_object(annex, compiler, layout)
  local object = ("%s/tmp/padding-%d"):format(annex, layout)
  if not files.kind(object) then
    local argv = { compiler.path, "-c", "-x", "assembler", "-", "-o", object, table.unpack(compiler.target_options) }
    local bytes = PADDINGS[(layout - 1) % #PADDINGS + 1] + (layout - 1) // #PADDINGS * FURTHER
    process.run(argv, { stdin = PADDING:format(bytes) })
  end
  return object
end

---A link must get the option that instruments, but a cold source that it also compiles can stay as the cache has it.
---Not so with Clang, whose link later needs the profile, and gets it only if that source has counts.
---@param subject peak.Candidate
---@param project peak.Project
---@param own peak.Compiler
---@return string[] # the keys of those sources
local function left_uninstrumented(subject, project, own)
  local keys = {}
  if profiles.is_training(subject) and own:under(subject).family == "gcc" then
    for _, source in ipairs(project.sources) do
      if not candidate.reaches(candidate.having(subject, "confines") or {}, source.path) then
        table.insert(keys, source.key)
      end
    end
  end
  return keys
end

---A source that shares its command can have flags of its own only while the search measures it. One that reads a
---precompiled header never can, so its flags go on every command.
---@param subject peak.Candidate
---@param project peak.Project
---@param own peak.Compiler
---@param tree peak.Tree
---@return table<string, string[]> plan by the keys of cbin/lib/plan.h
---@return string script
return function(subject, project, own, tree)
  local plan, for_measuring, widened = tablex.copy(project.exceptions), {}, {}
  for _, made in ipairs(subject) do
    local source = made.scope and (project.source_at[made.scope] or { key = made.scope })
    if made.field == "layout" then
      plan.padding = {
        padding_object(project.trees.annex, own, made.value --[[@as integer]]),
      }
    elseif source and made.field == "objects" then
      plan["object " .. source.key] = { made.value }
    elseif source and source.precompiled then
      table.insert(widened, tablex.difference(made, { scope = true }))
    elseif source and not source.alone then
      local key = "source " .. source.key
      plan[key] = tablex.insertvalues(plan[key] or {}, own:under(subject):resolve(made.words))
      table.insert(for_measuring, made)
    end
  end
  for _, key in ipairs(left_uninstrumented(subject, project, own)) do
    plan["cold " .. key] = { "yes" }
  end
  local wrapped = candidate.with(candidate.without(subject, for_measuring), widened)
  return plan, wrapper.for_variant(project, own, wrapped, tree)
end
