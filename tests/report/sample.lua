-- A made-up journal with a record of every kind. `word` goes into each field that a user can write.
local json = require("dkjson")

local sample = {}

local function estimate(mean)
  return { mean = mean, low = mean - 0.01, high = mean + 0.01, std_error = 0.004, n = 4 }
end

local function gain(speedup, fields)
  fields.speedup, fields.interval, fields.pairs = speedup, { speedup - 0.02, speedup + 0.02 }, 12
  return fields
end

function sample.records(word)
  local flag, program = require("peak.text").quote("-D" .. word), { id = "new", code = "c", bytes = 2048 }
  local best = { flags = { "-O3" }, files = { [word] = { flag } } }
  local result = gain(1.2, {
    verdict = "improved",
    objective = "time",
    flags = { "-O3" },
    files = { [word] = { "-D" .. word } },
    noise = 0.012,
    variants = 7,
    workloads = { gain(1.2, { name = word }) },
    contributions = { gain(1.15, { flag = flag, files = { word }, about = "does the work" }) },
    solo = gain(1.18, {}),
    before = { code_bytes = 1024, max_rss_kb = 2048, compile_s = 1, seconds = 0.6 },
    after = { code_bytes = 2048, max_rss_kb = 3072, compile_s = 1.5, seconds = 0.5 },
    timing = "shared",
    seconds = 30,
    settings = { "PEAK_FLAGS=" .. flag },
    notes = { word },
    rejected = { { flags = { "-D" .. word }, reason = "wrong_output" } },
    levers = {
      gain(1.08, { name = "malloc", outcome = "kept" }),
      { name = "compiler", outcome = "failed", reason = word },
      gain(1.051, { name = "pgo", outcome = "not_allowed" }),
    },
    functions = {
      {
        name = word,
        own = true,
        before = { share = 0.5, seconds = 0.3 },
        after = { share = 0.4, seconds = 0.2 },
        changes = { vectorises = { "work.c:12" }, inlines = { word } },
      },
      { name = "libc.so.6", before = { share = 0.2, seconds = 0.12 }, after = { share = 0, seconds = 0 } },
    },
  })
  local workloads = { { name = word, command = word, reference = false } }
  local hot_file = { path = word, key = word, share = 0.75, compile_s = 1, alone = true }
  local tests =
    { { name = "-fidle", rank_sum = 40, z = 0.1, p = 0.9 }, { name = flag, rank_sum = 21, z = -2.9, p = 0.004 } }
  local records = {
    {
      kind = "start",
      goal = "tune",
      context = "a",
      time = 1000000000,
      project = word,
      cpu = word,
      workloads = workloads,
    },
    {
      kind = "heat",
      key = "",
      used = { word },
      own_share = 0.9,
      files = { hot_file },
      functions = { { name = word, share = 0.5 } },
    },
    { kind = "timing", key = "k", mode = "shared", reason = word, lanes = 2, noise = 0.01 },
    { kind = "build", candidate = best, status = "ok", program = program, compile_s = 1.5 },
    { kind = "failure", program = "bad", status = "crashed", detail = word },
    { kind = "level", flag = "-O3", gain = estimate(-0.1), workloads = { { name = word, gain = estimate(-0.1) } } },
    { kind = "best", candidate = { flags = { "-O3" }, files = {} }, log_ratio = 0.1 },
    { kind = "best", candidate = best, log_ratio = math.log(1.25) },
    { kind = "rejected", flags = { flag }, reason = "wrong_output", detail = word, candidate = best },
    { kind = "rank_test", round = 1, rows = 12, tests = tests },
    { kind = "decision", key = "oa 600 1 9 oa 1", value = { rows = 12, runs = 2 } },
    { kind = "profile", key = "k", id = "p" },
    { kind = "o_base", log_ratio = 0.05 },
    { kind = "advice", allow = "pgo", gain = estimate(0.05) },
    { kind = "sections", sections = { { name = word, file = word, rating = "rbr", share = 0.5, why = word } } },
    { kind = "from_the_future", anything = true },
  }
  for i = 1, 12 do
    local pair = { kind = "pair", program = "new", reference = "old", workload = word, method = "shared" }
    pair.costs, pair.max_rss_kb = { 1000 + i * 7 % 20, 1200 }, { 2048, 2048 }
    records[#records + 1] = pair
  end
  records[#records + 1] = { kind = "result", result = result }
  for i, record in ipairs(records) do
    record.format, record.seconds = 1, i
  end
  return records
end

-- Keys are sorted, so that a seeded mutation hits the same bytes in every run.
function sample.encode(records)
  local keys, lines = {}, {}
  local function collect(value)
    for key, inner in pairs(type(value) == "table" and value or {}) do
      keys[key] = type(key) == "string" or nil
      collect(inner)
    end
  end
  collect(records)
  local order = require("peak.text").keys(keys)
  for i, record in ipairs(records) do
    lines[i] = json.encode(record, { keyorder = order }) .. "\n"
  end
  return table.concat(lines)
end

return sample
