-- The entry point of a rating job: `lua main.lua FOLDER`, on whichever machine PEAK_LAUNCH chose.
local modules = arg[0]:match("^(.*)/peak/remote/main%.lua$")
table.insert(package.searchers, 2, function(name)
  if name:match("^peak%.") then
    return assert(loadfile(modules .. "/" .. name:gsub("%.", "/") .. ".lua"))
  end
end)

local process = require("peak.process")

process.watch_signals()
local ok, problem = pcall(require("peak.remote.job").run, arg[1])
process.shut_down()
if not ok then
  io.stderr:write("peak: ", tostring(problem), "\n")
end
os.exit(ok)
