/* Lists of strings, and the two file formats in which compilers keep them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

/* Owns its strings. Once there is an item, items[count] is NULL, as exec wants. */
struct words {
    char **items;
    size_t count;
};

void words_add(struct words *words, const char *word);
void words_add_all(struct words *words, const struct words *more);
void words_free(struct words *words);
void words_print(FILE *out, const struct words *words);

/* Adds `word`, or for @FILE the arguments in that response file, by GCC's rules. */
void words_add_expanded(struct words *words, const char *word);

/* These add one side of the first rule in `text`, a dependency file written by -MD. */
void words_add_targets(struct words *words, const char *text);
void words_add_prerequisites(struct words *words, const char *text);

/* What follows the last slash. The C libraries disagree on what basename does. */
static inline const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The rest of `path`, from its slash on, if it lies in `folder`; else NULL. */
static inline const char *path_under(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length : NULL;
}

bool starts_with(const char *text, const char *prefix);

/* Whether `word` is one of the space-separated words of `list`. */
bool is_listed(const char *word, const char *list);
