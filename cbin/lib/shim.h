/* The folder of links, first on PATH, by which peak-cc stands in for every compiler. */
#pragma once

#include <stdbool.h>

/* Programs such as ccache, which take the compiler as their first argument. */
#define LAUNCHERS "ccache sccache distcc icecc"

/* Links this program into `folder` under the name of each compiler and launcher on PATH. */
void shim_fill(const char *folder);

bool shim_is_self(const char *path);

/* The real `name` on PATH, or NULL. */
char *shim_find(const char *name);

/* Takes the folders in which this program stands for `name` off PATH. */
void shim_step_aside(const char *name);
