-- The compiler's warnings that a candidate brings, beyond those of the plain build.
local candidate = require("peak.toolchain.candidate")
local tablex = require("pl.tablex")

local warnings = {}

---With these, the link says that files disagree on a type, and that it may optimise on either's word.
local MISMATCHES = { ["-Wodr"] = true, ["-Wlto-type-mismatch"] = true }
local MOST_BYTES = 200

---@class peak.Warning
---@field line string as the compiler printed it
---@field option string? that controls it
---@field place string equal for one warning, however inlining words or repeats it

---@param commands {messages: string?}[]
---@return peak.Warning[]
local function read(commands)
  local found = {}
  for _, command in ipairs(commands) do
    local heading = ""
    for line in (command.messages or ""):gsub("\27%[[%d;]*[mK]", ""):gsub("\27%]8;;[^\7]*\7", ""):gmatch("[^\r\n]+") do
      local where, what = line:match("^(%S.-): warning: (.*)")
      if line:match("^Warning: ") then -- gfortran gives the place some lines before
        where, what, line = heading, line:sub(#"Warning: " + 1), heading .. ": " .. line
      elseif line:match("^warning: ") then
        where, what = "", line:sub(#"warning: " + 1)
      end
      heading = line:match("^(%S+:%d+:%d+):$") or heading
      if what then
        local option = what:match("%[(%-W[%w+-]+)=?[^]]*%]$")
        -- A linker names its inputs, which under link-time optimisation may be copies in another folder.
        local place = (where:match("([^/]*:%d+):%d+$") or "") .. " " .. (option or what:gsub("%S*/", ""))
        table.insert(found, { line = line:sub(1, MOST_BYTES), option = option, place = place })
      end
    end
  end
  return found
end

---@param plain {messages: string?}[] the commands of the plain build
---@param tuned {messages: string?}[]
---@return peak.Warning[] # each once
function warnings.new(plain, tuned)
  local all, seen, new = read(tuned), {}, {}
  for _, warning in ipairs(all[1] and read(plain) or {}) do
    seen[warning.place] = true
  end
  for _, warning in ipairs(all) do
    if not seen[warning.place] then
      table.insert(new, warning)
    end
    seen[warning.place] = true
  end
  return new
end

---@param list peak.Warning[]
---@return peak.Warning[][] # those that one option controls together, in the order of each kind's first
function warnings.by_kind(list)
  local kinds, by_option = {}, {}
  for _, warning in ipairs(list) do
    local name = warning.option or warning.place
    if not by_option[name] then
      by_option[name] = {}
      table.insert(kinds, by_option[name])
    end
    table.insert(by_option[name], warning)
  end
  return kinds
end

---@param subject peak.Candidate
---@return string? # the id of its link-time optimisation, unless it has a flag that could give a type another shape
local function only_suspect(subject)
  local joining = candidate.having(subject, "relinks_whole")
  local has_flag = tablex.find_if(subject, function(made)
    return made.stage == "compile" and not made.traits.level and not made.traits.relinks_whole
  end)
  return joining and not has_flag and joining[1].id or nil
end

---@param plain {messages: string?}[]
---@param tuned {messages: string?}[]
---@param subject peak.Candidate that they were built with
---@return peak.Build? # a failure, for the first new warning that forbids link-time optimisation
function warnings.mismatch(plain, tuned, subject)
  for _, warning in ipairs(warnings.new(plain, tuned)) do
    if MISMATCHES[warning.option] then
      local detail = "files disagree on a type, so the code may be misoptimised: " .. warning.line
      return { status = "build_differs", detail = detail, culprit = only_suspect(subject) }
    end
  end
end

return warnings
