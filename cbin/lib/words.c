#include "words.h"
#include "tool.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* GCC's own limit, which stops a response file that names itself. */
enum { MAX_RESPONSE_FILES = 2000 };

void words_add(struct words *words, const char *word)
{
    words->items = resize(words->items, words->count + 2, sizeof *words->items);
    words->items[words->count++] = format_text("%s", word);
    words->items[words->count] = NULL;
}

void words_add_all(struct words *words, const struct words *more)
{
    for (size_t i = 0; i < more->count; i++)
        words_add(words, more->items[i]);
}

void words_free(struct words *words)
{
    for (size_t i = 0; i < words->count; i++)
        free(words->items[i]);
    free(words->items);
    *words = (struct words){0};
}

void words_print(FILE *out, const struct words *words)
{
    fputc('[', out);
    for (size_t i = 0; i < words->count; i++) {
        fputs(i ? "," : "", out);
        json_string(out, words->items[i]);
    }
    fputc(']', out);
}

/* Unquotes the next argument in place and moves `cursor` past it; NULL at the end. */
static char *next_argument(char **cursor)
{
    char *in = *cursor;
    while (isspace((unsigned char)*in))
        in++;
    if (!*in)
        return NULL;
    char *word = in, *out = in, quote = 0;
    for (; *in && (quote || !isspace((unsigned char)*in)); in++) {
        if (*in == '\\' && in[1])
            *out++ = *++in;
        else if (*in == quote)
            quote = 0;
        else if (!quote && (*in == '\'' || *in == '"'))
            quote = *in;
        else
            *out++ = *in;
    }
    *cursor = *in ? in + 1 : in;
    *out = '\0';
    return word;
}

static void expand(struct words *words, const char *word, int *files_left)
{
    char *text = word[0] == '@' && *files_left > 0 ? read_file(word + 1, NULL) : NULL;
    if (!text) {
        words_add(words, word);
        return;
    }
    --*files_left;
    char *cursor = text;
    for (const char *argument; (argument = next_argument(&cursor));)
        expand(words, argument, files_left);
    free(text);
}

void words_add_expanded(struct words *words, const char *word)
{
    int files_left = MAX_RESPONSE_FILES;
    expand(words, word, &files_left);
}

/* Adds the file names on one side of a make rule, up to the end of the line. */
static void add_file_names(struct words *words, const char *in)
{
    char *word = allocate(strlen(in) + 1, 1);
    size_t length = 0;
    for (;; in++) {
        bool continued = in[0] == '\\' && in[1] == '\n';
        if (continued || !*in || isspace((unsigned char)*in)) {
            word[length] = '\0';
            if (length > 0)
                words_add(words, word);
            length = 0;
            if (!*in || *in == '\n')
                break;
            in += continued;
            continue;
        }
        if ((in[0] == '\\' && (in[1] == ' ' || in[1] == '#')) || (in[0] == '$' && in[1] == '$'))
            in++;
        word[length++] = *in;
    }
    free(word);
}

void words_add_prerequisites(struct words *words, const char *text)
{
    const char *colon = strstr(text, ": ");
    if (colon)
        add_file_names(words, colon + 1);
}

void words_add_targets(struct words *words, const char *text)
{
    const char *colon = strstr(text, ": ");
    char *targets = format_text("%.*s", colon ? (int)(colon - text) : 0, text);
    add_file_names(words, targets);
    free(targets);
}

bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool is_listed(const char *word, const char *list)
{
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (strncmp(list, word, length) == 0 && word[length] == '\0')
            return true;
    }
    return false;
}
