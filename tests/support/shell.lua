-- Runs commands for the specs.
local json = require("dkjson")
local path = require("pl.path")
local utils = require("pl.utils")

-- `last_heard` is the present test's last command in which peak spoke, with its output, for the report of a failure.
local shell = { root = path.currentdir(), last_heard = nil }

function shell.quote(text)
  return "'" .. text:gsub("'", [['\'']]) .. "'"
end

-- Returns { status, stdout, stderr, output }, where output is both streams.
function shell.run(command, stdin)
  local input, errors = os.tmpname(), os.tmpname()
  assert(utils.writefile(input, stdin or ""))
  local pipe = assert(io.popen(("(%s\n) <%s 2>%s"):format(command, input, errors)))
  local stdout = pipe:read("a")
  local _, how, code = pipe:close()
  local stderr = assert(utils.readfile(errors))
  os.remove(input)
  os.remove(errors)
  local output = stdout .. stderr
  if output:find("peak: ", 1, true) then
    shell.last_heard = { command = command, output = output }
  end
  return { status = how == "signal" and 128 + code or code, stdout = stdout, stderr = stderr, output = output }
end

-- Runs one of peak's C tools; `json` holds what it printed, decoded.
function shell.tool(command, stdin)
  local result = shell.run(shell.quote(shell.root) .. "/build/bin/" .. command, stdin)
  result.json = json.decode(result.stdout)
  return result
end

return shell
