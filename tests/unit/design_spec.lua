local dir = require("pl.dir")
local tablex = require("pl.tablex")
local utils = require("pl.utils")

-- The files at the top of lua/peak come last.
local PACKAGES = { "command", "tune", "search", "rate", "deliver", "report", "build", "project", "toolchain", "" }

local function rank(name)
  return assert(tablex.find(PACKAGES, name:match("^peak[./](%l+)[./]") or ""), name .. " is in no known package")
end

describe("the source", function()
  it("imports only down the list of packages", function()
    local upward, imports = {}, 0
    for _, file in ipairs(dir.getallfiles("lua/peak", "*.lua")) do
      for name in utils.readfile(file):gmatch('require%("(peak%.[%l_.]+)"') do
        imports = imports + 1
        if rank(name) < rank(file:match("lua/(.*)%.lua$")) then
          table.insert(upward, file .. " imports " .. name)
        end
      end
    end
    assert.same({}, upward)
    assert.is_true(imports > 300)
  end)
end)
