local shell = require("support.shell")

describe("peak-interval", function()
  it("matches the t table", function()
    local result = shell.tool("peak-interval", "1\n2\n3\n4\n5\n").json
    assert.same({ 5, 3 }, { result.n, result.mean })
    assert.near(math.sqrt(2.5), result.sd, 1e-12)
    assert.near(math.sqrt(0.5), result.std_error, 1e-12)
    assert.near(3 - 2.776 * math.sqrt(0.5), result.low, 1e-3)
    assert.near(3 + 2.776 * math.sqrt(0.5), result.high, 1e-3)
  end)

  it("has no width when the samples are equal", function()
    assert.same(
      { n = 3, mean = -0.1, sd = 0, std_error = 0, low = -0.1, high = -0.1 },
      shell.tool("peak-interval", "-0.1\n-0.1\n-0.1\n").json
    )
  end)

  it("agrees at any level with the closed form for two degrees of freedom", function()
    math.randomseed(4)
    for _ = 1, 20 do
      local a, b, c, level = math.random() - 0.5, math.random(), math.random(), math.random(500, 999) / 1000
      local std_error = math.sqrt(((a - b) ^ 2 + (b - c) ^ 2 + (c - a) ^ 2) / 18)
      local half_width = std_error * level * math.sqrt(2 / (1 - level ^ 2))
      local result = shell.tool("peak-interval --level " .. level, table.concat({ a, b, c }, "\n")).json
      assert.near((a + b + c) / 3 - half_width, result.low, 1e-9)
      assert.near((a + b + c) / 3 + half_width, result.high, 1e-9)
    end
  end)

  for options, message in pairs({
    [""] = "an interval needs 2 or more",
    ["--level 95"] = "--level takes a number from 0.5 to 0.999999, not '95'",
    ["--level=95"] = "--level=95 takes a number",
    ["--level"] = "--level lacks its value",
    ["--width 1"] = "unknown option --width",
  }) do
    it("refuses with: " .. message, function()
      local result = shell.tool("peak-interval " .. options, "0.1\n")
      assert.same({ 2, "" }, { result.status, result.stdout })
      assert.matches(message, result.stderr, 1, true)
    end)
  end
end)
