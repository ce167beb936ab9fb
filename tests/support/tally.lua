-- busted output handler: a line for each test, details of each failure, then the counts, which tests/run adds up.
local busted = require("busted")

return function()
  local handler = require("busted.outputHandlers.base")()

  busted.subscribe({ "test", "end" }, function(element, _, status)
    local seconds = busted.gettime() - element.starttime
    print(("%-7s %s (%.1f s)"):format(status, handler.getFullName(element), seconds))
    io.stdout:flush()
    return nil, true
  end)

  busted.subscribe({ "suite", "end" }, function()
    for _, problems in ipairs({ handler.failures, handler.errors }) do
      for _, problem in ipairs(problems) do
        print(("\nFAILED %s\n%s"):format(problem.name, tostring(problem.message)))
      end
    end
    print(("tally %d %d %d"):format(handler.successesCount, #handler.failures + #handler.errors, handler.pendingsCount))
    return nil, true
  end)

  return handler
end
