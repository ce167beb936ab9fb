local shell = require("support.shell")

local function fit(text)
  return shell.tool("peak-fit", text).json
end

-- A straight line, by the closed formulas.
local function fit_line(xs, ys)
  local n, mean_x, mean_y, xx, xy, yy = #xs, 0, 0, 0, 0, 0
  for i = 1, n do
    mean_x, mean_y = mean_x + xs[i] / n, mean_y + ys[i] / n
  end
  for i = 1, n do
    local x, y = xs[i] - mean_x, ys[i] - mean_y
    xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
  end
  local residual = yy - xy * xy / xx
  local variance = residual / (n - 2)
  return {
    times = { xy / xx, mean_y - mean_x * xy / xx },
    std_errors = { math.sqrt(variance / xx), math.sqrt(variance * (1 / n + mean_x ^ 2 / xx)) },
    var = residual / yy,
  }
end

describe("peak-fit", function()
  it("reproduces Pan and Eigenmann's Figure 2", function()
    local times = fit("100 1 11015\n50 1 5508\n60 1 6626\n55 1 6044\n80 1 8793\n").times
    assert.near(110.05, times[1], 1e-6)
    assert.near(3.75, times[2], 1e-6)
  end)

  it("adds no intercept", function()
    local times = fit("1 11\n2 12\n").times
    assert.equal(1, #times)
    assert.near((11 + 2 * 12) / (1 + 2 * 2), times[1], 1e-12)
  end)

  it("recovers components whose counts differ by orders of magnitude", function()
    local result = fit("1e9 3 1 500000160\n2e9 1 1 1000000120\n4e9 7 1 2000000240\n3e9 2 1 1500000140\n")
    for i, time in ipairs({ 0.5, 20, 100 }) do
      assert.near(time, result.times[i], 1e-4)
    end
  end)

  it("gives a VAR when the times do not vary", function()
    assert.equal(0, fit("1 0.1\n1 0.1\n1 0.1\n").var)
    assert.equal(1, fit("1 5\n2 5\n3 5\n").var)
  end)

  it("agrees with the formulas for a straight line", function()
    math.randomseed(3)
    for _ = 1, 30 do
      local xs, ys, lines = {}, {}, {}
      for i = 1, math.random(3, 50) do
        xs[i] = 10 * i + math.random(9)
        ys[i] = 7 * xs[i] + math.random(300)
        lines[i] = xs[i] .. " 1 " .. ys[i]
      end
      local expected, result = fit_line(xs, ys), fit(table.concat(lines, "\n"))
      assert.near(expected.var, result.var, 1e-9)
      for j = 1, 2 do
        assert.near(expected.times[j], result.times[j], 1e-7)
        assert.near(expected.std_errors[j], result.std_errors[j], 1e-7)
      end
    end
  end)

  for text, message in pairs({
    ["1 1 3 9\n2 1 5 8\n3 1 7 7\n5 1 11 9\n"] = "column 3 is linearly dependent",
    ["1 0 9\n2 0 8\n3 0 7\n"] = "column 2 is 0 in every row",
    ["1 1 9\n2 1 8\n"] = "too few rows: got 2, and need 3",
    [("1 "):rep(202)] = "past the limit of 201 numbers a row",
  }) do
    it("refuses with: " .. message, function()
      local result = shell.tool("peak-fit", text)
      assert.same({ 2, "" }, { result.status, result.stdout })
      assert.matches(message, result.stderr, 1, true)
    end)
  end
end)
