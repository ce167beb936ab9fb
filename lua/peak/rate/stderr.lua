-- Compares stderr wherever the baseline repeats it. Numbers that vary are left out as in any other text. But
-- stderr is also where programs log their progress, so whole lines may come and go, or change places. Lines are
-- told apart by their shape, which is their text without its digits, and the kinds that vary are sifted out.
local files = require("peak.files")
local google_benchmark = require("peak.rate.google_benchmark")
local progress = require("peak.progress")
local tablex = require("pl.tablex")

local stderr = {}

stderr.NAME = "stderr"

---peak-time keeps this much. Of a longer text only the first half of the lines kept is compared, since a
---variant's longer numbers would push the last ones out.
local KEPT_BYTES = 1 << 20

---@class peak.Stderr the baseline's, as plain data
---@field digest string
---@field samples string[] copies: of its first run, then of those that differed
---@field path string the first, sifted
---@field unsteady table<string, true> shapes whose number varies
---@field known table<string, true>? the only shapes that count, if new ones keep coming
---@field unordered boolean? lines change places
---@field has_context boolean it is Google Benchmark's, with the date and the machine's load
---@field most_lines integer? if it is too long to keep

---@param line string
---@return string
local function shape_of(line)
  return (line:gsub("%s*[-+]?%d[%d.,e+-]*", "#"))
end

---@param expected peak.Stderr
---@param file string
---@return string[] # its lines that count. Text that a carriage return overwrites is a line too.
local function sift(expected, file)
  local lines, read = {}, 0
  for line in (files.read(file) or ""):gmatch("[^\r\n]*[\r\n]?") do
    read = read + 1
    if read > (expected.most_lines or math.huge) then
      break
    end
    local shape = shape_of(line)
    local is_idle = line == "" or (expected.has_context and google_benchmark.is_context(line:match("[^\r\n]*")))
    if not is_idle and not expected.unsteady[shape] and (not expected.known or expected.known[shape]) then
      table.insert(lines, line)
    end
  end
  if expected.unordered then
    table.sort(lines)
  end
  return lines
end

---@param expected peak.Stderr
---@param file string
---@param to string
---@return string to
local function write_sifted(expected, file, to)
  files.write(to, table.concat(sift(expected, file)))
  return to
end

---@param run peak.Measurement the baseline's first
---@param folder string
---@return peak.Stderr
function stderr.expect(run, folder)
  local content = files.read(run.stderr) or ""
  local expected = { digest = run.stderr_digest, samples = { folder .. "/stderr" }, unsteady = {} }
  expected.has_context = content:find("\nRun on %([^\n]*CPU ?s?%)\n") ~= nil
  files.write(expected.samples[1], content)
  if #content >= KEPT_BYTES then
    expected.most_lines = select(2, content:gsub("[\r\n]", "")) // 2
  end
  expected.path = write_sifted(expected, expected.samples[1], folder .. "/stderr-sifted")
  return expected
end

---@param expected peak.Stderr
---@param run peak.Measurement
---@param compare peak.Comparer
---@return string? # where it differs
function stderr.difference(expected, run, compare)
  if run.stderr_digest == expected.digest then
    return nil
  end
  local actual = write_sifted(expected, run.stderr, run.stderr .. ".sifted")
  -- With all that is kept the same, and no run of the baseline unlike another, the rest must repeat too.
  if expected.most_lines and #expected.samples == 1 and files.read(run.stderr) == files.read(expected.samples[1]) then
    return "stderr differs beyond the part that is kept for comparing"
  end
  return compare(stderr.NAME, expected.path, actual)
end

---@param shapes string[]
---@return table<string, integer>
local function count(shapes)
  local counts = {}
  for _, shape in ipairs(shapes) do
    counts[shape] = (counts[shape] or 0) + 1
  end
  return counts
end

---@param expected peak.Stderr
---@param sample string
---@return boolean # whether the sieve had to be widened
local function widen(expected, sample)
  local first, other = sift(expected, expected.samples[1]), sift(expected, sample)
  local first_shapes, other_shapes = tablex.imap(shape_of, first), tablex.imap(shape_of, other)
  local were, are = count(first_shapes), count(other_shapes)
  if not tablex.deepcompare(were, are) then
    for shape in pairs(tablex.union(were, are)) do
      expected.unsteady[shape] = were[shape] ~= are[shape] or nil -- no sifted shape is among these
      if not were[shape] then
        expected.known = tablex.makeset(first_shapes) --[[@as table<string, true>]]
      end
    end
    widen(expected, sample)
    return true
  end
  -- Lines of one shape that only change places would otherwise pass for varying numbers.
  local has_moved = not tablex.deepcompare(first_shapes, other_shapes)
    or (not tablex.deepcompare(first, other) and tablex.deepcompare(count(first), count(other)))
  has_moved = has_moved and not expected.unordered
  expected.unordered = expected.unordered or has_moved
  return has_moved
end

---Sifts out the lines in which a run of the baseline differs from its first.
---@param expected peak.Stderr
---@param run peak.Measurement
---@param learn peak.Comparer learns the numbers that vary
---@return boolean # whether fewer lines are compared now
function stderr.learn(expected, run, learn)
  if run.stderr_digest == expected.digest then
    return false
  end
  local sample = ("%s-%d"):format(expected.samples[1], #expected.samples)
  files.copy(run.stderr, sample)
  table.insert(expected.samples, sample)
  if not widen(expected, sample) then
    return #expected.samples == 2 and expected.most_lines ~= nil
  end
  -- The numbers were learnt by their places in the old text.
  expected.path = write_sifted(expected, expected.samples[1], sample .. "-sifted")
  for i = 2, #expected.samples do
    learn(stderr.NAME, expected.path, write_sifted(expected, expected.samples[i], run.stderr .. ".sifted"))
  end
  if next(expected.unsteady) then
    progress.note("lines of stderr that come and go between the baseline's own runs are not compared")
  end
  return true
end

return stderr
