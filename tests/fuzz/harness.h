/* What the fuzz targets share. tests/fuzz/run links with --wrap=die, so a refusal of bad input
 * returns to the target instead of ending the process. */
#ifndef PEAK_HARNESS_H
#define PEAK_HARNESS_H

#include <setjmp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

/* Where `die` jumps to. A target that never sets it aborts there. */
extern jmp_buf *on_refusal;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Puts the bytes in memory file `slot` (0 or 1), and returns its path. */
char *as_file(int slot, const void *data, size_t size);

/* A copy with a NUL after it, which the caller frees. */
char *as_text(const void *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

#endif
