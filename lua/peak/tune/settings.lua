-- The PEAK_* settings: what each means, and how its text is checked and read.
local build_system = require("peak.project.build_system")
local compiler_options = require("peak.toolchain.options")
local files = require("peak.files")
local generated = require("peak.project.generated")
local process = require("peak.process")
local progress = require("peak.progress")
local stop = require("peak.stop")
local stringx = require("pl.stringx")
local tablex = require("pl.tablex")
local text = require("peak.text")
local typed_as = require("peak.tune.typed")

local settings = {}

local LEVERS, HARMLESS = require("peak.toolchain.levers").names, require("peak.toolchain.levers").harmless

---@class peak.Workload
---@field name string the setting that defines it, such as PEAK_RUN_small
---@field command string
---@field typed string the command as the user typed it, for what is committed or shared
---@field reference boolean never searched on

---@class peak.Settings
---@field workloads peak.Workload[] training first
---@field decisive string[] the settings that decide what a search finds, as typed and as shell words
---@field sets table<string, string[]>
---@field goal string[]
---@field configure string?
---@field build string?
---@field plan peak.BuildPlan? where peak chose those two
---@field budget number|"auto" seconds
---@field search string
---@field rating string
---@field timing "auto"|"shared"|"alone"
---@field flags string[]?
---@field exclude string[]
---@field keep string[] make patterns for the sources that get no choice
---@field keep_given boolean whether PEAK_KEEP is defined at all, if only as empty
---@field verbose "yes"|"no"
---@field allow table<string, boolean>
---@field compilers string[]?
---@field objective "time"|"size"|"min-metric"|"max-metric"
---@field metrics table<string, string>? commands, by the setting that defines each
---@field before string?
---@field after string?
---@field sections string[]
---@field filter string?
---@field outputs string[]
---@field writable string[]
---@field tolerance number?
---@field abs_tolerance number?
---@field check string?
---@field min_gain number a fraction
---@field launch string[]?
---@field jobs integer?
---@field work_dir string
---@field write "yes"|"no"
---@field max_disk number bytes
---@field max_disk_given boolean
---@field fragment string
---@field seed integer
---@field root string?
---@field mount "auto"|"no"

---@alias peak.Reader fun(value: string): any, string? the value, or nil and what is expected

---@param ... string
---@return peak.Reader
local function one_of(...)
  local choices = { ... }
  return function(value)
    local nearest, distance = text.nearest(value, choices)
    if distance == 0 then
      return nearest
    end
    return nil, ("Did you mean %s? The choices are %s."):format(nearest, table.concat(choices, ", "))
  end
end

---@param units table<string, number>
---@param low number
---@param high number
---@param expected string
---@return peak.Reader
local function quantity(units, low, high, expected)
  return function(value)
    local digits, unit = value:lower():match("^([%d.]+e?[-+]?%d*)%s*([%a%%]*)$")
    local number = digits and tonumber(digits) and units[unit] and tonumber(digits) * units[unit]
    if number and number >= low and number <= high then
      return number
    end
    return nil, ("Give %s."):format(expected)
  end
end

---@param reader peak.Reader
---@return peak.Reader
local function or_auto(reader)
  return function(value)
    if value:lower() == "auto" then
      return "auto"
    end
    return reader(value)
  end
end

---@param low integer
---@param high integer
---@return peak.Reader
local function whole_number(low, high)
  return function(value)
    local number = value:match("^%d+$") and math.tointeger(tonumber(value))
    if number and number >= low and number <= high then
      return number
    end
    return nil, ("Give a whole number from %d to %d."):format(low, high)
  end
end

---@type peak.Reader
local function verbatim(value)
  return value
end

---@type peak.Reader
local function words(value)
  return text.split(value), "Close the open quote."
end

---Reads a list whose items are parted by spaces or commas, perhaps all within one pair of quotes.
---@param is_one fun(word: string): boolean? whether the commas and spaces in a word belong to it
---@param starts_item string a pattern for what follows a comma that parts two items
---@return peak.Reader
local function list_of(is_one, starts_item)
  return function(value)
    local given, items = text.split(value), {}
    if given and #given == 1 and value:match("^(['\"]).*%1$") and not is_one(given[1]) then
      given = text.split(given[1])
    end
    for _, word in ipairs(given or {}) do
      local first = #items + 1
      for piece in (word:match("^,*(.-),*$") .. ","):gmatch("([^,]*),") do
        if items[first] and (is_one(word) or is_one(items[#items]) or not piece:match(starts_item)) then
          items[#items] = items[#items] .. "," .. piece
        elseif piece ~= "" then
          table.insert(items, piece)
        end
      end
    end
    return given and items, "Close the open quote."
  end
end

---No shell sees a setting in a Makefile, so a leading ~ or ~user is expanded here.
---@type peak.Reader
local function place(value)
  local tilde, rest = value:match("^(~[%w_.-]*)(.*)$")
  if not tilde or not (rest == "" or rest:match("^/")) then
    return value
  end
  local home = process.run({ "sh", "-c", "printf %s " .. tilde }).stdout
  return home:match("^/") and home .. rest, ("%s is nobody's home folder. Give the whole path."):format(tilde)
end

---@param reader peak.Reader of a list
---@return peak.Reader
local function with_homes(reader)
  return function(value)
    local list, problem = reader(value)
    for i, item in ipairs(list or {}) do
      list[i], problem = place(item)
      if not list[i] then
        return nil, problem
      end
    end
    return list, problem
  end
end

---Goals, functions and the like.
local names = list_of(function()
  return false
end, "")

---A name with a comma or a space in it is taken whole if it is a file's, or has just one suffix.
local file_names = list_of(function(word)
  local has_one_suffix = word:match("^[^.]*%.%w+$") ~= nil and not word:find(", ")
  return word:find("[, ]") and (has_one_suffix or require("luv").fs_lstat(word) ~= nil)
end, "")

---Sources as make patterns. They end up in a result's shell script, so only plain characters will do.
---@type peak.Reader
local function source_patterns(value)
  local list = names(value)
  for i, pattern in ipairs(list or {}) do
    local odd = pattern:match("[^%w_./+%%-][\128-\191]*")
    if odd then
      local remedy = "Use letters, digits and _ . / + - only, and % for any other text, as in third_party/%."
      return nil, ("%s holds '%s'. %s"):format(pattern, odd, remedy)
    elseif pattern:match("^/") then
      return nil, ("Give %s relative to the project's folder."):format(pattern)
    elseif pattern:match("%%.*%%") then
      return nil, ("%s has more than one %%, and a make pattern takes only one."):format(pattern)
    end
    -- A folder stands for all that it holds.
    local whole_folder = pattern:match("/$") and not pattern:find("%%")
    list[i] = require("pl.path").normpath(whole_folder and pattern .. "%" or pattern)
  end
  return list, "Close the open quote."
end

---The commas of -Wl,-z,now and -fsanitize=a,b are their own, as is the space of '-DA=b c'.
local options = list_of(function(word)
  return not word:find("%s[-%%]") and (word:match("^%-W[alp]$") or word:match("^%-W[alp],") or word:match("^%-.*%s"))
end, "^[-%%@]%-?[%a%%]")

---@type peak.Reader
local function flags(value)
  local list = options(value)
  if not list then
    return nil, "Close the open quote."
  end
  local grouped = compiler_options.group(list)
  for _, flag in ipairs(grouped) do
    if not flag:match("^'?[-@]") then
      return nil, ("%s is not a compiler option. Did you mean -%s?"):format(flag, flag)
    end
  end
  return grouped
end

---C compilers, by name or by absolute path. One of them may end up in a fragment's shell script, where
---the home folder is spelled ~.
---@type peak.Reader
local function commands(value)
  local list = with_homes(names)(value) or {}
  for i, command in ipairs(list) do
    local in_home = files.within(command, (os.getenv("HOME") or "/"):match("^(.-.)/*$") or "/")
    command = in_home and "~/" .. in_home or command
    if not command:match("^[%w_][%w_.+-]*$") and not command:match("^~?/[%w_./+-]+$") then
      return nil, "Give names or absolute paths without spaces, such as clang-19 /opt/gcc/bin/gcc."
    end
    list[i] = command:gsub("%a+%+%+", { ["g++"] = "gcc", ["clang++"] = "clang", ["c++"] = "cc" })
  end
  return list[1] and list, "Name at least one, and close any quote."
end

local lever = one_of("none", "all", table.unpack(LEVERS))

---@type peak.Reader
local function levers(value)
  local allowed = {}
  for word in value:gmatch("[^%s,'\"]+") do
    local name, problem = lever(word)
    if not name then
      return nil, problem
    end
    for _, opened in ipairs(name == "all" and HARMLESS or { name }) do
      allowed[opened] = true
    end
  end
  return allowed
end

local truths = { yes = "yes", on = "yes", ["true"] = "yes", ["1"] = "yes" }
truths.no, truths.off, truths["false"], truths["0"] = "no", "no", "no", "no"

---@type peak.Reader
local function yes_or_no(value)
  return truths[value:lower()], "Give yes or no; on, off, true, false, 1 and 0 work too."
end

---Quotes around the whole command are dropped, unless they are there for a space in its path.
---@type peak.Reader
local function command_words(value)
  local list, problem = words(value)
  if list and #list == 1 and not require("luv").fs_stat(list[1]) then
    return words(list[1])
  end
  return list, problem
end

local seconds = { [""] = 1, s = 1, sec = 1, m = 60, min = 60, h = 3600 }
local bytes = { [""] = 1 }
for power, letter in ipairs({ "k", "m", "g", "t" }) do
  bytes[letter], bytes[letter .. "b"], bytes[letter .. "ib"] = 1024 ^ power, 1024 ^ power, 1024 ^ power
end
local fraction = { [""] = 1, ["%"] = 0.01 }

---@class peak.SettingSpec
---@field [1] string name without PEAK_
---@field [2] peak.Reader
---@field [3] string meaning
---@field default? string
---@field family? boolean also valid as NAME_<anything>

---@type peak.SettingSpec[]
settings.specs = {
  { "RUN", verbatim, "training workload, a shell command; more as PEAK_RUN_<name>", family = true },
  { "REF", verbatim, "reference workload, never searched on; more as PEAK_REF_<name>", family = true },
  { "BEFORE", verbatim, "untimed command before each run; what it starts lives until the run ends" },
  { "AFTER", verbatim, "untimed command after each run" },
  { "GOAL", names, "make goals that build the program", default = "" },
  { "CONFIGURE", verbatim, "command that prepares a fresh copy of the sources, if not the one that peak chooses" },
  { "BUILD", verbatim, "command that builds a copy, in place of make" },
  {
    "BUDGET",
    or_auto(quantity(seconds, 0.001, 30 * 86400, "auto, or a time of up to 30 days, such as 90s, 10m or 2h")),
    "wall time for one invocation; auto: 10m, or what the levers need",
    default = "auto",
  },
  {
    "SEARCH",
    one_of("auto", "none", "oa", "ie", "be", "ce", "random"),
    "of flags: auto, none, oa, ie, be, ce or random",
    default = "auto",
  },
  { "RATING", one_of("auto", "whl", "avg", "cbr", "mbr", "rbr"), "auto, whl, avg, cbr, mbr or rbr", default = "auto" },
  { "TIMING", one_of("auto", "shared", "alone"), "auto, shared or alone", default = "auto" },
  { "FLAGS", flags, "search these flags in place of the catalogue" },
  { "EXCLUDE", options, "never try these flags (% patterns)", default = "" },
  { "KEEP", source_patterns, "sources that get no choice from peak (% patterns)", default = "" },
  { "ALLOW", levers, "opt in to " .. table.concat(LEVERS, ", ") .. "; all: all but fast-math", default = "" },
  { "COMPILERS", commands, "the compilers that PEAK_ALLOW=compiler tries; without it, those on PATH" },
  {
    "OBJECTIVE",
    one_of("time", "size", "min-metric", "max-metric"),
    "time, size, min-metric or max-metric",
    default = "time",
  },
  {
    "METRIC",
    verbatim,
    "command that reads a workload's stdout and prints the number to optimise; more as PEAK_METRIC_<name>",
    family = true,
  },
  { "SECTIONS", names, "functions to rate, as name or file:name", default = "" },
  { "FILTER", verbatim, "command that stdout passes through before it is compared" },
  { "OUTPUTS", with_homes(file_names), "files the workload writes, compared as well", default = "" },
  { "WRITABLE", with_homes(file_names), "files and folders outside the project that runs may change", default = "" },
  {
    "TOLERANCE",
    quantity(fraction, 0, 0.99, "a fraction below 1, such as 1e-9 or 0.1%"),
    "relative tolerance for numbers in compared text",
  },
  {
    "ABS_TOLERANCE",
    quantity({ [""] = 1 }, 0, 1e300, "a number that is not negative, such as 1e-12"),
    "numbers in compared text that differ by no more than this are equal",
  },
  { "CHECK", verbatim, "the project's own tests, run on the winner" },
  {
    "MIN_GAIN",
    quantity({ ["%"] = 0.01, [""] = 1 }, 0, 100, "a percentage, such as 1% or 0.5%"),
    "smallest gain worth committing",
    default = "1%",
  },
  { "SET", flags, "as PEAK_SET_<name>: flags for peak-build-<name> and peak-compare", family = true },
  { "LAUNCH", with_homes(command_words), "prefix that places a rating job on another machine" },
  { "JOBS", whole_number(1, 1024), "rating jobs in flight" },
  { "WORK_DIR", place, "work folder", default = ".peak" },
  {
    "MAX_DISK",
    quantity(bytes, 2 ^ 20, 2 ^ 50, "a size of 1M or more, such as 500M or 4G"),
    "its cap",
    default = "4G",
  },
  { "FRAGMENT", place, "the file to write", default = "peak-flags.mk" },
  { "SEED", whole_number(0, 1 << 53), "random seed", default = "1" },
  { "ROOT", place, "folder to copy for each variant, if the build reaches above this one" },
  { "MOUNT", one_of("auto", "no"), "no: do not show variants at the project's own path", default = "auto" },
  { "LUA", verbatim, "Lua 5.4 interpreter, if it is not lua5.4, lua54, lua-5.4 or lua" },
  { "WRITE", yes_or_no, "no: tune and give the verdict, but leave the result file as it is", default = "yes" },
  { "TUNED", yes_or_no, "no: build without the tuned flags", default = "yes" },
  {
    "VERBOSE",
    yes_or_no,
    "yes: a plain build prints each command as the wrapper runs it, and why it left one alone",
    default = "no",
  },
}

---@param name string
---@return peak.SettingSpec?
local function spec_of(name)
  for _, spec in ipairs(settings.specs) do
    local full = "PEAK_" .. spec[1]
    if (name == full and spec[1] ~= "SET") or (spec.family and name:match("^" .. full .. "_.")) then
      return spec
    end
  end
end

---@param name string
---@param origin string
local function refuse_unknown(name, origin)
  local known = { "PEAK_SET_<name>" }
  for _, spec in ipairs(settings.specs) do
    known[#known + 1] = spec[1] ~= "SET" and "PEAK_" .. spec[1] or nil
    known[#known + 1] = spec.family and name:match("^PEAK_%w+(_.+)") and name:gsub("^PEAK_%w+", "PEAK_" .. spec[1])
      or nil
  end
  local nearest, distance = text.nearest(name, known)
  -- The environment may hold other programs' variables; only a near miss is taken for a typo.
  if not origin:match("^environment") or distance <= 2 then
    stop.because("%s is not a setting. Did you mean %s? `make peak-help` lists them all.", name, nearest)
  end
end

---@param result peak.Settings
local function check_together(result)
  if result.objective:match("metric") and not result.metrics then
    stop.because("PEAK_OBJECTIVE=%s needs PEAK_METRIC, a command that prints the number.", result.objective)
  elseif result.metrics and not result.objective:match("metric") then
    stop.because("%s is set but unused. Set PEAK_OBJECTIVE to min-metric or max-metric.", (next(result.metrics)))
  elseif result.build and result.goal[1] then
    stop.because("PEAK_GOAL is unused beside PEAK_BUILD. Name the goals in that command.")
  elseif result.flags and #result.flags > 400 then
    stop.because("PEAK_FLAGS has %d flags; the limit is 400. Search fewer at a time.", #result.flags)
  end
end

---Workloads aside. The budget is always named, since its default says how hard peak looked.
local DECISIVE = "ALLOW COMPILERS FLAGS EXCLUDE KEEP OBJECTIVE TOLERANCE ABS_TOLERANCE"
  .. " SEARCH RATING SECTIONS TIMING MIN_GAIN SEED BUDGET"

---@param given table<string, string>
---@param as_typed table<string, string>
---@return string[]
local function decisive(given, as_typed)
  local named = {}
  for name in DECISIVE:gmatch("%S+") do
    local value, default = given["PEAK_" .. name] or "", assert(spec_of("PEAK_" .. name)).default or ""
    if name == "BUDGET" or (value ~= "" and value ~= default) then
      table.insert(named, ("PEAK_%s=%s"):format(name, text.quote(value ~= "" and as_typed["PEAK_" .. name] or default)))
    end
  end
  return named
end

---@param exported string what peak.mk puts in _PEAK_SETTINGS
---@return peak.Settings
function settings.parse(exported)
  local result, given, as_typed = { workloads = {}, sets = {} }, {}, {}
  for _, spec in ipairs(settings.specs) do
    result[spec[1]:lower()] = spec.default and spec[2](spec.default)
  end
  for _, entry in ipairs(stringx.split(exported, "<peak-setting ")) do
    local name, origin, value = entry:match("^(%S+) ([^>]*)>(.*)$")
    if name and not spec_of(name) then
      refuse_unknown(name, origin)
    elseif name then
      value = value:gsub("\r\n", "\n")
      local expanded, flavor, kept = value:match("^(.*)<peak%-typed (%l+)>(.*)$")
      given[name] = stringx.strip(expanded or value)
      as_typed[name] = typed_as(name, ("%s %s"):format(flavor, origin), stringx.strip(kept or value))
    end
  end
  for _, name in ipairs(text.keys(given)) do
    local spec = assert(spec_of(name))
    if given[name] ~= "" or spec[1] == "SET" then
      local value, expected = spec[2](given[name])
      if value == nil then
        stop.because("%s cannot be '%s'. %s", name, given[name], expected)
      elseif spec[1] == "MIN_GAIN" and value >= 1 and not given[name]:find("%%") then
        stop.because("PEAK_MIN_GAIN cannot be '%s'. Did you mean %s%%?", given[name], given[name])
      elseif spec[1] == "SET" then
        result.sets[name:sub(#"PEAK_SET_" + 1)] = value
      elseif spec[1] == "METRIC" then
        result.metrics = tablex.update(result.metrics or {}, { [name] = value })
      elseif spec.family then
        local workload = { name = name, command = value, typed = as_typed[name], reference = spec[1] == "REF" }
        table.insert(result.workloads, workload)
      else
        result[spec[1]:lower()] = value
      end
    end
  end
  if result.min_gain > 0 and tonumber(given.PEAK_MIN_GAIN) then
    local typed = given.PEAK_MIN_GAIN
    progress.say("PEAK_MIN_GAIN=%s is read as %g%%. Write %s%% if you meant that.", typed, 100 * result.min_gain, typed)
  end
  table.sort(result.workloads, function(a, b)
    return a.reference == b.reference and a.name < b.name or b.reference and not a.reference
  end)
  check_together(result)
  build_system.choose(result)
  if (given.PEAK_FRAGMENT or "") == "" then
    result.fragment = generated.fragment((result.configure or "") .. " " .. (result.build or "")) or result.fragment
  end
  result.keep_given, result.max_disk_given = given.PEAK_KEEP ~= nil, given.PEAK_MAX_DISK ~= nil
  result.decisive = decisive(given, as_typed)
  return result
end

---@param chosen peak.Settings
function settings.need_workload(chosen)
  if not chosen.workloads[1] or chosen.workloads[1].reference then
    stop.because("PEAK_RUN is not set. Set it to the command to time, e.g. PEAK_RUN='./program input.txt'.")
  end
end

return settings
