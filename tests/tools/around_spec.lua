-- peak-time's untimed commands.
local project = require("support.project")
local shell = require("support.shell")
local text = require("peak.text")

describe("peak-time --before and --after", function()
  after_each(project.remove_all)

  local function time(p, before, command, after, ...)
    local argv = { "--dir", p.dir, "--stdout", p.dir .. "/out", "--stderr", p.dir .. "/err", ... }
    return shell.tool(
      "peak-time " .. text.join(argv) .. " " .. text.join({ "--before", before, "--after", after, command })
    ).json[1]
  end

  it("time the command alone, and keep what the first starts until the last ends", function()
    local p = project.new()
    local before = "echo one; sleep 0.3; (trap '' TERM; exec setsid sleep 60) & echo $! >pid"
    local run = time(p, before, "echo two; kill -0 $(cat pid) && exit 7", "echo three; sleep 0.3; kill -0 $(cat pid)")
    assert.same({ 7, true }, { run.status, run.serves, run.failed_in })
    assert.is_true(run.untimed_ns > 0.6e9 and run.wall_ns < run.untimed_ns)
    assert.same({ "two\n", "one\nthree\n" }, { p:read("out"), p:read("err") })
    assert.same({}, p:processes())
  end)

  it("say which of them failed or hung, and undo a failed start", function()
    local p = project.new()
    local run = time(p, "exit 3", "echo ran", "touch undone")
    assert.same({ "before", 3, "", true }, { run.failed_in, run.status, p:read("out"), p:exists("undone") })
    run = time(p, ":", ":", "exit 4")
    assert.same({ "after", 4, false }, { run.failed_in, run.status, run.serves })
    run = time(p, "sleep 60", ":", ":", "--timeout", "0.5")
    assert.same({ "before", "timed_out" }, { run.failed_in, run.outcome })
    assert.same({}, p:processes())
  end)

  it("let a slow server finish under --linger", function()
    local p = project.new()
    local server =
      "mkfifo up; (trap 'sleep 0.3; touch saved; exit' TERM; echo >up; sleep 60 & wait) & echo $! >pid; cat up"
    time(p, server, ":", "kill $(cat pid)", "--linger")
    assert.is_true(p:exists("saved"))
  end)
end)
