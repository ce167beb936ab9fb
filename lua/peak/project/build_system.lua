-- Works out PEAK_CONFIGURE and PEAK_BUILD for the project in the current folder, where the user gave neither.
-- It follows what the user has already done: a build folder that exists lends its options, and the workloads say
-- where the program is expected. It only reads; the commands run in copies.
local cmake_presets = require("peak.project.cmake_presets")
local files = require("peak.files")
local generated = require("peak.project.generated")
local invocation = require("peak.project.invocation")
local path = require("pl.path")
local progress = require("peak.progress")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local utils = require("pl.utils")
local uv = require("luv")

local build_system = {}

local USUAL_FOLDER = "build"
---Build folders are looked for this deep, as in out/build/release.
local MOST_DEPTH = 3
local LARGEST_SCRIPT_BYTES = 1 << 16
local OPTIMISED_BUILD_TYPES = { release = true, relwithdebinfo = true, minsizerel = true }
---CMake's own variables that shape the code. Its others are found again.
local CMAKE_VARIABLES = {
  "^CMAKE_%a+_COMPILER$",
  "^CMAKE_[CF]%a*_FLAGS$",
  "^CMAKE_EXE_LINKER_FLAGS$",
  "^CMAKE_%a+_STANDARD$",
  "^CMAKE_PREFIX_PATH$",
  "^CMAKE_TOOLCHAIN_FILE$",
  "^CMAKE_INTERPROCEDURAL_OPTIMIZATION$",
}

---@class peak.BuildPlan
---@field system string its name, for the user
---@field tools string[] the programs that it needs
---@field configure string
---@field build string? nil: a plain make, in this folder

---@class peak.Clues
---@field mentions string the workloads' commands, and the scripts that they name
---@field folders table<string, string[]> the project's build folders, by generator
---@field goals string[] PEAK_GOAL

---@param settings peak.Settings
---@return string
local function mentions_of(settings)
  local commands = { settings.before or "", settings.check or "" }
  for _, workload in ipairs(settings.workloads) do
    table.insert(commands, workload.command)
  end
  local mentions = table.concat(commands, "\n")
  for word in mentions:gmatch("[^%s'\";|&<>()]+") do
    local stat = uv.fs_stat(word)
    local content = stat and stat.type == "file" and stat.size <= LARGEST_SCRIPT_BYTES and files.read(word) or ""
    if content:match("^#!") or word:match("%.sh$") then
      mentions = mentions .. "\n" .. content:gsub("%f[^\n%z]%s*#[^\n]*", "")
    end
  end
  return mentions
end

---@return table<string, string[]>
local function find_build_folders()
  local found, here = { CMake = {}, Meson = {}, configure = {} }, uv.cwd()
  ---@param folder string
  ---@param depth integer
  local function visit(folder, depth)
    local generator = generated.by(folder)
    if generator and generator.origin(path.abspath(folder)) == here then
      table.insert(found[generator.name], folder)
    elseif depth < MOST_DEPTH then
      for _, name in ipairs(files.list(folder)) do
        if name ~= ".git" and files.kind(folder .. "/" .. name) == "directory" then
          visit(path.normpath(folder .. "/" .. name), depth + 1)
        end
      end
    end
  end
  visit(".", 0)
  return found
end

---@param clues peak.Clues
---@param folder string?
---@return boolean # whether a workload names something in it, or goes there
local function is_mentioned(clues, folder)
  local name = folder and folder ~= "." and utils.escape(folder)
  local mentions = " " .. clues.mentions .. " "
  return name and (mentions:find("[^%w_.-]" .. name .. "/") or mentions:find("%s[./]*" .. name .. "[%s;&]")) and true
    or false
end

---@param clues peak.Clues
---@param known string[] folders that the project or the user builds in
---@return string? # the one in which the workloads expect the program
local function expected_folder(clues, known)
  local best
  for _, folder in ipairs(tablex.insertvalues({ USUAL_FOLDER }, known)) do
    if is_mentioned(clues, folder) and #folder > #(best or "") then
      best = folder
    end
  end
  -- Such as _build or builddir, which the user has not made yet.
  for name in (" " .. clues.mentions):gmatch("[%s'\"][./]*([%w_-]*build[%w_-]*)/") do
    best = best or not files.kind(name) and name or nil
  end
  return best
end

---@param own string[] build folders that exist
---@param folder string the one that peak builds in
---@return string? # the one whose options count
local function lender_of(own, folder)
  return tablex.find(own, folder) and folder or #own == 1 and own[1] or nil
end

---@param folder string a build folder of CMake's
---@return string[] # as -D options: the project's own switches, the compilers and their flags
local function cached_options(folder)
  local cache, options = files.read(folder .. "/CMakeCache.txt") or "", {}
  for name, kind, value in cache:gmatch("\n([%a_][%w_]*):(%u+)=([^\r\n]+)") do
    local is_switch = kind == "BOOL" or kind == "STRING" or kind == "UNINITIALIZED"
    local wanted = is_switch and not cache:find("\n" .. name .. "-ADVANCED:", 1, true) and not name:match("^PEAK_")
    if name:match("^CMAKE_") then
      wanted = tablex.find_if(CMAKE_VARIABLES, function(pattern)
        return name:find(pattern)
      end) ~= nil and not value:match("^/usr/bin/c[c+]%+?$")
    end
    if wanted then
      table.insert(options, ("-D%s=%s"):format(name, value))
    end
  end
  return options
end

---@param clues peak.Clues
---@return peak.BuildPlan
local function with_cmake(clues)
  local presets, own = cmake_presets.list(), clues.folders.CMake
  local known = tablex.copy(own)
  for _, preset in ipairs(presets) do
    table.insert(known, preset.folder)
  end
  local folder = expected_folder(clues, known) or tablex.find(own, ".") and "." or USUAL_FOLDER
  local building_there = tablex.filter(presets, function(preset)
    return preset.folder == folder
  end)
  local preset = cmake_presets.best(building_there) or folder ~= USUAL_FOLDER and building_there[1] or nil
  local lender = (not preset or tablex.find(own, folder)) and lender_of(own, folder)
  preset = preset or not lender and cmake_presets.best(presets) or nil

  local words, build_type, generator = { "cmake", "-B", folder }, "", ""
  if preset then
    tablex.insertvalues(words, { "--preset", preset.name })
    build_type, generator = preset.build_type, preset.generator
  end
  if lender then
    build_type = generated.cmake_variable(lender, "CMAKE_BUILD_TYPE") or ""
    generator = generated.cmake_variable(lender, "CMAKE_GENERATOR") or ""
    tablex.insertvalues(words, generator:match("^Ninja") and { "-G", generator } or {})
    tablex.insertvalues(words, cached_options(lender))
  end
  build_type = OPTIMISED_BUILD_TYPES[build_type:lower()] and build_type or "Release"
  if not preset or preset.build_type ~= build_type then
    table.insert(words, "-DCMAKE_BUILD_TYPE=" .. build_type)
  end
  local build = { "cmake", "--build", folder }
  if generator:find("Multi%-Config") then
    tablex.insertvalues(build, { "--config", build_type })
  end
  if clues.goals[1] then
    tablex.insertvalues(build, { "--target", table.unpack(clues.goals) })
  end
  return { system = "CMake", tools = { "cmake" }, configure = text.join(words), build = text.join(build) }
end

---@param clues peak.Clues
---@return peak.BuildPlan
local function with_meson(clues)
  local own = clues.folders.Meson
  local folder = expected_folder(clues, own) or USUAL_FOLDER
  local lender, words = lender_of(own, folder), { "meson", "setup", folder }
  local source = (files.read("meson.build") or ""):gsub("#[^\n]*", "")
  local defaults = source:match("default_options%s*:%s*(%b[])") or source:match("default_options%s*:%s*(%b{})") or ""
  local build_type = defaults:match("buildtype['%s=:]+(%a+)") or "debug"
  local level = defaults:match("optimization['%s=:]+(%w+)")
  local typed = lender and files.read(lender .. "/meson-private/cmd_line.txt") or ""
  for name, value in ((typed .. "\n["):match("%[options%](.-\n)%[") or ""):gmatch("\n(%S+) = ([^\n]*)") do
    build_type, level = name == "buildtype" and value or build_type, name == "optimization" and value or level
    if not (name == "buildtype" and value == "debug") then
      table.insert(words, ("-D%s=%s"):format(name, value))
    end
  end
  if build_type == "debug" and (level or "0") == "0" then
    table.insert(words, "--buildtype=release")
  end
  if files.kind("peak-flags.ini") then
    tablex.insertvalues(words, { "--native-file", "peak-flags.ini" })
  end
  local build = text.join({ "ninja", "-C", folder, table.unpack(clues.goals) })
  return { system = "Meson", tools = { "meson", "ninja" }, configure = text.join(words), build = build }
end

---@return boolean
local function has_autoconf_source()
  return (files.kind("configure.ac") or files.kind("configure.in")) ~= nil
end

---Only Autoconf's scripts can be relied on to build in another folder.
---@param clues peak.Clues
---@return peak.BuildPlan
local function with_configure(clues)
  local own, script = clues.folders.configure, files.read("configure")
  local is_autoconf = has_autoconf_source() or (script or ""):find("Generated by GNU Autoconf", 1, true)
  local folder = is_autoconf and expected_folder(clues, own) or "."
  local lender = lender_of(own, folder)
  local status = lender and files.read(lender .. "/config.status") or ""
  local options = (text.split(status:match("\nac_cs_config=([^\n]*)") or "") or {})[1] or ""
  local steps = { not script and "autoreconf -fi" or nil }
  if folder ~= "." then
    table.insert(steps, ("mkdir -p %s && cd %s"):format(text.quote(folder), text.quote(folder)))
  end
  local run = folder == "." and "./configure" or path.relpath(path.abspath("configure"), path.abspath(folder))
  local shell = script and not uv.fs_access("configure", "x") and "sh " or ""
  table.insert(steps, shell .. text.join({ run, table.unpack(text.split(options) or {}) }))
  return {
    system = is_autoconf and "Autoconf" or "a configure script",
    tools = { not script and "autoreconf" or nil },
    configure = table.concat(steps, " && "),
    build = folder ~= "." and text.join({ "make", "-C", folder, table.unpack(clues.goals) }) or nil,
  }
end

---@class peak.BuildSystem
---@field generator string as in project/generated.lua
---@field is_here fun(): any
---@field tool string?
---@field result string? a file that shows that it was tuned before
---@field plan fun(clues: peak.Clues): peak.BuildPlan

---@param name string
---@return fun(): string?
local function file_test(name)
  return function()
    return files.kind(name) == "file" and name or nil
  end
end

---@param commands string the lines of a script, or the recipes of a makefile
---@return boolean # whether they leave the work to CMake or Meson, whose result peak can then write
local function is_front_end(commands)
  commands = commands:gsub("#[^\n]*", ""):lower()
  for tool, source in pairs({ cmake = "CMakeLists.txt", meson = "meson.build" }) do
    if files.kind(source) and commands:find("%f[%w]" .. tool .. '["})]*[ \t]') then
      return true
    end
  end
  return false
end

---@return boolean
local function has_own_configure()
  return files.kind("configure") == "file"
    and (has_autoconf_source() or not is_front_end(files.read("configure") or ""))
end

---In order of preference, for a project that has several.
---@type peak.BuildSystem[]
local SYSTEMS = {
  { generator = "configure", is_here = has_own_configure, plan = with_configure },
  {
    generator = "CMake",
    is_here = file_test("CMakeLists.txt"),
    tool = "cmake",
    result = "peak-flags.cmake",
    plan = with_cmake,
  },
  {
    generator = "Meson",
    is_here = file_test("meson.build"),
    tool = "meson",
    result = "peak-flags.ini",
    plan = with_meson,
  },
  { generator = "configure", is_here = has_autoconf_source, tool = "autoreconf", plan = with_configure },
}

---@param program string
---@return boolean
local function is_installed(program)
  for folder in (os.getenv("PATH") or ""):gmatch("[^:]+") do
    if uv.fs_access(folder .. "/" .. program, "x") then
      return true
    end
  end
  return false
end

---@param clues peak.Clues
---@return boolean # whether a makefile here builds the project by itself, as it stands
local function has_own_makefile(clues)
  local name = invocation.default_makefile()
  if not name or tablex.find(clues.folders.configure, ".") or tablex.find(clues.folders.CMake, ".") then
    return false
  end
  local rules = ("\n" .. (files.read(name) or "")):gsub("#[^\n]*", "")
  local has_template = files.kind("Makefile.in") or files.kind("Makefile.am")
  if has_template and (files.kind("configure") or has_autoconf_source()) then
    return false -- it is a stub, which says to configure first
  elseif is_front_end(rules:gsub("\n[^\t\n][^\n]*", "") .. "\n") then
    return false
  end
  for included in rules:gmatch("\n[-s]?include%s+[^\n]-([%w_.-]*config[%w_.-]*)") do
    if files.kind("configure") == "file" and not files.kind(included) then
      return false
    end
  end
  return true
end

---@param clues peak.Clues
---@return peak.BuildSystem?
local function choose_system(clues)
  local best, best_score = nil, -1
  for _, system in ipairs(SYSTEMS) do
    local folders = clues.folders[system.generator]
    local evidence = {
      system.result and files.kind(system.result) ~= nil or false,
      tablex.find_if(folders, function(folder)
        return is_mentioned(clues, folder)
      end) ~= nil,
      folders[1] ~= nil,
      not system.tool or is_installed(system.tool),
    }
    local score = 0
    for _, holds in ipairs(evidence) do -- the earlier, the weightier
      score = 2 * score + (holds and 1 or 0)
    end
    if system.is_here() and score > best_score then
      best, best_score = system, score
    end
  end
  return best
end

---@param configure string PEAK_CONFIGURE
---@param goals string[]
---@return string? # the command that builds what it configures, if that is in another folder
local function build_after(configure, goals)
  local words = text.split((configure:gsub("[;&|()]", " "))) or {}
  ---@param word string
  ---@return string?
  local function after(word)
    local at = tablex.find(words, word)
    return at and words[at + 1]
  end
  local tool = (generated.reader(generated.fragment(configure) or "") or {}).name
  local folder = after("-B") or (" " .. configure):match("%s%-B(%S+)") or after("cd")
  if tool == "CMake" then
    local name = after("--preset") or configure:match("%-%-preset=['\"]?([^%s'\"]+)")
    for _, preset in ipairs(name and not folder and cmake_presets.list() or {}) do
      folder = preset.name == name and preset.folder or folder
    end
    local targets = goals[1] and " --target " .. text.join(goals) or ""
    return folder and text.join({ "cmake", "--build", folder }) .. targets
  elseif tool == "Meson" then
    for i = (tablex.find(words, "setup") or #words) + 1, #words do
      local is_value = words[i - 1]:match("^%-%-[^=]+$") or words[i - 1] == "-D"
      folder = folder or words[i]:match("^[^-.]") and not is_value and words[i] or nil
    end
    return folder and text.join({ "ninja", "-C", folder, table.unpack(goals) })
  end
  return after("cd") and text.join({ "make", "-C", after("cd"), table.unpack(goals) })
end

---Fills in the settings that say how to build, unless a makefile that was read does the building.
---@param settings peak.Settings
function build_system.choose(settings)
  if settings.build or not invocation.stands_alone() then
    return
  elseif settings.configure then
    settings.build = not invocation.default_makefile() and build_after(settings.configure, settings.goal) or nil
  else
    local clues = { mentions = mentions_of(settings), folders = find_build_folders(), goals = settings.goal }
    local system = not has_own_makefile(clues) and choose_system(clues)
    settings.plan = system and system.plan(clues) or nil
    settings.configure, settings.build = (settings.plan or {}).configure, (settings.plan or {}).build
  end
  if settings.build then
    settings.goal = {} -- that command names them
  end
end

---Says what was chosen, or what is missing, before anything is built.
---@param settings peak.Settings
function build_system.announce(settings)
  local plan = settings.plan
  if not plan then
    local builds = settings.configure or settings.build or settings.goal[1] or invocation.default_makefile()
    if not builds and invocation.stands_alone() and not generated.by(".") then
      stop.because(
        "this folder has no Makefile, configure, CMakeLists.txt or meson.build. Run peak in the project's source "
          .. "folder, or set PEAK_BUILD to the command that builds it."
      )
    end
    return
  end
  for _, tool in ipairs(plan.tools) do
    if not is_installed(tool) then
      stop.because("this project is built with %s, but `%s` is not on PATH. Install it.", plan.system, tool)
    end
  end
  progress.note(
    "this project is built with %s, so peak runs `%s` and `%s` in a copy. PEAK_CONFIGURE and PEAK_BUILD change that.",
    plan.system,
    plan.configure,
    plan.build or text.join({ "make", table.unpack(settings.goal) })
  )
end

return build_system
