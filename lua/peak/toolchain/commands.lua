-- What the commands of the observed build say about linking programs and about replacing their compiler.
local tablex = require("pl.tablex")
local text = require("peak.text")

local commands = {}

---A link with one of these makes a library, an object, or a program that loads none.
commands.NO_PROGRAM = { "-shared", "--shared", "-r", "-static", "--static", "-static-pie", "-nostdlib" }
local NO_PROGRAM = tablex.makeset(commands.NO_PROGRAM)

---@param step peak.Step
---@return boolean # whether it links a program that loads the C library
function commands.links_program(step)
  return step.link
    and step.output ~= nil
    and not tablex.find_if(step.arguments, function(word)
      return NO_PROGRAM[word]
    end)
end

---@param project peak.Project
---@return string? # CC or CXX, if the user gave it on make's command line or in the environment
function commands.given(project)
  local call = project.make.call
  for _, name in ipairs({ "CC", "CXX" }) do
    local value = call.build_env[name]
    local obeyed = value
      and tablex.find_if(project.steps, function(step)
        return (step[name:lower()] or value) == value
      end)
    if obeyed or call.makeflags:find("[^\\] " .. name .. "[:+]*=") then
      return name
    end
  end
end

---@param step peak.Step
---@return boolean # whether it runs the driver for C++
function commands.is_cxx(step)
  return step.called:find("%+%+[^/]*$") ~= nil
end

---Under link-time optimisation, GCC's link writes its own folder into the debug information.
---@param project peak.Project
---@return {from: string, to: string, format: string}[] # the project's renamings of folders, if a link has none
function commands.maps_that_links_lack(project)
  local maps, lacking = {}, false
  for _, step in ipairs(project.steps) do
    local has_map = false
    for _, word in ipairs(step.arguments) do
      local kind, from, to = word:match("^%-f(%l+)%-prefix%-map=(.*)=(.*)$")
      if kind == "file" or kind == "debug" then
        maps[from], has_map = { from = from, to = to, format = "-fdebug-prefix-map=%s=%s" }, true
      end
    end
    lacking = lacking or (step.link and not has_map)
  end
  return tablex.imap(function(from)
    return maps[from]
  end, lacking and text.keys(maps) or {})
end

---@param command string such as clang-19
---@return string # its counterpart for C++
function commands.cxx_of(command)
  local folder, name = command:match("^(.-)([^/]*)$")
  return folder .. name:gsub("%f[%a]%l+%f[^%a]", { cc = "c++", gcc = "g++", clang = "clang++" })
end

return commands
