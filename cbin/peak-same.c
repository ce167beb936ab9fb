/* Finds the first difference between two outputs, in constant memory. */
#include "quantity.h"
#include "tool.h"
#include "varying.h"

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

/* Learning takes two passes, since it needs to know beforehand which labels vary. */
enum purpose { CHECK, SURVEY, LEARN };

/* One pass over both files. */
struct pass {
    enum purpose purpose;
    struct tolerance tolerance;
    struct varying_list list;
    struct labels *labels;
    uint64_t line, label;
    char excerpts[2][2 * EXCERPT + 1];
    uint64_t count, added; /* of the numbers that were met and vary */
    uint64_t compared;     /* of those that do not */
    struct {
        uint64_t line, offset;
        double expected, actual;
        bool rounded;
    } listed[MOST_LISTED];
};

/* The number at the position or after blanks, which pad it to a width. `*start` is where it is. */
static struct quantity padded_quantity(const struct reader *reader, size_t *start)
{
    *start = reader->at;
    while (*start < reader->at + MOST_PADDING && isblank((unsigned char)reader->text[*start]))
        ++*start;
    return quantity_at(reader->text + *start, (char)(*start > 0 ? reader->text[*start - 1] : 0));
}

/* Moves past a number on both sides if it may differ, or if it is spelt alike. */
static bool pass_number(struct reader *a, struct reader *b, struct pass *pass)
{
    size_t start_a, start_b;
    struct quantity x = padded_quantity(a, &start_a);
    struct quantity y = x.length ? padded_quantity(b, &start_b) : x;
    if (!y.length)
        return false;
    bool is_duration = align_durations(a->text + start_a, &x, b->text + start_b, &y);
    uint64_t offset = a->dropped + start_a;
    enum variation known = varying_at(&pass->list, offset), kind = known, needed = STEADY;
    if (pass->purpose == LEARN && kind < FREE && labels_vary(pass->labels, pass->label))
        kind = FREE;
    size_t length = start_a + x.length - a->at;
    if (kind == STEADY && length == start_b + y.length - b->at &&
        memcmp(a->text + a->at, b->text + b->at, length) == 0) {
        a->at += length;
        b->at += length;
        pass->compared++;
        if (pass->purpose == SURVEY)
            labels_count(pass->labels, pass->label, false);
        return true;
    }
    bool whole = x.whole && y.whole;
    bool grouped = !is_duration &&
                   align_quantities(a->text + start_a, &x, b->text + start_b, &y, known == GROUPED);
    struct tolerance rounding = {known ? ROUNDING_ALLOWED : ROUNDING, 0};
    if (grouped)
        needed = GROUPED;
    else if (x.value != y.value && !is_close(x.value, y.value, pass->tolerance))
        needed = !whole && is_close(x.value, y.value, rounding) ? ROUNDED : FREE;
    kind = kind > needed ? kind : needed;
    if (pass->purpose == SURVEY)
        labels_count(pass->labels, pass->label, kind >= FREE);
    if (kind == STEADY || (kind != known && pass->purpose == CHECK))
        return false;

    varying_set(&pass->list, offset, kind);
    if (pass->count < MOST_LISTED) {
        pass->listed[pass->count].line = pass->line;
        pass->listed[pass->count].offset = offset;
        pass->listed[pass->count].expected = x.value;
        pass->listed[pass->count].actual = y.value;
        pass->listed[pass->count].rounded = kind == ROUNDED;
    }
    pass->count++;
    pass->added += kind != known;
    a->at = start_a + x.length;
    b->at = start_b + y.length;
    skip_blanks(a);
    skip_blanks(b);
    return true;
}

static void print_varying(const struct pass *pass)
{
    printf(",\"varying\":%" PRIu64 ",\"added\":%" PRIu64 ",\"compared\":%" PRIu64 ",\"numbers\":[",
           pass->count, pass->added, pass->compared);
    for (size_t i = 0; i < pass->count && i < MOST_LISTED; i++) {
        printf("%s{\"line\":%" PRIu64 ",\"offset\":%" PRIu64, i ? "," : "", pass->listed[i].line,
               pass->listed[i].offset);
        if (pass->listed[i].rounded)
            printf(",\"rounded\":true");
        if (isfinite(pass->listed[i].expected) && isfinite(pass->listed[i].actual))
            printf(",\"expected\":%.9g,\"actual\":%.9g", pass->listed[i].expected,
                   pass->listed[i].actual);
        printf("}");
    }
    printf("]");
}

static void take_excerpt(char excerpt[2 * EXCERPT + 1], const struct reader *reader)
{
    size_t from = reader->at, length = 0;
    while (from > 0 && reader->at - from < EXCERPT && reader->text[from - 1] != '\n')
        from--;
    for (; length < (size_t)2 * EXCERPT && from < reader->end && reader->text[from] != '\n'; from++)
        excerpt[length++] = isprint((unsigned char)reader->text[from]) ? reader->text[from] : '?';
    excerpt[length] = '\0';
    if (length == 0 && from == reader->end)
        snprintf(excerpt, 2 * EXCERPT + 1, "(end of output)");
}

/* Moves both readers to where they part, and says whether they do. */
static bool find_difference(struct reader *a, struct reader *b, struct pass *pass)
{
    bool tolerant = pass->tolerance.relative > 0 || pass->tolerance.absolute > 0;
    bool may_vary = pass->list.known || pass->purpose != CHECK;
    while (true) {
        int left = peek(a), right = peek(b);
        bool passed = may_vary && pass_number(a, b, pass);
        enum numbers numbers =
            tolerant && !passed ? compare_numbers(a, b, pass->tolerance) : NO_NUMBERS;
        pass->compared += numbers == CLOSE;
        if (pass->purpose != CHECK)
            pass->label = label_after(pass->label, passed || numbers == CLOSE ? '0' : left);
        if (passed || numbers == CLOSE)
            continue;
        if (numbers == APART || left != right || left == EOF)
            return numbers == APART || left != right;
        pass->line += left == '\n';
        a->at++;
        b->at++;
        if (tolerant && isblank(left)) {
            skip_blanks(a);
            skip_blanks(b);
        }
    }
}

/* Returns whether they are the same. If not, the pass has the line and the text where they part. */
static bool compare_files(char *const paths[2], const char *list, struct pass *pass)
{
    struct reader a = {0}, b = {0};
    if (!(a.file = fopen(paths[0], "rb")) || !(b.file = fopen(paths[1], "rb")))
        die("cannot read %s: %s", paths[a.file ? 1 : 0], strerror(errno));
    if (list && !(pass->list.known = fopen(list, "r")) && errno != ENOENT)
        die("cannot read %s: %s", list, strerror(errno));
    pass->line = 1;
    bool same = !find_difference(&a, &b, pass);
    take_excerpt(pass->excerpts[0], &a);
    take_excerpt(pass->excerpts[1], &b);
    varying_at(&pass->list, UINT64_MAX);
    fclose(a.file);
    fclose(b.file);
    return same;
}

/* Others may be reading the list, so the new one takes its place only when it is complete. */
static void learn_list(char *const paths[2], const char *list, struct pass *pass)
{
    char *draft = format_text("%s.%d", list, (int)getpid());
    *pass = (struct pass){.purpose = LEARN, .tolerance = pass->tolerance, .labels = pass->labels};
    if (!(pass->list.learnt = fopen(draft, "w")))
        die("cannot write %s: %s", draft, strerror(errno));
    bool keep = compare_files(paths, list, pass) && pass->added > 0;
    if (fclose(pass->list.learnt) != 0 || (keep ? rename(draft, list) : remove(draft)) != 0)
        die("cannot write %s: %s", list, strerror(errno));
    free(draft);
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

    static struct labels labels;
    struct pass pass = {
        .purpose = learn ? SURVEY : CHECK, .tolerance = tolerance, .labels = &labels};
    bool same = compare_files(operands, list, &pass);
    if (learn && same)
        learn_list(operands, list, &pass);
    printf("{\"same\":%s", same ? "true" : "false");
    if (!same) {
        printf(",\"line\":%" PRIu64 ",\"expected\":", pass.line);
        json_string(stdout, pass.excerpts[0]);
        printf(",\"actual\":");
        json_string(stdout, pass.excerpts[1]);
    } else if (list) {
        print_varying(&pass);
    }
    puts("}");
    return finish_output();
}
