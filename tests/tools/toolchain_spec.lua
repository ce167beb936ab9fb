-- The tables of options and languages, and their readers in Lua and C.
local languages = require("peak.toolchain.languages")
local options = require("peak.toolchain.options")
local project = require("support.project")
local shell = require("support.shell")
local text = require("peak.text")

-- A table's opening comment, and the lines after it.
local function read_table(name)
  local content = require("pl.utils").readfile("lua/peak/toolchain/" .. name)
  local comment, rest = content:match("^(/%*.-%*/)\n(.*)$")
  return comment, require("pl.stringx").splitlines(rest)
end

local function traits_of(word)
  return table.concat(text.keys(options.traits(word)), " ")
end

describe("the table of options", function()
  local comment, lines = read_table("options.def")
  local explained, words = {}, {}
  for trait in comment:gmatch("\n %* ([%u_]+)  ") do
    explained[trait] = true
  end
  for _, line in ipairs(lines) do
    local name = line:match('"(.-)%*?"')
    table.insert(words, name)
    table.insert(words, name .. "x")
  end
  after_each(project.remove_all)

  it("is sorted, has one row a name, and uses just the traits that it explains", function()
    local used, previous = {}, ""
    for _, line in ipairs(lines) do
      local name, traits = line:match('^OPTION%("(%-[^*" ]+)%*?", ([%u_ |]+)%)$')
      assert.is_true(name ~= nil and previous < name, line)
      for trait in (traits .. " | "):gmatch("(.-) | ") do
        used[trait] = true
      end
      assert.is_true(options.traits(name).takes_value or not options.traits(name).joins_value, line)
      previous = name
    end
    assert.same(explained, used)
  end)

  it("has every trait that C asks for", function()
    local asked = shell.run([[grep -rhoP 'option_has\([^"]*"\K\w+' cbin]]).stdout
    assert.matches("TAKES_VALUE", asked)
    for trait in asked:gmatch("%S+") do
      assert.is_true(explained[trait], trait)
    end
  end)

  it("reads the same in C as in Lua", function()
    local p = project.new({
      ["ask.c"] = [[
        #include "toolchain.h"
        #include <stdio.h>
        int main(int argc, char **argv) {
            for (char word[99]; scanf("%98s", word) == 1; puts(""))
                for (int i = 1, n = 0; i < argc; i++)
                    if (option_has(word, argv[i])) printf(n++ ? " %s" : "%s", argv[i]);
        }]],
    })
    local root = shell.quote(shell.root)
    p:must(("cc -I%s/cbin/lib ask.c %s/build/obj/libpeak.a -o ask"):format(root, root))
    p:write("words", table.concat(words, "\n"))
    local answers = p:must("./ask <words " .. text.join(text.keys(explained))).stdout:lower()
    assert.same(require("pl.tablex").imap(traits_of, words), require("pl.stringx").splitlines(answers))
  end)

  it("gives a word the traits of its most specific row", function()
    for word, traits in pairs({
      ["-D"] = "joins_value shapes_source takes_value",
      ["-DX=1"] = "shapes_source",
      ["-MFa.d"] = "dependencies names_output",
      ["-O3"] = "level shapes_source",
      ["-Wp,-DX"] = "shapes_source",
      ["-Wp,-MD,a.d"] = "dependencies side_file",
      ["-Wl,-s"] = "link strips",
      ["-Wl,-soname,a"] = "link",
      ["-flto=auto"] = "link relinks_whole stays_local",
      ["-flto-partition=one"] = "link stays_local",
      ["-fno-lto"] = "",
      ["-fprofile-use=here"] = "profile side_file stays_local",
      ["-fprofile-update=atomic"] = "stays_local",
      ["-fno-math-errno"] = "floating_point",
      ["-fsanitize=address"] = "sanitizer",
      ["-march=native"] = "adds_fma binds_cpu",
      ["-m32"] = "target",
      ["-undef"] = "",
      ["main.c"] = "",
    }) do
      assert.equal(traits, traits_of(word), word)
    end
  end)

  it("keeps each option with its value", function()
    local line = "-D 'A=b c' --param x=1 -Xpreprocessor -DX -mllvm -O3 -march=znver2 -ffp-contract=off -DY -O2 -I"
    local flags = { "'-DA=b c'", "--param=x=1", "-Xpreprocessor -DX", "-mllvm -O3", "-march=znver2 -ffp-contract=off" }
    assert.same(require("pl.tablex").insertvalues(flags, { "-DY", "-O2", "-I" }), options.group(text.split(line)))
  end)
end)

describe("the table of languages", function()
  it("is sorted, is read whole, and gives each suffix to one language", function()
    assert.equal(#select(2, read_table("languages.def")), #languages.all)
    for i, language in ipairs(languages.all) do
      assert.is_true(i == 1 or languages.all[i - 1].name < language.name, language.name)
      for _, suffix in ipairs(language.suffixes) do
        assert.equal(language, languages.of("src.d/a.b" .. suffix))
      end
    end
  end)

  it("tells what peak tunes from other sources, and those from data", function()
    assert.same({ name = "c", suffixes = { ".c", ".i" }, compiled = true }, languages.of("a.c"))
    assert.equal("c++", languages.of("a.C").name)
    for _, path in ipairs({ "a.h", "a.hpp", "a.S", "a.y" }) do
      assert.is_false(languages.of(path).compiled)
    end
    for _, path in ipairs({ "a.txt", "c", "a.c/data" }) do
      assert.is_nil(languages.of(path))
    end
  end)
end)
