/* Two-level orthogonal arrays of strength 2, from Hadamard matrices: make the first row and column
 * all +1, drop that column, and write +1 as 0 and -1 as 1.
 * Paley's constructions come first. Doubling makes some columns the exact product of two others,
 * so that an interaction of two flags passes for the effect of a third. */
#include "tool.h"

#include <stdbool.h>

static const char usage[] =
    "usage: peak-oa ROWS\n"
    "\n"
    "Prints a two-level orthogonal array of strength 2, under # comments: ROWS rows of\n"
    "ROWS - 1 zeros and ones, the first row all zeros. Any two columns show 00, 01, 10\n"
    "and 11 equally often. For fewer factors, take columns from the left.\n"
    "\n"
    "ROWS is a multiple of 4, at most 1024, that Paley's constructions reach, with\n"
    "doubling if need be. The first that they miss is 92.\n";

enum { MAX_ROWS = 1024 };

/* A finite field. An element is a polynomial, whose coefficients are its digits in base `prime`. */
struct field {
    int size, prime;
    int character[MAX_ROWS]; /* 1 for a square, -1 for a non-square, 0 for zero */
};

/* A Paley matrix of order `base`, doubled until it is large enough. */
struct recipe {
    enum { NONE, PALEY_I, PALEY_II } kind;
    int base, field_size;
};

/* The prime that `number` is a power of, or 0. */
static int prime_root(int number)
{
    for (int prime = 2; prime <= number; prime++) {
        if (number % prime != 0)
            continue;
        while (number % prime == 0)
            number /= prime;
        return number == 1 ? prime : 0;
    }
    return 0;
}

/* a + times * b, coefficient by coefficient. */
static int add_multiple(const struct field *field, int a, int times, int b)
{
    int sum = 0;
    for (int place = 1; place < field->size; place *= field->prime)
        sum += (a / place + times * (b / place)) % field->prime * place;
    return sum;
}

/* Walks the powers of x, reducing x^degree to `remainder`. If they are all the non-zero elements,
 * that defines the field, and the even powers are its squares. */
static bool mark_squares(struct field *field, int remainder)
{
    int power = 1;
    for (int exponent = 0; exponent < field->size - 1; exponent++) {
        if (power == 0 || (power == 1 && exponent > 0))
            return false;
        field->character[power] = exponent % 2 ? -1 : 1;
        int shifted = power * field->prime;
        power = add_multiple(field, shifted % field->size, shifted / field->size, remainder);
    }
    return power == 1;
}

static struct field make_field(int size)
{
    struct field field = {.size = size, .prime = prime_root(size)};
    /* Every finite field has a primitive polynomial, so this ends. */
    for (int remainder = 1; !mark_squares(&field, remainder);)
        remainder++;
    return field;
}

/* Paley's conference matrix: the characters of all differences, with a border. It is symmetric
 * when the field's size is 1 modulo 4, and antisymmetric when that is 3. */
static int conference(const struct field *field, int row, int column)
{
    if (row == 0)
        return column != 0;
    if (column == 0)
        return field->size % 4 == 1 ? 1 : -1;
    return field->character[add_multiple(field, row - 1, field->prime - 1, column - 1)];
}

static int hadamard(struct recipe recipe, const struct field *field, int row, int column)
{
    /* Doubling turns H into [H H; H -H]. */
    int sign = __builtin_parity((row / recipe.base) & (column / recipe.base)) ? -1 : 1;
    row %= recipe.base;
    column %= recipe.base;
    if (recipe.kind == PALEY_I)
        return sign * (row == column ? 1 : conference(field, row, column));
    /* Each 0 of the conference matrix becomes [1 -1; -1 -1], and each 1 becomes [1 1; 1 -1]. */
    if (row / 2 == column / 2)
        return (row | column) % 2 ? -sign : sign;
    return ((row & column) % 2 ? -sign : sign) * conference(field, row / 2, column / 2);
}

/* The construction with the fewest doublings. */
static struct recipe find_recipe(int rows)
{
    for (int base = rows; base >= 4 && base % 4 == 0; base /= 2) {
        if (prime_root(base - 1))
            return (struct recipe){PALEY_I, base, base - 1};
        if (base % 8 == 4 && prime_root(base / 2 - 1))
            return (struct recipe){PALEY_II, base, base / 2 - 1};
    }
    return (struct recipe){NONE, 0, 0};
}

static void print_array(int rows, struct recipe recipe)
{
    struct field field = make_field(recipe.field_size);
    printf("# Orthogonal array of strength 2: %d rows, %d two-level columns. Made by peak-oa.\n",
           rows, rows - 1);
    printf("# Paley %s over GF(%d)", recipe.kind == PALEY_I ? "I" : "II", field.size);
    if (recipe.base < rows)
        printf(", doubled from %d rows", recipe.base);
    puts(".");
    for (int row = 0; row < rows; row++) {
        int row_sign = hadamard(recipe, &field, row, 0) * hadamard(recipe, &field, 0, 0);
        /* Right to left, because the right half of a doubled matrix is a fold-over: among its
         * columns, none is aliased with an interaction of two. */
        for (int column = rows - 1; column > 0; column--) {
            int sign = hadamard(recipe, &field, row, column) * hadamard(recipe, &field, 0, column);
            printf("%d%c", sign != row_sign, column > 1 ? ' ' : '\n');
        }
    }
}

int main(int argc, char **argv)
{
    offer_help(argc, argv, usage);
    if (argc != 2)
        die("give the number of rows and nothing else, as in: peak-oa 48");
    double wanted = option_number("ROWS", argv[1], 4, MAX_ROWS);
    int rows = (int)wanted;
    while (rows < wanted || find_recipe(rows).kind == NONE)
        rows++;
    if (rows != wanted)
        die("no construction gives %s rows; the next size with one is %d", argv[1], rows);
    print_array(rows, find_recipe(rows));
    return finish_output();
}
