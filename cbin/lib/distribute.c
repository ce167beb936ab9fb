#include "distribute.h"
#include "binary.h"
#include "tool.h"
#include "toolchain.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The caller frees it; NULL if that compiler was not probed. */
static char *probe_of(const char *compiler, const char *probes)
{
    for (const struct language *language = languages; language->name; language++) {
        char *path = format_text("%s/%s%s.o", probes, language->name, compiler);
        if (access(path, R_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static bool must_stay(const char *option)
{
    return option_has(option, "STAYS_LOCAL") ||
           (option_has(option, "BINDS_CPU") && strstr(option, "=native"));
}

bool distribute_allows(const struct words *line, const char *probes)
{
    char *probe = probe_of(line->items[0], probes), *halt = format_text("%s/halt", probes);
    bool allowed = probe && access(halt, F_OK) != 0;
    for (size_t i = 1; allowed && i < line->count; i++)
        allowed = !must_stay(line->items[i]);
    free(probe);
    free(halt);
    return allowed;
}

/* The section .comment, where compilers write their version between NULs; NULL if there is none. */
static Elf_Data *stamp_of(Elf *binary)
{
    size_t names;
    GElf_Shdr header;
    if (elf_getshdrstrndx(binary, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = binary_next(binary, section, &header));) {
        const char *name = elf_strptr(binary, names, header.sh_name);
        if (name && strcmp(name, ".comment") == 0 && header.sh_type == SHT_PROGBITS)
            return elf_rawdata(section, NULL);
    }
    return NULL;
}

bool distribute_stamp_matches(const char *object, const char *compiler, const char *probes)
{
    char *probe = probe_of(compiler, probes);
    Elf *local = probe ? binary_open(probe) : NULL, *remote = binary_open(object);
    Elf_Data *ours = stamp_of(local), *theirs = stamp_of(remote);
    /* A source's own #ident lines share the section. */
    bool matches =
        ours && theirs && memmem(theirs->d_buf, theirs->d_size, ours->d_buf, ours->d_size);
    elf_end(remote);
    elf_end(local);
    free(probe);
    return matches;
}

void distribute_mark(const char *probes, const char *name)
{
    char *path = format_text("%s/%s", probes, name);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file >= 0)
        close(file);
    free(path);
}
