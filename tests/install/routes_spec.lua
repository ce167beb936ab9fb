-- Each way of getting peak must tune an example after the checkout that it came from is gone.
local expect = require("support.expect")
local json = require("dkjson")
local project = require("support.project")
local shell = require("support.shell")

local VERSION = shell.run("cat VERSION").stdout:match("%S+")
local GIT = "git -c user.name=spec -c user.email=spec@example.invalid -c protocol.file.allow=always"
local TIMED = "make peak-tune PEAK_FLAGS=-O3 PEAK_BUDGET=90s PEAK_TIMING=shared PEAK_RUN='./heat 64 2000' PEAK_REF= "
local TUNE = TIMED .. project.BY_SIZE

-- The kernel example, including peak by `line`, with a copy of this checkout in ../checkout.
local function example(line)
  local p = project.new({ ["main.c"] = false, ["work.c"] = false })
  local root = shell.quote(shell.root)
  p:must(("cp %s/examples/kernel/heat.c %s/examples/kernel/Makefile ."):format(root, root))
  local makefile, replaced = p:read("Makefile"):gsub("%-include %S*/peak%.mk", line)
  assert.equal(1, replaced)
  p:write("Makefile", makefile)
  p:must(
    ("mkdir ../checkout && tar -C %s -c --exclude=.git --exclude=.peak --exclude=./build . | tar -C ../checkout -x"):format(
      root
    )
  )
  return p
end

local function commit_checkout(p)
  p:must(("cd ../checkout && git init -q && git add -A && %s commit -qm snapshot"):format(GIT))
end

-- Lends the tools that the specs run on, newer than the copied sources.
local function lend_build(p, folder)
  p:must(
    ("mkdir %s/build && cp -R %s/build/obj %s/build/bin %s/build"):format(
      folder,
      shell.quote(shell.root),
      shell.quote(shell.root),
      folder
    )
  )
  p:must(("find %s/build -type f -exec touch -r %s/build {} +"):format(folder, folder))
end

-- `command` sees the staged files over /usr, in a mount namespace of its own.
local function over_usr(p, command)
  local mount = ("mount -t overlay overlay -o lowerdir=%s/root/usr:/usr /usr"):format(p.top)
  return "unshare --map-root-user --mount sh -ec " .. shell.quote(mount .. "; " .. command)
end

local function expect_tuned(p, command)
  p:must("rm -rf ../checkout")
  local output = p:must(command).output
  local result = json.decode(p:read(".peak/result.json"))
  assert.is_true(result.variants >= 1)
  expect.contains(p:read("peak-flags.mk"), "peak_format := 3")
  expect.contains(p:read(".peak/report.html"), "<h1>Compiler flags for project</h1>")
  return output
end

describe("peak", function()
  after_each(project.remove_all)

  it("is found by a bare include after make install", function()
    local p = example("include peak.mk")
    lend_build(p, "../checkout")
    p:must("umask 077; make -s -C ../checkout install DESTDIR=../root")
    assert.equal("", p:must("find ../root/usr/local/lib/peak ../root/usr/local/*/peak.mk ! -perm -o=r").stdout)
    assert.equal(p:must("ls ../checkout/build/bin").stdout, p:must("ls ../root/usr/local/lib/peak/build/bin").stdout)
    local output = expect_tuned(p, over_usr(p, TUNE .. "; make peak-report; man -w peak; make check"))
    expect.contains(output, "man7/peak.7")
    expect.lacks(output, "building peak's tools")
  end)

  it("installs under an awkward prefix, replaces an older version, and uninstalls", function()
    local p = example("")
    lend_build(p, "../checkout")
    local prefix = p.top .. "/it's a #1 & $x"
    local function make(goal)
      p:must(("make -s -C ../checkout %s prefix=%s"):format(goal, shell.quote((prefix:gsub("%$", "$$")))))
    end
    p:write(prefix .. "/lib/peak/lua/peak/dropped.lua", "")
    p:write(prefix .. "/include/other.h", "")
    make("install")
    assert.is_false(p:exists(prefix .. "/lib/peak/lua/peak/dropped.lua"))
    local help = p:must(("make -f %s peak-help"):format(shell.quote(prefix .. "/include/peak.mk"))).stdout

    local manual = p:must("groff -man -ww -Tascii -P-cbou -rHY=0 " .. shell.quote(prefix .. "/share/man/man7/peak.7"))
    assert.equal("", manual.stderr)
    expect.contains(manual.stdout, "peak " .. VERSION, "(default: auto)")
    local names = 0
    for name in help:gmatch("\n  ([Pp][Ee][Aa][Kk][-_]%S+)") do
      expect.contains(manual.stdout, "\n       " .. name)
      names = names + 1
    end
    assert.is_true(names > #require("peak.tune.settings").specs)

    make("uninstall")
    assert.equal(
      "./include/other.h\n",
      p:must(("cd %s && find . -type f -o -name peak"):format(shell.quote(prefix))).stdout
    )
  end)

  it("refuses a relative prefix, and a tarball without git", function()
    local p = example("")
    lend_build(p, "../checkout")
    expect.refusal(p:run("make -s -C ../checkout install prefix=here"), "'here/lib' is not an absolute path")
    assert.is_false(p:exists("../checkout/here"))
    expect.refusal(p:run("make -s -C ../checkout dist"), "no git checkout")
  end)

  it("builds and installs from the tarball of make dist", function()
    local p = example("include ../opt/include/peak.mk")
    commit_checkout(p)
    p:must(("make -s -C ../checkout dist && tar -C .. -xf ../checkout/build/peak-%s.tar.gz"):format(VERSION))
    p:must("rm -rf ../checkout")
    p:must(
      ("make -s -C ../peak-%s install CFLAGS=-O0 prefix=%s/opt && rm -r ../peak-%s"):format(VERSION, p.top, VERSION)
    )
    expect_tuned(p, TUNE .. " && make peak-report")
  end)

  it("works from the Debian package", function()
    local p = example("include peak.mk")
    p:must(
      "DEB_BUILD_OPTIONS='noopt noautodbgsym parallel=1' make -s -C ../checkout deb && mv ../checkout/build/peak_*.deb ../peak.deb"
    )
    local control = p:must("dpkg-deb --field ../peak.deb Version Depends").stdout
    expect.contains(control, VERSION, "make", "lua5.4", "lua-luv", "lua-dkjson", "lua-penlight", "libgsl", "c-compiler")
    expect.contains(control, "libelf")
    expect.lacks(control, "libclang")
    p:must("dpkg-deb --extract ../peak.deb ../root")
    assert.is_true(p:exists("../root/usr/share/man/man7/peak.7.gz"))
    expect_tuned(p, over_usr(p, TIMED .. "; make peak-report"))
  end)

  it("works from the portable tarball for an unprivileged user, with no Lua and with BusyBox's commands", function()
    local p = example("")
    lend_build(p, "../checkout")
    p:must("make -s -C ../checkout portable && tar -C .. -xf ../checkout/build/peak-*.tar.gz && mv ../peak-* '../a b'")
    p:must("! readelf --program-headers '../a b'/build/bin/peak-* | grep INTERP")
    p:must("mkdir ../bin && for name in $(busybox --list); do ln -s $(command -v busybox) ../bin/$name; done")
    -- Debian's BusyBox is built without the last two.
    p:must("for name in make cc gcc as ld ar cksum flock; do ln -sf $(command -v $name) ../bin; done")
    local as_user = ""
    if shell.run("id -u").stdout == "0\n" then
      p:must("chown -R 65534 ..")
      as_user = "setpriv --reuid=65534 --regid=65534 --clear-groups "
    end
    local bare = ("%senv -i HOME=%s PATH=%s/bin LUA_PATH=/nowhere "):format(as_user, p.top, p.top)
    expect_tuned(p, bare .. TUNE:gsub("make", "make -f '../a b/peak.mk'") .. "peak-report")
  end)

  it("finds Lua 5.4 under its other names", function()
    for _, name in ipairs({ "lua54", "lua-5.4", "lua" }) do
      local p = project.new()
      p:must(("mkdir bin && ln -s $(command -v make) bin && ln -s $(command -v lua5.4) bin/%s"):format(name))
      expect.contains(p:must("PATH=$PWD/bin make peak-help").stdout, "PEAK_RUN")
      expect.refusal(p:run("rm bin/lua*; PATH=$PWD/bin make peak-help"), "Lua 5.4 is missing", "portable")
    end
  end)

  it("names the package of a library that its tools lack", function()
    local p = example("include ../checkout/peak.mk")
    for header, package in pairs({ ["gelf.h"] = "libelf-dev", ["xxhash.h"] = "libxxhash-dev" }) do
      p:write(("../%s/%s"):format(package, header), "#include <absent/" .. header .. ">\n")
      expect.refusal(p:run(("CPATH=%s/%s %s"):format(p.top, package, TUNE)), "Install the package " .. package)
    end
  end)

  it("works as a git submodule, which it leaves unchanged, and builds its tools again if they are damaged", function()
    local p = example("include vendor/peak/peak.mk")
    commit_checkout(p)
    p:must(("git init -q && %s submodule -q add %s/checkout vendor/peak"):format(GIT, p.top))
    p:write("../bin/cc", '#!/bin/sh\ncase "$*" in *cbin/*) exec gcc "$@" -O0;; esac\nexec gcc "$@"\n')
    local quickly = ("export PATH=%s/bin:$PATH; "):format(p.top)
    expect_tuned(p, quickly .. TUNE .. " && make peak-report")
    p:must(': >"$(cat .peak/annex)/tools/build/bin/peak-time"')
    expect.contains(p:must(quickly .. "make peak-list").output, "building peak's tools", "-funroll-loops")
    assert.equal("", p:must("git -C vendor/peak status --short --ignored").stdout)
  end)
end)
