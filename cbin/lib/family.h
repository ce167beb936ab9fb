/* The descendants of this process, which must be a subreaper so that orphans stay among them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>

struct census {
    size_t processes;
    uint64_t rss_kb; /* summed over the processes; pages of files count once, for the largest */
};

/* Stops counting once there are more than `limit` processes. */
struct census family_census(size_t limit);

/* The user and system time in `usage`. */
uint64_t family_cpu_ns(const struct rusage *usage);

/* Sends the signal to every descendant. */
void family_signal(int signal);

/* Kills and reaps every descendant. */
void family_end(void);

/* Unless `ok`, ends the family and dies with "cannot ACTION" and errno. */
void family_check(bool ok, const char *action);
