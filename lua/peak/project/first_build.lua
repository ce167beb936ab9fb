-- Copies the project, configures the copy and builds it with its own flags; or says what stands in the way.
local build_system = require("peak.project.build_system")
local files = require("peak.files")
local generated = require("peak.project.generated")
local make = require("peak.project.make")
local progress = require("peak.progress")
local outward = require("peak.project.outward")
local stop = require("peak.stop")
local survey = require("peak.project.survey")
local tablex = require("pl.tablex")
local text = require("peak.text")
local trees = require("peak.project.trees")
local uv = require("luv")

local first_build = {}

---Adds the command that will work, if the build is a generated one.
---@param settings peak.Settings
---@param cause string
---@param remedy string
function first_build.refuse(settings, cause, remedy)
  local command = generated.remedy(settings)
  stop.because("%s%s", cause, command and remedy .. "\n" .. command or remedy)
end

---@param settings peak.Settings
---@param copies peak.Trees
---@param tree peak.Tree
local function refuse_absolute(settings, copies, tree)
  local makefile = copies:leading_back(tree)
  if makefile then
    local cause = "%s names %s by its absolute path, so a copy would write into the original tree. "
    local remedy = "Use relative paths or $(CURDIR) there, set PEAK_CONFIGURE to the command that writes it, or let "
      .. "peak mount the copy: that needs PEAK_MOUNT=auto and user namespaces."
    first_build.refuse(settings, cause:format(makefile, copies.root), remedy)
  end
end

---Without cmake_minimum_required, CMake names its objects in one way for a file of only the simplest commands, and in
---another once the file has any other, such as the line that includes the result. The baseline takes the second way.
---@param settings peak.Settings
---@param copies peak.Trees
local function settle_object_names(settings, copies)
  local list = files.parent(settings.fragment) .. "/CMakeLists.txt"
  local content = settings.fragment:match("%.cmake$") and files.read(list)
  local place = content and not content:lower():find("cmake_minimum_required") and copies:place(copies.snapshot, list)
  if place then
    files.write(place, content .. "\nunset(_peak_nothing)\n")
  end
end

---@param settings peak.Settings
---@param call peak.Invocation
---@param work string
---@param deadline number
---@return peak.Make
function first_build.copy(settings, call, work, deadline)
  local root = settings.root and (uv.fs_realpath(settings.root) or settings.root) or uv.cwd()
  build_system.announce(settings)
  for _ = 1, 2 do
    local copies = trees.open(settings, work, root)
    local maker = make.new(call, copies, settings)
    if not settings.configure then
      refuse_absolute(settings, copies, copies.snapshot)
    end
    -- The stand-in reports that it was included, and keeps the old flags out of every variant.
    local fragment = copies:place(copies.snapshot, settings.fragment)
    if fragment then
      local reader = generated.reader(settings.fragment)
      files.write(fragment, reader and reader.stand_in or "$(if $(_PEAK_OBSERVING),$(file >$(_PEAK_SLOT)/included))\n")
    end
    settle_object_names(settings, copies)
    local top = (settings.root or settings.configure or settings.build) and root or outward.of(maker, deadline)
    if top == root then
      return maker
    elseif top == "/" or top == "/tmp" or top == os.getenv("HOME") then
      break
    end
    progress.say("the build reaches outside this folder, so variants are copies of %s", top)
    root = top
  end
  stop.because(
    "the build writes outside %s, so a copy would write into the original tree. "
      .. "Set PEAK_ROOT to the folder that holds all that it builds.",
    root
  )
  error("unreachable")
end

---@param outcome peak.BuildOutcome
---@param root string
local function refuse_outward(outcome, root)
  for _, step in ipairs(outcome.steps) do
    if step.refused then
      stop.because(
        "the build writes %s, outside %s, so a copy would write into the original tree. "
          .. "Build into the project's folder, or set PEAK_ROOT to a folder that holds both.",
        step.output,
        root
      )
    end
  end
end

---Makes the baseline's copy, ready to be built.
---@param project peak.Project
---@param settings peak.Settings
---@param deadline number
---@return table<string, table> # the status of each compiled file in it, which is no product of the build
local function prepare_base(project, settings, deadline)
  project.base = project.trees:clone(project.trees.snapshot, "base")
  local prebuilt = project.keeps_compiled and project.trees:add_compiled(project.base) or {}
  if not settings.configure then
    return prebuilt
  end
  local failure = project.make:configure({ project.base }, deadline)
  if project.trees:review(project.base, "PEAK_CONFIGURE", not failure, settings) then
    return prepare_base(project, settings, deadline)
  elseif failure and failure.late then
    stop.because("the budget ran out during PEAK_CONFIGURE, too small to confirm anything. Raise PEAK_BUDGET.")
  elseif failure then
    stop.because(
      "PEAK_CONFIGURE fails:\n%s\n%s",
      text.tail(failure.log),
      settings.plan and ("peak chose `%s`. Install what it lacks, or set PEAK_CONFIGURE."):format(settings.configure)
        or "Make it work in a fresh copy of the sources, which has no build folder."
    )
  end
  refuse_absolute(settings, project.trees, project.base)
  files.walk(project.base.root, function(name, stat)
    if stat.type == "file" and survey.compiled_kind(project.base.root .. "/" .. name) then
      prebuilt[name] = stat
    end
  end)
  return prebuilt
end

---@param project peak.Project
---@param settings peak.Settings
---@param deadline number
---@param env? table<string, string>
---@return peak.BuildOutcome
---@return table<string, table> # the status of each compiled file that it was given
local function build(project, settings, deadline, env)
  local prebuilt = prepare_base(project, settings, deadline)
  -- Later builds use what this one has preprocessed, but not what a failed attempt has.
  project.make.env._PEAK_MEMO = project.trees.annex .. "/tmp/memos"
  files.remove(project.make.env._PEAK_MEMO)
  files.make_folder(project.make.env._PEAK_MEMO)
  local job = { tree = project.base, plan = {}, serial = project.serial, watched = true }
  job.env = tablex.update({ _PEAK_OBSERVING = "1", _PEAK_KEEP_SYMBOLS = "1" }, env or {})
  local outcome = project.make:run({ job }, deadline)[1]
  refuse_outward(outcome, project.trees.root)
  if project.trees:review(project.base, "the build", outcome.ok, settings) then
    return build(project, settings, deadline, env)
  elseif outcome.late then
    stop.because("the budget ran out during the first build, too small to confirm anything. Raise PEAK_BUDGET.")
  end
  return outcome, prebuilt
end

---An earlier build may have left a stamp file, which keeps make from building what a copy lacks. `make -B` shows
---which files those are: it writes them again.
---@param project peak.Project
---@param settings peak.Settings
---@param deadline number
---@return boolean # whether the snapshot had any
local function remove_stamps(project, settings, deadline)
  local snapshot, found = project.trees.snapshot, false
  if build(project, settings, deadline, { GNUMAKEFLAGS = "-B" }).ok then
    for _, entry in ipairs(project.trees.survey.entries) do
      local before = entry.role == "data" and uv.fs_lstat(snapshot.root .. "/" .. entry.path)
      local after = before and uv.fs_lstat(project.base.root .. "/" .. entry.path)
      if before and after and files.mtime(after) > files.mtime(before) then
        found = os.remove(snapshot.root .. "/" .. entry.path) or found
      end
    end
  end
  return found
end

---Tries the quickest way first, then allows for a Makefile that is not safe under -j, for stamp files, and for a
---build that needs compiled files which it cannot make.
---@param project peak.Project
---@param settings peak.Settings
---@param deadline number
---@return peak.BuildOutcome
---@return table<string, table> # the status of each compiled file that it was given
function first_build.run(project, settings, deadline)
  local maker = project.make
  project.serial, project.keeps_compiled = false, false
  local outcome, prebuilt = build(project, settings, deadline)
  if not outcome.ok then
    project.serial = true
    outcome, prebuilt = build(project, settings, deadline)
  end
  if not outcome.ok and remove_stamps(project, settings, deadline) then
    return first_build.run(project, settings, deadline)
  elseif not outcome.ok then
    project.keeps_compiled = true
    outcome, prebuilt = build(project, settings, deadline)
  end
  if outcome.ok then
    return outcome, prebuilt
  end
  local remedy = ("Make `%s` work first, or set PEAK_GOAL to the goals that build the program."):format(
    maker:command_line(project.base)
  )
  first_build.refuse(
    settings,
    ("the baseline does not build:\n%s\n"):format(text.tail(outcome.log)),
    settings.build and "Make PEAK_BUILD work first, from this folder." or remedy
  )
  error("unreachable")
end

return first_build
