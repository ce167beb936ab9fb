#include "command.h"
#include "tool.h"
#include "toolchain.h"

#include <stdlib.h>
#include <string.h>

struct scan {
    const char *output, *dependency_file, *language;
    size_t inputs;
    bool object, assembly, preprocess, dependencies, side_file, rigid;
    bool modules, maps_no_module;
    const char *header;
};

static const char *suffix_of(const char *path)
{
    const char *dot = strrchr(file_name(path), '.');
    return dot ? dot : path + strlen(path);
}

static char *with_suffix(const char *path, const char *suffix)
{
    return format_text("%.*s%s", (int)(suffix_of(path) - path), path, suffix);
}

/* CMake gives every C++20 source a map of its modules. That of most holds only a line "$root .". */
static bool names_no_module(const char *map)
{
    char *text = read_file(map, NULL), *rest = text, *line;
    while ((line = strsep(&rest, "\n")) && (!*line || starts_with(line, "$root ")))
        continue;
    bool is_empty = text && !line;
    free(text);
    return is_empty;
}

static void scan_option(struct scan *scan, const char *option, const char *value)
{
    if (starts_with(option, "-o"))
        scan->output = value ? value : option + 2;
    else if (starts_with(option, "-MF"))
        scan->dependency_file = value ? value : option + 3;
    else if (starts_with(option, "-x"))
        scan->language = value ? value : option + 2;
    scan->object |= strcmp(option, "-c") == 0;
    scan->assembly |= strcmp(option, "-S") == 0;
    scan->preprocess |= option_has(option, "NO_CODE");
    scan->dependencies |= option_has(option, "LISTS_INPUTS");
    scan->rigid |= starts_with(option, "-x");
    bool is_map = starts_with(option, "-fmodule-mapper=");
    if (is_map)
        scan->maps_no_module = names_no_module(strchr(option, '=') + 1);
    if (is_map || is_listed(option, "-fmodules -fmodules-ts"))
        scan->modules = true;
    else
        scan->side_file |= option_has(option, "SIDE_FILE");
}

/* NULL if peak does not know it. */
static const struct language *language_of(const struct scan *scan, const char *input)
{
    bool by_suffix = strcmp(scan->language, "none") == 0;
    for (const struct language *language = languages; language->name; language++)
        if (by_suffix ? is_listed(suffix_of(input), language->suffixes)
                      : strcmp(scan->language, language->name) == 0)
            return strcmp(input, "-") != 0 ? language : NULL;
    return NULL;
}

static void scan_input(struct command *command, struct scan *scan, const char *input)
{
    const struct language *language = language_of(scan, input);
    scan->inputs++;
    if (language && language->compiled) {
        words_add(&command->sources, input);
        command->fortran |= language->fortran;
    } else if (language && strstr(language->name, "-header")) {
        scan->header = input;
    }
}

static void conclude(struct command *command, const struct scan *scan)
{
    command->kind = scan->inputs == 0                   ? QUERY
                    : scan->preprocess                  ? PREPROCESS
                    : scan->header && scan->inputs == 1 ? PRECOMPILE
                    : scan->object || scan->assembly    ? COMPILE
                                                        : LINK;
    bool single = command->kind == COMPILE && scan->inputs == 1 && command->sources.count == 1;
    if (scan->output)
        command->output = format_text("%s", scan->output);
    else if (command->kind == LINK)
        command->output = format_text("a.out");
    else if (command->kind == PRECOMPILE)
        command->output = format_text("%s.gch", scan->header);
    else if (single)
        command->output =
            with_suffix(file_name(command->sources.items[0]), scan->assembly ? ".s" : ".o");

    if (scan->dependencies && scan->dependency_file)
        command->dependency_file = format_text("%s", scan->dependency_file);
    else if (scan->dependencies && command->output)
        command->dependency_file = with_suffix(command->output, ".d");
    command->cacheable = single && command->output && !scan->side_file &&
                         strcmp(command->output, "-") != 0 &&
                         !starts_with(command->output, "/dev/");
    bool only_sources = scan->inputs == command->sources.count && !scan->output;
    command->separable = command->sources.count > 0 && scan->inputs > 1 && !scan->rigid &&
                         !scan->side_file && !scan->assembly && !scan->dependencies &&
                         (command->kind == LINK || (command->kind == COMPILE && only_sources));
}

struct command command_parse(char *const *arguments, size_t count)
{
    struct words all = {0};
    struct scan scan = {.language = "none"};
    for (size_t i = 0; i < count; i++) {
        words_add_expanded(&all, arguments[i]);
        scan.rigid |= arguments[i][0] == '@'; /* spelt out, it may be too long to run */
    }

    struct command command = {0};
    for (size_t i = 0; i < all.count; i++) {
        const char *word = all.items[i];
        words_add(&command.arguments, word);
        if (word[0] != '-' || word[1] == '\0') {
            scan_input(&command, &scan, word);
            continue;
        }
        const char *value =
            i + 1 < all.count && option_has(word, "TAKES_VALUE") ? all.items[++i] : 0;
        if (value)
            words_add(&command.arguments, value);
        if (!starts_with(word, "-o") && strcmp(word, "-c") != 0) {
            words_add(&command.options, word);
            if (value)
                words_add(&command.options, value);
        }
        scan_option(&scan, word, value);
    }
    scan.side_file |= scan.modules && !scan.maps_no_module;
    conclude(&command, &scan);
    words_free(&all);
    return command;
}

void command_free(struct command *command)
{
    words_free(&command->arguments);
    words_free(&command->sources);
    words_free(&command->options);
    free(command->output);
    free(command->dependency_file);
}
