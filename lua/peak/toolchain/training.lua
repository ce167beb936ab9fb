-- One training: a folder that directs the instrumented build and takes its counts, the runs, and what they counted.
-- wrapper/pgo-training.sh and apply/*-training.sh read and fill that folder.
local counts = require("peak.toolchain.counts")
local files = require("peak.files")
local gcov = require("peak.toolchain.gcov")
local path = require("pl.path")
local process = require("peak.process")
local profdata = require("peak.toolchain.profdata")
local profiles = require("peak.toolchain.profile")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")

local training = {}

---Options that skip passes which come after the one that instruments. They save over half of GCC's time, and a fifth
---of Clang's. A number names one of the places at which GCC runs a pass.
local SKIPS = {
  gcc = [[-g0 -fira-region=one -fira-algorithm=priority -fno-ipa-cp -fno-ipa-cp-clone -fno-ipa-sra -fno-ipa-icf
    -fno-ipa-ra -fno-tree-pre -fno-code-hoisting -fno-gcse -fno-gcse-after-reload -fno-schedule-insns2 -fno-dse
    -fno-tree-loop-optimize -fno-tree-vectorize -fno-tree-dominator-opts -fno-expensive-optimizations -fno-tree-sink
    -fno-rerun-cse-after-loop -fno-tree-reassoc -fno-crossjumping -fno-peephole2 -fno-split-paths -fno-caller-saves
    -fno-forward-propagate -fno-lra-remat -fno-shrink-wrap]],
  clang = [[-g0 -fno-vectorize -fno-slp-vectorize -mllvm -fast-isel -mllvm -enable-misched=false -mllvm -disable-lsr
    -mllvm -disable-machine-licm -mllvm -disable-block-placement]],
}
local LATE_GCC_PASSES = {
  tree = [[fre3 fre4 fre5 vrp1 vrp2 dse2 dse3 dse4 dse5 ccp3 ccp4 forwprop3 forwprop4 cunrolli lim2 lim4 slsr strlen1
    copyprop1 copyprop2 cddce3 phiopt3 phiopt4 store-merging isolate-paths]],
  rtl = "combine cse1 postreload ce1 ce2 ce3 ree cprop_hardreg rtl_dce ud_dce loop2_invariant stv1 stv2 cmpelim",
}
---C++ keeps this pass. Without it, only the copy of an inline function that the linker keeps would be counted.
local LATE_INLINING = "-fdisable-ipa-inline"

---Threads that count at once lose most of their counts otherwise. Clang before 17 ignores -fprofile-update here.
local ATOMIC =
  { gcc = { "-fprofile-update=prefer-atomic" }, clang = { "-mllvm", "-instrprof-atomic-counter-update-all" } }
---A program with one of these symbols may start threads. So may one whose libraries keep more than one runnable.
local THREAD_SYMBOLS, MOST_RUNNABLE = "pthread_create|thrd_create|_M_start_thread|GOMP_|__kmpc_", 1.05

---@class peak.Compile one run of the compiler in an instrumented build
---@field folder string with what was noted of it
---@field sources string[] by their names in a profile

---@class peak.Trained
---@field sources peak.SourceCounts[]
---@field units peak.CountedSource[]
---@field listing string? Clang's own profile, in text form
---@field misfit boolean? the counts do not fit a normal compile

---@class peak.TrainingWay
---@field skips boolean? the compiler's late passes
---@field as_twins boolean? a source that is compiled with and without -fPIC gets the control flow of the other way

---@class peak.Trainer
---@field project peak.Project
---@field compiler peak.Compiler
---@field heat peak.Heat?
---@field run fun(name: string): string?, boolean? builds and runs the program as that profile's folder directs. It
---says what went wrong, and whether that was a lack of time

---@param trainer peak.Trainer
---@return boolean
local function has_threads(trainer)
  local heat, project = trainer.heat, trainer.project
  for _, runnable in pairs(heat and heat.runnable or {}) do
    if runnable > MOST_RUNNABLE then
      return true
    end
  end
  local argv = tablex.insertvalues({ "grep", "-qE", THREAD_SYMBOLS, "--" }, heat and heat.used or project.products)
  return process.run(argv, { cwd = project.base.root }).status ~= 1
end

---@param trainer peak.Trainer
---@return string[] # the options with which threads lose no counts, if the program may have any
function training.for_threads(trainer)
  return has_threads(trainer) and ATOMIC[trainer.compiler.family] or {}
end

---@param project peak.Project
---@return string[] # the file names of the sources that are compiled both with and without -fPIC, as libtool does
local function twins(project)
  local ways, names = { [true] = {}, [false] = {} }, {}
  for _, step in ipairs(project.steps) do
    local is_pic = (tablex.find(step.arguments, "-fPIC") or tablex.find(step.arguments, "-fpic")) ~= nil
    for _, source in ipairs(step.sources) do
      ways[is_pic][source] = true
      if ways[not is_pic][source] then
        names[path.basename(source)] = true
      end
    end
  end
  return text.keys(names)
end

---@param compiler peak.Compiler
---@return string[] # less the passes that this version does not have
local function skips_for(compiler)
  local words = assert(text.split(SKIPS[compiler.family]))
  for _, kind in ipairs(compiler.family == "gcc" and text.keys(LATE_GCC_PASSES) or {}) do
    local options = assert(text.split((LATE_GCC_PASSES[kind]:gsub("%S+", "-fdisable-" .. kind .. "-%0"))))
    local said = compiler:ask({ compiler.path, "-fsyntax-only", "-xc", "/dev/null", table.unpack(options) }).stderr
    for pass in said:gmatch("disable pass (%S+)") do
      table.insert(words, "-fdisable-" .. pass)
    end
  end
  return words
end

---@param trainer peak.Trainer
---@param folder string
---@param way peak.TrainingWay
---@return string? # why the folder could not be written
local function direct(trainer, folder, way)
  local compiler = trainer.compiler
  files.make_folder(folder .. "/compiles")
  files.write(folder .. "/apply.sh", profiles.script(compiler, true))
  local words, skipped = { "-fprofile-generate=" .. folder .. "/raw" }, way.skips and skips_for(compiler) or {}
  tablex.insertvalues(words, training.for_threads(trainer))
  if compiler.family == "clang" then
    tablex.insertvalues(words, { "-mllvm", "-static-func-full-module-prefix=false", "-Qunused-arguments" })
    files.write(folder .. "/words", table.concat(tablex.insertvalues(words, skipped), "\t"))
    return profdata.write(compiler, ":ir\n", folder .. "/empty")
  end
  tablex.insertvalues(words, { "-wrapper", 'sh,-c,exec sh -f "$_peak_profiles/apply.sh" instrument "$0" "$@"' })
  files.write(folder .. "/words", table.concat(words, "\t"))
  files.write(folder .. "/skipped-cc1plus", table.concat(skipped, "\t"))
  if way.skips then
    table.insert(skipped, LATE_INLINING)
  end
  files.write(folder .. "/skipped-cc1", table.concat(skipped, "\t"))
  files.write(folder .. "/skipped-f951", table.concat(skipped, "\t"))
  files.write(folder .. "/twins", table.concat(twins(trainer.project), "\n"))
  if way.as_twins then
    files.write(folder .. "/as-twins", "")
  end
end

---@param project peak.Project
---@param folder string a training's
---@return peak.Compile[]
local function compiles_in(project, folder)
  local compiles = {}
  for _, name in ipairs(files.list(folder .. "/compiles")) do
    local compile, root = { folder = folder .. "/compiles/" .. name, sources = {} }, nil
    for line in (files.read(compile.folder .. "/sources") or ""):gmatch("[^\t\n]+") do
      if root then
        table.insert(compile.sources, profiles.name_of(project, path.relpath(line, root)))
      end
      root = root or line
    end
    if compile.sources[1] then
      table.insert(compiles, compile)
    end
  end
  return compiles
end

---The build may have run instrumented tools or tests, which are no workloads.
---@param folder string a training's
function training.forget_runs(folder)
  files.remove(folder .. "/raw")
  for _, name in ipairs(files.list(folder .. "/compiles")) do
    local data = gcov.data_in(folder .. "/compiles/" .. name)
    if data then
      files.remove(data)
    end
  end
end

---@param trainer peak.Trainer
---@param folder string
---@return peak.Trained?
---@return string? # why there is nothing
local function collect(trainer, folder)
  local compiles = compiles_in(trainer.project, folder)
  if trainer.compiler.family == "gcc" then
    local units, fits = gcov.read(trainer.compiler, compiles)
    return { units = units, sources = counts.by_source(units), misfit = not fits }
  end
  local listing, problem = profdata.listing(trainer.compiler, folder .. "/raw")
  if not listing then
    return nil, problem
  end
  local units = profdata.read(compiles, listing)
  return { units = units, sources = counts.by_source(units), listing = listing }
end

local started = 0

---Each pass has a new name, so that no build of it is taken from an earlier one, which would leave its folder empty.
---@param trainer peak.Trainer
---@param way peak.TrainingWay
---@return peak.Trained?
---@return string? # why there is nothing
---@return boolean? # whether skipping passes may be to blame, for that or for counts that do not fit
local function pass(trainer, way)
  started = started + 1
  local name = ("%s-%d-%d"):format(profiles.TRAINING, os.time(), started)
  local folder = profiles.folder(trainer.project, name)
  local _ <close> = setmetatable({}, {
    __close = function()
      files.remove(folder)
    end,
  })
  local problem = direct(trainer, folder, way)
  if problem then
    return nil, problem
  end
  local failure, is_late = trainer.run(name)
  if failure then
    return nil, failure, not is_late
  end
  local trained, unreadable = collect(trainer, folder)
  return trained, unreadable, trained and trained.misfit
end

---The compilers with which a training has gone wrong when passes were skipped.
---@type table<peak.Compiler, true>
local needs_all_passes = {}

---@param sources peak.SourceCounts[]
---@return string? name of a hot function that some compile of its source has no counts for
---@return string? source
local function partly_counted(sources)
  for _, source in ipairs(sources) do
    local name = counts.partly_counted(source)[1]
    if name then
      return name, source.name
    end
  end
end

---@param trainer peak.Trainer
---@return peak.Trained?
---@return string? # why there is nothing
function training.run(trainer)
  local compiler = trainer.compiler
  local trained, problem, is_suspect = pass(trainer, { skips = not needs_all_passes[compiler] })
  if is_suspect and not needs_all_passes[compiler] then
    local what = trained and "its counts do not fit a normal compile" or "it failed"
    progress.say("training skipped the compiler's late passes and %s, so it is repeated with them", what)
    needs_all_passes[compiler] = true
    trained, problem = pass(trainer, {})
  end
  if not trained then
    return nil, problem
  end
  -- GCC inlines a public function only without -fPIC, and so counts its caller in two forms. The workloads run one.
  if partly_counted(trained.sources) and twins(trainer.project)[1] then
    local second = pass(trainer, { skips = not needs_all_passes[compiler], as_twins = true })
    counts.complete(trained.sources, second and second.sources or {})
  end
  local name, source = partly_counted(trained.sources)
  if name then
    progress.note("%s is also compiled in a way that no workload runs, and there %s gets no profile", source, name)
  end
  return trained
end

return training
