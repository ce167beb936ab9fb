/* Understands a GCC or Clang command line. */
#pragma once

#include "words.h"

enum command_kind {
    QUERY,      /* no input, as in `cc --version` */
    PREPROCESS, /* -E, -M, -fsyntax-only */
    PRECOMPILE, /* a header */
    COMPILE,    /* -c or -S */
    LINK,       /* which may compile sources first */
};

struct command {
    enum command_kind kind;
    struct words arguments; /* response files expanded */
    struct words sources;   /* the inputs in languages that peak tunes */
    struct words options;   /* the arguments less the inputs, -c and -o */
    char *output;           /* NULL if there are several */
    char *dependency_file;  /* written at the command's own request, or NULL */
    bool fortran;           /* one of the sources is */
    bool cacheable;         /* one source in, and nothing but the object and dependencies out */
    bool separable;         /* several inputs, and each source could be compiled by itself */
};

struct command command_parse(char *const *arguments, size_t count);
void command_free(struct command *command);
