-- Tells the user which numbers differ between runs of the baseline, and so are left out of the comparison.
-- Only the terminal shows the words on either side of a number, since a note may be published.
local private = require("peak.private")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")

local varying = {}

---How far from a number its label may begin, or its unit end.
local REACH = 24

---@class peak.Number one that varies, as peak-same lists it
---@field key string unique within a workload
---@field text string stdout, or the name of a file
---@field path string holds the baseline's copy of that
---@field line integer
---@field offset integer
---@field expected number? in the baseline's first run; nil if either value is infinite
---@field actual number?
---@field rounded boolean? only its last digits vary

---@param numbers table<string, peak.Number>
---@return peak.Number[]
function varying.in_order(numbers)
  local list = tablex.values(numbers)
  table.sort(list, function(a, b)
    return a.text == b.text and a.offset < b.offset or a.text < b.text
  end)
  return list
end

---@param number peak.Number
---@return string # such as "took # ms"
local function label(number)
  local file <close> = assert(io.open(number.path, "rb"))
  local start = file:seek("set", math.max(0, number.offset - REACH))
  local around = file:read(2 * REACH) or ""
  local before = around:sub(1, number.offset - start):match('%f[%w]%a[%a_/]*[ \t:="]*$') or ""
  local after = around:sub(number.offset - start + 1):match("^[-+]?[%d.,]+( ?[%a/%%]+)%f[%s%p%z]") or ""
  return (before:gsub("%s+", " ")) .. "#" .. after
end

---@param numbers peak.Number[] in order
---@return string # such as "stdout line 2 (took # ms)"
function varying.describe(numbers)
  local lines, last = {}, {}
  for _, number in ipairs(numbers) do
    if number.text ~= last.text or number.line ~= last.line then
      table.insert(lines, { place = ("%s line %d"):format(number.text, number.line) })
    end
    table.insert(lines[#lines], label(number))
    last = number
  end
  return text.some(tablex.imap(function(line)
    return line.place .. private.withhold((" (%s)"):format(text.some(line)))
  end, lines))
end

---Takes the place of the last such note about this workload.
---@param expected peak.Expected
---@param workload string its name
function varying.note(expected, workload)
  local free, rounded, clauses = {}, {}, {}
  for _, number in ipairs(varying.in_order(expected.varying)) do
    table.insert(number.rounded and rounded or free, number)
  end
  if free[1] then
    table.insert(clauses, "are not compared: " .. varying.describe(free))
  end
  if rounded[1] then
    table.insert(clauses, "are compared to four digits: " .. varying.describe(rounded))
  end
  if not clauses[1] then
    return
  end
  local note = ("these numbers differ between the baseline's own runs of %s, so they %s."):format(
    workload,
    table.concat(clauses, "; and these ")
  )
  if not rounded[1] and expected.only_varying then
    note = note .. " No other number is compared, so a wrong answer may pass. Have it print its result too."
  end
  if note ~= expected.varying_note then
    local earlier = tablex.find(progress.notes, expected.varying_note)
    if earlier then
      table.remove(progress.notes, earlier)
    end
    expected.varying_note = note
    progress.note("%s", note)
  end
end

return varying
