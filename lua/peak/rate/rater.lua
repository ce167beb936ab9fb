---@meta
-- The seam between deciding and measuring. Searches hand over batches of candidates and know nothing
-- of builds or clocks; raters know nothing of factors.

---@alias peak.Failure "build_failed"|"build_differs"|"crashed"|"timed_out"|"wrong_output"|"check_failed"
---@alias peak.Status "ok"|"unrated"|peak.Failure unrated: time ran out first

---@class peak.Precision
---@field runs integer as precise as this many pairs of whole runs. Earlier measurements of the
---same programs count, so asking again for more adds to them.
---@field whole_runs? integer in place of `runs`, for a candidate that sections must leave to whole runs
---@field trim? boolean drop outlying runs by Haneda's rule
---@field series? string use only measurements made under this name

---@class peak.Rating: peak.Tried a ratio to a reference that was measured at the same time
---@field log_ratio number the reference's cost over the candidate's; above 0 is better. 0 unless ok.
---@field std_error number
---@field pairs? integer of whole runs that it rests on; nil if it is by sections
---@field tilts? number[] of several workloads: how far each one's log ratio lies above their mean, if beyond noise
---@field bias? number the deviation of an error of its method, which `std_error` does not cover
---@field cut_short? boolean time ran out before the precision was reached
---@field same? boolean its code is the reference's
---@field compile_s? number what compiling all of it takes; infinite if that was stopped at the limit

---@class peak.Rater
---@field width integer a batch of this size keeps every worker busy
---@field rate fun(self, batch: peak.Candidate[], reference: peak.Candidate, precision: peak.Precision): peak.Rating[]
---@field expect fun(self, batch: peak.Candidate[]) these come next, and may be built meanwhile
---@field room fun(self, runs: integer): number how many more candidates there is time for, at that precision

---@class peak.Request: peak.Precision
---@field workloads? peak.Workload[] the training ones unless given
---@field mode? "shared"|"alone"

---@class peak.Samples: peak.Tried
---@field same? boolean
---@field program? peak.Program
---@field compile_s? number
---@field reference_failure? {status: peak.Failure, detail: string}
---@field by_workload number[][] log ratios
---@field by_metric? table<string, number[][]> the same of each, if there are several

---@class peak.Sampler: peak.Rater one that can also give the pairs themselves, which intervals need
---@field workloads peak.Workload[]
---@field sample fun(self, batch: peak.Candidate[], reference: peak.Candidate, request: peak.Request): peak.Samples[]
---@field build fun(self, batch: peak.Candidate[]): peak.Build[] all at once, which is quicker than a few at a time

---@class peak.Clock the budget, as building and rating see it
---@field ends_at fun(self): number
---@field left fun(self): number
---@field share fun(self, name: string): number
---@field tell fun(self, costs: table)
---@field total_s number
---@field costs peak.Costs
