---@meta
-- The seam between searches and measurement. Searches hand over batches of candidates and know
-- nothing of builds or clocks; raters know nothing of factors.

---@alias peak.Failure "build_failed"|"crashed"|"timed_out"|"wrong_output"|"check_failed"

---@class peak.Precision
---@field runs integer as precise as this many pairs of whole runs. Earlier measurements of the
---same programs count, so asking again for more adds to them.
---@field trim? boolean drop outlying runs by Haneda's rule
---@field series? string use only measurements made under this name

---@class peak.Rating
---@field status "ok"|"unrated"|peak.Failure unrated: time ran out first
---@field log_ratio number the reference's cost over the candidate's; above 0 is better. 0 unless ok.
---@field std_error number
---@field cut_short? boolean time ran out before the precision was reached
---@field same? boolean its code is the reference's
---@field detail? string why it failed

---@class peak.Rater
---@field width integer a batch of this size keeps every worker busy
---@field rate fun(self, batch: peak.Candidate[], reference: peak.Candidate, precision: peak.Precision): peak.Rating[]
---@field room fun(self, runs: integer): number how many more candidates there is time for, at that precision

---@class peak.Scope files that get their flags together
---@field files string[]? nil: every command
---@field share number of the run time
---@field cost number relative cost of compiling them and rating the result

---@class peak.Problem
---@field factors peak.Factor[]
---@field custom boolean the factors are PEAK_FLAGS
---@field rater peak.Guard
---@field floor string[] flags without which no others have an effect
---@field hot string[]? the files to which flags are confined; nil: every command
---@field confined? boolean not even a level may go on the others
---@field calls_across_files? boolean much of the time goes to small functions in several files
---@field anchor? string the flag that holds code in place, where placement affects the objective
---@field scopes peak.Scope[] those files, divided for flags of their own
---@field seeds peak.Candidate[] worth trying first
---@field train? fun(on: peak.Candidate): string? makes a profile, where that is allowed
---@field lead fun(best: peak.Candidate, log_ratio: number) reports a new best, against the baseline
---@field note fun(kind: string, fields: table) records a finding
---@field decide fun(name: string, value: any): any the value, or the one that an interrupted run chose

---@alias peak.Search fun(problem: peak.Problem): peak.Candidate[] the finalists
