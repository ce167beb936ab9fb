local shell = require("support.shell")

local function normal()
  return math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random())
end

-- Experiments with about four of the first 30 factors on, around an intercept of 0.01.
local function simulate(count, effects, noise)
  local rows = {}
  for i = 1, count do
    local row = { response = 0.01 + noise * normal(), std_error = 0.001 }
    for j = 1, 30 do
      row[j] = math.random() < 0.13 and 1 or 0
      row.response = row.response + row[j] * (effects[j] or 0)
    end
    rows[i] = row
  end
  return rows
end

-- Every factor has a prior deviation of 0.03; levels that a row leaves out are 0.
local function model(factors, rows, options)
  local lines = { ("0.03 "):rep(factors) .. "0 0" }
  for i, row in ipairs(rows) do
    local levels = {}
    for j = 1, factors do
      levels[j] = row[j] or 0
    end
    lines[i + 1] = ("%s %.9f %g"):format(table.concat(levels, " "), row.response, row.std_error)
  end
  return shell.tool("peak-model " .. (options or ""), table.concat(lines, "\n")).json
end

local function t_density(x, squared_scale)
  return 0.375 / math.sqrt(squared_scale) * (1 + x * x / (4 * squared_scale)) ^ -2.5
end

-- The posterior of a single factor, by summing over a grid of effect, intercept and noise.
local function integrate(rows)
  local step = 0.004
  local function evidence(effect)
    local sum = 0
    for log_noise = -3.5, 3.5, 0.5 do
      local noise = 0.008 * math.exp(log_noise)
      for intercept = -0.06, 0.08, step do
        local density = math.exp(-log_noise ^ 2 / 2)
        for _, row in ipairs(rows) do
          density = density * t_density(row.response - intercept - row[1] * effect, row.std_error ^ 2 + noise ^ 2)
        end
        sum = sum + density
      end
    end
    return sum
  end
  local with, moment = 0, 0
  for effect = -0.1, 0.2, step do
    local mass = 0.2 * t_density(effect, 0.03 ^ 2 / 2) * step * evidence(effect)
    with, moment = with + mass, moment + mass * effect
  end
  local total = with + 0.8 * evidence(0)
  return with / total, moment / total
end

describe("peak-model", function()
  before_each(function()
    math.randomseed(5)
  end)

  it("agrees with numerical integration", function()
    -- Level and response, in turn.
    for _, points in ipairs({
      { 0, 0.004, 0, -0.006, 0, 0.001, 1, 0.03, 1, 0.012 },
      { 0, 0.004, 0, -0.006, 0, 0.001, 0, 0.01, 2, 0.08 },
      { 0, 0, 1, 0.02, 1, 0.03, 1, 0.01, 0.5, 0, -1, -0.01 },
    }) do
      local rows = {}
      for i = 1, #points // 2 do
        local level, response = table.unpack(points, 2 * i - 1, 2 * i)
        rows[i] = { level, response = response, std_error = 0.005 }
      end
      local inclusion, mean = integrate(rows)
      local effect = model(1, rows, "--sweeps 100000").effects[1]
      assert.near(inclusion, effect.inclusion, 0.015)
      assert.near(mean, effect.mean, 0.0005)
    end
  end)

  it("finds the few real effects, the intercept and the noise, despite wild rows", function()
    local effects = { [2] = 0.05, [7] = -0.03, [20] = 0.4 }
    local rows = simulate(150, effects, 0.006)
    for i = 30, 150, 30 do
      rows[i].response = -1
    end
    local result = model(30, rows)
    assert.near(0.01, result.intercept, 0.003)
    assert.near(0.006, result.noise, 0.002)
    for j, effect in ipairs(result.effects) do
      assert.near(effects[j] or 0, effect.mean, 0.005)
      assert.equal(effects[j] ~= nil, effect.inclusion > 0.9)
    end
  end)

  it("weighs a lone wild row's two explanations, and believes three rows that agree", function()
    local rows = simulate(80, {}, 0.015)
    rows[1][31], rows[1].response = 1, 0.31
    for i = 2, 4 do
      rows[i][32], rows[i].response = 1, 0.31
    end
    local result = model(33, rows)
    -- Far out in the tails, either the effect or the error accounts for the whole 0.3.
    local rate = result.effects[33].inclusion
    local as_effect = rate * t_density(0.3, 0.03 ^ 2 / 2)
    local as_error = (1 - rate) * t_density(0.3, result.noise ^ 2)
    assert.near(as_effect / (as_effect + as_error), result.effects[31].inclusion, 0.15)
    assert.near(0.3, result.effects[32].mean, 0.02)
  end)

  it("trusts precise rows over imprecise ones", function()
    local rows = simulate(60, {}, 0.002)
    for i = 1, 20 do
      rows[i][31] = 1
      rows[i].response, rows[i].std_error = table.unpack(i <= 5 and { 0.05, 0.001 } or { -0.03, 0.2 })
    end
    assert.near(0.04, model(31, rows).effects[31].mean, 0.004)
  end)

  it("shares the credit between factors that always appear together", function()
    local rows = simulate(150, { 0.05 }, 0.004)
    for _, row in ipairs(rows) do
      row[31] = row[1]
    end
    local effects = model(31, rows).effects
    assert.near(0.05, effects[1].mean + effects[31].mean, 0.004)
    assert.near(0.025, effects[1].mean, 0.01)
  end)

  it("leaves a factor that was never set at its prior, and draws from the posterior", function()
    local result = model(31, simulate(100, { 0.05, -0.04, 0.03 }, 0.005), "--draws 400")
    local unseen = result.effects[31]
    assert.equal(0, unseen.mean)
    assert.near(0.03 * math.sqrt(unseen.inclusion), unseen.sd, 1e-9)
    assert.equal(400, #result.draws)
    local included, squares = 0, 0
    for _, draw in ipairs(result.draws) do
      assert.equal(31, #draw)
      included = included + (draw[31] ~= 0 and 1 or 0)
      squares = squares + (draw[1] - result.effects[1].mean) ^ 2
    end
    assert.near(unseen.inclusion, included / 400, 0.06)
    assert.near(1, math.sqrt(squares / 400) / result.effects[1].sd, 0.15)
  end)

  it("gives the same answer for the same seed only", function()
    local rows = simulate(20, { 0.05 }, 0.005)
    assert.same(model(30, rows, "--seed 0 --draws 2"), model(30, rows, "--seed 0 --draws 2"))
    assert.are_not.same(model(30, rows, "--seed 0"), model(30, rows, "--seed 1"))
  end)

  it("copes with no experiments, an exact fit and a prior of zero", function()
    assert.near(0.2, model(1, {}).effects[1].inclusion, 0.04)
    local result = shell.tool("peak-model", "0.03 0 0 0\n" .. ("0 1 0 0\n1 0 0.05 0\n"):rep(20)).json
    assert.near(0.05, result.effects[1].mean, 1e-4)
    assert.same({ mean = 0, sd = 0, inclusion = 0 }, result.effects[2])
    assert.same({}, result.draws)
  end)

  for message, case in pairs({
    ["line 1: found 0.05 where the row of priors ends in two zeros"] = { "1 0.05 0.01\n" },
    ["line 1: the prior deviation -0.03 is negative"] = { "-0.03 0 0\n" },
    ["line 2: the standard error -0.05 is negative"] = { "0.03 0 0\n1 0.01 -0.05\n" },
    ["line 2: 2e+09 is larger than 1000"] = { "0.03 0 0\n1 2e9 0\n" },
    ["--draws takes a whole number, not '1.5'"] = { "0.03 0 0\n", "--draws 1.5" },
  }) do
    it("refuses with: " .. message, function()
      local result = shell.tool("peak-model " .. (case[2] or ""), case[1])
      assert.same({ 2, "" }, { result.status, result.stdout })
      assert.matches(message, result.stderr, 1, true)
    end)
  end
end)
