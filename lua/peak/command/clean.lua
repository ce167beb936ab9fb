-- make peak-clean: removes what peak put in the work folder and its annex, and the folder if peak made it.
local annex = require("peak.annex")
local files = require("peak.files")
local progress = require("peak.progress")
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
  annex.remove(folder)
  local left = {}
  for _, name in ipairs(files.list(folder)) do
    if work.CONTENTS[name] then
      files.remove(folder .. "/" .. name)
    elseif name ~= ".gitignore" then
      table.insert(left, name)
    end
  end
  if #left > 0 then
    -- The mark stays too, so that the folder can be used again.
    return progress.say("left in %s, since peak did not make them: %s", folder, table.concat(left, ", "))
  end
  -- The mark goes last, so that an interrupted removal can be finished.
  local lent = assert(files.read(folder .. "/.gitignore")):find(work.LENT, 1, true)
  os.remove(folder .. "/.gitignore")
  if lent then
    progress.say("left the empty folder %s, since peak did not make it", folder)
  else
    os.remove(folder)
  end
end
