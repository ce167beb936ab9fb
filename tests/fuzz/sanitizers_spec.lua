-- A short seeded run of every libFuzzer target; tests/fuzz/run does longer ones.
local project = require("support.project")
local shell = require("support.shell")

describe("the C parsers under ASan and UBSan", function()
  after_each(project.remove_all)

  it("pass 3000 seeded inputs each", function()
    local result = shell.run(("FUZZ_DIR=%s/fuzz tests/fuzz/run -seed=1 -runs=3000"):format(project.new().top))
    assert.equal(0, result.status, result.stderr:sub(-4000))
    assert.equal(
      #require("pl.dir").getfiles("tests/fuzz", "fuzz-*.c"),
      select(2, result.stderr:gsub("Done 3000 runs", ""))
    )
  end)
end)
