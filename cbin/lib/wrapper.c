#include "wrapper.h"
#include "compile.h"
#include "tool.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

bool wrapper_has_run(void)
{
    return getenv("_peak_added") != NULL;
}

void wrapper_run(const char *script, const char *compiler, char **arguments)
{
    const char *const start[] = {"/bin/sh", "-f", script, compiler};
    struct words line = {0};
    for (size_t i = 0; i < sizeof start / sizeof *start; i++)
        words_add(&line, start[i]);
    for (; *arguments; arguments++)
        words_add(&line, *arguments);
    execv(line.items[0], line.items);
    die("cannot run %s: %s", line.items[0], strerror(errno));
}

static bool is_ours(void)
{
    const char *root = setting("_peak_root"), *ours = setting("_PEAK_RESULT_DIR");
    return root && ours && strcmp(root, ours) == 0;
}

static bool starts_at(char **arguments, const struct words *run)
{
    for (size_t i = 0; i < run->count; i++)
        if (!arguments[i] || strcmp(arguments[i], run->items[i]) != 0)
            return false;
    return true;
}

struct wrapping wrapper_read(char **arguments)
{
    struct wrapping result = {.reached = wrapper_has_run() && is_ours()};
    if (result.reached) {
        char *list = format_text("%s", getenv("_peak_added"));
        for (char *word = strtok(list, "\t"); word; word = strtok(NULL, "\t"))
            words_add(&result.added, word);
        free(list);
        result.why = setting("_peak_why");
    } else if (wrapper_has_run()) {
        result.why = "a result of its own";
    }
    /* They are last, unless a script such as mpicc stood between the wrapper and the compiler. */
    char **place = NULL;
    for (char **at = arguments; *at; at++)
        if (starts_at(at, &result.added))
            place = at;
    if (!place)
        words_free(&result.added);
    for (char **at = arguments; *at; at++)
        if (!place || at < place || at >= place + result.added.count)
            words_add(&result.own, *at);
    return result;
}

const char *wrapper_path_in(const char *word)
{
    const char *folder = setting("_peak_scratch");
    return folder ? strstr(word, folder) : NULL;
}

char *wrapper_neutral(const char *text)
{
    static const char name[] = "$state";
    char *neutral = allocate(strlen(text) * sizeof name + 1, 1), *end = neutral;
    for (const char *path; (path = wrapper_path_in(text));) {
        end = stpcpy(mempcpy(end, text, (size_t)(path - text)), name);
        text = path + strlen(setting("_peak_scratch"));
    }
    memcpy(end, text, strlen(text) + 1);
    return neutral;
}
