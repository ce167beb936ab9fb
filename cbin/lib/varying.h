/* Which numbers of an output vary from run to run, such as times. They are named by their offsets.
 * Their list has one "OFFSET KIND" on each line, in order, and is read and rewritten as a stream.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Each allows more than the one before. A GROUPED number takes its thousands with it. */
enum variation { STEADY, ROUNDED, FREE, GROUPED };

struct varying_list {
    FILE *known;         /* the list, until its end; NULL if there is none */
    FILE *learnt;        /* gets the same entries, and the new ones; may be NULL */
    uint64_t offset;     /* of the entry that was read last */
    enum variation kind; /* of that entry; STEADY once it is passed */
};

/* Offsets must not fall from call to call. UINT64_MAX passes all that is left. */
enum variation varying_at(struct varying_list *list, uint64_t offset);

/* For the offset that was asked about last. */
void varying_set(struct varying_list *list, uint64_t offset, enum variation kind);

/* A label stands for the letters and the count of the numbers that come before a number on its
 * line. It is 0 until there is a letter. A log repeats one label for each step, as in "step 7 took
 * 0.02", and a coarse time there may happen to be equal in two runs. */
enum { MOST_LABELS = 16381 };
struct labels {
    struct {
        uint64_t label, seen, varied;
    } slots[MOST_LABELS];
};

/* The label after one more byte; '0' stands for a whole number. */
uint64_t label_after(uint64_t label, int byte);

void labels_count(struct labels *labels, uint64_t label, bool varied);

/* Whether so many numbers with this label have varied that the others are taken to vary too. */
bool labels_vary(const struct labels *labels, uint64_t label);
