-- Ends the run with a message for the user. Most causes arise many calls deep and no caller could
-- do better than pass them up, so they are raised; any other error is a bug.
local stop = {}

---@class peak.Stop
---@field message string the cause and the remedy
---@field status integer exit status

local kind = {
  __tostring = function(self)
    return self.message
  end,
}

---@param status integer
---@param format string
---@param ... any
function stop.with_status(status, format, ...)
  error(setmetatable({ message = format:format(...), status = status }, kind))
end

---@param format string
---@param ... any
function stop.because(format, ...)
  stop.with_status(2, format, ...)
end

---@param raised any
---@return boolean
function stop.is_stop(raised)
  return getmetatable(raised) == kind
end

return stop
