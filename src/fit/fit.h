/* Exact fits of dense problems: the entry to the core for every estimator. */
#ifndef TL_FIT_FIT_H
#define TL_FIT_FIT_H

#include "base/context.h"
#include "base/problem.h"

typedef enum { TL_METHOD_SCREEN, TL_METHOD_SIMPLEX, TL_METHOD_INTERIOR } tl_method;

/* What is known of the answer beforehand. It saves time, and a wrong hint costs only time. */
typedef struct {
  const double *coef; /* a nearby point; NaN counts as 0 */
  double crossings;   /* about how many rows lie on another side of it than of the answer */
} tl_hint;

/* Solves one problem to a checked vertex. An aliased column gets a NaN coefficient, and -1 fills
 * the end of the basis for each. `hint` may be NULL. TL_NOT_FINITE if x or y is not finite. */
tl_status tl_fit(tl_context *context, const tl_problem *problem, tl_method method,
                 const tl_hint *hint, tl_solution *out);

/* The same for `count` quantile levels in rising order, which share their work. Of the problem's
 * slopes only the weights are used. `out` has a solution for each level. */
tl_status tl_fit_levels(tl_context *context, const tl_problem *problem, tl_method method,
                        const double *tau, int count, tl_solution *out);

#endif
