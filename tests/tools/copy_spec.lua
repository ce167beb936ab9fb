local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

local BIN = shell.quote(shell.root .. "/build/bin/")

describe("peak-copy", function()
  after_each(project.remove_all)

  it("keeps modes, exact times, links, pipes and holes, and shares only the files named", function()
    local p = project.new({ ["a/deep/it's here"] = "1", ["a/deep/data"] = "2", ["a/run"] = "#!/bin/sh\n" })
    p:must("cd a && ln -s nowhere link && mkfifo pipe && truncate -s 1G holes && echo end >>holes && touch empty")
    p:must("touch -h -d '2020-01-01 00:00:00.123456789' a/run a/link a/deep && chmod 750 a/deep && chmod 400 a/empty")
    p:must([[printf 'deep/data\0' | ]] .. BIN .. "peak-copy --share a b")
    local listing = "cd %s && find . -printf '%%p %%M %%T@ %%l\\n' | sort; tail -c 4 holes; cat deep/*"
    assert.equal(p:must(listing:format("a")).stdout, p:must(listing:format("b")).stdout)
    assert.equal("b/deep/data\n", p:must("find b -type f -links +1").stdout)
    assert.is_true(tonumber(p:must("du -k b/holes").stdout:match("%d+")) < 1024)
  end)

  it("overwrites nothing", function()
    local p = project.new()
    expect.refusal(p:run(BIN .. "peak-copy main.c work.c"), "work.c: File exists")
    assert.equal(project.WORK_C, p:read("work.c"))
  end)
end)

describe("peak-limit", function()
  after_each(project.remove_all)

  it("passes on the status, and ends a command in order when its time is up or its caller dies", function()
    local p = project.new({ patient = "#!/bin/sh\ntrap 'touch $1; exit 3' TERM\ntouch began\nsleep 60 & wait\n" })
    assert.equal(127, p:run(BIN .. "peak-limit 9 no-such-program").status)
    assert.equal(3, p:run(BIN .. "peak-limit 0.5 ./patient late").status)
    p:must(("rm began; (%speak-limit 60 ./patient orphan & until [ -e began ]; do sleep 0.02; done)"):format(BIN))
    p:must("for _ in $(seq 200); do [ -e orphan ] || sleep 0.02; done")
    assert.same({ true, true }, { p:exists("late"), p:exists("orphan") })
  end)
end)
