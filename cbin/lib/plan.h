/* The words that one build adds to compiler commands.
 * A plan file is a series of NUL-terminated strings. Each entry is a key, its words, and an empty
 * string. Keys:
 *   all          added to every command
 *   drivers      the compilers for C and for C++, which then run the commands that get `all`
 *   link         put first on links
 *   link PATH    put next, on the link that writes that file
 *   source PATH  added when that source is compiled alone
 *   object PATH  a file that then replaces the object */
#pragma once

#include "words.h"

struct plan {
    char *bytes;
    size_t size;
};

struct plan plan_read(const char *path);

/* Adds the words under `key`, if it is there. */
void plan_add(const struct plan *plan, const char *key, struct words *words);
