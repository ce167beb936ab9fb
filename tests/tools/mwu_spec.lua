local shell = require("support.shell")

-- Haneda, Knijnenburg and Wijshoff, Table 1.
local paper = [[
0 0 0 0 0 0 0 0 0 0 20
1 0 1 0 0 0 1 1 1 0 25
1 1 0 1 0 0 0 1 1 1 15
0 1 1 0 1 0 0 0 1 1 17
1 0 1 1 0 1 0 0 0 1 18
1 1 0 1 1 0 1 0 0 0 14
1 1 1 0 1 1 0 1 0 0 23
0 1 1 1 0 1 1 0 1 0 13
0 0 1 1 1 0 1 1 0 1 19
0 0 0 1 1 1 0 1 1 0 22
1 0 0 0 1 1 1 0 1 1 21
0 1 0 0 0 1 1 1 0 1 16
]]

-- The textbook route, without ranks: U counts pairs, and each tie of t rows takes off t^3 - t.
local function by_counting(rows)
  local u, on, ties, n = 0, 0, 0, #rows
  for _, a in ipairs(rows) do
    local equal = 0
    for _, b in ipairs(rows) do
      equal = equal + (a.time == b.time and 1 or 0)
      if a.level > b.level and a.time >= b.time then
        u = u + (a.time == b.time and 0.5 or 1)
      end
    end
    on, ties = on + a.level, ties + equal ^ 2 - 1
  end
  local variance = on * (n - on) / 12 * (n + 1 - ties / (n * (n - 1)))
  return u + on * (on + 1) / 2, (u - on * (n - on) / 2) / math.sqrt(variance)
end

describe("peak-mwu", function()
  it("reproduces the paper's example", function()
    local tests = shell.tool("peak-mwu", paper).json
    assert.equal(10, #tests)
    assert.equal(26, tests[2].rank_sum)
    assert.near(-2.08, tests[2].z, 0.005)
    assert.near(0.037, tests[2].p, 0.0005)
  end)

  it("finds nothing in a constant factor or in equal times", function()
    assert.same(
      { { rank_sum = 0, z = 0, p = 1 }, { rank_sum = 6, z = 0, p = 1 } },
      shell.tool("peak-mwu", "0 1 5\n0 1 6\n0 1 7\n").json
    )
    assert.same({ { rank_sum = 2, z = 0, p = 1 } }, shell.tool("peak-mwu", "0 5\n1 5\n0 5\n").json)
    assert.same({ { rank_sum = 1, z = 0, p = 1 } }, shell.tool("peak-mwu", "1 5\n").json)
  end)

  it("agrees with counting pairs, under ties and unequal groups", function()
    math.randomseed(2)
    for _ = 1, 40 do
      local rows, lines = { { level = 0, time = 3 }, { level = 1, time = 4 } }, {}
      for i = 1, math.random(3, 40) do
        rows[i] = rows[i] or { level = math.random(4) // 4, time = math.random(8) }
        lines[i] = rows[i].level .. " " .. rows[i].time
      end
      local rank_sum, z = by_counting(rows)
      local test = shell.tool("peak-mwu", table.concat(lines, "\n")).json[1]
      assert.equal(rank_sum, test.rank_sum)
      assert.near(z, test.z, 1e-12)
    end
  end)

  for text, message in pairs({
    ["0 1 5\n\n1 2 6\n"] = "line 3: factor 2 is 2; write 0 for off or 1 for on",
    ["# runs\n0 1 5\n1 6\n"] = "line 3 has 2 numbers, but line 2 has 3",
    ["5\n6\n"] = "line 1 has only 1 number",
  }) do
    it("refuses with: " .. message, function()
      local result = shell.tool("peak-mwu", text)
      assert.same({ 2, "" }, { result.status, result.stdout })
      assert.matches(message, result.stderr, 1, true)
    end)
  end
end)
