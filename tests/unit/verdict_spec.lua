local budgets = require("peak.tune.budget")
local compare = require("peak.rate.compare")
local confirm = require("peak.tune.confirm")
local plan = require("peak.tune.plan")
local scripted = require("support.scripted")
local tablex = require("pl.tablex")
local verdict = require("peak.tune.verdict")

local of = scripted.candidate
local TRIALS = 300

local function estimate(low, high)
  return { mean = (low + high) / 2, low = low, high = high }
end

local function comparison(low, high, fields)
  return tablex.update({ status = "ok", gain = estimate(low, high), workloads = {}, shows = {} }, fields or {})
end

describe("the verdict", function()
  local function objection(fields)
    return verdict.objection(comparison(0.04, 0.06, fields), 0.01)
  end
  local function decide(evidence)
    local decided = verdict.decide(tablex.update({ winner = of({ "-new" }) }, evidence), 0.01)
    return decided.verdict .. " " .. table.concat(scripted.flags(decided.candidate), " ")
  end

  it("needs a clear gain of PEAK_MIN_GAIN that holds on every workload, solo and shifted", function()
    local sound = estimate(0.01, 0.05)
    assert.is_nil(objection({ solo = sound, padded = sound, shows = { solo = true, padded = true } }))
    assert.is_nil(objection({ workloads = { { name = "PEAK_REF", gain = estimate(-0.02, 0.01) } } }))
    assert.matches("no clear gain", objection({ gain = estimate(-0.001, 0.2) }))
    assert.matches("under PEAK_MIN_GAIN", objection({ gain = estimate(0.004, 0.006) }))
    assert.matches("on PEAK_REF", objection({ workloads = { { name = "PEAK_REF", gain = estimate(-0.02, -0.01) } } }))
    assert.is_nil(objection({ metrics = { { name = "PEAK_METRIC_a", gain = estimate(-0.02, 0.01) } } }))
    local worse = { { name = "PEAK_METRIC_a", gain = sound, reference = estimate(-0.02, -0.01) } }
    assert.matches("makes PEAK_METRIC_a worse", objection({ metrics = worse }))
    assert.matches("make PEAK_METRIC_a worse", verdict.lapse(comparison(0.04, 0.06, { metrics = worse }), 0.01))
    assert.matches("solo", objection({ solo = estimate(-0.05, 0.09), shows = { solo = false } }))
    assert.matches("lucky", objection({ padded = estimate(-0.01, 0.05), shows = { padded = false } }))
    assert.matches("lucky", objection({ gain = estimate(0.9, 1.1), padded = sound, shows = { padded = true } }))
    assert.matches("no time", objection({ shows = { padded = false } }))
  end)

  it("writes a confirmed winner, and nothing else", function()
    assert.equal("improved -new", decide({ confirmation = comparison(0.04, 0.06) }))
    assert.equal("no_gain ", decide({ confirmation = comparison(-0.01, 0.06) }))
    assert.equal("no_gain ", decide({ confirmation = comparison(0.04, 0.06), unfit = "unchecked" }))
    assert.equal("no_gain ", decide({}))
  end)

  it("replaces committed flags by better ones, or by fewer that are as good", function()
    local function against(incumbent, low, high)
      local paying = comparison(0.04, 0.06)
      local evidence = { confirmation = paying, standing = paying, strictly = paying, duel = comparison(low, high) }
      return decide(tablex.update(evidence, { incumbent = of(incumbent) }))
    end
    assert.equal("improved -new", against({ "-old" }, 0.02, 0.03))
    assert.equal("kept -old", against({ "-old" }, -0.01, 0.03))
    assert.equal("improved -new", against({ "-new", "-idle" }, -0.003, 0.003))
    assert.equal("kept -new -useful", against({ "-new", "-useful" }, -0.03, -0.01))
  end)

  it("drops committed flags by the interval at 99.9%, and not by the one at 95%", function()
    local function standing(high, claimed)
      local evidence = { winner = {}, incumbent = of({ "-old" }), standing = comparison(-0.004, 0.008) }
      return decide(tablex.update(evidence, { strictly = comparison(-0.01, high), claimed = claimed }))
    end
    assert.equal("kept -old", standing(0.014, 1.02))
    assert.equal("no_gain ", standing(0.014, 1.5))
    assert.equal("no_gain ", standing(0.009, 1.02))
    local rater, budget = scripted.rater({ gain = scripted.additive({}), noise = 0.01 }), budgets.new(60)
    local evidence = confirm.gather(
      { candidate = {} },
      { candidate = of({ "-old" }), arrives = os.time },
      rater,
      budget,
      "",
      0.01
    )
    local usual, strict = evidence.standing.gain, evidence.strictly.gain
    assert.near(4.437 / 2.201, (strict.high - strict.low) / (usual.high - usual.low), 0.01)
  end)
end)

describe("confirming", function()
  local NOISE = 0.013
  local costs = { mode = "shared", noise = NOISE, gain = 0.02, lanes = 1, cores = 1 }
  local usual =
    plan.confirmation(tablex.update(costs, { round = 0.4, full_round = 0.4, link = 0.2, relink = 0.2 }), 300, 60)

  local function objection(script)
    local result = confirm.challenge(scripted.rater(script), of({ "-x" }), usual, "fresh", 0.01)
    return verdict.objection(result, 0.01)
  end

  it("fails a winner that crashes or prints wrongly only when shifted, or only alone", function()
    for circumstance, fails in pairs({
      ["with the code shifted"] = function(layout)
        return layout == 6 and "crashed"
      end,
      ["when run alone"] = function(_, mode)
        return mode == "alone" and "wrong_output"
      end,
    }) do
      local function gain(has, _, layout, mode)
        return has["-x"] and (fails(layout, mode) or 0.5) or 0
      end
      assert.matches("it failed.*" .. circumstance, objection({ gain = gain, noise = NOISE }))
    end
  end)

  it("needs only three paddings for a gain that is far beyond luck at each, however much they differ", function()
    local function paddings(gains)
      local function gain(has, _, layout)
        return has["-x"] and (gains[layout] or 0.2) or 0
      end
      return confirm.challenge(scripted.rater({ gain = gain, noise = 0.001 }), of({ "-x" }), usual, "", 0.01).padded.n
    end
    assert.equal(3, paddings({ [5] = 0.12, [6] = 0.3 }))
    assert.equal(8, paddings({ [5] = 0.05, [6] = 0.3 }))
  end)

  it("confirms a twofold gain in four pairs, and takes all that were planned for a small one", function()
    local function confirmed(gain)
      local rater = scripted.rater({ gain = scripted.additive({ ["-x"] = gain }), noise = NOISE })
      local result = confirm.challenge(rater, of({ "-x" }), usual, "", 0.01)
      assert.is_nil(verdict.objection(result, 0.01))
      return result.gain.n
    end
    assert.same({ 4, usual.pairs }, { confirmed(math.log(2)), confirmed(0.018) })
  end)

  it("goes on with solo runs that gain less than the shared ones, until they show whether they gain", function()
    local function gain(has, _, _, mode)
      return has["-x"] and (mode == "alone" and 0.3 or 1) or 0
    end
    for seed = 1, 40 do
      local rater = scripted.rater({ gain = gain, noise = NOISE, solo_noise = 0.45, seed = seed })
      local result = confirm.challenge(rater, of({ "-x" }), usual, "", 0.01)
      assert.is_nil(verdict.objection(result, 0.01))
      assert.equal(result.solo.high < result.shared.low and result.solo or result.shared, result.gain)
    end
  end)

  it("does not stop early while a reference workload might be slower", function()
    local rater = scripted.rater({ gain = scripted.additive({ ["-x"] = 0.7 }), noise = NOISE })
    local sample = rater.sample
    rater.workloads = { { name = "PEAK_RUN" }, { name = "PEAK_REF", reference = true } }
    function rater.sample(...)
      local samples = sample(...)
      samples[1].by_workload[2] = tablex.imap(function(value)
        return value - 0.712
      end, samples[1].by_workload[1])
      return samples
    end
    assert.matches(
      "worse on PEAK_REF",
      verdict.objection(confirm.challenge(rater, of({ "-x" }), usual, "", 0.01), 0.01)
    )
  end)

  it("calls no gain a gain about as seldom in stages as in one look", function()
    local false_gains = 0
    for seed = 1, 1000 do
      local rater = scripted.rater({ gain = scripted.additive({}), noise = NOISE, seed = seed })
      false_gains = false_gains + (compare.in_stages(rater, of({ "-x" }), {}, { runs = 20 }, 0).gain.low > 0 and 1 or 0)
    end
    assert.is_true(false_gains >= 10 and false_gains <= 38, false_gains)
  end)

  -- Each side's speed varies by 1% with its layout, and a solo pair is four times as noisy as a shared one.
  local function share_shipped(trials, gain_of)
    local shipped = 0
    for seed = 1, trials do
      local function gain(has, _, layout, mode)
        local luck = layout and 0.01 * scripted.normal(("%d %d %s"):format(seed, layout, has["-x"])) or 0
        return luck + (has["-x"] and gain_of(layout, mode) or 0)
      end
      shipped = shipped + (objection({ gain = gain, noise = NOISE, solo_noise = 4 * NOISE, seed = seed }) and 0 or 1)
    end
    return shipped / trials
  end

  it("ships a 2% gain that is only code placement at most one time in twenty", function()
    assert.is_true(share_shipped(TRIALS, function(layout)
      return layout and 0 or 0.02
    end) <= 0.05)
  end)

  it("ships a 3% gain that exists only on a shared core at most one time in twenty", function()
    assert.is_true(share_shipped(TRIALS, function(_, mode)
      return mode == "alone" and 0 or 0.03
    end) <= 0.05)
  end)

  it("ships a true 2% gain three times in four", function()
    assert.is_true(share_shipped(TRIALS, function()
      return 0.02
    end) >= 0.75)
  end)
end)
