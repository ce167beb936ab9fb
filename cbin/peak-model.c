/* Learns which flags matter, and how much, from experiments that each change a few of them.
 * lib/sampler.h states the model; this file checks the input and summarises the chain. */
#include "sampler.h"
#include "table.h"
#include "tool.h"

#include <math.h>
#include <stdlib.h>

static const char usage[] =
    "usage: peak-model [--seed N] [--draws K] [--sweeps N] < EXPERIMENTS\n"
    "\n"
    "Sparse Bayesian linear regression (spike and slab) that resists wild rows.\n"
    "The first row gives, for each factor (at most 5000), the prior standard deviation\n"
    "of its effect if it has one, then two zeros. Each later row is an experiment:\n"
    "every factor's level (usually 0 or 1), the response (a log speed ratio), and the\n"
    "response's standard error. No value may exceed 1000 in size.\n"
    "\n"
    "Prints {\"intercept\", \"noise\", \"effects\", \"draws\"}. noise is the scale of the error\n"
    "beyond the standard errors. effects has {\"mean\", \"sd\", \"inclusion\"} per factor:\n"
    "inclusion is the probability of any effect; mean and sd allow for there being none.\n"
    "A factor that is 0 in every row keeps its prior, at the learned inclusion rate.\n"
    "\n"
    "  --seed N     the same seed and input give the same output (1)\n"
    "  --draws K    also print K posterior draws, each a list of all effects (0)\n"
    "  --sweeps N   sweeps to average over (300, or 10 a draw if that is more)\n"
    "\n" TABLE_HELP;

enum { MAX_FACTORS = 5000, MAX_DRAWS = 1000, MAX_VALUE = 1000, SWEEPS_PER_DRAW = 10 };

/* Means over the sweeps, and the draws one after another. */
struct posterior {
    double intercept, noise;
    struct moments *effects;
    double *draws;
};

static void check_input(const struct table *table)
{
    size_t factors = table->columns - 2;
    for (size_t row = 0; row < table->rows; row++)
        for (size_t column = 0; column < table->columns; column++) {
            double value = table_at(table, row, column);
            size_t line = table->lines[row];
            if (fabs(value) > MAX_VALUE)
                die("line %zu: %g is larger than %d; give responses as log ratios, and scale the "
                    "levels down",
                    line, value, MAX_VALUE);
            if (row == 0 && column >= factors && value != 0)
                die("line %zu: found %g where the row of priors ends in two zeros; put that row "
                    "before the experiments",
                    line, value);
            if (row == 0 && value < 0)
                die("line %zu: the prior deviation %g is negative; give 0 or more", line, value);
            if (column > factors && value < 0)
                die("line %zu: the standard error %g is negative; put it last, after the response",
                    line, value);
        }
}

static struct posterior summarise(struct sampler *sampler, size_t sweeps, size_t draws)
{
    size_t factors = sampler->factor_count, drawn = 0;
    struct posterior posterior = {.effects = allocate(factors, sizeof(struct moments)),
                                  .draws = allocate(draws * factors, sizeof(double))};
    double share = 1 / (double)sweeps;
    for (size_t sweep = 1; sweep <= sweeps; sweep++) {
        sampler_sweep(sampler);
        posterior.intercept += share * sampler->intercept;
        posterior.noise += share * sampler->noise;
        for (size_t j = 0; j < factors; j++) {
            struct moments now = sampler->factors[j].moments;
            posterior.effects[j].inclusion += share * now.inclusion;
            posterior.effects[j].mean += share * now.mean;
            posterior.effects[j].square += share * now.square;
        }
        if (drawn < sweep * draws / sweeps) {
            for (size_t j = 0; j < factors; j++)
                posterior.draws[drawn * factors + j] = sampler->factors[j].effect;
            drawn++;
        }
    }
    return posterior;
}

static void print_posterior(const struct posterior *posterior, size_t factors, size_t draws)
{
    print_number("{\"intercept\": ", posterior->intercept);
    print_number(", \"noise\": ", posterior->noise);
    fputs(",\n \"effects\": [", stdout);
    for (size_t j = 0; j < factors; j++) {
        struct moments effect = posterior->effects[j];
        print_number(j ? ",\n  {\"mean\": " : "\n  {\"mean\": ", effect.mean);
        print_number(", \"sd\": ", sqrt(fmax(0, effect.square - effect.mean * effect.mean)));
        print_number(", \"inclusion\": ", fmin(1, effect.inclusion));
        putchar('}');
    }
    fputs("],\n \"draws\": [", stdout);
    for (size_t k = 0; k < draws; k++)
        print_numbers(k ? ",\n  " : "\n  ", &posterior->draws[k * factors], factors);
    puts("]}");
}

int main(int argc, char **argv)
{
    double seed = 1, draws = 0, sweeps = 300;
    struct tool_option options[] = {{"seed", .number = &seed, 0, 1e15, .whole = true},
                                    {"draws", .number = &draws, 0, MAX_DRAWS, .whole = true},
                                    {"sweeps", .number = &sweeps, 1, 1e6, .whole = true},
                                    {0}};
    read_options(argc, argv, usage, options);
    sweeps = fmax(sweeps, draws * SWEEPS_PER_DRAW);
    struct table table = table_read(
        3, MAX_FACTORS + 2, "a value for every factor, the response and its standard error");
    check_input(&table);

    struct sampler sampler = sampler_start(&table, (uint64_t)seed);
    struct posterior posterior = summarise(&sampler, (size_t)sweeps, (size_t)draws);
    print_posterior(&posterior, sampler.factor_count, (size_t)draws);
    free(posterior.draws);
    free(posterior.effects);
    sampler_free(&sampler);
    table_free(&table);
    return finish_output();
}
