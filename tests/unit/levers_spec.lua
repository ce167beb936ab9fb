local candidate = require("peak.toolchain.candidate")
local choice = require("peak.toolchain.choice")
local stage = require("peak.tune.levers")

local PROFILE = "-fprofile-use"

describe("a profile", function()
  it("is trained again for a choice that changes what it fits, and for no other", function()
    local pgo, trained_under = require("peak.toolchain.levers.pgo"), {}
    stub(pgo, "prepare", function(subject)
      table.insert(trained_under, candidate.describe(subject))
      return candidate.with(subject, { choice.valued("profile", #trained_under) })
    end)
    finally(function()
      pgo.prepare:revert()
    end)
    local prepare, late = stage.preparer({}, {}, {}), choice.flag("-ftracer")
    late.traits.keeps_profile = true
    local ids = {}
    for i, others in ipairs({ { late }, {}, { late, choice.flag("-O3") } }) do
      local ready = prepare(candidate.with({ choice.valued("profile") }, others))
      ids[i] = candidate.spell(ready).profile
      assert.equal(#others + 1, #ready)
    end
    assert.same({ { 1, 1, 2 }, { PROFILE, PROFILE .. " -O3" } }, { ids, trained_under })
  end)
end)
