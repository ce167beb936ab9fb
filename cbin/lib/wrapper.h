/* The wrapper is the shell script that adds a result's choices to a command. In a variant's build
 * peak-cc starts it; in a proof the project's own build does. Either way it then calls the
 * compiler, which is peak-cc again, and says in the environment what it did. */
#pragma once

#include "words.h"

struct wrapping {
    bool reached;       /* the wrapper of this project's result ran */
    struct words own;   /* the arguments as the project gave them */
    struct words added; /* what that wrapper added */
    const char *why;    /* it added nothing, or NULL */
};

/* Whether any wrapper, perhaps a vendored library's, has seen the command. */
bool wrapper_has_run(void);

/* Runs `script` on the command, in the place of this process. */
_Noreturn void wrapper_run(const char *script, const char *compiler, char **arguments);

/* Parts `arguments` into the project's and the wrapper's. */
struct wrapping wrapper_read(char **arguments);

/* `text` with "$state" for the wrapper's own folder, which differs from build to build. */
char *wrapper_neutral(const char *text);

/* The path in `word` from the wrapper's folder on, or NULL. */
const char *wrapper_path_in(const char *word);
