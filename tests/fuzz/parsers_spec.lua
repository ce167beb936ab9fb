-- The Lua parsers on damaged input: a result that holds together, or a message for the user.
local candidate = require("peak.toolchain.candidate")
local invocation = require("peak.project.invocation")
local mutate = require("fuzz.mutate")
local project = require("support.project")
local read_fragment = require("peak.deliver.read")
local shell = require("support.shell")
local stop = require("peak.stop")
local stringx = require("pl.stringx")
local text = require("peak.text")

local FRAGMENT = [[
# Compiler flags tuned by peak.
#   CPU       Some CPU
#   speed-up  1.210 (95% interval 1.190 to 1.230) in time

ifndef _peak_read
peak_format := 1
peak_compiler := gcc version 12
peak_target := x86_64
peak_native := -march=znver3 -mavx2
peak_flags := -O3 $(peak_native) '-DA=b $$c \#' --param x=1
peak_flags.src/a.c := -funroll-loops \
  -mllvm -x # a comment
peak_profile := peak-profile
endif
]]

-- Calls `property` on `count` mutations of `sound`, and names the one that it fails on.
local function for_mutations(sound, count, property)
  math.randomseed(5)
  for _ = 1, count do
    local input = mutate(sound)
    local ok, problem = pcall(property, input)
    if not ok then
      error(("%s\non the input %q"):format(problem, input), 0)
    end
  end
end

describe("on damaged input", function()
  after_each(project.remove_all)

  it("text.split gives words that survive quoting, by itself and by a shell", function()
    local all = {}
    for_mutations([[-O2 '-DA=b c' "-DQ=\"x\" \y" a\ b '']], 3000, function(input)
      local words = text.split(input) or {}
      assert.same(words, text.split(text.join(words)))
      if #all < 1000 and not input:find("\0") then
        table.move(words, 1, #words, #all + 1, all)
      end
    end)
    assert.is_true(#all >= 1000)
    assert.equal(table.concat(all, "\0") .. "\0", shell.run("sh", "printf '%s\\0' " .. text.join(all)).stdout)
  end)

  it("reading a fragment gives usable flags or stops", function()
    local p, read, stopped = project.new(), 0, 0
    for_mutations(FRAGMENT, 2000, function(input)
      require("peak.files").write(p.dir .. "/f.mk", input)
      local ok, result = pcall(read_fragment, p.dir .. "/f.mk")
      if ok then
        read = read + 1
        assert.is_string(candidate.key(result.candidate))
        candidate.spell(result.candidate, true)
      else
        stopped = stopped + 1
        assert.is_true(stop.is_stop(result), tostring(result))
      end
    end)
    assert.is_true(read > 100 and stopped > 100)
  end)

  it("invocation.parse_arguments invents nothing", function()
    for_mutations(
      "make\n-kf\na.mk\n--file=b.mk\n-f../peak.mk\n-C\nd=e\n--eval\nx=1\nCC=cc\n-j4\nall",
      3000,
      function(input)
        local makefiles, assignments = invocation.parse_arguments(stringx.split(input, "\n"))
        for _, word in ipairs(makefiles) do
          assert.truthy(input:find(word, 1, true))
        end
        for _, word in ipairs(assignments) do
          assert.truthy(word:find("=") and input:find(word, 1, true))
        end
      end
    )
  end)

  it("invocation.parse_makeflags passes on only options that shape the build", function()
    for_mutations([[kirR -j4 -Ia\ b --jobserver-auth=3,4 --eval=x\\ -- CC=c\ c A=$$b]], 3000, function(input)
      local options, jobserver, variables = invocation.parse_makeflags(input)
      for _, word in ipairs(options) do
        assert.truthy(word:match("^%-[erRL]$") or word:match("^%-I") or word:match("^%-%-eval="))
      end
      for _, word in ipairs(jobserver) do
        assert.truthy(word:match("^%-%-?[jl]"))
      end
      assert.is_true(stringx.endswith(input, variables or ""))
    end)
  end)
end)
