#include "plan.h"
#include "tool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct plan plan_read(const char *path)
{
    struct plan plan = {0};
    if (!(plan.bytes = read_file(path, &plan.size)))
        die("cannot read %s: %s", path, strerror(errno));
    return plan;
}

void plan_add(const struct plan *plan, const char *key, struct words *words)
{
    const char *end = plan->bytes + plan->size;
    for (const char *text = plan->bytes; text < end; text++) {
        bool wanted = strcmp(text, key) == 0;
        for (text += strlen(text) + 1; text < end && *text; text += strlen(text) + 1)
            if (wanted)
                words_add(words, text);
    }
}

void plan_add_for(const struct plan *plan, const char *kind, const char *name, struct words *words)
{
    char *key = format_text("%s %s", kind, name);
    plan_add(plan, key, words);
    free(key);
}
