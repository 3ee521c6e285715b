/* The loss smoothed by convolution (Fernandes, Guerre and Horta 2021), minimised by conjugate
 * gradients. The rows within the bandwidth precondition them. Needs finite slopes. */
#ifndef TL_SOLVER_SMOOTH_H
#define TL_SOLVER_SMOOTH_H

#include "base/problem.h"
#include "kernel/smooth.h"
#include "linalg/whiten.h"

typedef struct {
  const tl_smoother *smoother; /* NULL: the uniform kernel */
  /* A fixed bandwidth; or, if that is 0, one that holds about `band_rows` rows. */
  double bandwidth, support_rows;
  const double *spread; /* NULL, or a scale for each row's bandwidth */
  /* Stop after a step that moves a typical row by less than `tolerance` bandwidths. */
  double tolerance;
  int max_steps;
  const tl_preconditioner *preconditioner; /* NULL, or a preconditioner to try first */
  /* NULL, or where to leave the last preconditioner T, for which T T' estimates the inverse of the
   * Hessian. The memory that the fit used then stays in the context. Untouched if the given one was
   * enough. */
  tl_whitening *curvature;
} tl_smooth_settings;

/* Improves `out->coef` in place, counts `out->iterations`, and fills `out->residuals` if given.
 * TL_OK, TL_ITERATION_LIMIT, TL_UNBOUNDED, or TL_NUMERICAL_FAILURE if no step
 * could be computed; `out` holds the last iterate in every case. Frees what it allocates. */
tl_status tl_smooth_fit(tl_context *context, const tl_problem *problem,
                        const tl_smooth_settings *settings, tl_solution *out);

#endif
