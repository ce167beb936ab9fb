/* The regression of model-based rating (Pan and Eigenmann): time = counts . component times.
 * Solved by QR without pivoting, because the diagonal of R then names the first column that the
 * ones before it already explain. */
#include "table.h"
#include "tool.h"

#include <gsl/gsl_blas.h>
#include <gsl/gsl_linalg.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdlib.h>

static const char usage[] =
    "usage: peak-fit < INVOCATIONS\n"
    "\n"
    "Reads a row per invocation: the count of each component (at most 200), then the\n"
    "time. Fits a time per component by least squares. No intercept is added: give\n"
    "the constant component as a column of 1s. Needs more rows than components.\n"
    "\n"
    "Prints {\"times\": [...], \"var\": v, \"std_errors\": [...]}. v is Pan and Eigenmann's\n"
    "VAR: the residual sum of squares over the total sum of squares of the times about\n"
    "their mean. If all times are equal, v is 0 for an exact fit and 1 otherwise.\n"
    "\n" TABLE_HELP;

enum { MAX_COMPONENTS = 200 };

/* What is left of a vector counts as rounding error below this share of its length. */
static const double negligible = 1e-11;

/* Replaces `counts` with its QR decomposition, or dies if the times cannot be told apart. */
static void decompose(gsl_matrix *counts, gsl_vector *reflections)
{
    gsl_linalg_QR_decomp(counts, reflections);
    for (size_t j = 0; j < counts->size2; j++) {
        /* Q keeps lengths, so this column of R is as long as the column of counts was. */
        gsl_vector_view column = gsl_matrix_subcolumn(counts, j, 0, j + 1);
        double length = gsl_blas_dnrm2(&column.vector);
        if (length == 0)
            die("column %zu is 0 in every row, so its time cannot be found; remove it", j + 1);
        if (fabs(gsl_matrix_get(counts, j, j)) < negligible * length)
            die("column %zu is linearly dependent on the columns before it; merge those "
                "components, or add rows in which their counts vary independently",
                j + 1);
    }
}

/* The estimates' covariance is variance * R^-1 R^-T. Overwrites R with its inverse. */
static double *standard_errors(gsl_matrix *decomposed, double residual_length)
{
    size_t components = decomposed->size2;
    double deviation = residual_length / sqrt((double)(decomposed->size1 - components));
    gsl_matrix_view r = gsl_matrix_submatrix(decomposed, 0, 0, components, components);
    gsl_linalg_tri_invert(CblasUpper, CblasNonUnit, &r.matrix);
    double *errors = allocate(components, sizeof *errors);
    for (size_t j = 0; j < components; j++) {
        gsl_vector_view row = gsl_matrix_subrow(&r.matrix, j, j, components - j);
        errors[j] = deviation * gsl_blas_dnrm2(&row.vector);
    }
    return errors;
}

static double rating_variance(const gsl_vector *observed, double residual_length)
{
    double total = gsl_stats_tss(observed->data, observed->stride, observed->size);
    if (total == 0)
        return residual_length <= negligible * gsl_blas_dnrm2(observed) ? 0 : 1;
    return residual_length * residual_length / total;
}

int main(int argc, char **argv)
{
    read_options(argc, argv, usage, NULL);
    struct table table =
        table_read(2, MAX_COMPONENTS + 1, "every component's count, then the time");
    size_t components = table.columns - 1;
    if (table.rows <= components)
        die("too few rows: got %zu, and need %zu, one more than there are components; time more "
            "invocations",
            table.rows, components + 1);

    gsl_matrix_view all = gsl_matrix_view_array(table.values, table.rows, table.columns);
    gsl_matrix_view counts = gsl_matrix_submatrix(&all.matrix, 0, 0, table.rows, components);
    gsl_vector_view observed = gsl_matrix_column(&all.matrix, components);
    gsl_vector *reflections = gsl_vector_alloc(components);
    gsl_vector *times = gsl_vector_alloc(components);
    gsl_vector *residuals = gsl_vector_alloc(table.rows);

    decompose(&counts.matrix, reflections);
    gsl_linalg_QR_lssolve(&counts.matrix, reflections, &observed.vector, times, residuals);
    double residual_length = gsl_blas_dnrm2(residuals);
    double *errors = standard_errors(&counts.matrix, residual_length);

    print_numbers("{\"times\": ", times->data, components);
    print_number(", \"var\": ", rating_variance(&observed.vector, residual_length));
    print_numbers(", \"std_errors\": ", errors, components);
    puts("}");
    free(errors);
    gsl_vector_free(residuals);
    gsl_vector_free(times);
    gsl_vector_free(reflections);
    table_free(&table);
    return finish_output();
}
