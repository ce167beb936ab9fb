local candidate = require("peak.toolchain.candidate")
local drafts = require("support.drafts")
local read = require("peak.deliver.read")
local options = require("peak.toolchain.options")
local scripted = require("support.scripted")
local shell = require("support.shell")
local text = require("peak.text")
local utils = require("pl.utils")

local function render(subject)
  return drafts.render("peak-flags.mk", subject, ("./prog a-long-argument "):rep(20) .. "\\")
end

describe("reading a fragment back", function()
  local name = os.tmpname()
  teardown(function()
    os.remove(name)
  end)

  local function read_back(content)
    utils.writefile(name, content, true)
    return read(name)
  end

  it("gives the flags that were written and that make sees, in lines of 120 characters, over seeds", function()
    math.randomseed(9)
    local alphabet = { "a", "bcdefgh", " ", "'", '"', "\\", "$", "#", ",", "=", "%", "(", "é" }
    for _ = 1, 40 do
      local words = {}
      for i = 1, math.random(20) do
        words[i] = "-D" .. i
        for _ = 1, math.random(0, 5) do
          words[i] = words[i] .. alphabet[math.random(#alphabet)]
        end
      end
      local subject = { flags = options.group(words), files = {} }
      for i = 1, math.random(0, 30) do
        subject.files[("src/file%d.c"):format(i)] = { "-f" .. math.random(2) }
      end
      local content = render(candidate.parse(subject))
      assert.same(subject, candidate.spell(read_back(content).candidate))
      local make = "make -s -f %s --eval='peak-show: ; @printf \"%%s\\0\" $(peak_flags)' peak-show"
      local printed = shell.run(make:format(name))
      assert.equal(table.concat(words, "\0") .. "\0", printed.stdout)
      for line in content:match("^.-\n#\n"):gmatch("[^\n]+") do
        assert.is_true(#line <= 120, line)
      end
    end
  end)

  local written = render(scripted.candidate({ "-O3" }))

  it("follows hand edits, however the file was saved", function()
    local edited = written:gsub(":= %-O3", "= -O2 \\\n  -fa # why\npeak_flags+=-fb")
      .. "peak_flags.x.c += -fc\npeak_flags ?= -no"
    for _, content in ipairs({ edited, "\239\187\191" .. edited:gsub("([^\\])\n", "%1 \n"):gsub("\n", "\r\n") }) do
      local found = read_back(content)
      local spelt = candidate.spell(found.candidate)
      assert.same({ "-O2 -fa -fb", { "-fc" } }, { text.join(spelt.flags), spelt.files["x.c"] })
      assert.equal("gcc version 12 x86_64", found.compiler)
    end
  end)

  it("refuses an edit that it cannot follow, naming the line", function()
    for edit, problem in pairs({
      ["peak_flags += $(EXTRA)"] = "another variable",
      ["peak_flag += -O2"] = "no variable of a fragment",
      ["peak_flags += '-O2"] = "quote",
      ["peak_flags != echo -O2"] = "peak_flags != echo",
      ["ifdef FAST\npeak_flags += -O2\nendif"] = "ifdef FAST",
      ["CFLAGS += -O2"] = "CFLAGS += -O2",
      ["override peak_flags += -O2"] = "not an assignment",
    }) do
      local ok, raised = pcall(read_back, written .. edit)
      assert.is_false(ok, edit)
      assert.truthy(raised.message:find(problem, 1, true) and raised.message:find("line %d"), raised.message)
    end
    local _, raised = pcall(read_back, (written:gsub("_peak.off :=", "_peak.on :=")))
    assert.matches("were edited", raised.message)
  end)
end)
