-- Links are served from the cache, and the code of link-time optimisation is made once.
local json = require("dkjson")
local project = require("support.project")
local shell = require("support.shell")

-- The linker is made slow, since a quick link is not stored. Each run of lto1 leaves a line in ../generated.
local function new()
  local p = project.new({
    ["main.c"] = '#include <stdio.h>\nint value(void);\nint main(void) { return printf("%d", value()) < 0; }\n',
    ["slow/ld"] = '#!/bin/sh\nsleep 0.1; exec ld.bfd "$@"\n',
    ["slow/lto1"] = '#!/bin/sh\necho >>../generated; exec "$(COMPILER_PATH= gcc -print-prog-name=lto1)" "$@"\n',
    ["slot/plan"] = "",
  })
  local tool = shell.quote(shell.root) .. "/build/bin/peak-cc"
  p:must(
    ("mkdir shims cache lto && cp %s . && ./peak-cc --shims=shims && ln -s ../peak-cc lto/lto-wrapper"):format(tool)
  )
  return p
end

local function compile_value(p, value, flags)
  p:must(("echo 'int value(void) { return %d; }' >value.c && gcc -O2 %s -c value.c"):format(value, flags or ""))
end

-- Returns what the program prints, and whether the cache served its link.
local function link(p, arguments)
  local settings =
    "_PEAK_TREE=$PWD _PEAK_SLOT=$PWD/slot _PEAK_CACHE=$PWD/cache _PEAK_WRAPPER=$PWD/peak-cc _PEAK_TARGET=x"
  local format = "rm -f prog slot/log; COMPILER_PATH=$PWD/slow %s shims/gcc -o prog %s && ./prog"
  local printed = p:must(format:format(settings, arguments))
  return { printed.stdout, json.decode(p:read("slot/log")).cached }
end

describe("the cache of links", function()
  after_each(project.remove_all)

  for name, case in pairs({
    ["an object"] = { "main.o value.o", "true" },
    ["an archive that -l names"] = { "main.o -L . -lvalue", "ar rcsD libvalue.a value.o" },
    ["a member of a thin archive"] = { "main.o thin.a", "ar rcsDT thin.a value.o" },
    ["an input that only the linker reads"] = { "main.o -Wl,value.o", "true" },
  }) do
    it("serves a link again, but not after a change to " .. name, function()
      local p = new()
      compile_value(p, 1)
      p:must("gcc -c main.c && " .. case[2])
      assert.same({ { "1", false }, { "1", true } }, { link(p, case[1]), link(p, case[1]) })
      compile_value(p, 2)
      p:must(case[2])
      assert.same({ "2", false }, link(p, case[1]))
    end)
  end

  it("makes no code again for a link that also compiles", function()
    local p, command = new(), "-O2 -flto main.c value.o"
    compile_value(p, 1, "-flto")
    assert.same({ "1", false }, link(p, command))
    local generated = assert(p:read("../generated"))
    assert.same({ "1", true }, link(p, command))
    assert.equal(generated, p:read("../generated"))
    p:must("gcc -o direct " .. command)
    assert.equal(p:code("direct"), p:code("prog"))
    p:must("sed -i 's/value())/value() + 1)/' main.c")
    assert.same({ "2", false }, link(p, command))
  end)

  it("leaves out a link that also writes a map", function()
    local p = new()
    compile_value(p, 1)
    p:must("gcc -c main.c")
    link(p, "main.o value.o -Wl,-Map=prog.map")
    p:must("rm prog.map")
    assert.same({ { "1", false }, true }, { link(p, "main.o value.o -Wl,-Map=prog.map"), p:exists("prog.map") })
  end)

  it("shifts the code of link-time optimisation without making it again", function()
    local p = new()
    compile_value(p, 1, "-flto -g")
    p:must("gcc -O2 -flto -g -c main.c && ar rcs libvalue.a value.o")
    p:must([[printf '.section .text.unlikely,"axR"\n.skip 999\n.section .note.GNU-stack\n' | as -o padding.o]])
    link(p, "-flto=auto main.o libvalue.a")
    local generated, code = p:read("../generated"), p:code("prog")
    assert.same({ "1", false }, link(p, "padding.o -flto=auto main.o libvalue.a"))
    assert.equal(generated, p:read("../generated"))
    assert.not_equal(code, p:code("prog"))
    p:must("gcc -o direct padding.o -flto=auto main.o libvalue.a")
    assert.equal(p:code("direct"), p:code("prog"))

    compile_value(p, 2, "-flto -g")
    p:must("ar rcs libvalue.a value.o")
    assert.same({ "2", false }, link(p, "padding.o -flto=auto main.o libvalue.a"))
  end)
end)
