-- The entry point: peak.mk runs this with the name of the target. Only this file exits.
local home = arg[0]:match("^(.*)/lua/main%.lua$") or "."
-- Not through package.path, in which a `?` or `;` in the folder's name would be syntax.
table.insert(package.searchers, 2, function(name)
  if name:match("^peak%.") then
    return assert(loadfile(home .. "/lua/" .. name:gsub("%.", "/") .. ".lua"))
  end
end)

---@param message string
---@param status integer
local function quit(message, status)
  io.stderr:write("peak: ", message, "\n")
  os.exit(status)
end

if _VERSION ~= "Lua 5.4" then
  quit(("this is %s. Install the package lua5.4, or set PEAK_LUA to a Lua 5.4 interpreter."):format(_VERSION), 2)
end
local WITHOUT_ROOT = ", or use the portable tarball that INSTALL describes, which needs no root."
local missing = {}
for library, package_name in pairs({ luv = "lua-luv", dkjson = "lua-dkjson", ["pl.path"] = "lua-penlight" }) do
  if not pcall(require, library) then
    missing[#missing + 1] = package_name
  end
end
if #missing > 0 then
  table.sort(missing)
  quit("Lua libraries are missing. Install the packages " .. table.concat(missing, " ") .. WITHOUT_ROOT, 2)
end

local process = require("peak.process")
local stop = require("peak.stop")

local ok, problem = xpcall(function()
  process.watch_signals()
  require("peak.tools").home = require("luv").fs_realpath(home)
  local goal = arg[1] or "peak-help"
  if goal == "--job" then -- on whichever machine PEAK_LAUNCH chose
    return require("peak.rate.remote.job").run(arg[2])
  end
  local name, set = goal:match("^peak%-(%l+)%-?(.*)$")
  local settings = require("peak.tune.settings").parse(os.getenv("_PEAK_SETTINGS") or "")
  require("peak.command." .. name)(settings, set)
end, function(raised)
  return stop.is_stop(raised) and raised or debug.traceback(raised, 2)
end)

require("peak.progress").finish()
process.shut_down()
if ok then
  os.exit(0)
elseif problem and stop.is_stop(problem) then
  quit(problem.message, problem.status)
end
quit("internal error; please report it:\n" .. tostring(problem), 70)
