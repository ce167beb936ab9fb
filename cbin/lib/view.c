#include "view.h"
#include "tool.h"

#include <errno.h>
#include <stdlib.h>

static void add_rule(struct view *view, const char *rule)
{
    if (!*rule || !strchr("wclrgs", *rule))
        die("a view holds a rule of an unknown kind: %s", rule);
    words_add(&view->rules, rule);
    view->mounted |= *rule == FROM_COPY;
    view->guarded |= *rule == GUARDED;
    if (*rule == IN_PLACE)
        words_add(&view->writable, rule + 1);
    else if (*rule == SCRATCH_IN)
        words_add(&view->scratch, rule + 1);
}

/* Make 4.4 shares its job limit through a named pipe, which a build must be able to write. */
static void add_jobserver(struct view *view)
{
    static const char option[] = "--jobserver-auth=fifo:";
    const char *flags = getenv("MAKEFLAGS"), *found = flags ? strstr(flags, option) : NULL;
    if (!found)
        return;
    found += strlen(option);
    char *name = format_text("%.*s", (int)strcspn(found, " "), found);
    char *place = realpath(name, NULL);
    if (place) {
        char *rule = format_text("%c%s", IN_PLACE, place);
        add_rule(view, rule);
        free(rule);
    }
    free(place);
    free(name);
}

struct view *view_read(const char *description, const char *top)
{
    static struct view view;
    size_t size;
    char *text = read_file(description, &size);
    if (!text)
        die("cannot read %s: %s", description, strerror(errno));
    view.top = top;
    for (const char *rule = text; rule < text + size; rule += strlen(rule) + 1)
        add_rule(&view, rule);
    add_jobserver(&view);
    free(text);
    return &view;
}

bool is_within(const char *folder, const char *place)
{
    return strcmp(folder, place) == 0 || path_under(folder, place);
}

bool is_within_any(const struct words *folders, const char *place)
{
    for (size_t i = 0; i < folders->count; i++)
        if (is_within(folders->items[i], place))
            return true;
    return false;
}
