-- Profile-guided optimisation: instrument the program, run the training workloads, and keep the counts.
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local counts = require("peak.toolchain.counts")
local factor = require("peak.toolchain.factor")
local files = require("peak.files")
local profiles = require("peak.toolchain.profile")
local tablex = require("pl.tablex")

---In the place of a profile's id, asks for the build that makes one.
local INSTRUMENT = "instrument"

local UNSEEN = "A process writes its counts only in exit() or on return from main: not after _exit, exec or a fatal "
  .. "signal. End it that way, or call %s() first"
local DUMP = { gcc = "__gcov_dump", clang = "__llvm_profile_write_file" }

---@param compiler peak.Compiler
---@param project peak.Project
---@return string? # why a profile cannot be used here
local function obstacle(compiler, project)
  if compiler:own_with("profile") then
    return "the project uses profiles of its own"
  elseif compiler.family == "clang" then
    local major = compiler.version:match("%d+")
    if compiler:ask({ counts.llvm_tool(compiler), "merge", "--help" }).status ~= 0 then
      return ("llvm-profdata is missing (package llvm-%s)"):format(major)
    elseif not compiler:accepts({ "-fprofile-generate" }, true) then
      return ("Clang's library for profiling is missing (package libclang-rt-%s-dev)"):format(major)
    end
    return nil
  elseif #compiler:accepted({ "-fprofile-prefix-path=/" }) == 0 then
    return "a profile that works from another folder needs GCC 11 or later"
  end
  for _, step in ipairs(project.steps) do
    local output = step.arguments[(tablex.find(step.arguments, "-o") or -1) + 1]
    if #step.sources > 0 and output and output:match("^/") then
      return "objects are named by absolute path, so GCC would find the profile only in this checkout"
    end
  end
end

---@param compiler peak.Compiler
---@param folder string
---@param heat peak.Heat?
---@return string? # that most of the hot code left no counts
local function unseen(compiler, folder, heat)
  local counted, share, lost, first = counts.read(compiler, folder), 0, 0, nil
  for _, hot in ipairs(heat and heat.functions or {}) do
    share = share + hot.share
    if not counts.covers(compiler, counted, hot) then
      lost, first = lost + hot.share, first or hot.name
    end
  end
  if #counted == 0 or lost > share / 2 then
    local what = #counted > 0 and "no profile of the hot function " .. first or "no profile"
    return ("the training run wrote %s. %s"):format(what, UNSEEN:format(DUMP[compiler.family]))
  end
end

---@param on peak.Candidate the flags to instrument under
---@param workshop peak.Workshop
---@return string? id
---@return string? # why there is none
local function train(on, workshop)
  local project, compiler = workshop.project, workshop.compiler:under(on)
  local problem = obstacle(compiler, project)
  if problem then
    return nil, problem
  end
  local folder, build = profiles.folder(project, INSTRUMENT), workshop.build(on)
  if not build.program then
    local failed = "the instrumented build failed: %s. Instrumented code needs the C library and a link by the "
      .. "compiler; set PEAK_GOAL to goals that build only the program to tune"
    return nil, build.detail and failed:format(build.detail) or "time ran out"
  end
  files.remove(folder) -- the build may have run instrumented tools or tests
  files.make_folder(folder)
  problem = workshop.train(build.program)
  if problem then
    return nil, "the instrumented program did not finish its training run: " .. problem
  end
  local raw = tablex.imap(function(name)
    return folder .. "/" .. name
  end, files.list(folder))
  if compiler.family == "clang" and #raw > 0 then
    compiler:ask({ counts.llvm_tool(compiler), "merge", "-o", folder .. "/default.profdata", table.unpack(raw) })
    tablex.imap(files.remove, raw)
  end
  problem = unseen(compiler, folder, workshop.heat)
  if problem then
    return nil, problem
  end
  profiles.describe(project, folder, on)
  return profiles.adopt(project, compiler, folder)
end

---@type peak.Lever
return {
  names = { "pgo" },
  advised = 2,
  builds = 2,
  offer = function(_, _, compiler, project)
    local problem, about = obstacle(compiler, project), "lays out and inlines code by the training profile"
    return not problem and { factor.new(choice.valued("profile"), "profile", factor.STRONG, about) } or nil, problem
  end,
  needed = function(subject)
    return candidate.having(subject, "needs_training") and "pgo"
  end,
  prepare = function(subject, workshop)
    local offered = assert(candidate.having(subject, "needs_training"))[1]
    ---@param id string
    ---@return peak.Candidate
    local function with(id)
      return candidate.with(subject, { tablex.merge(offered, { value = id }, true) })
    end
    local key = candidate.key(with(INSTRUMENT))
    for _, record in ipairs(workshop.journal:recall("profile")) do
      if record.key == key and profiles.is_sound(workshop.project, record.id) then
        return with(record.id)
      end
    end
    local id, problem = train(with(INSTRUMENT), workshop)
    if id then
      workshop.journal:add("profile", { key = key, id = id })
    end
    return id and with(id), problem
  end,
  paragraph = function(subject)
    return candidate.spell(subject).profile == INSTRUMENT and "pgo-training" or "pgo"
  end,
  environment = function(subject, project)
    local id = candidate.spell(subject).profile
    return id and { _peak_profiles = profiles.folder(project, id) }
  end,
}
