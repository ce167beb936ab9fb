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

  for arguments, message in pairs({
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
