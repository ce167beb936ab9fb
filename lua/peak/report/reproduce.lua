-- The shell command that makes a rejected flag fail again, for pasting where peak-tune was run.
local tablex = require("pl.tablex")
local text = require("peak.text")

local reproduce = {}

local PROFILE = require("peak.toolchain.choice").valued("profile").id
local ASIDE = "PEAK_WORK_DIR=.peak/again PEAK_WRITE=no"

---Flags are shell text inside a make variable inside a shell word.
---@param name string
---@param flags string[]
---@return string
local function assignment(name, flags)
  return name .. "=" .. text.quote((table.concat(flags, " "):gsub("%$", "$$")))
end

---@param make string the user's make command line without a goal, as shell text
---@param rejection {flags: string[], reason: string, candidate: peak.Spelt?}
---@return string
function reproduce.command(make, rejection)
  if rejection.candidate and rejection.candidate.profile and tablex.find(rejection.flags, PROFILE) then
    -- Only peak-tune trains a profile. In a folder of its own it cannot recall the failure from the
    -- journal. An idle macro keeps the catalogue out if no other flag is at fault.
    local others = tablex.filter(rejection.flags, function(flag)
      return flag ~= PROFILE
    end)
    local searched = assignment("PEAK_FLAGS", others[1] and others or { "-DPEAK_IDLE" })
    return ("%s peak-tune PEAK_ALLOW=pgo %s %s"):format(make, searched, ASIDE)
  elseif rejection.reason == "build_differs" then -- only a winner's build is compared
    return ("%s peak-tune %s %s"):format(make, assignment("PEAK_FLAGS", rejection.flags), ASIDE)
  end
  local set = assignment("PEAK_SET_bad", rejection.flags)
  if rejection.reason ~= "check_failed" then
    return ("%s peak-compare %s"):format(make, set)
  end
  -- Make expands PEAK_CHECK here, where its -f files are. The dot keeps the rule from becoming the
  -- default goal of a sub-make.
  local rule = [[.check: ; cd "$${BAD_TREE:?}" || exit; $(PEAK_CHECK)]]
  return ("BAD_TREE=$(%s -s peak-build-bad %s) %s PEAK_TUNED=no --eval='%s' .check"):format(make, set, make, rule)
end

return reproduce
