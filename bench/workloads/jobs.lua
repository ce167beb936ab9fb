-- A mix of everyday scripting jobs: lua jobs.lua SEED ROUNDS JOB...
-- Each prints a checksum. None depends on the order of `pairs`, which changes from run to run.
local random = math.random
local jobs = {}

local function word()
  local letters = {}
  -- Cubing favours small numbers, so that a few words are common and most are rare.
  local n = math.floor(random() ^ 3 * 5000) + 30
  while n > 0 do
    letters[#letters + 1] = string.char(97 + n % 26)
    n = n // 7
  end
  return table.concat(letters)
end

local function sorted_keys(map, before)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, before)
  return keys
end

-- Patterns, string interning and sorting.
function jobs.words()
  local lines = {}
  for i = 1, 1000 do
    lines[i] = ("%s %s, %s %d %s."):format(word(), word(), word():upper(), random(999), word())
  end
  local text, count = table.concat(lines, "\n"), {}
  for found in text:lower():gmatch("%a+") do
    count[found] = (count[found] or 0) + 1
  end
  local ranked = sorted_keys(count, function(a, b)
    return count[a] > count[b] or (count[a] == count[b] and a < b)
  end)
  local marked = text:gsub("%d+", function(digits)
    return ("<%x>"):format(tonumber(digits))
  end)
  return #marked + #ranked * count[ranked[1]]
end

local function document(depth)
  if depth == 0 then
    return random(2) == 1 and word() or random(100000)
  end
  local node = {}
  for _ = 1, random(3, 5) do
    node[word()] = document(depth - 1)
  end
  return node
end

local function encode(value)
  if type(value) ~= "table" then
    return ("%q"):format(value)
  end
  local fields = {}
  for i, key in ipairs(sorted_keys(value)) do
    fields[i] = ("[%q]="):format(key) .. encode(value[key])
  end
  return "{" .. table.concat(fields, ",") .. "}"
end

-- Recursion, garbage and Lua's own parser.
function jobs.serialise()
  local size = 0
  for _ = 1, 4 do
    local text = encode(document(4))
    assert(encode(assert(load("return " .. text))()) == text)
    size = size + #text
  end
  return size
end

local Heap = {}
Heap.__index = Heap

function Heap:push(item)
  local i = #self + 1
  while i > 1 and self[i // 2].cost > item.cost do
    self[i] = self[i // 2]
    i = i // 2
  end
  self[i] = item
end

function Heap:pop()
  local top, last = self[1], table.remove(self)
  local i, size = 1, #self
  while 2 * i <= size do
    local child = 2 * i
    if child < size and self[child + 1].cost < self[child].cost then
      child = child + 1
    end
    if self[child].cost >= last.cost then
      break
    end
    self[i] = self[child]
    i = child
  end
  if size > 0 then
    self[i] = last
  end
  return top
end

-- Dijkstra's shortest paths: methods, arrays and small records.
function jobs.routes()
  local towns, roads = 2500, {}
  for town = 1, towns do
    roads[town] = {}
    for i = 1, 4 do
      roads[town][i] = { to = random(towns), length = random(100) }
    end
  end
  local queue, reached, total = setmetatable({}, Heap), {}, 0
  queue:push({ town = 1, cost = 0 })
  while #queue > 0 do
    local step = queue:pop()
    if not reached[step.town] then
      reached[step.town] = true
      total = total + step.cost
      for _, road in ipairs(roads[step.town]) do
        if not reached[road.to] then
          queue:push({ town = road.to, cost = step.cost + road.length })
        end
      end
    end
  end
  return total
end

local Vector = {}

local function vector(x, y)
  return setmetatable({ x = x, y = y }, Vector)
end

function Vector.__add(a, b)
  return vector(a.x + b.x, a.y + b.y)
end

function Vector.__mul(a, scale)
  return vector(a.x * scale, a.y * scale)
end

-- Floating point and metamethods, as in a game loop.
function jobs.particles()
  local swarm, far = {}, 0
  for i = 1, 100 do
    swarm[i] = { at = vector(random() * 10, random() * 10), speed = vector(random(), -random()) }
  end
  for _ = 1, 60 do
    for _, particle in ipairs(swarm) do
      local at = particle.at
      local distance = math.sqrt(at.x * at.x + at.y * at.y + 1)
      particle.speed = particle.speed + at * (-0.5 / distance)
      particle.at = at + particle.speed * 0.1
      far = far + (distance > 5 and 1 or 0)
    end
  end
  return far
end

local function stage(source, transform)
  return coroutine.wrap(function()
    for item in source do
      local ok, result = pcall(transform, item)
      if ok then
        coroutine.yield(result)
      end
    end
  end)
end

-- Coroutines, protected calls and binary packing.
function jobs.pipeline()
  local left, sum = 5000, 0
  local function readings()
    left = left - 1
    return left >= 0 and string.pack("<I2i4", random(500), random(-100, 2000)) or nil
  end
  local checked = stage(readings, function(packet)
    local sensor, level = string.unpack("<I2i4", packet)
    assert(level >= 0, "reading out of range")
    return { sensor = sensor, level = level }
  end)
  local hashed = stage(checked, function(reading)
    return (reading.sensor << 12 ~ reading.level) * 40503 & 0xffff
  end)
  for hash in hashed do
    sum = sum + hash
  end
  return sum
end

local operators = {
  function(a, b)
    return a + b
  end,
  function(a, b)
    return a * b % 10007
  end,
  math.max,
  math.min,
}

local function formula(depth)
  if depth == 0 then
    local column = random(8)
    return function(row)
      return row[column]
    end
  end
  local apply, left, right = operators[random(#operators)], formula(depth - 1), formula(random(0, depth - 1))
  return function(row)
    return apply(left(row), right(row))
  end
end

-- Closures and upvalues: a spreadsheet whose formulas are compiled to functions.
function jobs.formulas()
  local row, sum = {}, 0
  for _ = 1, 20 do
    local evaluate = formula(6)
    for _ = 1, 200 do
      for column = 1, 8 do
        row[column] = random(1000)
      end
      sum = sum + evaluate(row)
    end
  end
  return sum
end

-- Tight integer loops: the longest common subsequence of two revisions of a text.
function jobs.diff()
  local old, new, above = {}, {}, {}
  for i = 1, 500 do
    old[i] = word()
    new[i] = random(5) == 1 and word() or old[i]
    above[i] = 0
  end
  above[0] = 0
  for i = 1, #old do
    local row = { [0] = 0 }
    for j = 1, #new do
      if old[i] == new[j] then
        row[j] = above[j - 1] + 1
      else
        row[j] = above[j] > row[j - 1] and above[j] or row[j - 1]
      end
    end
    above = row
  end
  return above[#new]
end

math.randomseed(tonumber(arg[1]))
for round = 1, tonumber(arg[2]) do
  for i = 3, #arg do
    print(round, arg[i], assert(jobs[arg[i]], "no such job")())
  end
end
