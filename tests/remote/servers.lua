-- The specs' view of the servers that the script `cluster` runs.
local shell = require("support.shell")
local utils = require("pl.utils")

local servers = {}

function servers.control(arguments)
  return shell.run(("%s/tests/remote/cluster %s"):format(shell.quote(shell.root), arguments))
end

servers.folder = servers.control("folder").stdout:match("[^\n]+")

-- Why a spec that needs these services cannot run, or nil.
function servers.missing(...)
  for _, service in ipairs({ ... }) do
    if servers.control("status " .. service).status ~= 0 then
      return service .. " is not up; run `tests/remote/cluster start`"
    end
  end
  return nil
end

function servers.read(file)
  return utils.readfile(servers.folder .. "/" .. file) or ""
end

function servers.write(file, content)
  assert(utils.writefile(servers.folder .. "/" .. file, content))
end

return servers
