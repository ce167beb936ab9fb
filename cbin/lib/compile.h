/* Carries out one compiler command: from the cache, on another machine or here, within its time. */
#pragma once

#include "record.h"

/* An environment variable, or NULL if it is unset or empty. */
const char *setting(const char *name);

/* Runs `line`, and sets the record's status, time and whether the cache served it. */
void compile(struct record *record, struct words *line, const char *tree);

/* Returns an exit status. */
int copy_object(const char *from, const char *to);
