#include "quantity.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_UNIT = 24, GROUP_LENGTH = 4, MOST_GROUPS = 6 };

static const struct {
    const char *name;
    double factor;
} prefixes[] = {
    {"", 1},          {"p", 1e-12},     {"n", 1e-9},    {"u", 1e-6},
    {"\u00b5", 1e-6}, {"\u03bc", 1e-6}, {"m", 1e-3},    {"k", 1e3},
    {"K", 1e3},       {"M", 1e6},       {"G", 1e9},     {"T", 1e12},
    {"Ki", 0x1p10},   {"Mi", 0x1p20},   {"Gi", 0x1p30}, {"Ti", 0x1p40},
};

static bool is_digit(char byte)
{
    return isdigit((unsigned char)byte);
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte);
}

struct quantity quantity_at(const char *text, char previous)
{
    const char *digits = text + (!is_word_byte(previous) && (*text == '-' || *text == '+'));
    /* A rate is infinite when its time rounds to zero. */
    if (!is_word_byte(previous) && strncmp(digits, "inf", 3) == 0 && !is_word_byte(digits[3]))
        return (struct quantity){(size_t)(digits + 3 - text), INFINITY, false};
    bool bare_point =
        *digits == '.' && !is_word_byte(previous) && previous != '.'; /* Fortran's .25 */
    if (!is_digit(digits[bare_point]) || is_digit(previous))
        return (struct quantity){0};
    char *end;
    double value = strtod(text, &end);
    end -= end[-1] == '.'; /* that is the end of a sentence */
    bool whole = (!bare_point && tolower((unsigned char)digits[1]) == 'x') ||
                 strspn(digits, "0123456789") == (size_t)(end - digits);
    return (struct quantity){(size_t)(end - text), value, whole};
}

/* Takes in the groups of thousands that follow, as in 1,200,000.5. Returns how many there are. */
static int add_groups(const char *text, struct quantity *number)
{
    int groups = 0;
    for (; number->whole && groups < MOST_GROUPS; groups++) {
        const char *group = text + number->length;
        if (!*group || !strchr(",'_", *group) ||
            strspn(group + 1, "0123456789") != GROUP_LENGTH - 1)
            break;
        struct quantity rest = quantity_at(group + 1, *group);
        *number = (struct quantity){number->length + 1 + rest.length,
                                    1000 * number->value + rest.value, rest.whole};
    }
    return groups;
}

struct unit {
    const char *name;
    size_t name_length; /* without the s of a plural */
    size_t length;      /* with that, and with the space before it */
};

static struct unit unit_at(const char *text)
{
    const char *name = text + (*text == ' ');
    size_t length = 0;
    while (length < LONGEST_UNIT && (isalpha((unsigned char)name[length]) || name[length] == '/' ||
                                     (unsigned char)name[length] >= 0x80))
        length++;
    bool plural = length > 3 && name[length - 1] == 's' && name[length - 2] != '/';
    return (struct unit){name, length - plural, length ? (size_t)(name - text) + length : 0};
}

/* The length of prefix `index` if the unit starts with it, or else -1. */
static int prefix_length(struct unit unit, size_t index)
{
    size_t length = strlen(prefixes[index].name);
    bool found = length <= unit.name_length && memcmp(unit.name, prefixes[index].name, length) == 0;
    return found ? (int)length : -1;
}

/* How many of the first unit make one of the second; 0 if they measure different things. */
static double unit_ratio(struct unit first, struct unit second)
{
    size_t count = sizeof prefixes / sizeof *prefixes;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < count; j++) {
            int skip_first = prefix_length(first, i), skip_second = prefix_length(second, j);
            if (skip_first < 0 || skip_second < 0)
                continue;
            size_t rest = first.name_length - (size_t)skip_first;
            if (rest == second.name_length - (size_t)skip_second &&
                memcmp(first.name + skip_first, second.name + skip_second, rest) == 0)
                return prefixes[j].factor / prefixes[i].factor;
        }
    }
    return 0;
}

bool align_quantities(const char *first_text, struct quantity *first, const char *second_text,
                      struct quantity *second, bool grouped)
{
    /* With equal counts, the commas may part the columns of a table, which are compared singly. */
    struct quantity grouped_first = *first, grouped_second = *second;
    grouped |= add_groups(first_text, &grouped_first) != add_groups(second_text, &grouped_second);
    struct unit first_unit = unit_at(first_text + grouped_first.length);
    struct unit second_unit = unit_at(second_text + grouped_second.length);
    double ratio = unit_ratio(first_unit, second_unit);
    bool respelt = ratio > 0 && (ratio != 1 || first_unit.length != second_unit.length);
    first->value = grouped_first.value;
    second->value = grouped_second.value * (respelt ? ratio : 1);
    if (grouped || respelt) {
        first->length = grouped_first.length + (respelt ? first_unit.length : 0);
        second->length = grouped_second.length + (respelt ? second_unit.length : 0);
    }
    return grouped;
}

/* The seconds in one of this unit; 0 if it is none of these. A bare m, h or d counts only next to
 * its number, as in 0m1.25s, since with a space it is more likely metres or a label. */
static double seconds_in(const char *name, size_t length, bool is_spaced)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"s", 1},       {"sec", 1},     {"second", 1}, {"m", 60},
                 {"min", 60},    {"minute", 60}, {"h", 3600},   {"hr", 3600},
                 {"hour", 3600}, {"d", 86400},   {"day", 86400}};
    length -= length > 2 && tolower((unsigned char)name[length - 1]) == 's';
    for (size_t i = 0; i < sizeof units / sizeof *units; i++)
        if (strlen(units[i].name) == length && strncasecmp(units[i].name, name, length) == 0)
            return is_spaced && length == 1 && units[i].seconds > 1 ? 0 : units[i].seconds;
    return 0;
}

/* Numbers in ever smaller units, with blanks, commas or "and" between. `*largest` is the first. */
static struct quantity duration_at(const char *text, double *largest)
{
    struct quantity duration = {0};
    double last = INFINITY;
    for (const char *at = text; true;) {
        struct quantity part = quantity_at(at, ' ');
        const char *name = at + part.length + strspn(at + part.length, " ");
        size_t length = 0;
        while (length < LONGEST_UNIT && isalpha((unsigned char)name[length]))
            length++;
        double unit = part.length ? seconds_in(name, length, name[-1] == ' ') : 0;
        if (unit == 0 || unit >= last)
            return duration;
        *largest = fmax(*largest, unit);
        last = unit;
        duration.value += unit * part.value;
        duration.length = (size_t)(name + length - text);
        at = name + length + strspn(name + length, " ,");
        at += strncasecmp(at, "and ", 4) == 0 ? 4 + strspn(at + 4, " ") : 0;
    }
}

bool align_durations(const char *first_text, struct quantity *first, const char *second_text,
                     struct quantity *second)
{
    double largest = 0;
    struct quantity one = duration_at(first_text, &largest);
    struct quantity other = one.length ? duration_at(second_text, &largest) : one;
    if (!other.length || largest <= 1)
        return false;
    *first = one;
    *second = other;
    return true;
}
