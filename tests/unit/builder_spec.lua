local budgets = require("peak.tune.budget")
local builders = require("peak.build.builder")
local process = require("peak.process")
local scripted = require("support.scripted")

describe("a linker's warning", function()
  it("is not new for naming a copy of the same archive", function()
    local function link(archive, symbol)
      return { { messages = ("/usr/bin/ld: warning: size of `%s' changed in %s(a.o)\n"):format(symbol, archive) } }
    end
    local new = require("peak.build.warnings").new
    assert.equal(0, #new(link("./.libs/libx.a", "x"), link("/tmp/twins-1/8/libx.a", "x")))
    assert.equal(1, #new(link("./.libs/libx.a", "x"), link("/tmp/twins-1/8/libx.a", "y")))
  end)
end)

describe("the builder", function()
  local now, next_one = scripted.candidate({ "-a" }), scripted.candidate({ "-b" })
  local builder, events

  before_each(function()
    local store = { room = { builds = 2 }, pin = tostring }
    builder, events =
      builders.new({ project = { build_s = 1, compile_s = 1, steps = {} }, store = store }, budgets.new(60)), {}
    builder.journal = { add = function() end }
    function builder.workspace.build(_, subjects, _, cpus)
      table.insert(events, "begin " .. subjects[1][1].id .. (cpus and " on " .. cpus[1] or ""))
      process.sleep(0.01)
      table.insert(events, "end " .. subjects[1][1].id)
      return { { status = "ok", program = { id = subjects[1][1].id } } }
    end
  end)

  -- luv crashes if Lua ends while a timer is still being closed.
  teardown(function()
    require("luv").run("nowait")
  end)

  local function rate_with_the_next_expected()
    local future = builder:submit(next_one)
    builder:build({ now })
    builder:build({ now }, true)
    table.insert(events, "rate -a")
    assert.equal("-b", builder:await({ future })[1].program.id)
  end

  it("builds the next batch on the spare cores while this one is rated", function()
    builder.spare_cpus = { 3 }
    rate_with_the_next_expected()
    assert.same({ "begin -a", "end -a", "begin -b on 3", "rate -a", "end -b" }, events)
  end)

  it("builds nothing during a rating when no core is spare", function()
    rate_with_the_next_expected()
    assert.same({ "begin -a", "end -a", "rate -a", "begin -b", "end -b" }, events)
  end)
end)
