/* Runs a command between two untimed ones, such as those that start and stop a server. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct around {
    const char *before, *after; /* NULL: none */
    bool linger;                /* survivors get seconds to exit, and not a moment */
};

enum phase { PHASE_DONE, PHASE_BEFORE, PHASE_COMMAND, PHASE_AFTER };

struct around_report {
    enum phase phase;         /* the one that is running, or that failed */
    uint64_t wall_ns, cpu_ns; /* of the command alone */
    bool serves;              /* `before` left a process running */
};

/* Runs all three, with the stdout of the outer two sent to stderr, and keeps `report` up to date.
 * Survivors then get SIGTERM.
 * Exits with the status of an outer one that failed, or else the command's. */
_Noreturn void around_run(const struct around *around, const char *command,
                          struct around_report *report);
