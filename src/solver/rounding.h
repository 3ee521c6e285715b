/* When a residual counts as zero. */
#ifndef TL_SOLVER_ROUNDING_H
#define TL_SOLVER_ROUNDING_H

#include "base/context.h"
#include "base/problem.h"

typedef struct {
  const tl_problem *problem;
  const double *coef;
  double slack;   /* for every row: ties that rounding in the data has pulled apart */
  double ceiling; /* above the tolerance of any typical row: a cheap first test */
} tl_rounding;

/* The typical distance between unequal values of y, from a sample; 0 if nearly all are equal. */
double tl_response_spread(const double *y, int n);

/* Borrows `problem` and `coef`. */
tl_rounding tl_rounding_at(const tl_problem *problem, const double *coef, double spread);

/* Is `residual` no more than what storing the row and the coefficients in doubles costs? */
bool tl_is_on_plane(const tl_rounding *rounding, int row, double residual);

#endif
