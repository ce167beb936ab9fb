local shell = require("support.shell")

local function trim(samples)
  return shell.tool("peak-trim", table.concat(samples, "\n")).json
end

local function mean_and_deviation(samples)
  local sum, squares = 0, 0
  for _, x in ipairs(samples) do
    sum = sum + x
  end
  for _, x in ipairs(samples) do
    squares = squares + (x - sum / #samples) ^ 2
  end
  return sum / #samples, math.sqrt(squares / (#samples - 1))
end

-- The rule as worded: try every removal, each time.
local function trim_by_trial(samples)
  local kept = { table.unpack(samples) }
  while #kept > 2 and #kept - 1 >= #samples / 2 do
    local mean, deviation = mean_and_deviation(kept)
    local best, best_gain = nil, 0.005 * mean
    for i = 1, #kept do
      local rest = { table.unpack(kept) }
      table.remove(rest, i)
      local gain = deviation - select(2, mean_and_deviation(rest))
      if gain > best_gain then
        best, best_gain = i, gain
      end
    end
    if not best then
      break
    end
    table.remove(kept, best)
  end
  return kept
end

describe("peak-trim", function()
  it("drops slow and fast outliers, and keeps the input order", function()
    assert.same(
      { kept = { 101, 99, 100, 100 }, dropped = { 150, 60 }, mean = 100 },
      trim({ 101, 150, 99, 100, 60, 100 })
    )
  end)

  it("draws the line at 0.5% of the mean", function()
    -- One run that is d above three equal ones gives a deviation of d / 2.
    assert.same({}, trim({ 1000, 1000, 1000, 1010 }).dropped)
    assert.same({ 1011 }, trim({ 1000, 1000, 1000, 1011 }).dropped)
  end)

  it("keeps at least half, and at least two", function()
    assert.same({ 1, 10, 100 }, trim({ 1, 10, 100, 1e3, 1e4 }).kept)
    assert.same({ 1, 10, 100 }, trim({ 1, 10, 100, 1e3, 1e4, 1e5 }).kept)
    assert.same({ 1, 10 }, trim({ 1, 10 }).kept)
    assert.same({ kept = { 7 }, dropped = {}, mean = 7 }, trim({ 7 }))
  end)

  it("loses no digits to a huge outlier or to long integers", function()
    assert.same({ 1e30, 2 }, trim({ 1, 1e30, 1.001, 2, 0.999, 1 }).dropped)
    assert.same({ 1234567890123456 }, trim({ 1234567890123456 }).kept)
  end)

  it("agrees with trying every removal", function()
    math.randomseed(1)
    for _ = 1, 40 do
      local samples = {}
      for i = 1, math.random(3, 25) do
        samples[i] = 1000000000 + math.random(math.random() < 0.25 and 500000000 or 30000000)
      end
      local expected, result = trim_by_trial(samples), trim(samples)
      assert.same(expected, result.kept)
      assert.equal(#samples, #result.kept + #result.dropped)
      assert.near(mean_and_deviation(expected), result.mean, 1e-4)
    end
  end)
end)

describe("the row reader", function()
  for name, text in pairs({
    ["CRLF"] = "1.5\r\n2.5\r\n",
    ["CR"] = "# runs\r1.5\r2.5\r",
    ["blank lines and stray spaces"] = "\n  1.5 \t\n \n\t2.5",
    ["a byte order mark"] = "\u{FEFF}1.5\n2.5\n",
    ["comments"] = "\u{FEFF}# 3, 4\n1.5 # first\n#\n2.5\n# end",
    ["signs and exponents"] = "+1.50\n25E-1\n",
  }) do
    it("accepts " .. name, function()
      assert.same({ 1.5, 2.5 }, shell.tool("peak-trim", text).json.kept)
    end)
  end

  for name, case in pairs({
    ["empty input"] = { "# nothing\n\n", "no rows" },
    ["a decimal comma"] = { "1\r\n\r\n2,5\r\n", "line 3: '2,5' has a comma; write decimals with a point" },
    ["nan"] = { "1\nnan\n", "line 2: 'nan' is not a finite number" },
    ["infinity"] = { "-inf\n", "line 1: '-inf' is not a finite number" },
    ["a unit"] = { "12ms\n", "line 1: '12ms' is not a number" },
    ["a huge value"] = { "1e200\n", "line 1: '1e200' is out of range" },
    ["a value that underflows"] = { "1e-999\n", "line 1: '1e-999' is out of range" },
    ["two samples in a row"] = { "1 234\n", "line 1: '234' is past the limit of 1 number a row" },
    ["UTF-16"] = { "1\0\n\0", "line 1: byte 0x00 is not text" },
    ["an endless word"] = { ("1"):rep(500), "over 128 bytes long" },
    ["too many numbers"] = { ("1\n"):rep(5000001), "line 5000001: over the limit" },
  }) do
    it("refuses " .. name, function()
      local result = shell.tool("peak-trim", case[1])
      assert.same({ 2, "" }, { result.status, result.stdout })
      assert.matches(case[2], result.stderr, 1, true)
    end)
  end
end)

for _, tool in ipairs({ "peak-trim", "peak-mwu", "peak-fit", "peak-interval", "peak-model" }) do
  describe(tool, function()
    it("has help, and refuses an argument it does not know", function()
      assert.matches("usage: " .. tool, shell.tool(tool .. " --help").stdout, 1, true)
      assert.matches("unexpected argument 'runs.txt'", shell.tool(tool .. " runs.txt").stderr, 1, true)
    end)
  end)
end
