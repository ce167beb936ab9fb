-- What a committed fragment does to later builds, where peak is not installed. Each kind of project is tuned once;
-- every test then gets a fresh checkout of it.
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

-- Prints the macros that each file was compiled with. -DFAST also makes the program smaller, so that it wins.
local MAIN_C = [[
#include <stdio.h>
#ifndef ONLY
const char more_ballast[5000] = {1};
#endif
const char *work(void);
int main(void) {
#ifdef ONLY
    printf("only ");
#endif
    return puts(work()) < 0;
}
]]
local WORK_C = [[
#ifndef FAST
const char ballast[50000] = {1};
#endif
const char *work(void) {
#if defined MORE
    return "more";
#elif defined FAST
    return "tuned";
#else
    return "plain";
#endif
}
]]
local CLEAN = "clean: ; rm -f *.o lib/*.o prog\n"
local KINDS = {
  plain = { Makefile = "CFLAGS = -O2\nall: prog\nprog: main.o work.o\n\t$(CC) -o $@ $^ $(LDFLAGS)\n" .. CLEAN },
  recursive = {
    Makefile = "CFLAGS = -O2\nall: prog\nprog: main.o lib/work.o\n\t$(CC) $(CFLAGS) -o $@ $^\n"
      .. "lib/work.o:\n\t$(MAKE) -C lib CFLAGS=-O2\n"
      .. CLEAN,
    ["lib/Makefile"] = "work.o: work.c\n",
    ["lib/work.c"] = WORK_C,
    ["work.c"] = false,
  },
}
KINDS.recursive.Makefile = KINDS.recursive.Makefile:gsub("lib/work.o:\n", "lib/work.o: sub ; @:\n.PHONY: sub\nsub:\n")
local TUNE = "-f Makefile -f " .. shell.quote(project.PEAK_MK) .. " PEAK_RUN='./prog | wc -l' PEAK_OBJECTIVE=size"
local OTHER_USER = shell.run("id -u").stdout == "0\n" and "setpriv --reuid=65534 --regid=65534 --clear-groups " or ""

local function sources(kind)
  local all = require("pl.tablex").merge({ ["main.c"] = MAIN_C, ["work.c"] = WORK_C }, KINDS[kind], true)
  all.Makefile = all.Makefile .. "-include peak-flags.mk\n"
  return all
end

local fragments = {}
local function checkout(kind, name)
  if not fragments[kind] then
    local tuned = project.new(sources(kind))
    assert.equal("wrapper", tuned:tune(TUNE .. " PEAK_FLAGS=-DFAST").delivery)
    fragments[kind] = tuned:read("peak-flags.mk")
  end
  local p = project.new(sources(kind), name)
  p:write("peak-flags.mk", fragments[kind])
  return p
end

-- Runs the command, then says what the program prints. A second make must find nothing to compile.
local function built(p, command, again)
  local output = p:must(command .. " >../log && ./prog").stdout
  expect.lacks(p:must(again or command:match("make[^&]*$"):gsub(" clean", "")).stdout, "work.c")
  return (output:gsub("\n", ""))
end

local function everything(p)
  return p:must("find .. ! -name log -printf '%p %s %T@\n' | grep -v '^\\.\\. ' | sort").stdout
end

for kind in pairs(KINDS) do
  describe("a " .. kind .. " fragment", function()
    after_each(project.remove_all)

    it("has the same few lines after its choices as any other, and never removes a folder", function()
      local function hook(of)
        return checkout(of):read("peak-flags.mk"):match("\n# You may edit.*")
      end
      assert.equal(hook("plain"), hook("recursive"))
      assert.is_true(select(2, hook(kind):gsub("\n[^#]", "")) <= 77)
      assert.is_nil(hook(kind):find("%f[%w]rm "))
    end)

    it("writes nothing when it is only read", function()
      local p = checkout(kind)
      for _, first in ipairs({ "true", "make" }) do
        p:must(first)
        local before = everything(p)
        p:run("make -n; make -q; make -n PEAK_TUNED=no; make -q PEAK_TUNED=no; make -np; make Makefile PEAK_TUNED=no")
        assert.equal(before, everything(p))
      end
    end)

    it("rebuilds for PEAK_TUNED in any spelling, for edits, and after a switch of branch", function()
      local p = checkout(kind)
      assert.equal("tuned", built(p, "make -j4"))
      for _, words in ipairs({ "OFF Yes", "False ON", "0 true" }) do
        assert.equal("plain", built(p, "make PEAK_TUNED=" .. words:match("^%S+")))
        assert.equal("tuned", built(p, "make PEAK_TUNED=" .. words:match("%S+$")))
      end
      assert.equal("more", built(p, "make peak_flags=-DMORE"))
      assert.equal("tuned", built(p, "make clean all"))
      assert.equal("plain", built(p, "mv peak-flags.mk .. && make clean all"))
      assert.equal("tuned", built(p, "cp ../peak-flags.mk . && make"))
      assert.equal("more", built(p, "echo 'peak_flags += -DMORE' >>peak-flags.mk && make"))
      assert.equal("only more", built(p, "echo 'peak_flags.main.c := -DONLY' >>peak-flags.mk && make"))
      assert.equal("plain", built(p, "echo .SECONDARY: >>Makefile && make PEAK_TUNED=no"))
    end)

    it("works in a folder with an odd name, with CRLF, a BOM and trailing spaces", function()
      local p = checkout(kind, [[R&D; it's "#1" 100% $x a:b/p]])
      p:write("peak-flags.mk", "\239\187\191" .. p:read("peak-flags.mk"):gsub("\n", "  \r\n"))
      for _, make in ipairs({ "make", os.getenv("MAKE_4_4") }) do
        assert.equal("tuned", built(p, make .. " -j4"))
        assert.equal("plain", built(p, make .. " PEAK_TUNED=no"))
      end
    end)

    it(
      "is silent under --warn-undefined-variables, and leaves the default goal, git and prebuilt objects alone",
      function()
        local p = checkout(kind)
        p:write("Makefile", "include peak-flags.mk\n" .. p:read("Makefile") .. "prog: blob.o\n")
        p:write(".gitignore", "*.o\nprog\n")
        p:must("echo 'int blob;' | cc -x c -c - -o blob.o && git init -q && git add -A")
        local defined = "CPPFLAGS= TARGET_ARCH= LDFLAGS= GNUMAKEFLAGS="
        assert.equal("", p:must("make -s --warn-undefined-variables " .. defined).output)
        assert.equal("tuned\n", p:must("./prog").stdout)
        assert.equal("", p:must("git ls-files --others --exclude-standard").stdout)
      end
    )

    it("leaves a finished build usable by another user", function()
      local p = checkout(kind)
      p:must("umask 027 && make && chmod a+rx .. && chmod -R a+rX *.* Makefile $(ls -d lib 2>/dev/null) && chmod a-w .")
      expect.lacks(p:must(OTHER_USER .. "make; status=$?; chmod u+w .; exit $status").stdout, "work.c")
    end)

    if kind ~= "recursive" then
      it("builds outside a read-only source tree", function()
        local p = checkout(kind)
        local make = OTHER_USER .. "make -C ../build -f ../project/Makefile -I ../project VPATH=../project"
        p:must("mkdir -m 777 ../build && chmod -R a+rX .. && chmod -R a-w . && ln -s build/prog ../prog")
        assert.equal("tuned\n", p:must(make .. " -s -j4 && ../prog").stdout)
        p:must(make .. " -q")
        assert.equal("plain\n", p:must(make .. " -s PEAK_TUNED=no && ../prog && chmod -R u+w .").stdout)
      end)

      it("checks the compiler that will really run", function()
        local p = checkout(kind)
        p:write("Makefile", p:read("Makefile"):gsub("^", "export PATH := $(CURDIR)/../bin:$(PATH)\n", 1))
        p:write("../bin/cc", '#!/bin/sh\nexec clang "$@"\n')
        p:must("cp ../bin/cc ../bin/gcc")
        local made = p:must("make -s -j2 && ./prog")
        assert.equal("plain\n", made.stdout)
        assert.equal(1, select(2, made.stderr:gsub("building untuned", "")), made.stderr)
      end)
    end
  end)
end

describe("a fragment", function()
  after_each(project.remove_all)

  it("gives files their own flags in sub-makes and above the project, from a folder with an odd name", function()
    local p = project.new({
      ["main.c"] = MAIN_C,
      ["work.c"] = false,
      ["../lib/work.c"] = WORK_C,
      ["../lib/Makefile"] = "CFLAGS = -O2\nwork.o: work.c\n",
      Makefile = "CFLAGS = -O2\nprog: main.o sub ; $(CC) -o $@ main.o ../lib/work.o\n.PHONY: sub\nsub: ; $(MAKE) -C ../lib\n"
        .. "-include peak-flags.mk\n",
    }, "top/project")
    p:tune(TUNE .. " PEAK_FLAGS=-DFAST")
    local edit = "peak_flags :=\npeak_flags.main.c := -DONLY\npeak_flags.../lib/work.c,absent.c := -DFAST"
    p:write("peak-flags.mk", (p:read("peak-flags.mk"):gsub("peak_flags := %-DFAST", edit)))
    p.dir = p.top .. "/a b&c#/project"
    shell.run(("cd %s && mv top 'a b&c#'"):format(p.top))
    assert.equal("only tuned", built(p, "sed -i 's/$/ /' peak-flags.mk && make"))
  end)

  it("rebuilds what other goals made, and nothing for `make install` after a packager's build", function()
    local p = checkout("plain")
    p:write("tools/tool.c", WORK_C .. "int puts(const char *);\nint main(void) { return puts(work()) < 0; }\n")
    p:write("Makefile", p:read("Makefile") .. "all: tools/tool\ninstall: all ; @:\n")
    assert.equal("tuned\n", p:must("make -s CC=gcc CFLAGS='-O2 -g' && tools/tool").stdout)
    assert.equal("", p:must("make install").stdout)
    assert.equal("plain\n", p:must("make -s PEAK_TUNED=no && tools/tool").stdout)
  end)
end)

describe("a fragment for a library that an earlier sub-make builds", function()
  after_each(project.remove_all)

  it("builds a fresh checkout, where the make that links has no rule for the library", function()
    local all = {
      ["main.c"] = MAIN_C,
      ["work.c"] = false,
      ["lib/work.c"] = WORK_C:gsub("const char ballast", "__attribute__((used)) static %0"),
      ["lib/Makefile"] = "CFLAGS = -O2\nlibwork.a: work.o ; $(AR) rcs $@ $^\n",
      Makefile = "CFLAGS = -O2\nall: ; $(MAKE) -C lib && sleep 0.1 && $(MAKE) prog\n"
        .. "prog: main.o lib/libwork.a ; $(CC) -o $@ $^\n-include peak-flags.mk\n",
    }
    local tuned = project.new(all)
    tuned:tune(TUNE .. " PEAK_FLAGS=-DFAST")
    all["peak-flags.mk"] = tuned:read("peak-flags.mk")
    local p = project.new(all)
    assert.equal("tuned", built(p, "make"))
    assert.equal("plain", built(p, "make PEAK_TUNED=no"))
  end)
end)
