/* Sections, relocations and function symbols of an ELF file, through libelf. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

struct function {
    const char *name; /* points into the binary */
    uint64_t offset;  /* in the file */
    uint64_t size;
};

/* NULL if the file is missing, cut short or of another kind. elf_end closes it. */
Elf *binary_open(const char *path);

/* The section after `section`, or the first after NULL, with its header; NULL at the end. */
Elf_Scn *binary_next(Elf *binary, Elf_Scn *section, GElf_Shdr *header);

/* The contents of the first section of that type, with its header; NULL if there is none. */
Elf_Data *binary_section(Elf *binary, unsigned type, GElf_Shdr *header);

/* Empty if it has none. */
const char *binary_section_name(Elf *binary, const GElf_Shdr *header);

/* False past the end, or if the section holds no relocations. One of SHT_REL gets the addend 0. */
bool binary_relocation(Elf_Scn *section, int index, GElf_Rela *relocation);

/* The functions defined, by rising offset; none if stripped. The caller frees the list. */
struct function *binary_functions(Elf *binary, size_t *count);
