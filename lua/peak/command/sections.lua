-- make peak-sections: the hot sections, the rating method chosen for each, and why.
local budgets = require("peak.tune.budget")
local consultant = require("peak.rate.section.consultant")

---@param section peak.Section
local function explain(section)
  local findings = section.findings
  if not findings then
    print("    " .. section.why)
    return
  end
  print(("    CBR %s: %s"):format(findings.contexts and "applies" or "does not apply", findings.cbr))
  for _, context in ipairs(findings.contexts or {}) do
    print(("      %3.0f%%  %s"):format(100 * context.share, context.label))
  end
  print(("    MBR %s: %s"):format(findings.averages and "applies" or "does not apply", findings.mbr))
  print("    RBR applies to the calls that make no system call")
end

---@param settings peak.Settings
return function(settings)
  require("peak.tune.settings").need_workload(settings)
  local budget = budgets.new(settings.budget, { unlimited = true })
  local builder = require("peak.tune.observe")(settings, budget)
  local _, runner, heat, journal = require("peak.tune.calibrate").all("sections", settings, builder, budget)
  local consultation = consultant.consult(builder, runner, heat, journal, true)
  for _, section in ipairs(consultation.listed) do
    print(("%s (%s): %s"):format(section.name, section.file, (section.methods[1] or "whl"):upper()))
    local format = "    %.0f%% of %s, %d calls of %.1f us"
    print(format:format(100 * section.share, section.workload, section.calls, section.mean_ns / 1000))
    if section.findings or section.why then
      explain(section)
    end
  end
  print(
    consultation.why and ("peak-tune rates by whole runs (WHL): %s."):format(consultation.why)
      or "peak-tune rates by sections."
  )
end
