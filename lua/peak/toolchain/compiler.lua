-- The compiler that the project was seen to use, or another in its place, and what it accepts.
local candidate = require("peak.toolchain.candidate")
local commands = require("peak.toolchain.commands")
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local native = require("peak.toolchain.native")
local options = require("peak.toolchain.options")
local path = require("pl.path")
local process = require("peak.process")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local uv = require("luv")

local compiler = {}

---From the lowest, as the wrapper has them.
local LEVELS = { "-O0", "none", "-Og", "-O", "-O1", "-Oz", "-Os", "-O2", "-O3", "-Ofast" }

---@class peak.Driver
---@field path string
---@field language string
---@field fortran true?

---@class peak.Compiler
---@field path string the driver that does most of the compiling
---@field family "gcc"|"clang"
---@field version string such as 12.2.0
---@field banner string its own line about its version
---@field arch string
---@field drivers peak.Driver[] every one in use
---@field target_options string[] the project's options that choose a target, such as -m32
---@field level string the -O option of most of the compiling
---@field level_word string the same as the commands spell it, or "none"
---@field own table<string, integer> the project's options, with the number of compiles that have each
---@field compiles integer
---@field languages table<string, true>
---@field fortran true? among them
---@field folder string for scratch files
---@field native_cpu peak.Native?
---@field project peak.Project
---@field listed string[]? PEAK_COMPILERS
---@field others table<string, peak.Compiler|false> by command, shared among them; "" is the project's own
---@field stand_ins {c: string, cxx: string?}? the paths that replace the project's drivers
local Compiler = {}
Compiler.__index = Compiler

---Runs a compiler untranslated, and past any launcher's cache.
---@param argv string[]
---@param stdin? string
---@return peak.Finished
function Compiler:ask(argv, stdin)
  local env = tablex.merge(uv.os_environ(), { LC_ALL = "C", CCACHE_DISABLE = "1", TMPDIR = self.folder }, true)
  return process.run(argv, { env = env, stdin = stdin, cwd = self.folder })
end

---@param step peak.Step
---@return string # its last -O option, or "none"
local function level_word_of(step)
  local level = "none"
  for _, word in ipairs(step.arguments) do
    level = options.traits(word).level and word or level
  end
  return level
end

---@param weights table<string, number>
---@return string
local function heaviest(weights)
  local best
  for _, key in ipairs(text.keys(weights)) do
    best = (not best or weights[key] > weights[best]) and key or best
  end
  return best
end

---@param project peak.Project
---@param stand_ins {c: string, cxx: string?}?
---@return peak.Compiler # without a banner if it is neither GCC nor Clang
local function examine(project, stand_ins)
  local self =
    setmetatable({ project = project, stand_ins = stand_ins, folder = project.trees.annex .. "/tmp" }, Compiler)
  self.own, self.compiles, self.drivers, self.languages = {}, 0, {}, {}
  local paths, levels, drivers = {}, {}, {}
  for _, step in ipairs(project.steps) do
    local driver = stand_ins and stand_ins[commands.is_cxx(step) and "cxx" or "c"]
      or path.abspath(step.compiler, project.trees.root .. "/" .. step.dir)
    if #step.sources > 0 then
      local level, language = level_word_of(step), languages.of(step.sources[1]) or { name = "c" }
      paths[driver], levels[level] = (paths[driver] or 0) + #step.sources, (levels[level] or 0) + #step.sources
      drivers[driver .. language.name] = { path = driver, language = language.name, fortran = language.fortran }
      self.compiles, self.languages[language.name] = self.compiles + 1, true
      self.fortran = self.fortran or language.fortran
    end
    for _, flag in ipairs(options.group(step.arguments)) do
      self.own[flag] = flag:match("^%-") and (self.own[flag] or 0) + math.min(1, #step.sources) or nil
    end
  end
  -- A command below the usual level is left alone, so of two levels that are as common, the higher is the usual one.
  for rank, level in ipairs(LEVELS) do
    levels[level] = levels[level] and levels[level] + rank / (#LEVELS + 1)
  end
  self.path, self.level_word = heaviest(paths), heaviest(levels)
  self.level = ({ none = "-O0", ["-O"] = "-O1" })[self.level_word] or self.level_word
  for i, key in ipairs(text.keys(drivers)) do
    self.drivers[i] = drivers[key]
  end
  self.target_options = assert(text.split(self:own_with("target") or ""))

  return tablex.update(self, self:describe(self.path))
end

---@param driver string its path
---@return {banner: string?, family: string?, version: string?, arch: string}
function Compiler:describe(driver)
  local about = self:ask({ driver, "-v" }).stderr
  local banner = about:match("[^\n]*clang version [^\n]*[^%s]") or about:match("gcc version [^\n]*[^%s]")
  local family, version = (banner or ""):match("(%l+) version ([%d.]+)")
  return { banner = banner, family = family, version = version, arch = about:match("Target: ([^-\n]*)") or "" }
end

---Flags belong to one compiler, so a project that mixes two, as Clang with gfortran, is tuned for one.
---@return table<string, true> # the drivers of the others, as the steps name them
function Compiler:others_in_use()
  local others, seen = {}, { [self.path] = true }
  for _, step in ipairs(self.project.steps) do
    if path.isabs(step.compiler) and not seen[step.compiler] then
      local about = self:describe(step.compiler) --[[@as peak.Compiler]]
      seen[step.compiler] = true
      others[step.compiler] = not about.banner or Compiler.identity(about) ~= self:identity() or nil
    end
  end
  return others
end

---@param project peak.Project
---@param listed? string[] PEAK_COMPILERS
---@return peak.Compiler
function compiler.of(project, listed)
  local self = examine(project)
  if not self.banner then
    stop.because("%s is neither GCC nor Clang, the compilers that peak knows. Set CC to one of them.", self.path)
  end
  self.listed, self.others = listed, { [""] = self }
  return self
end

---@param command string a C compiler's, by name or by absolute path
---@return peak.Compiler? # that one in the place of the project's; nil unless it is installed, in every language in use
function Compiler:named(command)
  ---@param name string
  ---@return string?
  local function find(name)
    local env = self.project.make.call.run_env
    name = name:match("^~/") and (env.HOME or "") .. name:sub(2) or name
    return process.run({ "sh", "-c", 'command -v -- "$0"', name }, { env = env }).stdout:match("^/[^\n]*")
  end
  if self.others[command] == nil then
    local stand_ins = { c = find(command), cxx = find(commands.cxx_of(command)) }
    local lacks_cxx = not stand_ins.cxx and tablex.find_if(self.project.steps, commands.is_cxx)
    local other = stand_ins.c and not lacks_cxx and not self.fortran and examine(self.project, stand_ins)
    self.others[command] = other
        and other.banner
        and tablex.update(other, { listed = self.listed, others = self.others })
      or false
  end
  return self.others[command] or nil
end

---@param subject peak.Candidate
---@return peak.Compiler # the one that builds it
function Compiler:under(subject)
  local switch = candidate.at(subject, nil, "compiler")
  return assert(self:named(switch and switch.value --[[@as string]] or ""))
end

---Flags and counts keep their meaning within a major version.
---@return string # such as "gcc version 12 x86_64"
function Compiler:identity()
  return ("%s version %s %s"):format(self.family, self.version:match("%d+"), self.arch)
end

---@param trait string of options.def
---@return string? # an option of the project's that has it
function Compiler:own_with(trait)
  for _, flag in ipairs(text.keys(self.own)) do
    if options.traits(flag:match("%S*"))[trait] then
      return flag
    end
  end
end

---@param flags string[]
---@param linking? boolean
---@return boolean # whether every driver compiles with all of them, without a warning, and links where that may fail
function Compiler:accepts(flags, linking)
  local words = tablex.insertvalues(assert(text.split(table.concat(flags, " "))), self.target_options)
  for _, word in ipairs(words) do
    linking = linking or options.traits(word).relinks_whole
  end
  for _, driver in ipairs(self.drivers) do
    local source, language = "probe", driver.language
    if driver.fortran then -- gfortran warns unless the suffix tells it the form
      source, language = "probe.f90", "f95"
    end
    files.write(self.folder .. "/" .. source, driver.fortran and "end\n" or "int main(void) { return 0; }\n")
    local compile = { driver.path, "-O2", "-Werror", "-x", language, source, "-o", "probe.out" }
    tablex.insertvalues(compile, linking and { "-Wno-unused-command-line-argument" } or { "-c" })
    if self:ask(tablex.insertvalues(compile, options.fitting(words, driver.fortran))).status ~= 0 then
      return false
    end
  end
  return true
end

---Probes the flags together, and halves the list only where that fails.
---@param flags string[]
---@return string[]
function Compiler:accepted(flags)
  if #flags == 0 or self:accepts(flags) then
    return flags
  elseif #flags == 1 then
    return {}
  end
  local half = #flags // 2
  return tablex.insertvalues(self:accepted(tablex.sub(flags, 1, half)), self:accepted(tablex.sub(flags, half + 1)))
end

---@param level string
---@return table<string, boolean> # GCC's switches at that level, by name
function Compiler:switches_at(level)
  local states, listing =
    {}, self.family == "gcc" and self:ask({ self.path, "-Q", "--help=optimizers", level }).stdout or ""
  for name, state in listing:gmatch("%-f([%w-]+)%s+%[(%l+)%]") do
    states[name] = state == "enabled"
  end
  return states
end

---@return peak.Native
function Compiler:native()
  self.native_cpu = self.native_cpu or native.resolve(self)
  return self.native_cpu
end

---Replaces `native`, which means something else on each machine, by what it means here.
---@param words string[]
---@param stand_in? string a word to put in the place of those for the architecture
---@return string[]
function Compiler:resolve(words, stand_in)
  local resolved = {}
  for _, word in ipairs(words) do
    local tune = word == "-mtune=native" and self:native().tune
    tablex.insertvalues(
      resolved,
      word == "-march=native" and (stand_in and { stand_in } or self:native().words) or { tune or word }
    )
  end
  -- Clang warns about -mllvm on a command that only links.
  local hush = "-Qunused-arguments"
  if tablex.find(words, "-mllvm") and not tablex.find(words, hush) then
    table.insert(resolved, hush)
  end
  return resolved
end

return compiler
