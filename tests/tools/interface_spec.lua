-- The rules by which a tuned library or program is held against the plain one.
local candidate = require("peak.toolchain.candidate")
local interface = require("peak.build.interface")
local inventory = require("peak.toolchain.inventory")
local json = require("dkjson")
local project = require("support.project")
local shell = require("support.shell")
local text = require("peak.text")
local tools = require("peak.tools")

-- The event loop that starts peak's processes cannot share this process with the shell of the specs.
function tools.call(argv, options)
  argv[1] = shell.root .. "/build/bin/" .. argv[1]
  return (json.decode(shell.run(("cd %s && %s"):format(shell.quote(options.cwd), text.join(argv))).stdout))
end

local SOURCE = [[
__attribute__((section("table"), used)) static int entry = 1;
void fill(char *);
int hook(void) { char room[64]; fill(room); return room[0]; }
int api(void) { return hook() + 1; }
]]
local LIBRARY = "cc -O2 -fPIC -shared -fstack-protector-strong -Wl,-z,now a.c -o out "

describe("the interface of a tuned build", function()
  after_each(project.remove_all)

  for _, case in ipairs({
    { LIBRARY, "-O3", {} },
    { LIBRARY, "-fno-semantic-interposition", {}, "out no longer lets a client override hook" },
    { LIBRARY, "-fno-semantic-interposition", { flags = { "-fno-semantic-interposition" } } },
    { LIBRARY, "-Wl,--gc-sections", {}, "out loses its section table" },
    { LIBRARY, "-Wl,-z,lazy", { compiler = "clang" }, "out loses its hardening: now" },
    { LIBRARY, "-fno-stack-protector", { compiler = "clang" }, "out loses its hardening: stack protector" },
    { LIBRARY, "$(cc -print-file-name=crtfastmath.o)", { flags = { "-ffast-math" } }, "out gains a constructor" },
    { "f() { cc -c a.c $* && ar rc out a.o; }; f ", "-flto -ffat-lto-objects", {}, "out holds bytecode" },
  }) do
    local build, added, spelt, wanted = table.unpack(case)
    it(("is %s with %s"):format(wanted and "refused" or "accepted", added), function()
      local p = project.new({ ["a.c"] = SOURCE })
      p:must("cc -c a.c -o own.o && " .. build)
      local tree, steps = { root = p.dir }, { { sources = { "a.c" }, output = "own.o" } }
      local own = { family = "gcc", project = { base = tree, trees = tree, steps = steps } }
      local plain = { out = inventory.read(p.dir, { "out" })[1] }
      p:must("rm out && " .. build .. added)
      local difference = interface.compare(plain, tree, candidate.parse(spelt), own)
      assert.equal(wanted, difference and difference:sub(1, wanted and #wanted))
    end)
  end
end)
