/* The tables of compiler options and of languages in lua/peak/toolchain/, which explain them. */
#pragma once

#include <stdbool.h>

struct language {
    const char *name, *suffixes;
    bool compiled, fortran;
};

/* The last has no name. */
extern const struct language languages[];

/* Whether it is named as the files are in which gfortran keeps a module's interface. */
bool is_module(const char *path);

/* `trait` is spelt as in the table: "TAKES_VALUE". */
bool option_has(const char *word, const char *trait);
