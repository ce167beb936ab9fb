/* The folder of links, first on PATH, by which peak-cc stands in for every compiler. */
#pragma once

#include <stdbool.h>

/* Programs such as ccache, which take the compiler as their first argument. */
#define LAUNCHERS "ccache sccache distcc icecc"

/* Links this program into `folder` under the name of each compiler and launcher on PATH. */
void shim_fill(const char *folder);

bool shim_is_self(const char *path);

/* Takes this program's folders off PATH, and returns the `name` that is left there, or NULL. */
char *shim_step_aside(const char *name);
