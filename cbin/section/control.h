/* The control holds an instrumented program's orders and its findings. It is a file of 64-bit words
 * that every process of the workload maps; lua/peak/rate/section/control.lua is the other end. */
#pragma once

#include "kernel.h"

enum { MOST_SECTIONS = 1024, MOST_VERSIONS = 64, SCALE_BITS = 20 };
enum method { IGNORE, SURVEY, PROBE, TURNS, REPLAY };

struct orders {
    uint64_t method;
    uint64_t spacing;   /* PROBE, TURNS: invocations in a turn; REPLAY: ns between windows */
    uint64_t window_ns; /* REPLAY; SURVEY: `turn` sums the time of calls longer than this */
    uint64_t cpu_clock; /* invocations are long enough to pay for the thread's own clock */
    uint64_t enough;    /* the program ends when every section has had so many turns; 0: never */
    uint64_t versions;  /* those that take part, since their code for this section differs */
    uint8_t lineup[MOST_VERSIONS];
    uint64_t calls, total_ns, too_short;
    uint64_t turn, turn_calls, turn_ns, capped_ns;
};

struct control {
    uint64_t capacity, sections, placements, seed, blocks;
    uint64_t used, ns_per_tick, threaded, active, stopped;
    uint64_t failed[MOST_VERSIONS]; /* the signal that ended a version's re-execution */
    struct orders orders[MOST_SECTIONS];
    uint64_t words[]; /* SURVEY: ns by caller and callee; otherwise records */
};

struct record {
    uint64_t length, section, turn, version, placement, ns, turn_calls, turn_ns, notes;
    uint64_t words[]; /* PROBE: the context's values, then pairs of block and count */
};

/* NULL if there is no such file, as when the build itself runs the program. */
SHARED struct control *peak_section_open(const char *path);

/* A new record with room for `words` more; NULL if the control is full. */
SHARED struct record *peak_section_record(struct control *control, uint64_t section,
                                          uint64_t words);

/* The finaliser of Steele's SplitMix64. */
static inline uint64_t scramble(uint64_t x)
{
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
}

/* Each round has every version once, from a random start, and the direction swaps each round. */
static inline uint64_t version_at(const struct control *control, const struct orders *orders,
                                  uint64_t round, uint64_t place)
{
    uint64_t count = orders->versions, start = scramble(control->seed + round + 1) % count;
    return orders->lineup[(round % 2 ? start + count - place : start + place) % count];
}

/* Every version is linked at several placements. A placement lasts for a round in each direction.
 */
static inline uint64_t placement_at(const struct control *control, uint64_t round)
{
    return round / 2 % control->placements;
}
