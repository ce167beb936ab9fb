-- Throwaway projects for the system specs. Each lives in its own folder, removed after the test.
local dir = require("pl.dir")
local json = require("dkjson")
local path = require("pl.path")
local shell = require("support.shell")
local utils = require("pl.utils")

local project = {}
local Project = {}
Project.__index = Project

local made, mount = {}, nil

-- A function whose result never depends on the flags, but whose time does: -DFAST makes it four times faster, and
-- smaller too, and -DSLOW twice as slow. Other macros plant each kind of failure. -DIDLE only adds data,
-- which can move a run this short by some percent, so no timed test may count on its being dropped.
project.WORK_C = [[
#include <stdlib.h>
#include <unistd.h>
#ifdef BREAK
#error planted build failure
#endif
#ifdef IDLE
const volatile int unused_constant = 7;
#endif
unsigned work(unsigned rounds)
{
    unsigned repeats = 4, x = 0;
#if defined FAST || defined WRONG
    repeats = 1;
#endif
#ifdef SLOW
    repeats *= 2;
#endif
#ifdef CRASH
    abort();
#endif
#ifdef HANG
    pause();
#endif
    while (repeats--) {
        x = 1;
        for (unsigned i = 0; i < rounds; i++) {
            x = x * 1664525u + 1013904223u;
            __asm__ volatile("" : "+r"(x));
        }
    }
#ifdef WRONG
    x++;
#endif
    return x;
}
#if !defined FAST && !defined WRONG
__attribute__((used)) static const char bulk[400] = {1};
#endif
]]

project.MAIN_C = [[
#include <stdio.h>
#include <stdlib.h>
unsigned work(unsigned rounds);
int main(int argc, char **argv)
{
    printf("%u\n", work(argc > 1 ? (unsigned)atoi(argv[1]) : 2000000u));
    return 0;
}
]]

project.RULES = "CFLAGS = -O2\nprog: main.o work.o\n\t$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^\n"

-- For a test that is not about timing. Size takes half as long to tune, and has no noise.
project.BY_SIZE = "PEAK_OBJECTIVE=size "

project.PEAK_MK = shell.root .. "/peak.mk"

-- The lines a user adds. The timing mode is fixed, so that a busy machine cannot change it.
project.INCLUDES = ("PEAK_RUN ?= ./prog\nPEAK_TIMING ?= shared\nPEAK_BUDGET ?= 90s\n-include %s\n-include peak-flags.mk\n"):format(
  (project.PEAK_MK:gsub(" ", "\\ "))
)

-- `contents` maps paths to text and adds to, or with false removes from, the standard project.
function project.new(contents, name, base)
  local top = shell.run(base and "mktemp -d -p " .. base or "mktemp -d").stdout:match("[^\n]+")
  made[#made + 1] = top
  local self = setmetatable({ top = top, dir = top .. "/" .. (name or "project") }, Project)
  local all = { ["main.c"] = project.MAIN_C, ["work.c"] = project.WORK_C, Makefile = project.RULES .. project.INCLUDES }
  for file, content in pairs(contents or {}) do
    all[file] = content or nil
  end
  for file, content in pairs(all) do
    self:write(file, content)
  end
  return self
end

-- Defines a test twice, with busted's `it`: for copies that are mounted, and for those that are not.
function project.both_modes(it, name, body)
  it(name, body)
  it(name .. ", without mounts", function()
    mount = "no"
    body()
  end)
end

-- For after_each.
function project.remove_all()
  mount = nil
  while #made > 0 do
    shell.run("rm -rf " .. shell.quote(table.remove(made)))
  end
end

-- Text that starts with #! is made executable.
function Project:write(file, content)
  local place = path.abspath(file, self.dir)
  dir.makepath(path.dirname(place))
  assert(utils.writefile(place, content, true))
  if content:match("^#!") then
    shell.run("chmod +x " .. shell.quote(place))
  end
end

function Project:read(file)
  return (utils.readfile(path.abspath(file, self.dir), true))
end

function Project:exists(file)
  return path.exists(path.abspath(file, self.dir)) and true or false
end

function Project:run(command)
  local mode = mount and ("export PEAK_MOUNT=%s; "):format(mount) or ""
  return shell.run(("%scd %s && { %s\n}"):format(mode, shell.quote(self.dir), command))
end

-- Runs a command that must succeed.
function Project:must(command)
  local result = self:run(command)
  if result.status ~= 0 then
    error(("`%s` exited with %d:\n%s"):format(command, result.status, result.output), 2)
  end
  return result
end

-- Runs `make peak-tune`, which must succeed. Returns result.json, and what was printed.
function Project:tune(arguments, make)
  local output = self:must(("%s peak-tune %s"):format(make or "make", arguments or "PEAK_FLAGS=-DFAST")).output
  return json.decode((assert(self:read(".peak/result.json")))), output
end

-- The journal's records of one kind.
function Project:journal(kind)
  local records = {}
  for line in (self:read(".peak/journal.jsonl") or ""):gmatch("[^\n]+") do
    local record = json.decode(line)
    records[#records + 1] = type(record) == "table" and record.kind == kind and record or nil
  end
  return records
end

-- Digest of the instructions in a built file.
function Project:code(file)
  return assert(shell.tool("peak-code " .. shell.quote(path.abspath(file, self.dir))).json[1].code, file)
end

-- Every file outside the work folder, with its size, date and checksum.
function Project:listing()
  return self:must([[find .. -name .peak -prune -o -type f -printf '%p %T@ ' -exec cksum {} \; | sort]]).stdout
end

-- The command lines of processes that still run in, or name, this project's folders.
function Project:processes()
  local found = {}
  for _, entry in ipairs(dir.getdirectories("/proc")) do
    local line = entry:match("/%d+$") and utils.readfile(entry .. "/cmdline", true) or ""
    local cwd = line ~= "" and require("luv").fs_readlink(entry .. "/cwd") or ""
    if (cwd .. line):find(self.top, 1, true) then
      found[#found + 1] = line:gsub("%z", " ")
    end
  end
  return found
end

return project
