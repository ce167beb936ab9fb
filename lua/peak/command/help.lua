-- make peak-help: the manual in brief.
local settings = require("peak.tune.settings")

local USAGE = [[
peak tunes compiler flags. End your Makefile with

    PEAK_RUN = ./program input.txt
    -include path/to/peak.mk
    -include peak-flags.mk

then run `make peak-tune` and commit peak-flags.mk. A plain `make` builds with the tuned flags.

Targets
  peak-tune          search, confirm and write the fragment; run it again to resume
  peak-refresh       train the committed profile again, confirm it and write it; no search
  peak-verify        for CI: fail unless the committed flags arrive, keep the output and still pay
  peak-report        write report.html in the work folder, also from an unfinished run
  peak-build-<name>  build PEAK_SET_<name> in its own tree and print where
  peak-compare       rate every PEAK_SET_<name> against the project's own flags
  peak-sections      hot sections, and how each is rated
  peak-consistency   the rating error of each section by window size
  peak-list          the search space
  peak-clean         remove the work folder
  peak-help          this text

Settings, in the Makefile or on the command line (default)]]

return function()
  print(USAGE)
  for _, spec in ipairs(settings.specs) do
    local default = (spec.default or "") ~= "" and (" (%s)"):format(spec.default) or ""
    print(("  PEAK_%-13s %s%s"):format(spec[1] == "SET" and "SET_<name>" or spec[1], spec[3], default))
  end
end
