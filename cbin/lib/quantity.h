/* Numbers as programs print their measurements: 0.25, 1,200,000, 0x7ffd10, inf, 12.5 ms, 3G/s.
 * Every text here ends with a NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct quantity {
    size_t length; /* 0 if there is no number */
    double value;
    bool whole; /* it is written without a point or an exponent */
};

/* The number that starts at `text`, also inside a word such as 0m1.25s. `previous` is the byte
 * before it, which tells a sign from a hyphen. */
struct quantity quantity_at(const char *text, char previous);

/* Widens two quantities to cover the ways in which one measurement is spelt at two sizes: more
 * groups of thousands, another prefix to the unit, a plural. The second's value is then in the
 * first's unit. Returns whether commas part thousands here, which `grouped` may already know. */
bool align_quantities(const char *first_text, struct quantity *first, const char *second_text,
                      struct quantity *second, bool grouped);

/* If both are durations, and one runs to minutes or more, as "1 minute and 5.2 seconds" and 0m1.25s
 * do, widens each to all its parts, with its value in seconds. Returns whether they are. */
bool align_durations(const char *first_text, struct quantity *first, const char *second_text,
                     struct quantity *second);
