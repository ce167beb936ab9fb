-- What a training run counted, by source and by function, and the text in which that is committed. The head of
-- apply/common.sh describes that text, and gcov.lua the kinds of counter.
local path = require("pl.path")
local tablex = require("pl.tablex")
local text = require("peak.text")

local counts = {}

---A function is hot from this share of all that was counted, or if it is among the few that make up the first half.
local HOT_SHARE = 0.01
---In the place of a control flow, says that some compile of the source lacks the function.
local ABSENT = "-"

---@class peak.Counted a function
---@field name string its symbol
---@field flow string the checksum of its control flow
---@field total number of its counts; 0 if it never ran
---@field counters table<string, integer[]>? GCC: by kind
---@field calls table<string, integer>[]? GCC: at each indirect call, how often each target was called; "" is any
---@field value_sites integer? GCC: the number of places at which it recorded values, which are not kept

---@class peak.CountedSource one compile of a source
---@field source string
---@field functions peak.Counted[] all that it defines
---@field summary integer[]? GCC, if it ran: the number of runs and the sum of their largest counts
---@field inlining string? GCC: the size up to which it inlined functions before it counted
---@field twin peak.Counted[]? GCC: its functions as they would be with -fPIC turned the other way

---@class peak.SourceCounts
---@field name string
---@field units peak.CountedSource[]
---@field functions peak.Counted[] those that ran
---@field hot table<string, string[]> the control flows that each hot function has in the units
---@field summary integer[]?
---@field inlining string?

---@param counted peak.Counted
---@return string # the same for as long as the compiler would apply the counts
function counts.key(counted)
  return counted.name .. " " .. counted.flow
end

---@param sum table<any, integer>
---@param more table<any, integer>
local function add_each(sum, more)
  for key, count in pairs(more) do
    sum[key] = (sum[key] or 0) + count
  end
end

---@param sum peak.Counted
---@param more peak.Counted the same function, in another object
local function add(sum, more)
  if not more.counters then
    return -- Clang counts a function once, whichever objects hold it
  end
  sum.total = sum.total + more.total
  for kind, values in pairs(more.counters) do
    if kind ~= "order" and #values == #(sum.counters[kind] or {}) then
      add_each(sum.counters[kind], values)
    end
  end
  if #more.calls == #sum.calls then
    for i, targets in ipairs(more.calls) do
      add_each(sum.calls[i], targets)
    end
  end
end

---@param units peak.CountedSource[] of one source
---@return peak.SourceCounts
local function join(units)
  local source, by_key = { name = units[1].source, units = units, functions = {}, hot = {} }, {}
  for _, unit in ipairs(units) do
    if unit.summary and (not source.summary or unit.summary[2] > source.summary[2]) then
      source.summary, source.inlining = unit.summary, unit.inlining
    end
    for _, counted in ipairs(unit.functions) do
      local key = counts.key(counted)
      if counted.total > 0 and by_key[key] then
        add(by_key[key], counted)
      elseif counted.total > 0 then
        by_key[key] = tablex.deepcopy(counted)
      end
    end
  end
  for i, key in ipairs(text.keys(by_key)) do
    source.functions[i] = by_key[key]
  end
  return source
end

---@param sources peak.SourceCounts[]
---@return number # the total from which a function is hot
local function least_hot(sources)
  local totals, seen, all = {}, {}, 0
  for _, source in ipairs(sources) do
    for _, counted in ipairs(source.functions) do
      if counted.counters or not seen[counts.key(counted)] then
        table.insert(totals, counted.total)
        all, seen[counts.key(counted)] = all + counted.total, true
      end
    end
  end
  table.sort(totals)
  local sum, least = 0, math.huge
  while sum < all / 2 do
    least = table.remove(totals)
    sum = sum + least
  end
  return math.min(least, HOT_SHARE * all)
end

---@param source peak.SourceCounts
---@param name string a function's
---@return string[] # what a build finds of it when nothing has changed
local function flows_of(source, name)
  local flows = {}
  for _, unit in ipairs(source.units) do
    local found = false
    for _, counted in ipairs(tablex.insertvalues(tablex.copy(unit.functions), unit.twin or {})) do
      -- Clang's check sees only the functions that have counts.
      if counted.name == name and (counted.counters or counted.total > 0) then
        flows[counted.flow], found = true, true
      end
    end
    flows[ABSENT] = flows[ABSENT] or not found or nil
  end
  return text.keys(flows)
end

---@param units peak.CountedSource[]
---@return peak.SourceCounts[] # the sources in which something ran
function counts.by_source(units)
  local grouped, sources = {}, {}
  for _, unit in ipairs(units) do
    grouped[unit.source] = grouped[unit.source] or {}
    table.insert(grouped[unit.source], unit)
  end
  for _, name in ipairs(text.keys(grouped)) do
    local source = join(grouped[name])
    if source.functions[1] then
      table.insert(sources, source)
    end
  end
  local least = least_hot(sources)
  for _, source in ipairs(sources) do
    for _, counted in ipairs(source.functions) do
      if counted.total >= least and not counted.name:match("^%d") then
        source.hot[counted.name] = flows_of(source, counted.name)
      end
    end
  end
  return sources
end

---@param source peak.SourceCounts
---@return string[] # its hot functions that have no counts in one of their forms
function counts.partly_counted(source)
  local counted, names = tablex.makeset(tablex.imap(counts.key, source.functions)), {}
  for name, flows in pairs(source.hot) do
    for _, flow in ipairs(flows) do
      names[name] = names[name] or (flow ~= ABSENT and not counted[name .. " " .. flow]) or nil
    end
  end
  return text.keys(names)
end

---Adds the forms of functions that only a second training has counted.
---@param sources peak.SourceCounts[]
---@param second peak.SourceCounts[]
function counts.complete(sources, second)
  local by_name = {}
  for _, source in ipairs(second) do
    by_name[source.name] = source.functions
  end
  for _, source in ipairs(sources) do
    local present = tablex.makeset(tablex.imap(counts.key, source.functions))
    for _, counted in ipairs(by_name[source.name] or {}) do
      if not present[counts.key(counted)] then
        table.insert(source.functions, counted)
      end
    end
  end
end

---@param calls table<string, integer>[]
---@return (string|integer)[] # for each call: its count, the number of targets, and each target with its count
local function spell_calls(calls)
  local words = {}
  for _, site in ipairs(calls) do
    local targets = tablex.sub(text.keys(site), 2) -- the first is ""
    tablex.insertvalues(words, { site[""], #targets })
    for _, target in ipairs(targets) do
      tablex.insertvalues(words, { target, site[target] })
    end
  end
  return words
end

---A source without counts gets an empty section if it could be taken for a namesake that has some.
---@param sources peak.SourceCounts[]
---@param others string[] the paths of the project's sources
---@return string
function counts.spell(sources, others)
  local lines = {}
  ---@param keyword string
  ---@param words (string|integer)[]
  local function line(keyword, words)
    table.insert(lines, keyword .. (words[1] and " " or "") .. table.concat(words, " ") .. "\n")
  end
  local listed, file_names = {}, {}
  for _, source in ipairs(sources) do
    listed[source.name], file_names[path.basename(source.name)] = true, true
    line("source", { source.name })
    if source.summary then
      line("summary", source.summary)
    end
    if source.inlining then
      line("inlining", { source.inlining })
    end
    for _, name in ipairs(text.keys(source.hot)) do
      line("hot " .. name, source.hot[name])
    end
    for _, counted in ipairs(source.functions) do
      line("function", { counts.key(counted), ("%.0f"):format(counted.total) })
      for _, kind in ipairs(text.keys(counted.counters or {})) do
        line(kind, counted.counters[kind])
      end
      if counted.calls then
        line("values", { counted.value_sites })
        line("calls", spell_calls(counted.calls))
      end
    end
  end
  for _, name in ipairs(others) do
    if file_names[path.basename(name)] and not listed[name] then
      line("source", { name })
    end
  end
  return table.concat(lines)
end

---@param spelt string
---@return {key: string, name: string, flow: string, total: number}[] # those that ran; a key outlasts a new folder
function counts.functions(spelt)
  local found, source = {}, ""
  for line in spelt:gmatch("[^\r\n]+") do
    source = line:match("^source (.*)") or source
    local name, flow, total = line:match("^function (%S+) (%d+) (%d+)$")
    if name then
      local key = ("%s %s %s"):format(path.basename(source), name, flow)
      table.insert(found, { key = key, name = name, flow = flow, total = tonumber(total) })
    end
  end
  return found
end

---@param kept table<string, true> the keys, or only the control flows, that an older profile has
---@param fresh string counted on the sources as they are now
---@return number # the share of what runs now for which the older one has nothing
function counts.lost_share(kept, fresh)
  local lost, total = 0, 0
  for _, counted in ipairs(counts.functions(fresh)) do
    total = total + counted.total
    if not (kept[counted.key] or kept[counted.flow]) then
      lost = lost + counted.total
    end
  end
  return lost / math.max(1, total)
end

return counts
