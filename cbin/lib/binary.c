#include "binary.h"
#include "tool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

Elf *binary_open(const char *path)
{
    elf_version(EV_CURRENT);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    Elf *binary = elf_begin(file, ELF_C_READ_MMAP, NULL);
    GElf_Ehdr header;
    size_t sections;
    if (!gelf_getehdr(binary, &header) || elf_cntl(binary, ELF_C_FDREAD) != 0 ||
        elf_getshdrnum(binary, &sections) != 0 || sections < header.e_shnum) {
        elf_end(binary);
        binary = NULL;
    }
    close(file);
    return binary;
}

Elf_Scn *binary_next(Elf *binary, Elf_Scn *section, GElf_Shdr *header)
{
    section = elf_nextscn(binary, section);
    return gelf_getshdr(section, header) ? section : NULL;
}

Elf_Data *binary_section(Elf *binary, unsigned type, GElf_Shdr *header)
{
    Elf_Scn *section = NULL;
    while ((section = binary_next(binary, section, header)) && header->sh_type != type)
        continue;
    return elf_getdata(section, NULL);
}

const char *binary_section_name(Elf *binary, const GElf_Shdr *header)
{
    size_t names;
    const char *name =
        elf_getshdrstrndx(binary, &names) == 0 ? elf_strptr(binary, names, header->sh_name) : NULL;
    return name ? name : "";
}

bool binary_relocation(Elf_Scn *section, int index, GElf_Rela *relocation)
{
    GElf_Shdr header;
    GElf_Rel plain;
    if (!gelf_getshdr(section, &header))
        return false;
    if (header.sh_type == SHT_RELA)
        return gelf_getrela(elf_getdata(section, NULL), index, relocation) != NULL;
    if (header.sh_type != SHT_REL || !gelf_getrel(elf_getdata(section, NULL), index, &plain))
        return false;
    *relocation = (GElf_Rela){plain.r_offset, plain.r_info, 0};
    return true;
}

static int by_offset(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    return a->offset != b->offset ? (a->offset > b->offset ? 1 : -1) : strcmp(a->name, b->name);
}

struct function *binary_functions(Elf *binary, size_t *count)
{
    GElf_Shdr table, home;
    Elf_Data *symbols = binary_section(binary, SHT_SYMTAB, &table);
    struct function *functions =
        allocate(symbols ? symbols->d_size / sizeof(Elf32_Sym) : 0, sizeof *functions);
    GElf_Sym symbol;
    *count = 0;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(binary, table.sh_link, symbol.st_name);
        if (name && GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size > 0 &&
            symbol.st_shndx != SHN_UNDEF &&
            gelf_getshdr(elf_getscn(binary, symbol.st_shndx), &home))
            functions[(*count)++] = (struct function){
                name, symbol.st_value - home.sh_addr + home.sh_offset, symbol.st_size};
    }
    qsort(functions, *count, sizeof *functions, by_offset);
    return functions;
}
