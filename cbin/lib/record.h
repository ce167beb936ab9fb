/* The build log: a line of JSON for each compiler command, with paths relative to the tree. */
#pragma once

#include "command.h"

#include <stdint.h>

/* One source of a command that was run a source at a time. */
struct part {
    uint64_t compile_ns;
    char *object; /* a copy that outlasts the link, or NULL */
};

struct record {
    const struct command *command;
    const char *called, *compiler; /* as the Makefile names it, and where it is */
    struct words sources, added;
    const char *output;
    const char *why; /* the wrapper left it alone, or NULL */
    char *symbols;   /* a copy of what it linked, in case the build strips that; or NULL */
    char *messages;  /* what the compiler printed on stderr, or NULL */
    struct part *parts;
    size_t part_count;
    uint64_t start_ns, compile_ns;
    int status;
    bool cached, refused, reached;
};

/* `path` with the links in its folder resolved: relative to `tree` if inside it, else absolute. */
char *path_in_tree(const char *tree, const char *path);

/* The same for a source. A preprocessed copy, as Ninja makes of Fortran, stands for its original.
 */
char *source_in_tree(const char *tree, const char *path);

void record_append(const char *log, const char *tree, const struct record *record);
