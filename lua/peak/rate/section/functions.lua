-- Shows a section rater's ratings function by function. The loops of one function count as it.
local candidate = require("peak.toolchain.candidate")
local consultant = require("peak.rate.section.consultant")
local engine = require("peak.rate.section.engine")
local review = require("peak.rate.section.review")
local tablex = require("pl.tablex")
local text = require("peak.text")
local versions = require("peak.rate.section.versions")

local functions = {}

---Up to this many runs make a rating precise.
local RUNS = 2

---@param sections peak.Section[]
---@return (peak.Tuned|{sections: peak.Section[]})[]
local function grouped(sections)
  local list, by_name = {}, {}
  for _, section in ipairs(sections) do
    local key = section.file .. ":" .. (section.within or section.symbol)
    if not by_name[key] then
      by_name[key] = { name = section.within or section.name, file = section.file, share = 0, sections = {} }
      table.insert(list, by_name[key])
    end
    by_name[key].share = by_name[key].share + section.share
    table.insert(by_name[key].sections, section)
  end
  return list
end

---@param rater peak.SectionRater
---@return peak.FunctionRater
function functions.rater(rater)
  local view = { functions = grouped(rater.consultation.sections), width = rater.width }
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
    local compiled, against = rater:sample(batch, reference, RUNS)
    local results = {}
    for i in ipairs(batch) do
      results[i] = {}
      if against and compiled[i] and not rater.sampler.unfit[compiled[i].id] then
        for _, tuned in ipairs(view.functions) do
          results[i][tuned] = rating(tuned, compiled[i].id, against.id)
        end
      end
    end
    return results
  end

  ---@param subjects table<peak.Tuned, peak.Candidate>
  ---@return peak.Version? # under which each function runs its own; nil if one of them has no version
  ---@return table<peak.Tuned, peak.Version>
  local function joined(subjects)
    local consultation, own, by_section = rater.consultation, {}, {}
    for _, tuned in ipairs(view.functions) do
      own[tuned] = versions.compile(rater.sampler.builder, consultation, { subjects[tuned] }, candidate.NONE)[1]
      if not own[tuned] then
        return nil, own
      end
      for _, section in ipairs(tuned.sections) do
        by_section[section.number] = own[tuned]
      end
    end
    for number = 0, consultation.count - 1 do
      by_section[number] = by_section[number] or own[view.functions[1]]
    end
    return versions.join(by_section), own
  end

  function view.rate_apart(batch, references)
    local against, theirs = joined(references)
    if not against or rater.consultation.why then
      return nil
    end
    local all, compiled, own, results = {}, {}, {}, {}
    for _, subjects in ipairs(batch) do
      tablex.insertvalues(all, tablex.values(subjects))
    end
    versions.compile(rater.sampler.builder, rater.consultation, all, candidate.NONE) -- all at once, on every core
    for i, subjects in ipairs(batch) do
      compiled[i], own[i] = joined(subjects)
    end
    rater.sampler:converge(compiled, against, RUNS)
    for i, subjects in ipairs(batch) do
      results[i] = {}
      for _, tuned in ipairs(compiled[i] and not rater.sampler.unfit[compiled[i].id] and view.functions or {}) do
        if own[i][tuned] and own[i][tuned].id ~= theirs[tuned].id then
          local ids = { compiled[i].id, against.id }
          results[i][tuned] = rating(tuned, ids[1], ids[2])
          rater.seen[table.concat(ids) .. tuned.file .. tuned.name] =
            { subject = subjects[tuned], reference = references[tuned], ids = ids, only = tuned.sections[1] }
          rater.whole:count(subjects[tuned])
        end
      end
    end
    return not rater.consultation.why and results or nil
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
