/* Counts program-counter samples by mapped file, and reports them by function. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* Notes every file that the stopped process runs code from, and `count` samples at `address`. */
void samples_add(pid_t pid, uint64_t address, size_t count);

/* What the threads did over the last `elapsed_ns`. */
struct tick {
    uint64_t elapsed_ns;
    size_t runnable;            /* how many wanted a CPU */
    unsigned long user, kernel; /* their time in each mode, in the kernel's own ticks */
};

void samples_tick(struct tick tick);

void samples_print(FILE *out);
