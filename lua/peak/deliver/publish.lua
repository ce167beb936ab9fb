-- The start and the end of a run that writes a result: what can be delivered, and delivering it once it is proven.
local backends = require("peak.deliver.backends")
local blocks = require("peak.deliver.blocks")
local candidate = require("peak.toolchain.candidate")
local commands = require("peak.toolchain.commands")
local edition = require("peak.deliver.edition")
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local generated = require("peak.project.generated")
local install = require("peak.deliver.install")
local path = require("pl.path")
local process = require("peak.process")
local profiles = require("peak.toolchain.profile")
local progress = require("peak.progress")
local proof = require("peak.deliver.proof")
local rehearsal = require("peak.deliver.rehearsal")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local uv = require("luv")

local publish = {}

---@class peak.Delivery
---@field fragment string the file's name
---@field written boolean?
---@field withheld boolean? by PEAK_WRITE
---@field profile string? the folder of its profile
---@field instruction string? how to have the build read it, unless it does
---@field reminder string? what else the user must do
---@field by_hand string? the flags, as shell text, where no file can take them to the build

---Unless PEAK_KEEP is given, the sources that the result keeps from being tuned stay so.
---@param settings peak.Settings
---@return peak.Fragment? # nil if there is none
function publish.read(settings)
  local fragment = backends.of(settings.fragment).read(settings.fragment)
  if fragment and not settings.keep_given then
    settings.keep = tablex.imap(function(pattern)
      return pattern:match("^%%") and pattern or path.normpath(files.parent(settings.fragment) .. "/" .. pattern)
    end, fragment.keep)
  end
  return fragment
end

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
  elseif settings.allow.pgo and not profiles.own_files(folder)[1] then
    for _, file in ipairs(files.list(folder)) do
      if
        files.kind(folder .. "/" .. file) ~= "directory"
        and not file:match("^%.git")
        and not file:match("^README")
      then
        stop.because("%s holds files that peak did not make. Move it away, so that the profile can go there.", folder)
      end
    end
  end
  settings.fragment = assert(inside)
  return publish.read(settings)
end

---Keeps the search to what can be delivered, and stops now if nothing can.
---@param settings peak.Settings
---@param builder peak.Builder
function publish.restrict(settings, builder)
  local backend, project = backends.of(settings.fragment), builder.project
  project.by_hand, project.lacks = not backend.serves(project), backend.lacks or {}
  if project.by_hand then
    project.lacks = { files = true, pgo = true, compiler = true, malloc = true, runtime = true }
    for _, source in ipairs(project.sources) do
      source.alone = false
    end
  else
    rehearsal.run(settings, builder)
  end
  if
    generated.by(project.base.root .. "/" .. project.build_dir)
    and not settings.configure
    and files.kind("GNUmakefile")
  then
    local format = "a build in another folder does not read GNUmakefile, and is untuned. To tune those too, end "
      .. "Makefile.am or Makefile.in with `-include @top_srcdir@/%s`."
    progress.note(format, settings.fragment)
  end
  for _, lever in ipairs(text.keys(project.lacks)) do
    if settings.allow[lever] then
      settings.allow[lever] = nil
      progress.note("PEAK_ALLOW=%s is not tried: its result could not be handed to this build system", lever)
    end
  end
  local given = commands.from_environment(project)
  if given[1] then
    progress.note(
      "the baseline is built with %s from the environment, and gains are over that",
      table.concat(given, " and ")
    )
  end
end

---@param made peak.Edition
local function note_ignored(made)
  local names = { made.name }
  for place in pairs(made.profiles) do
    for _, file in ipairs(profiles.own_files(place)) do
      table.insert(names, path.normpath(place .. "/" .. file))
    end
  end
  local ignored = process.run({ "sh", "-c", "git check-ignore --stdin" }, { stdin = table.concat(names, "\n") })
  local first = ignored.stdout:match("[^\n]+")
  if first then
    progress.note("git ignores %s, so a clone would be untuned. Add it with `git add -f`.", first)
  end
end

---@param decision peak.Verdict
---@param settings peak.Settings
---@param project peak.Project
---@return peak.Claim
local function claim_of(decision, settings, project)
  local claim = { workloads = settings.workloads, objective = settings.objective, allow = text.keys(settings.allow) }
  if #decision.candidate > 0 then
    claim.gain, claim.reference = assert(decision.comparison).gain, decision.comparison.reference
    claim.environment = commands.from_environment(project)
  end
  if decision.verdict ~= "kept" then -- or an earlier run made the flags
    claim.settings = settings.decisive
  end
  return claim
end

---@param decision peak.Verdict
---@param before peak.Fragment?
---@param settings peak.Settings
---@param builder peak.Builder
---@return boolean # whether the file says all that a new one would
local function is_current(decision, before, settings, builder)
  if not before or before.format ~= fragments.FORMAT or #settings.keep ~= #before.keep then
    return false
  end
  local is_empty = #before.candidate == 0 and not before.profile and #decision.candidate == 0
  return decision.verdict == "kept" or (is_empty and before.tag == blocks.place(before, builder.compiler, {}).tag)
end

---Leaves the result as the verdict has it, in the present format.
---@param decision peak.Verdict
---@param before peak.Fragment?
---@param settings peak.Settings
---@param rater peak.Whole
---@return peak.Delivery
function publish.deliver(decision, before, settings, rater)
  local subject, name, builder = decision.candidate, settings.fragment, rater.builder
  local backend, project, delivery = backends.of(name), builder.project, { fragment = name }
  if project.by_hand then
    delivery.by_hand = text.join(builder.compiler:resolve(candidate.spell(subject, true).flags))
    return delivery
  elseif settings.write == "no" then
    return { fragment = name, withheld = true }
  end
  delivery.instruction = not project.reads_fragment and backend.instruction(project, name) or nil
  if is_current(decision, before, settings, builder) then
    delivery.profile = assert(before).profile and path.normpath(assert(before).profile)
    return delivery
  end
  progress.phase("writing")
  local made, profile = edition.compose(builder, subject, claim_of(decision, settings, project), name, before)
  local proven = #subject == 0 and { ok = true } or proof.run(rater, subject, made)
  if not proven.ok then
    files.write(project.trees.work .. "/unproven-fragment", made.content)
    local format = "%s was confirmed, but a fresh checkout with %s does not reproduce it, so nothing was written: %s"
    stop.because(format, candidate.describe(subject), name, proven.problem)
  elseif not install(made, before) then
    progress.say("another run has written %s meanwhile; its choices for other compilers stay", name)
    local now = backend.read(name)
    return publish.deliver(decision, now and blocks.in_force(now, builder.compiler), settings, rater)
  end
  note_ignored(made)
  delivery.written, delivery.profile = true, profile
  delivery.reminder = proven.needs_clean and "Run `make clean` once: this Makefile does not rebuild for new flags."
    or backend.reminder
  return delivery
end

return publish
