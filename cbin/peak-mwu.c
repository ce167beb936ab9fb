/* The Mann-Whitney test of every factor in an experiment (Haneda et al., section 2.3), widened to
 * unequal groups and tied times. The times are ranked once; each factor only splits the ranks. */
#include "table.h"
#include "tool.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_sort_double.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

static const char usage[] =
    "usage: peak-mwu < EXPERIMENTS\n"
    "\n"
    "Reads a row per experiment: 0 or 1 for each factor, then the time. Tests each\n"
    "factor by Mann-Whitney: normal approximation, corrected for ties, without\n"
    "continuity correction.\n"
    "\n"
    "Prints a list with {\"rank_sum\": T1, \"z\": z, \"p\": p} for each factor. T1 sums the\n"
    "ranks of the rows where it is 1, and the fastest row has rank 1, so a negative z\n"
    "means that the factor helps. p is two-sided. If the factor never varies or all\n"
    "times are equal, z is 0 and p is 1.\n"
    "\n" TABLE_HELP;

static void check_levels(const struct table *table)
{
    for (size_t row = 0; row < table->rows; row++)
        for (size_t factor = 0; factor + 1 < table->columns; factor++) {
            double level = table_at(table, row, factor);
            if (level != 0 && level != 1)
                die("line %zu: factor %zu is %.15g; write 0 for off or 1 for on, and put the time "
                    "last",
                    table->lines[row], factor + 1, level);
        }
}

/* Each row's rank by time; tied rows share the mean of their ranks. */
static double *rank_times(const struct table *table)
{
    size_t last = table->columns - 1;
    size_t *order = allocate(table->rows, sizeof *order);
    gsl_sort_index(order, table->values + last, table->columns, table->rows);
    double *ranks = allocate(table->rows, sizeof *ranks);
    for (size_t start = 0, end = 0; start < table->rows; start = end) {
        double time = table_at(table, order[start], last);
        while (end < table->rows && table_at(table, order[end], last) == time)
            end++;
        for (size_t i = start; i < end; i++)
            ranks[order[i]] = (double)(start + 1 + end) / 2;
    }
    free(order);
    return ranks;
}

int main(int argc, char **argv)
{
    read_options(argc, argv, usage, NULL);
    struct table table = table_read(2, SIZE_MAX, "0 or 1 for every factor, then the time");
    check_levels(&table);

    double *ranks = rank_times(&table);
    double rows = (double)table.rows, mean_rank = (rows + 1) / 2;
    double rank_squares = gsl_stats_tss_m(ranks, 1, table.rows, mean_rank);

    for (size_t factor = 0; factor + 1 < table.columns; factor++) {
        double on = 0, rank_sum = 0;
        for (size_t row = 0; row < table.rows; row++) {
            on += table_at(&table, row, factor);
            rank_sum += table_at(&table, row, factor) * ranks[row];
        }
        /* The variance of a sum of `on` ranks drawn without replacement is spread / (N (N - 1)).
         * Taking it from the ranks as they are is the tie correction. */
        double spread = on * (rows - on) * rank_squares;
        double z = spread > 0 ? (rank_sum - on * mean_rank) / sqrt(spread / rows / (rows - 1)) : 0;
        print_number(factor ? ",\n {\"rank_sum\": " : "[{\"rank_sum\": ", rank_sum);
        print_number(", \"z\": ", z);
        print_number(", \"p\": ", 2 * gsl_cdf_ugaussian_Q(fabs(z)));
        putchar('}');
    }
    puts("]");
    free(ranks);
    table_free(&table);
    return finish_output();
}
