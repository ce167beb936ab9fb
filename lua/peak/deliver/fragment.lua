-- What the results for all build systems share: the format's number, the header for the reviewer, and the checksum.
local candidate = require("peak.toolchain.candidate")
local files = require("peak.files")
local levers = require("peak.toolchain.levers")
local lines = require("peak.deliver.lines")
local machine = require("peak.machine")
local profiles = require("peak.toolchain.profile")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local fragment = {}

fragment.FORMAT = 3

---Parts the choices from the hook.
local DIVIDE = "#\n# You may edit the choices above. The rest is the same in every project, and needs nothing of peak "
  .. "(checksum %s).\n"
---Starts the further lines of one entry in the header.
local CONTINUED = "#" .. (" "):rep(13)

---@param name string the fragment's
---@param subfolder? string
---@return string
function fragment.profile_folder(name, subfolder)
  return files.parent(name) .. "/" .. profiles.FOLDER .. (subfolder and "/" .. subfolder or "")
end

---Tells whether the mechanism has been edited. Comments and spacing do not count.
---@param mechanism string
---@return string
function fragment.checksum(mechanism)
  local code = ("\n" .. mechanism):gsub("\n%s*#[^\n]*", ""):gsub("\\%s*\n", "")
  return text.digest((code:gsub("%s+", ""))):sub(1, 8)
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
---@field environment string[]? the names of the variables whose flags were in the baseline's commands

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
    comment(workload.reference and "reference" or "workload", workload.typed)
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
  if claim.environment and claim.environment[1] then
    comment("baseline", ("built with %s from the environment"):format(table.concat(claim.environment, " and ")))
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
  for _, caution in ipairs(levers.answers("caution", subject)) do
    comment("note", caution)
  end
  local findings = compiler.project.findings[candidate.key(subject)]
  if findings and findings.libraries[1] then
    comment("requires", table.concat(findings.libraries, " and ") .. " at run time, unlike the project's own build")
  end
  return result
end

---@param choices string[] lines, the header among them
---@param hook string
---@return string # the whole file
function fragment.join(choices, hook)
  return table.concat(choices, "\n") .. "\n" .. DIVIDE:format(fragment.checksum(hook)) .. hook
end

return fragment
