/* Finds the first difference between two outputs, in constant memory. */
#include "tool.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { LOOKAHEAD = 512, EXCERPT = 60 };

static const char usage[] =
    "usage: peak-same EXPECTED ACTUAL [TOLERANCE]\n"
    "Compares two files. With a relative TOLERANCE, decimal numbers may differ by that share of\n"
    "the larger, and runs of blanks may differ in length.\n"
    "Prints {\"same\": true}, or where they part: line, and the text expected and actual there.\n";

/* Keeps EXCERPT bytes behind the position and LOOKAHEAD before it, where the file has them. */
struct reader {
    FILE *file;
    char text[(1 << 16) + 1];
    size_t at, end;
};

static int peek(struct reader *reader)
{
    if (reader->end - reader->at < LOOKAHEAD && !feof(reader->file)) {
        size_t drop = reader->at > EXCERPT ? reader->at - EXCERPT : 0;
        memmove(reader->text, reader->text + drop, reader->end - drop);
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

enum numbers { NO_NUMBERS, CLOSE, APART };

/* Moves past two close numbers. Two that are apart end the comparison: read on, the 100 and 101
 * of 1e+100 and 1e+101 would pass for close. */
static enum numbers compare_numbers(struct reader *a, struct reader *b, double tolerance)
{
    double x = 0, y = 0;
    size_t length_a = number_at(a, &x), length_b = number_at(b, &y);
    if (!length_a || !length_b)
        return NO_NUMBERS;
    if (fabs(x - y) > tolerance * fmax(fabs(x), fabs(y)))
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

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    if (argc < 3 || argc > 4)
        die("give two files and perhaps a tolerance; see --help");
    double tolerance = argc == 4 ? option_number("TOLERANCE", argv[3], 0, 1) : 0;
    struct reader a = {0}, b = {0};
    if (!(a.file = fopen(argv[1], "rb")) || !(b.file = fopen(argv[2], "rb")))
        die("cannot read %s: %s", argv[a.file ? 2 : 1], strerror(errno));

    for (unsigned long long line = 1;;) {
        int left = peek(&a), right = peek(&b);
        enum numbers numbers = tolerance > 0 ? compare_numbers(&a, &b, tolerance) : NO_NUMBERS;
        if (numbers == CLOSE)
            continue;
        if (numbers == APART || left != right) {
            printf("{\"same\":false,\"line\":%llu", line);
            print_excerpt("expected", &a);
            print_excerpt("actual", &b);
            puts("}");
            break;
        }
        if (left == EOF) {
            puts("{\"same\":true}");
            break;
        }
        line += left == '\n';
        a.at++;
        b.at++;
        if (tolerance > 0 && isblank(left)) {
            skip_blanks(&a);
            skip_blanks(&b);
        }
    }
    fclose(a.file);
    fclose(b.file);
    return finish_output();
}
