/* A command's output. It goes through a pipe: some programs skip work for /dev/null, and a file
 * can fill a disk. */
#pragma once

#include "digest.h"

#include <stdio.h>

struct stream {
    int pipe[2];
    FILE *file;
    int sink; /* /dev/null, if the output is only counted; else -1 */
    uint64_t bytes, limit;
    XXH3_state_t *digest;
};

/* Saves the first `limit` bytes at `path`, which may be NULL. What is `discarded` is never copied,
 * so it is neither saved nor digested, and the command does not wait for it to be read. */
struct stream stream_open(const char *path, uint64_t limit, bool discarded);

/* Takes what is in the pipe now. True if that was much, so that more is likely to be waiting. */
bool stream_read(struct stream *stream);

void stream_close(struct stream *stream);
