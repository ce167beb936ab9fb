local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

local function same(expected, actual, tolerance)
  local p = project.new({ a = expected, b = actual })
  return shell.tool(("peak-same %s/a %s/b %s"):format(p.dir, p.dir, tolerance or "")).json
end

describe("peak-same", function()
  after_each(project.remove_all)

  it("names the line where the files part, and shows both sides", function()
    assert.same({ same = true }, same("a\0b\n", "a\0b\n"))
    assert.same(
      { same = false, line = 2, expected = 'x "1"?', actual = 'x "2"?' },
      same('a\nx "1"\1\nb', 'a\nx "2"\255\nb')
    )
    assert.same({ same = false, line = 2, expected = "b", actual = "(end of output)" }, same("a\nb\n", "a\n"))
  end)

  it("is exact without a tolerance", function()
    assert.is_false(same("1.0", "1.00").same)
    assert.is_false(same("a b", "a  b").same)
  end)

  for _, case in ipairs({
    { "t=100.0s", "t=100.9s", true },
    { "t=100.0s", "t=101.1s", false },
    { "9.999  x", "10.001 x", true },
    { "1e3, -0.0", "1000, 0", true },
    { "5", "-5", false },
    { "0", "1e-30", false },
    { "1.05", "1.5", false },
    { "1.500", "1.0501", false },
    { "1e+100", "1e+101", false },
    { "v1.05", "v1.5", false },
    { "sum ab1000", "sum ab1001", false },
    { "1000ab1", "1001ab1", false },
    { "0x1000", "0x1001", false },
    { "1.0", "nan", false },
    { "1 2", "12", false },
  }) do
    it(("at 1%% %s '%s' for '%s'"):format(case[3] and "accepts" or "rejects", case[2], case[1]), function()
      assert.equal(case[3], same(case[1], case[2], "0.01").same)
    end)
  end

  it("reads numbers that straddle its buffer", function()
    local left, right = ("1.2345678 7\n"):rep(30000), ("1.23456 7.00001\n"):rep(30000)
    assert.is_true(same(left, right, "1e-4").same)
    assert.equal(30001, same(left .. "1\n", right .. "2\n", "1e-4").line)
  end)

  it("compares more than its memory could hold", function()
    local stream = "<(yes 1234567 | head -c 96000000; echo %s)"
    local script = ("ulimit -v 24000; build/bin/peak-same %s %s"):format(stream:format("a"), stream:format("b"))
    expect.contains(shell.run("bash -c " .. shell.quote(script)).output, '"line":12000001,"expected":"a","actual":"b"')
  end)

  it("takes numbers for equal that differ by no more than --absolute", function()
    local p = project.new({ a = "r 1e-16 n 5\n", b = "r -2e-14 n 5\n" })
    assert.is_true(shell.tool(("peak-same --absolute 1e-13 %s/a %s/b"):format(p.dir, p.dir)).json.same)
    assert.is_false(shell.tool(("peak-same --absolute 1e-14 %s/a %s/b 0.5"):format(p.dir, p.dir)).json.same)
  end)

  -- Learns from `again` which numbers of `first` vary. Returns a function that compares another text with `first`.
  local function learn(first, again)
    local p = project.new({ a = first })
    local function compare(actual, option)
      p:write("b", actual)
      return shell.tool(("peak-same --varying %s/list %s %s/a %s/b"):format(p.dir, option or "", p.dir, p.dir)).json
    end
    return compare, compare(again, "--learn")
  end

  -- The first run, another, a text that then passes with the value read from it, and one that does not.
  for _, case in ipairs({
    { "n=7 in 0.25s.", "n=7 in 2.00s.", "n=7 in 0.1s.", 0.1, "n=8 in 0.25s." },
    { "|  9.5 | 3", "| 76.0 | 3", "|123.0 | 3", 123, "|  9.5 | 4" },
    { "1.2 ms, ok", "1.3 ms, ok", "900 us, ok", 0.9, "1.2 kg, ok" },
    { "7.5G/s", "937M/s", "1.5T/s", 1500, "7.5G/h" },
    { "2 seconds", "16 seconds", "1 second", 1, "2 metres" },
    { "= 13.2 SECONDS, 7", "= 1 MINUTES AND  45.3 SECONDS, 7", "= 2 HOURS, 1 MIN, 7", 7260, "= 13.2 SECONDS, 8" },
    { "1 min 10 s for 5 m", "9 min 20 s for 5 m", "55 s for 5 m", 55, "55 s for 6 m" },
    { "1,200,000 ops", "150,000 ops", "3,600,000 ops", 3600000, "many ops" },
    { "17,123", "136,123", "5,123", 5123, "17,124" },
    { "real 0m1.25s", "real 0m9.90s", "real 0m0.31s", 0.31, "user 0m1.25s" },
    { "real 0m1.25s", "real 0m9.90s", "real 1m0.31s", 60.31, "user 0m1.25s" },
    { "at 0x7f10 sum 3", "at 0x7ab0 sum 3", "at 0x10 sum 3", 16, "at 0x7f10 sum 4" },
    { "time .25", "time 2.00", "time .06", 0.06, "time ***" },
    { "-0.5%", "+0.2%", "3%", 3, "nan%" },
    { "100 MB/s", "12 MB/s", "inf MB/s", nil, "MB/s" },
    { "sum 0.123456789", "sum 0.123456788", "sum 0.123457", 0.123457, "sum 0.124" },
  }) do
    it(("that saw '%s' become '%s' accepts '%s' but not '%s'"):format(case[1], case[2], case[3], case[5]), function()
      local compare, learnt = learn(case[1], case[2])
      assert.same({ true, 1 }, { learnt.same, learnt.added })
      assert.equal(case[4], compare(case[3]).numbers[1].actual)
      assert.is_false(compare(case[5]).same)
    end)
  end

  it("learns nothing from a text that differs in more than numbers", function()
    local compare, learnt = learn("1 ok", "2 bad")
    assert.same({ false, false }, { learnt.same, compare("2 ok").same })
  end)

  it("takes a logged time to vary in every step if it did in many, and still compares the results", function()
    local function log(time_of, wrong_step)
      local lines = {}
      for step = 1, 40 do
        local result = step * 3 + (step == wrong_step and 1 or 0)
        lines[step] = ("step %d took %5.2f s, result %d\n"):format(step, time_of(step), result)
      end
      return table.concat(lines)
    end
    local function constant(time)
      return function()
        return time
      end
    end
    for varied, passes in pairs({ [7] = false, [9] = false, [10] = true }) do
      local compare = learn(
        log(constant(0.06)),
        log(function(step)
          return step <= varied and 0.07 or 0.06
        end)
      )
      assert.same({ passes, false }, { compare(log(constant(10))).same, compare(log(constant(0.06), 30)).same })
    end
  end)

  it("leaves out exactly the numbers that varied, in random tables longer than its buffer", function()
    math.randomseed(24)
    for _ = 1, 4 do
      local steady, varies = {}, {}
      for i = 1, 15000 do
        steady[i], varies[i] = math.random(1, 9999), math.random() < 0.3
      end
      local function render(run, spoilt)
        local cells = {}
        for i, value in ipairs(steady) do
          value = varies[i] and (value + run) * 10 ^ math.random(0, 2) + 0.5 * run or value + (i == spoilt and 1 or 0)
          cells[i] = ("%10.1f%s"):format(value, i % 5 == 0 and "\n" or " ")
        end
        return table.concat(cells)
      end
      local compare, spoilt = learn(render(0), render(1)), math.random(#steady)
      while varies[spoilt] do
        spoilt = spoilt % #steady + 1
      end
      assert.is_true(compare(render(2)).same)
      assert.equal((spoilt + 4) // 5, compare(render(2, spoilt)).line)
    end
  end)

  for arguments, message in pairs({
    ["--learn Makefile Makefile"] = "--learn needs --varying",
    ["--varying README.md README.md README.md"] = "is damaged",
    ["Makefile"] = "give two files",
    ["Makefile missing"] = "cannot read missing",
    ["Makefile cbin"] = "Is a directory",
    ["Makefile Makefile 1%"] = "TOLERANCE takes a number from 0 to 1, not '1%'",
  }) do
    it("refuses with: " .. message, function()
      expect.refusal(shell.tool("peak-same " .. arguments), message)
    end)
  end
end)
