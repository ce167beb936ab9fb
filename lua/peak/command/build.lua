-- make peak-build-<name>: builds one flag set in a tree of its own, and prints where.
local candidate = require("peak.flags.candidate")
local files = require("peak.files")
local progress = require("peak.progress")
local sessions = require("peak.session")
local stop = require("peak.stop")
local text = require("peak.text")

---@param settings peak.Settings
---@param name string
return function(settings, name)
  if not settings.sets[name] then
    local nearest = next(settings.sets)
      and (" Did you mean peak-build-%s?"):format(text.nearest(name, text.keys(settings.sets)))
    stop.because("PEAK_SET_%s is not set.%s Define it as the flags to build with.", name, nearest or "")
  elseif name:find("/") then
    stop.because("the flag set %s has a slash in its name. Rename it.", name)
  end
  local session = sessions.open(settings, false)
  local project, subject = session.project, candidate.new(settings.sets[name])
  local trees, tree = project.trees, session.builder:clean_tree("set-" .. name)
  local job = { tree = tree, plan = session.builder.plan(subject, tree), serial = project.serial }
  job.env = { _PEAK_COMPILE_S = "1e9", _PEAK_LINK_S = "1e9" }
  local outcome = project.make:run({ job }, session.deadline)[1]
  if not outcome.ok then
    stop.because("the build with PEAK_SET_%s failed. Correct its flags.\n%s", name, text.tail(outcome.log))
  end
  trees:link_borrowed(tree)
  if trees:makefile_with("%$[({]shell%s+find%s") then
    progress.say("the sources are left out of that tree, since your Makefile's `find` would pick them up")
    files.walk(tree.root, function(file)
      if require("peak.project.survey").is_source(file) then
        os.remove(tree.root .. "/" .. file)
      end
    end)
  end
  print((trees:file(tree, "."):gsub("/%.$", "")))
end
