-- A factor is one question that a search may ask: a choice, and perhaps its opposite.
local choice = require("peak.toolchain.choice")
local tablex = require("pl.tablex")

local factor = {}

---The weight of a factor that pays so often that it is tried first, alone.
factor.STRONG = 5

---@class peak.Factor
---@field name string
---@field group string factors of one group exclude each other
---@field on peak.Choice
---@field off peak.Choice? nil: leaving `on` out is its other side
---@field default boolean its state at -O3
---@field own boolean its state under the project's flags
---@field profiled? boolean on whenever a profile is used
---@field weight integer from 1 to STRONG: how often it is expected to pay
---@field lever? string the word of PEAK_ALLOW that opened it
---@field prior? peak.Prior what it is expected to gain, where its lever or weight does not say
---@field about string

---@param on string|peak.Choice
---@param group string
---@param weight integer
---@param about string
---@param fields? table further ones; `off` as a flag
---@return peak.Factor
function factor.new(on, group, weight, about, fields)
  local made = { group = group, weight = weight, about = about, default = false, own = false }
  tablex.update(made, fields or {})
  made.on = type(on) == "string" and choice.flag(on) or on
  made.off, made.name = fields and fields.off and choice.flag(fields.off), made.name or made.on.id
  for _, side in ipairs({ made.on, made.off }) do
    side.factor, side.group = made, group
  end
  return made
end

---Fixes the order in which commands list the choices, so that equal candidates give equal commands.
---@param factors peak.Factor[]
---@return peak.Choice[] # every side of each, in that order
function factor.choices(factors)
  local choices = {}
  for _, made in ipairs(factors) do
    tablex.insertvalues(choices, { made.on, made.off })
  end
  for order, side in ipairs(choices) do
    side.order = side.field and side.order or order
  end
  return choices
end

---@param made peak.Choice
---@return string? # what it does
function factor.about(made)
  return made.factor and (made.id == made.factor.on.id and "" or "turns off the pass that ") .. made.factor.about
end

---@param heat peak.Heat?
---@param library string a pattern for its file's name
---@return number? # the share of the time that is spent in it; nil if there is no profile
function factor.share_in(heat, library)
  local share = heat and heat.elsewhere and 0
  for _, place in ipairs(share and assert(heat).elsewhere or {}) do
    share = share + (place.name:find(library) and place.share or 0)
  end
  return share
end

return factor
