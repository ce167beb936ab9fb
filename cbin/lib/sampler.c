/* Each Student t is a normal whose precision is drawn from a gamma distribution, which leaves the
 * effects with normal conditionals. The intercept is integrated out while effects are drawn:
 * otherwise a flag that is on in nearly every row could only move in tiny steps against it.
 * A sweep takes time in proportion to the non-zero levels. */
#include "sampler.h"

#include "tool.h"

#include <gsl/gsl_randist.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

enum { WARM_UP_SWEEPS = 100, NORMAL_SWEEPS = 20, FEW_ROWS = 4 };

/* Degrees of freedom of both t distributions. */
static const double freedom = 4;

/* Before any data, one factor in five is expected to have an effect. */
static const double rate_alpha = 1, rate_beta = 4;

/* In log speed ratio. The floor keeps weights finite when the data fit exactly. */
static const double noise_median = 0.008, noise_log_sd = 1, noise_floor = 1e-5;

static double square(double x)
{
    return x * x;
}

/* The precision behind a t variate of the given squared scale, given its value. */
static double draw_precision(gsl_rng *rng, double value, double squared_scale)
{
    return gsl_ran_gamma(rng, (freedom + 1) / 2, 2 / (freedom * squared_scale + square(value)));
}

/* Up to a constant. */
static double t_log_density(double value, double squared_scale)
{
    double tail = log(1 + square(value) / (freedom * squared_scale));
    return -(log(squared_scale) + (freedom + 1) * tail) / 2;
}

static double slab_squared_scale(const struct factor *factor)
{
    return square(factor->prior_sd) * (freedom - 2) / freedom;
}

static bool accept(gsl_rng *rng, double log_ratio)
{
    return gsl_rng_uniform(rng) < exp(log_ratio);
}

/* Returns by how much the weighted sum of squared residuals grew. */
static double set_effect(struct sampler *sampler, struct factor *factor, double effect)
{
    double step = effect - factor->effect, growth = 0, weighted_level = 0;
    if (step == 0)
        return 0;
    for (size_t i = 0; i < factor->cell_count; i++) {
        struct experiment *row = &sampler->rows[factor->cells[i].row];
        double shift = step * factor->cells[i].level;
        growth += row->weight * shift * (shift - 2 * row->residual);
        weighted_level += row->weight * factor->cells[i].level;
        row->residual -= shift;
    }
    sampler->weighted_residual -= step * weighted_level;
    factor->effect = effect;
    return growth;
}

static void draw_from_prior(struct sampler *sampler, struct factor *factor)
{
    double rate = factor->prior_sd > 0 ? sampler->rate : 0;
    factor->moments = (struct moments){rate, 0, rate * square(factor->prior_sd)};
    factor->effect = 0;
    if (gsl_rng_uniform(sampler->rng) < rate)
        factor->effect = sqrt(slab_squared_scale(factor)) * gsl_ran_tdist(sampler->rng, freedom);
}

/* Decides whether there is an effect with its size integrated out, then draws the size. */
static void draw_effect(struct sampler *sampler, struct factor *factor)
{
    double levels = 0, squares = 0, products = 0;
    for (size_t i = 0; i < factor->cell_count; i++) {
        const struct experiment *row = &sampler->rows[factor->cells[i].row];
        double weighted = row->weight * factor->cells[i].level;
        levels += weighted;
        squares += weighted * factor->cells[i].level;
        products += weighted * row->residual;
    }
    /* Centring on the weighted means is what integrates the intercept out. */
    double mean_level = levels / sampler->total_weight;
    double information = fmax(0, squares - mean_level * levels);
    double score =
        products - mean_level * sampler->weighted_residual + information * factor->effect;

    double scale = slab_squared_scale(factor);
    double prior_precision = factor->effect != 0
                                 ? draw_precision(sampler->rng, factor->effect, scale)
                                 : gsl_ran_gamma(sampler->rng, freedom / 2, 2 / (freedom * scale));
    double variance = 1 / (information + prior_precision), mean = score * variance;
    /* The Bayes factor for no effect is the Savage-Dickey ratio: posterior over prior at 0. */
    double against = exp(-mean * score / 2) / sqrt(prior_precision * variance);
    double inclusion = sampler->rate / (sampler->rate + (1 - sampler->rate) * against);

    factor->moments =
        (struct moments){inclusion, inclusion * mean, inclusion * (square(mean) + variance)};
    bool included = gsl_rng_uniform(sampler->rng) < inclusion;
    set_effect(sampler, factor,
               included ? mean + gsl_ran_gaussian_ziggurat(sampler->rng, sqrt(variance)) : 0);
}

/* A Metropolis move that hands an effect to, or takes it from, a factor met in the same row.
 * Without it, the first of two flags that always appear together would keep all the credit. */
static void try_swap(struct sampler *sampler, struct factor *factor)
{
    gsl_rng *rng = sampler->rng;
    const struct experiment *row =
        &sampler->rows[factor->cells[gsl_rng_uniform_int(rng, factor->cell_count)].row];
    struct factor *other =
        &sampler->factors[row->factors[gsl_rng_uniform_int(rng, row->factor_count)]];
    if ((factor->effect == 0) == (other->effect == 0))
        return;
    struct factor *from = factor->effect != 0 ? factor : other;
    struct factor *to = factor->effect != 0 ? other : factor;

    double effect = from->effect, before = sampler->weighted_residual;
    double growth = set_effect(sampler, from, 0);
    growth += set_effect(sampler, to, effect);
    growth -= (square(sampler->weighted_residual) - square(before)) / sampler->total_weight;
    double log_prior_ratio = t_log_density(effect, slab_squared_scale(to)) -
                             t_log_density(effect, slab_squared_scale(from));
    if (!accept(rng, log_prior_ratio - growth / 2)) {
        set_effect(sampler, to, 0);
        set_effect(sampler, from, effect);
    }
}

/* Factors without data say nothing about the rate, and counting them would only slow it down. */
static void draw_effects_and_rate(struct sampler *sampler)
{
    double with = 0, without = 0;
    for (size_t j = 0; j < sampler->factor_count; j++) {
        struct factor *factor = &sampler->factors[j];
        if (factor->cell_count == 0) {
            draw_from_prior(sampler, factor);
        } else {
            draw_effect(sampler, factor);
            try_swap(sampler, factor);
        }
    }
    for (size_t j = 0; j < sampler->factor_count; j++) {
        const struct factor *factor = &sampler->factors[j];
        with += factor->cell_count > 0 && factor->effect != 0;
        without += factor->cell_count > 0 && factor->effect == 0;
    }
    sampler->rate = gsl_ran_beta(sampler->rng, rate_alpha + with, rate_beta + without);
}

/* The posterior density of log(noise), with the rows' weights integrated out. */
static double noise_log_density(const struct sampler *sampler, double noise)
{
    double sum = -square(log(noise / noise_median) / noise_log_sd) / 2;
    for (size_t i = 0; i < sampler->row_count; i++) {
        const struct experiment *row = &sampler->rows[i];
        sum += t_log_density(row->residual - sampler->intercept, row->variance + square(noise));
    }
    return sum;
}

/* A Metropolis step, about as long as the posterior is wide. */
static void draw_noise(struct sampler *sampler)
{
    double step = 3 / sqrt((double)sampler->row_count + 2);
    double noise = sampler->noise * exp(gsl_ran_gaussian_ziggurat(sampler->rng, step));
    if (noise >= noise_floor &&
        accept(sampler->rng,
               noise_log_density(sampler, noise) - noise_log_density(sampler, sampler->noise)))
        sampler->noise = noise;
}

/* A reversible jump between two readings of a rare factor's rows: that it has no effect and they
 * are wild, or that its effect is about what one of them shows. The weights are integrated out,
 * since each reading draws weights that rule out the other. */
static void try_jump(struct sampler *sampler, struct factor *factor)
{
    struct cell guide = factor->cells[gsl_rng_uniform_int(sampler->rng, factor->cell_count)];
    const struct experiment *row = &sampler->rows[guide.row];
    double centre = factor->effect + (row->residual - sampler->intercept) / guide.level;
    double spread = (row->variance + square(sampler->noise)) / square(guide.level);
    bool present = factor->effect != 0;
    double effect =
        present ? factor->effect : centre + sqrt(spread) * gsl_ran_tdist(sampler->rng, freedom);

    double log_odds = log(sampler->rate / (1 - sampler->rate)) +
                      t_log_density(effect, slab_squared_scale(factor)) -
                      t_log_density(effect - centre, spread);
    for (size_t i = 0; i < factor->cell_count; i++) {
        double level = factor->cells[i].level;
        row = &sampler->rows[factor->cells[i].row];
        double scale = row->variance + square(sampler->noise);
        double error = row->residual - sampler->intercept + level * factor->effect;
        log_odds += t_log_density(error - level * effect, scale) - t_log_density(error, scale);
    }
    if (accept(sampler->rng, present ? -log_odds : log_odds))
        set_effect(sampler, factor, present ? 0 : effect);
}

static void weigh_rows(struct sampler *sampler, bool robust)
{
    sampler->total_weight = sampler->weighted_residual = 0;
    for (size_t i = 0; i < sampler->row_count; i++) {
        struct experiment *row = &sampler->rows[i];
        double scale = row->variance + square(sampler->noise);
        double error = row->residual - sampler->intercept;
        row->weight = robust ? draw_precision(sampler->rng, error, scale) : 1 / scale;
        sampler->total_weight += row->weight;
        sampler->weighted_residual += row->weight * row->residual;
    }
}

static void sweep(struct sampler *sampler, bool robust)
{
    weigh_rows(sampler, robust);
    draw_effects_and_rate(sampler);
    if (sampler->row_count > 0)
        sampler->intercept =
            sampler->weighted_residual / sampler->total_weight +
            gsl_ran_gaussian_ziggurat(sampler->rng, 1 / sqrt(sampler->total_weight));
    draw_noise(sampler);
    for (size_t j = 0; robust && j < sampler->factor_count; j++)
        if (sampler->factors[j].cell_count > 0 && sampler->factors[j].cell_count <= FEW_ROWS)
            try_jump(sampler, &sampler->factors[j]);
}

void sampler_sweep(struct sampler *sampler)
{
    sweep(sampler, true);
}

/* A factor whose prior deviation is 0 cannot have an effect, so it gets no cells. */
static void load_row(struct sampler *sampler, size_t i, const double *values)
{
    struct experiment *row = &sampler->rows[i];
    row->residual = values[sampler->factor_count];
    row->variance = square(values[sampler->factor_count + 1]);
    for (size_t j = 0; j < sampler->factor_count; j++) {
        struct factor *factor = &sampler->factors[j];
        if (values[j] == 0 || factor->prior_sd == 0)
            continue;
        factor->cells = resize(factor->cells, factor->cell_count + 1, sizeof *factor->cells);
        factor->cells[factor->cell_count++] = (struct cell){i, values[j]};
        row->factors = resize(row->factors, row->factor_count + 1, sizeof *row->factors);
        row->factors[row->factor_count++] = j;
    }
}

struct sampler sampler_start(const struct table *table, unsigned long seed)
{
    struct sampler sampler = {
        .factors = allocate(table->columns - 2, sizeof(struct factor)),
        .rows = allocate(table->rows - 1, sizeof(struct experiment)),
        .factor_count = table->columns - 2,
        .row_count = table->rows - 1,
        .noise = noise_median,
        .rate = rate_alpha / (rate_alpha + rate_beta),
        .rng = gsl_rng_alloc(gsl_rng_taus2),
    };
    /* The generator takes a seed of 0 to mean 1. */
    gsl_rng_set(sampler.rng, seed + 1);
    for (size_t j = 0; j < sampler.factor_count; j++)
        sampler.factors[j].prior_sd = table_at(table, 0, j);
    for (size_t i = 0; i < sampler.row_count; i++)
        load_row(&sampler, i, &table->values[(i + 1) * table->columns]);

    /* Errors start out normal. If robust from the start, the chain would write off the rows of a
     * very strong flag as wild before it had tried that flag as their explanation. */
    for (int i = 0; i < WARM_UP_SWEEPS; i++)
        sweep(&sampler, i >= NORMAL_SWEEPS);
    return sampler;
}

void sampler_free(struct sampler *sampler)
{
    for (size_t j = 0; j < sampler->factor_count; j++)
        free(sampler->factors[j].cells);
    for (size_t i = 0; i < sampler->row_count; i++)
        free(sampler->rows[i].factors);
    free(sampler->factors);
    free(sampler->rows);
    gsl_rng_free(sampler->rng);
}
