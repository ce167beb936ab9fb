-- Before the search, builds a fresh checkout with a result that holds no choices. That shows which commands the
-- result can reach, so that variants leave the others alone too, and what cannot be delivered is said in time.
local backends = require("peak.deliver.backends")
local edition = require("peak.deliver.edition")
local equation = require("peak.deliver.equation")
local generated = require("peak.project.generated")
local progress = require("peak.progress")
local proof = require("peak.deliver.proof")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local rehearsal = {}

---The wrapper's reasons, where they need more words.
local CAUSES = {
  ["level none"] = "the project builds it without -O",
  ["a result of its own"] = "it belongs to a library that has a result of its own",
}

---@param project peak.Project
---@param paired table<peak.Step, peak.Step>
---@param unreached string the cause to give for a command that the wrapper did not see
local function learn(project, paired, unreached)
  local reasons = {}
  for _, step in ipairs(project.steps) do
    local ran, name = paired[step] or { reached = true }, step.output or step.sources[1]
    local reason = ran.why or not ran.reached and unreached
    project.exceptions["unreached " .. name] = not ran.reached and { "yes" } or nil
    project.exceptions["drop " .. name] = ran.drop and { ran.drop }
    for _, key in ipairs(step.sources) do
      reasons[key] = reasons[key] ~= false and reason or false -- false once any of its commands is tuned
    end
  end
  for _, source in ipairs(project.sources) do
    source.untuned = reasons[source.key] or nil
  end
end

---@param settings peak.Settings
---@param project peak.Project
local function announce(settings, project)
  local by_reason, tuned = {}, 0
  for _, source in ipairs(project.sources) do
    if source.untuned then
      by_reason[source.untuned] = tablex.insertvalues(by_reason[source.untuned] or {}, { source.path })
    else
      tuned = tuned + 1
    end
  end
  for _, reason in ipairs(text.keys(by_reason)) do
    local cause = CAUSES[reason] or reason:gsub("^level ", ""):gsub("^%-.*", "the project builds it with %0")
    if tuned == 0 then
      local remedy = generated.remedy(settings)
      stop.because(
        "no source can be tuned, such as %s: %s.%s",
        by_reason[reason][1],
        cause,
        remedy and "\n" .. remedy or ""
      )
    end
    progress.note("not tuned: %s, since %s", text.some(by_reason[reason]), cause)
  end
end

---@param settings peak.Settings
---@param builder peak.Builder
function rehearsal.run(settings, builder)
  local project, workspace, name = builder.project, builder:settle(), settings.fragment
  local tree, empty = workspace:lend(false), edition.compose(builder, {}, { workloads = {}, objective = "" }, name)
  local outcome = proof.build(project, tree, empty)
  local problem = proof.difference(workspace, tree, outcome, { commands = assert(workspace:commands({}, math.huge)) })
  if problem then
    stop.because(
      '%s would change the build even if it held no choices, so nothing was tuned: %s\nSee "When the proof fails" in '
        .. "docs/fragment.md.",
      name,
      problem
    )
  end
  learn(project, equation.pair(project, outcome.steps, tree), backends.of(name).unreached)
  announce(settings, project)
end

return rehearsal
