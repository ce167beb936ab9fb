-- Proves that a plain `make` with the fragment gives the confirmed code, and only then writes it.
local candidate = require("peak.flags.candidate")
local files = require("peak.files")
local fragment = require("peak.deliver.fragment")
local mechanism = require("peak.deliver.mechanism")
local pgo = require("peak.project.pgo")
local process = require("peak.process")
local progress = require("peak.progress")
local stop = require("peak.stop")
local text = require("peak.text")

local publish = {}

---@class peak.Proof
---@field ok boolean
---@field problem string?
---@field needs_clean boolean? it holds only for a build from clean sources

---Builds as the user will: no wrapper and no cache.
---@param session peak.Session
---@param tree peak.Tree
---@param subject peak.Candidate
---@param content string
---@param as_included boolean rely on the Makefile's own include line
---@return string? problem
local function build_through(session, tree, subject, content, as_included)
  local project, name = session.project, session.settings.fragment
  files.write(assert(project.trees:place(tree, name)), content)
  if subject.profile then
    files.copy_folder(
      pgo.folder(project, subject.profile),
      assert(project.trees:place(tree, fragment.profile_folder(session.settings.fragment)))
    )
  end
  files.remove(tree.scratch .. "/state")
  local arguments = {}
  if not as_included then
    for _, default in ipairs(#project.make.call.makefiles == 0 and { "GNUmakefile", "makefile", "Makefile" } or {}) do
      arguments = #arguments == 0 and files.kind(default) and { "-f", default } or arguments
    end
    table.move({ "-f", name }, 1, 2, #arguments + 1, arguments)
  end
  local job = { tree = tree, arguments = arguments, tuned = true, serial = project.serial }
  -- A confirmed result is worth more than the last seconds of the budget.
  local outcome = project.make:run({ job }, process.now() + 60 + 30 * project.compile_s + 30 * project.build_s)[1]
  if not outcome.ok then
    return "the build fails:\n" .. text.tail(outcome.log, 8)
  end
  local wanted = session.builder:build({ subject }, math.huge)[1].program
  local got = session.store:identify(tree)
  if not (got and wanted and got.code == wanted.code) then
    return "the build gives other code than those flags do"
  elseif got.id == session.baseline.id and wanted.id ~= got.id then
    return "the build is the same as without them"
  end
end

---Starts from a tree already built without the flags, which also proves that they cause a rebuild.
---@param session peak.Session
---@param subject peak.Candidate
---@param content string
---@return peak.Proof
function publish.prove(session, subject, content)
  local project, builder = session.project, session.builder
  builder.slots[1] = nil
  local problem =
    build_through(session, project.trees:clone(project.base, "b001"), subject, content, project.reads_fragment)
  if not problem then
    return { ok = true }
  end
  problem = build_through(session, builder:clean_tree("b001"), subject, content, project.reads_fragment)
  return { ok = not problem, problem = problem, needs_clean = true }
end

---The old profile stays until the new one is whole.
---@param session peak.Session
---@param subject peak.Candidate
---@param content string
local function install(session, subject, content)
  local folder = fragment.profile_folder(session.settings.fragment)
  local draft, old = folder .. ".peak-draft", folder .. ".peak-old"
  files.make_folder(files.parent(session.settings.fragment))
  files.remove(old)
  if subject.profile then
    local ok, problem = pcall(files.copy_folder, pgo.folder(session.project, subject.profile), draft)
    if not ok then
      files.remove(draft)
      error(problem, 0)
    end
  end
  files.replace(session.settings.fragment, content)
  if pgo.is_ours(folder) then
    files.rename(folder, old)
  end
  if subject.profile then
    files.rename(draft, folder)
  end
  files.remove(old)
end

---@param session peak.Session
---@param subject peak.Candidate
---@param confirmation peak.Confirmation?
---@return "plain"|"shim" way
---@return peak.Proof
function publish.write(session, subject, confirmation)
  local proof = { ok = candidate.is_empty(subject) }
  local settings, compiler = session.settings, session.compiler
  local claim =
    { workloads = settings.workloads, objective = settings.objective, gain = confirmation and confirmation.gain }
  for _, way in ipairs(mechanism.ways(session.project)) do
    local delivering = mechanism.lines(session.project, compiler, subject, settings.fragment, way)
    local content = fragment.render(compiler, subject, claim, delivering)
    proof = proof.ok and proof or publish.prove(session, subject, content)
    if proof.ok then
      install(session, subject, content)
      return way, proof
    end
    files.write(session.work .. "/unproven-fragment", content)
    progress.say(
      "delivery by %s does not work here: %s",
      way == "plain" and "make variables" or "a shim",
      proof.problem
    )
  end
  stop.because(
    "%s was confirmed, but no fragment reproduces its code, so none was written. Add the flags to the Makefile "
      .. "by hand. If two clean builds differ from each other, make them reproducible and run again.",
    candidate.describe(subject)
  )
  error("unreachable")
end

return publish
