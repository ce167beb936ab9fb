#include "binary.h"
#include "tool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool holds(const struct binary *binary, uint64_t offset, uint64_t size)
{
    return offset <= binary->size && size <= binary->size - offset;
}

bool binary_open(struct binary *binary, const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    struct stat status;
    void *bytes = MAP_FAILED;
    if (fstat(file, &status) == 0 && (size_t)status.st_size >= sizeof(Elf64_Ehdr))
        bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return false;

    const Elf64_Ehdr *header = bytes;
    *binary = (struct binary){.bytes = bytes, .size = (size_t)status.st_size, .header = header};
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_shoff % 8 != 0 ||
        !holds(binary, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr))) {
        binary_close(binary);
        return false;
    }
    binary->sections = (const void *)(binary->bytes + header->e_shoff);
    binary->section_count = header->e_shnum;
    return true;
}

void binary_close(struct binary *binary)
{
    munmap((void *)binary->bytes, binary->size);
}

const void *binary_contents(const struct binary *binary, const Elf64_Shdr *section)
{
    if (section->sh_type == SHT_NOBITS || !holds(binary, section->sh_offset, section->sh_size))
        return NULL;
    return binary->bytes + section->sh_offset;
}

static int by_offset(const void *left, const void *right)
{
    const struct function *a = left, *b = right;
    return a->offset != b->offset ? (a->offset > b->offset ? 1 : -1) : strcmp(a->name, b->name);
}

struct function *binary_functions(const struct binary *binary, size_t *count)
{
    *count = 0;
    for (size_t s = 0; s < binary->section_count; s++) {
        const Elf64_Shdr *table = &binary->sections[s];
        if (table->sh_type != SHT_SYMTAB || table->sh_link >= binary->section_count ||
            table->sh_offset % 8 != 0)
            continue;
        const Elf64_Shdr *strings = &binary->sections[table->sh_link];
        const Elf64_Sym *symbols = binary_contents(binary, table);
        const char *names = binary_contents(binary, strings);
        if (!symbols || !names || strings->sh_size == 0 || names[strings->sh_size - 1] != '\0')
            break;

        size_t symbol_count = table->sh_size / sizeof *symbols;
        struct function *functions = allocate(symbol_count, sizeof *functions);
        for (const Elf64_Sym *symbol = symbols; symbol < symbols + symbol_count; symbol++) {
            if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_size == 0 ||
                symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= binary->section_count ||
                symbol->st_name >= strings->sh_size)
                continue;
            const Elf64_Shdr *home = &binary->sections[symbol->st_shndx];
            functions[(*count)++] = (struct function){
                .name = names + symbol->st_name,
                .offset = symbol->st_value - home->sh_addr + home->sh_offset,
                .size = symbol->st_size,
                .local = ELF64_ST_BIND(symbol->st_info) == STB_LOCAL,
            };
        }
        qsort(functions, *count, sizeof *functions, by_offset);
        return functions;
    }
    return NULL;
}
