/* 64-bit XXH3. It tells builds and outputs apart by accident-proof margins; it is no signature. */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <xxhash.h>

#define DIGEST_FORMAT "%016" PRIx64

/* Adds the file's content to `digest`, a block at a time; false if it cannot be read. A digest of
 * several parts starts at 0, and the digest so far is the seed for the next part. */
bool digest_file(const char *path, uint64_t *digest);

/* The digest so far, with the text and its end added. */
uint64_t digest_text(uint64_t digest, const char *text);
