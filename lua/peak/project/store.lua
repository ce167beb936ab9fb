-- Keeps the linked programs of each variant, and holds them and the object cache under the disk cap.
-- Anything here can be built again, so the oldest entries are simply deleted.
local files = require("peak.files")
local stop = require("peak.stop")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")
local work_folder = require("peak.work")

local store = {}

---@class peak.Program
---@field id string equal for variants that load identical code and data
---@field code string digest of the instructions alone
---@field bytes integer loaded size

---@class peak.Store
---@field work string
---@field products string[] paths of the files that make up a program
---@field limit number bytes that the programs and the cache may take
---@field trees integer copies of the tree that fit beside them
---@field used number an upper estimate, made exact when it passes the limit
---@field variant_bytes number the most that one build adds
---@field pinned table<string, boolean> programs about to be run
---@field sound table<string, boolean> programs that this run has stored or checked
local Store = {}
Store.__index = Store

---The snapshot, the baseline, one tree to build in and two to run in.
local FEWEST_TREES = 5

---@param project peak.Project
---@param cap number
---@param wanted_trees integer
---@return peak.Store
function store.open(project, cap, wanted_trees)
  local work = project.trees.work
  local base_bytes, shared_bytes = files.size(project.base.root)
  local built_bytes = base_bytes - files.size(project.trees.snapshot.root)
  -- Optimised and instrumented code is larger than the baseline's.
  local variant_bytes = math.max(2 * built_bytes, 64 << 10)
  local tree_bytes = base_bytes + built_bytes + (64 << 10)
  local fixed = files.size(work .. "/tools") + files.size(work .. "/tmp") + files.size(project.trees.doubles.folder)
  fixed = fixed + shared_bytes + cap / 4
  local per_tree = tree_bytes + variant_bytes
  local trees = math.min(math.max(wanted_trees, FEWEST_TREES), math.floor((cap - fixed) / per_tree))
  if trees < FEWEST_TREES then
    local needed = (fixed - cap / 4 + FEWEST_TREES * per_tree) / 0.75
    stop.because("this project needs about %dM of work space. Raise PEAK_MAX_DISK.", math.ceil(needed / 2 ^ 20))
  end
  files.make_folder(work .. "/programs")
  return setmetatable({
    work = work,
    products = project.products,
    limit = cap - fixed - trees * tree_bytes,
    trees = trees,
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
  local images, codes, bytes = {}, {}, 0
  for i, file in ipairs(tools.code(tree.root, self.products)) do
    if not file.digest then
      return nil
    end
    images[i], codes[i] = file.path .. (file.image or file.digest), file.code or file.digest
    bytes = bytes + (file.bytes or uv.fs_stat(tree.root .. "/" .. file.path).size)
  end
  return { id = text.digest(table.concat(images)), code = text.digest(table.concat(codes)), bytes = bytes }
end

---A program that an earlier run left is checked first, lest its damage be blamed on its flags.
---@param id string
---@return boolean
function Store:has(id)
  local folder = self:folder(id)
  self.sound[id] = self.sound[id] and files.kind(folder) ~= nil or work_folder.keep_if_sound(folder)
  return self.sound[id]
end

---@param tree peak.Tree
---@return peak.Program?
function Store:keep(tree)
  local program = self:identify(tree)
  if program and not self:has(program.id) then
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

---Puts a program in place of the one in `tree`. A fresh copy gets fresh physical pages, whose
---place in the caches would otherwise favour one side in every run.
---@param id string
---@param tree peak.Tree
function Store:install(id, tree)
  for i, product in ipairs(self.products) do
    files.copy(self:folder(id) .. "/" .. i, tree.root .. "/" .. product)
  end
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
      files.rename(entry.path, self.work .. "/tmp/evicted") -- so that no half-deleted program is left
      files.remove(self.work .. "/tmp/evicted")
      self.used = self.used - entry.bytes
    end
  end
end

return store
