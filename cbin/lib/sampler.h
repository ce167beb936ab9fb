/* A Gibbs sampler for sparse, robust linear regression (spike and slab):
 *
 *   response  = intercept + sum of level * effect + error
 *   error     ~ Student t, with squared scale std_error^2 + noise^2
 *   effect    = 0, or with probability `rate` Student t with the factor's prior deviation
 *   intercept ~ flat;  rate ~ beta;  noise ~ log-normal
 *
 * Both t distributions have heavy tails on purpose. A wild row is put down to error if other rows
 * contradict it, while a flag that is far stronger than expected in all its rows is believed. */
#pragma once

#include "table.h"

#include <gsl/gsl_rng.h>

struct cell {
    size_t row;
    double level;
};

/* An effect's distribution, given the rest of the state. Averaging these has less Monte Carlo
 * error than averaging the draws (Rao-Blackwellisation). */
struct moments {
    double inclusion, mean, square;
};

struct factor {
    double prior_sd;
    struct cell *cells; /* the rows where its level is not 0 */
    size_t cell_count;
    double effect;
    struct moments moments;
};

struct experiment {
    double variance; /* of the measurement alone */
    double residual; /* the response less the effects; the intercept is still in it */
    double weight;   /* 1 / the error's variance, as currently drawn */
    size_t *factors; /* those whose level is not 0 */
    size_t factor_count;
};

struct sampler {
    struct factor *factors;
    struct experiment *rows;
    size_t factor_count, row_count;
    double intercept, noise, rate;
    double total_weight, weighted_residual; /* sums over all rows */
    gsl_rng *rng;
};

/* Row 0 of `table` holds the prior deviations. Each later row holds a level per factor, the
 * response and its standard error. The sampler is returned warmed up. */
struct sampler sampler_start(const struct table *table, unsigned long seed);

/* Draws every unknown once more. */
void sampler_sweep(struct sampler *sampler);

void sampler_free(struct sampler *sampler);
