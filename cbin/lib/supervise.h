/* Runs one shell command under a supervisor process that measures it and outlives all of it.
 * The supervisor has a session of its own and is told when its parent dies, so the command is
 * cleaned up even after `kill -9` of the caller's whole process group. */
#pragma once

#include "around.h"
#include "endings.h"

#include <stdint.h>
#include <sys/types.h>

struct job {
    const char *command;
    struct around around;
    const char *dir;                       /* NULL: the current folder */
    const char *copy, *view;               /* see view.h; NULL: no limit on writes */
    const char *refusals;                  /* see refusals.h; NULL: not watched */
    const char *follow;                    /* the folder for endings.h; NULL: not followed */
    const char *stdout_path, *stderr_path; /* NULL: the stream is read and dropped */
    bool discard;                          /* stdout is only counted */
    int cpu;                               /* -1: not pinned */
    double timeout_s;                      /* 0: none */
    uint64_t max_output_bytes, max_rss_kb, max_processes;
};

enum outcome { EXITED, SIGNALLED, TIMED_OUT, OUT_OF_MEMORY, TOO_MANY_PROCESSES };

struct measurement {
    enum outcome outcome;
    int status; /* as a shell reports it: 128 + n for signal n */
    uint64_t wall_ns, cpu_ns, max_rss_kb, faults;
    uint64_t stdout_bytes, stdout_digest, stderr_digest;
    uint64_t untimed_ns;
    struct around_report around;
    struct endings endings;
};

struct supervisor {
    pid_t pid;
    int report;
};

struct supervisor supervise_start(const struct job *job);

/* Waits for the end. Exits if the supervisor failed, which has then said why. */
struct measurement supervise_finish(struct supervisor supervisor);
