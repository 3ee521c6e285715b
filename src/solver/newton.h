/* Newton's method for a piecewise quadratic loss of y - X b, with or without a rounded penalty.
 * The Hessian is corrected for the rows that changed piece, and a line search prevents cycles. */
#ifndef TL_SOLVER_NEWTON_H
#define TL_SOLVER_NEWTON_H

#include "solver/envelope.h"

typedef struct {
  tl_matrix x;
  tl_ramp_loss loss;
  const tl_envelope *envelope; /* optional */
  /* The point, which the caller sets: `residuals` must belong to `coef`. */
  double *coef, *residuals, *scores;
  double *magnitude; /* p: the root mean square of each column */
  double damping;    /* the curvature of a unit column if every row had some; 0 if every row has */
  double score_size; /* the sum of the scores' sizes */
  int iterations;
  double caution;
  double *curvature, *gram; /* gram = X' diag(curvature) X */
  double *by_row, *hessian, *descent, *direction;
} tl_newton;

/* Takes its scratch space from the context. */
tl_newton tl_newton_new(tl_context *context, const tl_matrix *x);

/* Brings the scores, the curvature and the Gram matrix up to date with the residuals. */
void tl_newton_refresh(tl_context *context, tl_newton *newton);

/* Steps until no column's gradient exceeds tolerance * magnitude * score_size, or until rounding
 * stops the descent. TL_OK or TL_ITERATION_LIMIT; either way the scores are those of the point. */
tl_status tl_newton_solve(tl_context *context, tl_newton *newton, double tolerance);

#endif
