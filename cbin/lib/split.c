#include "split.h"
#include "tool.h"
#include "toolchain.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each part is handed options meant for the other stage, and Clang would warn of them. */
static const char quiet[] = "-Wno-unused-command-line-argument";

/* GCC names the profile of a.c in `cc a.c b.c -o prog` prog-a, as it does that of prog-a.o. */
static char *object_for(const struct command *command, const char *source)
{
    const char *name = file_name(source), *output = command->output;
    int stem = (int)(strrchr(name, '.') - name);
    if (command->kind == COMPILE)
        return format_text("%.*s.o", stem, name);
    return format_text("%s-%.*s.o", strcmp(output, "a.out") == 0 ? "a" : output, stem, name);
}

bool split_pays(const struct command *command)
{
    if (command->sources.count != 1 || command->kind != LINK)
        return command->sources.count > 1;
    /* The exception to that rule: the profile of `cc prog.c -o prog` is named prog. */
    const char *source = file_name(command->sources.items[0]), *output = file_name(command->output);
    size_t stem = strcspn(source, ".");
    return stem != strcspn(output, ".") || strncmp(source, output, stem) != 0;
}

struct words split_objects(const struct command *command)
{
    struct words objects = {0};
    bool sound = command->separable;
    for (size_t i = 0; sound && i < command->sources.count; i++) {
        char *object = object_for(command, command->sources.items[i]);
        sound = command->kind == COMPILE || access(object, F_OK) != 0;
        for (size_t j = 0; j < i; j++)
            sound &= strcmp(objects.items[j], object) != 0;
        words_add(&objects, object);
        free(object);
    }
    if (!sound)
        words_free(&objects);
    return objects;
}

struct words split_compile(const struct command *command, size_t index, const char *object)
{
    const char *const rest[] = {quiet, "-c", command->sources.items[index], "-o", object};
    struct words arguments = {0};
    words_add_all(&arguments, &command->options);
    for (size_t i = 0; i < sizeof rest / sizeof *rest; i++)
        words_add(&arguments, rest[i]);
    return arguments;
}

void split_keep_name(const struct command *command, size_t index, struct words *added)
{
    bool has_folder = false, has_name = false;
    for (size_t i = 0; i < added->count; i++) {
        has_folder |= strcmp(added->items[i], "-dumpdir") == 0;
        has_name |= strcmp(added->items[i], "-dumpbase") == 0;
    }
    const char *name = file_name(command->sources.items[index]);
    const char *const words[] = {"-dumpbase", name, "-dumpbase-ext", strrchr(name, '.')};
    for (size_t i = 0; has_folder && !has_name && i < sizeof words / sizeof *words; i++)
        words_add(added, words[i]);
}

struct words split_link(const struct command *command, const struct words *objects)
{
    struct words arguments = {0};
    size_t next = 0;
    for (size_t i = 0; i < command->arguments.count; i++) {
        const char *word = command->arguments.items[i];
        bool is_source = next < objects->count && strcmp(word, command->sources.items[next]) == 0;
        words_add(&arguments, is_source ? objects->items[next++] : word);
        if (option_has(word, "TAKES_VALUE") && i + 1 < command->arguments.count)
            words_add(&arguments, command->arguments.items[++i]);
    }
    words_add(&arguments, quiet);
    return arguments;
}
