/* Chooses the version for each invocation of a section, and times it. Only outermost invocations
 * count: a version calls its own copies of everything in the hot files. */
#include "control.h"
#include "replay.h"

/* The survey unhooks a function once this many calls have averaged less than SHORTEST_NS. No call
 * counts for more than CAPPED_NS, since another process may have run during it. */
enum { TRIAL_CALLS = 1 << 16, SHORTEST_NS = 100, CAPPED_NS = 100000, MOST_NOTES = 32 };
/* A program that is ended early reports a failure, so that a script does not go on with its output.
 */
enum { STOPPED_STATUS = 125 };

/* One for each section, written by lua/peak/rate/section/assembly.lua. Version 0 is the host: the
 * copy that the rest of the program is linked to, and which is never rated. Each other version has
 * a copy for each placement. */
struct hook {
    void *entry;
    const char *control_path;
    uint64_t *block_counts;
    uint64_t section;
    void *copies[];
};

struct frame {
    struct hook *hook;
    void **slot; /* where the return address was */
    void *return_address;
    uint64_t start, version, placement;
};

struct choice {
    void *code;
    uint64_t timed;
};

static struct control *control;
static uintptr_t owner;
static struct frame frames[MOST_SECTIONS];
static size_t depth;
static bool is_open[MOST_SECTIONS];
static uint64_t notes[MOST_NOTES], note_count;
static struct {
    const struct hook *hook;
    uint64_t version;
} replaying;

/* Whether this is the thread that first entered a section. Another spoils the run. */
static bool is_owner(const struct hook *hook)
{
    uintptr_t self = thread_pointer();
    if (owner == self)
        return control != NULL;
    if (__sync_bool_compare_and_swap(&owner, 0, self))
        return (control = peak_section_open(hook->control_path)) != NULL;
    if (control && !control->threaded)
        control->threaded = 1;
    return false;
}

/* The probe calls this with each context variable, on entry to section `section`. */
SHARED void peak_section_note(uint64_t section, uint64_t place, uint64_t value)
{
    if (depth > 0 && frames[0].hook->section == section && place == note_count &&
        place < MOST_NOTES)
        notes[note_count++] = value;
}

/* A turn's length depends on its number alone, so that every run samples the same invocations, and
 * varies, so that no rhythm of the program lines up with it. */
static bool ends_turn(const struct orders *orders)
{
    return orders->turn_calls >= orders->spacing / 2 + scramble(orders->turn) % orders->spacing;
}

static bool has_enough(const struct orders *orders)
{
    return orders->enough > 0 && orders->turn >= orders->enough;
}

static void stop_if_done(void)
{
    for (uint64_t section = 0; section < control->sections; section++)
        if (control->orders[section].method != IGNORE && !has_enough(&control->orders[section]))
            return;
    control->stopped = 1;
    call_kernel(SYS_exit_group, STOPPED_STATUS, 0, 0, 0);
}

static uint64_t choose_placement(const struct orders *orders)
{
    if (orders->method == SURVEY)
        return 0;
    return placement_at(control, replaying.hook ? orders->turn : orders->turn / orders->versions);
}

static void *copy_for(const struct hook *hook, const struct frame *frame)
{
    if (frame->version == 0)
        return hook->copies[0];
    return hook->copies[1 + (frame->version - 1) * control->placements + frame->placement];
}

static uint64_t choose_version(const struct hook *hook, struct orders *orders)
{
    if (replaying.hook)
        return replaying.version;
    if (orders->method == SURVEY)
        return 0;
    if (orders->method == PROBE) {
        if (!ends_turn(orders))
            return 0;
        note_count = 0;
        for (uint64_t block = 0; block < control->blocks; block++)
            ((volatile uint64_t *)hook->block_counts)[block] = 0;
        return 1;
    }
    if (orders->method == REPLAY && orders->turn_ns >= orders->spacing && !has_enough(orders)) {
        int version = peak_section_replay(control, hook->section);
        if (version >= 0) {
            replaying.hook = hook;
            return replaying.version = (uint64_t)version;
        }
        orders->turn_ns %= orders->spacing;
        orders->turn++;
    }
    /* Under REPLAY too the versions take turns, so that the program's output tests them. */
    uint64_t version = version_at(control, orders, orders->turn / orders->versions,
                                  orders->turn % orders->versions);
    return control->failed[version] || (orders->method == REPLAY && !orders->turn) ? 0 : version;
}

/* Drops the frames below `slot`, which longjmp has left. */
static void unwind(void **slot)
{
    while (depth > 0 && frames[depth - 1].slot < slot)
        is_open[frames[--depth].hook->section] = false;
}

static uint64_t read_clock(const struct orders *orders)
{
    return orders->cpu_clock ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : ticks();
}

SHARED struct choice peak_section_begin(struct hook *hook, void **slot)
{
    struct choice untimed = {hook->copies[0], false};
    if (!is_owner(hook))
        return untimed;
    /* A frame in this very slot is live only if its function has made a tail call. */
    extern SHARED const char peak_section_returned[];
    unwind(*slot == peak_section_returned ? slot : slot + 1);
    struct orders *orders = &control->orders[hook->section];
    if (orders->method == IGNORE || is_open[hook->section] ||
        (replaying.hook && replaying.hook != hook))
        return untimed;
    if (depth > 0 && orders->method != SURVEY)
        return (struct choice){copy_for(hook, &frames[0]), false};

    uint64_t version = choose_version(hook, orders);
    struct frame *frame = &frames[depth++];
    is_open[hook->section] = true;
    frame->hook = hook;
    frame->slot = slot;
    frame->return_address = *slot;
    frame->version = version;
    frame->placement = choose_placement(orders);
    if (!replaying.hook)
        control->active = version;
    struct choice chosen = {copy_for(hook, frame), true};
    frame->start = read_clock(orders);
    return chosen;
}

static void survey(struct hook *hook, struct orders *orders, uint64_t ns)
{
    uint64_t caller = depth > 0 ? frames[depth - 1].hook->section + 1 : 0;
    control->words[caller * control->sections + hook->section] += ns;
    if (ns > orders->window_ns)
        orders->turn += ns;
    orders->capped_ns += ns < CAPPED_NS ? ns : CAPPED_NS;
    if (orders->calls >= TRIAL_CALLS && orders->capped_ns < SHORTEST_NS * orders->calls) {
        orders->too_short = 1;
        hook->entry = hook->copies[0];
    }
}

static void record_turn(const struct frame *frame, struct orders *orders, uint64_t ns)
{
    const uint64_t *counts = frame->hook->block_counts;
    uint64_t blocks = orders->method == PROBE ? control->blocks : 0, words = note_count;
    for (uint64_t block = 0; block < blocks; block++)
        words += counts[block] ? 2 : 0;
    struct record *record = peak_section_record(control, frame->hook->section, words);
    if (!record)
        return;
    record->version = frame->version;
    record->placement = frame->placement;
    record->ns = ns;
    record->turn_calls = orders->turn_calls + 1;
    record->turn_ns = orders->turn_ns;
    record->notes = note_count;
    volatile uint64_t *word = record->words;
    for (uint64_t i = 0; i < note_count; i++)
        *word++ = notes[i];
    for (uint64_t block = 0; block < blocks; block++)
        if (counts[block]) {
            *word++ = block + 1;
            *word++ = counts[block];
        }
}

SHARED void peak_section_end(void **slot)
{
    unwind(slot);
    const struct frame *frame = &frames[--depth];
    struct orders *orders = &control->orders[frame->hook->section];
    uint64_t ns = read_clock(orders) - frame->start;
    if (!orders->cpu_clock)
        ns = ns * control->ns_per_tick >> SCALE_BITS;
    *slot = frame->return_address;
    is_open[frame->hook->section] = false;
    if (replaying.hook) {
        peak_section_replayed(ns);
        return;
    }
    control->active = 0;
    orders->calls++;
    orders->total_ns += ns;
    orders->turn_ns += ns;
    if (orders->method == SURVEY) {
        survey(frame->hook, orders, ns);
    } else if (orders->method != REPLAY && ends_turn(orders)) {
        record_turn(frame, orders, ns);
        orders->turn++;
        orders->turn_calls = orders->turn_ns = 0;
    } else {
        orders->turn_calls++;
    }
    if (has_enough(orders))
        stop_if_done();
}
