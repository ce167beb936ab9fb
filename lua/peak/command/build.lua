-- make peak-build-<name>: builds one flag set in a tree of its own, and prints where.
local budgets = require("peak.tune.budget")
local candidate = require("peak.toolchain.candidate")
local observe = require("peak.tune.observe")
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
  local budget = budgets.new(settings.budget, { unlimited = true })
  local workspace = observe(settings, budget):settle()
  local trees, tree = workspace.project.trees, workspace:clean_tree("set-" .. name)
  local job = workspace:job(candidate.parse({ flags = settings.sets[name] }), tree)
  local outcome = workspace.project.make:run({ job }, budget:ends_at())[1]
  if not outcome.ok then
    stop.because("the build with PEAK_SET_%s failed. Correct its flags.\n%s", name, text.tail(outcome.log))
  end
  trees:link_borrowed(tree)
  print((trees:file(tree, "."):gsub("/%.$", "")))
end
