-- The object cache serves a compile again, and never after anything that it read has changed.
local project = require("support.project")
local shell = require("support.shell")

describe("the object cache", function()
  after_each(project.remove_all)

  local VALUE = '#include "v.h"\nint value = V;\n'
  -- Each case has a source, flags, files, and a command that changes what the source compiles to.
  for name, case in pairs({
    ["a system header under -MMD"] = {
      VALUE,
      "-MMD -isystem sys",
      { ["sys/v.h"] = "#define V 1" },
      "echo '#define V 2' >sys/v.h",
      same_run = true,
    },
    ["a new header earlier on the path"] = {
      VALUE,
      "-Ifirst -Isecond",
      { ["first/other.h"] = "", ["second/v.h"] = "#define V 1" },
      "echo '#define V 2' >first/v.h",
    },
    ["a header that is only asked about"] = {
      'int value =\n#if __has_include("v.h")\n1 +\n#endif\n1;',
      "",
      {},
      ": >v.h",
    },
    ["a precompiled header"] = {
      VALUE,
      "",
      { ["v.h"] = "#define V 1", ["w.h"] = "#define V 2" },
      "cc w.h -o v.h.gch",
      setup = "cc v.h",
      uncached = true,
    },
    ["a header under CMake's options for C++20"] = {
      VALUE,
      "-x c++ -std=gnu++20 -fmodules-ts -fmodule-mapper=a.modmap",
      { ["v.h"] = "#define V 1", ["a.modmap"] = "$root .\n" },
      "echo '#define V 2' >v.h",
    },
    ["a file that the assembler includes"] = {
      '__asm__(".data; .incbin \\"blob\\"");',
      "",
      { blob = "one" },
      "printf two >blob",
      uncached = true,
    },
    ["the project's own profile"] = {
      "int main(int n, char **v) { for (int i = 0; i < 1000 * n; i++) if (n > 1) v[0][0] += v[1][i % 2]; }",
      "-O2 -fprofile-use",
      {},
      "rm a.gcda && ./trained xy",
      setup = "cc -O2 -fprofile-generate -c a.c && cc -fprofile-generate a.o -o trained && ./trained",
      uncached = true,
    },
  }) do
    it("notices " .. name, function()
      local p = project.new(case[3])
      p:write("a.c", case[1])
      p:must(("mkdir shims slot cache memos && %s/build/bin/peak-cc --shims=shims"):format(shell.quote(shell.root)))
      local settings = "_PEAK_TREE=$PWD _PEAK_SLOT=slot _PEAK_TARGET=x _PEAK_CACHE=cache _PEAK_MEMO=memos"
      local compile = ("%s shims/cc %s -c a.c && cksum a.o"):format(settings, case[2])
      local before = p:must((case.setup or ":") .. " && : >slot/plan && " .. compile).stdout
      assert.equal(before, p:must("rm -f memos/* a.o && " .. compile).stdout)
      assert.equal(not case.uncached, p:read("slot/log"):find('"cached":true') ~= nil)
      p:must(case[4] .. (case.same_run and "" or " && rm -f memos/*"))
      local after = p:must(compile).stdout
      assert.not_equal(before, after)
      assert.equal(p:must(("cc %s -c a.c && cksum a.o"):format(case[2])).stdout, after)
    end)
  end

  it("gives each tree an object that names that tree", function()
    local p = project.new()
    p:must(
      ("mkdir shims slot cache memos && : >slot/plan && %s/build/bin/peak-cc --shims=shims"):format(
        shell.quote(shell.root)
      )
    )
    local settings = "_PEAK_TREE=$PWD _PEAK_SLOT=../slot _PEAK_TARGET=x _PEAK_CACHE=../cache _PEAK_MEMO=../memos"
    for _, tree in ipairs({ "one", "two", "longer" }) do
      p:write(tree .. "/a.c", "const char *name = __FILE__;")
      p:must(("cd %s && %s ../shims/cc -c $PWD/a.c && cc -c $PWD/a.c -o b.o && cmp a.o b.o"):format(tree, settings))
    end
    assert.equal(1, select(2, p:read("slot/log"):gsub('"cached":true', "")))
  end)
end)
