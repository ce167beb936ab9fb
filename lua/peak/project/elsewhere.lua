-- Where the time goes that no flag can reach: the kernel, libraries and programs that the project
-- does not build, and the functions in its own programs that come from other languages or archives.
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")

local elsewhere = {}

---The user is told once this much of the time is out of reach, and of each place that has this much.
local WORTH_A_NOTE, WORTH_NAMING = 0.2, 0.03
local MOST_PLACES, MOST_FUNCTIONS = 5, 3

---@class peak.Place
---@field name string
---@field share number of the training time
---@field functions string[] hottest first

---@class peak.Elsewhere
---@field shares table<string, number> by place
---@field functions table<string, table<string, number>> by place, then by name
local Tally = {}
Tally.__index = Tally

---@return peak.Elsewhere
function elsewhere.tally()
  return setmetatable({ shares = {}, functions = {} }, Tally)
end

---@param place string
---@param share number
---@param name? string the function
function Tally:add(place, share, name)
  local functions = self.functions[place] or {}
  self.shares[place], self.functions[place] = (self.shares[place] or 0) + share, functions
  if name then
    functions[name] = (functions[name] or 0) + share
  end
end

---@param shares table<string, number>
---@param most integer
---@return string[]
local function largest(shares, most)
  local names = tablex.filter(text.keys(shares), function(name)
    return shares[name] >= WORTH_NAMING
  end)
  table.sort(names, function(a, b)
    return shares[a] > shares[b] or (shares[a] == shares[b] and a < b)
  end)
  return tablex.sub(names, 1, most)
end

---@return peak.Place[] # hottest first
function Tally:places()
  return tablex.imap(function(name)
    return { name = name, share = self.shares[name], functions = largest(self.functions[name], MOST_FUNCTIONS) }
  end, largest(self.shares, MOST_PLACES))
end

---@param heat peak.Heat
function elsewhere.note(heat)
  if 1 - heat.own_share < WORTH_A_NOTE then
    return
  end
  local parts = { ("only %.0f%% of the time is spent in code that peak compiles"):format(100 * heat.own_share) }
  for _, place in ipairs(heat.elsewhere or {}) do
    local functions = place.functions[1] and (" (%s)"):format(table.concat(place.functions, ", ")) or ""
    table.insert(parts, ("%.0f%% in %s%s"):format(100 * place.share, place.name, functions))
  end
  progress.note("%s", table.concat(parts, "; "))
end

return elsewhere
