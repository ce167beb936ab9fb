-- Profile-guided optimisation: instrument, train, and keep the profile with a list of the sources
-- it was made from. A profile is named by its content, so the object cache can tell two apart.
local candidate = require("peak.flags.candidate")
local files = require("peak.files")
local path = require("pl.path")
local process = require("peak.process")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")

local pgo = {}

---Where the profile is committed, beside the fragment.
pgo.FOLDER = "peak-profile"

local INSTRUMENT, SOURCES, MERGED = "instrument", "sources.txt", "default.profdata"

---@param project peak.Project
---@param id string
---@return string
function pgo.folder(project, id)
  return project.trees.work .. "/profiles/" .. id
end

---GCC ties a static function's profile to its file's path, unless told to number the functions.
---@param project peak.Project
---@return string?
local function portable_ids(project)
  for _, step in ipairs(project.steps) do
    for _, word in ipairs(step.arguments) do
      if #step.sources > 0 and word:match("^/.*%.[cC][^./]*$") then
        return "--param=profile-func-internal-id=1"
      end
    end
  end
end

---The warnings are off so that a build with -Werror survives an edit.
---@param project peak.Project
---@param compiler peak.Compiler
---@param folder string
---@param root string the top of the tree, to which GCC's file names are made relative
---@return string[]
function pgo.use_options(project, compiler, folder, root)
  if compiler.family == "clang" then
    local quiet = { "-Wno-backend-plugin", "-Wno-profile-instr-unprofiled", "-Wno-profile-instr-out-of-date" }
    return { "-fprofile-use=" .. folder .. "/" .. MERGED, table.unpack(quiet) }
  end
  return {
    "-fprofile-use=" .. folder,
    "-fprofile-prefix-path=" .. root,
    "-fprofile-correction",
    "-Wno-missing-profile",
    "-Wno-coverage-mismatch",
    portable_ids(project),
  }
end

---@param project peak.Project
---@param compiler peak.Compiler
---@param id string
---@param tree peak.Tree
---@return string[]
function pgo.options(project, compiler, id, tree)
  local folder = pgo.folder(project, id)
  if id ~= INSTRUMENT then
    return pgo.use_options(project, compiler, folder, tree.seen)
  elseif compiler.family == "clang" then
    return { "-fprofile-generate=" .. folder }
  end
  return { "-fprofile-generate=" .. folder, "-fprofile-prefix-path=" .. tree.seen, portable_ids(project) }
end

---@param compiler peak.Compiler
---@return string
local function merger(compiler)
  return (process.run({ compiler.path, "-print-prog-name=llvm-profdata" }).stdout:match("[^\n]*"))
end

---@param project peak.Project
---@param compiler peak.Compiler
---@return string? # why a profile cannot be used here
function pgo.obstacle(project, compiler)
  if compiler:has_own("^%-fprofile%-[gui]") then
    return "the project uses profiles of its own"
  elseif compiler.family == "clang" then
    return process.run({ merger(compiler), "merge", "--help" }).status ~= 0
        and "llvm-profdata is missing (package llvm)"
      or nil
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

---One line for each source and header of the project. Line ends do not count, as git may convert them.
---@param project peak.Project
---@return string
local function source_list(project)
  local trees, names = project.trees, {}
  for _, entry in ipairs(trees.survey.entries) do
    local header = entry.role == "source" and entry.path:match("%.h[^./]*$") and not project.built[entry.path]
    local in_peak = files.within(trees.root .. "/" .. entry.path, tools.home) and files.within(tools.home, trees.root)
    names[entry.path] = header and not in_peak or nil
  end
  for _, source in ipairs(project.sources) do
    names[source.key] = not project.built[source.key] or nil
  end
  local lines = {}
  for i, name in ipairs(text.keys(names)) do
    local content = (files.read(path.abspath(name, project.base.root)) or ""):gsub("\r\n", "\n")
    lines[i] = ("%s %s\n"):format(text.digest(content), path.relpath(path.abspath(name, trees.root)))
  end
  return table.concat(lines)
end

---@param folder string a committed profile
---@return string[] # the sources that have changed since it was made
function pgo.stale_sources(folder)
  local stale = {}
  for digest, name in (files.read(folder .. "/" .. SOURCES) or ""):gmatch("(%x+) ([^\r\n]+)") do
    local content = (files.read(name) or ""):gsub("\r\n", "\n")
    stale[#stale + 1] = text.digest(content) ~= digest and name or nil
  end
  return stale
end

---@param folder string
---@return string? # nil if the folder holds no profile
local function id_of(folder)
  local names, digests = files.list(folder), {}
  table.remove(names, tablex.find(names, SOURCES) or #names + 1)
  for i, file in ipairs(#names > 0 and tools.code(folder, names) or {}) do
    digests[i] = file.path .. (file.digest or "")
  end
  return #names > 0 and text.digest(table.concat(digests)) or nil
end

---Copies a profile into the work folder.
---@param project peak.Project
---@param folder string
---@return string? # its id; nil if the folder holds no profile
function pgo.adopt(project, folder)
  local id = id_of(folder)
  if id then
    files.make_folder(project.trees.work .. "/profiles")
    files.copy_folder(folder, pgo.folder(project, id))
  end
  return id
end

---@param session peak.Session
---@param on peak.Candidate the flags to instrument under
---@param deadline number
---@return string? id
---@return string? # why there is none
function pgo.train(session, on, deadline)
  local project, key = session.project, candidate.key(on)
  for _, record in ipairs(session.journal:recall("profile")) do
    local kept = pgo.folder(project, record.id)
    if record.key == key and (files.read(kept .. "/" .. SOURCES) or "") ~= "" and id_of(kept) == record.id then
      return record.id
    end
  end
  local folder, instrumented = pgo.folder(project, INSTRUMENT), candidate.copy(on)
  instrumented.profile = INSTRUMENT
  local build = session.builder:build({ instrumented }, deadline, true)[1]
  if not build.program then
    return nil, build.detail and "the instrumented build failed: " .. build.detail or "time ran out"
  end
  files.remove(folder) -- the build may have run instrumented tools or tests
  files.make_folder(folder)
  for _, workload in ipairs(session.training) do
    local run = session.arena:run({ build.program.id }, workload, { deadline = deadline, patience = 10 })[1]
    if run.status ~= "ok" then
      return nil, "the instrumented program did not finish its training run: " .. run.status:gsub("_", " ")
    end
  end
  local raw = files.list(folder)
  if session.compiler.family == "clang" and #raw > 0 then
    process.run({ merger(session.compiler), "merge", "-o", MERGED, table.unpack(raw) }, { cwd = folder })
    for _, name in ipairs(raw) do
      os.remove(folder .. "/" .. name)
    end
  end
  files.write(folder .. "/" .. SOURCES, source_list(project))
  local id = pgo.adopt(project, folder)
  if not id then
    return nil, "the training run wrote no profile; the program must end by exit() or a return from main"
  end
  session.journal:add("profile", { key = key, id = id })
  return id
end

---@param folder string
---@return boolean # whether peak wrote it, and so may replace it
function pgo.is_ours(folder)
  return files.kind(folder .. "/" .. SOURCES) ~= nil
end

return pgo
