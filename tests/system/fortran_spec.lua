-- Fortran, alone and beside C: modules, the cache, and flags that fit one language only.
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

-- -fdefault-real-8 doubles the score through two modules, and -funsigned-char triples it. Under -Werror each
-- stops the other language's compiler.
local MIXED = {
  ["main.c"] = false,
  ["work.c"] = "int work(void) { return (char)-1 > 0 ? 3 : 1; }",
  ["width.inc"] = "integer, parameter :: width = kind(1.0)\n",
  ["kinds.f90"] = "module kinds\ninclude 'width.inc'\nend\n",
  ["old.f"] = "C     Fixed form.\n      module old\n      use kinds\n      end\n",
  ["main.F90"] = [[
use old
interface
  integer function work() bind(c)
  end
end interface
print '(i0)', width * work()
end
]],
}

local RULES = [[
FC = gfortran
CFLAGS = -O2 -Werror
%s = -O2 -Werror -J$(CURDIR)/modules
prog: main.o old.o kinds.o work.o ; $(FC) -o $@ $^
%%.o: %%.f90 ; mkdir -p modules; $(FC) $(%s) -c $<
%%.o: %%.f ; $(FC) $(%s) -c $<
%%.o: %%.F90 ; $(FC) $(%s) -c $<
main.o: old.o
old.o: kinds.o
PEAK_OBJECTIVE = max-metric
PEAK_METRIC = cat
PEAK_FILTER = wc -l
PEAK_TIMING = auto
]]

describe("Fortran beside C", function()
  after_each(project.remove_all)

  it("gets the catalogue, with Fortran's own flags, and the levers", function()
    local p = project.new(MIXED)
    p:write("Makefile", RULES:format("FFLAGS", "FFLAGS", "FFLAGS", "FFLAGS") .. project.INCLUDES)
    local listed = p:must("make peak-list PEAK_ALLOW='pgo native'").output
    expect.contains(listed, "-O3", "-funroll-loops", "-flto=auto", "inline-arg-packing", "-march=native")
    expect.lacks(listed, "not tried")
  end)

  for _, case in ipairs({ { "FCFLAGS", "auto" }, { "OPT", "no" } }) do
    local variable, mount = table.unpack(case)
    it(("is tuned with its flags in %s and PEAK_MOUNT=%s"):format(variable, mount), function()
      local p = project.new(MIXED)
      p:write("Makefile", RULES:format(variable, variable, variable, variable) .. project.INCLUDES)
      assert.equal("4\n", p:must("make -s && ./prog").stdout)
      local result = p:tune("PEAK_FLAGS='-fdefault-real-8 -funsigned-char' PEAK_MOUNT=" .. mount)
      assert.same({ 6, {} }, { result.speedup, result.rejected })
      assert.equal("24\n", p:must("make -s -j2 && make -q && ./prog").stdout)
      local clone = "mkdir ../clone && cp Makefile *.mk *.[cf] *.?90 *.inc ../clone && cd ../clone"
      assert.equal("24\n", p:must(clone .. " && make -s -j2 && ./prog").output)
      assert.equal("4\n", p:must("make -s PEAK_TUNED=no && ./prog").stdout)
    end)
  end
end)

describe("the object cache, for Fortran", function()
  after_each(project.remove_all)

  it(
    "restores modules, keeps the date of one that is unchanged, and notices a module or INCLUDE that changed",
    function()
      local p = project.new(MIXED)
      p:must(("mkdir shims slot cache memos m && %s/build/bin/peak-cc --shims=shims"):format(shell.quote(shell.root)))
      -- Which of the two compiles came from the cache.
      local function build(first)
        local settings = "export _PEAK_TREE=$PWD _PEAK_SLOT=slot _PEAK_TARGET=x _PEAK_CACHE=cache _PEAK_MEMO=memos"
        p:must(
          ("%s; %s; : >slot/plan; : >slot/log"):format(first, settings)
            .. " && shims/gfortran -Jm -c kinds.f90"
            .. " && shims/gfortran -Jm -c old.f"
        )
        return (p:read("slot/log"):gsub('[^\n]*"cached":(%l+)[^\n]*\n', "%1 "))
      end
      assert.equal("false false ", build(":"))
      local sums = p:must("cksum *.o m/*").stdout
      assert.equal("true true ", build("rm *.o m/* memos/*"))
      assert.equal(sums, p:must("cksum *.o m/*").stdout)
      assert.equal("true true ", build("touch -d @9 m/*"))
      assert.equal("9\n9\n", p:must("stat -c %Y m/*").stdout)
      assert.equal("false false ", build("echo 'integer, parameter :: width = 1' >width.inc"))
    end
  )
end)
