/* Reads sections and function symbols of a 64-bit ELF file. Every offset is checked. */
#ifndef PEAK_BINARY_H
#define PEAK_BINARY_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

struct binary {
    const unsigned char *bytes;
    size_t size;
    const Elf64_Ehdr *header;
    const Elf64_Shdr *sections;
    size_t section_count;
};

struct function {
    const char *name; /* points into the binary */
    uint64_t offset;  /* in the file */
    uint64_t size;
    bool local;
};

/* False if the file is missing or of another kind. */
bool binary_open(struct binary *binary, const char *path);
void binary_close(struct binary *binary);

/* NULL for a section that has no bytes in the file. */
const void *binary_contents(const struct binary *binary, const Elf64_Shdr *section);

/* The functions defined, by rising offset; none if stripped. The caller frees the list. */
struct function *binary_functions(const struct binary *binary, size_t *count);

#endif
