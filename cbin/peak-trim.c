/* Drops disturbed runs by the rule of Haneda, Knijnenburg and Wijshoff.
 * The run whose removal lowers the deviation most is the one farthest from the mean, so the runs
 * kept are always one stretch of the sorted samples, and that stretch reaches the middle. */
#include "table.h"
#include "tool.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

static const char usage[] =
    "usage: peak-trim < SAMPLES\n"
    "\n"
    "Reads one sample a row. Repeatedly drops the sample whose removal lowers the\n"
    "sample standard deviation most, while that is by more than 0.5% of the mean of\n"
    "those still kept. Keeps at least half, and at least two. Of two samples equally\n"
    "far from the mean, the larger goes first.\n"
    "\n"
    "Prints {\"kept\": [...], \"dropped\": [...], \"mean\": m}: both lists in input order,\n"
    "and the mean of those kept.\n"
    "\n" TABLE_HELP;

static const double threshold = 0.005;

struct sample {
    double value;
    size_t row;
};

/* Of differences from the median. */
struct sums {
    double plain, squared;
};

static int by_value(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

static struct sums extended(struct sums sums, double difference)
{
    return (struct sums){sums.plain + difference, sums.squared + difference * difference};
}

/* Entry i covers the samples between position i and the middle. Summing outwards means that an
 * outlier is never subtracted from a total, which would take the others' digits with it. */
static struct sums *sum_outwards(const struct sample *sorted, size_t count)
{
    struct sums *sums = allocate(count + 1, sizeof *sums);
    size_t middle = count / 2;
    for (size_t i = middle; i > 0; i--)
        sums[i - 1] = extended(sums[i], sorted[i - 1].value - sorted[middle].value);
    for (size_t i = middle; i < count; i++)
        sums[i + 1] = extended(sums[i], sorted[i].value - sorted[middle].value);
    return sums;
}

/* Sample standard deviation of the sorted samples from `low` up to, but without, `high`. */
static double deviation(const struct sums *sums, size_t low, size_t high)
{
    double count = (double)(high - low);
    double plain = sums[low].plain + sums[high].plain;
    double squared = sums[low].squared + sums[high].squared;
    return sqrt(fmax(0, squared - plain * plain / count) / (count - 1));
}

/* For each row, whether the rule drops it. */
static bool *find_outliers(const double *values, size_t count)
{
    struct sample *sorted = allocate(count, sizeof *sorted);
    for (size_t row = 0; row < count; row++)
        sorted[row] = (struct sample){values[row], row};
    qsort(sorted, count, sizeof *sorted, by_value);
    struct sums *sums = sum_outwards(sorted, count);

    bool *outlier = allocate(count, sizeof *outlier);
    size_t low = 0, high = count;
    for (size_t left = count; left > 2 && 2 * (left - 1) >= count; left--) {
        double mean = sorted[count / 2].value + (sums[low].plain + sums[high].plain) / (double)left;
        double without_low = deviation(sums, low + 1, high);
        double without_high = deviation(sums, low, high - 1);
        if (deviation(sums, low, high) - fmin(without_low, without_high) <= threshold * fabs(mean))
            break;
        outlier[sorted[without_high <= without_low ? --high : low++].row] = true;
    }
    free(sums);
    free(sorted);
    return outlier;
}

int main(int argc, char **argv)
{
    read_options(argc, argv, usage, NULL);
    struct table table = table_read(1, 1, "one sample");

    bool *outlier = find_outliers(table.values, table.rows);
    double *kept = allocate(table.rows, sizeof *kept);
    double *dropped = allocate(table.rows, sizeof *dropped);
    size_t kept_count = 0, dropped_count = 0;
    for (size_t row = 0; row < table.rows; row++) {
        if (outlier[row])
            dropped[dropped_count++] = table.values[row];
        else
            kept[kept_count++] = table.values[row];
    }

    print_numbers("{\"kept\": ", kept, kept_count);
    print_numbers(", \"dropped\": ", dropped, dropped_count);
    print_number(", \"mean\": ", gsl_stats_mean(kept, 1, kept_count));
    puts("}");
    free(dropped);
    free(kept);
    free(outlier);
    table_free(&table);
    return finish_output();
}
