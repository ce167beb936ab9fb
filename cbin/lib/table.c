/* Reads a word at a time into a fixed buffer, so input past a limit is refused as it arrives.
 * A word is either wholly a number or an error: nothing is guessed and no row is skipped. */
#include "table.h"

#include "tool.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VALUES = 5000000, MAX_WORD = 128 };

static const double smallest = 1e-50, largest = 1e50;
static const char byte_order_mark[] = "\xEF\xBB\xBF";

/* The next byte of stdin, with CRLF and CR read as LF. */
static int next_byte(void)
{
    int c = getchar_unlocked();
    if (c == EOF && ferror(stdin))
        die("cannot read standard input: %s", strerror(errno));
    if (c != '\r')
        return c;
    c = getchar_unlocked();
    if (c != '\n')
        ungetc(c, stdin);
    return '\n';
}

/* Reads a word, possibly empty, and any comment after it. Returns the byte that ended them. */
static int read_word(char word[static MAX_WORD + 1], size_t line)
{
    size_t length = 0;
    int c;
    while ((c = next_byte()) != EOF && c != '#' && !isspace(c)) {
        if (iscntrl(c))
            die("line %zu: byte 0x%02x is not text; save the input as UTF-8", line, c);
        if (length == MAX_WORD)
            die("line %zu: '%.20s...' is over %d bytes long; separate numbers with spaces", line,
                word, MAX_WORD);
        word[length++] = (char)c;
        if (length == strlen(byte_order_mark) && memcmp(word, byte_order_mark, length) == 0)
            length = 0;
    }
    word[length] = '\0';
    if (c == '#')
        while (c != EOF && c != '\n')
            c = next_byte();
    return c;
}

static double parse_number(const char *word, size_t line)
{
    char *end;
    errno = 0;
    double value = strtod(word, &end);
    if (*end == ',' || *end == ';')
        die("line %zu: '%s' has a %s; write decimals with a point, as in 1234.5, and separate "
            "numbers with spaces",
            line, word, *end == ',' ? "comma" : "semicolon");
    if (*end)
        die("line %zu: '%s' is not a number; use plain ASCII numbers without units or quotes, and "
            "start a heading with #",
            line, word);
    if (!isfinite(value))
        die("line %zu: '%s' is not a finite number; remove the row or measure it again", line,
            word);
    if (errno == ERANGE || fabs(value) > largest || (value != 0 && fabs(value) < smallest))
        die("line %zu: '%s' is out of range; change the unit so that sizes lie from %g to %g", line,
            word, smallest, largest);
    return value;
}

static const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

struct table table_read(size_t min_columns, size_t max_columns, const char *layout)
{
    /* Pages that are never written cost nothing, so the blocks need not grow. */
    struct table table = {.values = allocate(MAX_VALUES, sizeof(double)),
                          .lines = allocate(MAX_VALUES, sizeof(size_t))};
    size_t count = 0, width = 0, line = 1;
    for (int end = 0; end != EOF; line += end == '\n') {
        char word[MAX_WORD + 1];
        end = read_word(word, line);
        if (*word) {
            if (count == MAX_VALUES)
                die("line %zu: over the limit of %d numbers; pass fewer rows", line, MAX_VALUES);
            table.values[count++] = parse_number(word, line);
            if (++width > max_columns)
                die("line %zu: '%s' is past the limit of %zu number%s a row; each row holds %s",
                    line, word, max_columns, plural(max_columns), layout);
        }
        bool row_ended = width > 0 && (end == '\n' || end == EOF);
        if (!row_ended)
            continue;
        if (table.rows > 0 && width != table.columns)
            die("line %zu has %zu number%s, but line %zu has %zu; each row holds %s", line, width,
                plural(width), table.lines[0], table.columns, layout);
        if (width < min_columns)
            die("line %zu has only %zu number%s; each row holds %s", line, width, plural(width),
                layout);
        table.columns = width;
        table.lines[table.rows++] = line;
        width = 0;
    }
    if (table.rows == 0)
        die("no rows on standard input; each row holds %s", layout);
    return table;
}

void table_free(struct table *table)
{
    free(table->values);
    free(table->lines);
}

void print_number(const char *before, double value)
{
    if (!isfinite(value))
        die("a result is too large to represent; change the units of the input");
    /* 17 digits always read back; 15 print 0.1 as it was typed. */
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    if (strtod(text, NULL) != value)
        snprintf(text, sizeof text, "%.17g", value);
    printf("%s%s", before, value == 0 ? "0" : text);
}

void print_numbers(const char *before, const double *values, size_t count)
{
    printf("%s[", before);
    for (size_t i = 0; i < count; i++)
        print_number(i ? ", " : "", values[i]);
    putchar(']');
}
