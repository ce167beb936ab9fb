local cores = require("support.cores")
local expect = require("support.expect")
local project = require("support.project")

local COMPARE = "make peak-compare PEAK_SET_fast=-DFAST"

-- A launcher that numbers its calls in $n, with a tally in ../calls. Calls come at once, so they count under a lock.
local function launcher(body)
  return [[
#!/bin/sh
here=$(dirname "$0")
n=$(flock "$here/calls" sh -c 'echo >>"$0"; wc -l <"$0"' "$here/calls")
]] .. body .. "\n"
end

local function with_launcher(body, contents)
  contents = contents or {}
  contents["../launch"] = launcher(body)
  local lines = "PEAK_LAUNCH = ../launch\nPEAK_JOBS = 2\nPEAK_RUN ?= ./prog 1500000\n"
  contents.Makefile = project.RULES .. lines .. project.INCLUDES
  return project.new(contents)
end

local function count(records, field)
  local found = 0
  for _, record in ipairs(records) do
    found = found + (record[field] and 1 or 0)
  end
  return found
end

describe("rating through PEAK_LAUNCH", function()
  after_each(project.remove_all)

  it("times every pair in a job, and convicts the flags that really fail", function()
    cores.use_all()
    local p = project.new(nil, "a project")
    local before = p:listing()
    local result = p:tune("PEAK_FLAGS='-DFAST -DWRONG -DCRASH' PEAK_LAUNCH=env PEAK_JOBS=3 PEAK_RUN='./prog 1500000'")
    assert.same({ "-DFAST" }, result.flags)
    local reasons = {}
    for _, rejection in ipairs(result.rejected) do
      reasons[table.concat(rejection.flags, " ")] = rejection.reason
    end
    assert.same({ ["-DWRONG"] = "wrong_output", ["-DCRASH"] = "crashed" }, reasons)
    assert.equal(#p:journal("pair"), count(p:journal("pair"), "host"))
    assert.equal(0, count(p:journal("job"), "lost"))
    assert.same({}, p:processes())
    p:must("rm peak-flags.mk")
    assert.equal(before, p:listing())
  end)

  it("needs nothing of the job's folder or environment, and uses the CPU that it is given", function()
    cores.use_all()
    local p = with_launcher('cd / && exec env -i taskset -c "$(cat "$OLDPWD/../cpu")" "$@"', {
      ["../cpu"] = tostring(require("peak.machine").cpus()[1]),
      ["../filter"] = "#!/bin/sh\ngrep -v noise\n",
    })
    local run = "PEAK_RUN='./prog $$ROUNDS >out; echo noise $$$$; grep Cpus_allowed_list /proc/self/status >>$$SEEN'"
    local arguments = " PEAK_SET_wrong=-DWRONG PEAK_OUTPUTS=out PEAK_FILTER=../filter PEAK_MOUNT=no PEAK_WRITABLE=.. "
    local output = p:must(("ROUNDS=1500000 SEEN=%s/seen "):format(p.top) .. COMPARE .. arguments .. run).output
    expect.contains(output, "pairs: better", "wrong_output: out, line 1")
    local pinned = select(2, p:read("../seen"):gsub("%s" .. p:read("../cpu") .. "\n", ""))
    assert.is_true(pinned >= 2 * #p:journal("pair"))
    assert.equal(#p:journal("pair"), count(p:journal("pair"), "host"))
  end)

  it("retries jobs that are dropped, killed or sent to a broken node, and blames no flag", function()
    -- The faults come one after another, so that they are all met however few jobs the search needs.
    local p = with_launcher([[
order=$(dirname "$1")/order
case $n in
2) exit 0 ;;
3) echo 'queue is full' >&2; exit 1 ;;
4) sed -i 's/prog 1500000/prog 1500000; kill -9 $$/g' "$order" ;;
5)
    sed -i 's/prog 1500000/prog 1500000; sleep 60/g' "$order"
    "$@" &
    until [ -s "$(dirname "$1")/report" ]; do sleep 0.01; done
    kill -9 $!
    exit 7
    ;;
esac
exec "$@"]])
    local result, output = p:tune()
    assert.same({ "-DFAST" }, result.flags)
    assert.same({}, result.rejected)
    assert.same({}, p:journal("failure"))
    assert.equal(4, count(p:journal("job"), "lost"))
    expect.contains(output, "status 0 and did not run its job; trying again", "status 1 and did not run its job")
    expect.contains(output, "the reference fails PEAK_RUN on node", "was lost (PEAK_LAUNCH ended with status 7)")
    assert.same({}, p:processes())
  end)

  it("keeps PEAK_JOBS in flight, whatever this machine's cores", function()
    local p = with_launcher([[
for _ in $(seq 300); do [ "$n" = 1 ] || [ "$(wc -l <"$here/calls")" -gt 10 ] && exec "$@"; sleep 0.1; done
touch "$here/lonely"]])
    expect.contains(p:must(COMPARE .. " PEAK_JOBS=10").output, "pairs: better")
    assert.is_false(p:exists("../lonely"))
    assert.equal(1 + 10, #p:journal("job"))
  end)

  it("stops, with the launcher's words, when no job ever runs", function()
    local result = with_launcher("echo 'no such partition' >&2; exit 1"):run("make peak-tune")
    expect.refusal(result, "8 times in a row", "status 1", "no such partition", "It must run")
  end)

  it("names a launcher that is not installed", function()
    expect.refusal(project.new():run("make peak-tune PEAK_LAUNCH=no-such-launcher"), "status 127", "no-such-launcher")
  end)

  it("refuses a node with another CPU, by name", function()
    if project.new():run("unshare -r -m -u true").status ~= 0 then
      return pending("namespaces are not allowed here")
    end
    local p = with_launcher(
      [[
[ $((n % 2)) = 0 ] && exec "$@"
exec unshare -r -m -u sh -c 'hostname old-node; mount --bind "$0/cpuinfo" /proc/cpuinfo; exec "$@"' "$here" "$@"]],
      { ["../cpuinfo"] = "cpu family : 6\nmodel : 15\nmodel name : Core 2 Duo\n" }
    )
    expect.contains(p:must(COMPARE).output, "node old-node is refused: its CPU is Core 2 Duo", "pairs: better")
    for _, record in ipairs(p:journal("pair")) do
      assert.are_not.equal("old-node", record.host)
    end
  end)

  it("ends on Ctrl-C even the jobs that get no signal, and resumes with their samples", function()
    local p = with_launcher([[
[ -e "$here/stopped" ] && exec "$@"
if grep -qs '"pair"' .peak/journal.jsonl; then
    sed -i 's/prog 1500000/prog 1500000; touch ..\/running; sleep 60/g' "$(dirname "$1")/order"
fi
setsid sh -c '"$@"; :' sh "$@" &
wait]])
    local stopped = p:run([[
env --default-signal=INT setsid make peak-tune PEAK_FLAGS=-DFAST PEAK_WRITABLE=.. &
for _ in $(seq 1200); do [ -e ../running ] || sleep 0.05; done
env kill -s INT -- -$!; wait $!]])
    assert.is_true(p:exists("../running"))
    expect.refusal(stopped, "interrupted")
    assert.same({}, p:processes())

    -- With the jobs' samples made to say that the candidate is far slower, a run that takes them up drops it.
    -- Each is written thrice, since one alone would pass for a stall.
    local doctored, samples = p:read(".peak/journal.jsonl"):gsub('[^\n]*"kind":"pair"[^\n]*\n', function(line)
      return line:gsub('"costs":%[%d+,%d+%]', '"costs":[1000000,1]'):rep(3)
    end)
    assert.is_true(samples > 0)
    p:write(".peak/journal.jsonl", doctored)
    p:write("../stopped", "")
    assert.equal("no_gain", p:tune().verdict)
  end)

  it("lets jobs take turns when runs would write the same file", function()
    local p = with_launcher('mkdir "$here/busy" || touch "$here/met"; "$@"; rmdir "$here/busy"')
    local settings = " PEAK_BUDGET=10s PEAK_TIMING=auto PEAK_WRITABLE=.. PEAK_OUTPUTS=../out PEAK_RUN='./prog >../out'"
    local output = p:must(COMPARE .. settings).output
    expect.contains(output, "rating jobs take turns, because ../out is outside the tree")
    assert.is_false(p:exists("../met"))
    assert.is_true(count(p:journal("pair"), "host") > 0)
  end)
end)

describe("PEAK_JOBS without PEAK_LAUNCH", function()
  after_each(project.remove_all)

  it("limits the lanes on this machine", function()
    cores.use_all()
    local p = project.new()
    p:must(COMPARE .. " PEAK_JOBS=1 PEAK_RUN='./prog 1500000'")
    assert.equal(1, p:journal("timing")[1].lanes)
    expect.contains(p:journal("timing")[1].key, "on 1 CPUs")
    assert.same({}, p:journal("job"))
  end)
end)
