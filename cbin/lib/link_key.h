/* Names the cache entry of a link. The name covers the command and the files that it names. The
 * linker lists all the others that it read, and the entry keeps that list. */
#pragma once

#include "record.h"

/* The entry's path, or NULL if the link compiles a source or may write more than its output. */
char *link_key_entry(const char *cache, const char *tree, const struct record *record,
                     const struct words *line);

/* Adds to `inputs` the files that a link read, from the list that --dependency-file wrote. */
void link_key_inputs(const char *listing, struct words *inputs);
