-- A candidate is a sorted set of choices: what a search proposes and a fragment ships.
-- Candidates are never changed in place.
local choice = require("peak.toolchain.choice")
local tablex = require("pl.tablex")
local text = require("peak.text")

local candidate = {}

---@alias peak.Candidate peak.Choice[]

---The project's own flags.
---@type peak.Candidate
candidate.NONE = {}

---@param a peak.Choice
---@param b peak.Choice
---@return boolean
local function before(a, b)
  if a.scope ~= b.scope then
    return (a.scope or "") < (b.scope or "")
  end
  return a.order < b.order or (a.order == b.order and a.id < b.id)
end

---@param subject peak.Candidate
---@param file string?
---@param group string
---@return peak.Choice? # the one of that group that is in force for the file
function candidate.at(subject, file, group)
  local found
  for _, made in ipairs(subject) do
    found = made.group == group and (not made.scope or made.scope == file) and made or found
  end
  return found
end

---Adds choices, each in place of its group's at that scope.
---@param subject peak.Candidate
---@param choices peak.Choice[]
---@param files? string[] their scopes; their own unless given
---@return peak.Candidate
function candidate.with(subject, choices, files)
  for _, added in ipairs(choices) do
    for _, file in ipairs(files or { added.scope or false }) do
      subject = tablex.filter(subject, function(made)
        return made.group ~= added.group or (file and made.scope ~= file)
      end)
      if not file or (candidate.at(subject, nil, added.group) or {}).id ~= added.id then
        table.insert(subject, tablex.merge(added, { scope = file or nil }, true))
      end
    end
  end
  table.sort(subject, before)
  return subject
end

---@param subject peak.Candidate
---@param choices peak.Choice[]
---@return peak.Candidate
function candidate.without(subject, choices)
  local removed = {}
  for _, made in ipairs(choices) do
    removed[made.id .. "\0" .. (made.scope or "")] = true
  end
  return tablex.filter(subject, function(made)
    return not removed[made.id .. "\0" .. (made.scope or "")]
  end)
end

---@param subject peak.Candidate
---@param trait string
---@return peak.Candidate? # its choices with that trait; nil if there are none
function candidate.having(subject, trait)
  local found = tablex.filter(subject, function(made)
    return made.traits[trait]
  end)
  return found[1] and found
end

---@param subject peak.Candidate
---@param file string a source's path
---@return boolean # false if the candidate is confined to a hot set that lacks it
function candidate.reaches(subject, file)
  local hot = candidate.at(subject, nil, "hot")
  return not hot or ("," .. hot.value .. ","):find("," .. file .. ",", 1, true) ~= nil
end

---@param subject peak.Candidate
---@return string[] # of all its choices, whatever their scope
function candidate.words(subject)
  local words = {}
  for _, made in ipairs(subject) do
    tablex.insertvalues(words, made.words)
  end
  return words
end

---@param subject peak.Candidate
---@param layout integer
---@return peak.Candidate # with its code shifted
function candidate.padded(subject, layout)
  return candidate.with(subject, { choice.valued("layout", layout) })
end

---@param subject peak.Candidate
---@return peak.Candidate[] # what it could do without, in a stable order; a flag on several files is one part
function candidate.parts(subject)
  local parts, by_id = {}, {}
  for _, made in ipairs(subject) do
    local name = made.id .. (made.scope and " scoped" or "")
    if not by_id[name] then
      by_id[name] = {}
      table.insert(parts, by_id[name])
    end
    table.insert(by_id[name], made)
  end
  return parts
end

---@param part peak.Candidate
---@return string[]? # nil: every command
function candidate.files(part)
  return part[1].scope and tablex.imap(function(made)
    return made.scope
  end, part)
end

---@param subject peak.Candidate
---@return string # equal for candidates that are built alike
function candidate.key(subject)
  local lines = {}
  for i, made in ipairs(subject) do
    lines[i] = ("%s: %s %s"):format(made.scope or "", made.id, made.value or "")
  end
  return table.concat(lines, "\n")
end

---@class peak.Spelt a candidate as the journal and the fragment hold it
---@field flags string[] go on every command
---@field files table<string, string[]> further flags, by source
---@field hot? string the only sources that get the flags and the profile, with commas between
---@field compiler? string
---@field malloc? string
---@field profile? string
---@field layout? integer
---@field objects? table<string, string>

---@param subject peak.Candidate
---@param as_words? boolean compiler arguments, as result.json has them, in place of flags
---@return peak.Spelt
function candidate.spell(subject, as_words)
  local spelt = { flags = {}, files = setmetatable({}, { __jsontype = "object" }) }
  for _, made in ipairs(subject) do
    local items = as_words and made.words or { made.id }
    if made.field then
      spelt[made.field] = made.scope and tablex.merge(spelt[made.field] or {}, { [made.scope] = made.value }, true)
        or made.value
    elseif made.scope then
      spelt.files[made.scope] = tablex.insertvalues(spelt.files[made.scope] or {}, items)
    else
      tablex.insertvalues(spelt.flags, items)
    end
  end
  return spelt
end

---Flags keep their order, since a later one may overrule an earlier.
---@param spelt {flags: string[]?, files: table<string, string[]>?}|peak.Spelt
---@return peak.Candidate
function candidate.parse(spelt)
  local choices, order = {}, 0
  for _, scope in ipairs(tablex.insertvalues({ false }, text.keys(spelt.files or {}))) do
    for _, flag in ipairs(scope and spelt.files[scope] or spelt.flags or {}) do
      order = order + 1
      table.insert(choices, choice.flag(flag, { order = order, scope = scope or nil, group = flag .. order }))
    end
  end
  for file, object in pairs(spelt.objects or {}) do
    table.insert(choices, choice.valued("objects", object, file))
  end
  for _, field in ipairs({ "hot", "compiler", "malloc", "profile", "layout" }) do
    if spelt[field] then
      table.insert(choices, choice.valued(field, spelt[field]))
    end
  end
  table.sort(choices, before)
  return choices
end

---@param flag string
---@param files string[]?
---@return string
function candidate.label(flag, files)
  return files and ("%s (%s)"):format(flag, #files > 3 and #files .. " files" or table.concat(files, ", ")) or flag
end

---@param subject peak.Candidate
---@return string
function candidate.describe(subject)
  local labels = tablex.imap(function(part)
    return candidate.label(part[1].id, candidate.files(part))
  end, candidate.parts(subject))
  return labels[1] and table.concat(labels, " ") or "the project's own flags"
end

return candidate
