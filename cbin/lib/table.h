/* Numbers in and out of the statistics tools: rows on stdin, JSON on stdout. */
#pragma once

#include <stddef.h>

/* The end of each tool's --help. */
#define TABLE_HELP                                                                                 \
    "Numbers are separated by spaces or tabs, and written with a decimal point.\n"                 \
    "Blank lines and # comments are skipped. The limit is 5,000,000 numbers.\n"                    \
    "Bad input exits with status 2.\n"

/* At least one row and one column. Every value is 0 or has a size from 1e-50 to 1e50, so sums of
 * squares neither overflow nor vanish. */
struct table {
    size_t rows, columns;
    double *values; /* row after row */
    size_t *lines;  /* each row's line in the input, for messages */
};

/* Reads stdin, or dies naming the line at fault. `layout` finishes the sentence "each row holds
 * ...", and is the remedy offered for a row of the wrong width. */
struct table table_read(size_t min_columns, size_t max_columns, const char *layout);

void table_free(struct table *table);

static inline double table_at(const struct table *table, size_t row, size_t column)
{
    return table->values[row * table->columns + column];
}

/* Prints `before`, then a finite value as JSON that reads back as the same double. */
void print_number(const char *before, double value);

/* Prints `before`, then the values as a JSON list. */
void print_numbers(const char *before, const double *values, size_t count);
