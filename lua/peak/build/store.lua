-- Keeps the linked programs of each variant, and holds them and the object cache under the disk cap.
-- Anything here can be built again, so the oldest entries are simply deleted.
local files = require("peak.files")
local progress = require("peak.progress")
local relocate = require("peak.project.relocate")
local stop = require("peak.stop")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")
local work_folder = require("peak.work")

local store = {}

---@class peak.Program
---@field id string equal for variants that load identical code and data
---@field code string digest of the instructions alone
---@field bytes integer loaded size

---@class peak.Room how many copies of the tree fit, and what they are for
---@field trees integer
---@field builds integer one each
---@field lanes integer two each
---@field jobs integer on other machines; two each

---@class peak.Store
---@field work string
---@field trees peak.Trees
---@field base peak.Tree
---@field products string[] paths of the files that make up a program
---@field limit number bytes that the programs and the cache may take
---@field room peak.Room
---@field baseline peak.Program
---@field used number an upper estimate, made exact when it passes the limit
---@field variant_bytes number the most that one build adds
---@field pinned table<string, boolean> programs about to be run
---@field sound table<string, boolean> programs that this run has stored or checked
local Store = {}
Store.__index = Store

---The snapshot, the baseline, one tree to build in and two to run in.
local FEWEST_TREES = 5
---Beyond this many pairs at once, they would share caches and memory bandwidth on most machines.
local MOST_LANES = 8
---Of the cap, at least this much is left to the cache and the programs.
local CACHE_SHARE = 0.25

---The default cap grows with the project, to half of the free space.
---@param needed number bytes
---@param settings peak.Settings
---@param folder string on the disk that holds the copies
---@return number
local function cap_for(needed, settings, folder)
  local space = assert(uv.fs_statfs(folder))
  if needed > settings.max_disk and (settings.max_disk_given or needed > space.bavail * space.bsize / 2) then
    stop.because("this project needs about %dM of work space. Raise PEAK_MAX_DISK.", math.ceil(needed / 2 ^ 20))
  end
  return math.max(needed, settings.max_disk)
end

---@param project peak.Project
---@param settings peak.Settings
---@param wanted {builds: integer, lanes: integer, jobs: integer, most: integer} most: trees, but for the jobs'
---@return peak.Store
function store.open(project, settings, wanted)
  local work, annex = project.trees.work, project.trees.annex
  local base_bytes, shared_bytes = files.size(project.trees:top(project.base))
  local snapshot_bytes = files.size(project.trees:top(project.trees.snapshot))
  local built_bytes = math.max(0, base_bytes - snapshot_bytes) -- a build may shrink files
  -- Optimised and instrumented code is larger than the baseline's.
  local variant_bytes = math.max(2 * built_bytes, 64 << 10)
  local tree_bytes = base_bytes + built_bytes + (64 << 10)
  local fixed = files.size(annex .. "/tools") + files.size(annex .. "/tmp")
  fixed = fixed + files.size(project.trees.duplicates.folder) + shared_bytes
  local per_tree = tree_bytes + variant_bytes
  local cap = cap_for((fixed + FEWEST_TREES * per_tree) / (1 - CACHE_SHARE), settings, annex)
  fixed = fixed + CACHE_SHARE * cap
  local lanes = math.min(MOST_LANES, wanted.lanes)
  local wanted_trees = math.min(2 + wanted.builds + 2 * lanes, wanted.most) + 2 * wanted.jobs
  local trees = math.max(FEWEST_TREES, math.min(wanted_trees, math.floor((cap - fixed) / per_tree)))
  -- Short of space, builds and jobs share what the lanes leave in proportion.
  local room = { trees = trees, lanes = math.min(lanes, math.max(1, (trees - 2) // 3)) }
  local spare = trees - 2 - 2 * room.lanes
  room.jobs = math.min(wanted.jobs, math.max(1, wanted.jobs * spare // (wanted.builds + 2 * wanted.jobs)))
  room.builds = math.max(1, math.min(wanted.builds, spare - 2 * room.jobs))
  if room.jobs < wanted.jobs then
    progress.note("there is space for %d of the %d rating jobs. Raise PEAK_MAX_DISK for more.", room.jobs, wanted.jobs)
  end
  return setmetatable({
    work = work,
    trees = project.trees,
    base = project.base,
    products = project.products,
    limit = cap - fixed - trees * tree_bytes,
    room = room,
    used = math.huge,
    variant_bytes = variant_bytes,
    pinned = {},
    sound = {},
  }, Store)
end

---@param id string
---@return string
function Store:folder(id)
  return self.work .. "/programs/" .. id
end

---@param tree peak.Tree
---@return peak.Program? # nil if the build did not make all the products
function Store:identify(tree)
  local images, codes, bytes, places = {}, {}, 0, tablex.copy(self.products)
  for i, product in ipairs(self.products) do
    -- As if it had been built in the baseline's copy, so that its own copy's path does not set it apart.
    if self.trees.located[product] and files.kind(tree.root .. "/" .. product) then
      places[i] = ("%s/relocated-%d"):format(tree.scratch, i)
      relocate.copy(tree.root .. "/" .. product, places[i], self.trees:top(self.base))
    end
  end
  for i, file in ipairs(tools.code(tree.root, places)) do
    if not file.digest then
      return nil
    end
    images[i], codes[i] = self.products[i] .. (file.image or file.digest), file.code or file.digest
    bytes = bytes + (file.bytes or uv.fs_stat(tree.root .. "/" .. self.products[i]).size)
  end
  return { id = text.digest(table.concat(images)), code = text.digest(table.concat(codes)), bytes = bytes }
end

---Keeps a program from being evicted until `unpin`. One that an earlier run left is checked first, lest its
---damage be blamed on its flags.
---@param id string
---@return boolean # whether it is there
function Store:pin(id)
  local folder = self:folder(id)
  self.pinned[id] = true
  self.sound[id] = self.sound[id] and files.kind(folder) ~= nil or work_folder.keep_if_sound(folder)
  return self.sound[id]
end

function Store:unpin()
  self.pinned = { [self.baseline.id] = true }
end

---@param tree peak.Tree
---@return peak.Program? # pinned
function Store:keep(tree)
  local program = self:identify(tree)
  if program and not self:pin(program.id) then
    local draft = tree.scratch .. "/program"
    files.make_folder(draft)
    for i, product in ipairs(self.products) do
      files.copy(tree.root .. "/" .. product, draft .. "/" .. i)
    end
    work_folder.seal(draft)
    files.rename(draft, self:folder(program.id))
    self.sound[program.id] = true
  end
  return program
end

---A fresh copy gets fresh physical pages, whose place in the caches would otherwise favour one side in every run.
---@param id string
---@param tree peak.Tree
---@return string[][] # arguments of `relocate.copy`, to put a program in place of the one in `tree`
function Store:copies(id, tree)
  local copies = {}
  for i, product in ipairs(self.products) do
    copies[i] = { self:folder(id) .. "/" .. i, tree.root .. "/" .. product }
    if self.trees.located[product] then
      table.insert(copies[i], self.trees:top(tree))
    end
  end
  return copies
end

---Frees enough for `builds` more builds.
---@param builds integer
function Store:make_room(builds)
  local needed = builds * self.variant_bytes
  self.used = self.used + needed
  if self.used <= self.limit then
    return
  end
  local entries = {}
  self.used = needed + (uv.fs_stat(self.work .. "/journal.jsonl") or { size = 0 }).size
  for _, folder in ipairs({ "/cache/", "/programs/" }) do
    for _, name in ipairs(files.list(self.work .. folder)) do
      local place = self.work .. folder .. name
      local stat = uv.fs_lstat(place)
      local bytes = stat.blocks * 512 + (stat.type == "directory" and files.size(place) or 0)
      entries[#entries + 1] = not self.pinned[name] and { path = place, bytes = bytes, age = -files.mtime(stat) } or nil
      self.used = self.used + bytes
    end
  end
  table.sort(entries, function(a, b)
    return a.age > b.age
  end)
  for _, entry in ipairs(self.used > self.limit and entries or {}) do
    if self.used > 0.8 * self.limit then
      files.remove(entry.path) -- half of a program fails its seal
      self.used = self.used - entry.bytes
    end
  end
end

return store
