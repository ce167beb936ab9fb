/* peak-same, on the two parts of the input around its first `|`. Without a tolerance it must agree
 * with memcmp; with one it must be symmetric, accept equal files, and judge two lone numbers by
 * their values. */
#include "harness.h"

#define main same_main
#include "../../cbin/peak-same.c" /* NOLINT(bugprone-suspicious-include) */

static bool passes(int argc, char **argv)
{
    static char printed[1 << 16];
    memset(printed, 0, sizeof printed);
    FILE *usual = stdout;
    stdout = fmemopen(printed, sizeof printed - 1, "w");
    optind = 1;
    same_main(argc, argv);
    fclose(stdout);
    stdout = usual;
    REQUIRE(strstr(printed, "}\n"));
    return strstr(printed, "{\"same\":true") == printed;
}

static bool is_same(char *expected, char *actual, char *tolerance)
{
    return passes(4, (char *[]){"peak-same", expected, actual, tolerance, NULL});
}

/* Once the numbers that differ are learnt, both files must pass. */
static void check_learning(char *expected, char *actual)
{
    char *list = format_text("/tmp/fuzz-same.%d", (int)getpid());
    if (passes(6, (char *[]){"peak-same", "--learn", "--varying", list, expected, actual, NULL})) {
        REQUIRE(passes(5, (char *[]){"peak-same", "--varying", list, expected, actual, NULL}));
        REQUIRE(passes(5, (char *[]){"peak-same", "--varying", list, expected, expected, NULL}));
    }
    remove(list);
    free(list);
}

/* NAN unless the bytes are one short decimal number. */
static double lone_number(const uint8_t *bytes, size_t size)
{
    char *text = as_text(bytes, size), *end;
    double value = strtod(text, &end);
    bool lone = size > 0 && size < 100 && strspn(text, "0123456789.e+-") == size && !*end;
    free(text);
    return lone ? value : NAN;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *bar = memchr(data, '|', size);
    if (!bar)
        return 0;
    size_t left_size = (size_t)(bar - data), right_size = size - left_size - 1;
    char *left = as_file(0, data, left_size), *right = as_file(1, bar + 1, right_size);
    bool equal = left_size == right_size && memcmp(data, bar + 1, left_size) == 0;
    REQUIRE(is_same(left, right, "0") == equal);
    REQUIRE(is_same(left, left, "0.01"));
    REQUIRE(is_same(left, right, "0.01") == is_same(right, left, "0.01"));
    check_learning(left, right);
    double x = lone_number(data, left_size), y = lone_number(bar + 1, right_size);
    if (isfinite(x) && isfinite(y))
        REQUIRE(is_same(left, right, "0.01") == (fabs(x - y) <= 0.01 * fmax(fabs(x), fabs(y))));
    return 0;
}
