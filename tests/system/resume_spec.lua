local candidate = require("peak.toolchain.candidate")
local cores = require("support.cores")
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")
local uv = require("luv")

local TUNE = "make peak-tune PEAK_FLAGS='-DSLOW -DWRONG -DFAST -DUNUSED'"

-- Starts a command as a process group of its own, as a terminal does.
local function start(p, command)
  local running = {}
  running.handle, running.pid = uv.spawn("sh", {
    args = { "-c", ("exec %s >../log 2>&1"):format(command) },
    cwd = p.dir,
    detached = true,
  }, function(code, signal)
    running.status = signal ~= 0 and 128 + signal or code
    running.handle:close()
  end)
  return running
end

-- Gives up only after far longer than anything here takes.
local function wait_for(what, done)
  for _ = 1, 12000 do
    uv.run("nowait")
    if done() then
      return
    end
    uv.sleep(5)
  end
  error("gave up waiting for " .. what)
end

local function wait_until_gone(p, running)
  wait_for("its processes to end", function()
    return running.status and #p:processes() == 0
  end)
end

describe("an interrupted run", function()
  after_each(project.remove_all)

  local hang =
    "make peak-tune PEAK_BUDGET=1h PEAK_WRITABLE=.. PEAK_RUN='./prog; touch ../hanging; setsid sleep 600 & sleep 600'"
  for name, signal in pairs({
    ["Ctrl-C"] = function(pid)
      uv.kill(-pid, "sigint")
    end,
    ["kill -9 of make alone"] = function(pid)
      uv.kill(pid, "sigkill")
    end,
  }) do
    it("refuses a second run, and leaves no process after " .. name, function()
      local p = project.new()
      local running = start(p, hang)
      wait_for("the workload", function()
        return p:exists("../hanging")
      end)
      expect.refusal(p:run(TUNE), "another peak is running")
      expect.refusal(p:run("make peak-clean"), "another peak is running")
      signal(running.pid)
      wait_until_gone(p, running)
      expect.contains(p:read("../log"), "resume")
      assert.is_false(p:exists("peak-flags.mk") or p:exists(".peak/annex"))
    end)
  end

  it("survives kill -9 at 30 seeded points, and keeps every measurement", function()
    cores.use_all()
    local p, journal = project.new(), ""
    math.randomseed(50)
    for point = 1, 30 do
      local running = start(p, TUNE)
      -- Half of the kills land in start-up, half after the run has added to the journal.
      local records = point % 2 * math.random(2, 14)
      wait_for("progress", function()
        local added = (p:read(".peak/journal.jsonl") or ""):sub(#journal + 1)
        return running.status or select(2, added:gsub("\n", "")) >= records
      end)
      uv.sleep(math.random(records > 0 and 20 or 300))
      uv.kill(-running.pid, "sigkill")
      wait_until_gone(p, running)
      assert.is_true(running.status == 137 or running.status == 0, p:read("../log"))
      local now = p:read(".peak/journal.jsonl") or ""
      assert.equal(journal, now:sub(1, #journal))
      assert.is_true(not p:exists("peak-flags.mk") or p:read("peak-flags.mk"):find("%-DFAST.*endif\n$") ~= nil)
      if point % 10 == 0 then
        now = now .. '{"format":1,"kind":"pair","cos'
        p:write(".peak/journal.jsonl", now)
      end
      journal = now
    end
    local result = p:tune(TUNE:match("PEAK_FLAGS.*"))
    assert.same({ "-DFAST" }, result.flags)
    local built = {}
    for _, build in ipairs(p:journal("build")) do
      local key = candidate.key(candidate.parse(build.candidate))
      assert.is_nil(built[key], "built twice: " .. key)
      built[key] = true
    end
    assert.equal(1, #p:journal("failure"))
    assert.equal(1, #p:journal("timing"))
  end)

  it("does not reuse measurements of other sources or workloads", function()
    local p = project.new({ Makefile = project.RULES .. "PEAK_OBJECTIVE = size\n" .. project.INCLUDES })
    assert.equal("no_gain", p:tune("PEAK_FLAGS=-DLATER").verdict)
    p:write("work.c", "#ifdef LATER\n#define FAST\n#endif\n" .. project.WORK_C)
    assert.equal("improved", p:tune("PEAK_FLAGS=-DLATER").verdict)
    p:run("make peak-compare PEAK_SET_a=-DUNUSED PEAK_RUN='./prog 2000000'")
    assert.equal(3, #p:journal("timing"))
  end)

  it("stops on a full disk, blames no flag, and resumes", function()
    local p = project.new()
    -- The disk fills at the 40th run of the workload.
    p:write(
      "../fill",
      '#!/bin/sh\necho >>../runs\n[ "$(wc -l <../runs)" -ge 40 ] && mkdir ../once 2>/dev/null && cat /dev/zero >../disk/filler 2>/dev/null\ntrue\n'
    )
    local tune = TUNE .. " PEAK_WRITABLE=.. PEAK_WORK_DIR=../disk/work PEAK_RUN='./prog; ../fill'"
    local script = ("mount -t tmpfs -o size=24m none ../disk && ! %s 2>../first && rm ../disk/filler && %s && cp ../disk/work/result.json .."):format(
      tune,
      tune
    )
    p:must("mkdir ../disk && unshare -Urm sh -c " .. shell.quote(script))
    expect.contains(p:read("../first"), "Free some disk space")
    local result = require("dkjson").decode(p:read("../result.json"))
    assert.same({ { "-DFAST" }, 1, { "-DWRONG" } }, { result.flags, #result.rejected, result.rejected[1].flags })
  end)

  it("builds a damaged program again, and blames no flag", function()
    local p = project.new()
    p:must("make peak-compare PEAK_SET_a=-DFAST PEAK_OBJECTIVE=size")
    for round, damage in ipairs({
      ": >$f",
      "truncate -s 5000 $f",
      "printf X | dd of=$f bs=1 seek=24 conv=notrunc",
      "rm $f",
      "rm $f; sed -i s/.text/.txet/g .peak/cache/*",
      "find .peak -type f -exec truncate -s 0 {} +",
      "chmod 644 $f",
    }) do
      p:must(("for f in .peak/programs/*/1; do %s; done"):format(damage))
      local compared =
        p:must("make peak-compare PEAK_SET_a=-DFAST PEAK_OBJECTIVE=size PEAK_RUN='./prog " .. round .. "'")
      assert.same({}, p:journal("failure"), compared.output)
      p:must("for f in .peak/programs/*/1; do $f 1 | grep -q . || exit; done")
    end
  end)

  it("reads a journal of format 1 whole", function()
    local p = project.new({ [".peak/journal.jsonl"] = require("pl.utils").readfile("tests/formats/journal-1.jsonl") })
    local records = require("peak.journal").latest(p.dir .. "/.peak")
    assert.equal(select(2, p:read(".peak/journal.jsonl"):gsub("\n", "")), #records)
    assert.same({ "-DFAST" }, records[#records].result.flags)
  end)
end)
