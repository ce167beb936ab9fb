-- Tells the user how the run is going, on stderr: one live line on a terminal, plain lines elsewhere.
local process = require("peak.process")
local text = require("peak.text")
local uv = require("luv")

local progress = {}

local PLAIN_INTERVAL_S = 20
---A best that has risen by this much gets a line at once.
local NEWS = 0.01

---@class peak.Progress
---@field phase string?
---@field trying string? what is being built and timed
---@field variants integer
---@field best number? log ratio to the baseline, as the search sees it
---@field deadline number?
local status = { variants = 0 }
local live = uv.guess_handle(2) == "tty" and os.getenv("TERM") ~= "dumb"
local timer, shown_at = nil, 0

---@return string
local function time_left()
  if not status.deadline then
    return ""
  end
  local left_s = status.deadline - process.now()
  return (left_s >= 0 and ", %s left" or ", %s over"):format(text.duration(math.abs(left_s)))
end

local function show()
  local line = ("peak: %s, %s, best %s%s%s"):format(
    status.phase,
    text.count(status.variants, "variant"),
    status.best and text.gain(status.best) or "none yet",
    time_left(),
    status.trying and "; trying " .. status.trying or ""
  )
  io.stderr:write(live and "\r\27[K" .. line:sub(1, 79) or line:sub(1, 160) .. "\n")
  shown_at = process.now()
end

---@param format string
---@param ... any
function progress.say(format, ...)
  io.stderr:write(live and "\r\27[K" or "", "peak: ", format:format(...), "\n")
end

---What peak skipped, dropped or could not reach. The summary says it again.
---@type string[]
progress.notes = {}

---@param format string
---@param ... any
function progress.note(format, ...)
  local note = format:format(...)
  if not require("pl.tablex").find(progress.notes, note) then
    table.insert(progress.notes, note)
    progress.say("%s", note)
  end
end

---@param deadline number
function progress.ends_at(deadline)
  status.deadline = deadline
end

---@param deadline number? nil: it is not known yet
function progress.start(deadline)
  status.deadline, timer = deadline, uv.new_timer()
  timer:start(500, 500, function()
    if status.phase and (live or process.now() - shown_at >= PLAIN_INTERVAL_S) then
      show()
    end
  end)
end

---@param name string
function progress.phase(name)
  status.phase, status.trying = name, nil
  if timer then
    show()
  end
end

---@param what string
function progress.trying(what)
  status.trying = what
end

---@param variants integer
function progress.tried(variants)
  status.variants = variants
end

---@param log_ratio number?
function progress.best(log_ratio)
  local is_news = (log_ratio or 0) > (status.best or 0) + NEWS
  status.best = log_ratio
  if timer and is_news and process.now() - shown_at >= 1 then
    show()
  end
end

function progress.finish()
  if timer then
    timer:close()
    timer = nil
    io.stderr:write(live and "\r\27[K" or "")
  end
end

return progress
