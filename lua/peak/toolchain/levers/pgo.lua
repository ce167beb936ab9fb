-- Profile-guided optimisation: instrument the program, run the training workloads, and keep the counts.
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local factor = require("peak.toolchain.factor")
local files = require("peak.files")
local profdata = require("peak.toolchain.profdata")
local profiles = require("peak.toolchain.profile")
local tablex = require("pl.tablex")
local text = require("peak.text")
local training = require("peak.toolchain.training")

---Asks for Clang's context-sensitive profile. The word itself changes no code.
local IN_CONTEXT = "-DPEAK_CONTEXT_PROFILE"
local UNSEEN = "A process writes its counts only in exit() or on return from main: not after _exit, exec or a fatal "
  .. "signal. End it that way, or call %s() first"
local DUMP = { gcc = "__gcov_dump", clang = "__llvm_profile_write_file" }

---@param compiler peak.Compiler
---@return string? # why a profile cannot be used here
local function obstacle(compiler)
  local major = compiler.version:match("%d+")
  if compiler:own_with("profile") then
    return "the project uses profiles of its own"
  elseif compiler.family == "clang" then
    if not profdata.tool(compiler) then
      return ("the llvm-profdata of Clang %s is missing (package llvm-%s)"):format(major, major)
    elseif not compiler:accepts({ "-fprofile-generate" }, true) then
      return ("Clang's library for profiling is missing (package libclang-rt-%s-dev)"):format(major)
    end
  elseif not compiler:accepts({ "-fprofile-prefix-path=/ -flto" }) then
    return "a profile needs GCC 11 or later, built with link-time optimisation"
  elseif string.pack("=I2", 1) ~= string.pack("<I2", 1) then
    return "GCC's counts are read only on little-endian machines"
  end
end

---@param compiler peak.Compiler
---@param trained peak.Trained
---@param heat peak.Heat?
---@return string? # that most of the hot code left no counts
local function unseen(compiler, trained, heat)
  local ran = {}
  for _, unit in ipairs(trained.units) do
    for _, counted in ipairs(unit.functions) do
      local name = counted.name:match("[^.]*") -- what follows a dot names a clone or a part
      ran[name] = ran[name] or counted.total > 0
    end
  end
  local share, lost, first = 0, 0, nil
  for _, hot in ipairs(heat and heat.functions or {}) do
    share = share + hot.share
    if ran[hot.name:match("[^.]*")] == false then
      lost, first = lost + hot.share, first or hot.name
    end
  end
  if not trained.sources[1] or lost > share / 2 then
    local what = trained.sources[1] and "no profile of the hot function " .. first or "no profile"
    return ("the training run wrote %s. %s"):format(what, UNSEEN:format(DUMP[compiler.family]))
  end
end

---@param subject peak.Candidate
---@param name string a profile's id, or a training's name
---@return peak.Candidate
local function with(subject, name)
  local named = {}
  for i, offered in ipairs(assert(candidate.having(subject, "needs_training"))) do
    named[i] = tablex.merge(offered, { value = name }, true)
  end
  return candidate.with(subject, named)
end

---@param instrumented peak.Candidate
---@param folder string for its counts
---@param workshop peak.Workshop
---@return string? # why its training runs did not happen
---@return boolean? # whether that was a lack of time
local function build_and_run(instrumented, folder, workshop)
  local build = workshop.build(instrumented)
  if not build.program then
    local failed = "the instrumented build failed: %s. Instrumented code needs the C library and a link by the "
      .. "compiler; set PEAK_GOAL to goals that build only the program to tune"
    return build.detail and failed:format(build.detail) or "time ran out", not build.detail
  end
  training.forget_runs(folder)
  local status = workshop.train(build.program)
  if status == "unrated" then
    return "time ran out", true
  end
  return status and "the instrumented program did not finish its training run: " .. status:gsub("_", " ")
end

---@param subject peak.Candidate the flags to instrument under
---@param workshop peak.Workshop
---@return peak.Trainer
local function trainer_for(subject, workshop)
  return {
    project = workshop.project,
    compiler = workshop.compiler:under(subject),
    heat = workshop.heat,
    run = function(name)
      return build_and_run(with(subject, name), profiles.folder(workshop.project, name), workshop)
    end,
  }
end

---@param subject peak.Candidate the flags to instrument under
---@param workshop peak.Workshop
---@return string? id
---@return string? # why there is none
local function train(subject, workshop)
  local trainer = trainer_for(subject, workshop)
  local trained, problem = nil, obstacle(trainer.compiler)
  if not problem then
    trained, problem = training.run(trainer)
  end
  problem = problem or unseen(trainer.compiler, assert(trained), workshop.heat)
  if problem or not trained then
    return nil, problem
  end
  return profiles.save(workshop.project, trainer.compiler, subject, trained)
end

---Clang counts again after it has inlined by the first profile, so each inlined copy of a function gets its own counts.
---@param subject peak.Candidate
---@param first string the id of that profile
---@param workshop peak.Workshop
---@return string? id
---@return string? # why there is none
local function train_in_context(subject, first, workshop)
  local trainer, folder = trainer_for(subject, workshop), profiles.folder(workshop.project, "context")
  if tablex.find(candidate.words(subject), "-flto=thin") or trainer.compiler.own["-flto=thin"] then
    return nil, "under -flto=thin a second profile would name functions after the checkout's path"
  end
  local words = tablex.insertvalues({ "-fcs-profile-generate=" .. folder .. "/raw" }, training.for_threads(trainer))
  local instrumented = candidate.with(with(subject, first), { choice.flag(text.join(words)) })
  local id, problem = nil, build_and_run(instrumented, folder, workshop)
  if not problem then
    id, problem = profiles.extend(workshop.project, trainer.compiler, first, folder .. "/raw")
  end
  files.remove(folder)
  return id, problem
end

---@param subject peak.Candidate
---@param workshop peak.Workshop
---@return string? id
---@return string? # why there is none
local function profile_for(subject, workshop)
  local key, compiler = candidate.key(with(subject, profiles.TRAINING)), workshop.compiler:under(subject)
  for _, record in ipairs(workshop.journal:recall("profile")) do
    if record.key == key and profiles.is_sound(workshop.project, compiler, record.id) then
      return record.id
    end
  end
  local again = compiler.family == "clang" and candidate.having(subject, "trains_again")
  local id, problem
  if again then
    local plain = candidate.without(subject, again)
    id, problem = profile_for(candidate.without(plain, candidate.having(plain, "keeps_profile") or {}), workshop)
    if id then
      id, problem = train_in_context(subject, id, workshop)
    end
  else
    id, problem = train(subject, workshop)
  end
  if id then
    workshop.journal:add("profile", { key = key, id = id })
  end
  return id, problem
end

---@type peak.Lever
return {
  names = { "pgo" },
  prior = function(heat)
    return { mean = 0.1 * heat.own_share, deviation = 0.07 }
  end,
  offer = function(_, _, compiler)
    local problem = obstacle(compiler)
    if problem then
      return nil, problem
    end
    local factors = {
      factor.new(
        choice.valued("profile"),
        "profile",
        factor.STRONG,
        "lays out and inlines code by the training profile"
      ),
    }
    if compiler.family == "clang" then
      local about, prior = "counts again after inlining, for a second profile", { mean = 0.002, deviation = 0.03 }
      table.insert(factors, factor.new(IN_CONTEXT, "context", factor.STRONG, about, { prior = prior }))
    end
    return factors
  end,
  needed = function(subject)
    return (candidate.having(subject, "needs_training") or candidate.having(subject, "trains_again")) and "pgo"
  end,
  prepare = function(subject, workshop)
    local id, problem = profile_for(subject, workshop)
    return id and with(subject, id), problem
  end,
  paragraph = function(subject)
    return profiles.is_training(subject) and "pgo-training" or "pgo"
  end,
  environment = function(subject, project)
    local name = profiles.name_in(subject)
    return name and { _peak_profiles = profiles.folder(project, name) }
  end,
}
