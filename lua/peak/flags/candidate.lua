-- A candidate is what a search proposes and a fragment ships. Candidates are never changed in place.
-- A flag is shell text for the words that stand or fall together: "-O3", "-mllvm -x", "'-DA=b c'".
local tablex = require("pl.tablex")
local text = require("peak.text")

local candidate = {}

---@class peak.Candidate
---@field flags string[] go on every command
---@field files table<string, string[]> further flags, by source path
---@field profile? string names a folder of profile data
---@field objects? table<string, string> files that replace the objects of these sources; never shipped
---@field layout? integer which padding is linked in front of the code

---@class peak.Part one thing that a candidate could do without
---@field flag string
---@field files? string[] nil: on every command
---@field profile? string

local takes_value =
  tablex.makeset(text.split("-mllvm -Xclang -Xlinker -Xassembler -include -imacros -isystem -iquote -z -u -T -target"))

---Groups compiler arguments into flags.
---@param words string[]
---@return string[]
function candidate.group(words)
  local flags, i = {}, 1
  while i <= #words do
    local word, following = words[i], words[i + 1]
    local joined = following and (word == "--param" and word .. "=" or word:match("^%-[DUILl]$"))
    if joined then
      flags[#flags + 1], i = text.quote(joined .. following), i + 2
    elseif following and (takes_value[word] or word:match("^%-march=") and following == "-ffp-contract=off") then
      flags[#flags + 1], i = text.join({ word, following }), i + 2
    else
      flags[#flags + 1], i = text.quote(word), i + 1
    end
  end
  return flags
end

---@param flags string[]
---@return string[] # compiler arguments
function candidate.words(flags)
  return assert(text.split(table.concat(flags, " ")))
end

---@param flags? string[]
---@return peak.Candidate
function candidate.new(flags)
  return { flags = tablex.copy(flags or {}), files = {} }
end

---@param original peak.Candidate
---@return peak.Candidate
function candidate.copy(original)
  local copy = candidate.new(original.flags)
  copy.profile, copy.layout, copy.objects = original.profile, original.layout, original.objects
  for file, flags in pairs(original.files) do
    copy.files[file] = #flags > 0 and tablex.copy(flags) or nil
  end
  return copy
end

---@param original peak.Candidate
---@param flags string[]
---@param files? string[] nil: on every command
---@return peak.Candidate
function candidate.with(original, flags, files)
  local result = candidate.copy(original)
  for _, file in ipairs(files or { false }) do
    local list = file and (result.files[file] or {}) or result.flags
    for _, flag in ipairs(flags) do
      list[#list + 1] = not tablex.find(list, flag) and flag or nil
    end
    if file and #list > 0 then
      result.files[file] = list
    end
  end
  return result
end

---@param original peak.Candidate
---@return peak.Part[] # in a stable order; a flag on several files is one part
function candidate.parts(original)
  local parts, by_flag = {}, {}
  parts[1] = original.profile and { flag = "-fprofile-use", profile = original.profile } or nil
  for _, flag in ipairs(original.flags) do
    parts[#parts + 1] = { flag = flag }
  end
  for _, file in ipairs(text.keys(original.files)) do
    for _, flag in ipairs(original.files[file]) do
      if not by_flag[flag] then
        by_flag[flag] = { flag = flag, files = {} }
        parts[#parts + 1] = by_flag[flag]
      end
      table.insert(by_flag[flag].files, file)
    end
  end
  return parts
end

---@param original peak.Candidate
---@param parts peak.Part[]
---@return peak.Candidate
function candidate.without(original, parts)
  local result = candidate.copy(original)
  for _, part in ipairs(parts) do
    result.profile = not part.profile and result.profile or nil
    for _, file in ipairs(part.files or { false }) do
      local list = file and (result.files[file] or {}) or result.flags
      table.remove(list, tablex.find(list, part.flag) or #list + 1)
    end
  end
  return candidate.copy(result)
end

---@param subject peak.Candidate
---@return boolean
function candidate.is_empty(subject)
  return #subject.flags == 0 and next(subject.files) == nil and not subject.profile
end

---@param subject peak.Candidate
---@return boolean # whether all the code is compiled at link time
function candidate.links_whole(subject)
  return table.concat(subject.flags, " "):find("-flto", 1, true) ~= nil
end

---@param subject peak.Candidate
---@return string # equal for candidates that are built alike
function candidate.key(subject)
  local lines = { table.concat(subject.flags, " "), subject.profile or "", subject.layout or 0 }
  for _, file in ipairs(text.keys(subject.files)) do
    lines[#lines + 1] = file .. ": " .. table.concat(subject.files[file], " ")
  end
  for _, file in ipairs(text.keys(subject.objects or {})) do
    lines[#lines + 1] = file .. " = " .. subject.objects[file]
  end
  return table.concat(lines, "\n")
end

---@param part peak.Part
---@return string
function candidate.describe_part(part)
  local files = part.files or {}
  local where = #files > 3 and ("%d files"):format(#files) or table.concat(files, ", ")
  return part.files and ("%s (%s)"):format(part.flag, where) or part.flag
end

---@param subject peak.Candidate
---@return string
function candidate.describe(subject)
  local parts = tablex.imap(candidate.describe_part, candidate.parts(subject))
  return #parts > 0 and table.concat(parts, " ") or "the project's own flags"
end

---The form used in result.json.
---@param subject peak.Candidate
---@return string[] flags
---@return table<string, string[]> files
function candidate.to_json(subject)
  return candidate.words(subject.flags),
    setmetatable(tablex.map(candidate.words, subject.files), { __jsontype = "object" })
end

return candidate
