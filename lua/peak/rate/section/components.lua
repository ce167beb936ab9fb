-- MBR's model of a section: blocks whose counts depend linearly on others' are merged with them, and
-- what is the same in every invocation goes into the constant component.
local components = {}

components.MOST = 8
---Elimination is modulo this prime, so that no rounding can pass for independence.
local PRIME = 2147483647
local CONSTANT = 0

---@class peak.Components
---@field averages number[] each component's mean count; the constant one is not listed
---@field counts table<integer, integer[]> by turn

---@param row table<integer, integer> changed in place
---@param basis {block: integer, row: table<integer, integer>}[]
---@return integer? # the first block that the basis does not explain
local function reduce(row, basis)
  for _, pivot in ipairs(basis) do
    local factor, scale = row[pivot.block], pivot.row[pivot.block]
    if factor and factor ~= 0 then
      for block, count in pairs(row) do
        row[block] = count * scale % PRIME
      end
      for block, count in pairs(pivot.row) do
        row[block] = ((row[block] or 0) - count * factor) % PRIME
      end
    end
  end
  local first
  for block, count in pairs(row) do
    first = count ~= 0 and math.min(first or block, block) or first
  end
  return first
end

---@param turns {turn: integer, counts: table<integer, integer>}[]
---@return peak.Components? # nil if there are more than `components.MOST`
function components.find(turns)
  local basis = {}
  for _, turn in ipairs(turns) do
    local row = { [CONSTANT] = 1 }
    for block, count in pairs(turn.counts) do
      row[block] = count % PRIME
    end
    local block = reduce(row, basis)
    basis[#basis + 1] = block and { block = block, row = row } or nil
    if #basis > components.MOST then
      return nil
    end
  end
  local model = { averages = {}, counts = {} }
  for _, turn in ipairs(turns) do
    model.counts[turn.turn] = {}
    for i = 1, #basis - 1 do
      local count = turn.counts[basis[i + 1].block] or 0
      model.counts[turn.turn][i], model.averages[i] = count, (model.averages[i] or 0) + count / #turns
    end
  end
  return model
end

return components
