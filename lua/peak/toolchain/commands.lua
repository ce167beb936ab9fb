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

---@param project peak.Project
---@return string[] # the environment's variables, by name, that gave the baseline its compiler or some of its options
function commands.from_environment(project)
  local env = project.make.call.build_env
  return tablex.filter(text.keys(env), function(name)
    local words = text.split(env[name]) or {}
    local is_compiler = name == "CC" or name == "CXX" or name == "FC"
    if not words[1] or name:match("^PEAK_") or not (is_compiler or words[1]:match("^%-.")) then
      return false
    end
    return tablex.find_if(project.steps, function(step)
      if is_compiler then
        return tablex.find(words, step.called) or tablex.find(words, step.called:match("[^/]*$"))
      end
      return not tablex.find_if(words, function(word)
        return not tablex.find(step.arguments, word)
      end)
    end) ~= nil
  end)
end

---@param step peak.Step
---@return boolean # whether it runs the driver for C++
function commands.is_cxx(step)
  return step.called:find("%+%+[^/]*$") ~= nil
end

---Under link-time optimisation, GCC's link writes its own folder into the debug information.
---@param project peak.Project
---@return boolean # whether the project renames folders there, but not on every link
function commands.links_lack_maps(project)
  local renames, lacking = false, false
  for _, step in ipairs(project.steps) do
    local has_map = tablex.find_if(step.arguments, function(word)
      return word:find("^%-ffile%-prefix%-map=") or word:find("^%-fdebug%-prefix%-map=")
    end) ~= nil
    renames, lacking = renames or has_map, lacking or (step.link and not has_map)
  end
  return renames and lacking
end

---@param command string such as clang-19
---@return string # its counterpart for C++
function commands.cxx_of(command)
  local folder, name = command:match("^(.-)([^/]*)$")
  return folder .. name:gsub("%f[%a]%l+%f[^%a]", { cc = "c++", gcc = "g++", clang = "clang++" })
end

return commands
