-- Rates candidates by whole runs of the workloads (the paper's WHL), each paired with the reference.
-- Samples are kept by program, so variants with identical code share them, and a resumed run takes
-- the journal's samples, in order, before it measures any.
local baseline = require("peak.rate.baseline")
local candidate = require("peak.toolchain.candidate")
local estimators = require("peak.rate.estimator")
local metrics = require("peak.rate.metrics")
local pair = require("peak.rate.pair")
local process = require("peak.process")
local progress = require("peak.progress")
local stats = require("peak.stats")
local tablex = require("pl.tablex")
local text = require("peak.text")

local whole = {}

---The machine can stall a run for this long, and charge it the time. Among so many pairs, a stalled one stands out.
local STALL_S, PAIRS_TO_OUTVOTE = 0.1, 3

---@class peak.Whole: peak.Sampler
---@field builder peak.Builder
---@field runner peak.Runner
---@field timing peak.Timing
---@field journal peak.Journal
---@field cluster peak.Cluster?
---@field clock peak.Clock
---@field samples table<string, number[]> by sample_key, and with the name of one of several metrics after it
---@field failures table<string, {status: peak.Failure, detail: string}> by program
---@field doubts table<string, boolean> programs that failed once beside another, but not alone
---@field estimator peak.Estimator
---@field memory_kb table<string, integer> the most that each program held
---@field tried table<string, boolean>
---@field variants integer
local Whole = {}
Whole.__index = Whole

---@param record table
---@return string
local function sample_key(record)
  return table.concat({ record.program, record.reference, record.workload, record.method, record.series or "" }, " ")
end

---@param record table a `pair` record
function Whole:take(record)
  for metric, costs in pairs(tablex.update({ [""] = record.costs }, record.metrics or {})) do
    local key, ratio = sample_key(record) .. metric, math.log(costs[2] / costs[1])
    self.samples[key] = self.samples[key] or {}
    table.insert(self.samples[key], self.runner.settings.objective == "max-metric" and -ratio or ratio)
  end
  for side, id in ipairs({ record.program, record.reference }) do
    self.memory_kb[id] = math.max(self.memory_kb[id] or 0, record.max_rss_kb[side])
  end
end

---@param builder peak.Builder
---@param runner peak.Runner
---@param timing peak.Timing
---@param journal peak.Journal
---@param cluster peak.Cluster?
---@return peak.Whole
function whole.new(builder, runner, timing, journal, cluster)
  local self = { builder = builder, runner = runner, timing = timing, journal = journal, cluster = cluster }
  self.clock, self.workloads = runner.clock, runner.settings.workloads
  self.width = math.max(builder.store.room.builds, cluster and cluster.jobs or timing.lanes)
  self.estimator, self.variants = estimators.new(timing.noise, runner.clock), 0
  self.samples, self.failures, self.doubts, self.memory_kb, self.tried = {}, {}, {}, {}, {}
  setmetatable(self, Whole)
  for _, record in ipairs(journal:recall("pair")) do
    self:take(record)
  end
  for _, record in ipairs(journal:recall("failure")) do
    self.failures[record.program] = record
  end
  return self
end

---@return number # standard deviation of one round's log ratio, from all rounds so far
function Whole:noise()
  return self.estimator:noise()
end

---@param runs integer
---@return number
function Whole:room(runs)
  local costs, lanes = self.clock.costs, self.cluster and self.cluster.jobs or self.timing.lanes
  return self.clock:left() / (costs.build + runs * costs.round / lanes)
end

---@param subject peak.Candidate
---@return table? # its size, memory and compile time, as in result.json
function Whole:footprint(subject)
  local build = self.builder.known[candidate.key(subject)] or {}
  return build.program
    and {
      code_bytes = build.program.bytes,
      max_rss_kb = self.memory_kb[build.program.id],
      compile_s = build.compile_s or 0,
    }
end

---A program that fails beside another gets one more run alone, in case the two collided.
---@param program peak.Program
---@param run peak.Run
---@param workload peak.Workload
---@param options peak.RunOptions
function Whole:blame(program, run, workload, options)
  local alone = { lane = options.lane }
  if options.shared and not self.doubts[program.id] and run.status == "wrong_output" then
    self.doubts[program.id] = true
    if self.runner:run({ program.id }, workload, alone)[1].status == "ok" then
      return
    end
  end
  -- A date or a changed input is no fault of the flags.
  local own = program.id == self.builder.store.baseline.id and run
    or (run.status == "wrong_output" and self.runner:run({ self.builder.store.baseline.id }, workload, alone)[1])
  if own and own.status ~= "ok" and own.status ~= "unrated" then
    baseline.refuse(workload, own)
  elseif self.failures[program.id] then -- another lane has convicted it meanwhile
    return
  end
  self.failures[program.id] = {
    status = run.status --[[@as peak.Failure]],
    detail = run.detail .. " on " .. workload.name,
  }
  self.journal:add("failure", tablex.merge(self.failures[program.id], { program = program.id }, true))
end

---@param turn peak.Pair
---@param sample peak.Sample
function Whole:keep(turn, sample)
  local record = tablex.merge(turn.record, sample, true)
  self.journal:add("pair", record)
  self:take(record)
end

---@param turn peak.Pair
---@param lane integer
function Whole:time_pair(turn, lane)
  local programs = pair.programs(turn)
  local options = { shared = turn.mode == "shared", lane = lane, swap = turn.swap }
  local runs = self.runner:run({ programs[1].id, programs[2].id }, turn.workload, options)
  local sample = pair.sample(self.runner, turn, runs)
  for i, run in ipairs(runs) do
    if run.status ~= "ok" and run.status ~= "unrated" and not self.failures[programs[i].id] then
      self:blame(programs[i], run, turn.workload, options)
    end
  end
  if sample then
    self:keep(turn, sample)
  end
end

---@param turns peak.Pair[] of one mode
function Whole:time_pairs(turns)
  local lanes = turns[1] and turns[1].mode == "shared" and self.timing.lanes or 1
  if self.cluster and turns[1] and not self.failures[turns[1].reference.id] then
    turns = self.cluster:time(turns, self.clock:ends_at(), function(turn, sample)
      self:keep(turn, sample)
    end)
  end
  process.each(turns, lanes, function(turn, lane)
    local fits = process.now() + pair.seconds(self.runner, turn.workload) <= self.clock:ends_at()
    if fits and not self.failures[turn.program.id] and not self.failures[turn.reference.id] then
      self:time_pair(turn, lane)
    end
  end)
end

---@param program peak.Program
---@param reference peak.Program
---@param workload peak.Workload
---@param request peak.Request
---@return table # what names a series of samples
function Whole:series(program, reference, workload, request)
  local mode = request.mode or self.timing.mode
  return {
    program = program.id,
    reference = reference.id,
    workload = workload.name,
    method = mode,
    series = request.series,
  }
end

---The order and the trees alternate, since either can favour a side.
---@param record table
---@param round integer
---@return {mode: string, flipped: boolean, swap: boolean, record: table}
local function arrangement(record, round)
  local flipped = round % 2 == 0
  if record.method == "alone" then -- a random order within each two rounds, so that no rhythm can line up with it
    flipped = flipped ~= (tonumber(text.digest((round + 1) // 2 .. sample_key(record)):sub(8, 8), 16) > 7)
  end
  return { mode = record.method, flipped = flipped, swap = round % 4 > 1, record = record }
end

---@param builds peak.Build[] the reference last
---@param request peak.Request
---@return peak.Pair[] # the pairs still to be timed, round by round
function Whole:missing(builds, request)
  local turns, reference = {}, assert(builds[#builds].program)
  for round = 1, request.runs do
    local listed = { [reference.id] = true }
    for _, build in ipairs(builds) do
      local program = build.program
      for _, workload in
        ipairs(program and not listed[program.id] and not self.failures[program.id] and request.workloads or {})
      do
        local record = self:series(assert(program), reference, workload, request)
        if #(self.samples[sample_key(record)] or {}) < round then
          local turn = { program = program, reference = reference, workload = workload }
          turns[#turns + 1] = tablex.update(turn, arrangement(record, round))
        end
      end
      listed[program and program.id or ""] = true
    end
  end
  return turns
end

---@param subject peak.Candidate
function Whole:count(subject)
  local key = candidate.key(subject)
  if not self.tried[key] and #subject > 0 and not candidate.having(subject, "internal") then
    self.tried[key], self.variants = true, self.variants + 1
    progress.tried(self.variants)
  end
end

---@param batch peak.Candidate[]
function Whole:expect(batch)
  for _, subject in ipairs(self.builder.spare_cpus[1] and batch or {}) do
    self.builder:submit(subject)
  end
end

---@param subjects peak.Candidate[]
---@return peak.Build[]
function Whole:build(subjects)
  local builds = self.builder:build(subjects)
  for i, subject in ipairs(subjects) do
    if builds[i].status ~= "unrated" then
      self:count(subject)
    end
  end
  return builds
end

---@param subjects peak.Candidate[] the reference last
---@param request peak.Request
---@return peak.Build[]
function Whole:measure(subjects, request)
  self.builder.store:unpin()
  local builds = self:build(subjects)
  -- The second pass makes up for pairs lost to a collision.
  for _ = 1, 2 do
    if builds[#builds].program and #self:missing(builds, request) > 0 and self.clock:left() > 0 then
      builds = self.builder:build(subjects, true)
      self:time_pairs(builds[#builds].program and self:missing(builds, request) or {})
    end
  end
  return builds
end

---@param program peak.Program
---@param reference peak.Program
---@param request peak.Request
---@param metric string empty for the objective itself
---@return number[][] # by workload
function Whole:ratios(program, reference, request, metric)
  return tablex.imap(function(workload)
    local all = self.samples[sample_key(self:series(program, reference, workload, request)) .. metric] or {}
    return tablex.sub(all, 1, request.runs)
  end, request.workloads)
end

---@param candidates peak.Candidate[]
---@param reference peak.Candidate
---@param asked peak.Request
---@return peak.Samples[]
function Whole:sample(candidates, reference, asked)
  local request = tablex.merge({ workloads = self.runner.training }, asked, true)
  request.runs = self.runner.settings.objective == "size" and math.min(request.runs, 2) or request.runs
  local results = {}
  for first = 1, #candidates, self.width do
    local subjects = tablex.insertvalues(tablex.sub(candidates, first, first + self.width - 1), { reference })
    local builds = self:measure(subjects, request)
    local against = table.remove(builds).program
    local reference_failure = against and self.failures[against.id]
    for _, build in ipairs(builds) do
      local program = build.program
      local result =
        tablex.merge(program and self.failures[program.id] or build, { by_workload = {}, program = program }, true)
      if result.status == "ok" and program and against then
        result.same = program.id == against.id
        result.by_workload, result.by_metric = self:ratios(program, against, request, ""), {}
        for _, name in ipairs(metrics.names(self.runner)) do
          result.by_metric[name] = self:ratios(program, against, request, name)
        end
      end
      if result.status == "ok" and not result.same and not (against and stats.pool(result.by_workload)[1]) then
        result.status = "unrated"
      end
      result.reference_failure = reference_failure
      result.compile_s = build.status == "timed_out" and math.huge or build.compile_s
      results[#results + 1] = result
    end
  end
  return results
end

---A gain is looked at again in any case, but a loss is the end of a candidate.
---@param rating peak.Rating
---@return boolean # whether it is a loss that one stall could have made of any gain
function Whole:may_have_stalled(rating)
  local is_loss = (rating.pairs or math.huge) < PAIRS_TO_OUTVOTE and rating.log_ratio < -self:noise()
  return is_loss
    and self:noise() > 0
    and tablex.find_if(self.runner.training, function(workload)
        return self.runner.expected[workload.name].wall_s < STALL_S
      end)
      ~= nil
end

---@param candidates peak.Candidate[]
---@param reference peak.Candidate
---@param precision peak.Precision
---@return peak.Rating[]
function Whole:rate(candidates, reference, precision)
  local request = precision --[[@as peak.Request]]
  local ratings, stalled, places = {}, {}, {}
  for i, samples in ipairs(self:sample(candidates, reference, request)) do
    ratings[i] = self.estimator:rating(samples, reference, precision)
    if self:may_have_stalled(ratings[i]) then
      stalled[#stalled + 1], places[#places + 1] = candidates[i], i
    end
  end
  for i, samples in ipairs(self:sample(stalled, reference, tablex.merge(request, { runs = PAIRS_TO_OUTVOTE }, true))) do
    ratings[places[i]] = self.estimator:rating(samples, reference, precision)
  end
  for _, rating in ipairs(ratings) do
    rating.cut_short = rating.pairs and rating.pairs < precision.runs and self.runner.settings.objective ~= "size"
  end
  return ratings
end

return whole
