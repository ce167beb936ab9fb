---@meta
-- All that a search is given. It sees choices and a rater, and nothing of builds, clocks or the text of flags.

---@class peak.Problem: peak.Space, peak.Division
---@field search string the algorithm's name
---@field seed integer
---@field rater peak.Guard
---@field calls_across_files? boolean much of the time goes to small functions in several files
---@field seeds peak.Candidate[] worth trying first
---@field prepare peak.Prepare
---@field lead fun(best: peak.Candidate, log_ratio: number?) reports a new best, against the baseline
---@field note fun(kind: string, fields: table) records a finding
---@field decide fun(name: string, value: any): any the value, or the one that an interrupted run chose

---@alias peak.Search fun(problem: peak.Problem): peak.Candidate[], peak.Candidate? the finalists, and a yardstick
