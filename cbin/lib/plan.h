/* What peak-cc does in one build besides running the wrapper: additions that serve a measurement,
 * and what the project's build system would do to the wrapper.
 * A plan file is a series of NUL-terminated strings. Each entry is a key, its words, and an empty
 * string. A STEP is a command's output or, if it has several, its first source. Keys:
 *   compile         added to every compile that the wrapper tunes
 *   link            added to every link that it tunes
 *   source PATH     added when that source is compiled alone, if it is tuned
 *   cold PATH       that source gets no additions, where its command can be run in parts
 *   padding         an object put first on every link
 *   object PATH     a file that then replaces that source's object
 *   unreached STEP  the build system would not run the wrapper on it
 *   drop STEP       the build system would tell the wrapper to leave this flag out
 *   spare STEP      a link that no workload needs: its output is only touched, if it is there */
#pragma once

#include "words.h"

struct plan {
    char *bytes;
    size_t size;
};

struct plan plan_read(const char *path);

/* Adds the words under `key`, if it is there. */
void plan_add(const struct plan *plan, const char *key, struct words *words);

/* The same for the key "KIND NAME". */
void plan_add_for(const struct plan *plan, const char *kind, const char *name, struct words *words);
