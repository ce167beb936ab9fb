-- Searches for each hot function's best version, side by side (Pan and Eigenmann, section 4.2). Each
-- starts from the search's winner, and changes one of its own choices a round. All are rated in the
-- same runs, so what one function proposes is rated for the others too.
local candidate = require("peak.toolchain.candidate")
local race = require("peak.search.race")
local tablex = require("pl.tablex")
local text = require("peak.text")

local functions = {}

local ROUNDS = 3
---What a function must gain for each choice in which it departs from the winner.
local PRICE = 0.01
local UNCHANGED = { log_ratio = 0, std_error = 0 }

---@class peak.Tuned a function that is rated on its own
---@field name string
---@field file string
---@field reach string[] the hot files whose code it can run
---@field share number

---@alias peak.Apart table<peak.Tuned, peak.Candidate>

---@class peak.FunctionRater
---@field functions peak.Tuned[]
---@field width integer
---@field rate fun(batch: peak.Candidate[], reference: peak.Candidate): table<peak.Tuned, peak.Eval>[]
---@field rate_apart fun(batch: peak.Apart[], references: peak.Apart): table<peak.Tuned, peak.Eval>[]? each
---function runs its own candidates, and has no rating where their code is the same. nil: a reference has no version
---@field promising fun(tuned: peak.Tuned): peak.Choice[] those that came with a gain for it, the best first

---@class peak.Trialled
---@field choices peak.Candidate without scopes
---@field evals table<peak.Tuned, peak.Eval> against the winner

---@class peak.Wish what a function needs, whichever flags its file gets in the end
---@field name string
---@field file string
---@field add peak.Choice[] it is faster with these
---@field drop peak.Choice[] and without these

---@param subject peak.Candidate
---@param file string
---@return peak.Candidate # what is in force for the file, without scopes
function functions.in_force(subject, file)
  local own = candidate.NONE
  for _, made in ipairs(subject) do
    if candidate.at(subject, file, made.group) == made then
      local unscoped = tablex.copy(made)
      unscoped.scope = nil
      own = candidate.with(own, { unscoped })
    end
  end
  return own
end

---@param rated peak.Trialled[]
---@param group peak.Tuned[] of one file
---@param start peak.Candidate that file's choices
---@return peak.Trialled # the surest gain for the group as a whole
local function best_for(rated, group, start)
  local best, best_score = { choices = start, evals = {} }, 0
  for _, trial in ipairs(rated) do
    local time, share = 0, 0
    for _, tuned in ipairs(group) do
      local eval = trial.evals[tuned] or UNCHANGED
      time, share =
        time + tuned.share * math.exp(race.SIGNIFICANT * eval.std_error - eval.log_ratio), share + tuned.share
    end
    local departures = #candidate.without(trial.choices, start) + #candidate.without(start, trial.choices)
    local score = math.log(share / time) - PRICE * departures
    if departures > 0 and score > best_score then
      best, best_score = trial, score
    end
  end
  return best
end

---@param rater peak.FunctionRater
---@param winner peak.Candidate
---@return peak.Trialled[]
local function explore(rater, winner)
  local rated, seen = {}, { [candidate.key(winner)] = true }
  for _ = 1, ROUNDS do
    local batch = {}
    for _, tuned in ipairs(rater.functions) do
      local own, places = best_for(rated, { tuned }, functions.in_force(winner, tuned.file)).choices, 0
      for _, made in ipairs(tablex.insertvalues(tablex.copy(own), rater.promising(tuned))) do
        local fewer = candidate.without(own, { made })
        local subject = #fewer < #own and fewer or candidate.with(own, { made })
        if not seen[candidate.key(subject)] and places < rater.width / #rater.functions then
          batch[#batch + 1], seen[candidate.key(subject)], places = subject, true, places + 1
        end
      end
    end
    for i, evals in ipairs(batch[1] and rater.rate(batch, winner) or {}) do
      table.insert(rated, { choices = batch[i], evals = evals })
    end
  end
  return rated
end

---@param subject peak.Candidate
---@param file string
---@param wanted peak.Candidate without scopes
---@param hot string[] the files that keep a choice which this one gives up
---@return peak.Candidate
local function give(subject, file, wanted, hot)
  for _, unwanted in ipairs(candidate.without(functions.in_force(subject, file), wanted)) do
    local made = assert(candidate.at(subject, file, unwanted.group))
    local keepers = tablex.filter(hot, function(other)
      return other ~= file and candidate.at(subject, other, made.group) == made
    end)
    subject = candidate.with(candidate.without(subject, { made }), { made }, keepers)
  end
  return candidate.with(subject, wanted, { file })
end

---@param trial peak.Trialled
---@param tuned peak.Tuned
---@return number
local function gain_of(trial, tuned)
  return (trial.evals[tuned] or UNCHANGED).log_ratio
end

---Leaves out the winner's choices that the function did as well without.
---@param rated peak.Trialled[]
---@param tuned peak.Tuned
---@param start peak.Candidate
---@param shared peak.Candidate the choices of its file's best version
---@return peak.Wish
local function wish_of(rated, tuned, start, shared)
  local own, idle = best_for(rated, { tuned }, start).choices, {}
  for _, trial in ipairs(rated) do
    local fewer = candidate.without(start, trial.choices)
    if #fewer == 1 and #trial.choices < #start and gain_of(trial, tuned) > -PRICE then
      table.insert(idle, fewer[1])
    end
  end
  local drop = candidate.without(candidate.with(start, shared), own)
  return { name = tuned.name, file = tuned.file, add = candidate.without(own, idle), drop = drop }
end

---@param rater peak.FunctionRater
---@param winner peak.Candidate
---@param hot string[] the files that can have flags of their own
---@return peak.Candidate # with each of those at its best version
---@return peak.Wish[] # for the files in which no one version suits every function
function functions.search(rater, winner, hot)
  local rated, joined, wishes, by_file = explore(rater, winner), winner, {}, {}
  for _, tuned in ipairs(rater.functions) do
    by_file[tuned.file] = tablex.insertvalues(by_file[tuned.file] or {}, { tuned })
  end
  for _, file in ipairs(text.keys(by_file)) do
    local group, start = by_file[file], functions.in_force(winner, file)
    local shared = best_for(tablex.find(hot, file) and rated or {}, group, start)
    if shared.choices ~= start then
      joined = give(joined, file, shared.choices, hot)
    end
    local at_odds = tablex.find_if(group, function(tuned)
      return gain_of(best_for(rated, { tuned }, start), tuned) > gain_of(shared, tuned) + PRICE
    end)
    if at_odds then
      tablex.insertvalues(
        wishes,
        tablex.imap(function(tuned)
          return wish_of(rated, tuned, start, shared.choices)
        end, group)
      )
    end
  end
  return joined, wishes
end

return functions
