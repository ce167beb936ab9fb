-- Writes a result into the user's tree. Of a profile's folder, only the files that peak made are replaced.
local edition = require("peak.deliver.edition")
local files = require("peak.files")
local fragments = require("peak.deliver.fragment")
local path = require("pl.path")
local process = require("peak.process")
local profiles = require("peak.toolchain.profile")
local progress = require("peak.progress")
local tablex = require("pl.tablex")
local text = require("peak.text")
local uv = require("luv")

local DRAFT = (".%d.peak-draft"):format(uv.os_getpid())
---Under a lock: if file $1 still holds what stdin does, the draft $2 replaces it. Status 3 says that it does not.
local SWAP = [[[ "$(cat "$1" 2>/dev/null | cksum)" = "$(cksum)" ] || exit 3; sync "$2" && mv -f "$2" "$1"]]

---@param made peak.Edition
---@param drafts string[] gets the name of each file whose draft is begun
local function write_drafts(made, drafts)
  files.make_folder(files.parent(made.name))
  for place, from in pairs(made.profiles) do
    local own = tablex.makeset(profiles.own_files(place))
    files.make_folder(place)
    for _, file in ipairs(place ~= from and files.list(from) or {}) do
      -- The user's own settings for git stand.
      if own[file] or not (file:match("^%.git") and files.kind(place .. "/" .. file)) then
        table.insert(drafts, place .. "/" .. file)
        files.copy(from .. "/" .. file, drafts[#drafts] .. DRAFT)
      end
    end
  end
  files.write(made.name .. DRAFT, made.content)
end

---@param made peak.Edition
---@param own table<string, string[]> the files that peak had made in each profile's folder
---@param written table<string, any>
local function remove_unused(made, own, written)
  local top = fragments.profile_folder(made.name)
  for _, place in ipairs(text.keys(own)) do
    local is_shared = place == top and edition.has_neighbour(made.name)
    if made.profiles[place] ~= place and not is_shared then
      for _, file in ipairs(own[place]) do
        if not written[place .. "/" .. file] then
          os.remove(place .. "/" .. file)
        end
      end
      uv.fs_rmdir(place)
      if not made.profiles[place] then
        local format = "the profile in %s/ was removed, since the new flags use none; commit its removal too"
        progress.note(format, path.normpath(place))
      end
    end
  end
  uv.fs_rmdir(top)
end

---The old result stays until all of the new one is on the disk.
---@param made peak.Edition
---@param before peak.Fragment? what it was made to replace
---@return boolean # false, with nothing changed, if another run has written the file since
return function(made, before)
  local drafts, name = {}, made.name
  local _ <close> = setmetatable({}, {
    __close = function()
      for _, file in ipairs({ name, table.unpack(drafts) }) do
        os.remove(file .. DRAFT)
      end
    end,
  })
  local own = tablex.map(profiles.own_files, edition.folders(before))
  write_drafts(made, drafts)
  local argv = { "flock", files.parent(name), "sh", "-c", SWAP, "sh", "./" .. name, "./" .. name .. DRAFT }
  local swap = process.run(argv, { stdin = before and before.content or (files.read(name) or ""):match("^%s*") })
  if swap.status == 3 then
    return false
  elseif swap.status ~= 0 then
    files.fail(swap.stderr, "replace", name)
  end
  for _, file in ipairs(drafts) do
    files.rename(file .. DRAFT, file)
  end
  remove_unused(made, own, tablex.makeset(drafts))
  return true
end
