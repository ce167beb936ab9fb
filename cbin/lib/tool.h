/* What every tool shares: one fatal path, checked allocation, option values and JSON text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Prints "TOOL: message" and exits with status 2. */
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints `usage` and exits if the first argument asks for help. */
void offer_help(int argc, char **argv, const char *usage);

/* A long option, and the one place that it sets. A list of them ends with {0}. */
struct tool_option {
    const char *name;
    bool *given; /* it takes no value */
    const char **text;
    double *number, low, high;
    bool whole;
};

/* Stores the option at argv[optind] and moves past it; NULL at an operand or the end. */
const struct tool_option *next_option(int argc, char **argv, const struct tool_option *options);

/* All the arguments of a tool that reads stdin: a call for help, or `options`, which may be NULL.
 */
void read_options(int argc, char **argv, const char *usage, const struct tool_option *options);

/* These die when memory runs out. `allocate` zeroes; `resize` does not. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));

/* The value of `option`, which must be a number from `low` to `high`. */
double option_number(const char *option, const char *text, double low, double high);

/* The whole file with a NUL after it, or NULL and errno. `size` may be NULL. */
char *read_file(const char *path, size_t *size);

/* The monotonic clock. */
uint64_t now_ns(void);

void json_string(FILE *out, const char *text);

/* Flushes stdout and returns 0, or dies if any of it could not be written. */
int finish_output(void);
