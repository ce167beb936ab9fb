/* The object cache. An entry is one file, renamed into place, so it is whole or absent. It lists
 * every file the compiler read with that file's digest, and is used only while all still match. */
#pragma once

#include "words.h"

#include <stdint.h>

/* Writes the `outputs` from the entry, in order, and gives the time that the compile took.
 * False if there is no entry or an input has changed. */
bool cache_fetch(const char *entry, const struct words *outputs, uint64_t *compile_ns);

/* A failure only means that the next build compiles again. */
void cache_store(const char *entry, const struct words *inputs, const struct words *outputs,
                 uint64_t compile_ns);

/* Paths under this folder are stored relative to it, so that copies of a tree share entries. */
extern const char *cache_tree;
