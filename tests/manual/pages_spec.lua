-- The manual's links lead somewhere, and the messages that it explains are peak's.
local dir = require("pl.dir")
local path = require("pl.path")
local shell = require("support.shell")
local tablex = require("pl.tablex")
local utils = require("pl.utils")

local function has_heading(page, anchor)
  for heading in ("\n" .. utils.readfile(page)):gmatch("\n#+ ([^\n]*)") do
    if heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then
      return true
    end
  end
end

describe("the manual", function()
  it("has no broken link, and the README leads to every page", function()
    local pages, broken = dir.getfiles("docs", "*.md"), {}
    for _, page in ipairs(pages) do
      assert.truthy(utils.readfile("README.md"):find("(" .. page .. ")", 1, true), page)
    end
    for _, page in ipairs(tablex.insertvalues(pages, { "./README.md", "bench/README.md" })) do
      for file, anchor in utils.readfile(page):gmatch("%]%(([^#)]*)#?([^)]*)%)") do
        local target = file == "" and page or path.dirname(page) .. "/" .. file
        if not path.exists(target) or (anchor ~= "" and not has_heading(target, anchor)) then
          table.insert(broken, ("%s: %s#%s"):format(page, file, anchor))
        end
      end
    end
    assert.same({}, broken)
  end)

  it("explains only messages that peak prints", function()
    local source = shell.run("find lua -type f -exec cat {} +").stdout:gsub('"%s*%.%.%s*"', ""):gsub("`", "")
    local count, unknown = 0, {}
    for message in utils.readfile("docs/messages.md"):gmatch("\n| `([^`]*)` |") do
      count, unknown[#unknown + 1] = count + 1, not source:find(message, 1, true) and message or nil
    end
    assert.is_true(count > 30)
    assert.same({}, unknown)
  end)
end)
