-- Proves that a plain `make` with the fragment gives the confirmed code, and only then writes it.
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local mechanism = require("peak.deliver.mechanism")
local path = require("pl.path")
local process = require("peak.process")
local profiles = require("peak.toolchain.profile")
local progress = require("peak.progress")
local read_fragment = require("peak.deliver.read")
local stop = require("peak.stop")
local text = require("peak.text")
local uv = require("luv")

local publish = {}

---@class peak.Proof
---@field ok boolean
---@field problem string?
---@field needs_clean boolean? it holds only for a build from clean sources

---@class peak.Delivery
---@field fragment string the file's name
---@field written boolean?
---@field way peak.Way?
---@field needs_clean boolean?
---@field included boolean the Makefile reads it

---Finds out now, and not after the search, whether the result can be written.
---@param settings peak.Settings its fragment's name is made relative
---@return peak.Fragment? # what is there now
function publish.destination(settings)
  local name, parent = settings.fragment, files.parent(settings.fragment)
  local inside, folder = files.within(path.abspath(name), uv.cwd()), fragments.profile_folder(name)
  if not inside or not inside:match("^[%w_./+-]+$") or files.kind(name) == "directory" then
    stop.because("PEAK_FRAGMENT cannot be '%s'. Name a file inside the project's folder, without spaces.", name)
  elseif not uv.fs_access(files.kind(parent) and parent or ".", "w") then
    stop.because("%s cannot be written. Tune in a checkout that you may write to.", name)
  elseif settings.allow.pgo and #files.list(folder) > 0 and not profiles.is_ours(folder) then
    stop.because("%s holds files that peak did not make. Move it away, so that the profile can go there.", folder)
  end
  settings.fragment = assert(inside)
  return read_fragment(settings.fragment)
end

---Builds as the user will: no wrapper and no cache.
---@param builder peak.Builder
---@param tree peak.Tree
---@param subject peak.Candidate
---@param name string
---@param content string
---@return string? problem
local function build_through(builder, tree, subject, name, content)
  local project, profile, arguments = builder.project, candidate.spell(subject).profile, {}
  files.write(assert(project.trees:place(tree, name)), content)
  if profile then
    files.copy_folder(
      profiles.folder(project, profile),
      assert(project.trees:place(tree, fragments.profile_folder(name)))
    )
  end
  files.remove(tree.scratch .. "/state")
  if not project.reads_fragment then
    for _, default in ipairs(#project.make.call.makefiles == 0 and { "GNUmakefile", "makefile", "Makefile" } or {}) do
      arguments = #arguments == 0 and files.kind(default) and { "-f", default } or arguments
    end
    table.move({ "-f", name }, 1, 2, #arguments + 1, arguments)
  end
  local job = { tree = tree, arguments = arguments, tuned = true, serial = project.serial }
  local outcome = project.make:run({ job }, process.now() + 60 + 30 * project.compile_s + 30 * project.build_s)[1]
  if not outcome.ok then
    return "the build fails:\n" .. text.tail(outcome.log, 8)
  end
  local got, wanted = builder.store:identify(tree), builder:build({ subject })[1].program
  if not (got and wanted and got.code == wanted.code) then
    return "the build gives other code than those flags do"
  elseif got.id == builder.store.baseline.id and wanted.id ~= got.id then
    return "the build is the same as without them"
  end
end

---Starts from a tree already built without the flags, which also proves that they cause a rebuild.
---@param builder peak.Builder
---@param subject peak.Candidate
---@param name string the fragment's
---@param content string
---@return peak.Proof
function publish.prove(builder, subject, name, content)
  local workspace = builder:settle()
  if not build_through(builder, workspace:lend(true), subject, name, content) then
    return { ok = true }
  end
  local problem = build_through(builder, workspace:lend(false), subject, name, content)
  return { ok = not problem, problem = problem, needs_clean = true }
end

---The old profile stays until the new one is whole.
---@param name string
---@param content string
---@param profile string? the folder to commit
local function install(name, content, profile)
  local folder = fragments.profile_folder(name)
  local draft, old = folder .. ".peak-draft", folder .. ".peak-old"
  files.make_folder(files.parent(name))
  files.remove(old)
  local ok, problem = pcall(profile and files.copy_folder or tostring, profile, draft)
  if not ok then
    files.remove(draft)
    error(problem, 0)
  end
  files.replace(name, content)
  if profiles.is_ours(folder) then
    files.rename(folder, old)
  end
  if profile then
    files.rename(draft, folder)
  end
  files.remove(old)
end

---Leaves the fragment as the verdict has it, in the present format.
---@param decision peak.Verdict
---@param before peak.Fragment?
---@param settings peak.Settings
---@param builder peak.Builder
---@return peak.Delivery
function publish.deliver(decision, before, settings, builder)
  local subject, name, project, compiler = decision.candidate, settings.fragment, builder.project, builder.compiler
  local delivery = { fragment = name, included = project.reads_fragment }
  local stays = decision.verdict == "kept"
    or (before and #subject == 0 and #before.candidate == 0 and not before.profile)
  if stays and assert(before).format == fragments.FORMAT then
    return delivery
  end
  progress.phase("writing")
  local gain = #subject > 0 and assert(decision.comparison).gain or nil
  local claim, profile =
    { workloads = settings.workloads, objective = settings.objective, gain = gain }, candidate.spell(subject).profile
  for _, way in ipairs(mechanism.ways(project)) do
    local content = fragments.render(compiler, subject, claim, mechanism.lines(project, compiler, subject, name, way))
    local proof = #subject == 0 and { ok = true } or publish.prove(builder, subject, name, content)
    if proof.ok then
      install(name, content, profile and profiles.folder(project, profile))
      delivery.written, delivery.way, delivery.needs_clean = true, #subject > 0 and way or nil, proof.needs_clean
      return delivery
    end
    files.write(project.trees.work .. "/unproven-fragment", content)
    progress.say(
      "delivery by %s does not work here: %s",
      way == "plain" and "make variables" or "a shim",
      proof.problem
    )
  end
  return stop.because(
    "%s was confirmed, but no fragment reproduces its code, so none was written. Add the flags to the Makefile "
      .. "by hand. If two clean builds differ from each other, make them reproducible and run again.",
    candidate.describe(subject)
  )
end

return publish
