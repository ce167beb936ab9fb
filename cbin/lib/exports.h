/* The symbols on which others can rely: those of a shared library or program, each with its
 * version, or those that any linker finds in an archive. Copies of inline functions and templates
 * come and go with inlining, and are left out. */
#pragma once

#include "words.h"

/* False if the file is of another kind. */
bool exports_read(const char *path, struct words *names);
