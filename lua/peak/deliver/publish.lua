-- Proves that a plain build with the fragment gives the confirmed code, and only then writes it.
local backends = require("peak.deliver.backends")
local blocks = require("peak.deliver.blocks")
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local generated = require("peak.project.generated")
local commands = require("peak.toolchain.commands")
local levers = require("peak.toolchain.levers")
local path = require("pl.path")
local process = require("peak.process")
local profiles = require("peak.toolchain.profile")
local progress = require("peak.progress")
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
---@field way string?
---@field instruction string? how to have the build read it, unless it does
---@field reminder string? what else the user must do
---@field by_hand string? the flags, as shell text, where no file can take them to the build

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
  return backends.of(settings.fragment).read(settings.fragment)
end

---Keeps the search to what can be delivered, and stops now if nothing can.
---@param settings peak.Settings
---@param project peak.Project
function publish.restrict(settings, project)
  local backend = backends.of(settings.fragment)
  local generator = generated.by(project.base.root .. "/" .. project.build_dir)
  if generator and generator.fragment and generator ~= generated.reader(settings.fragment) then
    local bypass = generator.name == "CMake" and "`cmake --build`" or generator.name
    local remedy = generated.remedy(settings) or ("Set PEAK_FRAGMENT=%s."):format(generator.fragment)
    progress.note("%s passes %s by, and builds untuned. %s", bypass, settings.fragment, remedy)
  elseif generator and not settings.configure and files.kind("GNUmakefile") then
    local format = "an out-of-tree build passes GNUmakefile by, and builds untuned. To tune those too, end "
      .. "Makefile.am or Makefile.in with `-include @top_srcdir@/%s`."
    progress.note(format, settings.fragment)
  end
  local by_hand = { files = true, pgo = true, compiler = true, malloc = true }
  project.lacks = #backend.ways(project) == 0 and by_hand or backend.lacks or {}
  if #backend.ways(project, { tag = "", switch = "any", others = {} }) == 0 then
    project.lacks.compiler = true
  end
  for _, source in ipairs(project.sources) do
    source.alone = source.alone and not project.lacks.files
  end
  for _, lever in ipairs(text.keys(project.lacks)) do
    if settings.allow[lever] then
      settings.allow[lever] = nil
      progress.note("PEAK_ALLOW=%s is not tried: its result could not be handed to this build system", lever)
    end
  end
end

---@class peak.Edition a fragment with all that goes with it
---@field name string
---@field content string
---@field profiles string? a folder to stand beside it

---@param project peak.Project
---@param tree peak.Tree built
---@param subject peak.Candidate
---@return string? # a link that did not get what is meant for programs, or that got it and is a library
local function mislinked(project, tree, subject)
  for _, mark in ipairs(levers.answers("mark", subject)) do
    for _, step in ipairs(project.steps) do
      local bytes = step.link and step.output and files.read(tree.root .. "/" .. step.output)
      if bytes and (bytes:find(mark, 1, true) ~= nil) ~= commands.links_program(step) then
        return ("%s is %slinked with %s"):format(step.output, commands.links_program(step) and "not " or "", mark)
      end
    end
  end
end

---Builds as the user will: no wrapper and no cache.
---@param builder peak.Builder
---@param tree peak.Tree
---@param subject peak.Candidate
---@param edition peak.Edition
---@return string? problem
local function build_through(builder, tree, subject, edition)
  local project, name = builder.project, edition.name
  local deadline = process.now() + 60 + 30 * (project.compile_s + project.build_s + project.make.configure_s)
  files.write(assert(project.trees:place(tree, name)), edition.content)
  if edition.profiles and files.kind(edition.profiles) then
    files.copy_folder(edition.profiles, assert(project.trees:place(tree, fragments.profile_folder(name))))
  end
  files.remove(tree.scratch .. "/state")
  local arguments, failure
  if not project.reads_fragment then
    arguments, failure = backends.of(name).engage(project, tree, name, deadline)
  end
  failure = failure or project.make:configure({ tree }, deadline)
  local job = { tree = tree, arguments = arguments, tuned = true, serial = project.serial }
  local outcome = failure or project.make:run({ job }, deadline)[1]
  if not outcome.ok then
    return "the build fails:\n" .. text.tail(outcome.log, 8)
  end
  local got, wanted = builder.store:identify(tree), builder:build({ subject })[1].program
  if not (got and wanted and got.code == wanted.code) then
    return "the build gives other code than the project's own commands with those flags do"
  elseif got.id == builder.store.baseline.id and wanted.id ~= got.id then
    return "the build is the same as without them"
  end
  return mislinked(project, tree, subject)
end

---Starts from the sources, as a new clone would. A tree already built shows whether the flags cause a rebuild.
---@param builder peak.Builder
---@param subject peak.Candidate
---@param edition peak.Edition
---@return peak.Proof
function publish.prove(builder, subject, edition)
  local workspace, is_configured = builder:settle(), builder.project.make.configure_command ~= nil
  local problem = build_through(builder, workspace:lend(false), subject, edition)
  local is_stale = not (problem or is_configured) and build_through(builder, workspace:lend(true), subject, edition)
  return { ok = not problem, problem = problem, needs_clean = is_stale and true }
end

---The old profile stays until the new one is whole.
---@param edition peak.Edition
local function install(edition)
  local name, content, profile = edition.name, edition.content, edition.profiles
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

---@param project peak.Project
---@param subject peak.Candidate
---@param placing peak.Placing
---@return string? # a folder with the profile of each block that has one, as it is committed
local function gather_profiles(project, subject, placing)
  local id, sources, folder =
    candidate.spell(subject).profile, {}, project.trees.work .. "/tmp/staged/" .. profiles.FOLDER
  sources[placing.tag] = id and profiles.folder(project, id)
  for _, block in ipairs(placing.others) do
    sources[block.tag] = block.profile
  end
  if not next(sources) then
    return nil
  end
  files.remove(folder)
  profiles.commit(nil, folder)
  for tag, source in pairs(sources) do
    profiles.commit(source, fragments.profile_folder(folder, tag))
  end
  return folder
end

---@param before peak.Fragment?
---@param subject peak.Candidate
---@param placing peak.Placing
local function announce_removals(before, subject, placing)
  local stays = { [placing.tag] = candidate.having(subject, "needs_training") ~= nil }
  for _, block in ipairs(placing.others) do
    stays[block.tag] = block.profile ~= nil
  end
  for _, block in ipairs(before and (before.blocks or { before }) or {}) do
    if block.profile and not stays[block.tag] then
      local format = "the profile in %s/ was removed, since the new flags use none; commit its removal too"
      progress.note(format, path.normpath(block.profile))
    end
  end
end

---Leaves the fragment as the verdict has it, in the present format.
---@param decision peak.Verdict
---@param before peak.Fragment?
---@param settings peak.Settings
---@param builder peak.Builder
---@return peak.Delivery
function publish.deliver(decision, before, settings, builder)
  local subject, name, project = decision.candidate, settings.fragment, builder.project
  local backend, delivery, compiler = backends.of(name), { fragment = name }, builder.compiler:under(subject)
  delivery.instruction = not project.reads_fragment and backend.instruction(project, name) or nil
  local placing = blocks.place(before, builder.compiler, subject)
  local was_empty = before and #before.candidate == 0 and not before.profile and before.tag == placing.tag
  if (decision.verdict == "kept" or (was_empty and #subject == 0)) and assert(before).format == fragments.FORMAT then
    return delivery
  end
  progress.phase("writing")
  local claim = { workloads = settings.workloads, objective = settings.objective, allow = text.keys(settings.allow) }
  if #subject > 0 then
    claim.gain, claim.reference = assert(decision.comparison).gain, decision.comparison.reference
  end
  if decision.verdict ~= "kept" then -- or an earlier run made the flags
    claim.settings = settings.decisive
  end
  local edition = { name = name, profiles = gather_profiles(project, subject, placing) }
  for _, way in ipairs(backend.ways(project, placing)) do
    edition.content = backend.render(project, compiler, subject, claim, name, way, placing)
    local proof = #subject == 0 and { ok = true } or publish.prove(builder, subject, edition)
    if proof.ok then
      install(edition)
      announce_removals(before, subject, placing)
      delivery.written, delivery.way = true, #subject > 0 and way or nil
      delivery.reminder = proof.needs_clean and "Run `make clean` once: this Makefile does not rebuild for new flags."
        or backend.reminder
      return delivery
    end
    files.write(project.trees.work .. "/unproven-fragment", edition.content)
    local means = ({ plain = "make variables", shim = "a shim" })[way] or way
    progress.say("delivery by %s does not work here: %s", means, proof.problem)
  end
  local spelt = candidate.spell(subject, true)
  if not project.make.build_command or spelt.profile or spelt.compiler or spelt.malloc or next(spelt.files) then
    stop.because(
      "%s was confirmed, but no fragment reproduces its code, so none was written. Add the flags to the build "
        .. "by hand. If two clean builds differ from each other, make them reproducible and run again.",
      candidate.describe(subject)
    )
  end
  return { fragment = name, by_hand = text.join(compiler:resolve(spelt.flags)) }
end

return publish
