-- Finds or builds the C tools, and calls them.
local annex = require("peak.annex")
local files = require("peak.files")
local json = require("dkjson")
local process = require("peak.process")
local progress = require("peak.progress")
local stop = require("peak.stop")
local text = require("peak.text")
local work_folder = require("peak.work")

local tools = {}

---The folder that holds lua/, cbin/ and oa_data/.
tools.home = "."
---The folder that holds the tools.
tools.bin = "build/bin"

---Uses the tools in peak's own folder if they are current. Otherwise builds them in the
---annex, because peak's folder may be read-only, or a submodule in the user's tree.
---@param work string
---@param jobs integer
function tools.provide(work, jobs)
  -- The project's CC and CFLAGS are for its program, which may not even run on this machine.
  local env = { PATH = os.getenv("PATH"), LC_ALL = "C", TMPDIR = annex.of(work) .. "/tmp" }
  for _, name in ipairs({ "CPATH", "LIBRARY_PATH", "LD_LIBRARY_PATH" }) do
    env[name] = os.getenv(name)
  end
  local make = os.getenv("_PEAK_MAKE") or "make"
  ---@param folder string
  ---@return boolean
  local function is_current(folder)
    tools.bin = folder .. "/build/bin"
    return process.run({ make, "-q", "tools" }, { cwd = folder, env = env }).status == 0
  end
  if not files.kind(tools.home .. "/cbin") then -- installed, with the tools ready made
    tools.bin = tools.home .. "/build/bin"
    return
  elseif is_current(tools.home) then
    return
  end

  local folder = annex.of(work) .. "/tools"
  for _, name in ipairs({ "Makefile", "cbin", "lua" }) do
    os.remove(folder .. "/" .. name)
    require("luv").fs_symlink(tools.home .. "/" .. name, folder .. "/" .. name)
  end
  work_folder.keep_if_sound(folder .. "/build")
  if is_current(folder) then
    return
  end
  progress.say("building peak's tools")
  local built = process.run({ make, "-s", "-j" .. jobs, "CFLAGS=-O1", "tools" }, { cwd = folder, env = env })
  if built.status ~= 0 then
    local remedy = built.stderr:find("gsl") and "GSL is missing. Install the package libgsl-dev."
      or built.stderr:find("gelf%.h") and "libelf is missing. Install the package libelf-dev."
      or built.stderr:find("xxhash") and "xxHash is missing. Install the package libxxhash-dev."
      or built.stderr:find("No space left") and "The disk is full; free some space."
      or "They need a C compiler named cc; install the package build-essential."
    stop.because("cannot build peak's tools:\n%s\n%s", text.tail(built.stderr, 6), remedy)
  end
  work_folder.seal(folder .. "/build")
end

---Runs a tool and decodes what it prints.
---@param argv string[] the tool's name, then its arguments
---@param options? peak.Spawn|{may_refuse: boolean?} may_refuse: give nil if the tool refuses its input
---@return any
function tools.call(argv, options)
  local finished = process.run({ tools.bin .. "/" .. argv[1], table.unpack(argv, 2) }, options)
  local value = finished.status == 0 and json.decode(finished.stdout)
  if not value and not (options and options.may_refuse and finished.status == 2) then
    process.sleep(0.05) -- Ctrl-C reaches the tool and peak together; report that, if so
    if finished.stderr:find("No space left") then
      files.fail("No space left on device", "write to", "the work folder")
    end
    stop.because("%s failed with status %d:\n%s", argv[1], finished.status, text.tail(finished.stderr))
  end
  return value or nil
end

---Runs a tool on rows of numbers.
---@param argv string[]
---@param rows (number|number[])[]
---@param may_refuse? boolean
---@return any
function tools.compute(argv, rows, may_refuse)
  local lines = {}
  for i, row in ipairs(rows) do
    lines[i] = type(row) == "table" and table.concat(row, " ") or tostring(row)
  end
  return tools.call(argv, { stdin = table.concat(lines, "\n") .. "\n", may_refuse = may_refuse })
end

---Runs a tool that prints a list with an entry for each file.
---@param tool string
---@param folder string
---@param paths string[] relative to `folder`, or absolute
---@param option? string
---@return table[]
function tools.on_files(tool, folder, paths, option)
  local all = {}
  for first = 1, #paths, 500 do
    local argv = { tool, option }
    argv[#argv + 1] = "--"
    table.move(paths, first, math.min(first + 499, #paths), #argv + 1, argv)
    local part = tools.call(argv, { cwd = folder })
    table.move(part, 1, #part, #all + 1, all)
  end
  return all
end

---@class peak.FileCode what peak-code prints
---@field path string
---@field digest string?
---@field code string?
---@field image string?
---@field bytes integer?
---@field functions {name: string, size: integer}[]?

---@param folder string
---@param paths string[] relative to `folder`, or absolute
---@param option? "--functions"
---@return peak.FileCode[]
function tools.code(folder, paths, option)
  return tools.on_files("peak-code", folder, paths, option)
end

return tools
