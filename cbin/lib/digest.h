/* 64-bit FNV-1a. It tells builds and outputs apart by accident-proof margins; it is no signature.
 */
#ifndef PEAK_DIGEST_H
#define PEAK_DIGEST_H

#include <inttypes.h>
#include <stdbool.h>
#include <stddef.h>

#define DIGEST_START UINT64_C(0xcbf29ce484222325)
#define DIGEST_FORMAT "%016" PRIx64

uint64_t digest_bytes(uint64_t digest, const void *bytes, size_t size);

/* Includes the closing NUL, so that "a" "bc" and "ab" "c" differ. */
uint64_t digest_text(uint64_t digest, const char *text);

/* Adds the file's content to `digest`; false if it cannot be read. */
bool digest_file(uint64_t *digest, const char *path);

#endif
