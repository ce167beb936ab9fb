/* The system calls that change files, a filter that stops a process at them, and the paths that
 * they name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum effect {
    OPENS,   /* a file for writing, and may create it */
    CREATES, /* a name */
    REMOVES, /* a name */
    MOVES,   /* a name, or gives its file a second one */
    POINTS,  /* creates a symbolic link, whose text is the first argument */
    LISTENS, /* creates a socket or another special file */
    ALTERS,  /* a file's mode, owner, dates, extended attributes or length */
};

/* The positions of a path and of the folder that it starts from among the arguments; -1: none. */
struct operand {
    int folder, path;
};

struct call {
    enum effect effect;
    int number, number_on_i386;
    struct operand target;
    int flags;             /* the position of the O_ flags of OPENS, or the AT_ flags of ALTERS */
    bool keeps_link;       /* ALTERS a symbolic link itself */
    struct operand source; /* of MOVES */
};

/* One call, at which a process has stopped. */
struct request {
    const struct call *call;
    pid_t pid;
    uint64_t arguments[6];
};

/* Has the kernel answer those calls of this thread and its children with the seccomp `action`.
 * Returns what seccomp(2) does, given `flags`. */
int calls_filter(uint32_t action, bool only_alters, unsigned flags);

/* NULL if it is none of them. */
const struct call *calls_find(uint32_t architecture, int64_t number);

/* The text that an argument points to, allocated; NULL if the process cannot be read. */
char *request_text(const struct request *request, int position);

/* The real path that the call changes, allocated; NULL if the process cannot be read. It is empty
 * if the call names no place in the file system, as with a pipe or a folder that does not exist. */
char *request_place(const struct request *request, struct operand operand);

/* Appends `letter`, the path and a NUL to a list of writes. */
void calls_list(int list, char letter, const char *place);
