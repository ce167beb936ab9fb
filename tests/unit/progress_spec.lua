local shell = require("support.shell")

-- The line for a new phase, when the deadline is so many seconds ahead.
local function line_with(ahead_s)
  local script = [[
package.path = "lua/?.lua;" .. package.path
local progress = require("peak.progress")
progress.start(require("peak.process").now() + %d)
progress.phase("confirming")
os.exit(0)]]
  return shell.run(shell.quote(require("luv").exepath()) .. " -", script:format(ahead_s)).stderr
end

describe("the progress line", function()
  it("gives the time left, and then the overrun", function()
    assert.matches("^peak: confirming, .*, 60m left\n$", line_with(3570))
    assert.matches("^peak: confirming, .*, 60m over\n$", line_with(-3570))
  end)
end)
