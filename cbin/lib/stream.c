#include "stream.h"
#include "family.h"
#include "tool.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { PIPE_BYTES = 1 << 20, USUAL_PIPE_BYTES = 1 << 16 };

struct stream stream_open(const char *path, uint64_t limit, bool discarded)
{
    struct stream stream = {.limit = limit, .digest = XXH3_createState(), .sink = -1};
    family_check(XXH3_64bits_reset(stream.digest) == XXH_OK, "start a digest");
    family_check(pipe2(stream.pipe, O_CLOEXEC) == 0, "make a pipe");
    family_check(fcntl(stream.pipe[0], F_SETFL, O_NONBLOCK) == 0, "set up a pipe");
    fcntl(stream.pipe[0], F_SETPIPE_SZ, PIPE_BYTES); /* only saves context switches */
    if (discarded)
        family_check((stream.sink = open("/dev/null", O_WRONLY | O_CLOEXEC)) >= 0, "drop output");
    if (path && !(stream.file = fopen(path, "we")))
        die("cannot write %s: %s", path, strerror(errno));
    return stream;
}

static ssize_t keep_block(struct stream *stream)
{
    static char block[PIPE_BYTES];
    ssize_t got = read(stream->pipe[0], block, sizeof block);
    size_t size = got > 0 ? (size_t)got : 0;
    if (stream->file && stream->bytes < stream->limit) {
        size_t kept = size < stream->limit - stream->bytes ? size : stream->limit - stream->bytes;
        family_check(fwrite(block, 1, kept, stream->file) == kept, "save the output");
    }
    XXH3_64bits_update(stream->digest, block, size);
    return got;
}

static ssize_t take_block(struct stream *stream)
{
    if (stream->pipe[0] < 0)
        return 0;
    ssize_t got = stream->sink < 0 ? keep_block(stream)
                                   : splice(stream->pipe[0], NULL, stream->sink, NULL, PIPE_BYTES,
                                            SPLICE_F_NONBLOCK);
    if (got > 0)
        stream->bytes += (size_t)got;
    if (got == 0) {
        close(stream->pipe[0]);
        stream->pipe[0] = -1;
    }
    return got;
}

bool stream_read(struct stream *stream)
{
    return take_block(stream) >= USUAL_PIPE_BYTES;
}

void stream_close(struct stream *stream)
{
    while (take_block(stream) > 0)
        continue;
    family_check(!stream->file || fclose(stream->file) == 0, "save the output");
}
