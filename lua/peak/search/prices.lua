-- What it costs to build a candidate: the seconds for the objects, the profile and the link that it still lacks.
-- Estimates start from the baseline's compile times, and follow what builds of each kind are seen to take.
local candidate = require("peak.toolchain.candidate")
local tablex = require("pl.tablex")

local prices = {}

---CPU time for a source, over the baseline's for it.
local USUAL = {
  compile = 1.3,
  instrument = 1.8,
  fit_profile = 0.4, -- besides, since the wrapper first goes over the source to learn its functions
  compile_for_link = 0.4, -- under link-time optimisation
  generate_at_link = 1.4,
  link_again = 0.03, -- when such a link has the same objects, and its code comes from the cache
}
---A link seldom keeps more cores busy than this.
local CORES_OF_A_LINK = 4
---A build that was far quicker than expected came from the cache, and says nothing about the next.
local QUICKEST_PACE = 0.4

---@class peak.Work
---@field kind string builds of one kind are slowed alike
---@field artifacts string[] that it makes
---@field is_relink boolean all its code has been generated before
---@field cpu_s number
---@field longest_s number of its longest chain of commands

---@class peak.Prices
---@field machine peak.Machine
---@field compile_s table<string, number> by source
---@field longest_s number
---@field hot_s number of the hot set; of all the sources if there is none
---@field have table<string, true> the artifacts that are made
---@field paces table<string, {expected_s: number, taken_s: number}> by kind; "" is of all
---@field first_pace number the baseline's, which includes whatever else its rules do
local Prices = {}
Prices.__index = Prices

---@param machine peak.Machine
---@return peak.Prices
function prices.new(machine)
  local project, costs = machine.project, machine.budget.costs
  local self = { machine = machine, compile_s = {}, longest_s = 0, paces = {}, have = { hot = true, cold = true } }
  self.hot_s = 0
  for _, source in ipairs(project.sources) do
    self.compile_s[source.path], self.longest_s = source.compile_s, math.max(self.longest_s, source.compile_s)
    if machine.hot_set and candidate.reaches({ machine.hot_set }, source.path) then
      self.hot_s = self.hot_s + source.compile_s
    end
  end
  self.hot_s = machine.hot_set and self.hot_s or project.compile_s
  local compiling_s = math.max(self.longest_s, project.compile_s / costs.cores, 0.01)
  self.first_pace = math.max(1, (project.build_s - costs.link) / compiling_s)
  return setmetatable(self, Prices)
end

---@param subject peak.Candidate
---@return peak.Candidate? # the choices that its profile is trained under; nil if it has none
function prices.shaping(subject)
  return candidate.having(subject, "needs_training")
    and tablex.filter(subject, function(made)
      return made.traits.needs_training or not (made.traits.keeps_profile or made.traits.internal)
    end)
end

---@param subject peak.Candidate
---@param have table<string, true>
---@param training? boolean it is the instrumented build
---@return peak.Work
function Prices:work(subject, have, training)
  local common, own, files, scoped, is_joined = training and "instrumented" or "", {}, {}, {}, false
  for _, made in ipairs(subject) do
    is_joined = is_joined or made.traits.relinks_whole == true
    if made.scope then
      files[#files + 1] = not own[made.scope] and made.scope or nil
      own[made.scope] = (own[made.scope] or "") .. " " .. made.id
    elseif (made.stage ~= "link" or made.traits.relinks_whole) and not made.traits.confines then
      common = common .. " " .. made.id
    end
  end
  local work = { artifacts = {}, cpu_s = 0, longest_s = 0 }
  ---@param artifact string
  ---@param seconds number of the baseline
  ---@param factor number
  local function add(artifact, seconds, factor)
    if not have[artifact] then
      table.insert(work.artifacts, artifact)
      work.cpu_s = work.cpu_s + factor * seconds
      work.longest_s = math.max(work.longest_s, factor * math.min(seconds, self.longest_s))
    end
  end
  local factor = training and USUAL.instrument or is_joined and USUAL.compile_for_link or USUAL.compile
  if not training and candidate.having(subject, "needs_training") then
    factor = factor + USUAL.fit_profile
  end
  local compiler, hot_s = candidate.at(subject, nil, "compiler"), self.hot_s
  local cold_s, is_confined = self.machine.project.compile_s - hot_s, candidate.having(subject, "confines")
  local linked_s = is_joined and hot_s + (is_confined and 0 or cold_s) or 0
  for _, file in ipairs(files) do
    add(file .. common .. own[file], self.compile_s[file] or 0, factor)
    table.insert(scoped, file .. own[file])
    hot_s = hot_s - (self.compile_s[file] or 0)
  end
  add("hot" .. common, math.max(0, hot_s), factor)
  if is_confined then
    add("cold" .. (compiler and " " .. compiler.id or ""), cold_s, 1)
  else
    add("cold" .. common, cold_s, factor)
  end
  local code = ("code%s %s %s"):format(common, is_confined ~= nil, table.concat(scoped, " "))
  work.is_relink = have[code] and not work.artifacts[1] and (not is_joined or self.machine.keeps_code(subject)) or false
  linked_s = linked_s * (work.is_relink and USUAL.link_again or USUAL.generate_at_link)
  table.insert(work.artifacts, code)
  work.cpu_s = work.cpu_s + linked_s
  work.longest_s = work.longest_s + linked_s / math.min(CORES_OF_A_LINK, self.machine.budget.costs.cores)
  work.kind = ("%s %s %s %s"):format(compiler and compiler.id, linked_s > 0, training, work.is_relink)
  return work
end

---@param work peak.Work
---@return number # wall time at the baseline's pace, without the link
function Prices:expected_s(work)
  return math.max(work.longest_s, work.cpu_s / self.machine.budget.costs.cores)
end

---@param work peak.Work
---@return number
function Prices:seconds(work)
  local seen = self.paces[work.kind] or self.paces[""]
  local pace = seen and seen.taken_s / seen.expected_s or self.first_pace
  return pace * self:expected_s(work) + self.machine.budget.costs.link
end

---@param subject peak.Candidate
---@return number # seconds to train its profile; 0 if it needs none, or has one
function Prices:training_s(subject)
  local shaping = prices.shaping(subject)
  if not shaping or self.have["profile " .. candidate.key(shaping)] then
    return 0
  end
  return self:seconds(self:work(shaping, self.have, true)) + self.machine.budget.costs.round
end

---@param subject peak.Candidate
---@param is_trained? boolean it brings its profile
---@return number seconds to make all that it lacks
---@return number cores how many that keeps busy
function Prices:of(subject, is_trained)
  if self.have[candidate.key(subject)] or self.machine.has_built(subject) then
    return 0, 0
  end
  local work = self:work(subject, self.have)
  local training_s = is_trained and 0 or self:training_s(subject)
  return training_s + self:seconds(work), math.max(1, work.cpu_s / math.max(work.longest_s, 1e-3))
end

---@param subject peak.Candidate
---@return {whole: number, relink: number, is_joined: boolean, is_confined: boolean} # as in peak.Costs
function Prices:again(subject)
  local whole, is_confined = self:work(subject, {}), candidate.having(subject, "confines") ~= nil
  local relink_s = self:seconds(self:work(subject, tablex.makeset(whole.artifacts)))
  return {
    whole = is_confined and self:seconds(self:work(subject, { cold = true }))
      or math.max(self:seconds(whole), self.machine.project.build_s),
    relink = relink_s,
    is_joined = candidate.having(subject, "relinks_whole") ~= nil,
    is_confined = is_confined,
  }
end

---@return number # seconds for a row of flags, which compiles one scope, among others that are built at once
function Prices:row_s()
  local machine, cpu_s, weights = self.machine, 0, 0
  for _, scope in ipairs(machine.division.scopes) do
    local own_s = scope.files and 0 or machine.project.compile_s
    for _, file in ipairs(scope.files or {}) do
      own_s = own_s + (self.compile_s[file] or 0)
    end
    cpu_s, weights = cpu_s + own_s * scope.share / scope.cost, weights + scope.share / scope.cost
  end
  local costs = machine.budget.costs
  return (self.first_pace * USUAL.compile * cpu_s / weights + costs.link) / costs.cores
end

---@param subject peak.Candidate that has been built elsewhere
function Prices:made(subject)
  tablex.update(self.have, tablex.makeset(self:work(subject, self.have).artifacts))
  self.have[candidate.key(subject)] = true
end

---@param works peak.Work[] done at once
---@param taken_s number
function Prices:learn(works, taken_s)
  local all, link_s = { cpu_s = 0, longest_s = 0 }, self.machine.budget.costs.link
  for _, work in ipairs(works) do
    all.cpu_s, all.longest_s = all.cpu_s + work.cpu_s, math.max(all.longest_s, work.longest_s)
    tablex.update(self.have, tablex.makeset(work.artifacts))
  end
  local expected_s = self:expected_s(all)
  taken_s = taken_s - link_s * math.ceil(#works / self.machine.budget.costs.cores)
  if expected_s > 0 and taken_s > QUICKEST_PACE * expected_s then
    for _, kind in ipairs({ works[1].kind, not works[1].is_relink and "" or nil }) do
      local seen = self.paces[kind] or { expected_s = 0, taken_s = 0 }
      self.paces[kind] = { expected_s = seen.expected_s + expected_s, taken_s = seen.taken_s + taken_s }
    end
  end
end

---@param subject peak.Candidate
---@return peak.Candidate? # with its profile
---@return string? # why it has none
function Prices:train(subject)
  local shaping, started = prices.shaping(subject), self.machine.budget.now()
  local is_new = self:training_s(subject) > 0
  local ready, why = self.machine.train(subject)
  if shaping and ready and is_new then
    local taken_s = self.machine.budget.now() - started - self.machine.budget.costs.round
    self:learn({ self:work(shaping, self.have, true) }, taken_s)
    self.have["profile " .. candidate.key(shaping)] = true
  end
  return ready, why
end

---@param subjects peak.Candidate[]
---@param ready peak.Candidate[] the same with their profiles
function Prices:build(subjects, ready)
  local works, started = {}, self.machine.budget.now()
  for _, subject in ipairs(subjects) do
    if not self.have[candidate.key(subject)] and #subject > 0 then
      table.insert(works, self:work(subject, self.have))
    end
  end
  for i, build in ipairs(self.machine.rater:build(ready)) do
    self.have[candidate.key(subjects[i])] = build.status ~= "unrated" or nil
  end
  self:learn(works, self.machine.budget.now() - started)
end

return prices
