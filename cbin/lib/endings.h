/* Learns how the processes inside a command end, which a pipeline or a script would hide.
 * They are traced, and stop only to fork, to exec and to take a signal. Threads are not traced. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct endings {
    bool followed;    /* false if the kernel does not allow tracing */
    unsigned stops;   /* each cost the command two context switches */
    unsigned crashes; /* processes killed by a fault or by abort */
    int signal;       /* of the last of those */
    unsigned errors;  /* programs from the folder that exited with a status other than 0 */
};

/* Follows `child`, which must not have forked yet, and all that it starts. */
bool endings_follow(pid_t child, const char *folder);

/* Takes what waitpid reported. True if the process has ended; if it only stopped, it goes on. */
bool endings_take(struct endings *endings, pid_t pid, int status);
