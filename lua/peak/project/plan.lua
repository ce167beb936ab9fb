-- Spells a candidate out as the words that peak-cc adds to each command.
local candidate = require("peak.flags.candidate")
local files = require("peak.files")
local pgo = require("peak.project.pgo")
local process = require("peak.process")
local tablex = require("pl.tablex")

local plan = {}

---Bytes of padding for each layout. They cover the four 16-byte positions in a cache line, and
---move code across lines, predictor sets and pages.
plan.PADDINGS = { 1040, 2336, 3440, 5696 }

---An object of nothing but padding, in the section that linkers place before all other code.
---@param project peak.Project
---@param compiler peak.Compiler
---@param layout integer
---@return string
local function padding_object(project, compiler, layout)
  local object = ("%s/tmp/padding-%d"):format(project.trees.work, layout)
  if not files.kind(object) then
    local source = '.section .text.unlikely,"axR",%%progbits\n.skip %d\n.section .note.GNU-stack,"",%%progbits\n'
    local argv =
      tablex.insertvalues({ compiler.path, "-c", "-x", "assembler", "-", "-o", object }, compiler.target_options)
    process.run(argv, { stdin = source:format(plan.PADDINGS[layout]) })
  end
  return object
end

---@param project peak.Project
---@param compiler peak.Compiler
---@return fun(subject: peak.Candidate, tree: peak.Tree): table<string, string[]>
function plan.maker(project, compiler)
  local keys = {}
  for _, source in ipairs(project.sources) do
    keys[source.path] = source.key
  end
  return function(subject, tree)
    local result = { all = compiler:resolve(candidate.words(subject.flags)) }
    if subject.profile then
      tablex.insertvalues(result.all, 1, pgo.options(project, compiler, subject.profile, tree))
    end
    for file, flags in pairs(subject.files) do
      result["source " .. (keys[file] or file)] = compiler:resolve(candidate.words(flags))
    end
    for file, object in pairs(subject.objects or {}) do
      result["object " .. keys[file]] = { object }
    end
    result.link = subject.layout and { padding_object(project, compiler, subject.layout) }
    return result
  end
end

return plan
