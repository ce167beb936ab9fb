#include "control.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CALIBRATION_NS = 2000000, READINGS = 5 };

struct moment {
    uint64_t ns, ticks;
};

/* Both clocks at once. Another process may run between the two, so the tightest reading is kept. */
static struct moment read_both(void)
{
    struct moment best = {0, 0};
    uint64_t tightest = UINT64_MAX;
    for (int i = 0; i < READINGS; i++) {
        uint64_t before = ticks(), ns = clock_ns(CLOCK_MONOTONIC), width = ticks() - before;
        if (width < tightest) {
            tightest = width;
            best = (struct moment){ns, before};
        }
    }
    return best;
}

struct control *peak_section_open(const char *path)
{
    long file = call_kernel(SYS_open, (long)path, O_RDWR, 0, 0);
    if (file < 0)
        return NULL;
    long bytes = call_kernel(SYS_lseek, file, 0, SEEK_END, 0);
    struct control *control = map_memory((size_t)bytes, MAP_SHARED, file);
    call_kernel(SYS_close, file, 0, 0, 0);
    if (control && !control->ns_per_tick) {
        struct moment start = read_both(), end = start;
        while (end.ns - start.ns < CALIBRATION_NS)
            end = read_both();
        control->ns_per_tick = ((end.ns - start.ns) << SCALE_BITS) / (end.ticks - start.ticks);
    }
    return control;
}

struct record *peak_section_record(struct control *control, uint64_t section, uint64_t words)
{
    uint64_t length = sizeof(struct record) / sizeof(uint64_t) + words;
    uint64_t at = __sync_fetch_and_add(&control->used, length);
    if (at + length > control->capacity)
        return NULL;
    struct record *record = (struct record *)&control->words[at];
    record->length = length;
    record->section = section;
    record->turn = control->orders[section].turn;
    return record;
}
