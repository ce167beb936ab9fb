/* Keeps the machine code that link-time optimisation makes, so that a link which differs only in
 * other inputs, such as the padding that shifts the code, does not make it again. */
#pragma once

#include "record.h"

/* The program through which GCC's linker plugin has that code made. */
#define LTO_WRAPPER "lto-wrapper"

/* Adds the options that turn this on, if the link has use for it. */
void lto_add_cache(const char *cache, const struct record *record, struct words *line);

/* Does the work of GCC's LTO_WRAPPER, from the cache if it can. Returns its exit status. */
int lto_stand_in(char **arguments);
