-- make peak-report: one HTML page from the journal. It takes no lock and builds nothing, so it can
-- run beside peak-tune.
local files = require("peak.files")
local journal = require("peak.journal")
local page = require("peak.report.page")
local stop = require("peak.stop")
local timeline = require("peak.report.timeline")
local work = require("peak.work")

---@param settings peak.Settings
return function(settings)
  local folder = work.path(settings)
  local found = timeline.of(journal.latest(folder))
  if not found then
    stop.because(
      "there is nothing to report: %s records no run. Run `make peak-tune` first, or check PEAK_WORK_DIR.",
      folder
    )
  end
  files.replace(folder .. "/report.html", page.render(assert(found)))
  print(folder .. "/report.html")
end
