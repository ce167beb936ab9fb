-- Asks the tools on libclang about a hot C file, with the options that the build was seen to use.
local files = require("peak.files")
local json = require("dkjson")
local options = require("peak.toolchain.options")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local units = require("peak.rate.section.units")

local syntax = {}

---@class peak.Analysis what peak-context prints
---@field body integer?
---@field variables {text: string, guard: string, real: boolean}[]?
---@field why string?

---@class peak.Outline what peak-outline prints and writes
---@field loops table<string, string>? the function that each came from
---@field starts table<string, integer>? the offset of each function's definition
---@field text string?
---@field why string?

---@param builder peak.Builder
---@param file peak.SectionFile
---@param argv string[] a tool, and its arguments before the file
---@return table
local function ask(builder, file, argv)
  local tool, folder = tools.bin .. "/" .. argv[1], builder.store.trees.annex .. "/tmp/"
  if file.language ~= "c" then
    return { why = "the analysis reads only C" }
  elseif not files.kind(tool) then
    return { why = "peak was built without libclang; install libclang-dev and rebuild it" }
  end
  argv[1] = folder .. argv[1]
  files.copy(tool, argv[1])
  tablex.insertvalues(argv, units.source_words(file, file.text, folder .. "analysed.c"))
  for i, word in ipairs(file.arguments) do
    local before = options.traits(file.arguments[i - 1] or "")
    if (before.takes_value and before or options.traits(word)).shapes_source then
      table.insert(argv, word)
    end
  end
  local job = units.job(builder.project, 1, file, text.join(argv) .. " -w")
  local outcome = builder.project.make:run({ job }, builder.clock:ends_at())[1]
  return outcome.ok and json.decode(outcome.log) --[[@as table?]] or { why = "the analysis failed" }
end

---@param builder peak.Builder
---@param file peak.SectionFile
---@param name string of a function
---@return peak.Analysis
function syntax.context(builder, file, name)
  return ask(builder, file, { "peak-context", name })
end

---@param builder peak.Builder
---@param file peak.SectionFile as the user wrote it
---@param names string[] loops, or functions all of whose loops are meant
---@return peak.Outline
function syntax.outline(builder, file, names)
  local copy = builder.store.trees.annex .. "/tmp/outlined.c"
  local outline = ask(builder, file, { "peak-outline", table.concat(names, " "), copy })
  outline.text = outline.loops and files.read(copy)
  return outline
end

return syntax
