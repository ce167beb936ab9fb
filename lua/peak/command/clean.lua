-- make peak-clean: removes the work folder, if peak made it.
local files = require("peak.files")
local stop = require("peak.stop")
local work = require("peak.work")

---@param settings peak.Settings
return function(settings)
  local folder = work.path(settings)
  if not files.kind(folder) then
    return
  elseif not work.is_marked(folder) or files.within(require("luv").cwd(), folder) then
    stop.because("%s was not made by peak, so it is left alone. Check PEAK_WORK_DIR.", folder)
  end
  work.lock(folder)
  -- The mark goes last, so that an interrupted removal can be finished.
  for _, name in ipairs(files.list(folder)) do
    if name ~= ".gitignore" then
      files.remove(folder .. "/" .. name)
    end
  end
  files.remove(folder)
end
