local candidate = require("peak.toolchain.candidate")
local invocation = require("peak.project.invocation")
local settings = require("peak.tune.settings")
local shell = require("support.shell")
local text = require("peak.text")

local function words_of(flags)
  return candidate.spell(candidate.parse({ flags = flags }), true).flags
end

local function parse(values)
  local exported = ""
  for name, value in pairs(values) do
    exported = exported .. ("<peak-setting %s file>%s "):format(name, value)
  end
  return settings.parse(exported)
end

local function refusal(values)
  local ok, raised = pcall(parse, values)
  assert.is_false(ok)
  return raised.message
end

describe("settings", function()
  it("read as people type them", function()
    local read = parse({
      PEAK_BUDGET = " 1.5 H\r",
      PEAK_SEARCH = "OA",
      PEAK_ALLOW = "Native, PGO",
      PEAK_MIN_GAIN = "2.5 %",
      PEAK_MAX_DISK = "500MB",
      PEAK_TOLERANCE = "1E-9",
      PEAK_FLAGS = "--param x=1  -D 'A=b c' -mllvm -y",
      PEAK_REF = "",
    })
    assert.same(
      { 5400, "oa", { native = true, pgo = true }, 0.025 },
      { read.budget, read.search, read.allow, read.min_gain }
    )
    assert.same({ 500 << 20, 1e-9, {} }, { read.max_disk, read.tolerance, read.workloads })
    assert.same({ "--param=x=1", "-DA=b c", "-mllvm", "-y" }, words_of(read.flags))
    assert.equal(3, #read.flags)
  end)

  it("take the sources to keep as make patterns", function()
    local read = parse({ PEAK_KEEP = "./src/fragile.c, third_party/% vendor/ ../lib/a+b.c", PEAK_VERBOSE = "1" })
    assert.same({ "src/fragile.c", "third_party/%", "vendor/%", "../lib/a+b.c" }, read.keep)
    assert.same({ true, "yes" }, { read.keep_given, read.verbose })
    assert.matches("PEAK_KEEP=", table.concat(read.decisive, " "))
    assert.same({ {}, false, true }, { parse({}).keep, parse({}).keep_given, parse({ PEAK_KEEP = "" }).keep_given })
    assert.matches("src/*.c holds '*'", refusal({ PEAK_KEEP = "src/*.c" }), 1, true)
    assert.matches("relative to the project's folder", refusal({ PEAK_KEEP = "/src/a.c" }))
    assert.matches("more than one", refusal({ PEAK_KEEP = "%/a/%" }))
  end)

  it("take lists with commas or outer quotes", function()
    for _, typed in ipairs({ "-a,-b", "-a, -b", "-a , -b,", '"-a -b"', "'-a, -b'", '"-a", "-b"' }) do
      local read = parse({ PEAK_FLAGS = typed, PEAK_EXCLUDE = typed, PEAK_SET_x = typed })
      assert.same({ { "-a", "-b" }, { "-a", "-b" }, { "-a", "-b" } }, { read.flags, read.exclude, read.sets.x }, typed)
    end
    for _, typed in ipairs({ "a.x,b.y", "a.x, b.y", '"a.x b.y"', "'a.x,b.y'" }) do
      local read, both = parse({ PEAK_GOAL = typed, PEAK_OUTPUTS = typed, PEAK_SECTIONS = typed }), { "a.x", "b.y" }
      assert.same({ both, both, both }, { read.goal, read.outputs, read.sections }, typed)
    end
    assert.same({ native = true, pgo = true }, parse({ PEAK_ALLOW = '"native pgo"' }).allow)
    assert.same({ "srun", "-w", "a,b" }, parse({ PEAK_LAUNCH = '"srun -w a,b"' }).launch)
  end)

  it("keep the commas and spaces that belong to an item", function()
    local flags = parse({ PEAK_FLAGS = "-Wl,-z,now, -O3,-Wl,-O1,-s -fsanitize=a,b -DX=1,-1 '-DA=b, c'" }).flags
    local wanted = { "-Wl,-z,now", "-O3", "-Wl,-O1,-s", "-fsanitize=a,b", "-DX=1,-1", "-DA=b, c" }
    assert.same(wanted, words_of(flags))
    assert.same({ "-DA=b c" }, words_of(parse({ PEAK_FLAGS = "'-DA=b c'" }).flags))
    assert.same({ "my out.txt" }, parse({ PEAK_OUTPUTS = "'my out.txt'" }).outputs)
    assert.same({ "a,b.txt", "c d" }, parse({ PEAK_OUTPUTS = "'a,b.txt' 'c d'" }).outputs)
  end)

  it("take PEAK_TUNED in any usual spelling", function()
    for wanted, spellings in pairs({ yes = "yes On TRUE 1", no = "No OFF False 0" }) do
      for typed in spellings:gmatch("%S+") do
        assert.equal(wanted, parse({ PEAK_TUNED = typed }).tuned)
      end
    end
    assert.matches("yes or no", refusal({ PEAK_TUNED = "maybe" }))
  end)

  it("say how a PEAK_MIN_GAIN without a percent sign was read", function()
    local help = "_PEAK_SETTINGS='<peak-setting PEAK_MIN_GAIN file>%s' lua5.4 lua/main.lua peak-help"
    assert.matches("read as 50%%", shell.run(help:format("0.5")).stderr)
    assert.equal("", shell.run(help:format("0.5%")).stderr)
  end)

  it("order the workloads, training first", function()
    local workloads = parse({ PEAK_REF = "c", PEAK_RUN_b = "b", PEAK_RUN = "a", PEAK_REF_d = "d" }).workloads
    assert.equal("abcd", workloads[1].command .. workloads[2].command .. workloads[3].command .. workloads[4].command)
  end)

  it("refuse what is wrong or ambiguous, with the remedy", function()
    assert.matches("90s, 10m or 2h", refusal({ PEAK_BUDGET = "soon" }))
    assert.matches("Did you mean 2%%", refusal({ PEAK_MIN_GAIN = "2" }))
    assert.matches("Did you mean native", refusal({ PEAK_ALLOW = "pgo nativ" }))
    assert.matches("Did you mean PEAK_RUN_big", refusal({ PEAK_RUM_big = "x" }))
    assert.matches("open quote", refusal({ PEAK_FLAGS = "'-O3" }))
    assert.matches("needs PEAK_METRIC", refusal({ PEAK_OBJECTIVE = "max-metric" }))
    assert.matches("limit is 400", refusal({ PEAK_FLAGS = ("-fx "):rep(401) }))
  end)
end)

describe("shell words", function()
  it("survive quoting, by peak's reading and by the shell's", function()
    math.randomseed(3)
    local alphabet, words = { "a", " ", "'", '"', "\\", "$", "#", "*", "\n", "é", "`", "~", "=", "-" }, {}
    for i = 1, 300 do
      words[i] = ""
      for _ = 1, math.random(0, 6) do
        words[i] = words[i] .. alphabet[math.random(#alphabet)]
      end
    end
    assert.same(words, text.split(text.join(words)))
    assert.equal(table.concat(words, "\0") .. "\0", shell.run("printf '%s\\0' " .. text.join(words)).stdout)
  end)
end)

describe("make's invocation", function()
  it("gives the makefiles and variables, in each spelling", function()
    local argv =
      text.split("make -sfa.mk -C f -f b.mk --file=c.mk --makefile d.mk -f x/peak.mk -I -f -j4 X=1 peak-tune")
    assert.same({ { "a.mk", "b.mk", "c.mk", "d.mk" }, { "X=1" } }, { invocation.parse_arguments(argv) })
  end)

  it("passes on what shapes a build, and not what hides its failure", function()
    local parsed = { invocation.parse_makeflags([[ikrRB -I/a\ b -j2 --jobserver-auth=3,4 --trace -- X=a\ --\ b]]) }
    assert.same({ { "-r", "-R", [[-I/a\ b]] }, { "-j2", "--jobserver-auth=3,4" }, [[X=a\ --\ b]] }, parsed)
  end)
end)

describe("a dry run's commands", function()
  it("show what is written above the project's folder, and not what is only read", function()
    local written_above = require("peak.project.outward").written_above
    local line = "mkdir -p ../a && cc -I../no ../no.c ../b.o -o ../c; cp ../no ../d; cat ../no >>../e; cd x; rm ../no"
    assert.same({ "../a", "../b.o", "../c", "../d", "../e" }, written_above(line))
  end)
end)

describe("the catalogues", function()
  local unsafe = text.split([[math finite single-precision associative reciprocal signed-zeros trapping fp-contract
    excess-precision cx-limited pack-struct short-enums short-wchar reg-struct store-data-races fstrict-aliasing
    strict-overflow wrapv null-pointer stack-protector stack-clash cf-protection pie interposition frame-pointer
    exceptions rtti threadsafe unwind march avx]])
  for _, family in ipairs({ "gcc", "clang" }) do
    it("of " .. family .. " hold nothing that changes meaning, and describe each entry once", function()
      local catalogue, seen = require("peak.toolchain." .. family), {}
      for _, entries in ipairs({ catalogue.switches, catalogue.choices }) do
        for _, entry in ipairs(entries) do
          assert.is_nil(seen[entry[1]] or entry[1]:match("^strict%-aliasing"))
          seen[entry[1]] = true
          assert.is_true(entry[#entry - 1] >= 1 and entry[#entry - 1] <= 5 and #entry[#entry] > 10, entry[1])
          for _, word in ipairs(unsafe) do
            assert.is_nil(entry[1]:find("%f[%w]" .. word:gsub("%-", "%%-")), entry[1])
          end
        end
      end
    end)
  end
end)
