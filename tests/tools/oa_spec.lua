local dir = require("pl.dir")
local shell = require("support.shell")
local utils = require("pl.utils")

local function parse(text)
  local rows = {}
  for line in text:gsub("#[^\n]*", ""):gmatch("[^\n]+") do
    local row = {}
    for word in line:gmatch("%S+") do
      row[#row + 1] = assert(({ ["0"] = 0, ["1"] = 1 })[word], word)
    end
    rows[#rows + 1] = row
  end
  return rows
end

local function assert_strength_2(rows, size)
  assert.equal(size, #rows)
  assert.equal(("0"):rep(size - 1), table.concat(rows[1]))
  for _, row in ipairs(rows) do
    assert.equal(size - 1, #row)
  end
  -- If every column is half ones, a quarter of 11 in a pair forces a quarter of each other pattern.
  local unbalanced = {}
  for a = 1, size - 1 do
    for b = a, size - 1 do
      local both = 0
      for r = 1, size do
        both = both + rows[r][a] * rows[r][b]
      end
      if both ~= size / (a == b and 2 or 4) then
        unbalanced[#unbalanced + 1] = { a, b }
      end
    end
  end
  assert.same({}, unbalanced)
end

-- Whether one of the first `count` columns is the sum, modulo 2, of two others among them.
local function has_alias(rows, count)
  local columns, seen = {}, {}
  for c = 1, count do
    columns[c] = 0
    for r, row in ipairs(rows) do
      columns[c] = columns[c] | row[c] << (r - 1)
    end
    seen[columns[c]] = true
  end
  for _, a in ipairs(columns) do
    for _, b in ipairs(columns) do
      if seen[a ~ b] then
        return true
      end
    end
  end
  return false
end

local function generate(size)
  return shell.tool("peak-oa " .. size).stdout
end

describe("oa_data", function()
  local present = {}
  for _, file in ipairs(dir.getfiles(shell.root .. "/oa_data", "*.txt")) do
    local size = tonumber(file:match("oa%-(%d%d%d)%.txt$"))
    present[size] = true
    it(("holds the generator's array of %d rows, which has strength 2"):format(size), function()
      local text = assert(utils.readfile(file))
      assert_strength_2(parse(text), size)
      assert.equal(generate(size), text)
    end)
  end

  it("runs from 12 to 200 rows, with the paper's 48", function()
    assert.is_true(present[12] and present[48] and present[200])
  end)
end)

describe("peak-oa", function()
  it("builds the smallest arrays, one doubled twice, and one over a field of degree 5", function()
    for _, size in ipairs({ 4, 8, 112, 244 }) do
      assert_strength_2(parse(generate(size)), size)
    end
  end)

  it("aliases no column with an interaction, unless it must double", function()
    for _, size in ipairs({ 24, 32, 36, 48 }) do
      assert.is_false(has_alias(parse(generate(size)), size - 1))
    end
  end)

  it("puts the alias-free half of a doubled array first", function()
    for _, size in ipairs({ 16, 40, 64 }) do
      local rows = parse(generate(size))
      assert.is_false(has_alias(rows, size // 2))
      assert.is_true(has_alias(rows, size - 1))
    end
  end)

  for argument, message in pairs({
    ["13"] = "the next size with one is 16",
    ["12.5"] = "no construction gives 12.5 rows",
    ["92"] = "the next size with one is 96",
    ["5000"] = "ROWS takes a number from 4 to 1024",
    [""] = "give the number of rows",
  }) do
    it("refuses with: " .. message, function()
      local result = shell.tool("peak-oa " .. argument)
      assert.same({ 2, "" }, { result.status, result.stdout })
      assert.matches(message, result.stderr, 1, true)
    end)
  end
end)
