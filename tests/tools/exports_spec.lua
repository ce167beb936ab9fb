local project = require("support.project")
local shell = require("support.shell")

describe("peak-code --exports", function()
  after_each(project.remove_all)

  it("lists what others can link to, with versions, and nothing in an archive of intermediate code", function()
    local p = project.new({
      ["a.c"] = "int data; __attribute__((weak)) void hook(void) {} static void own(void) {} void api(void) { own(); }",
      ["b.cc"] = "inline int copy() { return 1; } int real() { return copy(); }",
      ["m.c"] = '#include <stdio.h>\nint main(void) { fputs("", stdout); return ferror(stdout); }',
      map = "V1 { global: api; local: *; };",
    })
    p:must("cc -fPIC -c a.c b.cc && ar rc plain.a a.o b.o && cc -shared -Wl,--version-script=map a.o -o lib.so")
    p:must("cc -flto -c a.c && ar rc slim.a a.o && cc m.c -o prog")
    local found = {}
    for _, name in ipairs({ "plain.a", "slim.a", "lib.so", "prog", "map" }) do
      found[name] = shell.tool(("peak-code --exports %s/%s"):format(p.dir, name)).json[1].exports
      table.sort(found[name] or {})
    end
    local plain = { "_Z4realv", "api", "data", "hook" }
    assert.same({ ["plain.a"] = plain, ["slim.a"] = {}, ["lib.so"] = { "V1@@V1", "api@@V1" }, prog = {} }, found)
  end)
end)
