#include "varying.h"
#include "tool.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* A label varies if so many of its numbers have, and one in so many. */
enum { FEWEST_VARIED = 8, ONE_IN = 4 };

static void write_entry(const struct varying_list *list, uint64_t offset, enum variation kind)
{
    if (list->learnt && kind != STEADY)
        fprintf(list->learnt, "%" PRIu64 " %d\n", offset, (int)kind);
}

enum variation varying_at(struct varying_list *list, uint64_t offset)
{
    while (list->known && (list->kind == STEADY || list->offset < offset)) {
        write_entry(list, list->offset, list->kind);
        list->kind = STEADY;
        char entry[32], *rest;
        if (!fgets(entry, sizeof entry, list->known)) {
            fclose(list->known);
            list->known = NULL;
            break;
        }
        list->offset = strtoull(entry, &rest, 10);
        long kind = strtol(rest, NULL, 10);
        if (kind < ROUNDED || kind > GROUPED)
            die("the list of varying numbers is damaged; remove it");
        list->kind = (enum variation)kind;
    }
    return list->offset == offset ? list->kind : STEADY;
}

void varying_set(struct varying_list *list, uint64_t offset, enum variation kind)
{
    if (list->kind != STEADY && list->offset == offset)
        list->kind = kind;
    else
        write_entry(list, offset, kind);
}

uint64_t label_after(uint64_t label, int byte)
{
    if (byte == '\n')
        return 0;
    bool counts = isalpha(byte) || (label != 0 && byte == '0');
    return counts ? (label ^ (uint64_t)byte) * UINT64_C(0x100000001b3) : label;
}

/* A label whose slot another has taken is not counted, and so never taken to vary. */
void labels_count(struct labels *labels, uint64_t label, bool varied)
{
    size_t place = label % MOST_LABELS;
    if (labels->slots[place].label == 0)
        labels->slots[place].label = label;
    if (labels->slots[place].label == label && label != 0) {
        labels->slots[place].seen++;
        labels->slots[place].varied += varied;
    }
}

bool labels_vary(const struct labels *labels, uint64_t label)
{
    size_t place = label % MOST_LABELS;
    uint64_t varied = labels->slots[place].varied;
    return labels->slots[place].label == label && varied >= FEWEST_VARIED &&
           ONE_IN * varied >= labels->slots[place].seen;
}
