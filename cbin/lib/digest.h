/* 64-bit XXH3. It tells builds and outputs apart by accident-proof margins; it is no signature. */
#pragma once

#include <inttypes.h>
#include <stdbool.h>
#include <xxhash.h>

#define DIGEST_FORMAT "%016" PRIx64

/* A digest of several parts starts at 0, and the digest so far is the seed for the next part. */
typedef uint64_t digest_function(const void *bytes, size_t size, uint64_t seed);

/* Adds the file's content to `digest`, a block at a time; false if it cannot be read. */
bool digest_file(const char *path, digest_function *add, uint64_t *digest);
