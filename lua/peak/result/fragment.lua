-- The fragment's header and variables: what a reviewer reads, and what peak reads back.
-- delivery.lua writes the lines that follow them.
local candidate = require("peak.flags.candidate")
local files = require("peak.files")
local pgo = require("peak.project.pgo")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")

local fragment = {}

local FORMAT = 1

---@class peak.Fragment
---@field content string
---@field candidate peak.Candidate without its profile
---@field profile string? the folder
---@field compiler string? as in the output of `cc -v`, up to the version digits that matter
---@field arch string?
---@field cpu string?
---@field speedup number?

---@param shell_text string
---@return string
function fragment.escape(shell_text)
  return (shell_text:gsub("%$", "$$"):gsub("(\\*)#", "%1%1\\#"))
end

---@param value string
---@return string
local function unescape(value)
  return (value:gsub("(\\*)%1\\#", "%1#"):gsub("%$%$", "$"))
end

---@param settings peak.Settings
---@return string
function fragment.profile_folder(settings)
  return files.parent(settings.fragment) .. "/" .. pgo.FOLDER
end

---A profile's format changes with the minor version; flags keep their meaning within a major one.
---@param compiler peak.Compiler
---@param with_profile boolean
---@return string
function fragment.compiler_name(compiler, with_profile)
  return ("%s version %s"):format(compiler.family, compiler.version:match(with_profile and "%d+%.?%d*" or "%d+"))
end

---@param committed peak.Fragment
---@param compiler peak.Compiler
---@return boolean
function fragment.fits(committed, compiler)
  return committed.compiler == fragment.compiler_name(compiler, committed.profile ~= nil)
    and committed.arch == compiler.arch
end

---@param settings peak.Settings
---@return peak.Fragment? # nil if there is none
function fragment.read(settings)
  local content = files.read(settings.fragment)
  if not content or not content:find("%S") then
    return nil
  end
  local values, unfolded = {}, content:gsub("\r\n", "\n"):gsub("\\\n", " ")
  for name, value in unfolded:gmatch("\n%s*peak_([^%s:=]+)%s*:?=([^\n]*)") do
    values[name] = unescape((" " .. value):gsub("([^\\])#.*", "%1"):match("^%s*(.-)%s*$"))
  end
  local format = tonumber(values.format or "")
  if not format then
    stop.because("%s was not written by peak, so it is left alone. Move it, or set PEAK_FRAGMENT.", settings.fragment)
  elseif format > FORMAT then
    stop.because(
      "%s was written by a newer peak (format %s). Upgrade peak, or delete the file.",
      settings.fragment,
      format
    )
  end
  local subject = candidate.new()
  for name, value in pairs(values) do
    local file = name:match("^flags%.(.+)$")
    if file or name == "flags" then
      local words = text.split((value:gsub("%$%((peak_native)%)", { peak_native = values.native or "" })))
      if not words then
        stop.because("peak_%s in %s has an open quote. Close it, or delete the file.", name, settings.fragment)
      end
      (file and subject.files or subject)[file or "flags"] = candidate.group(assert(words))
    end
  end
  return {
    content = content,
    candidate = candidate.copy(subject),
    profile = (values.profile or "") ~= "" and fragment.profile_folder(settings) or nil,
    compiler = values.compiler,
    arch = values.target,
    cpu = content:match("\n#%s+CPU%s+([^\r\n]*)"),
    speedup = tonumber(content:match("\n#%s+speed%-up%s+([%d.]+)") or ""),
  }
end

---@param label string
---@param value string
---@return string
local function comment(label, value)
  -- A line break would end the comment, and a last backslash would swallow the next line.
  return ("#   %-9s %s"):format(label, (value:gsub("%c+", " "):gsub("\\%s*$", "\\ .")))
end

---@param session peak.Session
---@param subject peak.Candidate
---@param confirmation peak.Confirmation?
---@return string[]
local function header(session, subject, confirmation)
  local lines = {
    "# Compiler flags tuned by peak. Commit this file; `make PEAK_TUNED=no` builds without them.",
    comment("compiler", session.compiler.banner),
    comment("CPU", require("peak.machine").cpu_model()),
  }
  for _, workload in ipairs(session.settings.workloads) do
    lines[#lines + 1] = comment(workload.reference and "reference" or "workload", workload.command)
  end
  local gain = confirmation and confirmation.gain
  local figures = gain
    and ("%.3f (95%% interval %.3f to %.3f) in %s, over the project's own flags"):format(
      math.exp(gain.mean),
      math.exp(gain.low),
      math.exp(gain.high),
      session.settings.objective
    )
  lines[#lines + 1] = comment("speed-up", figures or "none found: the project's own flags stand")
  local arch = candidate.key(subject):match("%-march=(%S+)")
  if arch then
    local needs = arch == "native" and "the instruction sets in peak_native" or arch
    lines[#lines + 1] = comment("requires", ("a CPU with %s; the program will not run on others"):format(needs))
  end
  return lines
end

---@param session peak.Session
---@param subject peak.Candidate
---@param confirmation peak.Confirmation?
---@param delivery string
---@return string
function fragment.render(session, subject, confirmation, delivery)
  local compiler, lines = session.compiler, header(session, subject, confirmation)
  ---@param name string
  ---@param value string
  local function assign(name, value)
    lines[#lines + 1] = (("peak_%s := %s"):format(name, value):gsub(" $", ""))
  end
  ---@param flags string[]
  ---@return string
  local function spell(flags)
    local words = tablex.imap(function(word)
      return word == "-march=native" and "$(peak_native)" or word
    end, candidate.words(flags))
    return (fragment.escape(text.join(compiler:resolve(words))):gsub("'%$%$%(peak_native%)'", "$(peak_native)"))
  end
  tablex.insertvalues(lines, { "", "ifndef _peak_read" })
  assign("format", tostring(FORMAT))
  assign("compiler", fragment.compiler_name(compiler, subject.profile ~= nil))
  assign("target", compiler.arch)
  if candidate.key(subject):find("-march=native", 1, true) then
    assign("native", text.join(compiler:native().words))
  end
  lines[#lines + 1] = ""
  assign("flags", spell(subject.flags))
  for _, file in ipairs(text.keys(subject.files)) do
    assign("flags." .. file, spell(subject.files[file]))
  end
  if subject.profile then
    assign("profile", subject.profile)
  end
  return table.concat(lines, "\n") .. "\n\n" .. delivery .. "endif\n"
end

return fragment
