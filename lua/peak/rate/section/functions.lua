-- Shows a section rater's ratings function by function. The loops of one function count as it.
local candidate = require("peak.toolchain.candidate")
local consultant = require("peak.rate.section.consultant")
local engine = require("peak.rate.section.engine")
local progress = require("peak.progress")
local review = require("peak.rate.section.review")
local tablex = require("pl.tablex")
local text = require("peak.text")
local versions = require("peak.rate.section.versions")

local functions = {}

---Up to this many runs make a rating precise.
local RUNS = 2

---@param hosts peak.Host[]
---@param file string
---@return string[]
local function reach_of(hosts, file)
  local place = tablex.find_if(hosts, function(host)
    return host.file.path == file
  end)
  return tablex.imap(function(other)
    return hosts[other].file.path
  end, hosts[place].reach)
end

---@param consultation peak.Consultation
---@return (peak.Tuned|{sections: peak.Section[]})[]
local function grouped(consultation)
  local list, by_name = {}, {}
  for _, section in ipairs(consultation.sections) do
    local key = section.file .. ":" .. (section.within or section.symbol)
    if not by_name[key] then
      by_name[key] = { name = section.within or section.name, file = section.file, share = 0, sections = {} }
      by_name[key].reach = reach_of(consultation.hosts, section.file)
      table.insert(list, by_name[key])
    end
    by_name[key].share = by_name[key].share + section.share
    table.insert(by_name[key].sections, section)
  end
  return list
end

---@param rater peak.SectionRater
---@param batch peak.Candidate[]
---@return peak.Candidate[] # the first of them, as many as there is time both to compile and to run
local function affordable(rater, batch)
  local kept = tablex.move({}, batch, 1, 1, rater:batch_within(#batch, rater.whole.clock:left()))
  if #kept < #batch then
    progress.note("there was no time to try every hot function with flags of its own. Raise PEAK_BUDGET.")
  end
  return kept
end

---@param rater peak.SectionRater
---@return peak.FunctionRater
function functions.rater(rater)
  local view = { functions = grouped(rater.consultation), width = rater.width }
  ---@return peak.Eval?
  local function rating(tuned, version, reference)
    local parts = {}
    for _, section in ipairs(tuned.sections) do
      local eval = rater.sampler.ledger:rating(version, reference, consultant.part(section))
      if eval then
        table.insert(parts, { share = section.share / tuned.share, eval = eval })
      end
    end
    return parts[1] and engine.combine(parts)
  end

  function view.rate(batch, reference)
    local kept, results = affordable(rater, batch), {}
    if not kept[1] then
      return results
    end
    local compiled, against = rater:sample(kept, reference, RUNS)
    for i in ipairs(kept) do
      results[i] = {}
      if against and compiled[i] and not rater.sampler.unfit[compiled[i].id] then
        for _, tuned in ipairs(view.functions) do
          results[i][tuned] = rating(tuned, compiled[i].id, against.id)
        end
      end
    end
    return results
  end

  ---@param subjects peak.Apart
  ---@return peak.Assignment? # nil if one of them needs whole runs
  local function assignment_of(subjects)
    local assignment = {}
    for _, tuned in ipairs(view.functions) do
      if not versions.comparable(rater.consultation, subjects[tuned], candidate.NONE) then
        return nil
      end
      for _, section in ipairs(tuned.sections) do
        assignment[section.number] = subjects[tuned]
      end
    end
    return assignment
  end

  function view.rate_apart(batch, references)
    local builder, consultation, assignments, results = rater.sampler.builder, rater.consultation, {}, {}
    local against = not consultation.why and versions.assign(builder, consultation, { assignment_of(references) })[1]
    if not against then
      return nil
    end
    for i, subjects in ipairs(batch) do
      assignments[i] = assignment_of(subjects)
    end
    local compiled = versions.assign(builder, consultation, assignments)
    rater.sampler:converge(compiled, against, RUNS)
    for i, subjects in ipairs(batch) do
      results[i] = {}
      for _, tuned in ipairs(compiled[i] and not rater.sampler.unfit[compiled[i].id] and view.functions or {}) do
        local number = tuned.sections[1].number
        if compiled[i].by_section[number].id ~= against.by_section[number].id then
          local ids = { compiled[i].id, against.id }
          results[i][tuned] = rating(tuned, ids[1], ids[2])
          rater.seen[table.concat(ids) .. tuned.file .. tuned.name] =
            { subject = subjects[tuned], reference = references[tuned], ids = ids, only = tuned.sections[1] }
          rater.whole:count(subjects[tuned])
        end
      end
    end
    return not consultation.why and results or nil
  end

  function view.promising(tuned)
    local gains, choices = {}, {}
    for _, key in ipairs(text.keys(rater.seen)) do
      local seen = rater.seen[key]
      local eval = (seen.only or tuned.sections[1]) == tuned.sections[1] and rating(tuned, seen.ids[1], seen.ids[2])
      local gain = eval and eval.log_ratio or 0
      -- A loss speaks for what the candidate lacked.
      local better, worse = seen.subject, seen.reference
      if gain < 0 then
        better, worse, gain = worse, better, -gain
      end
      for _, made in ipairs(gain > review.THRESHOLD and candidate.without(better, worse) or {}) do
        gains[made.id], choices[made.id] = math.max(gains[made.id] or 0, gain), tablex.copy(made)
        choices[made.id].scope = nil
      end
    end
    local list = tablex.values(choices)
    table.sort(list, function(a, b)
      return gains[a.id] > gains[b.id] or (gains[a.id] == gains[b.id] and a.id < b.id)
    end)
    return list
  end
  return view
end

return functions
