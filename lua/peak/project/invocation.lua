-- How the user called make, so that variants are built the same way.
local files = require("peak.files")
local machine = require("peak.machine")
local tablex = require("pl.tablex")
local text = require("peak.text")
local utils = require("pl.utils")
local uv = require("luv")

local invocation = {}

---@class peak.Invocation
---@field make string
---@field command string as the user typed it, without the peak-* goals
---@field makefiles string[] the -f files, peak.mk aside
---@field makeflags string options and variables to pass on, in the syntax of MAKEFLAGS
---@field jobserver string the words of MAKEFLAGS that share or set the job limit
---@field jobs integer
---@field build_env table<string, string> make's own environment, without what the Makefile exports
---@field run_env table<string, string> a recipe's environment

---@param path string
---@return string[]
local function nul_separated(path)
  local items = {}
  for item in (files.read(path) or ""):gmatch("([^\0]*)\0") do
    items[#items + 1] = item
  end
  return items
end

---@param argv string[] make's command line
---@return string[] makefiles
---@return string[] assignments
function invocation.parse_arguments(argv)
  local makefiles, assignments, i = {}, {}, 2
  while i <= #argv do
    local word = argv[i]
    local letter, value = word:match("^%-[^-CEfIoWjlO]*([CEfIoW])(.*)$")
    local name, equals, long_value = word:match("^%-%-([%l-]+)(=?)(.*)$")
    if name == "file" or name == "makefile" then
      letter, value = "f", equals ~= "" and long_value or ""
    elseif (name == "directory" or name == "include-dir" or name == "eval") and equals == "" then
      letter, value = "C", ""
    end
    if letter and value == "" then
      i = i + 1
      value = argv[i] or ""
    end
    if letter == "f" and not ("/" .. value):match("/peak%.mk$") then
      makefiles[#makefiles + 1] = value
    elseif not letter and word:match("^[^-][^=]*=") then
      assignments[#assignments + 1] = word
    end
    i = i + 1
  end
  return makefiles, assignments
end

---Options such as -k, -i and -B are dropped: they would hide a failure or defeat the cache.
---@param makeflags string
---@return string[] options that shape the build
---@return string[] jobserver
---@return string? variables
function invocation.parse_makeflags(makeflags)
  local options, jobserver = {}, {}
  local head, variables = (" " .. makeflags):match("^(.-) %-%- (.*)$")
  head = (head or makeflags):gsub("\\\\", "\1"):gsub("\\ ", "\2")
  for word in head:gmatch("%S+") do
    word = word:gsub("\1", "\\\\"):gsub("\2", "\\ ")
    if word:match("^%-j") or word:match("^%-%-jobserver") or word:match("^%-l") then
      jobserver[#jobserver + 1] = word
    elseif word:match("^%-I") or word:match("^%-%-eval=") then
      options[#options + 1] = word
    elseif word:match("^%a+$") then
      for letter in word:gmatch("[erRL]") do
        options[#options + 1] = "-" .. letter
      end
    end
  end
  return options, jobserver, variables
end

---Takes out what make and the committed result put in.
---@param env table<string, string>
---@return table<string, string>
local function without_make(env)
  local state = env._peak_state and utils.escape(env._peak_state)
  for name, value in pairs(env) do
    if name:match("^_[Pp][Ee][Aa][Kk]_") or name:match("^MAKE_TERM") or name == "PEAK_TUNED" then
      env[name] = nil
    elseif state then
      env[name] = value:gsub(state .. ":", ""):gsub(state .. "/run ", ""):gsub(state .. "/sub%-make%.mk", "")
    end
  end
  env.MAKEFLAGS, env.MFLAGS, env.GNUMAKEFLAGS, env.MAKEOVERRIDES, env.MAKE_RESTARTS = nil, nil, nil, nil, nil
  env.MAKELEVEL = nil
  return env
end

---@return string? # the makefile that a plain make reads here
function invocation.default_makefile()
  return tablex.filter({ "GNUmakefile", "makefile", "Makefile" }, files.kind)[1]
end

---@return boolean # whether make has read nothing that builds: only peak.mk, and perhaps a file of settings
function invocation.stands_alone()
  return os.getenv("_PEAK_HOST_GOAL") == ""
end

---Reads make's command line from /proc: MAKEFLAGS leaves out the -f files.
---@return peak.Invocation
function invocation.read()
  local parent = ("/proc/%d/"):format(uv.os_getppid())
  local argv = nul_separated(parent .. "cmdline")
  local makefiles, assignments = invocation.parse_arguments(argv)
  if invocation.stands_alone() and invocation.default_makefile() then
    makefiles = {} -- they hold only settings
  end
  local options, jobserver, variables = invocation.parse_makeflags(os.getenv("MAKEFLAGS") or "")
  -- A Makefile may empty MAKEOVERRIDES, which takes the variables out of MAKEFLAGS.
  variables = variables
    or table.concat(
      tablex.imap(function(word)
        return (word:gsub("[\\%s]", "\\%0"):gsub("%$", "$$"))
      end, assignments),
      " "
    )
  -- Whoever switches the result off in their shell still wants it tuned and verified.
  variables = (" " .. variables):gsub("([^\\]) PEAK_TUNED:?=%S*", "%1"):gsub("^ PEAK_TUNED:?=%S*", " "):sub(2)

  local build_env = {}
  for _, entry in ipairs(nul_separated(parent .. "environ")) do
    local name, value = entry:match("^([^=]+)=(.*)$")
    build_env[name or "_"] = value
  end
  local run_env = without_make(uv.os_environ())
  run_env.MAKEFILES = build_env.MAKEFILES

  local limit = table.concat(jobserver, " ")
  local jobs = math.tointeger(tonumber(limit:match("%-j(%d+)"))) or #machine.cpus()
  return {
    make = os.getenv("_PEAK_MAKE") or "make",
    command = text.join(tablex.filter(argv, function(word)
      return not word:match("^peak%-[^=/.]*$")
    end)),
    makefiles = makefiles,
    makeflags = table.concat(options, " ") .. " -- " .. variables,
    jobserver = limit:find("--jobserver", 1, true) and limit or "-j" .. jobs,
    jobs = jobs,
    build_env = without_make(build_env),
    run_env = run_env,
  }
end

return invocation
