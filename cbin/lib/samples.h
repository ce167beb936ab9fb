/* Counts program-counter samples by mapped file, and reports them by function. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* Notes every file that the stopped process runs code from, and counts `address` unless 0. */
void samples_add(pid_t pid, uint64_t address);

/* Notes how many threads wanted a CPU over the last `elapsed_ns`. */
void samples_tick(size_t runnable, uint64_t elapsed_ns);

void samples_print(FILE *out);
