-- Proposes the candidates that are worth thinking about. The large steps come together, as an expert would take them,
-- and are taken apart afterwards. Nothing is built here, and what is tried is for the loop to decide.
local candidate = require("peak.toolchain.candidate")
local fields = require("peak.search.field")
local tablex = require("pl.tablex")

local recipes = {}

---A longer candidate is only halved.
local MOST_PARTS_DROPPED_SINGLY = 12
---An older move that has not made it is left to the model of the rows.
local MOST_MOVES = 32

---@param subject peak.Candidate
---@return peak.Candidate # only its choice of a compiler, if it has one
function recipes.compiler_of(subject)
  return candidate.having(subject, "switches_compiler") or candidate.NONE
end

---@param choices peak.Choice[]
---@return peak.Choice[] # each for every command
local function unscoped(choices)
  return tablex.imap(function(made)
    return tablex.difference(made, { scope = true })
  end, choices)
end

---@param subject peak.Candidate
---@param choices peak.Choice[] of it
---@return peak.Candidate # with those on every command
function recipes.widened(subject, choices)
  return candidate.with(subject, unscoped(choices))
end

---Adds choices. Under link-time optimisation new ones go on every command, since the compiler does not inline between
---files whose options differ. So do the assembler's, since the link assembles all the code at once.
---@param subject peak.Candidate
---@param choices peak.Choice[]
---@return peak.Candidate
function recipes.with(subject, choices)
  local is_joined = candidate.having(subject, "relinks_whole")
  subject = candidate.with(subject, is_joined and unscoped(choices) or choices)
  local assembling = candidate.having(subject, "relinks_whole") and candidate.having(subject, "assembles")
  return assembling and recipes.widened(subject, assembling) or subject
end

---@param subject peak.Candidate
---@return peak.Candidate # without the choices that only modify others which it lacks
local function tidied(subject)
  if not candidate.having(subject, "needs_training") then
    subject = candidate.without(subject, candidate.having(subject, "trains_again") or {})
  end
  local confining = candidate.having(subject, "confines")
  local is_needed = not confining
    or tablex.find_if(subject, function(made)
      return not made.scope and (made.stage == "compile" or made.traits.needs_training or made.traits.relinks_whole)
    end)
  return is_needed and subject or candidate.without(subject, confining or {})
end

---@param machine peak.Machine
---@param subject peak.Candidate
---@return peak.Choice[] # the levels, link-time optimisation and the levers under its compiler, but no other compiler
local function large_steps(machine, subject)
  local space, steps = machine.space(subject), {}
  for _, offered in ipairs(tablex.insertvalues(tablex.copy(space.levels), space.levers)) do
    if not offered.on.traits.switches_compiler then
      table.insert(steps, offered.on)
    end
  end
  if #machine.project.sources > 1 then
    table.insert(steps, space.whole_program)
  end
  return steps
end

---@param field peak.Field
---@param compiler peak.Candidate
---@return peak.Choice[] # of each group of large steps, the one that is now believed best, if it pays
local function favourites(field, compiler)
  local best, gains, chosen, steps = {}, {}, {}, large_steps(field.machine, compiler)
  for _, made in ipairs(steps) do
    local gain = field.beliefs:mean(field:effects({ made }))
    if gain > (gains[made.group] or fields.PRICE) and not field.guard:objection(candidate.with(compiler, { made })) then
      best[made.group], gains[made.group] = made, gain
    end
  end
  for _, made in ipairs(steps) do
    if best[made.group] == made then
      table.insert(chosen, made)
    end
  end
  return chosen
end

---@param made peak.Choice
---@return boolean # false for the steps that a short budget may not hold
local function takes_one_build(made)
  return not (made.traits.needs_training or made.traits.relinks_whole)
end

---@alias peak.Offer fun(subject: peak.Candidate, parent: peak.Contender): peak.Contender

---Each half of its choices and each one of them taken out, taken off one scope, or put on every command.
---@param field peak.Field
---@param entry peak.Contender
---@param parts peak.Candidate[] of it
---@param offer peak.Offer
local function take_apart(field, entry, parts, offer)
  local subject, scopes = entry.subject, field.machine.division.scopes
  parts = tablex.filter(parts, function(part)
    return not part[1].traits.switches_compiler
  end)
  if #parts > 2 then
    offer(tablex.reduce(candidate.without, tablex.sub(parts, 1, #parts // 2), subject), entry)
    offer(tablex.reduce(candidate.without, tablex.sub(parts, #parts // 2 + 1), subject), entry)
  end
  offer(recipes.widened(subject, subject), entry)
  local is_joined = candidate.having(subject, "relinks_whole")
  for _, part in ipairs(#parts <= MOST_PARTS_DROPPED_SINGLY and parts or {}) do
    local rest, made = candidate.without(subject, part), part[1]
    offer(rest, entry)
    if made.stage == "compile" and not is_joined then
      offer(recipes.widened(subject, part), entry)
      -- A flag may help one file and hurt another.
      local may_split = #scopes > 1 and (made.traits.keeps_profile or not candidate.having(subject, "needs_training"))
      for _, spared in ipairs(may_split and scopes or {}) do
        local split = rest
        for _, scope in ipairs(scopes) do
          if scope ~= spared and (candidate.at(subject, scope.files[1], made.group) or {}).id == made.id then
            split = candidate.with(split, { made }, scope.files)
          end
        end
        offer(split, entry)
      end
    end
  end
end

---@param field peak.Field
---@return peak.Contender? # the one that would most surely lead if it were rid of the choices that only ride along
local function promising(field)
  local best, best_net = nil, field:mean(field.leader) - field.leader.price
  for _, entry in ipairs(field.measured) do
    local net = field:mean(entry) - field:hoped_price(entry)
    if net > best_net and entry ~= field.leader and field:is_sound(entry) then
      best, best_net = entry, net
    end
  end
  return best
end

---@class peak.Move choices that have paid somewhere, and so are worth adding to the leader
---@field choices peak.Choice[]
---@field compiler string? the key of the only one that they suit

---@param field peak.Field
---@param moves peak.Move[] the latest last
---@param wanting peak.Candidate[] the leader's parts that lack evidence
---@return string # it changes whenever `recipes.propose` would propose something else
---@return fun(): peak.Contender[] propose
function recipes.prepare(field, moves, wanting)
  local machine, leader, hopeful = field.machine, field.leader, promising(field)
  local experts, state = {}, { leader.key, hopeful and hopeful.key or "", #moves, #wanting, #field.guard.rejected }
  for _, switch in ipairs(tablex.insertvalues({ {} }, machine.space(candidate.NONE).levers)) do
    if not switch.on or switch.on.traits.switches_compiler then
      -- Probing a compiler's flags takes a while, so one of which little is expected is only offered by itself.
      local effects = field:effects({ switch.on })
      local is_hopeful = field.beliefs:mean(effects) + field.beliefs:deviation(effects) >= 0
      table.insert(
        experts,
        { compiler = { switch.on }, choices = is_hopeful and favourites(field, { switch.on }) or {} }
      )
      table.insert(state, candidate.key(experts[#experts].choices))
    end
  end

  return table.concat(state, "\0"),
    function()
      local entries, listed = {}, { [leader] = true }
      ---@type peak.Offer
      local function offer(subject, parent)
        local entry = field:entry(tidied(subject), parent)
        if not listed[entry] then
          entries[#entries + 1], listed[entry] = entry, true
        end
        return entry
      end
      for _, expert in ipairs(experts) do
        for _, confining in ipairs({ {}, machine.hot_set and { machine.hot_set } }) do
          local whole = field.guard:repair(recipes.with(candidate.with(expert.compiler, confining), expert.choices))
          local recipe = offer(whole, leader)
          offer(tablex.filter(whole, takes_one_build), recipe)
          for _, part in ipairs(recipe.parts) do
            if not part[1].traits.switches_compiler then
              offer(candidate.without(whole, part), recipe)
            end
          end
        end
        offer(expert.compiler, leader)
      end
      for _, made in ipairs(large_steps(machine, leader.subject)) do
        offer(recipes.with(leader.subject, { made }), leader)
        if machine.hot_set then
          offer(recipes.with(leader.subject, { made, machine.hot_set }), leader)
        end
      end
      -- Rows are rated without link-time optimisation, so they cannot show what these flags gain.
      for _, offered in
        ipairs(candidate.having(leader.subject, "relinks_whole") and machine.space(leader.subject).factors or {})
      do
        local traits = offered.on.traits
        if (traits.across_files or traits.under_lto) and machine.settings.search == "auto" then
          offer(recipes.with(leader.subject, { offered.on }), leader)
        end
      end
      for _, move in ipairs(tablex.sub(moves, math.max(1, #moves - MOST_MOVES + 1))) do
        if not move.compiler or move.compiler == candidate.key(recipes.compiler_of(leader.subject)) then
          local choices = machine.division.must_spread and unscoped(move.choices) or move.choices
          offer(recipes.with(leader.subject, choices), leader)
        end
      end
      take_apart(field, leader, leader.parts, offer)
      take_apart(field, leader, #wanting < #leader.parts and wanting or {}, offer)
      if hopeful then
        take_apart(field, hopeful, candidate.parts(candidate.without(hopeful.subject, leader.subject)), offer)
      end
      return entries
    end
end

---@param machine peak.Machine
---@param parsed peak.Candidate as a fragment holds it
---@return peak.Candidate # in the choices that are on offer here, as far as those can express it
function recipes.recognise(machine, parsed)
  local space, offered = machine.space(parsed), {}
  for _, made in ipairs(tablex.insertvalues(tablex.copy(space.factors), space.levers)) do
    offered[made.on.id], offered[(made.off or made.on).id] = made.on, made.off or made.on
  end
  return candidate.with(
    candidate.NONE,
    tablex.imap(function(made)
      return tablex.merge(offered[made.id] or made, { scope = made.scope }, true)
    end, parsed)
  )
end

return recipes
