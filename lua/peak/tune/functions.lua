-- Brings each function's best version into the program: as flags for its file where that is enough,
-- and otherwise as a patch of attributes, which the user may apply. The fragment never depends on it.
local attribute = require("peak.toolchain.attribute")
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local compare = require("peak.rate.compare")
local files = require("peak.files")
local process = require("peak.process")
local progress = require("peak.progress")
local search = require("peak.search.functions")
local syntax = require("peak.rate.section.syntax")
local tablex = require("pl.tablex")
local text = require("peak.text")
local units = require("peak.rate.section.units")
local verdict = require("peak.tune.verdict")
local versions = require("peak.rate.section.versions")
local work = require("peak.work")

local functions = {}

---Fresh pairs of whole runs for the patch, and the gain to expect of one.
local PAIRS, PATCH_WORTH = 8, 0.005
---Likewise of the search for each function, which claims so many full batches, within this share of the time.
local SEARCH_WORTH, SEARCH_BATCHES, SEARCH_SHARE = 0.01, 2, 0.25
local BESIDE_LEVERS = "functions get no versions of their own beside a profile, another compiler or a link-time choice"

---@param machine peak.Machine
---@param name string
---@param worth number
---@param seconds number
---@return peak.Action
local function claim(machine, name, worth, seconds)
  local function applies_to(leader)
    return assert(machine.sections):by_function() ~= nil and versions.suits(leader)
  end
  return { name = name, worth = worth, seconds = seconds, applies_to = applies_to }
end

---@param machine peak.Machine
---@return peak.Action[] # the time that a patch would take, where there could be one
function functions.claims(machine)
  local costs = machine.budget.costs
  local seconds = machine.project.build_s + costs.check + PAIRS * costs.full_round / costs.lanes
  return { machine.sections and claim(machine, "patch", PATCH_WORTH, seconds) }
end

---@param machine peak.Machine
---@param winner peak.Candidate
---@return peak.Candidate? # with each hot file at its best version
---@return peak.Wish[]
local function search_each(machine, winner)
  local rater, division, hot = assert(machine.sections):by_function(), machine.division, {}
  if not rater then
    return nil, {}
  elseif not versions.suits(winner) then
    progress.note("%s", BESIDE_LEVERS)
    return nil, {}
  end
  for _, scope in ipairs(division.obstacle and {} or division.scopes) do
    tablex.insertvalues(hot, scope.files or {})
  end
  progress.trying("each function on its own")
  return search.search(rater, winner, hot)
end

---@param machine peak.Machine
---@param wishes peak.Wish[] gets what flags for a file cannot fulfil
---@return peak.Refinement? # the search for each function; nil without sections
function functions.refinement(machine, wishes)
  local sections = machine.sections
  if not sections then
    return nil
  end
  local seconds = math.min(SEARCH_BATCHES * sections:batch_s(sections.width), SEARCH_SHARE * machine.budget:left())
  local function propose(leader)
    local joined, unfulfilled = search_each(machine, leader)
    tablex.insertvalues(wishes, unfulfilled)
    return joined
  end
  local own = claim(machine, "each function", SEARCH_WORTH, seconds)
  own.is_divisible = true
  return { claim = own, propose = propose }
end

---@param builder peak.Builder
---@param file peak.SectionFile
---@param source string
---@param wishes peak.Wish[] of that file
---@param shipped peak.Candidate
---@return string # the source, with a line in front of each function
local function annotate(builder, file, source, wishes, shipped)
  local outline, own, lines = syntax.outline(builder, file, {}), search.in_force(shipped, file.path), {}
  for _, wish in ipairs(wishes) do
    local still_there = candidate.without(wish.drop, candidate.without(wish.drop, own))
    local line = attribute.spell(candidate.without(wish.add, own), still_there, builder.compiler.level)
    local start = (outline.starts or {})[wish.name]
    if line and start then
      lines[start] = line .. (source:match("\r?\n") or "\n")
    elseif wish.add[1] or still_there[1] then
      local why = line and (outline.why or "it is not defined in that file") or "no attribute can hold them"
      progress.note("%s would be faster with flags of its own, but gets no patch: %s", wish.name, why)
    end
  end
  local starts = text.keys(lines)
  for i = #starts, 1, -1 do
    source = source:sub(1, starts[i]) .. lines[starts[i]] .. source:sub(starts[i] + 1)
  end
  return source
end

---@param builder peak.Builder
---@param wishes peak.Wish[]
---@param shipped peak.Candidate
---@return string patch
---@return peak.Candidate? # `shipped`, with the objects of the patched files; nil if one does not compile
local function draft(builder, wishes, shipped)
  local project, patch, subject = builder.project, "", shipped
  for _, source in ipairs(project.sources) do
    local own = tablex.filter(wishes, function(wish)
      return wish.file == source.path
    end)
    local path, file = project.trees:file(project.base, source.path), own[1] and units.file(project, source)
    local before = file and assert(files.read(path)) or ""
    local after = file and annotate(builder, file, before, own, shipped) or before
    if file and after ~= before then
      local argv = { "diff", "-u", "--label", source.path, "--label", source.path, path, "-" }
      local object = units.object(builder, file, after, candidate.words(search.in_force(shipped, source.path)))
      patch = patch .. process.run(argv, { stdin = after }).stdout
      if not object then
        return patch, nil
      end
      subject = candidate.with(subject, { choice.valued("objects", object, source.path) })
    end
  end
  return patch, subject
end

---Writes the patch, if fresh whole runs show that it gains PEAK_MIN_GAIN on top of what is shipped.
---@param wishes peak.Wish[]
---@param shipped peak.Candidate
---@param rater peak.Whole
---@param trial peak.Trial
---@param series string
function functions.offer_patch(wishes, shipped, rater, trial, series)
  local builder, settings = rater.builder, rater.runner.settings
  if wishes[1] and not versions.suits(shipped) then
    return progress.note("%s", BESIDE_LEVERS)
  end
  local patch, subject = draft(builder, wishes, shipped)
  if patch == "" then
    return
  end
  local result = subject and compare.workloads(rater, subject, shipped, { runs = PAIRS, series = series })
  local objection = not subject and "it was not compiled" or verdict.objection(result, settings.min_gain)
  if subject and not objection and trial(subject).status ~= "ok" then
    objection = "it did not pass its check"
  end
  if objection then
    return progress.note("no patch of function attributes is offered: %s", objection)
  end
  local gain, path = assert(result).gain, settings.work_dir .. "/" .. work.PATCH
  local summary = ("function attributes gain %s more"):format(text.estimate(assert(gain)))
  local how = "patch -p0 --binary < " .. text.quote(path)
  files.replace(builder.store.work .. "/" .. work.PATCH, ("These %s. To apply: %s\n\n%s"):format(summary, how, patch))
  rater.journal:add("patch", { file = path, gain = gain })
  progress.note("%s; to have them: %s", summary, how)
end

return functions
