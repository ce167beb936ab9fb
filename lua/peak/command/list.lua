-- make peak-list: the search space for this project and compiler, also saved as space.json.
local files = require("peak.files")
local json = require("dkjson")
local sessions = require("peak.session")
local space = require("peak.flags.space")
local text = require("peak.text")

---@param settings peak.Settings
return function(settings)
  local session = sessions.open(settings, false)
  local searched = space.of(settings, session.compiler)
  print(("%d factors for %s, on top of %s:"):format(#searched.factors, session.compiler.banner, session.compiler.level))
  for _, factor in ipairs(searched.factors) do
    print(("  %-58s %s"):format(factor.on[1] .. (factor.off[1] and " | " .. factor.off[1] or ""), factor.about))
  end
  for _, note in ipairs(searched.notes) do
    print(note)
  end
  for _, name in ipairs(text.keys(settings.sets)) do
    print(("peak-build-%s: %s"):format(name, table.concat(settings.sets[name], " ")))
  end
  files.write(session.work .. "/space.json", json.encode({ factors = searched.factors }, { indent = true }) .. "\n")
end
