/* The run time of an instrumented program. Its orders and its findings are on the control, a file of
 * 64-bit words that every process of the workload maps; lua/peak/section/control.lua is the other end.
 * Each instrumented object has a copy of the run time, so its symbols are weak. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define SHARED __attribute__((weak, visibility("hidden")))

enum { MOST_SECTIONS = 1024, MOST_VERSIONS = 64, SCALE_BITS = 20 };
enum method { IGNORE, SURVEY, PROBE, TURNS, REPLAY };

struct orders {
    uint64_t method;
    uint64_t spacing;   /* PROBE, TURNS: invocations in a turn; REPLAY: ns between windows */
    uint64_t window_ns; /* REPLAY; SURVEY: `turn` sums the time of calls longer than this */
    uint64_t cpu_clock; /* invocations are long enough to pay for the thread's own clock */
    uint64_t calls, total_ns, too_short;
    uint64_t turn, turn_calls, turn_ns;
};

struct control {
    uint64_t capacity, sections, versions, seed, blocks;
    uint64_t used, ns_per_tick, threaded, active;
    uint64_t failed[MOST_VERSIONS]; /* the signal that ended a version's re-execution */
    struct orders orders[MOST_SECTIONS];
    uint64_t words[]; /* SURVEY: ns by caller and callee; otherwise records */
};

struct record {
    uint64_t length, section, turn, version, ns, turn_calls, turn_ns, notes;
    uint64_t words[]; /* PROBE: the context's values, then pairs of block and count */
};

/* One for each section, written by lua/peak/section/assembly.lua. Version 0 is the host: the copy
 * that the rest of the program is linked to, and which is never rated. */
struct hook {
    void *entry;
    const char *control_path;
    uint64_t *block_counts;
    uint64_t section;
    void *versions[];
};

SHARED long peak_section_syscall(long number, long a, long b, long c, long d, long e, long f);
SHARED struct record *peak_section_record(struct control *control, uint64_t section, uint64_t words);

/* Re-executes a window under every version, in a child. Returns -1 in the parent, and in the child
 * once for each pass, with the version to run. */
SHARED int peak_section_replay(struct control *control, uint64_t section);
/* In that child: an invocation has ended. Returns only if the pass goes on. */
SHARED void peak_section_replayed(uint64_t ns);

static inline long call_kernel(long number, long a, long b, long c, long d)
{
    return peak_section_syscall(number, a, b, c, d, 0, 0);
}

static inline void *map_memory(size_t bytes, long flags, long file)
{
    long address = peak_section_syscall(SYS_mmap, 0, (long)bytes, 3, flags, file, 0);
    return address < 0 ? NULL : (void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline uint64_t clock_ns(long clock)
{
    struct timespec time;
    time.tv_sec = time.tv_nsec = 0;
    call_kernel(SYS_clock_gettime, clock, (long)&time, 0, 0);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static inline uint64_t ticks(void)
{
    __asm__ volatile("lfence" ::: "memory");
    return __builtin_ia32_rdtsc();
}

static inline uintptr_t thread_pointer(void)
{
    uintptr_t pointer = 0;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* The finaliser of Steele's SplitMix64. */
static inline uint64_t scramble(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

/* Each round has every version once, from a random start, and the direction swaps each round. */
static inline uint64_t version_at(const struct control *control, uint64_t round, uint64_t place)
{
    uint64_t count = control->versions, start = scramble(control->seed + round + 1) % count;
    return 1 + (round % 2 ? start + count - place : start + place) % count;
}
