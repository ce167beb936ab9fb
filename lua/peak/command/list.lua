-- make peak-list: the search space for this project and compiler, also saved as space.json.
local budgets = require("peak.tune.budget")
local files = require("peak.files")
local json = require("dkjson")
local space = require("peak.toolchain.space")
local tablex = require("pl.tablex")
local text = require("peak.text")

---@param settings peak.Settings
return function(settings)
  local budget = budgets.new(settings.budget, { unlimited = true })
  local builder = require("peak.tune.observe")(settings, budget)
  local searched, listed = space.of(settings, builder.compiler, builder.project), {}
  print(("%d factors for %s, on top of %s:"):format(#searched.factors, builder.compiler.banner, builder.compiler.level))
  for i, factor in ipairs(searched.factors) do
    print(("  %-58s %s"):format(factor.on.id .. (factor.off and " | " .. factor.off.id or ""), factor.about))
    local spelt =
      { on = { factor.on.id }, off = { factor.off and factor.off.id }, whole = factor.on.stage ~= "compile" or nil }
    spelt.lever = factor.lever and true
    listed[i] = tablex.merge(factor, spelt, true)
  end
  for _, factor in ipairs(searched.levers) do
    if not tablex.find(searched.factors, factor) then
      print(("%s also tries %s, which %s"):format(factor.lever, factor.on.id, factor.about))
    end
  end
  for _, name in ipairs(text.keys(searched.obstacles)) do
    print(("%s is not tried: %s"):format(name, searched.obstacles[name]))
  end
  for _, name in ipairs(text.keys(settings.sets)) do
    print(("peak-build-%s: %s"):format(name, table.concat(settings.sets[name], " ")))
  end
  files.write(builder.store.work .. "/space.json", json.encode({ factors = listed }, { indent = true }) .. "\n")
end
