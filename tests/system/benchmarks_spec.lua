-- Workloads as people write them: with timing lines, for a fixed time, and with Google Benchmark.
local expect = require("support.expect")
local project = require("support.project")

local HEADERS = [[
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
unsigned work(unsigned rounds);
]]

-- The gain that peak-compare prints for -DFAST, which makes `work` four times faster, as a ratio.
local function compare(p, arguments)
  local output = p:must("make peak-compare PEAK_SET_fast=-DFAST PEAK_BUDGET=20s " .. (arguments or "")).output
  return assert(tonumber(output:match("\n%s*fast%s+([%d.]+)")), output), output
end

describe("a workload", function()
  after_each(project.remove_all)

  it("may print times, however coarse, and all else is still compared", function()
    local p = project.new({
      ["main.c"] = HEADERS .. [[
        #if !defined FAST && !defined WRONG
        const char ballast[50000] = {1};
        #endif
        int main(void) {
            unsigned result = work(6000000);
            double seconds = (double)clock() / CLOCKS_PER_SEC;
            printf("pid %d\nresult %u took %5.2f s\n", getpid(), result, seconds);
            fprintf(fopen("log.txt", "w"), "%.2f s for %u\n", seconds, result);
        }]],
    })
    local result, output = p:tune("PEAK_FLAGS='-DWRONG -DFAST' PEAK_OBJECTIVE=size")
    assert.same({ { "-DFAST" }, { "-DWRONG" } }, { result.flags, result.rejected[1].flags })
    expect.contains(table.concat(result.notes), "log.txt line 1, stdout line 1, stdout line 2")
    expect.contains(output:match("peak: improved.*"), "log.txt line 1 (# s)", "(pid #)", "(took # s)")
    local random = p:run("make peak-tune PEAK_RUN='./prog; mktemp -u'")
    expect.refusal(random, "differs between runs", "line 3", "PEAK_FILTER")
  end)

  it("may print a residual that differs by less than PEAK_ABS_TOLERANCE", function()
    local p = project.new({
      ["main.c"] = HEADERS .. [[
        #ifdef FAST
        int main(void) { puts("residual -3e-15"); }
        #else
        const char ballast[50000] = {1};
        int main(void) { puts("residual 1e-16"); }
        #endif]],
    })
    local settings = "PEAK_FLAGS=-DFAST PEAK_OBJECTIVE=size PEAK_TOLERANCE=1% "
    assert.same({}, p:tune(settings .. "PEAK_ABS_TOLERANCE=1e-15").flags)
    assert.same({ "-DFAST" }, p:tune(settings .. "PEAK_ABS_TOLERANCE=1e-12").flags)
  end)

  for name, body in pairs({
    ["by its CPU time"] = [[
      long count = 0;
      do work(20000), count++; while (clock() < CLOCKS_PER_SEC / 16);
      printf("check %u\nrate %ld\n", work(9), count);]],
    ["by a clock that it asks the kernel for"] = [[
      long count = 0;
      struct timespec start, now;
      syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &start);
      do work(20000), count++, syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
      while (now.tv_sec - start.tv_sec + (now.tv_nsec - start.tv_nsec) / 1e9 < 0.25);
      printf("check %u\nrate %ld\n", work(9), count);]],
    ["by a timer"] = [[
      long count = 0;
      signal(SIGPROF, ring);
      setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 64000}}, NULL);
      while (!rung) work(20000), count++;
      printf("check %u\nrate %ld runs, %.1f us each\n", work(9), count, (double)clock() / count);]],
  }) do
    it("that ends " .. name .. " is rated by the rate that it prints", function()
      local ring = "#include <sys/time.h>\nvolatile sig_atomic_t rung;\nvoid ring(int signal) { rung = signal; }\n"
      local ratio, output = compare(project.new({ ["main.c"] = HEADERS .. ring .. "int main() {" .. body .. "}" }))
      assert.near(4, ratio, 1.5)
      expect.contains(output, "runs for a fixed time, so it is rated by the speed that it prints: stdout line 2")
    end)
  end

  it("that runs Google Benchmark has each benchmark as a metric, and its counters compared", function()
    local p = project.new({
      ["main.c"] = false,
      ["main.cc"] = [[
        #include <benchmark/benchmark.h>
        extern "C" unsigned work(unsigned rounds);
        static void BM_work(benchmark::State &state) {
            unsigned result = 0;
            for (auto _ : state) result = work(state.range(0));
            state.counters["result"] = result % 1000;
            state.SetItemsProcessed(state.iterations());
        }
        BENCHMARK(BM_work)->Arg(500)->Arg(5000);
        BENCHMARK_MAIN();]],
      Makefile = "CFLAGS = -O2\nprog: main.o work.o\n\t$(CXX) -o $@ $^ -lbenchmark\n"
        .. "PEAK_RUN = ./prog --benchmark_min_time=0.01\n"
        .. project.INCLUDES,
    })
    local result, output = p:tune("PEAK_FLAGS='-DWRONG -DFAST'")
    assert.same({ { "-DFAST" }, { "-DWRONG" } }, { result.flags, result.rejected[1].flags })
    assert.same({ "BM_work/500", "BM_work/5000" }, { result.metrics[1].name, result.metrics[2].name })
    assert.near(4, result.metrics[2].speedup, 1.5)
    expect.contains(output, "per iteration")
    expect.lacks(output, "these numbers differ")

    local google_benchmark = require("peak.rate.google_benchmark")
    for _, options in ipairs({
      "format=json",
      "format=csv",
      "color=true --benchmark_counters_tabular=false",
      "repetitions=3",
      "repetitions=3 --benchmark_report_aggregates_only=true --benchmark_format=json",
    }) do
      local command = "make -s && ./prog --benchmark_min_time=0.02 2>&1 --benchmark_" .. options
      local first, second = p:must(command).stdout, p:must(command).stdout
      assert.is_true(google_benchmark.recognises(first), options)
      assert.equal(google_benchmark.without_timings(first), google_benchmark.without_timings(second))
      local times = google_benchmark.times(first)
      assert.same({ "BM_work/500", "BM_work/5000" }, require("peak.text").keys(times))
      assert.near(math.log(10), math.log(times["BM_work/5000"].cpu / times["BM_work/500"].cpu), math.log(4))
    end
  end)
end)
