local constructors = require("peak.toolchain.constructors")
local project = require("support.project")
local shell = require("support.shell")

local function linkage(p, names)
  local found = shell.tool("peak-linkage " .. names:gsub("%S+", p.dir .. "/%0")).json
  for _, file in ipairs(found) do
    table.sort(file.exports or {})
  end
  return found
end

describe("peak-linkage", function()
  after_each(project.remove_all)

  it("lists what others can link to or override, and tells bytecode from code", function()
    local p = project.new({
      ["a.c"] = "int data; __attribute__((weak)) void hook(void) {} static void own(void) {} void api(void) { own(); hook(); }",
      ["b.cc"] = "inline int copy() { return 1; } int real() { return copy(); }",
      ["m.c"] = '#include <stdio.h>\nint main(void) { fputs("", stdout); return ferror(stdout); }',
      map = "V1 { global: api; hook; local: *; };",
    })
    p:must("cc -fPIC -c a.c b.cc && ar rc plain.a a.o b.o && cc -shared -Wl,--version-script=map a.o -o lib.so")
    p:must("cc -flto -c a.c && ar rc slim.a a.o && cc m.c -Wl,-z,now -o prog")
    local plain, slim, library, program, other = table.unpack(linkage(p, "plain.a slim.a lib.so prog map"))
    assert.same({ { "_Z4realv", "api", "data", "hook" }, { "_Z4copyv" } }, { plain.exports, plain.copies })
    assert.same({ false, true, {} }, { plain.bytecode, slim.bytecode, slim.exports })
    assert.same({ { "V1@@V1", "api@@V1", "hook@@V1" }, { "hook" } }, { library.exports, library.overridable })
    assert.same({ "program", {}, { "libc.so.6" } }, { program.kind, program.exports, program.needed })
    assert.matches("relro now", table.concat(program.hardening, " "))
    assert.is_nil(other.kind)
  end)

  it("tells the constructors whose order can matter from the others", function()
    local p = project.new({
      ["streams.cc"] = '#include <iostream>\nvoid say() { std::cout << "x"; }',
      ["table.cc"] = '#include <string>\nstatic std::string names[] = {"one", "a name that is too long to be held in place"};\n'
        .. "int width(int i) { return names[i].size(); }",
      ["reader.cc"] = "int width(int); int first = width(0);",
      ["prints.c"] = 'int puts(const char *); __attribute__((noinline)) static void say(void) { puts("x"); }\n'
        .. "__attribute__((constructor)) static void start(void) { say(); }",
      ["quiet.c"] = 'int puts(const char *), n; void later(void) { puts("x"); }\n'
        .. "__attribute__((constructor)) static void start(void) { n = 1; }",
    })
    p:must("cp prints.c again.c && cc -O2 -c streams.cc table.cc reader.cc prints.c again.c quiet.c")
    for objects, wanted in pairs({
      ["streams.o table.o quiet.o"] = "",
      ["streams.o table.o prints.o quiet.o"] = "",
      ["streams.o table.o prints.o again.o quiet.o"] = "prints.o again.o",
      ["streams.o table.o reader.o"] = "reader.o table.o",
    }) do
      local names = {}
      for i, unit in ipairs(constructors.ordered(linkage(p, objects))) do
        names[i] = unit.path:match("[^/]*$")
      end
      assert.equal(wanted, table.concat(names, " "), objects)
    end
  end)
end)
