/* What the constructors and destructors of an ELF file can reach. Their order matters only if one
 * of them can see what another does. */
#pragma once

#include "words.h"

#include <gelf.h>

struct startup {
    size_t constructors, destructors; /* in a linked file, the C run time's included */
    /* For an object, all that they may reach, directly or through its functions and data: */
    struct words shared; /* symbols that it imports, and variables of which all files share one */
    struct words state;  /* its own variables */
};

void startup_read(struct startup *startup, Elf *binary);
