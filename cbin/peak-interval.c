/* The Student t interval for a mean. Its samples are paired log ratios: both sides of a pair were
 * timed together, so drift in the machine has mostly cancelled and the rows are independent. */
#include "table.h"
#include "tool.h"

#include <gsl/gsl_cdf.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

static const char usage[] =
    "usage: peak-interval [--level P] < SAMPLES\n"
    "\n"
    "Reads one sample a row, such as the log ratio of a pair of runs; two or more.\n"
    "Prints {\"n\", \"mean\", \"sd\", \"std_error\", \"low\", \"high\"}, where low and high\n"
    "bound the two-sided Student t interval for the mean.\n"
    "\n"
    "  --level P   confidence level, from 0.5 to 0.999999 (0.95)\n"
    "\n" TABLE_HELP;

int main(int argc, char **argv)
{
    double level = 0.95;
    struct tool_option options[] = {{"level", .number = &level, 0.5, 0.999999}, {0}};
    read_options(argc, argv, usage, options);
    struct table table = table_read(1, 1, "one sample");
    if (table.rows < 2)
        die("line %zu holds the only sample, and an interval needs 2 or more; add more runs",
            table.lines[0]);

    double count = (double)table.rows;
    double mean = gsl_stats_mean(table.values, 1, table.rows);
    double sd = gsl_stats_sd_m(table.values, 1, table.rows, mean);
    double std_error = sd / sqrt(count);
    double half_width = std_error * gsl_cdf_tdist_Qinv((1 - level) / 2, count - 1);

    print_number("{\"n\": ", count);
    print_number(", \"mean\": ", mean);
    print_number(", \"sd\": ", sd);
    print_number(", \"std_error\": ", std_error);
    print_number(", \"low\": ", mean - half_width);
    print_number(", \"high\": ", mean + half_width);
    puts("}");
    table_free(&table);
    return finish_output();
}
