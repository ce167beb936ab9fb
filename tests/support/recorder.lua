-- A stand-in for the compiler that records its commands, and a result that was written by a real run of peak.
local project = require("support.project")
local shell = require("support.shell")
local text = require("peak.text")

local recorder = {}

-- Answers questions as the real compiler does. Any other command is logged, and only its output is made.
local FAKE = [[#!/bin/sh
case " $* " in
*" -v "* | *--version* | *" -E "* | *-print-* | *-dumpmachine* | *CompilerId* | *cmTC_* | *sanitycheck* | *" /dev/null "*)
  exec %s "$@" ;;
esac
echo "${0##*/} $*" >>"$LOG"
while [ $# -gt 1 ]; do case $1 in -o | -MF) : >"$2" ;; esac; shift; done
]]

-- Puts the stand-in in ../bin as cc and gcc. Returns shell text that makes a command use it.
function recorder.install(p)
  local real = shell.run("command -v gcc").stdout:match("[^\n]+")
  p:write("../bin/cc", FAKE:format(real))
  p:write("../bin/gcc", FAKE:format(real))
  return ('export PATH=%s/bin:"$PATH" LOG=%s/log; : >"$LOG"; '):format(shell.quote(p.top), shell.quote(p.top))
end

-- The recorded commands, sorted.
function recorder.commands(p)
  local lines = {}
  for line in p:read("../log"):gmatch("[^\n]+") do
    table.insert(lines, text.join(text.split(line)))
  end
  table.sort(lines)
  return lines
end

local SYSTEMS = {
  ["peak-flags.mk"] = { tune = "-f Makefile PEAK_RUN=./prog" },
  ["peak-flags.cmake"] = {
    tune = "PEAK_CONFIGURE='cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo' PEAK_BUILD='ninja -C build' PEAK_RUN=build/prog",
    files = {
      ["CMakeLists.txt"] = "cmake_minimum_required(VERSION 3.19)\nproject(p C)\nadd_executable(prog main.c work.c)\n",
    },
  },
  ["peak-flags.ini"] = {
    tune = "PEAK_CONFIGURE='meson setup build --buildtype=debugoptimized' PEAK_BUILD='ninja -C build' PEAK_RUN=build/prog",
    files = { ["meson.build"] = "project('p', 'c')\nexecutable('prog', 'main.c', 'work.c')\n" },
  },
}
local written = {}

-- The text of a result whose one choice is -DFAST, measured at -O2.
function recorder.result(name)
  if not written[name] then
    local p = project.new(SYSTEMS[name].files)
    p:write("Makefile", project.RULES)
    p:write(
      "work.c",
      "#ifndef FAST\nconst char ballast[9000] = {1};\n#endif\nunsigned work(unsigned n) { return n; }\n"
    )
    p:tune(("%s -f %s PEAK_OBJECTIVE=size PEAK_FLAGS=-DFAST"):format(SYSTEMS[name].tune, shell.quote(project.PEAK_MK)))
    written[name] = assert(p:read(name))
  end
  return written[name]
end

return recorder
