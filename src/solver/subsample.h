/* Problems on some of another problem's rows. */
#ifndef TL_SOLVER_SUBSAMPLE_H
#define TL_SOLVER_SUBSAMPLE_H

#include "base/context.h"
#include "base/problem.h"

/* The slopes of the given rows, in the same form. */
tl_slopes tl_slopes_rows(tl_context *context, const tl_slopes *slopes, const int *rows, int count);

/* A copy of the given rows, with the same pull. */
tl_problem tl_problem_rows(tl_context *context, const tl_problem *problem, const int *rows,
                           int count);

typedef struct {
  int count;
  int *rows;         /* rising */
  double *inflation; /* how many rows each stands for */
  bool is_even;      /* that is the same for all */
} tl_sample;

/* The factor by which the rows' weights widen a standard error, up to TL_TOO_UNEVEN. */
#define TL_TOO_UNEVEN 2.0
double tl_unevenness(const tl_context *context, const tl_problem *problem);

/* About `size` of the rows present, in short runs spread over the whole table, so that sorted and
 * periodic data do no harm. A row's chance grows with its `emphasis`, which may be NULL, and with
 * its kink unless those differ little. The same on every call. */
tl_sample tl_sample_rows(tl_context *context, const tl_problem *problem, const double *emphasis,
                         int size);

/* weight * inflation, where `weight` may be NULL for ones. */
const double *tl_inflate(tl_context *context, const double *weight, const double *inflation,
                         int count);

/* The sampled rows, weighted so that their loss estimates that of all the rows. */
tl_problem tl_sample_problem(tl_context *context, const tl_problem *problem,
                             const tl_sample *sample);

#endif
