-- Without a mount, a build writes its copy's own path into what it makes: run paths, libtool's
-- wrappers, __FILE__. Such a file would lead another copy back to the first, so it is rewritten on
-- its way there. All copies that exchange files have names of one length, which lets binaries be rewritten too.
local files = require("peak.files")
local uv = require("luv")

local relocate = {}

---@param content string
---@param top string the folder of one copy
---@return string # with that copy in the place of any other
function relocate.text(content, top)
  local folder, pieces, from = files.parent(top) .. "/", {}, 1
  local at = content:find(folder, 1, true)
  while at do
    if content:sub(at + #folder, at + #top):match("^%w+/$") then
      table.insert(pieces, content:sub(from, at - 1) .. top)
      from = at + #top
    end
    at = content:find(folder, at + #folder, true)
  end
  return table.concat(pieces) .. content:sub(from)
end

---@param file string or a link
---@param top string
---@return boolean # whether it names that copy, or one beside it
function relocate.is_needed(file, top)
  return (uv.fs_readlink(file) or files.read(file) or ""):find(files.parent(top) .. "/", 1, true) ~= nil
end

---Keeps the mode and the date, so that nothing is built again.
---@param from string
---@param to string may be `from`
---@param top? string the copy that it is for; nil: the file names none
function relocate.copy(from, to, top)
  if not top then
    return files.copy(from, to)
  end
  local stat, target = uv.fs_lstat(from), uv.fs_readlink(from)
  local content = relocate.text(target or assert(files.read(from)), top)
  os.remove(to)
  if target then
    uv.fs_symlink(content, to)
  else
    files.write(to, content)
    uv.fs_chmod(to, stat.mode)
    uv.fs_utime(to, files.mtime(stat), files.mtime(stat))
  end
end

return relocate
