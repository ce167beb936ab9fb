/* The object cache. An entry is one file, renamed into place, so it is whole or absent. It lists
 * every file the compiler read with that file's digest, and is used only while all still match. */
#pragma once

#include "command.h"

#include <stdint.h>

/* Writes the command's object and dependency file from the entry, and gives the time that the
 * compile took. False if there is no entry or an input has changed. */
bool cache_fetch(const char *entry, const struct command *command, uint64_t *compile_ns);

/* Saves what the command wrote. Its inputs are those that `dependency_file` lists, and `also_read`.
 * A failure only means that the next build compiles again. */
void cache_store(const char *entry, const struct command *command, const char *dependency_file,
                 const struct words *also_read, uint64_t compile_ns);

/* Paths under this folder are stored relative to it, so that copies of a tree share entries. */
extern const char *cache_tree;
