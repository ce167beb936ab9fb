-- The tools under musl and on i386. Debian's x86-64 has no GSL or libelf for either. The tools that
-- need GSL are compiled but not linked, and in libelf's place is a stub that opens no file.
-- xxHash is compiled from its header.
local expect = require("support.expect")
local json = require("dkjson")
local project = require("support.project")
local shell = require("support.shell")

local PLATFORMS = {
  { name = "musl", cc = "musl-gcc", cflags = "", has_sections = true },
  { name = "i386", cc = "gcc", cflags = "-m32", has_sections = false },
}
local LINKED =
  "bin/{peak-cc,peak-code,peak-copy,peak-limit,peak-oa,peak-profile,peak-same,peak-time,hasten.so,intercept.so}"
local COMPILED = "obj/peak-{fit,interval,model,mwu,trim}.o"
-- musl-gcc searches only musl's own headers.
local HEADERS = "/usr/include/{linux,asm-generic,x86_64-linux-gnu/asm,gsl,gelf.h,libelf.h,xxhash.h}"

local FILES = {
  ["spin.c"] = "#include <time.h>\nint main(void) { while (clock() < 100000) for (volatile int i = 0; i < 999999; i++); }",
  ["bare.c"] = 'void _start(void) { __asm__("syscall" : : "a"(60), "D"(0)); }',
  ["no_elf.c"] = table.concat({
    "#define NONE(name) long name(void) { return 0; }\n",
    "NONE(elf_version) NONE(elf_begin) NONE(elf_cntl) NONE(elf_end) NONE(elf_getdata) NONE(elf_getscn)",
    "NONE(elf_getshdrnum) NONE(elf_getshdrstrndx) NONE(elf_nextscn) NONE(elf_rawdata) NONE(elf_strptr)",
    "NONE(gelf_getehdr) NONE(gelf_getshdr) NONE(gelf_getsym) NONE(gelf_getphdr) NONE(elf_kind) NONE(elf_next)",
    "NONE(gelf_getverdaux) NONE(gelf_getverdef) NONE(gelf_getversym) NONE(gelf_getrel) NONE(gelf_getrela)",
  }, " "),
  ["answer.c"] = "int main(void) { return ANSWER; }",
  show = "#!/bin/sh\nprintf '[%s]' \"$@\"",
  ["slot/plan"] = "source answer.c\0-DANSWER=42\0\0",
}

-- Shell words that preload the library in `bin`, as a variant's build does.
local function preloading(bin)
  return ("LD_PRELOAD=%s/intercept.so _PEAK_WRAPPER=./show _PEAK_TREE=$PWD "):format(shell.quote(bin))
end

for _, platform in ipairs(PLATFORMS) do
  describe("the tools built for " .. platform.name, function()
    local p, bin, make
    local cc = platform.cc .. " " .. platform.cflags

    setup(function()
      p = project.new(FILES)
      bin = p.top .. "/bin"
      make = ("make -s -C %s BUILD=%s CC=%s CFLAGS='%s -Werror' CPPFLAGS='-DXXH_INLINE_ALL -isystem %s/include' GSL_LIBS= "):format(
        shell.quote(shell.root),
        p.top,
        platform.cc,
        platform.cflags,
        p.top
      )
      make = ("%s LDLIBS=%s/no_elf.c "):format(make, p.dir)
      local build = ("mkdir ../include && ln -s %s ../include && %s"):format(HEADERS, make)
      p:must("bash -c " .. shell.quote(("%s %s/%s %s/%s"):format(build, p.top, LINKED, p.top, COMPILED)))
      p:must(("%s spin.c -o spin && cc spin.c -o native && cp spin ../gcc"):format(cc))
    end)
    teardown(project.remove_all)

    it("leave out the parts that this machine has only for its own platform", function()
      local planned = p:must(make .. "-n all").stdout
      expect.lacks(planned, "peak-context")
      assert.equal(platform.has_sections, planned:find("section-runtime.o", 1, true) ~= nil)
      if platform.has_sections then
        p:must(make .. bin .. "/section-runtime.o")
      end
    end)

    it("give the native tools' answers, also for a large file from after 2038", function()
      p:must("truncate -s 5G large && touch -d 2040-01-01 large spin.c")
      for _, command in ipairs({ "peak-oa 28", "peak-same spin.c large 0.1", "peak-code spin.c" }) do
        local native = p:must(shell.quote(shell.root) .. "/build/bin/" .. command)
        assert.equal(native.stdout, p:must("../bin/" .. command).stdout)
      end
    end)

    it("time a command, and stop one that hangs", function()
      local runs = json.decode(p:must("../bin/peak-time 'echo hi; exit 3' --timeout 0.05 'sleep 60'").stdout)
      assert.same({ 3, "timed_out" }, { runs[1].status, runs[2].outcome })
      assert.equal(shell.tool("peak-time 'echo hi'").json[1].stdout_digest, runs[1].stdout_digest)
    end)

    it("digest output alike however the pipe cuts it", function()
      local runs = json.decode(p:must("../bin/peak-time 'printf abc' 'printf a; sleep 0.05; printf bc'").stdout)
      assert.same({ "78af5f94892f3950", "78af5f94892f3950" }, { runs[1].stdout_digest, runs[2].stdout_digest })
    end)

    it("profile programs of their own platform and of the machine's", function()
      p:must("../bin/peak-profile out.json './spin; ./native'")
      local samples = {}
      for _, module in ipairs(json.decode(p:read("out.json")).modules) do
        samples[module.path] = module.samples
      end
      assert.is_true(samples[p.dir .. "/spin"] > 0 and samples[p.dir .. "/native"] > 0, json.encode(samples))
    end)

    it("hand every argument of a compiler to the wrapper", function()
      local long = ("x"):rep(20000)
      local result = p:must(preloading(bin) .. "../gcc -c '' 'a b' " .. long)
      assert.equal("[-c][][a b][" .. long .. "]", result.stdout)
    end)

    it("add the plan's flags to a compile, and serve it from the cache the second time", function()
      p:must("mkdir shims cache && ../bin/peak-cc --shims shims")
      local compile = "_PEAK_TREE=$PWD _PEAK_SLOT=slot _PEAK_TARGET=x _PEAK_CACHE=cache shims/cc -c answer.c"
      p:must(("%s && rm answer.o && %s && cc answer.o -o answer"):format(compile, compile))
      assert.equal(42, p:run("./answer").status)
      assert.matches('"cached":false.*\n.*"cached":true', p:read("slot/log"))
    end)
  end)
end

describe("the preloaded library", function()
  local bin = shell.root .. "/build/bin"
  after_each(project.remove_all)

  it("built with either C library, intercepts a compiler built with the other", function()
    local p = project.new(FILES)
    local hardened = "CFLAGS='-O2 -fstack-protector-all' CPPFLAGS=-D_FORTIFY_SOURCE=2"
    for library, compiler in pairs({ ["musl-gcc"] = "cc", cc = "musl-gcc" }) do
      local build = p.top .. "/" .. library
      p:must(
        ("make -s -C %s BUILD=%s CC=%s %s %s/bin/intercept.so"):format(
          shell.quote(shell.root),
          build,
          library,
          hardened,
          build
        )
      )
      p:must(compiler .. " spin.c -o ../gcc")
      assert.equal("[-c][a.c]", p:must(preloading(build .. "/bin") .. "../gcc -c a.c").output)
    end
  end)

  it("lets the build's own programs run, whatever their platform", function()
    local p = project.new(FILES)
    for _, build in ipairs({ "musl-gcc answer.c", "cc -nostdlib -pie -fpie bare.c", "cc -m32 answer.c" }) do
      p:must(build .. " -DANSWER=0 -o gcc")
      assert.equal("", p:must(preloading(bin) .. "./gcc").stdout)
    end
  end)
end)
