/* Where a total-variation spline needs more knots.
 *
 * The full problem has a knot at every distinct x, which makes it too ill-conditioned for any
 * factorisation; but few of those knots are used. A fit on some of them solves the full problem
 * if its duals extend to the others, and that takes only running sums to find out. */
#ifndef TL_SOLVER_KNOTS_H
#define TL_SOLVER_KNOTS_H

#include "base/context.h"

typedef struct {
  int n, places, count;
  const double *place; /* the distinct x, rising */
  const int *index;    /* each row's place */
  const int *knot;     /* the places in use, rising from 0; if `order` is 1, up to the last */
  int order;           /* 0: a knot is a jump from the place before; 1: a change of slope */
  int direction;       /* for order 1: 1 if the spline must not fall, -1 not rise, or 0 */
  double lo, hi;       /* the price of a negative and of a positive change; infinite forbids it */
} tl_spline;

/* From the duals of the rows and the knots. Between each two knots, the places where a knot would
 * gain most get that rate of gain in `excess`; every other place gets 0. */
void tl_price_knots(tl_context *context, const tl_spline *spline, const double *dual,
                    const double *knot_dual, double *excess);

#endif
