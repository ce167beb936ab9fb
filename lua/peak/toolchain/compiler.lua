-- The compiler that the project was seen to use, and what it accepts.
local files = require("peak.files")
local languages = require("peak.toolchain.languages")
local native = require("peak.toolchain.native")
local options = require("peak.toolchain.options")
local process = require("peak.process")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local compiler = {}

local DEBUG_MARKS = { "-O0", "-Og", "-fsanitize=%", "--coverage", "-fprofile-arcs", "-pg" }

---@class peak.Driver
---@field path string
---@field language string

---@class peak.Compiler
---@field path string the driver that does most of the compiling
---@field family "gcc"|"clang"
---@field version string such as 12.2.0
---@field banner string its own line about its version
---@field arch string
---@field drivers peak.Driver[] every one in use
---@field target_options string[] the project's options that choose a target, such as -m32
---@field level string the -O option of most of the compiling
---@field own table<string, integer> the project's options, with the number of compiles that have each
---@field compiles integer
---@field languages table<string, true>
---@field folder string for scratch files
---@field native_cpu peak.Native?
local Compiler = {}
Compiler.__index = Compiler

---Runs a compiler untranslated, and past any launcher's cache.
---@param argv string[]
---@param stdin? string
---@return peak.Finished
function Compiler:ask(argv, stdin)
  local env =
    tablex.merge(require("luv").os_environ(), { LC_ALL = "C", CCACHE_DISABLE = "1", TMPDIR = self.folder }, true)
  return process.run(argv, { env = env, stdin = stdin, cwd = self.folder })
end

---@param step peak.Step
---@return string
function compiler.level_of(step)
  local level = "-O0"
  for _, word in ipairs(step.arguments) do
    level = options.traits(word).level and word or level
  end
  return level == "-O" and "-O1" or level
end

---@param self peak.Compiler
---@param step peak.Step
---@return boolean # whether the project compiles this without optimisation while it optimises the rest: a decision
function compiler.kept_unoptimised(self, step)
  return self.level ~= "-O0" and compiler.level_of(step) == "-O0" and tablex.find(step.arguments, "-O0") ~= nil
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
---@return peak.Compiler
function compiler.of(project)
  local self = setmetatable(
    { own = {}, compiles = 0, drivers = {}, languages = {}, folder = project.trees.work .. "/tmp" },
    Compiler
  )
  local paths, levels, drivers = {}, {}, {}
  for _, step in ipairs(project.steps) do
    local driver = require("pl.path").abspath(step.compiler, project.trees.root .. "/" .. step.dir)
    if #step.sources > 0 then
      local level, language = compiler.level_of(step), (languages.of(step.sources[1]) or { name = "c" }).name
      paths[driver], levels[level] = (paths[driver] or 0) + #step.sources, (levels[level] or 0) + #step.sources
      drivers[driver .. language] = { path = driver, language = language }
      self.compiles, self.languages[language] = self.compiles + 1, true
    end
    for _, flag in ipairs(options.group(step.arguments)) do
      self.own[flag] = flag:match("^%-") and (self.own[flag] or 0) + math.min(1, #step.sources) or nil
    end
  end
  self.path, self.level = heaviest(paths), heaviest(levels)
  for i, key in ipairs(text.keys(drivers)) do
    self.drivers[i] = drivers[key]
  end
  self.target_options = text.split(self:own_with("target") or "")

  local about = self:ask({ self.path, "-v" }).stderr
  self.banner = about:match("[^\n]*clang version [^\n]*[^%s]") or about:match("gcc version [^\n]*[^%s]")
  if not self.banner then
    stop.because("%s is neither GCC nor Clang, the compilers that peak knows. Set CC to one of them.", self.path)
  end
  self.family, self.version = self.banner:match("(%l+) version ([%d.]+)")
  self.arch = about:match("Target: ([^-\n]*)") or ""
  return self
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

---@return string[] # the options that mark a debug build, as make patterns, less those that the usual build has
function Compiler:debug_marks()
  return tablex.filter(DEBUG_MARKS, function(mark)
    return not (self.own[mark] or self.level == mark or (options.traits(mark).sanitizer and self:own_with("sanitizer")))
  end)
end

---@param flags string[]
---@return boolean # whether every driver compiles and links with all of them, without a warning
function Compiler:accepts(flags)
  for _, driver in ipairs(self.drivers) do
    files.write(self.folder .. "/probe", "int main(void) { return 0; }\n")
    local words = tablex.insertvalues(assert(text.split(table.concat(flags, " "))), self.target_options)
    local compile = { driver.path, "-O2", "-Werror", "-x", driver.language, "-c", "probe", "-o", "probe.out" }
    local link = { driver.path, "-O2", "probe.out", "-o", "probe.exe" }
    if self:ask(tablex.insertvalues(compile, words)).status ~= 0 then
      return false
    elseif table.concat(flags):find("-flto") and self:ask(tablex.insertvalues(link, words)).status ~= 0 then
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
  resolved[#resolved + 1] = tablex.find(words, "-mllvm") and not tablex.find(words, hush) and hush or nil
  return resolved
end

return compiler
