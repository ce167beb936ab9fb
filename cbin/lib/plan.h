/* The words that one build adds to compiler commands.
 * A plan file is a series of NUL-terminated strings. Each entry is a key, its words, and an empty
 * string. Keys: "all", "link" (put first on links), and "source " followed by a source's path. */
#ifndef PEAK_PLAN_H
#define PEAK_PLAN_H

#include "words.h"

struct plan {
    char *bytes;
    size_t size;
};

struct plan plan_read(const char *path);

/* Adds the words under `key`, if it is there. */
void plan_add(const struct plan *plan, const char *key, struct words *words);

#endif
