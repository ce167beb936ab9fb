-- Opens the levers, and gives them the means to prepare their choices, such as the runs that train a profile.
local candidate = require("peak.toolchain.candidate")
local levers = require("peak.toolchain.levers")
local space = require("peak.toolchain.space")
local tablex = require("pl.tablex")

local stage = {}

---Instrumented code is slow, most of all where threads share its counters, and is no hang.
local TRAINING_PATIENCE = 100

---@alias peak.Prepare fun(subject: peak.Candidate): peak.Candidate?, string? ready to build, or why not

---@param settings peak.Settings
---@param builder peak.Builder
---@param heat peak.Heat
---@return fun(subject: peak.Candidate): peak.Space # the catalogue and the allowed levers, under its compiler
function stage.open(settings, builder, heat)
  local spaces = {}
  return function(subject)
    local compiler = builder.compiler:under(subject)
    spaces[compiler] = spaces[compiler] or space.of(settings, compiler, builder.project, heat)
    return spaces[compiler]
  end
end

---A profile is trained under the choices that shape it, and so serves every candidate that differs only in others.
---@param builder peak.Builder
---@param runner peak.Runner
---@param journal peak.Journal
---@param heat? peak.Heat
---@return peak.Prepare
function stage.preparer(builder, runner, journal, heat)
  local workshop, trained =
    { project = builder.project, compiler = builder.compiler, journal = journal, heat = heat }, {}
  function workshop.build(subject)
    return builder:build({ subject }, true)[1]
  end
  function workshop.train(program)
    for _, workload in ipairs(runner.training) do
      local run = runner:run({ program.id }, workload, { patience = TRAINING_PATIENCE, training = true })[1]
      if run.status ~= "ok" then
        return run.status
      end
    end
  end
  return function(subject)
    local untrained = candidate.having(subject, "needs_training")
    if not untrained then
      return subject
    end
    -- A second profile counts the code after inlining, and so after the inlining at link time.
    local trains_again = candidate.having(subject, "trains_again")
    local shaping = tablex.filter(subject, function(made)
      return not made.traits.keeps_profile or (trains_again and made.traits.relinks_whole)
    end)
    local key = candidate.key(candidate.without(shaping, untrained))
    local lever = levers.all[tablex.find_if(levers.all, function(one)
      return one.prepare and one.needed(untrained)
    end)]
    trained[key] = trained[key] or table.pack(lever.prepare(shaping, workshop))
    local ready, why = table.unpack(trained[key], 1, 2)
    return ready and candidate.with(subject, assert(candidate.having(ready, "needs_training"))), why
  end
end

return stage
