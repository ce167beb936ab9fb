-- Runs the user's build in copies of the tree. Each build is a target of a generated makefile, so
-- one jobserver schedules all of them and the compiles inside them.
local files = require("peak.files")
local json = require("dkjson")
local path = require("pl.path")
local process = require("peak.process")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")

local make = {}

---@class peak.Step one compiler command, as peak-cc logs it; paths are relative to the tree's root
---@field link boolean
---@field status integer
---@field compile_ns integer what it took when it was last really run
---@field start_ns integer
---@field cached boolean
---@field refused boolean? its output lay outside the tree
---@field dir string
---@field called string the compiler, as the Makefile names it
---@field compiler string its path
---@field output string?
---@field target string
---@field make_dir string
---@field sources string[]
---@field parts {compile_ns: integer, object: string?}[]? for each source, if they were compiled one by one
---@field header boolean? it precompiles one
---@field arguments string[] the project's own
---@field added string[] by the wrapper
---@field reached boolean? the wrapper ran
---@field why string? it added nothing
---@field drop string? a flag that the build system told it to leave out
---@field symbols string? in the baseline, a copy of what it linked
---@field messages string? what the compiler printed
---@field cc string? $(CC)
---@field cxx string? $(CXX)

---@class peak.BuildJob
---@field tree peak.Tree
---@field plan? table<string, string[]> by the keys of cbin/lib/plan.h; nil: peak-cc stays out of the build
---@field wrapper? string the script that peak-cc hands each command to
---@field arguments? string[] for make, before the goals
---@field goals? string[] in place of PEAK_GOAL
---@field command? string run this in place of make
---@field env? table<string, string>
---@field serial? boolean
---@field watched? boolean see `Trees:position`
---@field timeout_s? number

---@class peak.BuildOutcome
---@field ok boolean
---@field timed_out boolean
---@field late boolean cut short by the deadline, so it says nothing about the flags
---@field steps peak.Step[]
---@field log string the end of what make printed
---@field seconds number

---@class peak.Make
---@field call peak.Invocation
---@field trees peak.Trees
---@field goals string[]
---@field configure_command string? PEAK_CONFIGURE
---@field build_command string? PEAK_BUILD
---@field result_dir string the folder of the result, in the original
---@field configure_s number what configuring last took
---@field env table<string, string> added to every wrapped build
local Make = {}
Make.__index = Make

---@param call peak.Invocation
---@param trees peak.Trees
---@param settings peak.Settings
---@return peak.Make
function make.new(call, trees, settings)
  local annex = trees.annex
  files.make_folder(annex .. "/tmp/shims")
  -- Copied, because peak itself may lie inside the tree that a mount hides.
  for _, name in ipairs({ "peak-cc", "peak-profile", "intercept.so" }) do
    files.copy(tools.bin .. "/" .. name, annex .. "/tmp/" .. name)
  end
  files.make_folder(annex .. "/tmp/lto")
  uv.fs_symlink("../peak-cc", annex .. "/tmp/lto/lto-wrapper")
  files.copy(tools.home .. "/lua/peak/project/hook.mk", annex .. "/tmp/hook.mk")
  local shims = process.run({ annex .. "/tmp/peak-cc", "--shims", annex .. "/tmp/shims" }, { env = call.run_env })
  if shims.status ~= 0 then
    stop.because("cannot run programs in %s: %s. Set PEAK_WORK_DIR to another disk.", annex, shims.stderr)
  end
  local self = { call = call, trees = trees, goals = settings.goal, env = {}, configure_s = 0 }
  self.configure_command, self.build_command = settings.configure, settings.build
  self.result_dir = files.resolve(files.parent(path.abspath(settings.fragment)))
  return setmetatable(self, Make)
end

---@param tree peak.Tree
---@return table<string, string> # what a recipe sees besides make's own environment, such as a CC=clang that was typed
function Make:recipe_env(tree)
  local env = {}
  for name, value in pairs(self.call.run_env) do
    if value ~= self.call.build_env[name] and name:match("^[%a_][%w_]*$") and name ~= "PATH" and name ~= "PWD" then
      env[name] = self.trees:redirect(tree, value)
    end
  end
  return env
end

---@param tree peak.Tree
---@return string # the result's folder, as a command there sees it
function Make:result_dir_in(tree)
  return path.normpath(tree.seen .. "/" .. (files.within(self.result_dir, self.trees.root) or self.trees.subdir))
end

---@param tree peak.Tree
---@param arguments? string[]
---@param goals? string[]
---@return string
function Make:command_line(tree, arguments, goals)
  if self.build_command then
    return "sh -c " .. text.quote(self.trees:redirect(tree, self.build_command))
  end
  local argv = { self.call.make }
  -- Where configuring writes the Makefile, the -f files can only hold peak's settings.
  for _, makefile in ipairs(self.configure_command and {} or self.call.makefiles) do
    -- A makefile outside the tree may be relative to it, which the mirror of the parents covers.
    tablex.insertvalues(argv, { "-f", self.trees:redirect(tree, makefile) })
  end
  return text.join(tablex.insertvalues(tablex.insertvalues(argv, arguments or {}), goals or self.goals))
end

---@param job peak.BuildJob
---@param deadline number
---@return string[] # shell lines that put peak-cc in the compiler's place
function Make:wrapping(job, deadline)
  local annex, plan = self.trees.annex, {}
  for key, words in pairs(job.plan) do
    plan[#plan + 1] = #words > 0 and key .. "\0" .. table.concat(words, "\0") .. "\0\0" or nil
  end
  files.write(job.tree.scratch .. "/plan", table.concat(plan))
  files.make_folder(job.tree.scratch .. "/wrapper")
  os.remove(job.tree.scratch .. "/wrapper/run")
  if job.wrapper then
    files.write(job.tree.scratch .. "/wrapper/run", job.wrapper)
  end
  local env = tablex.merge(self.env, {
    _PEAK_RESULT_DIR = self:result_dir_in(job.tree),
    _PEAK_SLOT = job.tree.scratch,
    _PEAK_TREE = job.tree.seen,
    _PEAK_CACHE = self.trees.work .. "/cache",
    _PEAK_WRAPPER = annex .. "/tmp/peak-cc",
    _PEAK_TARGET = self.build_command and ".", -- until a make names one
    _PEAK_DEADLINE_S = ("%.3f"):format(deadline),
  }, true)
  local lines = {
    ('export PATH=%s:"$PATH"'):format(text.quote(annex .. "/tmp/shims")),
    'export MAKEFILES="$scratch/../hook.mk${MAKEFILES:+ $MAKEFILES}"',
    'export LD_PRELOAD="$scratch/../intercept.so${LD_PRELOAD:+ $LD_PRELOAD}"',
    'export ASAN_OPTIONS="verify_asan_link_order=0:$ASAN_OPTIONS"',
  }
  for name, value in pairs(env) do
    lines[#lines + 1] = ("export %s=%s"):format(name, text.quote(value))
  end
  return lines
end

---Writes the job's script, and returns the recipe that runs it.
---@param job peak.BuildJob
---@param deadline number
---@return string
function Make:prepare(job, deadline)
  local tree = job.tree
  local makeflags = self.trees:redirect(tree, self.call.makeflags)
  local lines = {
    -- MAKEFILES and LD_PRELOAD cannot hold a space, so they get a path through this shell's folder.
    ("cd %s || exit"):format(text.quote(tree.scratch)),
    "exec >output 2>&1; : >log; scratch=/proc/$$/cwd",
    "(",
    ("cd %s || exit"):format(text.quote(tree.dir)),
    ('export MAKEFLAGS=%s" "%s'):format(job.serial and "" or '"$MAKEFLAGS"', text.quote(makeflags)),
    -- A fragment of format 1 empties the folder _peak_dir.
    'unset MAKELEVEL MFLAGS; export CCACHE_DISABLE=1 _peak_dir="$scratch/state"',
    "export TMPDIR=" .. text.quote(self.trees.tmpdir),
  }
  for name, value in pairs(self.build_command and not job.command and self:recipe_env(tree) or {}) do
    table.insert(lines, ("export %s=%s"):format(name, text.quote(value)))
  end
  tablex.insertvalues(lines, job.plan and self:wrapping(job, deadline) or {})
  for name, value in pairs(tablex.merge({ SOURCE_DATE_EPOCH = self.env.SOURCE_DATE_EPOCH }, job.env or {}, true)) do
    lines[#lines + 1] = ("export %s=%s"):format(name, text.quote(value))
  end
  local command = job.command and "sh -c " .. text.quote(self.trees:redirect(tree, job.command))
  tablex.insertvalues(lines, { command or self:command_line(tree, job.arguments, job.goals), ")", "exit" })
  files.write(tree.scratch .. "/build.sh", table.concat(lines, "\n") .. "\n")

  local timeout_s = math.max(0.1, math.min(job.timeout_s or math.huge, deadline + 0.5 - process.now()))
  local argv = { tools.bin .. "/peak-time", "--timeout", ("%.3f"):format(timeout_s), "--max-processes", "4000" }
  tablex.insertvalues(argv, self.trees:position(tree, job.watched))
  argv[#argv + 1] = ". " .. text.quote(tree.scratch .. "/build.sh")
  return (text.join(argv):gsub("%$", "$$")) .. " >" .. tree.name .. "/time"
end

---@param tree peak.Tree
---@param deadline number
---@param started number
---@return peak.BuildOutcome
local function outcome_of(tree, deadline, started)
  local run = (json.decode(files.read(tree.scratch .. "/time") or "") or {})[1]
  local file <close> = io.open(tree.scratch .. "/output", "rb")
  local log = file and (file:seek("end", -8000) or file:seek("set")) and file:read("a") or ""
  local ok = run ~= nil and run.status == 0
  if not ok then
    local space = uv.fs_statfs(tree.scratch)
    if log:find("No space left on device") or (space and space.bavail * space.bsize < 256 << 10) then
      files.fail("No space left on device", "build in", tree.root)
    end
  end
  local outcome = { ok = ok, steps = {}, log = log, timed_out = not run or run.outcome == "timed_out" }
  outcome.seconds = run and run.wall_ns / 1e9 or 0
  outcome.late = not ok and (run and started + outcome.seconds + 0.2 or math.huge) >= deadline
  for line in (files.read(tree.scratch .. "/log") or ""):gmatch("[^\n]+") do
    local step = json.decode(line)
    outcome.steps[#outcome.steps + 1] = step
    outcome.timed_out = outcome.timed_out or (not ok and step and step.status == 124)
  end
  outcome.late = outcome.late or (outcome.timed_out and process.now() >= deadline)
  return outcome
end

---Runs PEAK_CONFIGURE in those of the copies that are fresh. It gets the real compiler, whose path it may record.
---@param copies peak.Tree[]
---@param deadline number
---@param cpus? integer[]
---@param command? string in its place
---@return peak.BuildOutcome? # of one that failed
function Make:configure(copies, deadline, cpus, command)
  local jobs = {}
  for _, tree in ipairs(copies) do
    if tree.fresh and self.configure_command then
      local env = tablex.merge(self:recipe_env(tree), { _PEAK_SLOT = tree.scratch }, true)
      table.insert(jobs, { tree = tree, command = command or self.configure_command, env = env, watched = true })
    end
    tree.fresh = false
  end
  for _, outcome in ipairs(jobs[1] and self:run(jobs, deadline, cpus) or {}) do
    self.configure_s = outcome.seconds
    if not outcome.ok then
      return outcome
    end
  end
end

---@param jobs peak.BuildJob[] each in a tree of its own
---@param deadline number
---@param cpus? integer[] keep to these
---@return peak.BuildOutcome[]
function Make:run(jobs, deadline, cpus)
  local copies = tablex.imap(function(job)
    return job.tree
  end, jobs)
  local failure = self:configure(copies, deadline, cpus)
  if failure and not failure.late then
    stop.because("PEAK_CONFIGURE failed in a second copy. Make it repeatable.\n%s", text.tail(failure.log))
  end
  local folder, names, rules = self.trees.annex .. "/tmp", {}, {}
  for i, job in ipairs(jobs) do
    names[i] = "peak-variant-" .. i
    rules[i] = ("%s: ; @+%s\n"):format(names[i], self:prepare(job, deadline))
    os.remove(job.tree.scratch .. "/time")
  end
  local goals = table.concat(names, " ")
  files.write(folder .. "/variants.mk", (".PHONY: all %s\nall: %s\n%s"):format(goals, goals, table.concat(rules)))

  local env = tablex.merge(self.call.build_env, { MAKEFLAGS = self.call.jobserver, LANGUAGE = "C" }, true)
  local started = process.now()
  local run = tools.call({
    "peak-time",
    "--max-processes",
    "100000",
    "--stderr",
    folder .. "/variants.log",
    (cpus and ("taskset -c %s "):format(table.concat(cpus, ",")) or "")
      .. text.join({ self.call.make, "--no-print-directory", "-f", "variants.mk" }),
  }, { cwd = folder, env = env, account = "build_s" })[1]
  if run.status ~= 0 then
    local log = files.read(folder .. "/variants.log") or ""
    files.fail(log:match("No space left on device") or text.tail(log, 4), "run the builds in", folder)
  end
  return tablex.imap(function(job)
    return outcome_of(job.tree, deadline, started)
  end, jobs)
end

return make
