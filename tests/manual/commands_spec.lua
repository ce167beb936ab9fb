-- Runs the commands of the tutorial and the recipes as they are printed, on a program that -DFAST makes faster and smaller.
local cores = require("support.cores")
local expect = require("support.expect")
local json = require("dkjson")
local project = require("support.project")
local shell = require("support.shell")
local utils = require("pl.utils")

local MAIN = [[
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
unsigned work(unsigned rounds);
#ifdef FAST
enum { LATENCY = 3 };
#else
enum { LATENCY = 9 };
#endif
static const volatile char ballast[LATENCY * 1000] = {1};
int main(int argc, char **argv)
{
    if (argc > 2 && mkfifo(argv[2], 0600) == 0)
        for (FILE *out; (out = fopen(argv[2], "w")); fclose(out), pause())
            fprintf(out, "%u\n", work(9));
    if (argc > 1 && strcmp(argv[1], "--stats") == 0)
        printf("elapsed %d\nlatency %d\nmemory 5\n", getpid(), getenv("NO_LATENCY") ? 0 : LATENCY);
    printf("%u\n", work(1500000) + ballast[0]);
}
]]
local SOURCES = {
  ["main.c"] = MAIN,
  Makefile = project.RULES .. "check: prog\n\t./prog\n",
  ["data/train.txt"] = "",
}

-- The fenced blocks under a heading, each as {language, text}.
local function blocks(page, heading)
  local content, found = assert(utils.readfile(("docs/%s.md"):format(page))) .. "\n## ", {}
  content = heading and assert(content:match("\n## " .. heading .. "\n(.-)\n## "), heading) or content
  for language, block in content:gmatch("```(%l+)\n(.-)```") do
    found[#found + 1] = { language, block }
  end
  return found
end

-- Make text goes to the end of `makefile`; shell text, and the make commands of a CI job, are run.
local function follow(p, steps, makefile, environment)
  p:must("mkdir tools && ln -s " .. shell.quote(shell.root) .. " tools/peak")
  local output = ""
  for _, step in ipairs(steps) do
    local script = step[1] == "yaml" and assert(step[2]:match("run: (make [^\n]*)")) or step[2]
    if step[1] == "make" then
      p:write(makefile, (p:read(makefile) or "") .. script)
    else
      output = output
        .. p:must(("env PEAK_FLAGS=-DFAST %s bash -ec %s"):format(environment, shell.quote(script))).output
    end
  end
  assert.equal("improved", json.decode(p:read(".peak/result.json")).verdict, output)
  return output
end

local function is_tuned(p, program)
  return p:must(program .. " --stats").stdout:find("latency 3") ~= nil
end

describe("the tutorial", function()
  after_each(project.remove_all)

  it("ends in a commit that builds tuned, and that its CI job passes", function()
    cores.use_all()
    local p = project.new(SOURCES)
    p:must("git init -q && git config user.name spec && git config user.email spec@example.invalid && git add .")
    expect.contains(follow(p, blocks("tutorial"), "Makefile", "PEAK_TIMING=shared"), "verified:")
    assert.is_true(p:exists(".peak/summary.md") and p:exists(".peak/report.html"))
    p:must("git clone -q . ../clone && make -C ../clone")
    assert.is_true(is_tuned(p, "../clone/prog"))
  end)
end)

local SIZE = "PEAK_OBJECTIVE=size"
local INCLUDES = "PEAK_RUN ?= ./prog\ninclude tools/peak/peak.mk\n"
-- Each has its heading, its files beside the sources, and any program that its commands leave tuned.
local RECIPES = {
  { "A Makefile that you cannot edit", { Makefile = SOURCES.Makefile }, "./prog" },
  { "CMake", { ["CMakeLists.txt"] = "project(p C)\nadd_executable(prog main.c work.c)\n" }, "build/prog" },
  {
    "Autotools",
    {
      ["configure.ac"] = "AC_INIT([p],[1])\nAM_INIT_AUTOMAKE([foreign no-dependencies])\nAC_PROG_CC\n"
        .. "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
      ["Makefile.am"] = "bin_PROGRAMS = prog\nprog_SOURCES = main.c work.c\n",
    },
    "build/prog",
  },
  { "Meson", { ["meson.build"] = "project('p', 'c')\nexecutable('prog', 'main.c', 'work.c')\n" }, "build/prog" },
  { "Any other build", { ["build.sh"] = "#!/bin/sh\ncc -O2 -o prog main.c work.c\n" } },
  { "Output that varies", { Makefile = project.RULES .. INCLUDES }, environment = SIZE .. " NO_LATENCY=1" },
  { "Metrics", { Makefile = project.RULES .. INCLUDES }, environment = "" },
  { "Threads", { Makefile = project.RULES .. INCLUDES } },
  { "Servers", { Makefile = project.RULES .. INCLUDES, client = '#!/bin/sh\ncat "$1"\n' } },
}

describe("the recipe", function()
  after_each(project.remove_all)

  for _, recipe in ipairs(RECIPES) do
    local heading, contents, program = table.unpack(recipe)
    it(heading, function()
      contents["main.c"], contents.Makefile = SOURCES["main.c"], contents.Makefile or false
      local p = project.new(contents)
      follow(p, blocks("recipes", heading), contents.Makefile and "Makefile" or "tune.mk", recipe.environment or SIZE)
      assert.is_true(not program or is_tuned(p, program))
    end)
  end
end)
