-- Profile-guided optimisation: instrument the program, run the training workloads, and keep the counts.
local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local factor = require("peak.toolchain.factor")
local files = require("peak.files")
local process = require("peak.process")
local profiles = require("peak.toolchain.profile")
local tablex = require("pl.tablex")

---In the place of a profile's id, asks for the build that makes one.
local INSTRUMENT = "instrument"

---@param compiler peak.Compiler
---@return string
local function merger(compiler)
  return (process.run({ compiler.path, "-print-prog-name=llvm-profdata" }).stdout:match("[^\n]*"))
end

---@param compiler peak.Compiler
---@param project peak.Project
---@return string? # why a profile cannot be used here
local function obstacle(compiler, project)
  if compiler:own_with("profile") then
    return "the project uses profiles of its own"
  elseif compiler.family == "clang" then
    local missing = process.run({ merger(compiler), "merge", "--help" }).status ~= 0
    return missing and "llvm-profdata is missing (package llvm)" or nil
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

---@param on peak.Candidate the flags to instrument under
---@param workshop peak.Workshop
---@return string? id
---@return string? # why there is none
local function train(on, workshop)
  local project, compiler = workshop.project, workshop.compiler
  local folder, build = profiles.folder(project, INSTRUMENT), workshop.build(on)
  if not build.program then
    return nil, build.detail and "the instrumented build failed: " .. build.detail or "time ran out"
  end
  files.remove(folder) -- the build may have run instrumented tools or tests
  files.make_folder(folder)
  local problem = workshop.train(build.program)
  if problem then
    return nil, "the instrumented program did not finish its training run: " .. problem
  end
  local raw = files.list(folder)
  if compiler.family == "clang" and #raw > 0 then
    process.run({ merger(compiler), "merge", "-o", profiles.MERGED, table.unpack(raw) }, { cwd = folder })
    for _, name in ipairs(raw) do
      os.remove(folder .. "/" .. name)
    end
  end
  profiles.list_sources(project, folder)
  local id = profiles.adopt(project, folder)
  return id, not id and "the training run wrote no profile; the program must end by exit() or a return from main" or nil
end

---@type peak.Lever
return {
  names = { "pgo" },
  advised = true,
  builds = 2,
  offer = function(_, _, compiler, project)
    local problem, about = obstacle(compiler, project), "lays out and inlines code by the training profile"
    return not problem and { factor.new(choice.valued("profile"), "profile", factor.STRONG, about) } or nil, problem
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
  spell = function(made, compiler, project, tree)
    if made.traits.needs_training then
      local folder = profiles.folder(project, tostring(made.value))
      return profiles[made.value == INSTRUMENT and "generating" or "using"](project, compiler, folder, tree.seen)
    end
  end,
}
