-- The compiler that the project was seen to use, and what it accepts.
local candidate = require("peak.flags.candidate")
local files = require("peak.files")
local native = require("peak.flags.native")
local process = require("peak.process")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local compiler = {}

---@class peak.Driver
---@field path string
---@field language "c"|"c++"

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
    level = word:match("^%-O%w*$") or level
  end
  return level == "-O" and "-O1" or level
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
  local self = setmetatable({ own = {}, compiles = 0, drivers = {}, folder = project.trees.work .. "/tmp" }, Compiler)
  local paths, levels, drivers = {}, {}, {}
  for _, step in ipairs(project.steps) do
    local driver = require("pl.path").abspath(step.compiler, project.trees.root .. "/" .. step.dir)
    if #step.sources > 0 then
      local level, language = compiler.level_of(step), step.sources[1]:match("%.[ci]$") and "c" or "c++"
      paths[driver], levels[level] = (paths[driver] or 0) + #step.sources, (levels[level] or 0) + #step.sources
      drivers[driver .. language] = { path = driver, language = language }
      self.compiles = self.compiles + 1
    end
    for _, flag in ipairs(candidate.group(step.arguments)) do
      self.own[flag] = flag:match("^%-") and (self.own[flag] or 0) + math.min(1, #step.sources) or nil
    end
  end
  self.path, self.level = heaviest(paths), heaviest(levels)
  for i, key in ipairs(text.keys(drivers)) do
    self.drivers[i] = drivers[key]
  end
  self.target_options = tablex.filter(text.keys(self.own), function(flag)
    return flag == "-m32" or flag == "-mx32" or flag:match("^%-%-target=")
  end)

  local about = self:ask({ self.path, "-v" }).stderr
  self.banner = about:match("[^\n]*clang version [^\n]*[^%s]") or about:match("gcc version [^\n]*[^%s]")
  if not self.banner then
    stop.because("%s is neither GCC nor Clang, the compilers that peak knows. Set CC to one of them.", self.path)
  end
  self.family, self.version = self.banner:match("(%l+) version ([%d.]+)")
  self.arch = about:match("Target: ([^-\n]*)") or ""
  return self
end

---@param pattern string
---@return string? # an option of the project's that matches
function Compiler:has_own(pattern)
  for _, flag in ipairs(text.keys(self.own)) do
    if flag:find(pattern) then
      return flag
    end
  end
end

---@param flags string[]
---@return boolean # whether every driver compiles and links with all of them, without a warning
function Compiler:accepts(flags)
  for _, driver in ipairs(self.drivers) do
    files.write(self.folder .. "/probe", "int main(void) { return 0; }\n")
    local words = tablex.insertvalues(candidate.words(flags), self.target_options)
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
  local states, listing = {}, self:ask({ self.path, "-Q", "--help=optimizers", level }).stdout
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
---@return string[]
function Compiler:resolve(words)
  local resolved = {}
  for _, word in ipairs(words) do
    local tune = word == "-mtune=native" and self:native().tune
    tablex.insertvalues(resolved, word == "-march=native" and self:native().words or { tune or word })
  end
  -- Clang warns about -mllvm on a command that only links.
  local hush = "-Qunused-arguments"
  resolved[#resolved + 1] = tablex.find(words, "-mllvm") and not tablex.find(words, hush) and hush or nil
  return resolved
end

return compiler
