-- What a run does that no setting names: its stderr, the files that it writes or removes, and the exit status of the
-- project's programs inside a pipeline or script. Each effect is compared for as long as the baseline repeats it.
local changes = require("peak.rate.changes")
local files = require("peak.files")
local progress = require("peak.progress")
local protection = require("peak.project.protection")
local stderr = require("peak.rate.stderr")
local tablex = require("pl.tablex")
local text = require("peak.text")
local tools = require("peak.tools")
local uv = require("luv")

local effects = {}

---The effects that are no files. No path is empty, or ends in a slash.
local INNER_STATUS, STDERR = "", "stderr/"
local NAMES = { [INNER_STATUS] = "the exit status inside the command", [STDERR] = stderr.NAME }
effects.STDERR = STDERR
---Counters of an instrumented program, which describe its code and not its results.
local COUNTERS = { "%.gcda$", "%.profraw$", "%f[^/\0]gmon%.out$" }

---@class peak.Effect
---@field value string equal for equal effects
---@field path string? of the file, where its content is at hand

---@class peak.Effects those of the baseline, as plain data
---@field known table<string, peak.Effect> by path in the tree, or absolute path
---@field ignored table<string, true>
---@field stderr peak.Stderr
---@field names_vary boolean? it makes files under new names, so an unknown one is no fault

---@param name string
---@return boolean
local function is_counter(name)
  return tablex.find_if(COUNTERS, function(pattern)
    return name:find(pattern)
  end) ~= nil
end

---@param run peak.Measurement
---@param ignored table<string, true>
---@return table<string, peak.Effect>
local function effects_of(run, ignored)
  local found, written = {}, {}
  for name, kind in pairs(run.changed) do
    if kind ~= "directory" and not ignored[name] and not is_counter(name) then
      found[name] = { value = kind == "link" and "link to " .. uv.fs_readlink(changes.place(run.area, name)) or kind }
      if kind == "file" then
        table.insert(written, name)
      end
    end
  end
  local places = tablex.imap(function(name)
    return changes.place(run.area, name)
  end, written)
  for i, file in ipairs(tools.code("/", places)) do
    found[written[i]] = { value = file.digest or "unreadable", path = places[i] }
  end
  return found
end

---@param run peak.Measurement the baseline's first
---@param folder string gets copies of its files, which show where another's differ
---@param room integer bytes that the copies may take
---@param products string[] a copy of one is bound to differ
---@return peak.Effects
function effects.expect(run, folder, room, products)
  local expected, is_product = { known = effects_of(run, {}), ignored = {}, stderr = stderr.expect(run, folder) }, {}
  for _, product in ipairs(next(expected.known) and tools.code(run.area.root, products) or {}) do
    is_product[product.digest or ""] = true
  end
  for i, name in ipairs(text.keys(expected.known)) do
    local effect = expected.known[name]
    local size = effect.path and uv.fs_access(effect.path, "r") and uv.fs_stat(effect.path).size or math.huge
    if is_product[effect.value] then
      expected.known[name], expected.ignored[name] = nil, true
    elseif size <= room then
      files.copy(effect.path, folder .. "/found-" .. i)
      effect.path, room = folder .. "/found-" .. i, room - size
    else
      effect.path = nil
    end
  end
  return expected
end

---@param expected peak.Effects
---@param run peak.Measurement
---@param errors integer? how many of the baseline's programs fail, if known
---@param compare fun(name: string, expected: string, actual: string): string? where two files differ
---@return table<string, string>? # how each differing effect differs; nil if none does
function effects.differences(expected, run, errors, compare)
  local actual, differing = effects_of(run, expected.ignored), {}
  for name, wanted in pairs(expected.known) do
    local got = actual[name]
    if not got then
      differing[name] = name .. (wanted.value == "removed" and " was not removed" or " was not written")
    elseif got.value ~= wanted.value and got.path and wanted.path and uv.fs_access(got.path, "r") then
      differing[name] = compare(name, wanted.path, got.path)
    elseif got.value ~= wanted.value then
      differing[name] = name .. " differs"
    end
  end
  for name, got in pairs(expected.names_vary and {} or tablex.difference(actual, expected.known)) do
    differing[name] = name .. (got.value == "removed" and " was removed" or " was written")
  end
  if errors and run.endings and run.endings.errors ~= errors and not expected.ignored[INNER_STATUS] then
    differing[INNER_STATUS] = "the program exits with another status inside the command"
  end
  if not expected.ignored[STDERR] then
    differing[STDERR] = stderr.difference(expected.stderr, run, compare)
  end
  return next(differing) and differing
end

---Stops comparing the effects in which the baseline differs from itself.
---@param expected peak.Effects
---@param differing table<string, string>
---@param workload string its name
function effects.leave_out(expected, differing, workload)
  local names = {}
  for _, name in ipairs(text.keys(differing)) do
    expected.names_vary = expected.names_vary or not (NAMES[name] or expected.known[name])
    expected.known[name], expected.ignored[name] = nil, true
    table.insert(names, NAMES[name] or name)
  end
  progress.note("not compared, since the baseline's own runs of %s differ there: %s", workload, text.some(names))
end

---@param expected peak.Effects
---@return string? # a compared file that may lie in a folder common to all trees while it is written
function effects.common_file(expected)
  for _, name in ipairs(text.keys(expected.known)) do
    if files.within(name, protection.TEMPORARY) then
      return files.within(name, protection.TEMPORARY)
    end
  end
end

---@param expected peak.Effects
---@return boolean # whether any text on stderr is compared
function effects.has_stderr(expected)
  return not expected.ignored[STDERR] and uv.fs_stat(expected.stderr.path).size > 0
end

---@param expected peak.Effects
---@return boolean # whether stderr or the content of some file is compared
function effects.has_content(expected)
  if effects.has_stderr(expected) then
    return true
  end
  for _, effect in pairs(expected.known) do
    if effect.value ~= "removed" and not (effect.path and uv.fs_stat(effect.path).size == 0) then
      return true
    end
  end
  return false
end

return effects
