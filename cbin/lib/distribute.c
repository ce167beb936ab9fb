#include "distribute.h"
#include "binary.h"
#include "tool.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* These read or name local files, leave the work to the link, or leave the object unstamped. */
static const char *const local_prefixes[] = {"-fprofile", "-fbranch-probabilities", "-fcs-profile",
                                             "-flto", "-B"};
static const char local_options[] = "-S -fno-ident -Qn -emit-llvm";

/* The caller frees it; NULL if that compiler was not probed. */
static char *probe_of(const char *compiler, const char *probes)
{
    static const char *const languages[] = {"c", "c++"};
    for (size_t i = 0; i < sizeof languages / sizeof *languages; i++) {
        char *path = format_text("%s/%s%s.o", probes, languages[i], compiler);
        if (access(path, R_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

static bool must_stay(const char *option)
{
    for (size_t i = 0; i < sizeof local_prefixes / sizeof *local_prefixes; i++)
        if (starts_with(option, local_prefixes[i]))
            return true;
    return is_listed(option, local_options) ||
           (starts_with(option, "-m") && strstr(option, "=native"));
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
static const void *stamp_of(const struct binary *binary, size_t *size)
{
    static const char wanted[] = ".comment";
    if (binary->header->e_shstrndx >= binary->section_count)
        return NULL;
    const Elf64_Shdr *table = &binary->sections[binary->header->e_shstrndx];
    const char *names = binary_contents(binary, table);
    for (size_t i = 0; names && i < binary->section_count; i++) {
        const Elf64_Shdr *section = &binary->sections[i];
        if (section->sh_name + sizeof wanted <= table->sh_size &&
            memcmp(names + section->sh_name, wanted, sizeof wanted) == 0) {
            *size = section->sh_size;
            return binary_contents(binary, section);
        }
    }
    return NULL;
}

bool distribute_stamp_matches(const char *object, const char *compiler, const char *probes)
{
    char *probe = probe_of(compiler, probes);
    struct binary ours, theirs;
    bool matches = false;
    if (probe && binary_open(&ours, probe)) {
        if (binary_open(&theirs, object)) {
            size_t our_size = 0, their_size = 0;
            const void *our_stamp = stamp_of(&ours, &our_size);
            const void *their_stamp = stamp_of(&theirs, &their_size);
            /* A source's own #ident lines share the section. */
            matches =
                our_stamp && their_stamp && memmem(their_stamp, their_size, our_stamp, our_size);
            binary_close(&theirs);
        }
        binary_close(&ours);
    }
    free(probe);
    return matches;
}

static void leave_mark(const char *probes, const char *name)
{
    char *path = format_text("%s/%s", probes, name);
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (file >= 0)
        close(file);
    free(path);
}

void distribute_halt(const char *probes)
{
    leave_mark(probes, "halt");
}

void distribute_doubt(const char *probes)
{
    leave_mark(probes, "doubt");
}
