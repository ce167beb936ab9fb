-- Each case is a trap of real Makefiles. Tuning must find -DFAST, and a plain make with the fragment
-- must then build exactly what -DFAST gives, and the original again under PEAK_TUNED=no.
-- A case is `timed` if its trap is also one for the profile, for hot files or for links behind a padding.
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

local LINK = "prog: main.o work.o\n\t$(CC) $(CFLAGS) -o $@ $^\n"
local SUB = { ["work.c"] = false, ["lib/work.c"] = project.WORK_C }

local function with(base, more)
  return require("pl.tablex").merge(base, more, true)
end

local function crlf(text)
  return (text:gsub("\n", "\r\n"))
end

local cases = {
  {
    "a sub-make that sets its own CFLAGS and is only called when its archive is missing",
    timed = true,
    both_modes = true,
    rules = "CFLAGS = -O1\nprog: main.o lib/libwork.a\n\t$(CC) -o $@ main.o -Llib -lwork\nlib/libwork.a:\n\t$(MAKE) -C lib\n",
    files = with(SUB, {
      ["lib/Makefile"] = "CC = gcc -std=gnu99\noverride CFLAGS := -O2\nHERE := $(dir $(firstword $(MAKEFILE_LIST)))\n"
        .. "libwork.a: work.o\n\ttest -f $(HERE)work.c && $(AR) rcs $@ $^\n",
    }),
  },
  {
    "flags in another variable, a later -Os and a link that names gcc",
    rules = "OPT := -O2\nprog: main.o work.o\n\tgcc -o $@ $^\n%.o: %.c\n\t$(CC) $(CFLAGS) $(OPT) -c $< -Os\n",
  },
  {
    "an early copy of CFLAGS with ccache, in a CRLF checkout",
    rules = crlf("CFLAGS = -O2\nCOMPILE := $(CC) $(CFLAGS)\n" .. LINK .. "%.o: %.c\n\t$(COMPILE) -c $<\n"),
    make = 'CCACHE_DIR="$PWD/../ccache" make CC="ccache gcc"',
    crlf = true,
  },
  { "CC=clang and -Werror", rules = "CFLAGS = -O2 -Wall -Wextra -Werror\n" .. LINK, make = "make CC=clang" },
  {
    "CC=gcc-12 under make -j -rR",
    rules = "CC = gcc-12\nCFLAGS = -O2\n" .. LINK .. "%.o: %.c\n\t$(CC) $(CFLAGS) -c $<\n",
    make = "make -j3 -rR",
  },
  {
    "CC=/usr/bin/gcc and CFLAGS on the command line",
    rules = LINK,
    make = "make CC=/usr/bin/gcc CFLAGS='-O1 -g'",
  },
  {
    "an absolute compiler and no variable at the end",
    both_modes = true,
    rules = "CC = /usr/bin/gcc -std=gnu11\n" .. LINK .. "%.o: %.c\n\t$(CC) -c $< -O2\n",
  },
  {
    "C++ under .ONESHELL, with a response file and quoted values",
    rules = ".ONESHELL:\nCXXFLAGS = -O2 @options -DTEXT='\"a $$b \\#\"'\nprog: main.o work.o\n\tcd .\n\t$(CXX) -o $@ $^\n",
    files = {
      ["main.c"] = false,
      ["work.c"] = false,
      ["main.cpp"] = project.MAIN_C,
      ["work.cpp"] = project.WORK_C,
      options = '-DA="b c"\r\n-Wall',
    },
  },
  {
    "one command that compiles and links several sources",
    timed = true,
    rules = "CFLAGS = -O2\nprog: main.c work.c\n\t$(CC) $(CFLAGS) -o $@ $^\n",
    says = "per-file flags cannot apply",
  },
  {
    "one command that compiles several sources, with Clang and -Werror",
    rules = "CFLAGS = -O2 -Werror\nprog: main.c work.c\n\t$(CC) $(CFLAGS) -c $^\n\t$(CC) -o $@ main.o work.o -lm\n",
    make = "make CC=clang",
  },
  {
    "a host tool, a generated source, a probe at parse time, and a compiled-in date and branch",
    both_modes = true,
    setup = "git init -q .",
    rules = "CFLAGS := -O2 $(shell $(CC) -Wall -c -x c /dev/null -o /dev/null && echo -Wall)\n"
      .. "CFLAGS += $(if $(file <.git/HEAD),-DUNDER_GIT,$(error no history))\n"
      .. LINK
      .. "work.c: gen work.in\n\t./gen <work.in >$@\ngen: gen.c\n\t$(CC) -o $@ $<\n",
    files = {
      ["work.c"] = false,
      ["work.in"] = project.WORK_C .. "const char *built = __DATE__ __TIME__;\n",
      ["gen.c"] = "#include <stdio.h>\nint main(void) { for (int c; (c = getchar()) != EOF;) putchar(c); }",
    },
  },
  {
    "a shared library found by an absolute run path, and one source compiled two ways",
    timed = true,
    rules = "CFLAGS = -O2\nprog: main.o libwork.so libwork.a\n\t$(CC) -o $@ main.o -L. -lwork -Wl,-rpath,$(CURDIR)\n"
      .. "libwork.so: work.pic.o\n\t$(CC) -shared -o $@ $^\nlibwork.a: work.o\n\t$(AR) rcs $@ $^\n"
      .. "%.pic.o: %.c\n\t$(CC) $(CFLAGS) -fPIC -c $< -o $@\n",
    product = "libwork.so",
  },
  {
    "absolute paths, dependency files and sources listed by find",
    rules = "TOP = {dir}\nCFLAGS = -O2 -MMD\nOBJECTS := $(patsubst ./%.c,$(TOP)/out/%.o,$(sort $(shell find . -name '*.c')))\n"
      .. "prog: $(OBJECTS)\n\t$(CC) -o $(TOP)/prog $^\n$(TOP)/out/%.o: $(TOP)/%.c\n\tmkdir -p $(@D)\n\t$(CC) $(CFLAGS) -c $< -o $@\n"
      .. "-include $(OBJECTS:.o=.d)\n",
  },
  {
    "objects in a folder above the Makefile's",
    timed = true,
    both_modes = true,
    rules = "CFLAGS = -O2\nprog: main.o ../lib/work.o\n\t$(CC) -o $@ $^\n",
    files = { ["work.c"] = false, ["../lib/work.c"] = project.WORK_C },
    root = "../",
  },
  {
    "a Makefile that is not safe under -j, driven by a stamp file",
    timed = true,
    rules = "CFLAGS = -O2\nall: stamp prog\nstamp: work.c\n\tsleep 0.1; $(CC) $(CFLAGS) -c work.c; $(AR) rcs libwork.a work.o; touch $@\n"
      .. "prog: main.o FORCE\n\t$(CC) -o $@ main.o libwork.a\nFORCE:\n",
  },
  {
    "a prebuilt object, and an object folder named by a hash of CFLAGS",
    timed = true,
    rules = "CFLAGS = -O2\nOUT := o$(firstword $(shell echo $(CFLAGS) | cksum))\nprog: blob.o $(OUT)/work.o\n\t$(CC) -o $@ $^\n"
      .. "$(OUT)/%.o: %.c\n\tmkdir -p $(@D); $(CC) $(CFLAGS) -c $< -o $@\n",
    setup = "cc -c main.c -o blob.o && rm main.c",
  },
  {
    "make -C into a folder with spaces, brackets and accents, in another locale",
    timed = true,
    both_modes = true,
    name = "mon projet [été] (1)",
    rules = "CFLAGS = -O2\nprog: main.o sub\n\t$(CC) -o $@ main.o lib/work.o\nsub:\n\t$(MAKE) -C lib work.o CFLAGS=-O2\n",
    files = SUB,
    make = 'd=$PWD; cd /; LC_ALL=C.UTF-8 LANGUAGE=de make -C "$d"',
  },
  {
    "no mount namespace, with input outside the tree",
    rules = "CFLAGS = -O2 -I$(CURDIR)\nPEAK_RUN = $(CURDIR)/prog `cat ../data/rounds`\n" .. LINK,
    files = { ["../data/rounds"] = "3000000" },
    make = "make PEAK_MOUNT=no",
  },
  {
    "a second -f, with no edit to the Makefile",
    files = { ["build.mk"] = project.RULES, Makefile = "$(error wrong makefile)" },
    make = "make -f build.mk $(test -f peak-flags.mk && echo -f peak-flags.mk)",
    tune = "-f " .. shell.quote(project.PEAK_MK) .. " PEAK_RUN=./prog PEAK_TIMING=shared",
    says = "-include peak-flags.mk",
  },
  {
    "GNU Make 4.4 with a sub-make",
    rules = "prog: main.o sub\n\t$(CC) -o $@ main.o lib/work.o\nsub:\n\t$(MAKE) -C lib work.o CFLAGS=-O2\n",
    files = SUB,
    make = (os.getenv("MAKE_4_4") or "") .. " -j2",
    missing = not os.getenv("MAKE_4_4") and "MAKE_4_4 does not name a GNU Make 4.4",
  },
  {
    "automake and libtool",
    files = {
      Makefile = false,
      ["configure.ac"] = "AC_INIT([p],[1])\nAM_INIT_AUTOMAKE([foreign])\nAC_PROG_CC\nLT_INIT\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
      ["Makefile.am"] = "lib_LTLIBRARIES = libwork.la\nlibwork_la_SOURCES = work.c\nbin_PROGRAMS = prog\nprog_SOURCES = main.c\nprog_LDADD = libwork.la\n",
      GNUmakefile = "include Makefile\n" .. project.INCLUDES,
    },
    setup = "autoreconf -i && ./configure -q --disable-static",
    product = ".libs/libwork.so.0.0.0",
    says = "a build in another folder does not read GNUmakefile",
  },
}

describe("tuning and the fragment work with", function()
  after_each(project.remove_all)

  for _, case in ipairs(cases) do
    local test = case.missing and pending or it
    local function body()
      local p = project.new(case.files, case.name)
      if case.rules then
        p:write(
          "Makefile",
          case.rules:gsub("{dir}", p.dir) .. (case.crlf and crlf(project.INCLUDES) or project.INCLUDES)
        )
      end
      local make, product = case.make or "make", case.product or "prog"
      p:must(case.setup or "true")
      p:must(make)
      local untuned, before = p:code(product), p:listing()

      local objective = case.timed and "" or project.BY_SIZE
      local result, output = p:tune(objective .. "PEAK_FLAGS=-DFAST " .. (case.tune or ""), make)
      assert.same({ "improved", { "-DFAST" } }, { result.verdict, result.flags }, output)
      assert.equal("wrapper", result.delivery, output)
      if case.says then
        expect.contains(output, case.says)
      end
      local fragment = p:read("peak-flags.mk")
      p:must("rm -r peak-flags.mk")
      assert.equal(before, p:listing())
      p:write("peak-flags.mk", case.crlf and crlf(fragment) or fragment)

      local used, confirmed = p:journal("heat")[1].used, nil
      for _, build in ipairs(p:journal("build")) do
        local subject = build.candidate
        confirmed = subject.flags[1] == "-DFAST" and not subject.layout and build.program.code or confirmed
      end
      p:must("rm -rf .peak")
      p:must(make)
      local codes = {}
      for i, file in ipairs(used) do
        codes[i] = p:code((case.root or "") .. file)
      end
      assert.equal(confirmed, require("peak.text").digest(table.concat(codes)))
      assert.not_equal(untuned, p:code(product))
      p:must(make .. " PEAK_TUNED=no")
      assert.equal(untuned, p:code(product))
    end
    if case.both_modes then
      project.both_modes(test, case[1], body)
    else
      test(case[1] .. (case.missing and ": " .. case.missing or ""), body)
    end
  end
end)
