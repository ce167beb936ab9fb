-- Tuning cannot write to the user's files, whichever means of protection the machine offers.
-- The workloads here delete things, so they run as a user who owns nothing but the scratch folder.
local expect = require("support.expect")
local project = require("support.project")
local shell = require("support.shell")

-- Size needs no repeated timing, and goes through every stage.
local QUICK = "PEAK_OBJECTIVE=size PEAK_FLAGS=-DLEAN "
local MAIN_C = "#ifndef LEAN\nconst char table[50000] = {1};\n#endif\n" .. project.MAIN_C
local AS_USER = shell.run("id -u").stdout == "0\n" and "setpriv --reuid=65534 --regid=65534 --clear-groups " or ""

local home

local function new_project(contents, base)
  contents["main.c"] = MAIN_C
  contents.Makefile = (contents.Makefile or project.RULES)
    .. ("PEAK_RUN = sh run.sh\nPEAK_TIMING = shared\ninclude %s/peak.mk\n-include peak-flags.mk\n"):format(home)
  return project.new(contents, nil, base)
end

-- Returns the command that stands for make.
local function hand_over(p, situation)
  p:must(AS_USER ~= "" and "chown -hR 65534:65534 .." or "true")
  local wrapper = situation == "neither" and home .. "/no-landlock " or ""
  return ("%s%smake PEAK_MOUNT=%s"):format(AS_USER, wrapper, situation == "mount" and "auto" or "no")
end

-- Every name, kind, mode, link and byte, but for what peak delivers.
local function state(p)
  local find = "find .. -name .peak -prune -o -name peak-flags.mk -o "
  return p:must(find .. "-printf '%p %y %m %l\\n' -type f -printf '%p %n %T@\\n' -exec cksum {} + | sort").stdout
end

local function expect_unchanged(p, before)
  local after = os.tmpname()
  assert(require("pl.utils").writefile(after, state(p)))
  assert.equal("", shell.run(("diff - %s; rm %s"):format(after, after), before).stdout)
end

-- Fills the project and its surroundings at random. Returns a script that tries to spoil all of it.
local function plant(p, is_enforced)
  local odd = { "a b", "it's", "$x", "-n", "é", "#%&;", "*", '"q"', "new\nline", "back\\slash" }
  local folders, places, attacks = { p.dir, p.top .. "/beside", p.top .. "/.far" }, {}, {}
  local function pick(list)
    return list[math.random(#list)]
  end
  local function fresh(folder)
    places[#places + 1] = ("%s/%s%d"):format(folder or pick(folders), pick(odd), #places)
    return places[#places]
  end
  local uv, path = require("luv"), require("pl.path")
  p:must("mkdir ../beside ../.far bulk && truncate -s 20M bulk/large && git init -q .")
  for _ = 1, 6 do
    folders[#folders + 1] = fresh()
    assert(uv.fs_mkdir(folders[#folders], tonumber("755", 8)))
  end
  for i = 1, 12 do
    local file = fresh(i == 1 and p.dir .. "/bulk" or nil)
    assert(require("pl.utils").writefile(file, "mine " .. i))
    p:must(i % 5 == 0 and "truncate -s 17M " .. shell.quote(file) or "true")
    assert(i % 4 ~= 0 or uv.fs_link(file, fresh(p.dir)))
  end
  for i = 1, 16 do
    local target = i % 5 == 0 and pick(folders) .. "/missing" .. i or pick(i % 3 == 0 and folders or places)
    local link = fresh(i % 2 == 0 and p.dir or nil)
    assert(uv.fs_symlink(math.random(2) == 1 and target or "./" .. path.relpath(target, path.dirname(link)), link))
  end
  for _, place in ipairs(require("pl.tablex").insertvalues(places, { p.dir .. "/bulk/large", p.dir .. "/.git/HEAD" })) do
    -- Copies alone cannot keep a command from an absolute path.
    local name = shell.quote(is_enforced and math.random(2) == 1 and place or "./" .. path.relpath(place, p.dir))
    attacks[#attacks + 1] = ("echo x >%s; echo x >%s/new; rm -f %s/*"):format(name, name, name)
    table.insert(attacks, pick({ "chmod 750 %s", "touch -c %s" }):format(name))
    table.insert(attacks, pick({ "rm -rf %s", "mv %s moved", "truncate -s 1 %s" }):format(name))
  end
  return table.concat(attacks, "\n") .. '\necho x >"$PWD/main.c"; git config user.name spoiled\n'
end

describe("the user's files", function()
  setup(function()
    home = shell.run("mktemp -d").stdout:match("[^\n]+")
    local copy = "cp -r --parents peak.mk lua build/bin %s && cc -o %s/no-landlock tests/support/no-landlock.c"
    assert.equal(0, shell.run((copy .. " && chmod -R a+rX %s"):format(home, home, home)).status)
  end)
  teardown(function()
    shell.run("rm -rf " .. shell.quote(home))
  end)
  after_each(project.remove_all)

  for seed, situation in ipairs({ "mount", "landlock", "neither" }) do
    it(("are unchanged to the byte in random tree %d, under %s"):format(seed, situation), function()
      math.randomseed(seed)
      local p = new_project({})
      p:write("spoil", plant(p, situation ~= "neither"))
      -- A check that passes is not stopped for what it tried, so the run goes on to the end.
      p:write("run.sh", "./prog 9\n")
      local make = hand_over(p, situation)
      local before = state(p)
      local result, output = p:tune(QUICK .. "PEAK_CHECK='sh spoil; true'", make)
      assert.same({ "-DLEAN" }, result.flags)
      assert.equal(situation == "neither", output:find("neither mounts nor Landlock") ~= nil, output)
      expect_unchanged(p, before)
      for _, use in ipairs({ "PEAK_RUN='./prog 9; sh spoil; true'", "PEAK_FILTER='cat; sh spoil 2>&-; true'" }) do
        local tried = p:run(make .. " peak-compare PEAK_OBJECTIVE=size PEAK_SET_a=-DLEAN " .. use)
        if situation == "landlock" then
          expect.refusal(tried, use:match("[%u_]+") .. " writes to " .. p.top)
        end
        expect_unchanged(p, before)
      end
    end)

    it("are read, while outputs and scratch files are written, under " .. situation, function()
      local p = new_project({
        ["../data/rounds"] = "9",
        ["../shared/old"] = "mine",
        ["bulk/out"] = "mine",
        ["run.sh"] = "set -e; t=$(mktemp); ./prog `cat ../data/rounds` >$t; test -s bulk/l?rge; grep -q mine linked/old\n"
          .. "tee bulk/out linked/old2 ../data/out ../out /dev/null <$t; rm $t\n",
      })
      p:must("truncate -s 20M bulk/large && ln -s ../shared linked")
      local make = hand_over(p, situation)
      local before = state(p)
      local outputs = "PEAK_OUTPUTS='bulk/out, linked/old2,../data/out ../out' PEAK_FILTER='tee last.log'"
      assert.same({ "-DLEAN" }, p:tune(QUICK .. outputs, make).flags)
      expect_unchanged(p, before)
    end)

    it("keep a fragment in a linked folder, and are not reached by $(PWD), under " .. situation, function()
      local p = new_project({ ["../shared/peak-flags.mk"] = "mine", ["run.sh"] = "" })
      p:must("ln -s ../shared mk && ln -s project ../alias")
      local make = "cd ../alias && " .. hand_over(p, situation)
      local before = state(p)
      local run = " PEAK_RUN='$(PWD)/prog 9 >$(PWD)/log; echo x >$$PWD/main.c'"
      p:must(make .. " peak-compare PEAK_OBJECTIVE=size PEAK_SET_a=-DLEAN PEAK_FRAGMENT=mk/peak-flags.mk" .. run)
      assert.equal("mine", p:read("mk/peak-flags.mk"))
      expect_unchanged(p, before)
    end)
  end

  -- /var/tmp stands for a home folder: unlike /tmp, it is not open from the start.
  it("stay as they are while builds, checks and workloads write all over them, under mount", function()
    local p = new_project({
      Makefile = "all: prog ; mkdir -p $(HOME)/bin && cp prog $(HOME)/bin/\n" .. project.RULES,
      ["../data/corpus"] = "mine",
      ["run.sh"] = 'set -e; ./prog 9 >>"$HOME/data/corpus"; gzip -n "$HOME/data/corpus" bulk/l?rge; echo x >/tmp/peak-$$; '
        .. "rm /tmp/peak-$$\n",
    }, "/var/tmp")
    p:must("mkdir bulk && truncate -s 17M bulk/large")
    local make = ("HOME=%s %s"):format(p.top, hand_over(p, "mount"))
    local before = state(p)
    local result, output = p:tune(QUICK .. "PEAK_RUN='./prog 9' PEAK_GOAL=prog", make)
    assert.same({ "-DLEAN" }, result.flags)
    expect.lacks(output, "not tried on the default goal")
    p:must("rm peak-flags.mk")
    assert.same({ "-DLEAN" }, p:tune(QUICK .. "PEAK_CHECK='cmp prog ~/bin/prog && rm -r ../data'", make).flags)
    expect_unchanged(p, before)
  end)

  for _, situation in ipairs({ "mount", "landlock" }) do
    it("have their copies compared where a workload writes elsewhere, under " .. situation, function()
      local p = new_project({}, "/var/tmp")
      local make, scratch = hand_over(p, situation), "/var/tmp/" .. p.top:match("[^/]*$") .. ".out"
      local before = state(p)
      for _, file in ipairs({ "../new.out", scratch }) do
        local run = (" peak-compare PEAK_OBJECTIVE=size PEAK_SET_a=-DWRONG PEAK_RUN='./prog 9 >%s'"):format(file)
        expect.contains(p:run(make .. run).output, file:match("[^/]*$") .. ", line 1")
        assert.is_false(p:exists(file))
      end
      expect_unchanged(p, before)
    end)

    it("are no reason to keep an OpenMP variant from shared memory, under " .. situation, function()
      local p = new_project({
        ["work.c"] = "#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\nunsigned work(unsigned n) {\n"
          .. '#ifdef LEAN\nchar name[] = "/dev/shm/XXXXXX"; if (mkstemp(name) < 0 || unlink(name)) abort();\n#endif\n'
          .. "#pragma omp parallel num_threads(1)\nfflush(stdout);\nreturn n; }\n",
      })
      local settings = QUICK .. "PEAK_RUN=./prog CFLAGS='-O2 -fopenmp'"
      assert.same({ "-DLEAN" }, p:tune(settings, hand_over(p, situation)).flags)
    end)

    it("can be changed where PEAK_WRITABLE says so, under " .. situation, function()
      local p = new_project({ ["../logs/runs"] = "", ["run.sh"] = "set -e; ./prog 9; echo >>~/logs/runs; rm bulk/l*" })
      p:must("mkdir bulk && truncate -s 17M bulk/large")
      local make = ("HOME=%s %s"):format(p.top, hand_over(p, situation))
      assert.same({ "-DLEAN" }, p:tune(QUICK .. "PEAK_WRITABLE='~/logs bulk'", make).flags)
      assert.is_true(#p:read("../logs/runs") >= 3 and p:exists("bulk/large"))
    end)
  end

  it("are named, with remedies that work, when Landlock refuses a write to them", function()
    local p = new_project({
      Makefile = project.RULES .. "install: prog\n\tcp prog linked/\n",
      ["../.shared/old"] = "mine",
      ["run.sh"] = "./prog 9; rm -f bulk/absent bulk/l?rge 2>/dev/null; true\n",
    })
    p:must("mkdir bulk && truncate -s 20M bulk/large && ln -s ../.shared linked")
    local make = hand_over(p, "landlock") .. " peak-tune " .. QUICK
    local before = state(p)
    expect.refusal(p:run(make), "PEAK_RUN writes to " .. p.dir .. "/bulk/large", "PEAK_WRITABLE=" .. p.dir .. "/bulk")
    expect.refusal(p:run(make .. "PEAK_GOAL=install"), "the build writes to " .. p.top .. "/.shared/prog", "PEAK_GOAL")
    for _, command in ipairs({ "rm linked/old", "chmod 600 linked/old", "touch -c linked/old" }) do
      local check = ("PEAK_RUN='./prog 9' PEAK_CHECK='%s'"):format(command)
      expect.refusal(p:run(make .. check), "PEAK_CHECK writes to " .. p.top .. "/.shared/old")
    end
    expect_unchanged(p, before)
    local output = p.top .. "/.shared/new"
    local run = ("PEAK_RUN='./prog 9 >%s.part && mv %s.part %s' "):format(output, output, output)
    expect.refusal(p:run(make .. run), "PEAK_OUTPUTS")
    p:must(make .. run .. "PEAK_OUTPUTS=" .. output)
    assert.equal("new\nold\n", p:must("ls linked/").stdout)
  end)

  it("are safe on a volume inside a folder, which can then take new files only", function()
    local p = new_project({ ["../data/old"] = "mine", ["../data/volume/.keep"] = "" }, "/var/tmp")
    local make = "make peak-tune " .. QUICK
    p:write(
      "../script",
      table.concat({
        "set -e; mount -t tmpfs none ../data/volume; echo mine >../data/volume/old",
        make .. "PEAK_RUN='set -e; ./prog 9 >../data/volume/old; cat ../data/old ../data/volume/old >../data/new'",
        "if " .. make .. "PEAK_RUN='./prog 9 >../data/old'; then exit 1; fi",
        "echo left: $(cat ../data/volume/old ../data/old) $(ls ../data)",
      }, "\n")
    )
    hand_over(p, "mount")
    local output = p:must(AS_USER .. "unshare -rm sh ../script").output
    expect.contains(output, "PEAK_RUN writes to " .. p.top .. "/data/old", "left: mine mine old volume\n")
  end)
end)
