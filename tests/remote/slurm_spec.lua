local expect = require("support.expect")
local project = require("support.project")
local servers = require("remote.servers")

describe("rating on Slurm", function()
  local missing = servers.missing("munge", "controller", "node1", "node2")
  if missing then
    return pending(missing)
  end
  local slurm = ("export SLURM_CONF=%s/slurm.conf; "):format(servers.folder)

  -- Runs on the node and notes its name. The first job with work on node2 stalls in its workload.
  local STALLING = [[
#!/bin/sh
here=$(dirname "$0")
echo "$SLURMD_NODENAME" >>"$here/nodes"
if [ "$SLURMD_NODENAME" = node2 ] && grep -q '"errands":\[{' "$(dirname "$1")/order" && mkdir "$here/once"; then
    sed -i 's/prog 1500000/prog 1500000; touch ..\/running; sleep 60/g' "$(dirname "$1")/order"
fi
exec "$@"
]]
  local TUNE = "make peak-tune PEAK_FLAGS='-DFAST -DWRONG' PEAK_RUN='./prog 1500000' PEAK_JOBS=2 PEAK_WRITABLE=.. "
    .. "PEAK_LAUNCH='srun --exclusive -n1 ../on-node'"
  local UNTIL_RUNNING = "for _ in $(seq 1200); do [ -e ../running ] || sleep 0.05; done\n"

  after_each(function()
    servers.control("start node2")
    project.remove_all()
  end)

  it("uses both nodes, and finds the same flags when one goes down in mid-job", function()
    local p = project.new({ ["../on-node"] = STALLING })
    local take_down = "scontrol update NodeName=node2 State=DOWN Reason=spec\n"
    local result = p:run(slurm .. TUNE .. " &\n" .. UNTIL_RUNNING .. take_down .. "wait $!")
    servers.control("stop node2") -- it returns to service when it starts again
    assert.equal(0, result.status, result.output)
    expect.contains(result.output, "was lost")
    expect.contains(p:read("../nodes"), "node1", "node2")
    local written = require("dkjson").decode(p:read(".peak/result.json"))
    assert.same({ "-DFAST" }, written.flags)
    assert.equal(1, #written.rejected)
    assert.same({ "-DWRONG" }, written.rejected[1].flags)
    assert.same({}, p:processes())
  end)

  it("runs its steps at once in an allocation that counts memory by the node", function()
    -- Each job with work waits for the other, which one step with all the memory would keep from starting.
    local meeting = [[
#!/bin/sh
here=$(dirname "$0")
if grep -q '"errands":\[{' "$(dirname "$1")/order" && [ ! -e "$here/met" ] && [ ! -e "$here/missed" ]; then
    mkdir "$here/first" || touch "$here/met"
    for _ in $(seq 100); do [ -e "$here/met" ] || sleep 0.05; done
    [ -e "$here/met" ] || touch "$here/missed"
fi
exec "$@"
]]
    local p = project.new({ ["../on-node"] = meeting })
    local command = TUNE:gsub("peak%-tune PEAK_FLAGS='.-'", "peak-compare PEAK_SET_fast=-DFAST")
    p:must(slurm .. "salloc --nodelist=node1 -n2 --mem=1000 " .. command)
    assert.same({ true, false }, { p:exists("../met"), p:exists("../missed") })
  end)

  it("cancels its jobs on Ctrl-C", function()
    local p = project.new({ ["../on-node"] = STALLING })
    local interrupt = "env kill -s INT -- -$!; wait $!"
    local result = p:run(slurm .. "env --default-signal=INT setsid " .. TUNE .. " &\n" .. UNTIL_RUNNING .. interrupt)
    assert.is_true(p:exists("../running"))
    expect.refusal(result, "interrupted")
    assert.same({}, p:processes())
    assert.equal("", p:must(slurm .. "squeue --noheader --states=pending,running").stdout)
  end)
end)
