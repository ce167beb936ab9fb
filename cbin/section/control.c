#include "control.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CALIBRATION_NS = 2000000 };

struct control *peak_section_open(const char *path)
{
    long file = call_kernel(SYS_open, (long)path, O_RDWR, 0, 0);
    if (file < 0)
        return NULL;
    long bytes = call_kernel(SYS_lseek, file, 0, SEEK_END, 0);
    struct control *control = map_memory((size_t)bytes, MAP_SHARED, file);
    call_kernel(SYS_close, file, 0, 0, 0);
    if (control && !control->ns_per_tick) {
        uint64_t start_ns = clock_ns(CLOCK_MONOTONIC), start = ticks(), ns = 0;
        while (ns < CALIBRATION_NS)
            ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
        control->ns_per_tick = (ns << SCALE_BITS) / (ticks() - start);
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
