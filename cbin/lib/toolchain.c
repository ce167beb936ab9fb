#include "toolchain.h"
#include "words.h"

const struct language languages[] = {
#define LANGUAGE(name, suffixes, compiled, fortran) {name, suffixes, compiled, fortran},
#include "languages.def"
    {0}};

static const struct {
    const char *name, *traits;
} options[] = {
#define OPTION(name, traits) {name, #traits},
#include "options.def"
};

bool is_module(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot && is_listed(dot, ".mod .smod");
}

bool option_has(const char *word, const char *trait)
{
    for (size_t i = sizeof options / sizeof *options; i-- > 0;) {
        size_t length = strcspn(options[i].name, "*");
        if (strncmp(word, options[i].name, length) != 0)
            continue;
        if (word[length] == '\0')
            return is_listed(trait, options[i].traits);
        if (options[i].name[length] == '*') /* any value is in the word */
            return is_listed(trait, options[i].traits) && !strstr(trait, "_VALUE");
    }
    return false;
}
