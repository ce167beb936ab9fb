-- Renders a result for a made-up project, without running peak.
local backends = require("peak.deliver.backends")
local candidate = require("peak.toolchain.candidate")
local shell = require("support.shell")
local text = require("peak.text")

require("peak.tools").home = shell.root

local drafts = {}

local COMPILER = { family = "gcc", banner = "gcc version 12.2.0", level_word = "-O2" }
function COMPILER.resolve(_, words)
  return words
end
function COMPILER.under()
  return COMPILER
end
function COMPILER.own_with() end

function drafts.render(name, subject, workload)
  local spelt = candidate.spell(subject, true)
  local variables = {
    { name = "compiler", words = text.split("gcc version 12 x86_64") },
    { name = "flags", words = spelt.flags },
    { name = "malloc", words = { spelt.malloc } },
    { name = "hot", words = text.split(((spelt.hot or ""):gsub(",", " "))) },
  }
  for _, file in ipairs(text.keys(spelt.files)) do
    table.insert(variables, { name = "flags", sources = file, words = spelt.files[file] })
  end
  COMPILER.project = { findings = {}, steps = {}, callers = {}, base = { root = "/absent" }, build_dir = "." }
  return backends.of(name).render({
    project = COMPILER.project,
    own = COMPILER,
    subject = subject,
    variables = variables,
    claim = { workloads = { { typed = workload } }, objective = "time" },
    name = name,
    placing = { tag = "", others = {} },
  })
end

return drafts
