-- Finds how far above the project's folder a build writes, from a dry run in a copy. The folder that
-- holds all of it is the one to copy; peak-cc refuses whatever this misses.
local files = require("peak.files")
local path = require("pl.path")

local outward = {}

local WRITES_LAST = { cp = true, mv = true, ln = true, install = true }
local WRITES_ALL = { mkdir = true, touch = true, rm = true, ar = true, ranlib = true }

---Objects count even as inputs: one that is up to date outside the copy would never be tuned.
---@param line string a command that make would run
---@return string[] # the paths in it that start with ../ and are written
function outward.written_above(line)
  local written = {}
  for command in line:gsub(">+", " > "):gmatch("[^;&|]+") do
    local words = {}
    for word in command:gmatch("[^%s'\"]+") do
      words[#words + 1] = word
    end
    if words[1] == "cd" then
      break -- the rest is relative to a folder that is not known here
    end
    for i, word in ipairs(words) do
      local name, before = word:match("^%-o(%.%./.*)") or word:match("^%.%./.*"), words[i - 1]
      local is_output = before == "-o" or before == ">" or word:match("^%-o") or word:match("%.o$")
      if name and (is_output or WRITES_ALL[words[1]] or (WRITES_LAST[words[1]] and i == #words)) then
        written[#written + 1] = name
      end
    end
  end
  return written
end

---@param maker peak.Make
---@param deadline number
---@return string
function outward.of(maker, deadline)
  local trees = maker.trees
  if not trees:makefile_with("%.%.[/%s]") then
    return trees.root
  end
  local tree = trees:clone(trees.snapshot, "base")
  local job = { tree = tree, arguments = { "-n", "-k", "-w" }, serial = true, timeout_s = 20, env = { LC_ALL = "C" } }
  maker:run({ job }, deadline)

  local top, dirs, mirror = trees.root, { tree.dir }, trees:top(tree)
  ---@param name string
  local function cover(name)
    local place = path.abspath(name, dirs[#dirs])
    place = files.within(place, mirror) and place:sub(#mirror + 1) or place
    while not files.within(place, top) and top ~= "/" do
      top = files.parent(top)
    end
  end
  for line in io.lines(tree.scratch .. "/output") do
    local entered = line:match("^%S*make%S*: Entering directory '(.*)'$")
    if entered then
      cover(entered)
      dirs[#dirs + 1] = entered
    elseif line:match("^%S*make%S*: Leaving directory") then
      dirs[math.max(2, #dirs)] = nil
    else
      for _, name in ipairs(outward.written_above(line)) do
        cover(name)
      end
    end
  end
  return top
end

return outward
