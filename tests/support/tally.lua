-- busted output handler: a line for each test, then the counts, which tests/run adds up, and the details of each failure.
local busted = require("busted")
local shell = require("support.shell")

local MOST_BYTES = 2500

-- A failure that is rare may not come again, so its report has the end of what peak last said in that test.
local function last_words()
  local heard = shell.last_heard
  return heard and ("\nfrom `%s`:\n%s"):format(heard.command, heard.output:sub(-MOST_BYTES)) or ""
end

return function()
  local handler, said = require("busted.outputHandlers.base")(), {}

  busted.subscribe({ "test", "end" }, function(element, _, status)
    local name, seconds = handler.getFullName(element), busted.gettime() - element.starttime
    print(("%-7s %s (%.1f s)"):format(status, name, seconds))
    io.stdout:flush()
    said[name], shell.last_heard = status ~= "success" and last_words() or nil, nil
    return nil, true
  end)

  busted.subscribe({ "suite", "end" }, function()
    print(("tally %d %d %d"):format(handler.successesCount, #handler.failures + #handler.errors, handler.pendingsCount))
    for _, problems in ipairs({ handler.failures, handler.errors }) do
      for _, problem in ipairs(problems) do
        print(("\nFAILED %s\n%s%s"):format(problem.name, tostring(problem.message), said[problem.name] or ""))
      end
    end
    return nil, true
  end)

  return handler
end
