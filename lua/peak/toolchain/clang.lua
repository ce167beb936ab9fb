-- Clang's catalogue; gcc.lua states the rules. Clang cannot list its defaults, so `on` gives them.

---@type peak.Catalogue
return {
  switches = {
    { "unroll-loops", 5, "unrolls loops", on = true },
    { "vectorize", 5, "vectorises loops", on = true, yields_to = "tree-vectorize" },
    { "slp-vectorize", 5, "vectorises straight-line code", on = true, yields_to = "tree-slp-vectorize" },
    { "inline-functions", 2, "considers every function for inlining", on = true },
    { "jump-tables", 2, "compiles switches into jump tables", on = true },
    { "optimize-sibling-calls", 1, "turns tail calls into jumps", on = true },
    { "plt", 1, "calls shared libraries through stubs", on = true },
  },
  choices = {
    { "-flto=%s", { "full", "thin" }, 5, "optimises across files at link time" },
    { "-mllvm -inline-threshold=%s", { 1000, 500, 100 }, 5, "sets how costly an inlined function may be" },
    { "-mllvm -unroll-threshold=%s", { 1000, 50 }, 4, "sets how large an unrolled loop may be" },
    { "-mllvm -unroll-runtime=%s", { "true", "false" }, 3, "unrolls loops whose count is known only at run time" },
    { "-mllvm -unroll-max-count=%s", { 2, 4 }, 2, "limits how often a loop is unrolled" },
    { "-mllvm -force-vector-interleave=%s", { 1, 4 }, 2, "sets how many vector iterations are interleaved" },
    { "-mllvm -slp-threshold=%s", { -4, 8 }, 2, "sets the gain that justifies vectorising straight-line code" },
    { "-falign-functions=%s", { 64, 32 }, 4, "aligns functions to this many bytes" },
    { "-falign-loops=%s", { 32, 64 }, 4, "aligns loops to this many bytes" },
    { "-mllvm -align-all-nofallthru-blocks=%s", { 5, 4 }, 3, "aligns jump targets to this power of two" },
    { "-mllvm -x86-cmov-converter=%s", { "false" }, 4, "turns conditional moves back into branches" },
    { "-mllvm -tail-dup-size=%s", { 8 }, 3, "limits the size of duplicated tails" },
    { "-mllvm -tail-dup-placement-threshold=%s", { 8 }, 2, "limits the tails duplicated while ordering blocks" },
    { "-mllvm -enable-tail-merge=%s", { "false" }, 3, "merges identical code at the ends of blocks" },
    { "-mllvm -jump-threading-threshold=%s", { 24 }, 2, "limits the code copied to thread a jump" },
    { "-mllvm -enable-dfa-jump-thread=%s", { "true" }, 2, "threads jumps through state machines" },
    { "-mllvm -phi-node-folding-threshold=%s", { 8, 0 }, 3, "limits the work speculated to remove a branch" },
    { "-mllvm -enable-load-pre=%s", { "false" }, 2, "eliminates partly redundant loads" },
    { "-mllvm -enable-misched=%s", { "false" }, 2, "schedules instructions before register allocation" },
    { "-mllvm -enable-ext-tsp-block-placement=%s", { "true" }, 2, "orders blocks by a model of the cache" },
    { "-mllvm -disable-machine-licm=%s", { "true" }, 2, "leaves invariant instructions in their loops" },
    { "-mllvm -disable-lsr=%s", { "true" }, 2, "leaves induction variables as they are written" },
  },
}
