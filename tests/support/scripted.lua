-- A rater that looks effects up in a script, with seeded noise, and a brief for the published searches.
local candidate = require("peak.toolchain.candidate")
local factor = require("peak.toolchain.factor")
local guard = require("peak.rate.guard")
local stats = require("peak.stats")
local text = require("peak.text")

local scripted = {}

-- A standard normal value that depends only on `key`.
function scripted.normal(key)
  local first = text.digest(text.digest(key))
  local radius, angle = tonumber(first:sub(5, 12), 16) + 1, tonumber(text.digest(first):sub(5, 12), 16)
  return math.sqrt(-2 * math.log(radius / 2 ^ 32)) * math.cos(2 * math.pi * angle / 2 ^ 32)
end

function scripted.candidate(flags, files)
  return candidate.parse({ flags = flags, files = files })
end

-- The flags that go on every command.
function scripted.flags(subject)
  return candidate.spell(subject).flags
end

-- The set of the flags that reach `file`, or without one, of all.
local function reaching(subject, file)
  local has = {}
  for _, made in ipairs(subject) do
    if not made.traits.internal and (not file or not made.scope or made.scope == file) then
      has[made.id] = true
    end
  end
  return has
end

-- script.gain(has, on, layout, mode) gives a candidate's true log ratio, or the name of a failure: `has` is the set of its
-- flags, and on(file) the set that reaches one file. script.noise is one run's deviation, and script.budget the
-- candidates allowed.
function scripted.rater(script)
  local rater = { width = 4, runs = 0, built = {}, builds = 0, asked = {}, taken = {}, expect = function() end }
  local function truth(subject, mode)
    return script.gain(reaching(subject), function(file)
      return reaching(subject, file)
    end, candidate.spell(subject).layout, mode)
  end
  function rater.room()
    return (script.budget or 10000) - rater.builds
  end
  function rater.sample(_, candidates, reference, precision)
    local ratings = {}
    for i, subject in ipairs(candidates) do
      local key, rating, values = candidate.key(subject), { status = "unrated", log_ratio = 0, std_error = 0 }, {}
      local noise = precision.mode == "alone" and script.solo_noise or script.noise or 0
      if rater.built[key] or rater.room() > 0 then
        rater.builds, rater.built[key] = rater.builds + (rater.built[key] and 0 or 1), true
        local gain = truth(subject, precision.mode)
        local pair = key .. candidate.key(reference) .. (precision.series or "") .. (precision.mode or "")
        rating.status, rating.same = type(gain) == "string" and gain or "ok", key == candidate.key(reference)
        if rating.status == "ok" and not rating.same then
          local stream, mean = text.digest((script.seed or "") .. pair), gain - truth(reference, precision.mode)
          for run = 1, precision.runs do
            values[run] = mean + noise * scripted.normal(stream .. run)
          end
          rating.log_ratio, rating.std_error = stats.moments(values), noise / math.sqrt(precision.runs)
          rater.runs = rater.runs + math.max(0, precision.runs - (rater.taken[pair] or 0))
          rater.taken[pair] = math.max(precision.runs, rater.taken[pair] or 0)
        end
        rating.compile_s = script.compile_s and script.compile_s(reaching(subject))
        table.insert(rater.asked, { subject = subject, precision = precision })
      end
      ratings[i], rating.by_workload = rating, { values }
    end
    return ratings
  end
  rater.rate, rater.build, rater.workloads = rater.sample, rater.expect, { { name = "PEAK_RUN" } }
  return rater
end

-- Adds up the effects of the flags present; a string makes that flag fail.
function scripted.additive(effects)
  return function(has)
    local sum = 0
    for _, flag in ipairs(text.keys(has)) do
      if type(effects[flag]) == "string" then
        return effects[flag]
      end
      sum = sum + (effects[flag] or 0)
    end
    return sum
  end
end

-- Factors -f1 to -fN, each present or absent; script.off gives some an opposite. `fields` overrides parts of the brief.
function scripted.brief(count, script, fields)
  local inner = scripted.rater(script)
  local brief = { factors = {}, floor = {}, lowest = {}, notes = {} }
  for i = 1, count do
    local flag = "-f" .. i
    brief.factors[i] = factor.new(flag, flag, 5, "", { default = true, off = (script.off or {})[flag] })
  end
  factor.choices(brief.factors)
  brief.rater = guard.new(inner, function() end)
  brief.lead, brief.make_room = function() end, function() end
  brief.note = function(kind, noted)
    table.insert(brief.notes, { kind = kind, fields = noted })
  end
  brief.decide = function(_, value)
    return value
  end
  math.randomseed(script.seed or 1)
  return require("pl.tablex").update(brief, fields or {}), inner
end

return scripted
