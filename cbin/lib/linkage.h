/* How an ELF file meets other code: what it offers, what it needs and how it is protected. */
#pragma once

#include "words.h"

#include <gelf.h>

struct linkage {
    struct words exports;     /* with their versions; in an object, what any linker finds */
    struct words copies;      /* weak C++ symbols: inline functions, templates and their data */
    struct words overridable; /* exported functions that the file itself calls through the loader */
    struct words imports;
    struct words needed;    /* shared libraries */
    struct words sections;  /* those named like C identifiers, which a program can walk */
    struct words hardening; /* of a linked file: pie, relro, now and noexecstack */
    bool has_bytecode;      /* for link-time optimisation */
};

/* Adds what it finds, so that the members of an archive can be summed. With `c_only`, it leaves out
 * the mangled names but those of operator new, operator delete and vector functions. */
void linkage_add(struct linkage *linkage, Elf *binary, bool c_only);

void linkage_free(struct linkage *linkage);

/* "object", "library" or "program". */
const char *linkage_kind(Elf *binary);
