-- Keeps each spec file on a core of its own. There it disturbs no other, and a tuning takes a fifth less CPU time.
local busted = require("busted")
local machine = require("peak.machine")
local uv = require("luv")

local cores = {}

local all = machine.cpus()
local own = all[tonumber(os.getenv("SPEC_SLOT") or "0") % #all + 1]
local allowed

local function allow(list)
  if list ~= allowed then
    allowed = list
    assert(os.execute(("taskset -pc %s %d >/dev/null"):format(list, uv.os_getpid())))
  end
end

-- For a test of lanes, spare cores or threads, or one that samples a run of a few milliseconds, which can end before
-- a sampler on its own core gets a turn. It lasts until that test ends.
function cores.use_all()
  allow(table.concat(all, ","))
end

local function confine()
  allow(tostring(own))
  return nil, true
end

confine()
busted.subscribe({ "test", "end" }, confine)

return cores
