-- Writes a fragment: a header for the reviewer, the flags as plain variables, and the mechanism.
local candidate = require("peak.toolchain.candidate")
local commands = require("peak.toolchain.commands")
local files = require("peak.files")
local levers = require("peak.toolchain.levers")
local lines = require("peak.deliver.lines")
local machine = require("peak.machine")
local options = require("peak.toolchain.options")
local profiles = require("peak.toolchain.profile")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local fragment = {}

fragment.FORMAT = 2

local OPENING = "# Compiler flags tuned by peak. Commit this file; `make PEAK_TUNED=no` builds without them."
---Starts the further lines of one entry in the header.
local CONTINUED = "#" .. (" "):rep(13)

---@param name string the fragment's
---@param tag? string a block's
---@return string
function fragment.profile_folder(name, tag)
  return files.parent(name) .. "/" .. profiles.FOLDER .. (tag or ""):gsub("@", "/")
end

---Tells whether the mechanism has been edited. Comments and spacing do not count.
---@param mechanism string
---@return string
function fragment.checksum(mechanism)
  return text.digest((("\n" .. mechanism):gsub("\n%s*#[^\n]*", ""):gsub("%s+", ""))):sub(1, 8)
end

---@param name string
---@param content string
---@param pattern string finds the number
---@return integer? # nil if the file is empty
function fragment.format_of(name, content, pattern)
  local format = math.tointeger(tonumber(("\n" .. content):match(pattern)))
  if not format and content:find("%S") then
    stop.because("%s was not written by peak, so it is left alone. Move it, or set PEAK_FRAGMENT.", name)
  elseif format and format > fragment.FORMAT then
    stop.because("%s was written by a newer peak (format %d). Upgrade peak, or delete the file.", name, format)
  end
  return format
end

---@param name string
---@param content string
---@param mechanism string
function fragment.need_unedited(name, content, mechanism)
  local recorded = content:match("%(checksum (%x+)%)")
  if recorded and recorded ~= fragment.checksum(mechanism) then
    stop.because(
      "the lines of %s that deliver the flags were edited, and peak cannot read that back. Undo the edit, or delete "
        .. "the line that holds the checksum to let `make peak-tune` replace them.",
      name
    )
  end
end

---@param content string the file's, or a block's header
---@param format integer
---@param subject peak.Candidate
---@param compiler string
---@return peak.Fragment # with what its header says, and no profile
function fragment.found(content, format, subject, compiler)
  local allow = content:match("\n#%s+levers%s+([^\r\n]*)")
  local settings = content:gsub("%s*\n" .. CONTINUED, " "):match("\n#%s+settings%s+([^\r\n]*[^%s])")
  return {
    content = content,
    format = format,
    tag = "",
    candidate = subject,
    compiler = compiler,
    cpu = content:match("\n#%s+CPU%s+([^\r\n]*[^%s])"),
    speedup = tonumber(content:match("\n#%s+speed%-up%s+([%d.]+)") or ""),
    settings = settings and { settings },
    allow = allow and text.split(allow),
  }
end

---@class peak.Claim what the header says besides the compiler and CPU
---@field workloads peak.Workload[]
---@field objective string
---@field gain peak.Estimate?
---@field reference peak.Estimate? the gain on the reference workloads
---@field settings string[]? those that made the result
---@field allow string[]? the levers that were open

---@param gain peak.Estimate
---@return string
local function speedup(gain)
  return ("%.3f (95%% interval %.3f to %.3f)"):format(math.exp(gain.mean), math.exp(gain.low), math.exp(gain.high))
end

---@param opening string its first line
---@param compiler peak.Compiler
---@param subject peak.Candidate
---@param claim peak.Claim
---@return string[] # comments, for any build system
function fragment.header(opening, compiler, subject, claim)
  local result = { opening }
  ---@param label string
  ---@param value string
  local function comment(label, value)
    local words = {}
    -- A line break would end the comment, and a last backslash would swallow the next line.
    for word in value:gmatch("[^%s%c]" .. ("[^%s%c]?"):rep(99)) do
      words[#words + 1] = word:gsub("\\$", "\\ .")
    end
    tablex.insertvalues(result, lines.pack(words, ("#   %-9s %%s"):format(label), CONTINUED .. "%s"))
  end
  comment("compiler", compiler.banner)
  comment("CPU", machine.cpu_model())
  for _, workload in ipairs(claim.workloads) do
    comment(workload.reference and "reference" or "workload", workload.command)
  end
  if not claim.gain then
    comment("speed-up", #subject == 0 and "none found: the project's own flags stand" or "not measured")
  else
    comment("speed-up", ("%s in %s, over the project's own flags"):format(speedup(claim.gain), claim.objective))
    if claim.objective ~= "size" then
      local unchecked = "known for the training input only, since PEAK_REF was not set"
      comment("", claim.reference and speedup(claim.reference) .. " on the reference input" or unchecked)
    end
  end
  if claim.settings and claim.settings[1] then
    comment("settings", table.concat(claim.settings, " "))
  end
  if claim.allow and claim.allow[1] then
    comment("levers", table.concat(claim.allow, " "))
  end
  for _, requirement in ipairs(levers.answers("requires", subject)) do
    comment("requires", requirement)
  end
  return result
end

---@param name string
---@param words string[] make text
---@return string[]
local function assignment(name, words)
  return lines.pack(words, ("peak_%s := %%s"):format(name), ("peak_%s += %%s"):format(name))
end

---@param compiler peak.Compiler
---@param words string[] compiler arguments
---@param tag string
---@return string[] # make text
local function spell(compiler, words, tag)
  return tablex.imap(function(flag)
    return flag == "'\0'" and ("$(peak_native%s)"):format(tag) or lines.escape(flag)
  end, options.group(compiler:resolve(words, "\0")))
end

---Files with equal flags share a line, as far as it has room.
---@param compiler peak.Compiler
---@param by_file table<string, string[]>
---@param tag string
---@return string[]
local function file_lines(compiler, by_file, tag)
  local groups, open, result = {}, {}, {}
  for _, file in ipairs(text.keys(by_file)) do
    local words = spell(compiler, by_file[file], tag)
    local flags = table.concat(words, " ")
    local group = open[flags]
    if group and #("peak_flags%s.%s,%s := %s"):format(tag, group.names, file, flags) <= lines.WIDTH then
      group.names = group.names .. "," .. file
    else
      open[flags] = { names = file, words = words }
      groups[#groups + 1] = open[flags]
    end
  end
  for _, group in ipairs(groups) do
    tablex.insertvalues(result, assignment("flags" .. tag .. "." .. group.names, group.words))
  end
  return result
end

---@param compiler peak.Compiler
---@param subject peak.Candidate
---@param placing peak.Placing
---@return string[]
local function assignments(compiler, subject, placing)
  local spelt, tag = candidate.spell(subject, true), placing.tag
  local result = { ("peak_compiler%s := %s"):format(tag, compiler:identity(spelt.profile ~= nil)) }
  if placing.switch then
    tablex.insertvalues(result, assignment("switch" .. tag, { placing.switch, commands.cxx_of(placing.switch) }))
  end
  local flags = assignment("flags" .. tag, spell(compiler, spelt.flags, tag))
  tablex.insertvalues(flags, file_lines(compiler, spelt.files, tag))
  if table.concat(flags):find("$(peak_native", 1, true) then
    tablex.insertvalues(result, assignment("native" .. tag, compiler:native().words))
  end
  tablex.insertvalues(result, flags)
  for _, field in ipairs({ "malloc", "profile" }) do
    if spelt[field] then
      tablex.insertvalues(result, assignment(field .. tag, { spelt[field] }))
    end
  end
  return result
end

---@param compiler peak.Compiler the one in force
---@param subject peak.Candidate
---@param claim peak.Claim
---@param mechanism string
---@param placing? peak.Placing
---@return string
function fragment.render(compiler, subject, claim, mechanism, placing)
  placing = placing or { tag = "", others = {} }
  local own = { header = tablex.sub(fragment.header("", compiler, subject, claim), 2) }
  own.lines = assignments(compiler, subject, placing)
  local by_tag, result = { [placing.tag] = own }, { OPENING }
  for _, block in ipairs(placing.others) do
    by_tag[block.tag] =
      { header = block.header, lines = { ("peak_compiler%s := %s"):format(block.tag, block.compiler) } }
    for _, line in ipairs(block.lines) do
      table.insert(by_tag[block.tag].lines, line.text)
    end
  end
  for i, tag in ipairs(text.keys(by_tag)) do
    if i > 1 then
      table.insert(result, "#")
    end
    tablex.insertvalues(result, by_tag[tag].header)
    if i == 1 then
      table.insert(result, "peak_format := " .. fragment.FORMAT)
    end
    tablex.insertvalues(result, by_tag[tag].lines)
  end
  local divide = "#\n# You may edit the flags above. The rest delivers them, and needs nothing of peak (checksum %s)."
  return table.concat(tablex.insertvalues(result, { divide:format(fragment.checksum(mechanism)), mechanism, "" }), "\n")
end

return fragment
