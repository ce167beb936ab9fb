-- Where a function starts within a cache line can change its speed by several percent, and any edit or
-- relink moves it. With the start anchored, what a flag gains inside the function stays gained.
local candidate = require("peak.flags.candidate")
local tablex = require("pl.tablex")

local placement = {}

placement.ANCHOR = "-falign-functions=64"

---@param part peak.Part
---@return boolean
function placement.is_anchor(part)
  return part.flag == placement.ANCHOR
end

---The anchor is worth its mean gain over the places where the code might otherwise fall.
---@param loose peak.Candidate without the anchor
---@return peak.Candidate[] # at each 16-byte position in a line, unless every link is a whole compile
function placement.positions(loose)
  local all = { loose }
  for layout = 1, candidate.links_whole(loose) and 0 or 3 do
    all[#all + 1] = tablex.update(candidate.copy(loose), { layout = layout })
  end
  return all
end

return placement
