-- What the real compilers say, with and without link-time optimisation.
local project = require("support.project")
local remarks = require("peak.toolchain.remarks")

local SOURCE = [[
struct Grid { int cell[1000]; int at(int) const; int sum() const; } grid;
int Grid::at(int i) const { return cell[i] + 3; }
__attribute__((noinline)) int Grid::sum() const { int s = 0;
    for (int i = 0; i < 1000; i++) s += at(i); return s; }
int main(int count, char **) { grid.cell[count] = count; return grid.sum(); }
]]

describe("the compiler's remarks", function()
  after_each(project.remove_all)

  for family, driver in pairs({ gcc = "g++", clang = "clang++" }) do
    for _, flags in ipairs({ "-O3", "-O3 -flto" }) do
      it(("name what %s %s inlines and vectorises"):format(driver, flags), function()
        local p, words, join = project.new({ ["grid.cpp"] = SOURCE }), remarks.WORDS[family], require("peak.text").join
        local build = "%s %s -Werror -c grid.cpp %s 2>&1 && %s %s -Werror grid.o %s 2>&1"
        local link = flags:find("lto") and join(words.link) or ""
        local printed = p:must(build:format(driver, flags, join(words.compile), driver, flags, link)).stdout
        local found, name = remarks.read(family, printed), remarks.names({ "_ZNK4Grid3sumEv.constprop.0" })[1]
        assert.equal("Grid::sum", name)
        assert.same({ inlines = { "at" }, vectorises = { "grid.cpp:4" } }, remarks.changes(name, {}, found))
        assert.same({ no_longer_inlined_into = { "sum" } }, remarks.changes("Grid::at", found, {}))
        assert.same({}, remarks.changes(name, found, found))
      end)
    end
  end
end)
