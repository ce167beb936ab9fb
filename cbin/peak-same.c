/* Finds the first difference between two outputs, in constant memory.
 * Numbers that vary from run to run, such as times, are named by their offsets in the expected
 * output. Their list has one "OFFSET KIND" on each line, in order, and is read as a stream too. */
#include "quantity.h"
#include "tool.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LOOKAHEAD = 512, EXCERPT = 60, MOST_PADDING = 200, MOST_LISTED = 256 };

/* A fraction that differs by less than ROUNDING between runs is a result whose last digits vary,
 * as a parallel sum's do. It is still held to ROUNDING_ALLOWED. */
static const double ROUNDING = 1e-6, ROUNDING_ALLOWED = 1e-4;

static const char usage[] =
    "usage: peak-same [OPTION...] EXPECTED ACTUAL [TOLERANCE]\n"
    "Compares two files. With a relative TOLERANCE, decimal numbers may differ by that share of\n"
    "the larger, and runs of blanks may differ in length.\n"
    "  --absolute N    numbers that differ by N or less are equal too\n"
    "  --varying LIST  the numbers of EXPECTED that are in this file may have any value\n"
    "  --learn         if nothing but numbers differs, add those numbers to LIST\n"
    "Prints {\"same\": true}, or where they part: line, and the text expected and actual there.\n"
    "With --varying it also gives the first of those numbers, with both of their values.\n";

/* Keeps EXCERPT bytes behind the position and LOOKAHEAD before it, where the file has them. */
struct reader {
    FILE *file;
    char text[(1 << 16) + 1];
    size_t at, end;
    uint64_t dropped; /* the offset of `text` in the file */
};

static int peek(struct reader *reader)
{
    if (reader->end - reader->at < LOOKAHEAD && !feof(reader->file)) {
        size_t drop = reader->at > EXCERPT ? reader->at - EXCERPT : 0;
        memmove(reader->text, reader->text + drop, reader->end - drop);
        reader->dropped += drop;
        reader->at -= drop;
        reader->end -= drop;
        reader->end += fread(reader->text + reader->end, 1, sizeof reader->text - 1 - reader->end,
                             reader->file);
        reader->text[reader->end] = '\0';
        if (ferror(reader->file))
            die("cannot read: %s", strerror(errno));
    }
    return reader->at < reader->end ? (unsigned char)reader->text[reader->at] : EOF;
}

/* The length of the number at the position, or 0. Digits inside a word, as in a checksum, are no
 * number: a tolerance must not excuse them. Nor are those after the point of one, as in v1.05. */
static size_t number_at(const struct reader *reader, double *value)
{
    const char *start = reader->text + reader->at;
    if (reader->at > 0 && isalnum((unsigned char)start[-1]))
        return 0;
    if (reader->at > 1 && start[-1] == '.' && isdigit((unsigned char)start[-2]))
        return 0;
    const char *digits = start + (*start == '-' || *start == '+');
    if (!isdigit((unsigned char)digits[*digits == '.']) || tolower(digits[1]) == 'x')
        return 0;
    char *end;
    *value = strtod(start, &end);
    const char *after = end;
    while (isalpha((unsigned char)*after))
        after++;
    bool in_word = after > end && isdigit((unsigned char)*after);
    return isfinite(*value) && !in_word ? (size_t)(end - start) : 0;
}

struct tolerance {
    double relative, absolute;
};

static bool is_close(double x, double y, struct tolerance tolerance)
{
    return isfinite(x - y) &&
           fabs(x - y) <= fmax(tolerance.absolute, tolerance.relative * fmax(fabs(x), fabs(y)));
}

enum numbers { NO_NUMBERS, CLOSE, APART };

/* Moves past two close numbers. Two that are apart end the comparison: read on, the 100 and 101
 * of 1e+100 and 1e+101 would pass for close. */
static enum numbers compare_numbers(struct reader *a, struct reader *b, struct tolerance tolerance)
{
    double x = 0, y = 0;
    size_t length_a = number_at(a, &x), length_b = number_at(b, &y);
    if (!length_a || !length_b)
        return NO_NUMBERS;
    if (!is_close(x, y, tolerance))
        return APART;
    a->at += length_a;
    b->at += length_b;
    return CLOSE;
}

static void skip_blanks(struct reader *reader)
{
    while (isblank(peek(reader)))
        reader->at++;
}

/* Each allows more than the one before. A GROUPED number takes its thousands with it. */
enum variation { STEADY, ROUNDED, FREE, GROUPED };

struct varying {
    FILE *known;           /* the list, until its end */
    uint64_t offset;       /* of its next entry */
    enum variation kind;   /* of that entry */
    FILE *learnt;          /* the new list, under --learn */
    uint64_t count, added; /* of the numbers that were met and vary */
    uint64_t compared;     /* of those that do not */
    struct {
        uint64_t line, offset;
        double expected, actual;
        bool rounded;
    } listed[MOST_LISTED];
};

static enum variation known_variation(struct varying *varying, uint64_t offset)
{
    while (varying->known && (varying->kind == STEADY || varying->offset < offset)) {
        char entry[32], *rest;
        if (!fgets(entry, sizeof entry, varying->known)) {
            fclose(varying->known);
            varying->known = NULL;
            break;
        }
        varying->offset = strtoull(entry, &rest, 10);
        long kind = strtol(rest, NULL, 10);
        if (kind < ROUNDED || kind > GROUPED)
            die("the list of varying numbers is damaged; remove it");
        varying->kind = (enum variation)kind;
    }
    return varying->offset == offset ? varying->kind : STEADY;
}

/* The number at the position or after blanks, which pad it to a width. `*start` is where it is. */
static struct quantity padded_quantity(const struct reader *reader, size_t *start)
{
    *start = reader->at;
    while (*start < reader->at + MOST_PADDING && isblank((unsigned char)reader->text[*start]))
        ++*start;
    return quantity_at(reader->text + *start, (char)(*start > 0 ? reader->text[*start - 1] : 0));
}

/* Moves past a number on both sides if it may differ, or if it is spelt alike. */
static bool pass_number(struct reader *a, struct reader *b, struct varying *varying,
                        struct tolerance tolerance, uint64_t line)
{
    size_t start_a, start_b;
    struct quantity x = padded_quantity(a, &start_a);
    struct quantity y = x.length ? padded_quantity(b, &start_b) : x;
    if (!y.length)
        return false;
    uint64_t offset = a->dropped + start_a;
    enum variation known = known_variation(varying, offset), needed = STEADY;
    size_t length = start_a + x.length - a->at;
    if (length == start_b + y.length - b->at && !known &&
        memcmp(a->text + a->at, b->text + b->at, length) == 0) {
        a->at += length;
        b->at += length;
        varying->compared++;
        return true;
    }
    bool whole = x.whole && y.whole;
    bool grouped = align_quantities(a->text + start_a, &x, b->text + start_b, &y, known == GROUPED);
    struct tolerance rounding = {known ? ROUNDING_ALLOWED : ROUNDING, 0};
    if (grouped)
        needed = GROUPED;
    else if (x.value != y.value && !is_close(x.value, y.value, tolerance))
        needed = !whole && is_close(x.value, y.value, rounding) ? ROUNDED : FREE;
    enum variation kind = known > needed ? known : needed;
    if (kind == STEADY || (kind != known && !varying->learnt))
        return false;

    if (varying->learnt)
        fprintf(varying->learnt, "%" PRIu64 " %d\n", offset, (int)kind);
    if (varying->count < MOST_LISTED) {
        varying->listed[varying->count].line = line;
        varying->listed[varying->count].offset = offset;
        varying->listed[varying->count].expected = x.value;
        varying->listed[varying->count].actual = y.value;
        varying->listed[varying->count].rounded = kind == ROUNDED;
    }
    varying->count++;
    varying->added += kind != known;
    a->at = start_a + x.length;
    b->at = start_b + y.length;
    skip_blanks(a);
    skip_blanks(b);
    return true;
}

static void print_varying(const struct varying *varying)
{
    printf(",\"varying\":%" PRIu64 ",\"added\":%" PRIu64 ",\"compared\":%" PRIu64 ",\"numbers\":[",
           varying->count, varying->added, varying->compared);
    for (size_t i = 0; i < varying->count && i < MOST_LISTED; i++) {
        printf("%s{\"line\":%" PRIu64 ",\"offset\":%" PRIu64, i ? "," : "", varying->listed[i].line,
               varying->listed[i].offset);
        if (varying->listed[i].rounded)
            printf(",\"rounded\":true");
        if (isfinite(varying->listed[i].expected) && isfinite(varying->listed[i].actual))
            printf(",\"expected\":%.9g,\"actual\":%.9g", varying->listed[i].expected,
                   varying->listed[i].actual);
        printf("}");
    }
    printf("]");
}

static void print_excerpt(const char *key, const struct reader *reader)
{
    size_t from = reader->at, length = 0;
    while (from > 0 && reader->at - from < EXCERPT && reader->text[from - 1] != '\n')
        from--;
    char excerpt[2 * EXCERPT + 1];
    for (; length < sizeof excerpt - 1 && from < reader->end && reader->text[from] != '\n'; from++)
        excerpt[length++] = isprint((unsigned char)reader->text[from]) ? reader->text[from] : '?';
    excerpt[length] = '\0';
    printf(",\"%s\":", key);
    json_string(stdout, length == 0 && from == reader->end ? "(end of output)" : excerpt);
}

/* The line on which the files part, with both readers there; 0 if they do not. */
static uint64_t find_difference(struct reader *a, struct reader *b, struct tolerance tolerance,
                                struct varying *varying)
{
    bool tolerant = tolerance.relative > 0 || tolerance.absolute > 0;
    bool may_vary = varying->known || varying->learnt;
    for (uint64_t line = 1;;) {
        int left = peek(a), right = peek(b);
        if (may_vary && pass_number(a, b, varying, tolerance, line))
            continue;
        enum numbers numbers = tolerant ? compare_numbers(a, b, tolerance) : NO_NUMBERS;
        varying->compared += numbers == CLOSE;
        if (numbers == CLOSE)
            continue;
        if (numbers == APART || left != right)
            return line;
        if (left == EOF)
            return 0;
        line += left == '\n';
        a->at++;
        b->at++;
        if (tolerant && isblank(left)) {
            skip_blanks(a);
            skip_blanks(b);
        }
    }
}

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    struct tolerance tolerance = {0};
    const char *list = NULL;
    bool learn = false;
    const struct tool_option options[] = {
        {"absolute", .number = &tolerance.absolute, .low = 0, .high = 1e300},
        {"varying", .text = &list},
        {"learn", .given = &learn},
        {0},
    };
    while (next_option(argc, argv, options))
        continue;
    char **operands = argv + optind;
    if (argc - optind < 2 || argc - optind > 3)
        die("give two files and perhaps a tolerance; see --help");
    if (learn && !list)
        die("--learn needs --varying, the list to add to");
    tolerance.relative = operands[2] ? option_number("TOLERANCE", operands[2], 0, 1) : 0;
    struct reader a = {0}, b = {0};
    if (!(a.file = fopen(operands[0], "rb")) || !(b.file = fopen(operands[1], "rb")))
        die("cannot read %s: %s", operands[a.file ? 1 : 0], strerror(errno));

    /* Others may be reading the list, so the new one takes its place only when it is complete. */
    struct varying varying = {.known = list ? fopen(list, "r") : NULL};
    if (list && !varying.known && errno != ENOENT)
        die("cannot read %s: %s", list, strerror(errno));
    char *draft = learn ? format_text("%s.%d", list, (int)getpid()) : NULL;
    if (draft && !(varying.learnt = fopen(draft, "w")))
        die("cannot write %s: %s", draft, strerror(errno));

    uint64_t line = find_difference(&a, &b, tolerance, &varying);
    bool keep = line == 0 && varying.added > 0;
    if (draft && (fclose(varying.learnt) != 0 || (keep ? rename(draft, list) : remove(draft)) != 0))
        die("cannot write %s: %s", list, strerror(errno));
    printf("{\"same\":%s", line ? "false" : "true");
    if (line) {
        printf(",\"line\":%" PRIu64, line);
        print_excerpt("expected", &a);
        print_excerpt("actual", &b);
    } else if (list) {
        print_varying(&varying);
    }
    puts("}");
    free(draft);
    if (varying.known)
        fclose(varying.known);
    fclose(a.file);
    fclose(b.file);
    return finish_output();
}
