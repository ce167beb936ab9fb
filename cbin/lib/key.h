/* Names the cache entry of a compile. A list of the files that were read cannot show that a new
 * header would now be found first, so the name also covers the preprocessed source. That is made
 * once a run, and remembered in the folder _PEAK_MEMO; the entry's own list covers the rest. */
#pragma once

#include "record.h"

/* The entry's path, or NULL if the compile reads what no list shows: a precompiled header, a
 * profile, or a file that the assembler includes. `inputs` gets all that the preprocessor read, and
 * `outputs` all that the compile writes. `run` runs a command, and tells whether it succeeded. */
char *key_entry(const char *cache, const char *tree, const struct record *record,
                bool (*run)(const struct words *line), struct words *inputs, struct words *outputs);
