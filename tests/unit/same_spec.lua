local diagnose = require("peak.build.diagnosis")
local machine = require("peak.machine")
local project = require("support.project")

describe("the cause of a failed build", function()
  local ending =
    "\ncollect2: error: ld returned 1 exit status\nmake[1]: *** [Makefile:3: prog] Error 1\nmake[1]: Leaving"
  for name, case in pairs({
    ["a compiler's error"] = {
      "cc -Werror -c a.c\na.c:1: warning: w\n",
      "a.c:2:1: error: first",
      "\na.c:3:1: error: next",
    },
    ["a missing symbol"] = {
      "/usr/bin/ld: a.o: in function `main':\n",
      "a.c:(.text+0x5): undefined reference to `f'",
      "",
    },
    ["a missing library"] = { "", "/usr/bin/ld: cannot find -lx: No such file or directory", "" },
    ["an assembler's error"] = { "a.s: Assembler messages:\n", "a.s:1: Error: no such instruction", "" },
    ["a missing rule"] = { "", "make: *** No rule to make target 'x'.  Stop.", "" },
    ["anything else"] = { "cc -o prog a.o\n", "ld: region `rom' overflowed", "\nld: final link failed" },
  }) do
    it("is found in " .. name, function()
      assert.equal(case[2], diagnose(table.concat(case) .. ending))
    end)
  end
end)

describe("the choice of cores", function()
  after_each(function()
    machine.root = ""
    project.remove_all()
  end)

  -- CPUs 0 to 3 are two cores of two threads; 4 and 5 are cores of their own.
  local function describe_machine(extra)
    local p = project.new(extra)
    p:write("proc/self/status", "Cpus_allowed_list:\t0-5\n")
    for cpu, threads in ipairs({ "0-1", "0-1", "2-3", "2-3", "4", "5" }) do
      p:write(("sys/devices/system/cpu/cpu%d/topology/thread_siblings_list"):format(cpu - 1), threads .. "\n")
    end
    machine.root = p.dir
    return p
  end

  it("times on one thread of each core, and builds on other cores", function()
    describe_machine()
    assert.same({ 6, { 0, 2, 4, 5 } }, { #machine.cpus(), machine.timing_cpus() })
    assert.same({ 1, 0, 4 }, machine.cpus_apart({ 2, 5 }))
  end)

  it("keeps timing to the fast cores of a hybrid", function()
    describe_machine({ ["sys/devices/cpu_atom/cpus"] = "4-5\n" })
    assert.same({ 0, 2 }, machine.timing_cpus())
    local p = describe_machine()
    for cpu, capacity in ipairs({ 400, 400, 400, 400, 1024, 990 }) do
      p:write(("sys/devices/system/cpu/cpu%d/cpu_capacity"):format(cpu - 1), capacity .. "\n")
    end
    assert.same({ 4, 5 }, machine.timing_cpus())
  end)

  it("plans with no more memory than the tightest cgroup allows", function()
    describe_machine({
      ["proc/self/cgroup"] = "0::/job/step\n",
      ["sys/fs/cgroup/job/memory.max"] = (512 << 20) .. "\n",
      ["sys/fs/cgroup/job/step/memory.max"] = "max\n",
    })
    assert.equal(512, machine.memory_mb())
    describe_machine({
      ["proc/self/cgroup"] = "7:memory:/slurm/job\n",
      ["sys/fs/cgroup/memory/memory.limit_in_bytes"] = "9223372036854771712\n",
      ["sys/fs/cgroup/memory/slurm/job/memory.limit_in_bytes"] = (300 << 20) .. "\n",
    })
    assert.equal(300, machine.memory_mb())
  end)

  it("uses no more than the tightest quota keeps busy", function()
    describe_machine({
      ["proc/self/cgroup"] = "0::/outer/inner\n",
      ["sys/fs/cgroup/outer/cpu.max"] = "250000 100000\n",
      ["sys/fs/cgroup/outer/inner/cpu.max"] = "max 100000\n",
    })
    assert.same({ { 4, 5 }, { 4, 5 }, {} }, { machine.cpus(), machine.timing_cpus(), machine.cpus_apart({ 4, 5 }) })
    describe_machine({
      ["proc/self/cgroup"] = "5:cpuset:/\n4:cpu,cpuacct:/docker/x\n",
      ["sys/fs/cgroup/cpu/cpu.cfs_quota_us"] = "50000\n",
      ["sys/fs/cgroup/cpu/cpu.cfs_period_us"] = "100000\n",
    })
    assert.same({ 5 }, machine.cpus())
  end)
end)
