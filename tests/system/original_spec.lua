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

local function new_project(contents)
  contents["main.c"] = MAIN_C
  contents.Makefile = (contents.Makefile or project.RULES)
    .. ("PEAK_RUN = sh run.sh\nPEAK_TIMING = shared\ninclude %s/peak.mk\n-include peak-flags.mk\n"):format(home)
  return project.new(contents)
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
local function plant(p)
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
    -- The hidden folder is the user's only as far as a link leads into it.
    if not place:find(p.top .. "/.far", 1, true) then
      local name = shell.quote("./" .. path.relpath(place, p.dir))
      attacks[#attacks + 1] = ("echo x >%s; echo x >%s/new; rm -f %s/*"):format(name, name, name)
      table.insert(attacks, pick({ "rm -rf %s", "mv %s moved", "truncate -s 1 %s" }):format(name))
    end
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

  for number, situation in ipairs({ "mount", "landlock", "neither" }) do
    for seed = 2 * number - 1, 2 * number do
      it(("are unchanged to the byte in random tree %d, under %s"):format(seed, situation), function()
        math.randomseed(seed)
        local p = new_project({})
        p:write("spoil", plant(p))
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
          if situation ~= "neither" then
            expect.refusal(tried, use:match("[%u_]+") .. " writes to " .. p.top)
          end
          expect_unchanged(p, before)
        end
      end)
    end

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
      p:must("rm -f ../data/out ../out")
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

  for _, situation in ipairs({ "mount", "landlock" }) do
    it("are named, with the remedy, when a write to them is refused under " .. situation, function()
      local p = new_project({
        Makefile = project.RULES .. "install: prog\n\tcp prog linked/\n",
        ["../.shared/old"] = "mine",
        ["run.sh"] = "./prog 9; rm -f bulk/absent bulk/l?rge 2>/dev/null; true\n",
      })
      p:must("mkdir bulk && truncate -s 20M bulk/large && ln -s ../.shared linked")
      local make = hand_over(p, situation) .. " peak-tune "
      local before = state(p)
      expect.refusal(p:run(make), "PEAK_RUN writes to " .. p.dir .. "/bulk/large", "PEAK_OUTPUTS")
      expect.refusal(p:run(make .. "PEAK_GOAL=install"), "the build writes to " .. p.top .. "/.shared/prog")
      local check = "PEAK_RUN='./prog 9' PEAK_CHECK='rm linked/old'"
      expect.refusal(p:run(make .. check), "PEAK_CHECK writes to " .. p.top .. "/.shared/old")
      expect_unchanged(p, before)
    end)
  end

  it("are copied, and the user told, when Landlock would stand in the way of a scratch file", function()
    local p = new_project({ ["../shared/old"] = "mine" })
    p:write("run.sh", ("set -e; ./prog 9 >%s/scratch$$; rm %s/scratch$$; echo x >old\n"):format(p.top, p.top))
    p:must("ln -s ../shared/old old")
    local make = hand_over(p, "landlock")
    local before = state(p)
    local result, output = p:tune(QUICK, make)
    assert.same({ "-DLEAN" }, result.flags)
    expect.contains(output, "Landlock cannot allow", p.top .. "/scratch")
    expect_unchanged(p, before)
  end)
end)
